"""Two configs that differ in anything but a secret or an `Incidental` never share a folder or a trial."""

import dataclasses
import decimal
import functools
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypedDict

import numpy as np
import pytest

import cfgutil
from cfgutil import sweep
from tests.config.shapes import holding, problems_of
from tests.scripts import run_script

pytestmark = pytest.mark.slow

FORMATS = Path(__file__).parents[1] / "formats"


class Tokenizer:
    def __init__(self, name):
        self.name = name
        self.cache = {}


class Vocabulary(Tokenizer):
    __hash__ = None

    def __eq__(self, other):
        return self.name == other.name

    @functools.cached_property
    def size(self):
        return len(self.name)

    def encode(self):
        return self.name


class Login(NamedTuple):
    server: str
    token: Annotated[str, cfgutil.Secret]


class Keep(TypedDict):
    share: int | float


def jax():
    import jax

    return jax


def optax():
    import optax

    return optax


def mesh(n):
    return jax().sharding.Mesh(np.array(jax().devices()[:1]), (f"axis{n}",))


def closure(n):
    def scaled(x):
        return x * n

    return scaled


MAKERS = {
    "initializer": lambda n: jax().nn.initializers.normal(n / 50),
    "schedule": lambda n: optax().warmup_cosine_decay_schedule(0, 1, 10, 100 * n),
    "optimizer": lambda n: optax().adamw(n / 1000),
    "partial": lambda n: functools.partial(max, default=n),
    "nested partial": lambda n: functools.partial(map, functools.partial(closure(n))),
    "source": lambda n: [lambda x: x + 2, lambda x: x * 2][n - 1],
    "f-string": lambda n: [lambda x: f"{x}a", lambda x: f"{x}b"][n - 1],
    "closure": closure,
    "default": lambda n: lambda x, n=n: x * n,
    "jit": lambda n: jax().jit(closure(n)),
    "vmap": lambda n: jax().vmap(closure(n)),
    "object": lambda n: Vocabulary("a" * n),
    "method": lambda n: Vocabulary("a" * n).encode,
    "decimal": decimal.Decimal,
    "pattern": lambda n: re.compile("a" * n),
    "bytes": bytes,
    "mesh": mesh,
    "sharding": lambda n: jax().sharding.NamedSharding(mesh(n), jax().sharding.PartitionSpec()),
    "key": lambda n: jax().random.key(seed=n),
    "large array": lambda n: functools.partial(np.dot, np.arange(2000) == 1000 + n),
    "long text": lambda n: functools.partial(print, "a" * 500 + str(n)),
    "in a list": lambda n: [1, closure(n)],
    "in a dict": lambda n: {"a": [{"b": closure(n)}, closure(0)]},
    "number": lambda n: [1, 1.0][n - 1],
    "beside a secret": lambda n: Login(f"server{n}", "hunter2"),
    "beside a password": lambda n: f"postgres://me:hunter2@host{n}",
}


@pytest.mark.parametrize("place", ["given", "default", "mapping"])
@pytest.mark.parametrize("kind", MAKERS)
def test_another_value_is_another_config_and_the_same_one_made_again_is_not(kind, place, tmp_path):
    if (kind, place) == ("number", "mapping"):  # A mapping has no types, and there 1 is 1.0.
        assert cfgutil.fingerprint({"x": 1}) == cfgutil.fingerprint({"x": 1.0})
        return

    def config(n):
        value = MAKERS[kind](n)
        if place == "default":
            return holding(Any, factory=lambda: value)()
        return holding(Any, None)(value) if place == "given" else {"x": value}

    assert cfgutil.fingerprint(config(1)) == cfgutil.fingerprint(config(1)) != cfgutil.fingerprint(config(2))
    assert cfgutil.diff(config(1), config(2)) and not cfgutil.diff(config(1), config(1))
    folder = cfgutil.run_directory(tmp_path, config(1))
    cfgutil.Run(folder, config=config(1)).close()
    renamed = folder.rename(tmp_path / "renamed")
    assert cfgutil.run_directory(tmp_path, config(1)) == renamed != cfgutil.run_directory(tmp_path, config(2))
    with pytest.raises(ValueError, match="another config:\n  x"):
        cfgutil.Run(renamed, config=config(2))


def test_what_an_object_has_cached_does_not_count():
    used, vocabulary = Tokenizer("a"), Vocabulary("a")
    used.cache["word"] = vocabulary.size
    assert cfgutil.fingerprint({"a": used, "b": vocabulary}) == cfgutil.fingerprint(
        {"a": Tokenizer("a"), "b": Vocabulary("a")}
    )


def test_points_that_differ_only_in_an_object_that_counts_by_its_class_are_refused():
    points = sweep.combine(x=[Tokenizer("a"), Tokenizer("b")])
    assert "counts by its class" in problems_of(sweep.trials, holding(Any, None), points)["x"]


