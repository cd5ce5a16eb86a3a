"""Every path argument takes `~`, and a URL wherever no code is run."""

import shutil

import pytest

import cfgutil
from cfgutil._folders import open_folder
from tests.cli.conftest import write_run, write_seeds

pytestmark = pytest.mark.slow

CLASS = (
    "import dataclasses\n@dataclasses.dataclass\nclass C:\n    seed: int = 0\n    optim: dict | None = None\n"
)


def use_every_command(command, top, cls):
    """On runs and files below `top`."""
    write_seeds(f"{top}/seeds")
    cfgutil.save({"seed": 1, "optim": {"lr": 0.1}}, f"{top}/a.yaml")
    first, second = f"{top}/seeds/lr0.1-0", f"{top}/seeds/lr0.1-1/"
    changed = {"seed": {"old": 0, "new": 1}}

    table = command("runs", f"{top}/seeds/", "--sort", "loss")
    assert (table.rows[1][:2], table.rows[-1][:2], table.err) == (
        ["lr0.01-0", "finished"],
        ["lr0.01-2", "failed"],
        "",
    )
    assert (
        command("runs", f"{top}/seeds", "--over", "seed", "--csv").out.splitlines()[1].startswith("0.01,2,3,")
    )
    assert len(command("runs", first, second, f"{top}/a.yaml", "--json").json()) == 2
    assert command("show", first).rows[-1] == ["loss", "1.0000", "0.5000", "8.000", "█▁▁"]
    assert command("diff", first, second).rows == [["setting", "lr0.1-0", "lr0.1-1"], ["seed", "0", "1"]]
    assert command("diff", first, f"{top}/a.yaml", "--json").json() == changed
    assert command("diff", first, f"{top}/a.yaml", "--json", "--class", cls).json() == changed
    assert command("check", cls, f"{top}/a.yaml", first) == (0, f"{top}/a.yaml: ok\n{first}: ok\n", "")
    assert "seed" in command("schema", cls).json()["properties"]
    assert "seed: int = 1" in command("infer", f"{top}/a.yaml").out
    drawn = command("plot", f"{top}/seeds", "--metric", "loss", "--over", "seed", "-o", f"{top}/a.pdf")
    assert drawn == (0, "", "") and open_folder(top).read("a.pdf").startswith(b"%PDF")

    assert command("runs", f"{top}/seds").err.endswith(f"; did you mean {open_folder(top)}/seeds?\n")
    assert "is a folder of runs" in command("show", f"{top}/seeds").err
    assert command("diff", first, f"{top}/none.yaml").status == 2


def test_the_home_folder(command, tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/at_home.py").write_text(CLASS)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    use_every_command(command, "~", "~/at_home.py:C")
    assert not (tmp_path / "~").exists()


def test_a_bucket(command, bucket, tmp_path):
    (tmp_path / "c.py").write_text(CLASS)
    use_every_command(command, bucket, "c:C")
    assert cfgutil.to_frame(f"{bucket}/seeds", history=True).loss.count() == 17


def test_a_live_run_in_a_bucket_beside_a_local_one(command, bucket, tmp_path):
    write_run(tmp_path / "local", loss=[2.0])
    with cfgutil.Run(f"{bucket}/live", console_secs=None) as run:
        run.log({"loss": 1.0}, 5)
        run.flush()
        found = command("runs", bucket, "local", "--json").json()
    assert [(each["name"], each["directory"], each["status"], each["step"]) for each in found] == [
        (f"{bucket}/live", f"{bucket}/live", "running", 5),
        (f"{tmp_path}/local", f"{tmp_path}/local", "finished", 0),
    ]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["runs", "ftp://host/runs"], "give a local or mounted folder, or a gs:// or s3:// URL"),
        (["show", "gs:/bucket/run"], "has lost a slash"),
        (["schema", "gs://bucket/train.py:Train"], "its file must be local"),
    ],
)
def test_a_url_that_cannot_serve_is_refused(arguments, said, command):
    status, _, err = command(*arguments)
    assert status == 2 and said in err


CODE = "\x1b]0;x\x07\x9b"


@pytest.mark.parametrize(
    "arguments",
    [
        ["runs", "."],
        ["runs", ".", "--csv"],
        ["runs", ".", "--json"],
        ["runs", ".", "--over", "seed"],
        ["runs", ".", "--over", "seed", "--csv"],
        ["runs", ".", "--where", f"{CODE}x=1"],
        ["runs", f"{CODE}x"],
        ["show", f"{CODE}1"],
        ["show", f"{CODE}1", f"{CODE}2"],
        ["diff", f"{CODE}1", f"{CODE}2"],
        ["diff", f"{CODE}1", f"{CODE}2", "--class", "c:C"],
        ["check", "c:C", f"{CODE}1"],
        ["plot", ".", "--metric", "*", "--x", f"{CODE}2", "-o", "a.svg"],
    ],
)
def test_escape_codes_are_shown_as_text(arguments, command, tmp_path):
    (tmp_path / "c.py").write_text(CLASS)
    for number in (1, 2):
        curves = {CODE: [1.0], f"{CODE}{number}": [1.0], "text": [CODE]}
        write_run(tmp_path / f"{CODE}{number}", {"seed": 0, f"{CODE}key": f"{CODE}{number}"}, **curves)
    shutil.copytree(tmp_path / f"{CODE}1", tmp_path / f"{CODE}damaged")
    (tmp_path / f"{CODE}damaged/config.yaml").write_text("[")
    _, out, err = command(*arguments)
    assert "]0;x" in out + err and not set("\x1b\x07\x9b") & set(out + err)
