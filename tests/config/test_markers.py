"""`Renamed`, `Secret` and the bounds of annotated_types."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import annotated_types as at
import pytest
from absl import flags as absl_flags

import cfgutil
from cfgutil._config.flags.masking import mask_argv
from tests.config.shapes import Opt, flags, holding, problems_of

RENAMED = holding(Annotated[float, cfgutil.Renamed("learning_rate")], 0.1)


def test_an_old_key_is_read_with_a_warning(write):
    with pytest.warns(UserWarning, match=r"learning_rate: is now called x \(c.yaml:1\)"):
        assert cfgutil.load(RENAMED, write("learning_rate: 0.5")).x == 0.5
    with pytest.warns(UserWarning, match="is now called x"):
        assert flags(holding(Annotated[Opt, cfgutil.Renamed("old")]), "old.lr=2").x == Opt(2)


def test_the_old_and_the_new_key_together_are_a_problem():
    assert "keep one" in problems_of(cfgutil.load, RENAMED, {"learning_rate": 1, "x": 2})["learning_rate"]
    with pytest.raises(TypeError, match="old names"):
        cfgutil.Renamed()


@dataclass
class Hub:
    token: Annotated[str, cfgutil.Secret] | None = "default-hunter2"
    pin: Annotated[int, cfgutil.Secret()] = 0
    headers: dict[str, Annotated[str, cfgutil.Secret]] = field(default_factory=dict)
    repo: str = "models"

    def __post_init__(self):
        if self.repo == "bad":
            raise ValueError(f"{self.token} cannot open {self.repo}")


@dataclass
class Job:
    hub: Hub = field(default_factory=Hub)
    note: str = ""
    loose: dict = field(default_factory=dict)


def test_a_secret_is_left_out_of_every_record(write):
    cfg = flags(Job, "hub.token=hunter2", "hub.headers.auth=hunter2")
    cfgutil.save(cfg, "saved.yaml")
    assert cfgutil.to_dict(cfg)["hub"] == {"repo": "models"}
    assert "hunter2" not in Path("saved.yaml").read_text() + str(cfgutil.json_schema(Job))
    assert cfgutil.to_args(cfg) == []
    assert cfgutil.fingerprint(cfg) == cfgutil.fingerprint(Job())
    assert cfgutil.diff(Job, cfg) == {"hub.token": ("***", "***"), "hub.headers": ("***", "***")}
    assert cfgutil.config_from_dataclass(cfg).hub.token == "hunter2"


def test_a_secret_variant_makes_its_field_a_secret():
    assert cfgutil.to_dict(holding(Annotated[Opt, cfgutil.Secret] | Hub)(Opt())) == {}


@pytest.mark.parametrize("flag", ["--help", "--print_config"])
def test_a_secret_is_not_printed(flag, capsys):
    with pytest.raises(SystemExit):
        cfgutil.parse_args(Job, [flag, "--config.hub.token=hunter2"])
    printed = capsys.readouterr().out
    assert "repo" in printed
    assert "hunter2" not in printed


def test_absl_does_not_show_a_secret():
    values = absl_flags.FlagValues()
    cfgutil.DEFINE_dataclass("config", Job, flag_values=values)
    values(["p", "--config.hub.token=hunter2"])
    assert "hunter2" not in str(values) + values.flags_into_string()


@pytest.mark.parametrize(
    "settings",
    [
        ["hub.pin=hunter2"],
        ["hub.tokn=hunter2"],
        ["hub.headers=[hunter2]"],
        ["hub.token=${hunter2"],
        ["hub.token=${hunter2}"],
        ["hub={token: hunter2"],
        ["hub=[{token: hunter2}]"],
        ["hub.token=hunter2", "hub.repo=bad"],
        ["hub.token=hunter2", "note=${hub.token}"],
        ["hub.token=hunter2", "note=at ${hub}"],
        ["hub.token=hunter2", "loose=${hub}"],
    ],
)
def test_an_error_does_not_show_a_secret(settings):
    with pytest.raises(cfgutil.ConfigError) as caught:
        flags(Job, *settings)
    assert "hunter2" not in str(caught.value)


def test_a_secret_may_refer_to_another_and_to_the_environment(monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", "abc")
    hub = flags(Hub, "token=${env:HUB_TOKEN}", "headers.auth=Bearer ${token}")
    assert hub.headers == {"auth": "Bearer abc"}
    assert "NO_TOKEN is not set" in problems_of(flags, Hub, "token=${env:NO_TOKEN}")["token"]


def test_a_command_line_is_recorded_without_its_secrets():
    argv = [
        "t.py",
        "--c.hub.token=a",
        "--c.hub.pin",
        "7",
        "--c.hub={pin: 1}",
        "--c.hub.repo=b",
        '--c.hub.headers["x"]=c',
    ]
    assert mask_argv(argv, Job()) == [
        *("t.py", "--c.hub.token=***", "--c.hub.pin", "***", "--c.hub=***"),
        *("--c.hub.repo=b", '--c.hub.headers["x"]=***'),
    ]


@pytest.mark.parametrize(
    ("annotation", "good", "bad", "message"),
    [
        (Annotated[float, at.Gt(0)], 0.1, 0.0, "expected a value above 0, got 0.0"),
        (Annotated[int, at.Interval(ge=1, le=3)], 3, 4, "expected at most 3, got 4"),
        (Annotated[int, at.MultipleOf(8)], 16, 12, "expected a multiple of 8, got 12"),
        (Annotated[int | None, at.Ge(1)], None, 0, "expected at least 1, got 0"),
        (Annotated[int, at.Lt(1)] | None, None, 1, "expected a value below 1, got 1"),
        (Annotated[int | str, at.Gt(1)], "auto", 0, "expected a value above 1, got 0"),
        (Annotated[list[int], at.Len(1, 2)], [1], [], "expected a length of at least 1, got []"),
        (at.LowerCase[str], "a", "A", "expected a value that passes islower, got 'A'"),
    ],
)
def test_bounds_are_enforced(annotation, good, bad, message):
    cls = holding(annotation)
    assert cfgutil.load(cls, {"x": good}).x == good
    assert problems_of(cfgutil.load, cls, {"x": bad}) == {"x": message}
    assert problems_of(flags, cls, f"x={bad}") == {"x": message}