@pytest.mark.parametrize(
    ("annotation", "values", "count"),
    [
        (int | float, [1, 1.0], 2),
        (list[int | float], [[1], [1.0]], 2),
        (Keep, [{"share": 1}, {"share": 1.0}], 2),
        (float, [1, 1.0], 1),
        (float | None, [1, 1.0], 1),
        (int, [1, 1.0], 1),
    ],
)
def test_a_whole_float_is_another_setting_only_where_the_type_keeps_both(annotation, values, count):
    assert len(sweep.trials(holding(annotation), sweep.combine(x=values))) == count


LAMBDAS = """
import cfgutil
for rate in ({rates}):
    {schedule}
    print(cfgutil.fingerprint({{"schedule": schedule}}))
"""


def test_a_lambda_counts_by_its_source_and_its_globals_but_not_by_its_layout(tmp_path):
    def fingerprints(schedule, rates="0.1, 0.2"):
        return run_script(tmp_path, LAMBDAS.format(schedule=schedule, rates=rates)).stdout.split()

    first = fingerprints("schedule = lambda step: rate*step")
    assert len(set(first)) == 2
    assert fingerprints("# Linear.\n    schedule = (\n        lambda step: (rate\n * step))") == first


def test_a_lambda_keeps_its_fingerprint_when_its_file_is_edited_under_it(tmp_path):
    source = "schedule = lambda step: step * 2\n"
    file, scope = tmp_path / "module.py", {}
    file.write_text(f"other = lambda step: step + 2\n{source}")
    exec(compile(source, str(file), "exec"), scope)
    assert cfgutil.fingerprint({"x": scope["schedule"]}) == cfgutil.fingerprint({"x": lambda step: step * 2})


def test_lambdas_with_no_file_are_told_apart():
    made = [eval(f"lambda x: x {sign} 2") for sign in "+*+"]
    first, second, again = (cfgutil.fingerprint({"x": each}) for each in made)
    assert first == again != second


def test_a_value_that_holds_itself_has_a_fingerprint():
    config = {"lr": 0.1}
    config["schedule"] = lambda step: config["lr"] * step
    assert cfgutil.fingerprint(config) == cfgutil.fingerprint(config)


def test_a_renamed_field_keeps_its_note(tmp_path):
    cfgutil.Run(tmp_path, config=holding(Callable)(closure(1))).close()
    renamed = dataclasses.make_dataclass("C", [("y", Annotated[Callable, cfgutil.Renamed("x")])])
    with pytest.raises(ValueError, match=r"y: .*n=1.* -> .*n=2"):
        cfgutil.Run(tmp_path, config=renamed(closure(2)))
    cfgutil.Run(tmp_path, config=renamed(closure(1))).close()


def test_a_run_with_a_config_of_format_2_continues(tmp_path):
    fields = [("lr", float), ("init", Callable), ("db", str), ("act", Callable, lambda x: x * 2)]
    cls = dataclasses.make_dataclass("C", fields)
    config = cls(0.1, jax().nn.initializers.normal(1.0), "postgres://me:hunter2@host/runs")
    cfgutil.Run(tmp_path).close()
    shutil.copy(FORMATS / "config-2.yaml", tmp_path / "config.yaml")
    cfgutil.Run(tmp_path, config=config).close()
    assert (tmp_path / "config.yaml").read_text() == (FORMATS / "config-2.yaml").read_text()
    assert cfgutil.load(cls, tmp_path, {"init": config.init, "db": config.db}) == config


@pytest.mark.parametrize("attribute", ["scale", "computed", "_private", "width"])
def test_an_init_var_counts_wherever_the_instance_shows_it(attribute, tmp_path):
    fields = [("width", int, 8), ("scale", dataclasses.InitVar[int], 1)]
    keep = {"__post_init__": lambda self, scale: setattr(self, attribute, scale)}
    cls = dataclasses.make_dataclass("C", fields, namespace=keep)
    assert len(sweep.trials(cls, sweep.combine(scale=[2, 3, 2]))) == 2
    with cfgutil.Run(tmp_path / "run", config=cls(scale=2)) as run:
        run.log({"loss": 1})
    assert cfgutil.run_directory(tmp_path, cls(scale=2)) == tmp_path / "run"
    with pytest.raises(ValueError, match="another config"):
        cfgutil.Run(tmp_path / "run", config=cls(scale=3))


@pytest.mark.parametrize("library", [lambda: np, lambda: jax().numpy])
def test_a_float32_from_an_array_is_its_shortest_decimal(library):
    rates = library().array([0.01, 0.3], "float32")
    assert cfgutil.load(holding(float), {"x": rates[0]}).x == 0.01
    assert cfgutil.load(holding(list[float]), {"x": rates}).x == [0.01, 0.3]
    assert cfgutil.fingerprint({"x": rates[0]}) == cfgutil.fingerprint({"x": 0.01})
    assert cfgutil.load(holding(float), {"x": np.float64(rates[0])}).x == 0.009999999776482582
