"""Keys are planted by every route. None is in anything that is written, sent or printed."""

import dataclasses
import json

import pytest

import cfgutil
from cfgutil._support.credentials import without_credentials
from tests.run.stored import attempt, contents
from tests.scripts import run_script

pytestmark = pytest.mark.slow

KEY = "sk-" + "Ab1" * 12

PROGRAM = f"""
import dataclasses, functools, logging, os, sys, warnings
from typing import Annotated, Any
import cfgutil
from cfgutil import sweep

@dataclasses.dataclass
class Train:
    lr: float = 0.1
    token: Annotated[str, cfgutil.Secret] = ""
    pin: Annotated[str, cfgutil.Secret] = ""
    api_key: str = ""
    header: str = ""
    db: str = ""
    copied: str = ""
    flagged: str = ""
    extra: dict[str, Any] = dataclasses.field(default_factory=dict)
    client: Any = None
    eos_token: str = "<end>"

def train(cfg, run):
    logging.info("%s", cfg)
    logging.warning("with %s, %s and %s", cfg.token, cfg.pin, cfg.api_key)
    warnings.warn(f"about {{cfg.extra}}")
    run.log({{"loss": cfg.lr, "said": f"{{cfg.pin}} {{cfg.header}}", cfg.db: 1}}, 0)
    if cfg.lr > 0.5:
        raise OSError(f"refused {{cfg}}")
    return cfg if cfg.lr > 0.2 else [dataclasses.asdict(cfg), cfg.pin]

if __name__ == "__main__":
    cfgutil.setup_logging(file="out/log.txt")
    point = {{
        "token": "LEAK-marked", "pin": "LEAK", "api_key": "LEAK-named", "header": "Bearer {KEY}",
        "db": "postgres://me:LEAK-p@ss@host/db", "copied": os.environ["MY_TOKEN"], "flagged": sys.argv[2],
        "extra": {{"openaiApiKey": "LEAK2", "args": ["--password=LEAK-listed"], "{KEY}": 1}},
    }}
    cfg = cfgutil.load(Train, point, {{"client": functools.partial(dict, api_key="LEAK-held")}})
    trackers = ["csv", "tensorboard"]
    with cfgutil.Run(cfgutil.run_directory("out", cfg), config=cfg, trackers=trackers, name=cfg.db) as run:
        train(cfg, run)
    print(cfgutil.to_dict(cfg), cfgutil.diff(Train, cfg))
    cfg.client = None
    del cfg.extra["{KEY}"]
    cfgutil.save(cfg, "out/saved.yaml")
    print(cfgutil.to_args(cfg))
    points = [point | {{"lr": lr}} for lr in (0.1, 0.3, 0.9)]
    for workers in (None, 1):
        results = sweep.run(train, Train, points, f"out/sweep-{{workers}}", workers=workers)
        print(results, [result.status for result in results])
    space = {{"lr": [0.1, 0.9]}} | {{path: [value] for path, value in point.items()}}
    sweep.run(train, Train, sweep.search(space, metric="loss", trials=4, seed=0), "out/search")
"""


def test_no_planted_key_is_written_or_printed(tmp_path):
    arguments = ["--hf-token", "LEAK-flag", "--db.password=LEAK3, and more", "wandb_api_key=LEAK-bare"]
    done = run_script(tmp_path, PROGRAM, *arguments, env={"MY_TOKEN": "LEAK-0123456789"})
    assert done.stdout.count("['finished', 'finished', 'failed']") == 2
    written = contents(tmp_path / "out")
    everything = written | {"stdout": done.stdout.encode(), "stderr": done.stderr.encode()}
    everything["names"] = " ".join(map(str, written)).encode()
    for secret in (b"LEAK", b"Ab1Ab1"):
        lines = [(name, line) for name, data in everything.items() for line in data.split(b"\n")]
        assert [(name, line) for name, line in lines if secret in line] == []
    assert b"postgres://me:***@host/db" in written["saved.yaml"] and b"<end>" in written["saved.yaml"]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"Bearer {KEY}.", "Bearer ***."),
        ("hf_" + "aB" * 17, "***"),
        ("redis://:p@ss@host:6379/0", "redis://:***@host:6379/0"),
        ("https://host/v1?a=1&api_key=abc&b=2", "https://host/v1?a=1&api_key=***&b=2"),
        ("--env=HF_TOKEN=abc", "--env=HF_TOKEN=***"),
        ("Hub(repo='a', access_token='b c')", "Hub(repo='a', access_token='***')"),
        ('{"Authorization": "Basic abc"}', '{"Authorization": "***"}'),
        ("-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----\n", "***"),
    ],
)
def test_a_credential_is_known_by_its_form(text, masked):
    assert without_credentials(text) == masked


