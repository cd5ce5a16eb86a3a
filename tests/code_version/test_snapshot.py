"""What the copy of a project holds. `on_slurm.py` runs jobs from one."""

import os
from pathlib import Path

from cfgutil._code.snapshot import Snapshot


def test_python_files_are_copied_and_all_else_is_linked(tmp_path):
    project = tmp_path / "project"
    copied = ["a.py", "lab/b.py", "lab/no/init/c.py"]
    linked = {
        "lab/vocab.txt": "lab/vocab.txt",
        "data": "data/far/too/deep/d.py",
        "env": "env/e.py",
        ".hidden": ".hidden/f.py",
        "runs": "runs/g.py",
    }
    for name in (*copied, *linked.values(), "env/pyvenv.cfg", "__pycache__/a.pyc"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(name)
    (project / "lab/circle").symlink_to(project)
    snapshot = Snapshot(project / "runs/copy", [str(project)], [], apart=project / "runs")
    copy = Path(snapshot.path_of(str(project)))
    found = [Path(folder, name) for folder, folders, files in os.walk(copy) for name in folders + files]
    assert {str(path.relative_to(copy)) for path in found if path.is_symlink()} == {*linked, "lab/circle"}
    assert sorted(path.read_text() for path in found if path.is_file() and not path.is_symlink()) == copied
    assert (copy / linked["data"]).samefile(project / linked["data"])


def test_of_site_packages_only_the_package_is_copied(tmp_path):
    site = tmp_path / "site-packages"
    for name in ("lab/__init__.py", "lab/vocab.txt", "other/__init__.py"):
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).touch()
    snapshot = Snapshot(tmp_path / "copy", [str(site / "lab")], [], apart=tmp_path / "copy")
    copy, original = snapshot.search_path([str(site)])
    assert (original, os.listdir(copy)) == (str(site), ["lab"])
    assert sorted(os.listdir(f"{copy}/lab")) == ["__init__.py", "vocab.txt"]
