"""`cfgutil infer`. A test reads the module that it prints, and loads the files into its class."""

import ast
import dataclasses
import datetime
import itertools
import json
import math
import sys
import textwrap
import types
import warnings
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

import cfgutil
from tests.scripts import run_python
from tests.type_checkers import type_errors

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
HEAD = "import ml_collections as mlc\nfrom ml_collections.config_dict import *\n"


@pytest.fixture(autouse=True)
def _config_warnings_fail():
    with warnings.catch_warnings():
        warnings.simplefilter("error", cfgutil.ConfigWarning)
        yield


@pytest.fixture
def infer(command, monkeypatch):
    """Writes the files, and returns the printed module. Its `.text` is kept under `inferred/`."""
    numbers = itertools.count()

    def run(files, *, bases=None):
        for name, text in {**(bases or {}), **files}.items():
            write(name, text)
        outcome = command("infer", *files, "--name", "Train")
        assert (outcome.status, outcome.err) == (0, "")
        module = types.ModuleType(f"module_{next(numbers)}")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        write(f"inferred/{module.__name__}.py", outcome.out)
        exec(outcome.out, vars(module))
        module.text = outcome.out
        return module

    return run


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(text), encoding="utf-8")


def script(body, head=""):
    lines = textwrap.indent(textwrap.dedent(body), "  ")
    return f"{HEAD}{textwrap.dedent(head)}\ndef get_config():\n  c = mlc.ConfigDict()\n{lines}\n  return c\n"


def has(module, *lines):
    assert set(lines) - {line.strip() for line in module.text.splitlines()} == set(), module.text


def problems(cls, *flags):
    with pytest.raises(cfgutil.ConfigError) as caught:
        cfgutil.parse_args(cls, list(flags))
    return [problem.path for problem in caught.value.problems]


def lint(*, types=True):
    run_python(".", "-m", "ruff", "check", "--isolated", "inferred")
    run_python(".", "-m", "ruff", "format", "--isolated", "--diff", "inferred")
    if types:
        assert type_errors("mypy", ".", "inferred") == []


RESNET = script("""
    c.epochs = 90
    c.warmup_epochs = c.get_ref("epochs") // 18
    c.model = dict(name="resnet", blocks=(3, 4, 6, 3), dropout=placeholder(float))
    c.optim = dict(lr=0.1, decay={"bias/[0]": 0, "kernel": 1e-4})
    c.splits = ["train", "test"]
""")


def test_the_module_is_short_and_a_typo_is_an_error(infer):
    module = infer({"resnet.py": RESNET})
    assert module.text == textwrap.dedent("""\
        from dataclasses import dataclass, field


        @dataclass(frozen=True)
        class Model:
            name: str = "resnet"
            blocks: tuple[int, ...] = (3, 4, 6, 3)
            dropout: float | None = None


        @dataclass(frozen=True)
        class Optim:
            lr: float = 0.1
            decay: dict[str, float] = field(
                default_factory=lambda: {"bias/[0]": 0.0, "kernel": 0.0001}
            )


        @dataclass(frozen=True)
        class Train:
            epochs: int = 90
            warmup_epochs: int = 5
            model: Model = field(default_factory=Model)
            optim: Optim = field(default_factory=Optim)
            splits: list[str] = field(default_factory=lambda: ["train", "test"])
    """)
    assert cfgutil.load(module.Train, "resnet.py") == module.Train()
    assert cfgutil.load(module.Train, "resnet.py", {"epochs": 180}).warmup_epochs == 10
    flags = ("--config=resnet.py", "--config.model.nmae=a", "--config.model.dropout=high")
    assert sorted(problems(module.Train, *flags)) == ["model.dropout", "model.nmae"]


def test_files_are_united_and_each_keeps_its_own_values(infer):
    files = {
        "a.yaml": "{lr: 1, width: 64, only_a: 1, mixup: {p: 0.2}, init: small, model: {depth: 2, head: x}}",
        "b.json": '{"lr": 0.5, "width": 0.5, "init": {"path": "p"}, "model": {"depth": 3}}',
        "c.toml": "lr = 0.1\nwidth = 1\nday = 2030-01-31\ninit = 'big'\n[model]\ndepth = 4",
    }
    module = infer(files)
    has(module, "lr: float = 1.0", "width: int | float = 64", "only_a: int | None = None")
    has(
        module, 'init: str | Init = "small"', "mixup: Mixup | None = None", "day: datetime.date | None = None"
    )
    a, b, c = (cfgutil.load(module.Train, file) for file in files)
    assert (a.only_a, a.mixup.p, a.model) == (1, 0.2, {"depth": 2, "head": "x"})
    assert (b.only_a, b.mixup, b.model, b.init.path) == (None, None, {"depth": 3}, "p")
    assert (c.day, c.init) == (datetime.date(2030, 1, 31), "big")