SETTINGS = {
    "eos_token": "</s>",
    "pad_token": "<pad>",
    "prompt_key": "question",
    "sort_key": "validation_loss",
    "token": "word",
    "secret": "sauce",
    "tokens": "many",
    "max_tokens": 5,
    "use_auth_token": True,
    "hf_token": None,
    "api_key_var": "OPENAI_API_KEY",
    "name": "sk-learn-baseline-with-a-long-name",
    "task": "mask-0123456789abcdefABCDEF0123",
    "repo": "https://me@host:8080/a@b",
    "image": "docker://python:3.11",
    "pinned": "docker://python:3.11@sha256:0123abcd",
    "template": "postgres://me:${PASSWORD}@host?api_key={key}",
    "commit": "0123456789abcdef0123456789abcdef01234567",
}


def test_settings_that_only_sound_like_credentials_lose_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("SORT_KEY", "validation_loss")
    attempt(tmp_path, config=SETTINGS)
    assert cfgutil.read_run(tmp_path).config == cfgutil.to_dict(SETTINGS) == SETTINGS


def test_a_new_key_or_password_is_the_same_config(tmp_path):
    def config(secret):
        return {"api_key": secret, "db": f"postgres://me:{secret}@host", "auth": KEY + secret}

    assert cfgutil.fingerprint(config("first123")) == cfgutil.fingerprint(config("second12"))
    for secret in ("first123", "second12"):
        attempt(tmp_path, config=config(secret))


@pytest.mark.parametrize("names", [("imagenet21k", "cifar100x"), ("adam", "lion")])
def test_a_setting_that_equals_a_secret_still_tells_configs_apart(tmp_path, names):
    first, second = ({"password": name, "data": name} for name in names)
    attempt(tmp_path / "first", (0, {"loss": 1}), config=first)
    assert (
        cfgutil.run_directory(tmp_path, first)
        == tmp_path / "first"
        != cfgutil.run_directory(tmp_path, second)
    )
    with pytest.raises(ValueError, match="another config:\n  data"):
        attempt(tmp_path / "first", config=second)
    is_short = len(names[0]) < 8
    assert (cfgutil.read_run(tmp_path / "first").config["data"] == names[0]) == is_short


def test_our_own_warnings_have_no_password_whichever_handler_gets_them(tmp_path, caplog):
    class Down:
        def store_init_configuration(self, values):
            pass

        def log(self, values, step):
            raise OSError("cannot reach http://me:hunter2@127.0.0.1/api")

    attempt(tmp_path, (0, {"loss": 1}), trackers=[Down()])
    assert "http://me:***@127.0.0.1" in caplog.text and "hunter2" not in caplog.text


def test_a_password_that_is_a_plain_word_leaves_the_keys_of_that_name_alone(tmp_path):
    attempt(tmp_path, config={"postgres": {"port": 5432, "password": "postgres"}})
    assert cfgutil.read_run(tmp_path).config == {"postgres": {"port": 5432}}


@pytest.mark.parametrize("blank", ["", None])
def test_a_blank_credential_is_saved_and_a_key_leaves_the_fingerprint_as_it_was(blank):
    cls = dataclasses.make_dataclass("C", [("hf_token", str | None, blank)])
    assert cfgutil.to_dict(cls()) == {"hf_token": blank}
    text = json.dumps({"hf_token": blank}, separators=(",", ":"))
    assert cfgutil.fingerprint(cls("a-token")) == cfgutil.fingerprint(cls()) == cfgutil.compute_hash(text)
