"""The public names and arguments. A line of `surface.txt` may gain an optional argument, and never goes."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import cfgutil
from tests.scripts import run_script
from tests.type_checkers import CHECKERS, type_errors

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
MODULES = [cfgutil, cfgutil.benchmark, cfgutil.summary, cfgutil.sweep, cfgutil.testing, cfgutil.trackers]


def signature(function):
    """Without annotations, and with only such defaults as read the same everywhere."""
    try:
        found = inspect.signature(function)
    except ValueError:
        return "(...)"
    bare = [parameter.replace(annotation=parameter.empty) for parameter in found.parameters.values()]
    text = str(found.replace(parameters=bare, return_annotation=found.empty))
    return re.sub(r"<[^<>]*>", "...", text).replace("(self, ", "(").replace("(self)", "()")


def surface():
    for module in MODULES:
        for name in sorted(module.__all__):
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path + (signature(value) if inspect.isroutine(value) or inspect.isclass(value) else "")
            for member, item in inspect.getmembers(value) if inspect.isclass(value) else ():
                is_ours = any(
                    member in vars(base) for base in value.__mro__ if base.__module__.startswith("cfgutil")
                )
                if is_ours and (not member.startswith("_") or member == "__call__"):
                    yield f"{path}.{member}" + (signature(item) if inspect.isfunction(item) else "")


def test_the_public_surface_is_pinned():
    assert list(surface()) == (ROOT / "tests/surface.txt").read_text().splitlines()


def test_every_public_name_has_a_docstring_and_is_in_the_reference():
    reference = (ROOT / "docs/reference/api.md").read_text(encoding="utf-8")
    for module in MODULES:
        for name in module.__all__:
            assert re.search(rf"`{name}\b", reference), name
            assert not callable(value := getattr(module, name)) or value.__doc__, name


def test_editors_see_the_names_that_are_loaded_lazily():
    stub = ast.parse((ROOT / "cfgutil/__init__.pyi").read_text())
    names = {alias.asname for node in stub.body if isinstance(node, ast.ImportFrom) for alias in node.names}
    assert names == set(dir(cfgutil))
    with pytest.raises(AttributeError, match="no attribute 'lod'"):
        _ = cfgutil.lod


USER_CODE = """
from dataclasses import dataclass
from typing import Annotated, assert_type

import cfgutil
from cfgutil import sweep

@dataclass
class Train:
    lr: Annotated[float, cfgutil.Renamed("rate"), cfgutil.Secret] = 0.1

assert_type(cfgutil.DEFINE_dataclass("config", Train).value, Train)
assert_type(cfgutil.DEFINE_dataclass("other", Train()).value, Train)
assert_type(cfgutil.parse_args(Train), Train)
assert_type(cfgutil.parse_args(Train(), []), Train)
assert_type(cfgutil.load(Train, "c.yaml", {"lr": 1}), Train)
assert_type(cfgutil.override(Train(), {"lr": 1}), Train)
assert_type(cfgutil.dataclass_from_config(Train, {}), Train)
assert_type(sweep.trials(Train, sweep.combine(lr=[1, 2]))[0].config, Train)
with cfgutil.Run("runs/a", config=Train()) as run:
    run.log({"loss": 0.5}, step=1)
checkpoint = cfgutil.Run("runs/a").directory / "ckpt"
assert_type(cfgutil.read_run("runs/a"), cfgutil.SavedRun)
assert_type(sweep.trials(Train, [{}])[0], sweep.Trial[Train])

def train(cfg: Train, run: cfgutil.Run) -> float:
    return cfg.lr

assert_type(sweep.run(train, Train, [{}], "runs")[0], sweep.Result[Train])

def first_problem(error: cfgutil.ConfigError) -> cfgutil.Problem:
    return error.problems[0]

cfgutil.lod(Train)
"""


@pytest.mark.parametrize("checker", CHECKERS)
def test_users_code_type_checks_and_a_typo_does_not(checker, tmp_path):
    (tmp_path / "user.py").write_text(USER_CODE)
    [error] = type_errors(checker, tmp_path, "user.py")
    assert '"lod"' in error


LOADED = """
import dataclasses, sys
before = set(sys.modules)
import cfgutil
Train = dataclasses.make_dataclass("Train", [("lr", float, 0.1)])
{}
loaded = {{name.partition(".")[0] for name in set(sys.modules) - before}}
print(*sorted(loaded - sys.stdlib_module_names))
"""


def test_importing_and_plain_use_load_no_other_package(tmp_path):
    use = "cfgutil.override(cfgutil.parse_args(Train, ['--config.lr=1']), cfgutil.to_dict(Train()))"
    assert run_script(tmp_path, LOADED.format(use)).stdout.split() == ["cfgutil"]


def test_converters_flags_and_console_load_no_framework(tmp_path):
    use = (
        "[getattr(cfgutil, name) for name in cfgutil.__all__]; cfgutil.DEFINE_dataclass('config', Train); "
        "cfgutil.dataclass_from_config(Train, cfgutil.config_from_dataclass(Train)); "
        "cfgutil.setup_logging(); cfgutil.log_metrics_to_console('step 1', {'loss': 0.5})"
    )
    loaded = run_script(tmp_path, LOADED.format(use)).stdout.splitlines()[-1].split()
    assert "ml_collections" in loaded
    assert not {"jax", "flax", "mlxu", "numpy"} & set(loaded)
