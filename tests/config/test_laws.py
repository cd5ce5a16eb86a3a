"""The five laws of loading, on generated classes that have `__post_init__`, validators and `from_dict`."""

import copy
import dataclasses
import functools
import itertools
import json
import tempfile
import typing
from pathlib import Path
from typing import Any, Literal, NamedTuple

import attrs
import pydantic
import pytest
import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from typing_extensions import TypedDict

import cfgutil
from cfgutil import sweep
from tests.config.shapes import Color

REFUSED = "refused"
_NUMBERS = itertools.count()
_WORDS = st.sampled_from(["a", "no", "1.10", "None", "x y"])

# Each leaf has its annotation, its default, and the plain data that a source may give it.
LEAVES = {
    "steps": (int, 100, st.integers(1, 5000)),
    "lr": (float, 0.5, st.sampled_from([0.25, 0.5, 2.0])),
    "warm": (int | None, None, st.none() | st.integers(0, 9)),
    "heads": (int, -1, st.integers(1, 4)),
    "name": (str, "a", _WORDS),
    "color": (Color, Color.RED, st.sampled_from(["r", "g"])),
    "sizes": (tuple[int, ...], (1,), st.lists(st.integers(0, 3), max_size=2)),
}


def _set(instance, name, value):
    object.__setattr__(instance, name, value)


def _warm_for(steps):
    return steps // 10


def fills_a_none(self):
    if self.warm is None:
        _set(self, "warm", _warm_for(self.steps))


def fills_a_sentinel(self):
    if self.heads < 0:
        _set(self, "heads", self.steps % 7)


def fills_a_section(self):
    inner = getattr(self, "inner", None)
    if hasattr(inner, "warm") and not isinstance(inner, tuple) and inner.warm is None:
        inner = copy.copy(inner)
        _set(inner, "warm", self.steps)
        _set(self, "inner", inner)


def scales(self):
    _set(self, "lr", self.lr * (1 + self.steps % 2) * 2)


def checks(self):
    if self.steps % 5 == 1:
        raise ValueError("steps is not allowed")


ORDINARY = (None, fills_a_none, fills_a_sentinel, fills_a_section, checks)


def _filtering(cls, data):
    return cls(**{key: value for key, value in data.items() if key in cls.__dataclass_fields__})


def _dataclass(name, fields, code, frozen=False, from_dict=False):
    declared = [(key, hint, dataclasses.field(default_factory=make)) for key, (hint, make) in fields.items()]
    declared[: len(LEAVES)] = [(key, hint, default) for key, (hint, default, _) in LEAVES.items()]
    namespace = {"__post_init__": code} if code else {}
    namespace |= {"from_dict": classmethod(_filtering)} if from_dict else {}
    return dataclasses.make_dataclass(name, declared, namespace=namespace, frozen=frozen)


def _attrs(name, fields, code):
    declared = {key: attrs.field(type=hint, factory=make) for key, (hint, make) in fields.items()}
    declared |= {key: attrs.field(type=hint, default=default) for key, (hint, default, _) in LEAVES.items()}
    return attrs.make_class(name, declared, class_body={"__attrs_post_init__": code} if code else {})


def _model(name, fields, code):
    def validate(self):
        code(self)
        return self

    declared = {key: (hint, pydantic.Field(default_factory=make)) for key, (hint, make) in fields.items()}
    declared |= {key: (hint, default) for key, (hint, default, _) in LEAVES.items()}
    validators = {"validate_all": pydantic.model_validator(mode="after")(validate)} if code else {}
    options = {"arbitrary_types_allowed": True}
    return pydantic.create_model(name, __config__=options, __validators__=validators, **declared)


def _pydantic_dataclass(name, fields, code):
    return pydantic.dataclasses.dataclass(
        _dataclass(name, fields, code), config={"arbitrary_types_allowed": True}
    )


PYDANTIC = (_model, _pydantic_dataclass)
MAKERS = (
    *(_dataclass, functools.partial(_dataclass, frozen=True), functools.partial(_dataclass, from_dict=True)),
    *(_attrs, *PYDANTIC),
)


class Pair(NamedTuple):
    steps: int = 1
    name: str = "a"


class Entries(TypedDict, total=False):
    steps: int
    name: str


class Shape(NamedTuple):
    """A generated class, and the paths that may be given."""

    cls: type
    paths: tuple[str, ...]


@st.composite
def shapes(draw, makers=MAKERS, codes=(*ORDINARY, scales), depth=2, place=""):
    keys = sorted(draw(st.sets(st.sampled_from(["inner", "maybe"])))) if depth else ()
    sections = [(key, draw(shapes(makers, codes, depth - 1, key)), draw(st.booleans())) for key in keys]
    has_records = makers is MAKERS and draw(st.booleans())
    make, code = draw(st.sampled_from(makers)), draw(st.sampled_from(codes))
    return _shape(make, code, tuple(sections), has_records, place)


