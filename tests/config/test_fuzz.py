"""Whatever our own parsers are given, the result is a config or a `ConfigError`."""

import contextlib
import datetime
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from hypothesis import example, given
from hypothesis import strategies as st

import cfgutil
from cfgutil._config.sources.files import read_plain
from cfgutil._support.known_secrets import SECRETS
from tests.config.shapes import Color, Opt, Sgd, Train


@dataclass
class Target(Train):
    loose: Any = None
    either: Opt | Sgd | None = None
    mixed: int | str | list[int] | Opt | dict[int, Opt] = 0
    pair: tuple[int, Path] = (1, Path())
    seen: set[Any] = field(default_factory=set)
    by: dict[Color, list[float]] = field(default_factory=dict)
    day: datetime.date | None = None
    fn: Callable | None = None
    key: Annotated[str, cfgutil.Secret] = ""
    inner: "Target | None" = None


WORDS = [
    *Target.__dataclass_fields__,
    "lr",
    "momentum",
    "_type_",
    "type",
    "Sgd",
    "RED",
    "embed",
    "0",
    "1",
    "-1",
]
SIGNS = [
    *".[](){},:'\"\\ +=$#&*!|>-?~\t\n\x00é",
    "${",
    "${env:",
    "$${",
    "???",
    "None",
    "null",
    "1e9",
    "<<",
    ": ",
    "- ",
]


def soup(*more):
    return st.lists(st.sampled_from([*WORDS, *SIGNS, *more]) | st.text(max_size=2), max_size=12).map("".join)


PATHS = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map(".".join)
VALUES = st.recursive(
    st.sampled_from([*WORDS, "None", "null", "???", "1.5", "''"]) | PATHS.map('"${{{}}}"'.format) | soup(),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.lists(st.tuples(PATHS, inner).map(": ".join), max_size=3).map(
            lambda items: f"{{{', '.join(items)}}}"
        )
    ),
    max_leaves=6,
)
FLAG_VALUES = VALUES | PATHS.map("${{{}}}".format)


def secrets_in(cfg):
    """The text of each secret by its path, however deep."""
    found, path = {}, "key"
    while cfg:
        found[path] = cfg.key
        cfg, path = cfg.inner, f"inner.{path}"
    return found


def check(call, *args):
    """A config that comes out must also be one that can be recorded, all but its secrets."""
    SECRETS.forget()  # One example's secret may be the next one's ordinary value.
    with contextlib.suppress(cfgutil.ConfigError):
        with warnings.catch_warnings():
            # Random lines may repeat a key, which rightly gets a warning.
            warnings.filterwarnings("ignore", ".*is set twice", cfgutil.ConfigWarning)
            cfg = call(*args)
        assert isinstance(cfg, Target)
        secrets = secrets_in(cfg)
        for path, (ours, _) in cfgutil.diff(cfg, cfgutil.parse_args(Target, cfgutil.to_args(cfg))).items():
            repeats_a_secret = any(secrets.values()) and "***" in f"{path} {ours}"
            assert path in secrets or repeats_a_secret


@given(soup(), FLAG_VALUES)
def test_paths(path, value):
    check(cfgutil.load, Target, {path: value})
    check(cfgutil.parse_args, Target, [f"--config.{path}={value}"])


@given(st.lists(st.tuples(PATHS, st.sampled_from(["=", "=", "+="]), FLAG_VALUES), max_size=4))
@example([("mixed.0", "=", "name")])
@example([("inner.inner.key", "=", "x")])
@example([("key", "=", "momentum"), ("name", "=", "momentum")])
def test_flag_values_and_references(settings):
    check(cfgutil.parse_args, Target, [f"--config.{''.join(setting)}" for setting in settings])


LINES = st.tuples(st.sampled_from(["", "", "  ", "- "]), PATHS, st.just(": "), VALUES).map("".join)
YAML = st.lists(LINES | soup("&a ", "*a", "!!str ", "---", "%YAML "), max_size=5).map("\n".join)


@given(YAML.map(str.encode) | st.binary(max_size=20), st.sampled_from([".yaml", ".yaml", ".json", ".toml"]))
def test_files(content, extension):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"c{extension}")).write_bytes(content)
        check(cfgutil.load, Target, path)
        with contextlib.suppress(cfgutil.ConfigError):
            assert isinstance(read_plain(path), dict)