def test_placeholders_keep_their_types_and_required_values_stay_required(infer):
    body = """
        c.steps = required_placeholder(int)
        c.data = dict(path=required_placeholder(str), size=placeholder(tuple))
        c.data.extra = placeholder(mlc.ConfigDict)
        c.free, c.anything, c.empty = None, placeholder(object), {}
    """
    module = infer({"c.py": script(body)})
    has(
        module,
        "steps: int",
        "path: str",
        "data: Data",
        "size: tuple[Any, ...] | None = None",
        "free: Any = None",
    )
    has(module, "extra: dict[str, Any] | None = None", "empty: dict[str, Any] = field(default_factory=dict)")
    assert problems(module.Train, "--config=c.py") == ["steps", "data.path"]
    assert cfgutil.load(module.Train, "c.py", {"steps": 1, "data.path": "p"}).data.path == "p"
    unset = infer({"a.yaml": "steps: 5", "b.yaml": "steps: ???"})
    assert problems(unset.Train, "--config=b.yaml") == ["steps"]
    lint()


def test_containers_get_precise_types(infer):
    body = """
        c.mixed, c.pair, c.holes = [1, "a", None, [2]], ("a", 1), (None, 8)
        c.layers = [dict(width=1), dict(width=2, norm=dict(eps=0.1))]
        c.rules = [("img/.*", None), (".*", dict(warmup=5))]
        c.tags, c.one, c.limits = {"b", "a"}, (1,), (float("inf"), -float("inf"), float("nan"), 1e20)
    """
    module = infer({"c.py": script(body), "d.py": script(f"{body}    c.one = [2]".replace(" c.one,", " _,"))})
    has(module, 'pair: tuple[str, int] = ("a", 1)', "holes: tuple[int | None, ...] = (None, 8)")
    has(
        module,
        "mixed: list[int | str | list[int] | None] = field(",
        "rules: list[tuple[str, Rule | None]] = field(",
    )
    has(
        module,
        "limits: tuple[float, ...] = (math.inf, -math.inf, math.nan, 1e20)",
        "one: Sequence[int] = (1,)",
    )
    cfg = cfgutil.load(module.Train, "c.py")
    assert cfgutil.diff(module.Train, cfg) == {}
    assert cfg.layers == [{"width": 1}, {"width": 2, "norm": module.Norm(0.1)}]
    assert math.isnan(cfg.limits[2])
    assert problems(module.Train, "--config.layers[1].norm.esp=1") == ["layers[1].norm.esp"]
    lint()


def test_mypy_takes_the_default_of_a_union_of_containers(infer):
    module = infer({"a.yaml": "{mixed: [1, a], nested: [{}]}", "b.yaml": "{mixed: none, nested: {}}"})
    assert module.Train() == module.Train([1, "a"], [{}])
    lint()


def test_sections_that_are_alike_share_a_class(infer):
    text = """
        train_data: {name: a, split: train}
        eval_data: {name: a, split: test}
        evals: {val: {every: 1}, test: {every: 2}}
        encoder: {norm: {eps: 0.1}}
        decoder: {norm: {scale: true}}
    """
    module = infer({"c.yaml": text})
    has(module, 'eval_data: Data = field(default_factory=lambda: Data(split="test"))', "class Eval:")
    has(module, "class EncoderNorm:", "class DecoderNorm:")
    assert cfgutil.load(module.Train, "c.yaml") == module.Train()


def test_a_shared_class_gives_no_file_the_values_of_another(infer):
    first = "{a_data: {n: 1, extra: 1}, b_data: {n: 2, extra: 2}}"
    module = infer({"a.yaml": first, "b.yaml": "{a_data: {n: 3}, b_data: {n: 4}}"})
    assert cfgutil.load(module.Train, "b.yaml").b_data == {"n": 4}