@functools.cache
def _shape(make, code, sections, has_records, place):
    """To make a class takes longer than to test it, so each is made once for each `place` that it has."""
    fields = {key: (hint, None) for key, (hint, _, _) in LEAVES.items()}
    paths = list(LEAVES)
    for key, inner, has_own_default in sections:
        default = functools.partial(inner.cls, steps=20) if has_own_default else inner.cls
        fields[key] = (inner.cls, default) if key == "inner" else (inner.cls | None, lambda: None)
        paths += [f"{key}.{path}" for path in inner.paths]
    if has_records:
        fields |= {"pair": (Pair, Pair), "entries": (Entries, dict)}
        paths += ["pair.steps", "entries.name"]
    return Shape(make(f"Law{next(_NUMBERS)}", fields, code), tuple(sorted(paths)))


@st.composite
def values_for(draw, paths):
    """Dotted paths with their values."""
    chosen = draw(st.lists(st.sampled_from(paths), max_size=4, unique=True))
    return {path: draw(LEAVES[path.rpartition(".")[2]][2]) for path in chosen}


@st.composite
def cases(draw, count, **options):
    cls, paths = draw(shapes(**options))
    return cls, *(draw(values_for(paths)) for _ in range(count))


def nested(flat):
    data = {}
    for path, value in flat.items():
        *above, key = path.split(".")
        functools.reduce(lambda holder, step: holder.setdefault(step, {}), above, data)[key] = value
    return data


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except cfgutil.ConfigError as error:
        assert all(problem.message for problem in error.problems)
        return REFUSED


def value_at(cfg, path):
    for key in path.split("."):
        cfg = cfg[key] if isinstance(cfg, dict) else getattr(cfg, key)
    return list(cfg) if type(cfg) is tuple else getattr(cfg, "value", cfg)


@given(cases(2, codes=ORDINARY))
def test_what_is_given_is_taken(case):
    cls, first, second = case
    cfg = outcome(cfgutil.load, cls, first, second)
    steps = [value for path, value in (first | second).items() if path.endswith("steps")]
    if cfg is REFUSED:
        assert any(each % 5 == 1 for each in steps)
        return
    for path, value in (first | second).items():
        assert value is None or value_at(cfg, path) == value


@given(cases(1), st.data())
def test_an_unknown_key_never_passes(case, data):
    cls, given_values = case
    path = data.draw(st.sampled_from(sorted(given_values) or ["steps"])) + "_typo"
    for source in (given_values | {path: 1}, nested(given_values | {path: 1})):
        with pytest.raises(cfgutil.ConfigError) as caught:
            cfgutil.load(cls, source)
        assert path in [problem.path for problem in caught.value.problems]


@given(cases(1))
def test_the_same_data_gives_the_same_config(case):
    cls, data = case
    argv = [
        f"--config.{path}={value if type(value) is str else json.dumps(value)}"
        for path, value in data.items()
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "c.json").write_text(json.dumps(nested(data)))
        Path(folder, "c.yaml").write_text(yaml.safe_dump(nested(data)))
        sources = [nested(data), Path(folder, "c.json"), Path(folder, "c.yaml")]
        others = [outcome(cfgutil.load, cls, source) for source in sources]
    assert others == [outcome(cfgutil.parse_args, cls, argv)] * 3 == [outcome(cfgutil.load, cls, data)] * 3


@given(cases(2))
def test_an_instance_behaves_as_its_class_or_is_refused(case):
    cls, first, second = case
    cfg = outcome(cfgutil.load, cls, first)
    assume(cfg is not REFUSED and not _looks_filled(cls, cfg, first))
    assert outcome(cfgutil.override, cfg, second) in (REFUSED, outcome(cfgutil.load, cls, first, second))


@given(cases(2, codes=ORDINARY))
def test_filling_in_a_value_is_no_reason_to_refuse(case):
    cls, first, second = case
    cfg = outcome(cfgutil.load, cls, first)
    assume(cfg is not REFUSED and not _looks_filled(cls, cfg, first))
    expected = outcome(cfgutil.load, cls, first, second)
    assert outcome(cfgutil.override, cfg, second) == expected
    assert outcome(lambda: sweep.trials(cfg, [second])[0].config) == expected


