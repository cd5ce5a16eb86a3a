"""The code in the README, in the docs and in docstrings runs, and their links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.scripts import run_script

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:<!-- ([^>]*) -->\n)?```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ (.*)\n((?:[^$].*\n)*)", re.MULTILINE)

DOCTESTS = """
    import doctest, importlib, pkgutil, warnings
    import cfgutil

    warnings.simplefilter("ignore")
    names = [module.name for module in pkgutil.walk_packages(cfgutil.__path__, "cfgutil.")]
    paths = {name: importlib.util.find_spec(name).origin for name in names}
    modules = [importlib.import_module(name) for name in names if b">>>" in open(paths[name], "rb").read()]
    results = [doctest.testmod(module, optionflags=doctest.ELLIPSIS) for module in [*modules, cfgutil]]
    assert sum(result.attempted for result in results) > 50
    raise SystemExit(sum(result.failed for result in results))
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda p: p.name
)
def test_the_code_on_a_page_runs(page, tmp_path):
    """A block after `<!-- file: NAME -->` goes to that file, and one after `<!-- prints -->` is expected."""
    code, expected = [], []
    for note, language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if note.startswith("file: "):
            write(tmp_path / note.removeprefix("file: "), text)
        elif note == "prints":
            expected.append(text)
        elif language == "python" and note != "not run":
            code.append(text)
    printed = run_script(tmp_path, "\n".join(code)).stdout
    for text in expected:
        assert text in printed


def run_commands(page, tmp_path):
    """Each must print what the page shows. `...` stands for any text."""
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for note, language, text in BLOCK.findall((ROOT / page).read_text(encoding="utf-8")):
        if note.startswith("file: "):
            write(tmp_path / note.removeprefix("file: "), text)
        for command, shown in COMMAND.findall(text) if language == "console" else ():
            done = subprocess.run(
                command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True, check=False
            )
            printed = done.stdout + done.stderr
            assert bool(done.returncode) == ("FATAL" in shown), printed
            assert all(part.strip() in printed for part in shown.split("...")), printed


def test_the_steps_from_hydra_print_what_the_page_shows(tmp_path):
    run_commands("docs/migration.md", tmp_path)
    assert "Updates in all." in (tmp_path / "schema.py").read_text()


def test_the_tutorial_s_commands_print_what_it_shows(tmp_path):
    run_commands("docs/tutorial.md", tmp_path)
    assert (tmp_path / "error.png").read_bytes().startswith(b"\x89PNG")


def test_the_examples_in_docstrings_run(tmp_path):
    assert "Failed example" not in run_script(tmp_path, DOCTESTS).stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