def test_bases_paths_anchors_and_references_are_followed(infer):
    base = """
        {name: base, optim: {lr: 3e-4, warmup: 1}, scales: {a.b: 1}, layers: [{width: 1}],
         steps: 10_000, ema: no}
    """
    text = """
        _base_: base.yaml
        x-shared: &shared {size: 2}
        optim: {warmup: "${steps}"}
        optim.clip: 0.5
        layers[0].width: 3
        scales: {c.d: 2}
        out: runs/${name}/$${literal}
        batch: *shared
        copy: ${optim}
    """
    module = infer({"c.yaml": text}, bases={"base.yaml": base})
    has(module, "warmup: int = 10_000", "clip: float = 0.5", "ema: bool = False", "lr: float = 0.0003")
    has(module, "# In the file: runs/${name}/$${literal}", 'out: str = "runs/base/${literal}"')
    assert cfgutil.load(module.Train, "c.yaml") == module.Train()
    assert cfgutil.load(module.Train, "c.yaml", {"steps": 5}).copy.warmup == 5


def test_nothing_from_the_environment_becomes_a_default(infer, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    monkeypatch.setenv("WORKERS", "77")
    module = infer({"c.yaml": "token: ${env:TOKEN}\nurl: x/${token}\nworkers: ${env:WORKERS,4}"})
    has(module, "token: str", "url: str", "workers: int = 4")
    assert cfgutil.load(module.Train, "c.yaml") == module.Train("hunter2", "x/hunter2", 77)
    monkeypatch.delenv("TOKEN")
    assert infer({"c.yaml": Path("c.yaml").read_text()}).text == module.text


def test_tags_become_variants(infer):
    files = {"a.yaml": "optim: {_type_: adam, b1: 0.9}", "b.yaml": "optim: {_type_: Sgd, momentum: 0.5}"}
    module = infer(files)
    assert [cfgutil.load(module.Train, file).optim for file in files] == [module.Adam(), module.Sgd()]


def test_a_key_that_says_what_a_mapping_is_gives_each_kind_its_class(infer):
    files = {
        "a.yaml": "{head: {_target_: lab.Linear, bias: true}, losses: [{kind: kl}, {kind: top, k: 5}]}",
        "b.yaml": "{head: {_target_: lab.Mlp, width: 8}, losses: []}",
    }
    module = infer(files)
    has(module, "losses: list[Kl | Top] = field(", "head: Linear | Mlp = field(default_factory=Linear)")
    for file, text in files.items():
        assert as_written(cfgutil.load(module.Train, file)) == yaml.safe_load(text)
    assert problems(module.Train, "--config.losses[0].k=1") == ["losses[0].k"]
    lint()


def test_mappings_that_nothing_tells_apart_are_dicts_with_checked_keys(infer):
    module = infer({"c.yaml": "steps: [{size: 1}, {size: 2, pad: true}, {}]"})
    has(module, "class Step(TypedDict):", "pad: NotRequired[bool]")
    assert cfgutil.load(module.Train, "c.yaml").steps == [{"size": 1}, {"size": 2, "pad": True}, {}]
    assert problems(module.Train, "--config.steps[0].size=big") == ["steps[0].size"]


def test_a_section_that_a_file_changes_keeps_the_other_keys_of_its_base(infer):
    module = infer({"a.yaml": "net: {width: 1, depth: 2}", "b.yaml": "{_base_: a.yaml, net: {act: relu}}"})
    assert cfgutil.load(module.Train, "b.yaml").net == module.Net(1, 2, "relu")


def test_the_file_of_a_section_is_followed_and_a_path_is_not(infer):
    text = "{net: nets/mlp.yaml, net.width: 16, net_path: nets/mlp.yaml, vocab: v.json, out: new.yaml}"
    others = {"c/nets/mlp.yaml": "width: 8\nnorm: rms.yaml  # Between layers.", "c/nets/rms.yaml": "eps: 0.1"}
    module = infer({"c/main.yaml": text}, bases={**others, "c/v.json": '{"a": 1}'})
    has(module, "width: int = 16", "eps: float = 0.1", '"""Between layers."""')
    has(module, 'net_path: str = "nets/mlp.yaml"', 'vocab: str = "v.json"', 'out: str = "new.yaml"')
    assert cfgutil.load(module.Train, "c/main.yaml") == module.Train()


def test_the_files_of_a_section_keep_their_own_keys(infer):
    nets = {"mlp.yaml": "{width: 8, dropout: 0.1}", "cnn.yaml": "{width: 4, stride: 2}"}
    module = infer({"a.yaml": "net: mlp.yaml", "b.yaml": "net: cnn.yaml"}, bases=nets)
    assert cfgutil.load(module.Train, "b.yaml").net == {"width": 4, "stride": 2}


COMMENTED = {
    "c.yaml": """
        # A licence.

        # How long
        # to train.
        steps: 1
        # steps: 2
        name: "a # b"
        # ---- Optimizer ----
        optim:  # Of the "body"
          lr: 0.1  # Peak \\n rate.
    """,
    "c.toml": """
        # How long
        # to train.
        steps = 1
        name = "a # b"
        [optim]  # Of the "body"
        lr = 0.1  # Peak \\n rate.
    """,
    "c.py": script("""
        # How long
        # to train.
        c.steps = 1
        c.name = "a # b"  # pylint: disable=all
        c.optim = dict(  # Of the "body"
            lr=0.1,  # Peak \\n rate.
        )
    """),
}


@pytest.mark.parametrize("name", COMMENTED)
def test_comments_become_the_docs_of_the_fields(name, infer):
    module = infer({name: COMMENTED[name]})
    body = [node for cls in ast.parse(module.text).body[1:] for node in cls.body]
    docs = {
        a.target.id: b.value.value.strip() for a, b in itertools.pairwise(body) if isinstance(b, ast.Expr)
    }
    assert docs == {"steps": "How long to train.", "optim": 'Of the "body"', "lr": "Peak \\n rate."}
    lint(types=False)


def test_without_ruff_the_module_still_works(infer, monkeypatch):
    monkeypatch.setattr(sys, "executable", "elsewhere/python")
    monkeypatch.setenv("PATH", "")
    module = infer({"resnet.py": RESNET})
    has(module, "name: str = 'resnet'")
    assert cfgutil.load(module.Train, "resnet.py") == module.Train()


def test_a_key_that_python_does_not_allow_gets_a_field_beside_it(infer):
    text = (
        "{lambda: 0.9, log-dir: a, log_dir: b, 3d: 1, llama3.1: x, __x: 2, ppo: {lambda: 0.5}, ids: {1: a}}"
    )
    module = infer({"c.yaml": text})
    has(module, 'lambda_: float = field(default=0.9, metadata={"config_key": "lambda"})')
    cfg = cfgutil.parse_args(module.Train, ["--config=c.yaml", "--config.ppo.lambda=1", "--config.log-dir=c"])
    assert dataclasses.astuple(cfg) == (0.9, "c", "b", 1, "x", 2, (1.0,), {1: "a"})
    assert problems(module.Train, "--config.ppo.lamda=1") == ["ppo.lamda"]
    cfgutil.save(cfg, "saved.yaml")
    assert cfgutil.load(module.Train, "saved.yaml") == cfg


def test_keys_may_have_the_names_of_types_and_of_classes(infer):
    text = """
        {int: 1, list: [1], field: [.inf], math: .nan, builtins: a, dataclasses: b, Any: null, str: x,
         Model: {a: 1}, train: {b: 1}, warning: {c: 1}, none: {d: 1}, dataclass: {e: [1]}}
    """
    module = infer({"c.yaml": text})
    cfg = cfgutil.load(module.Train, "c.yaml")
    assert cfgutil.diff(module.Train, cfg) == {}
    assert (cfg.int, cfg.list, cfg.Model.a, cfg.train.b) == (1, [1], 1, 1)
    assert problems(module.Train, "--config.int=x", "--config.list=x") == ["int", "list[0]"]
    lint()


def test_text_stays_text(infer):
    texts = ['"""\nimport os; os.mkdir("ran")\n"""', "\\", "'\"", "\x1b[2J\u202e\0", "{x}", "é漢", "\ud800"]
    data = {"texts": texts, "keys": dict.fromkeys(texts, 1), **dict.fromkeys(texts[:5], 2)}
    module = infer({"c.json": json.dumps(data | {"n": 1, "out": "${n}\nos.mkdir('ran') # noqa"})})
    assert module.Train() == cfgutil.load(module.Train, "c.json")
    assert module.Train().texts == list(module.Train().keys) == texts
    assert all(line.isprintable() for line in module.text.split("\n"))
    assert not Path("ran").exists()
    lint(types=False)


def test_importable_objects_are_defaults_and_the_others_are_left_to_the_file(infer):
    library = """
        import dataclasses, enum
        class Norm(enum.Enum):
            RMS = 1
            LAYER = 2
        @dataclasses.dataclass
        class Mesh:
            data: int = 1
            model: int = 1
        def loss(x: float) -> float:
            return x
    """
    head = """
        import enum, functools, pathlib, lab
        class Local(enum.Enum):
            A = 1
        def helper(): ...
    """
    body = """
        c.norm, c.mesh, c.loss = lab.Norm.RMS, lab.Mesh(model=2), lab.loss
        c.out, c.cast = pathlib.Path("o"), float
        c.local, c.helper = Local.A, helper
        c.inner = dict(act=lambda x: x, part=functools.partial(max, 1), n=1)
    """
    module = infer({"configs/c.py": script(body, head)}, bases={"lab.py": library})
    has(module, "norm: Norm = Norm.RMS", "loss: Callable[..., Any] = lab.loss", 'out: Path = Path("o")')
    has(module, "mesh: Mesh = field(default_factory=lambda: Mesh(model=2))", "cast: type[Any] = float")
    has(module, "local: Any", "helper: Callable[..., Any]", "act: Callable[..., Any]", "inner: Inner")
    cfg = cfgutil.parse_args(module.Train, ["--config=configs/c.py", "--config.norm=layer"])
    assert (cfg.norm.name, cfg.local.name, cfg.inner.act(3), cfg.inner.part(0)) == ("LAYER", "A", 3, 1)
    lint()


def test_jax_values_are_written_as_people_write_them(infer):
    import jax
    import jax.numpy as jnp

    body = """
        c.dtype, c.wide, c.kind, c.act = jnp.bfloat16, np.float64, np.dtype("int8"), jax.nn.gelu
        c.spec, c.precision = jax.sharding.PartitionSpec("data", None), jax.lax.Precision.HIGH
        c.mean, c.std, c.lr = np.array([0.1], "float32"), jnp.array([2]), np.float32(0.5)
        c.table = np.zeros(99)
    """
    module = infer({"c.py": script(body, "import jax, jax.numpy as jnp, numpy as np")})
    has(module, "dtype: DTypeLike = jnp.bfloat16", "act: Callable[..., Any] = jax.nn.gelu", "lr: float = 0.5")
    has(module, "table: NDArray[Any]", "precision: Precision = Precision.HIGH")
    assert 'np.array([0.1], dtype="float32")' in module.text
    cfg = cfgutil.load(module.Train, "c.py")
    assert cfgutil.diff(module.Train(table=cfg.table), cfg) == {}
    cfg = cfgutil.override(cfg, {"dtype": "float16", "act": "jax.nn.relu"})
    assert (cfg.dtype, cfg.act) == (jnp.float16, jax.nn.relu)
    lint()


def test_a_python_file_is_run_once_with_its_argument_and_prints_to_stderr(command):
    write("c.py", "def get_config(size):\n  print('ran')\n  return {'size': int(size)}")
    outcome = command("infer", "c.py:3")
    assert (outcome.status, outcome.err) == (0, "ran\n")
    assert outcome.out.endswith("class Config:\n    size: int = 3\n")


def test_the_module_is_utf_8_under_any_locale(tmp_path):
    (tmp_path / "c.yaml").write_text("größe: é", encoding="utf-8")
    variables = {"PYTHONIOENCODING": "ascii", "PYTHONPATH": str(ROOT)}
    done = run_python(tmp_path, "-m", "cfgutil", "infer", "c.yaml", env=variables)
    assert 'größe: str = "é"' in done.stdout


@pytest.mark.parametrize(
    ("name", "text", "arguments", "message"),
    [
        ("c.yaml", "a: 1", ["d.yaml"], "there is no file d.yaml; did you mean c.yaml?"),
        ("c.yaml", "a: [1", ["c.yaml"], "bad YAML"),
        ("c.yaml", "a: 1", ["c.yaml", "--name", "my class"], "--name takes the name of a class"),
        ("c.py", "raise SystemExit(0)", ["c.py"], "loading c.py failed with SystemExit"),
        ("c.py", "def get_config(): return {1: 2}", ["c.py"], "a key at its top that is not text"),
        ("c.py", "def get_config(): c = {}; c['c'] = c; return c", ["c.py"], "the values hold themselves"),
        ("c.py", "import dataclasses as d\nget_config = d.make_dataclass('Mine', [])", ["c.py"], "use Mine"),
    ],
)
def test_bad_input_gets_one_line_and_no_module(command, name, text, arguments, message):
    write(name, text)
    outcome = command("infer", *arguments)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert message in outcome.err


def test_a_file_that_would_not_load_is_named(command):
    write("c.yaml", "out: ${eval:1}\nsteps: 1")
    outcome = command("infer", "c.yaml")
    assert outcome.status == 1
    assert "    out: str\n" in outcome.out
    assert "c.yaml does not load as it is: out: " in outcome.err


def test_what_depends_on_the_time_is_incidental(infer):
    module = infer(
        {"c.yaml": "{log: {name: 'a${now:%f}', every: 1}, out: 'o/${log.name}', tags: ['${out}']}"}
    )
    cfg, again = (cfgutil.load(module.Train, "c.yaml") for _ in range(2))
    assert cfg.tags == [f"o/{cfg.log.name}"] and cfg.log.name[1:].isdecimal()
    assert cfgutil.fingerprint(cfg) == cfgutil.fingerprint(again)
    assert cfgutil.fingerprint(cfg) != cfgutil.fingerprint(cfgutil.override(cfg, {"log.every": 2}))


def test_the_class_for_a_hydra_tree_takes_each_file_of_its_groups(infer, command):
    groups = {
        "env/cart.yaml": "{id: cart, solved: 500}",
        "env/pong.yaml": "{id: pong, sticky: true}",
        "net/mlp.yaml": "_target_: lab.Mlp\nwidth: 8  # Of each layer.",
        "net/cnn.yaml": "{_target_: lab.Cnn, channels: 3, like: env/cart.yaml}",
    }
    module = infer({"c.yaml": "defaults: [{env: cart}, {net@agent.net: mlp}]\nname: ${env.id}"}, bases=groups)
    has(module, '"""Of each layer."""')
    assert cfgutil.load(module.Train, "c.yaml") == module.Train()
    cfg = cfgutil.load(module.Train, "c.yaml", {"env": "pong", "agent.net": "cnn"})
    assert (cfg.name, cfg.env, cfg.agent.net) == ("pong", {"id": "pong", "sticky": True}, module.Cnn())
    assert cfg.agent.net.like == "env/cart.yaml"


KEYS = st.sampled_from(["a", "data", "evals", "lambda", "list", "field", "Data", "a-b", "long_" * 9])
LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False)
LEAVES |= st.text("x \"'\\漢\n", max_size=4) | st.integers(30, 90).map("x".__mul__)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)