def test_a_model_may_fill_in_a_section_that_fills_in_its_own():
    shape = _shape(_model, None, (), False, "inner")
    for _ in range(2):
        shape = _shape(_model, fills_a_section, (("inner", shape, False),), False, "inner")
    for change in ({"inner.color": "g"}, {"steps": 7}, {"inner.steps": 7}):
        assert cfgutil.override(cfgutil.load(shape.cls), change) == cfgutil.load(shape.cls, change)


def _looks_filled(cls, cfg, given_values):
    """A value that is just what the class would fill in counts as filled, and then follows a change."""
    for path in given_values:
        name = path.rpartition(".")[2]
        unfilled = given_values | {path: LEAVES[name][1]}
        if name in ("warm", "heads", "lr") and outcome(cfgutil.load, cls, unfilled) == cfg:
            return True
    return False


@given(cases(1), st.sampled_from(["c.yaml", "c.json"]))
def test_what_is_saved_comes_back_or_is_refused(case, name):
    cls, data = case
    cfg = outcome(cfgutil.load, cls, data)
    assume(cfg is not REFUSED)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        is_saved = outcome(cfgutil.save, cfg, path) is not REFUSED
        assert path.exists() == is_saved
        assert not is_saved or cfgutil.load(cls, path) == cfg
    argv = outcome(cfgutil.to_args, cfg)
    assert argv is REFUSED or cfgutil.parse_args(cls, argv) == cfg


@given(cases(1, codes=ORDINARY))
def test_an_ordinary_class_is_always_saved(case):
    cls, data = case
    cfg = outcome(cfgutil.load, cls, data)
    assume(cfg is not REFUSED)
    with tempfile.TemporaryDirectory() as folder:
        cfgutil.save(cfg, Path(folder, "c.yaml"))
        assert (
            cfgutil.load(cls, Path(folder, "c.yaml")) == cfgutil.parse_args(cls, cfgutil.to_args(cfg)) == cfg
        )


@pytest.mark.slow
@settings(max_examples=25)
@given(cases(1, depth=1))
def test_a_run_takes_any_config_and_gives_it_back_or_is_refused(case):
    cls, data = case
    cfg = outcome(cfgutil.load, cls, data)
    assume(cfg is not REFUSED)
    with tempfile.TemporaryDirectory() as folder:
        cfgutil.Run(folder, config=cfg).close()
        assert outcome(cfgutil.load, cls, folder) in (cfg, REFUSED)


def _shares_steps(cls, data):
    """A validator of the whole input, which looks into a section only if it is given as a dict."""
    if isinstance(data, dict) and isinstance(data.get("inner"), dict):
        data["inner"].setdefault("steps", data.get("steps", 7))
    return data


def _doubles(self):
    self.lr *= 2
    return self


@st.composite
def models(draw):
    """A model with a section, a union that has a tag and one that has none, and data for them."""
    inner, one, other = (draw(shapes(PYDANTIC, depth=0, place=place)) for place in range(3))
    validators = {"double": pydantic.model_validator(mode="after")(_doubles)}
    fields = ({"kind": (Literal[kind], kind), "lr": (float, 1.0)} for kind in "ab")
    tagged = [
        pydantic.create_model(f"Law{next(_NUMBERS)}", __validators__=validators, **each) for each in fields
    ]
    unused = pydantic.create_model(f"Law{next(_NUMBERS)}", __base__=tagged[1])
    before = {"share": pydantic.model_validator(mode="before")(_shares_steps)} if draw(st.booleans()) else {}
    cls = pydantic.create_model(
        f"Law{next(_NUMBERS)}",
        __config__={"strict": draw(st.booleans())},
        __validators__=before,
        steps=(int, 1),
        inner=(inner.cls, pydantic.Field(default_factory=inner.cls)),
        tagged=(typing.Union[*tagged], pydantic.Field(default_factory=tagged[0], discriminator="kind")),
        either=(one.cls | other.cls | None, None),
        listed=(pydantic.Json[list[int]] | None, None),
        loose=(Any, None),
    )
    cls.unused = unused
    parts = {
        "steps": LEAVES["steps"][2],
        "inner": values_for(inner.paths),
        "tagged": st.fixed_dictionaries({"kind": st.sampled_from("ab")}, optional={"lr": LEAVES["lr"][2]}),
        "either": values_for(one.paths),
        "listed": st.just("[2]"),
        "loose": _WORDS | st.lists(st.integers(), max_size=2),
    }
    return cls, draw(st.fixed_dictionaries({}, optional=parts))


@given(models())
def test_pydantic_agrees(case):
    cls, data = case
    try:
        expected = cls.model_validate(copy.deepcopy(data))
    except pydantic.ValidationError:
        assume(False)
    cfg = cfgutil.load(cls, data)
    assert (cfg, cfg.model_fields_set) == (expected, expected.model_fields_set)
