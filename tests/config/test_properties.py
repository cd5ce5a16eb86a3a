"""Round trips, on config classes and values that Hypothesis makes up."""

import datetime
import functools
import itertools
import json
import operator
import tempfile
import warnings
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jsonschema
import yaml
from absl import flags
from hypothesis import example, given
from hypothesis import strategies as st

import cfgutil
from tests.config.shapes import OBJECT_MAKERS, RECORD_MAKERS, REQUIRED, Color, holding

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
def sections(draw, kinds, makers=OBJECT_MAKERS):
    make = draw(st.sampled_from(makers))
    fields, values = [], {}
    for name in draw(st.lists(st.sampled_from(NAMES), max_size=3, unique=True)):
        kind = draw(kinds)
        values[name] = kind.values
        fields.append((name, kind.annotation, draw(kind.values) if draw(st.booleans()) else REQUIRED))
    cls = make(f"Section{next(_NUMBERS)}", fields, frozen=draw(st.booleans()), slots=draw(st.booleans()))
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
        kinds.flatmap(containers)
        | sections(kinds, OBJECT_MAKERS + RECORD_MAKERS)
        | st.builds(union, sections(kinds), sections(kinds))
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


@given(CONFIGS, PLAIN, st.sampled_from(NAMES), st.permutations(range(5)))
def test_the_first_call_equals_the_second(cfg, junk, name, order):
    calls = [
        lambda: cfgutil.load(type(cfg), cfgutil.to_dict(cfg) | {name: junk}),
        lambda: cfgutil.override(cfg, {name: junk}),
        lambda: cfgutil.config_from_dataclass(cfg),
        lambda: cfgutil.fingerprint(cfg),
        lambda: cfgutil.load(type(cfg)),
    ]
    first = [outcome(calls[index]) for index in order]
    assert [outcome(calls[index]) for index in order] == first


@given(CONFIGS, PLAIN, st.sampled_from(NAMES))
def test_an_empty_source_changes_nothing(cfg, junk, name):
    for data in (cfgutil.to_dict(cfg), cfgutil.to_dict(cfg) | {name: junk}):
        alone = outcome(cfgutil.load, type(cfg), data)
        assert outcome(cfgutil.load, type(cfg), data, {}) == alone


def outcome(function, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            result = repr(function(*arguments))
        except cfgutil.ConfigError as error:
            result = error.problems
    return result, [str(warning.message) for warning in caught]


@example(holding(str)("???"))
@given(CONFIGS)
def test_through_plain_data(cfg):
    assert cfgutil.load(type(cfg), json.loads(json.dumps(cfgutil.to_dict(cfg)))) == cfg
    try:
        assert cfgutil.override(cfg) == cfg
    except cfgutil.ConfigError as error:
        # In an instance, as in OmegaConf, this text leaves a field with no default to be given.
        for problem in error.problems:
            assert functools.reduce(part_of, problem.path.split("."), cfg) == "???"
            assert "is missing" in problem.message


def part_of(section, name):
    return section[name] if isinstance(section, dict) else getattr(section, name)