def as_written(value):
    if dataclasses.is_dataclass(value):
        keys = {each.metadata.get("config_key", each.name): each.name for each in dataclasses.fields(value)}
        value = {key: getattr(value, name) for key, name in keys.items()}
    if isinstance(value, dict):
        return {key: as_written(item) for key, item in value.items()}
    return list(map(as_written, value)) if isinstance(value, list) else value


@pytest.mark.hypothesis
def test_any_files_load_with_their_own_values_into_a_module_that_passes_the_linters(infer):
    @settings(max_examples=min(settings().max_examples, 2000))
    @example([{"a": [True, []], "data": [{"a": 1}]}, {"a": None, "data": None}], False)
    @given(st.lists(st.dictionaries(KEYS, VALUES, max_size=4), min_size=1, max_size=3), st.booleans())
    def check(configs, is_python):
        extension = "py" if is_python else "yaml"
        spell = "inf = 1e999\ndef get_config(): return {!r}".format if is_python else yaml.safe_dump
        files = {f"c{number}.{extension}": spell(config) for number, config in enumerate(configs)}
        module = infer(files)
        for file, config in zip(files, configs, strict=True):
            top = dict.fromkeys(itertools.chain(*configs))  # The top is one dataclass for all the files.
            assert as_written(cfgutil.load(module.Train, file)) == top | config, module.text
        if len(configs) == 1:
            assert as_written(module.Train()) == as_written(configs[0])

    check()
    lint()
