"""The copy of the code that `submit` makes, on a real SLURM. `make test-slurm` runs this."""

import pytest

import cfgutil
from cfgutil import sweep
from tests.code_version.projects import Project
from tests.scripts import run_python
from tests.slurm.cluster import output
from tests.slurm.suite import daemons, queue, root, wait_for_the_queue  # noqa: F401

SCRIPT = """
import dataclasses, os, sys
from pathlib import Path
from typing import Annotated

sys.path.insert(0, ".")
import cfgutil, installed
from cfgutil import sweep
from lab import model

OFFSET = 1

@dataclasses.dataclass
class Train:
    seed: int = 0
    steps: Annotated[int, cfgutil.Incidental] = 1

def train(config, run):
    from lab.parts import late
    data = (Path(__file__).parent.parent / "data" / "words.txt").read_text()
    run.log({"loss": 1.0}, config.steps)
    return [OFFSET, model.SCALE, late.DEPTH, installed.VERSION, data]

def train_all(configs, runs):
    runs.log({"loss": [config.seed for config in configs]}, 0)
    if not (runs[0].directory / "died").exists():
        (runs[0].directory / "died").touch()
        os._exit(1)
    return [[config.seed, len(runs)] for config in configs]

if __name__ == "__main__":
    arguments = {"fn": "train", "base": "Train", "seeds": 1} | eval(sys.argv[2])
    fn, base, points = eval(arguments.pop("fn")), eval(arguments.pop("base")), range(arguments.pop("seeds"))
    print(*sweep.submit(fn, base, sweep.combine(seed=points), sys.argv[1], **arguments))
"""


@pytest.fixture
def project(tmp_path):
    sources = {"lab/model": "SCALE = 1", "lab/parts/late": "DEPTH = 1", "src/installed": "VERSION = 1"}
    project = Project(tmp_path / "project", **sources, **{"experiments/first": SCRIPT})
    (project.folder / "data").mkdir()
    (project.folder / "data/words.txt").write_text("old")
    return project


def submit(project, folder, *, check=True, **arguments):
    env = {"PYTHONPATH": str(project.folder / "src")}
    return run_python(project.folder, "experiments/first.py", folder, repr(arguments), env=env, check=check)


def values(folder):
    wait_for_the_queue()
    return [result.error or result.value for result in sweep.results(folder)]


def test_jobs_run_the_code_as_it_was_submitted(project, root):  # noqa: F811
    def git(*arguments):
        return output("git", "-c", "user.name=a", "-c", "user.email=a@b", *arguments, cwd=project.folder)

    git("init")
    git("add", ".")
    git("commit", "-m", "first")
    commit = git("rev-parse", "HEAD").strip()
    project.edit("lab/model", "1", "2")
    held = {"additional_parameters": {"hold": True}}
    job = submit(project, root, slurm=held, run_options={"save_diff": True}).stdout.strip()
    project.edit("lab/model", "2", "3")
    for name in ("lab/parts/late", "src/installed", "experiments/first"):
        project.edit(name, "= 1", "= 3")
    (project.folder / "data/words.txt").write_text("new")
    git("commit", "-am", "second")
    output("scontrol", "release", job)
    assert values(root) == [[1, 2, 1, 1, "new"]]
    [run] = cfgutil.list_runs(root)
    assert run.info["git"] == {"commit": commit, "dirty": True, "diff": "diff.patch"}
    assert "+SCALE = 2" in (run.directory / "diff.patch").read_text()
    refused = submit(project, root, check=False).stderr
    assert "Changed since: OFFSET, installed.py, lab/model.py, lab/parts/late.py\n" in refused
    assert not queue()


def test_the_copy_is_the_same_code_and_its_trials_can_be_extended(project, root):  # noqa: F811
    submit(project, root)
    wait_for_the_queue()
    again = submit(project, root, base="Train(steps=2)")
    assert (again.stdout.strip(), "steps was 1, and is now 2" in again.stderr) == ("", True)
    submit(project, root, base="Train(steps=2)", extend=["steps"])
    assert values(root) == [[1, 1, 1, 1, "old"]]
    assert [point.step for point in cfgutil.list_runs(root)[0].series("loss")] == [1, 2]


def test_a_job_takes_a_whole_call_of_trials_and_tries_it_again(project, root):  # noqa: F811
    arguments = {"fn": "train_all", "seeds": 5, "together": ["seed"], "together_limit": 3, "jobs": 4}
    assert len(submit(project, root, **arguments).stdout.split()) == 2
    assert values(root) == [[0, 3], [1, 3], [2, 3], [3, 2], [4, 2]]
    assert [run.series("loss")[0].value for run in cfgutil.list_runs(root)] == list(range(5))
