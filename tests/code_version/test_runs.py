"""What a single run records of its code, and what tables make of that."""

import ast
import csv
import json
import signal
from pathlib import Path

import pytest

import cfgutil
from cfgutil._cli import main
from cfgutil._code.version import Code
from cfgutil._run.store.surroundings import Provenance, sharing
from cfgutil._support.python_source import digest_of, spelling
from tests.cli.conftest import write_run
from tests.code_version.projects import Project
from tests.code_version.test_sweeps import hash_in, refusal
from tests.scripts import run_python

pytestmark = pytest.mark.slow

SINGLE = """
import os, sys
import cfgutil, model

cfgutil.setup_logging()
with cfgutil.Run("run", console_secs=None) as run:
    import late
    run.log({"loss": 1.0})
    run.flush()
    if sys.argv[1:]:
        os.kill(os.getpid(), 9)
"""

EVERY_KIND = """
from __future__ import annotations
import os.path as p
@decorated(0x10, 1e3, b"\\xff", u"é\\U0001fae8", ..., None)
class A(B, metaclass=C):
    async def f(self, a, /, b: int = 1, *c, d, **e) -> None:
        async with g() as h, i:
            yield [j async for j in k if (m := j)], {**n, 1: 2}, lambda: -x[1:2, ::3]
        try:
            assert f"a{b!r:>{c}.{d}f}" "e" f"{f=}{{", 1 < 2 is not 3
        except* (OSError, E) as error:
            raise F from error
        match v:
            case {"k": [1, *rest]} | A(w, y=None) if z: del q
"""


def test_every_python_gives_the_digest_that_runs_have_stored():
    assert digest_of(spelling(ast.parse(EVERY_KIND))) == "bee77c4d080b"


def test_a_run_that_is_killed_has_recorded_what_it_imported_late(tmp_path):
    Project(tmp_path, single=SINGLE, late="")
    assert run_python(tmp_path, "single.py", "kill", check=False).returncode == -signal.SIGKILL
    assert set(cfgutil.read_run(tmp_path / "run").info["code"]["files"]) == {
        "late.py",
        "model.py",
        "single.py",
    }


def test_a_restart_under_other_code_goes_on_and_says_so(tmp_path, capsys):
    project = Project(tmp_path, single=SINGLE, late="")
    run_python(tmp_path, "single.py")
    project.write("late", "# A comment.")
    same = run_python(tmp_path, "single.py")
    assert "Continuing" in same.stdout + same.stderr
    assert "code" not in (same.stdout + same.stderr).replace(str(tmp_path), "")
    project.write("late", "X = 1")
    other = run_python(tmp_path, "single.py")
    assert "Its code has changed since then: late.py" in other.stdout + other.stderr
    info = cfgutil.read_run(tmp_path / "run").info
    first, second, third = (attempt["code"]["hash"] for attempt in (*info["earlier_attempts"], info))
    assert first == second != third
    main(["show", str(tmp_path / "run")])
    attempts = [line for line in capsys.readouterr().out.splitlines() if line.startswith("@")]
    assert [code in line for code, line in zip((first, second, third), attempts, strict=True)] == [True] * 3


@pytest.fixture
def mixed(tmp_path):
    """Seeds 0 and 1 are from before a bug fix, and seed 2 from after it."""
    project = Project(tmp_path)
    project.run()
    project.edit("model", "SCALE = 2", "SCALE = 3")
    project.edit("script", "[0, 1]", "[2]")
    project.run()
    return project


def groups(project, *over):
    frame = cfgutil.to_frame(project.folder / "runs", over=over)
    return sorted(frame["count"]), "code" in frame


def test_a_mean_does_not_mix_code(mixed, capsys):
    assert groups(mixed, "seed") == ([1, 2], True)
    main(["runs", str(mixed.folder / "runs"), "--over", "seed"])
    table = capsys.readouterr().out
    assert table.split()[0] == "code"
    assert all(run.info["code"]["hash"] in table for run in cfgutil.list_runs(mixed.folder / "runs"))
    assert groups(mixed, "seed", "code") == ([3], False)


def test_a_table_of_single_runs_shows_that_their_code_differs(mixed, capsys):
    root = mixed.folder / "runs"
    old, _, new = (run.info["code"]["hash"] for run in cfgutil.list_runs(root))
    main(["runs", str(root), "--csv"])
    rows = csv.DictReader(capsys.readouterr().out.splitlines())
    # A hash that happens to look like a number is marked as text.
    assert [row["code"].removeprefix("'") for row in rows] == [old, old, new]
    assert list(cfgutil.to_frame(root)["code"]) == [old, old, new]
    for over, count in (((), 2), ("seed", 1)):
        assert len(cfgutil.to_frame(root, where=f"code={old[:5]}", over=over)) == count
    mixed.edit("script", "[2]", "[0, 1, 2]")
    mixed.run(accept_code=True)
    assert "code" not in cfgutil.to_frame(root)


def test_a_run_that_went_on_under_other_code_is_not_averaged_with_those_that_did_not(tmp_path):
    def attempt(seed, version, steps):
        code = Code({"model.py": version}, [])
        with sharing(Provenance(lambda: code)):
            ending = "finished" if 9 in steps else "failed"
            write_run(tmp_path / str(seed), {"seed": seed}, ending, loss=dict.fromkeys(steps, 1.0))
        return code.hash

    old = attempt(0, "bug", range(6))
    new = attempt(0, "fixed", range(4, 10))
    attempt(1, "bug", range(6))
    attempt(1, "fixed", range(10))  # It starts over.
    for version, steps in (("fixed", range(6)), ("typo", []), ("fixed", range(4, 10))):
        attempt(2, version, steps)
    frame = cfgutil.to_frame(tmp_path, over="seed")
    assert dict(zip(frame["code"], frame["count"], strict=True)) == {f"{old}+{new}": 1, new: 2}
    assert list(cfgutil.to_frame(tmp_path, where=f"code={old}+{new}")["seed"]) == [0]
    assert list(cfgutil.to_frame(tmp_path, over=["seed", "code"])["count"]) == [3]


def test_accepted_code_is_one_group(mixed):
    mixed.edit("script", "[2]", "[0, 1, 2]")
    mixed.run(accept_code=hash_in(refusal(mixed)))
    assert groups(mixed, "seed") == groups(mixed, "seed", "code") == ([3], False)


def test_accepted_code_of_format_1_is_read(mixed):
    """The sample accepts the edit that `mixed` makes."""
    sample = json.loads((Path(__file__).parents[1] / "formats/accepted-code-1.json").read_text())
    for path in sorted(mixed.folder.glob("runs/*/run_info.json"))[:2]:
        attempt = json.loads(path.read_text())["id"]
        path.with_name("accepted_code.json").write_text(json.dumps(sample | {"attempt": attempt}))
    assert groups(mixed, "seed") == ([3], False)


def test_a_run_with_no_code_or_with_other_files_splits_no_group(mixed):
    first, second, third = sorted(mixed.folder.glob("runs/*/run_info.json"))
    codes = [None, json.loads(third.read_text())["code"]]
    codes[1]["files"]["plots.py"] = "0123456789ab"
    for path, code in zip((first, second), codes, strict=True):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"code": code}))
    assert groups(mixed, "seed") == ([3], False)
