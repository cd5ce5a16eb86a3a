"""A secret is in nothing that a run writes or sends."""

import dataclasses
import sys
from typing import Annotated, NamedTuple

import ml_collections
import pydantic
import pytest
from absl import flags

import cfgutil
from cfgutil._support.known_secrets import SECRETS
from tests.run.stored import attempt, contents, pairs

pytestmark = pytest.mark.slow

TOKEN = "hf_a1b2c3d4e5"


@dataclasses.dataclass
class Optim:
    lr: float = 0.1
    name: str = "none"


@dataclasses.dataclass
class Train:
    optim: Optim = dataclasses.field(default_factory=Optim)
    token: Annotated[str, cfgutil.Secret] = "none"
    url: str = ""


class Login(NamedTuple):
    server: str
    token: Annotated[str, cfgutil.Secret]


class Spy:
    def __init__(self):
        self.seen = []

    def store_init_configuration(self, values):
        self.seen.append(values)

    def log(self, values, step):
        self.seen.append(values)


def files_with(secret, folder):
    return [name for name, content in contents(folder).items() if secret.encode() in content]


def test_no_secret_reaches_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py", "--config.token=hunter2", "--config.token", "hunter2"])
    for name in ("TF_API_KEY", "JAX_auth_token", "XLA_SECRET", "CUDA_PASSWORD", "UNRELATED"):
        monkeypatch.setenv(name, "hunter2")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    attempt(tmp_path, config=Train(token="hunter2"))
    attempt(tmp_path, config=Train(token="another"))
    assert not [path for path in tmp_path.iterdir() if b"hunter2" in path.read_bytes()]
    environment = cfgutil.read_run(tmp_path).info["environment"]
    assert (environment["CUDA_VISIBLE_DEVICES"], environment["TF_API_KEY"]) == ("0,1", "***")


@pytest.mark.parametrize("given", [lambda cfg: None, cfgutil.to_dict, lambda cfg: cfg.optim])
def test_secret_flags_are_masked_whatever_the_run_is_given_as_its_config(tmp_path, monkeypatch, given):
    argv = ["train.py", "--my.job.token=hunter2", "--my.job.optim.lr=0.5"]
    monkeypatch.setattr(flags, "FLAGS", own := flags.FlagValues())
    holder = cfgutil.DEFINE_dataclass("my.job", Train, flag_values=own)
    own(argv)
    monkeypatch.setattr(sys, "argv", [*argv, "--no.such=flag"])
    attempt(tmp_path, config=given(holder.value))
    assert cfgutil.read_run(tmp_path).info["command"][1:] == ["--my.job.token=***", argv[2], "--no.such=flag"]


