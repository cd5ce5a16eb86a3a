"""`save_diff`, in a real repository."""

import dataclasses
import subprocess
import sys
from typing import Annotated

import pytest

import cfgutil
from tests.run.stored import attempt

pytestmark = pytest.mark.slow


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, *map(str, arguments)], check=True)


@pytest.fixture
def script(tmp_path, monkeypatch):
    """The program's file, which is committed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys.modules["__main__"], "__file__", str(tmp_path / "train.py"), raising=False)
    (tmp_path / "train.py").write_text("lr = 0.1\n")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")
    return tmp_path / "train.py"


def saved_diff(directory):
    saved = cfgutil.read_run(directory)
    return saved.directory / saved.info["git"]["diff"] if "diff" in saved.info["git"] else None


def test_each_attempt_keeps_a_diff_that_git_applies(script):
    git("config", "color.ui", "always")
    git("config", "diff.noprefix", "true")
    diffs = {}
    for content in (b"lr = 0.2  # \xff\n", b"lr = 0.3\n"):
        script.write_bytes(content)
        attempt("run", (0, {"x": 1}), save_diff=True)
        diffs[content] = saved_diff("run")
    for content, diff in diffs.items():
        git("checkout", "-q", ".")
        git("apply", diff)
        assert script.read_bytes() == content


def test_there_is_none_if_nothing_has_changed_or_none_was_asked_for(script, caplog):
    attempt("clean", save_diff=True)
    script.write_text("lr = 0.2\n")
    attempt("unasked")
    assert saved_diff("clean") is saved_diff("unasked") is None and not caplog.messages


def test_one_that_is_too_large_is_left_out_with_a_warning(script, caplog):
    script.write_text("#\n" * 400_000)
    attempt("run", save_diff=True)
    assert saved_diff("run") is None and "larger than 1 MiB" in caplog.text


def test_secrets_are_masked_line_by_line(script):
    key = "first-line-of-key\nsecond-line-of-key"
    cfgutil.load(dataclasses.make_dataclass("Login", [("key", Annotated[str, cfgutil.Secret])]), {"key": key})
    script.write_text(f"key = '''{key}'''\n")
    attempt("run", save_diff=True)
    assert saved_diff("run").read_text().endswith("+key = '''***\n+***'''\n")


def diff_of(script, name, lines):
    script.with_name(name).write_text("".join(f"{line}\n" for line in lines))
    git("add", name)
    attempt(f"run-{name}", save_diff=True)
    git("rm", "-qf", name)
    return [line[1:] for line in saved_diff(f"run-{name}").read_text().splitlines()[-len(lines) :]]


def test_credentials_in_files_that_the_program_never_read_are_masked(script):
    files = {
        "other.yaml": [
            "wandb_api_key: {}",
            "  password: {}  # Mine.",
            "- hf_token:   '{}'",
            "db: password: {}",
        ],
        "job.sh": ["export WANDB_API_KEY={}", "COMET_KEY={} python a.py", "train --api-key {} --lr=1"],
        "setup.ini": ["password = {}", 'api_key     = "{}"'],
        "other.py": ['api_key: str | None = "{}"', 'os.environ["WANDB_API_KEY"] = "{}"', "HUB_KEY = '{}'"],
    }
    for name, lines in files.items():
        saved = diff_of(script, name, [line.format("0123abcd4567") for line in lines])
        assert saved == [line.format("***") for line in lines]


def test_what_only_stands_beside_a_credentials_name_stays(script):
    files = {
        "other.yaml": [
            "api_key: ${env:KEY}",
            "password: null",
            "hf_token: ???",
            "eos_token: end",
            "password:",
        ],
        "job.sh": [
            "API_KEY=$(cat key)",
            "SORT_KEY=length",
            "train --api-key --lr=1",
            "echo the password is gone",
        ],
        "other.py": [
            "api_key: str",
            "api_key = args.key",
            'def f(api_key: str, name="x"): ...',
            'api_key = ""',
        ],
    }
    for name, lines in files.items():
        assert diff_of(script, name, lines) == lines
