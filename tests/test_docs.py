"""The code in the README, in the docs and in docstrings runs, and their links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.scripts import QUICK_COMPILES, run_script

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
GUIDES = [ROOT / f"docs/{name}.md" for name in ("configs", "training", "sweeps", "comparing", "recipes")]
MIGRATION = ROOT / "docs/migration.md"
BLOCK = re.compile(r"(?:<!-- ([^>]*) -->\n)?```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ (.*)\n((?:[^$].*\n)*)", re.MULTILINE)
LINK = re.compile(r'(?:\]\(|src=")(?!http)([^)"#]*)#?([^)"]*)')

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


@pytest.fixture(autouse=True)
def _quick_compiles(monkeypatch):
    for name, value in QUICK_COMPILES.items():
        monkeypatch.setenv(name, value)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def name_of(page):
    return str(page.relative_to(ROOT))


def run_command(command, shown, folder, fails):
    """It must print what the page shows. `...` stands for any text."""
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        command, shell=True, cwd=folder, env=env, capture_output=True, text=True, check=False
    )
    printed = done.stdout + done.stderr
    assert bool(done.returncode) == fails, f"{command}\n{printed}"
    for part in shown.split("..."):
        assert part.strip() in printed, f"{command}\n{printed}"


def follow(page, folder):
    """Run a page's commands in turn, and then its Python as one script.

    A comment above a block may say `file: NAME` to write it there, `prints` to expect it of the script,
    `fails` to expect an exit status of its commands, or `not run`.
    """
    code, expected = [], []
    for note, language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if note.startswith("file: "):
            write(folder / note.removeprefix("file: "), text)
        elif note == "prints":
            expected.append(text)
        elif language == "python" and note != "not run":
            code.append(text)
        elif language == "console" and note != "not run":
            for command, shown in COMMAND.findall(text):
                run_command(command, shown, folder, fails=note == "fails")
    printed = run_script(folder, "\n".join(code)).stdout if code else ""
    for text in expected:
        assert text in printed


@pytest.mark.slow
def test_the_guides_and_the_recipes_work_in_one_folder(tmp_path):
    for page in GUIDES:
        follow(page, tmp_path)
    assert (tmp_path / "error.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "error.pdf").read_bytes().startswith(b"%PDF")
    assert "error:mean" in (tmp_path / "results.csv").read_text()


@pytest.mark.slow
def test_the_steps_from_hydra_print_what_the_page_shows(tmp_path):
    follow(MIGRATION, tmp_path)
    assert "Updates in all." in (tmp_path / "schema.py").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page not in (*GUIDES, MIGRATION) and "```python" in page.read_text("utf-8")],
    ids=name_of,
)
def test_the_code_on_a_page_runs(page, tmp_path):
    follow(page, tmp_path)


@pytest.mark.slow
def test_the_examples_in_docstrings_run(tmp_path):
    assert "Failed example" not in run_script(tmp_path, DOCTESTS).stdout


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md", *ROOT.glob("examples/*/*.md")], ids=name_of)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for target, anchor in LINK.findall(prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page for page in PAGES[1:] if f"({name_of(page)})" not in readme] == []


def test_the_pages_that_the_code_mentions_exist():
    folders = ("benchmarks", "cfgutil", "examples", "tests")
    sources = [path.read_text("utf-8") for folder in folders for path in (ROOT / folder).rglob("*.py")]
    mentioned = {name for source in sources for name in re.findall(r"\bdocs/[\w/-]+\.md", source)}
    assert mentioned
    assert [name for name in mentioned if not (ROOT / name).exists()] == []
