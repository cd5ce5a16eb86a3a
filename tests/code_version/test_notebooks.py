"""The code of a sweep that a notebook starts, while its modules are being edited."""

import pytest

from tests.code_version.projects import Project

pytestmark = pytest.mark.slow

SETUP = """
import dataclasses, functools, importlib
import model
from model import loss
from cfgutil import sweep

@dataclasses.dataclass
class Train:
    seed: int = 0
"""

TRAINER = """
WIDTHS = [1, 2]
cache, calls = {}, 0

class Net:
    depth: int = 1
    _bias = 0

    @functools.cached_property
    def size(self):
        return sum(WIDTHS) * self.depth

def train(config, run):
    global calls
    calls += 1
    cache[config.seed] = 1
    return Net().size + loss(config.seed)
"""

SWEEP = "values = [each.value for each in sweep.run(train, Train, sweep.combine(seed=range({})), 'runs')]"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def cell(project):
    with project.notebook() as cell:
        cell(SETUP)
        cell(TRAINER)
        yield cell


def test_cells_that_are_run_again_are_the_same_code(cell):
    assert cell(SWEEP.format(1)).values == [6]
    assert cell(SWEEP.format(2)).calls == 2
    cell(SETUP)
    cell(f"# A comment.\n\n{TRAINER}\nother = 5")
    notebook = cell(SWEEP.format(3))
    assert (notebook.values, notebook.calls) == ([6, 8, 10], 1)


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ("WIDTHS.append(3)", "WIDTHS"),
        (TRAINER.replace("int = 1", "int = 2"), "Net"),
        (TRAINER.replace("_bias = 0", "_bias = 1"), "Net"),
        (TRAINER.replace("* self", "/ self"), "Net"),
        (TRAINER.replace("size + loss", "size - loss"), "train"),
    ],
)
def test_an_edited_cell_is_other_code(cell, edit, named):
    cell(SWEEP.format(1))
    cell(edit)
    with pytest.raises(ValueError, match=f"Changed since: {named}\n"):
        cell(SWEEP.format(2))


@pytest.mark.parametrize("has_run", [False, True])
@pytest.mark.parametrize("edit", [("SCALE * seed", "SCALE + seed"), ("= 2", "= 3"), ("power=1", "power=2")])
def test_a_module_that_was_edited_since_its_import_must_be_reloaded(project, cell, edit, has_run):
    if has_run:
        cell(SWEEP.format(1))
    project.edit("model", *edit)
    with pytest.raises(RuntimeError, match=r"model changed after this program imported it.*reload"):
        cell(SWEEP.format(2))
    cell("importlib.reload(model); from model import loss")
    cell(SWEEP.format(2).replace("'runs'", "'runs', rerun=True"))


def test_a_function_that_was_imported_before_the_reload_is_still_the_old_one(project, cell):
    project.edit("model", "SCALE * seed", "SCALE + seed")
    cell("importlib.reload(model)")
    with pytest.raises(RuntimeError, match="run again the imports"):
        cell(SWEEP.format(1))


def test_a_constant_that_autoreload_has_patched_needs_no_reload(project, cell):
    cell(SWEEP.format(1))
    project.edit("model", "= 2", "= 3")
    cell("model.SCALE = 3")
    with pytest.raises(ValueError, match=r"Changed since: model\.py"):
        cell(SWEEP.format(1))


def test_a_flax_model_and_an_optimiser_count_by_their_settings(cell):
    pytest.importorskip("flax")
    model = """
    import flax.linen as nn, jax, optax

    class Mlp(nn.Module):
        width: int = 2

        @nn.compact
        def __call__(self, x):
            return nn.Dense(self.width)(x)

    X, KEY, ADAM = jax.numpy.ones(3), jax.random.key(0), optax.adam(0.1)
    init = jax.jit(lambda: ADAM.init(Mlp().init(KEY, X)))
    train = lambda config, run: len(init())
    """
    for _ in range(2):
        cell(model)
        assert cell(SWEEP.format(1)).values == [2]
    edits = {"Mlp": ("int = 2", "int = 3"), "ADAM": ("0.1", "0.2"), "KEY": ("y(0", "y(1"), "X": ("(3", "(4")}
    for named, edit in edits.items():
        cell(model.replace(*edit))
        with pytest.raises(ValueError, match=f"Changed since: {named}\n"):
            cell(SWEEP.format(1))


@pytest.mark.parametrize("has_run", [False, True])
def test_a_comment_needs_no_reload(project, cell, has_run):
    if has_run:
        cell(SWEEP.format(1))
    project.edit("model", '    """How bad it is."""', "    # How bad\n    # it is.")
    assert cell(SWEEP.format(2)).values == [6, 8]
