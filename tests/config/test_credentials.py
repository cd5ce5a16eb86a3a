"""Secrets with no marker while a config is loaded, and `Public`."""

import dataclasses
import io
import json
import shutil
import sys
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypedDict

import pydantic
import pydantic_settings
import pytest
from absl import flags as absl_flags

import cfgutil
from cfgutil import Public, sweep
from cfgutil._console.logs import logger
from tests.config.shapes import holding
from tests.run.stored import attempt, contents
from tests.scripts import run_python

pytestmark = pytest.mark.slow

KEY = "sk-" + "Ab1" * 30


@dataclasses.dataclass
class Train:
    lr: float = 0.1
    auth: str = ""
    header: str = ""
    api_key: str = "default-hunter2"
    db: str = "postgres://me:hunter2@host"
    extra: dict[str, Any] = dataclasses.field(default_factory=lambda: {"password": "hunter2"})

    def __post_init__(self):
        if self.lr < 0:
            raise ValueError(f"{self.api_key} and {self.db} cannot train with that")


@pytest.mark.parametrize("token", ["hunter2", "a-long-hunter2"])
def test_what_a_file_takes_from_a_tokens_variable_is_a_secret(token, tmp_path, write, monkeypatch):
    file, folders = write("auth: ${env:MY_TOKEN}"), set()
    for value in (token, f"{token}x"):
        monkeypatch.setenv("MY_TOKEN", value)
        config = cfgutil.load(Train, file)
        folders.add(folder := cfgutil.run_directory(tmp_path / "runs", config))
        attempt(folder, (0, {"said": f"with {config.auth}"}), config=config)
    sweep.run(
        lambda config, run: config, Train, [{"lr": 1}], tmp_path / "runs/sweep", sources=[file], workers=1
    )
    assert config.auth == f"{token}x" and len(folders) == 1
    assert "hunter2" not in repr(contents(tmp_path / "runs"))


def test_another_field_may_refer_to_a_credential_and_is_masked_too(write):
    config = cfgutil.load(Train, write("api_key: a-long-hunter2\nheader: Bearer ${api_key}"))
    assert (config.header, cfgutil.to_dict(config)["header"]) == ("Bearer a-long-hunter2", "Bearer ***")


def test_a_credential_is_masked_in_logs_from_the_moment_that_it_is_loaded(caplog):
    config = cfgutil.load(Train, {"api_key": "hunter2"})
    logger.warning("using %s", config.api_key)
    assert caplog.messages == ["using ***"]


@pytest.mark.parametrize(
    "argument",
    [
        "--config={api_key: [hunter2]}",
        f"--config.lr={KEY}",
        "--config.lr=postgres://me:hunter2@host",
        "--config.lr={password: hunter2}",
        "--config.lr=-1",
        "--config.api_key=a hunter2",
        "--config.db.password=hunter2",
        "--config.apy_key=hunter2",
    ],
)
def test_no_error_quotes_a_credential(argument, capsys):
    words = argument.split() if argument.startswith("--config.api_key") else [argument]
    with pytest.raises((cfgutil.ConfigError, SystemExit)) as caught:
        cfgutil.parse_args(Train, words)
    said = f"{caught.value} {capsys.readouterr()}"
    assert "hunter2" not in said and "Ab1" not in said and "Train" in said


def test_no_help_shows_a_credential(capsys):
    for flag in ("--help", "--print_config"):
        with pytest.raises(SystemExit):
            cfgutil.parse_args(Train, [flag])
    values = absl_flags.FlagValues()
    cfgutil.DEFINE_dataclass("config", Train, flag_values=values)
    values(["train.py"])
    said = (
        f"{capsys.readouterr()} {values.get_help()} {values.flags_into_string()} {cfgutil.json_schema(Train)}"
    )
    assert "postgres://me:***@host" in said and "hunter2" not in said


@dataclasses.dataclass
class Door:
    pin: Annotated[str, cfgutil.Secret] = "0815"
    codes: tuple[Annotated[str, cfgutil.Secret], ...] = ("0815",)