def test_secret_flags_of_a_config_inside_a_mapping_are_masked(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py", "--config.token=hunter2"])
    attempt(tmp_path, config={"jobs": {"train": Train(token="hunter2")}, "seed": 0})
    assert not [path for path in tmp_path.iterdir() if b"hunter2" in path.read_bytes()]


@pytest.mark.parametrize("secret", [TOKEN, "pw"])
@pytest.mark.parametrize(
    "given",
    [
        lambda cfg: None,
        lambda cfg: cfg.optim,
        cfgutil.to_dict,
        cfgutil.config_from_dataclass,
        dataclasses.asdict,
        lambda cfg: ml_collections.ConfigDict({"hub": {"token": cfg.token}}),
    ],
)
@pytest.mark.parametrize(("flag", "options"), [("--config.token", {}), ("--token", {"prefix": False})])
def test_a_parsed_secret_is_masked_whatever_the_config(tmp_path, monkeypatch, flag, options, given, secret):
    monkeypatch.setattr(sys, "argv", ["train.py", flag, secret])
    cfg, spy = cfgutil.parse_args(Train, **options), Spy()
    attempt(tmp_path, (0, {"said": cfg.token}), config=given(cfg), trackers=[spy], name=cfg.token)
    assert cfgutil.read_run(tmp_path).info["command"] == ["train.py", flag, "***"]
    assert secret not in repr(spy.seen) and pairs(tmp_path, "said") == [(0, "***")]
    quoted = [f'"{secret}"', f" {secret}\n"] if secret == "pw" else [secret]
    assert not any(files_with(text, tmp_path) for text in quoted)


@pytest.mark.parametrize(
    "meet",
    [
        lambda: cfgutil.load(Train, {"token": TOKEN}),
        lambda: cfgutil.override(Train(), {"token": TOKEN}),
        lambda: cfgutil.dataclass_from_config(Train, ml_collections.ConfigDict({"token": TOKEN})),
        lambda: cfgutil.config_from_dataclass(Train(token=TOKEN)),
        lambda: cfgutil.to_dict({"jobs": [Train(token=TOKEN)]}),
        lambda: cfgutil.to_dict({"login": Login("host", TOKEN)}),
        lambda: cfgutil.load(pydantic.create_model("Login", key=(pydantic.SecretStr, ...)), {"key": TOKEN}),
    ],
)
def test_a_long_secret_is_masked_inside_other_text(tmp_path, monkeypatch, meet):
    meet()
    url, spy = f"https://{TOKEN}@host", Spy()
    monkeypatch.setattr(sys, "argv", ["train.py", f"--data={url}"])
    monkeypatch.setenv("TF_CONFIG", url)
    with pytest.raises(OSError), cfgutil.Run(tmp_path, config=Train(url=url), trackers=[spy, "csv"]) as run:
        run.log({"source": url})
        run.log({url: 0.5})
        raise OSError(f"cannot reach {url}")
    assert not files_with(TOKEN, tmp_path) and TOKEN not in repr(spy.seen)
    saved = cfgutil.read_run(tmp_path)
    assert saved.config["url"].partition(" #")[0] == saved.tags[1] == "https://***@host"
    assert saved.info["traceback"].endswith("OSError: cannot reach https://***@host")


def test_a_short_secret_and_a_placeholder_leave_other_text_alone(tmp_path):
    cfgutil.load(Train, {"token": "pw"})
    attempt(tmp_path, (0, {"pw": "pwd"}), config=cfgutil.load(Train))
    assert pairs(tmp_path, "pw") == [(0, "pwd")]
    assert cfgutil.read_run(tmp_path).config["optim"]["name"] == "none"


@pytest.mark.parametrize("given", [lambda cfg: cfg, dataclasses.asdict])
def test_a_run_is_found_and_continued_whichever_secrets_are_known(tmp_path, given):
    config = given(Train(token=TOKEN, url=f"https://{TOKEN}@host"))
    plain = cfgutil.fingerprint(config)
    cfgutil.load(Train, {"token": TOKEN})
    directory = cfgutil.run_directory(tmp_path, config)
    attempt(directory, config=config)
    assert cfgutil.fingerprint(config) == plain and TOKEN not in directory.name

    renewed = given(cfgutil.load(Train, {"token": TOKEN[::-1], "url": f"https://{TOKEN}@host"}))
    assert cfgutil.run_directory(tmp_path, renewed) == directory
    attempt(directory, config=renewed)
    with pytest.raises(ValueError, match=r"url: 'https://\*\*\*@host #\w+' -> 'https://\*\*\*@other #"):
        attempt(directory, config=given(Train(token=TOKEN, url=f"https://{TOKEN}@other")))

    SECRETS.forget()
    attempt(directory, config={"optim": dataclasses.asdict(Optim()), "url": f"https://{TOKEN}@host"})


def test_a_run_that_was_saved_with_its_secret_continues_without_it(tmp_path):
    attempt(tmp_path, config={"key": TOKEN})
    cfgutil.load(Train, {"token": TOKEN})
    attempt(tmp_path, (0, {"loss": 1}), config={"key": TOKEN})
    assert not files_with(TOKEN, tmp_path)
