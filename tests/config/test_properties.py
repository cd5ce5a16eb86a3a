"""Round trips, on dataclasses and values that Hypothesis makes up."""

import dataclasses
import datetime
import functools
import itertools
import json
import operator
import tempfile
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jsonschema
import yaml
from absl import flags
from hypothesis import given
from hypothesis import strategies as st

import cfgutil
from tests.config.shapes import Color

AWKWARD = [
    *(
        "",
        " ",
        "no",
        "null",
        "None",
        "none",
        "~",
        "010",
        "1e3",
        "1_0",
        ".inf",
        "nan",
        "12:30",
        "RED",
        "2030-01-31",
    ),
    *(
        "???",
        "\\???",
        "${a}",
        "$${a}",
        "$",
        "${",
        "[a]",
        "(",
        "{a: 1}",
        "a,b",
        "'a'",
        '"a"',
        "a: b",
        "#",
        "- a",
        "<<",
    ),
    *("\n", "\x00", "\x85", "\u2028", "\ufeff", "\udc80", "\U0001f600", "a.b", "_type_", "k" * 2000),
]
TEXT = st.sampled_from(AWKWARD) | st.text(max_size=6)
FLOATS = st.floats(allow_nan=False)
NAMES = ["a", "b", "lr", "items", "keys", "lock", "type", "no", "null", "é"]
_NUMBERS = itertools.count()


class Kind(NamedTuple):
    """An annotation and its values."""

    annotation: Any
    values: st.SearchStrategy


def union(*kinds):
    annotation = functools.reduce(operator.or_, (kind.annotation for kind in kinds))
    return Kind(annotation, st.one_of(*(kind.values for kind in kinds)))


BOOL, INT, FLOAT = Kind(bool, st.booleans()), Kind(int, st.integers()), Kind(float, FLOATS)
STR, NONE, COLOR = Kind(str, TEXT), Kind(type(None), st.none()), Kind(Color, st.sampled_from(Color))
PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | FLOATS | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)
LEAVES = [
    *(BOOL, INT, FLOAT, STR, COLOR, union(INT, STR), union(BOOL, FLOAT, STR), union(INT, FLOAT)),
    Kind(Path, TEXT.filter(lambda text: "://" not in text).map(Path)),
    Kind(datetime.date, st.dates()),
    Kind(Literal["none", "1", 2], st.sampled_from(["none", "1", 2])),
    Kind(set[str], st.sets(TEXT, max_size=2)),
    union(STR, Kind(list[str], st.lists(TEXT, max_size=2))),
    Kind(Any, PLAIN),
]


@st.composite
def sections(draw, kinds):
    fields, values = [], {}
    for name in draw(st.lists(st.sampled_from(NAMES), max_size=3, unique=True)):
        kind = draw(kinds)
        values[name] = kind.values
        default = (
            {"default_factory": functools.partial(lambda x: x, draw(kind.values))}
            if draw(st.booleans())
            else {}
        )
        fields.append((name, kind.annotation, dataclasses.field(**default)))
    options = {"frozen": draw(st.booleans()), "slots": draw(st.booleans()), "kw_only": True}
    cls = dataclasses.make_dataclass(f"Section{next(_NUMBERS)}", fields, **options)
    return Kind(cls, st.fixed_dictionaries(values).map(lambda given: cls(**given)))


def containers(kind):
    items = st.lists(kind.values, max_size=2)
    return st.sampled_from(
        [
            union(kind, NONE),
            Kind(list[kind.annotation], items),
            Kind(tuple[kind.annotation, ...], items.map(tuple)),
            Kind(tuple[int, kind.annotation], st.tuples(INT.values, kind.values)),
            *(
                Kind(
                    dict[key.annotation, kind.annotation],
                    st.dictionaries(key.values, kind.values, max_size=2),
                )
                for key in (STR, INT, COLOR)
            ),
        ]
    )


KINDS = st.recursive(
    st.sampled_from(LEAVES),
    lambda kinds: (
        kinds.flatmap(containers) | sections(kinds) | st.builds(union, sections(kinds), sections(kinds))
    ),
    max_leaves=6,
)
CONFIGS = sections(KINDS).flatmap(lambda kind: kind.values)


@given(CONFIGS)
def test_through_a_configdict(cfg):
    assert cfgutil.dataclass_from_config(type(cfg), cfgutil.config_from_dataclass(cfg)) == cfg


@given(CONFIGS)
def test_through_flags(cfg):
    argv, values = cfgutil.to_args(cfg), flags.FlagValues()
    holder = cfgutil.DEFINE_dataclass("config", type(cfg), flag_values=values)
    values(["program", *argv])
    assert cfgutil.parse_args(type(cfg), argv) == holder.value == cfg


@given(CONFIGS, st.sampled_from(["c.yaml", "c.json"]))
def test_through_a_file(cfg, name):
    with tempfile.TemporaryDirectory() as folder:
        cfgutil.save(cfg, path := Path(folder, name))
        loaded = cfgutil.load(type(cfg), path)
        data = (yaml.safe_load if name == "c.yaml" else json.loads)(path.read_bytes())
    assert loaded == cfg
    assert cfgutil.fingerprint(loaded) == cfgutil.fingerprint(cfg)
    assert cfgutil.diff(cfg, loaded) == {}
    jsonschema.Draft202012Validator(cfgutil.json_schema(type(cfg))).validate(data)


@given(CONFIGS, PLAIN, st.sampled_from(NAMES))
def test_a_class_that_is_built_often_gives_what_it_gave_at_first(cfg, junk, name):
    def outcome(data):
        try:
            return repr(cfgutil.dataclass_from_config(type(cfg), data))
        except cfgutil.ConfigError as error:
            return error.problems

    inputs = [cfgutil.to_dict(cfg), cfgutil.to_dict(cfg) | {name: junk}, {name: junk}]
    first = list(map(outcome, inputs))
    for _ in range(60):
        outcome(inputs[0])
    assert list(map(outcome, inputs)) == first


@given(CONFIGS)
def test_through_plain_data(cfg):
    assert (
        cfgutil.load(type(cfg), json.loads(json.dumps(cfgutil.to_dict(cfg)))) == cfgutil.override(cfg) == cfg
    )