@pytest.mark.parametrize("cls", [Train, dataclasses.make_dataclass("House", [("door", Door)])])
def test_absls_help_as_xml_shows_no_secret(cls):
    values = absl_flags.FlagValues()
    cfgutil.DEFINE_dataclass("config", cls, flag_values=values)
    if cls is Train:
        values.set_default("config.api_key", "other-hunter2")
    else:
        values.set_default("config", {"door": {"pin": "0815"}})
    absl_flags.DEFINE_alias("c", "config", flag_values=values)
    values(["train.py", *["--config.lr=0.25", "--config.extra.hf_token=hunter2"] * (cls is Train)])
    xml = io.StringIO()
    values.write_help_in_xml_format(xml)
    said = xml.getvalue() + values.get_help()
    assert "hunter2" not in said and "0815" not in said
    assert ("<current>0.25</current>" in said) == (cls is Train)


@pytest.mark.parametrize(
    "text", ["mysql://me:hunter3@h/db", "https://h/?a=1&api_key=hunter3", f"Bearer {KEY}"]
)
def test_masked_text_does_not_load_as_the_value(text, write):
    data = cfgutil.to_dict(Train(header=text, db="", extra={"urls": [text]}))
    for source in (data, write(json.dumps(data), "shown.json")):
        with pytest.raises(cfgutil.ConfigError, match="in place of a secret") as caught:
            cfgutil.load(Train, source)
        assert [problem.path for problem in caught.value.problems] == ["header", "extra.urls[0]"]
        assert cfgutil.load(Train, source, {"header": text, "extra": {}}).header == text


@pytest.mark.parametrize("text", ["***", "a ***bold*** word", "rating=***", "https://h/***"])
def test_other_stars_are_text(text):
    assert cfgutil.load(Train, {"header": text}).header == text


def test_what_pydantic_reads_as_a_secret_is_not_saved(write):
    class Settings(pydantic_settings.BaseSettings, secrets_dir="mounted", env_file="keys.env"):
        db: str = ""
        vendor_token: str = ""
        sort_key: str = ""
        login: str = pydantic.Field("", alias="password")

    write("hunter2-mounted", "mounted/db")
    write("VENDOR_TOKEN=hunter2-dotted\nSORT_KEY=validation_loss", "keys.env")
    cfg = cfgutil.load(Settings, {"password": "hunter2"})
    assert cfg == Settings(password="hunter2") and cfg.db == "hunter2-mounted"
    assert cfgutil.to_dict(cfg) == {"sort_key": "validation_loss"}
    cfgutil.save(cfg, "saved.yaml")
    assert "hunter2" not in Path("saved.yaml").read_text()
    assert cfgutil.load(Settings, "saved.yaml", {"password": "hunter2"}) == cfg


class AsTuple(NamedTuple):
    password: Annotated[str, Public]


class AsDict(TypedDict):
    password: Annotated[str, Public]


class AsModel(pydantic.BaseModel):
    password: Annotated[str, Public]


@pytest.mark.parametrize("text", ["open-sesame", KEY, "postgres://me:example@host"])
@pytest.mark.parametrize(
    "annotation",
    [
        *(AsTuple, AsDict, AsModel),
        dataclasses.make_dataclass("Maybe", [("password", Annotated[str, Public] | None)]),
        dict[str, Annotated[str, Public]],
        Annotated[dataclasses.make_dataclass("Whole", [("password", str)]), Public],
    ],
)
def test_a_public_value_is_a_setting_like_any_other(annotation, text, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py", f"--config.x.password={text}"])
    cls = holding(annotation)
    config, other = cfgutil.parse_args(cls), cfgutil.load(cls, {"x.password": f"{text}2"})
    assert cfgutil.fingerprint(config) != cfgutil.fingerprint(other)
    attempt(tmp_path, (0, {"loss": 1}), config=config)
    assert cfgutil.load(cls, tmp_path) == config
    assert cfgutil.read_run(tmp_path).info["command"] == sys.argv
    with pytest.raises(ValueError, match="another config"):
        attempt(tmp_path, config=other)


def test_a_table_shows_a_public_value_and_masks_the_credential_of_an_older_run(tmp_path):
    attempt(tmp_path / "new", config=AsModel(password="open-sesame"))
    shutil.copytree(Path(__file__).parents[1] / "formats/run-1", tmp_path / "older")
    (tmp_path / "older/config.yaml").write_text("password: hunter2\nseed: 1")
    table = run_python(tmp_path, "-m", "cfgutil", "runs", ".").stdout
    assert "open-sesame" in table and "hunter2" not in table
    record = run_python(tmp_path, "-m", "cfgutil", "show", "older").stdout
    assert "***" in record and "hunter2" not in record
