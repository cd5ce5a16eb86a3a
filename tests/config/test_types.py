"""The declared type decides how a value is read, from Python, a flag or a file."""

import collections
import dataclasses
import datetime
import enum
import fractions
import math
import os
import sys
import typing
from collections.abc import Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import InitVar, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Final, Generic, Literal, NamedTuple, NewType, TypedDict, TypeVar

import numpy as np
import pytest
from etils import epath
from ml_collections import ConfigDict

import cfgutil
from tests.config import postponed
from tests.config.shapes import Color, Json, Opt, Sgd, assert_same, flags, holding, problems_of

T = TypeVar("T")
Steps = NewType("Steps", int)


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Cased(enum.Enum):
    ab = 1
    AB = 2


class Point(NamedTuple):
    x: int
    y: float


class Extra(TypedDict):
    a: int


TEXT = [
    *((str, text, text) for text in ("no", "010", "1.10", "12e3", "12:30", "None", "true")),
    (float, "3e-4", 3e-4),
    (float, "1", 1.0),
    (float, "-.inf", -math.inf),
    (int, "1e4", 10_000),
    (int, "1e23", 10**23),
    (int, "10_000", 10_000),
    (int, "010", 10),
    (int, "0x10", 16),
    *((bool, text, True) for text in ("true", "YES", "On", "1")),
    *((bool, text, False) for text in ("FALSE", "no", "off", "0")),
    (Path, "a/b", Path("a/b")),
    (os.PathLike, "a/b", Path("a/b")),
    (epath.Path, "gs://bucket/a", epath.Path("gs://bucket/a")),
    (str | Path, "gs://bucket/a", "gs://bucket/a"),
    (Color, "RED", Color.RED),
    (Color, "green", Color.GREEN),
    (Color, "g", Color.GREEN),
    (Level, "2", Level.HIGH),
    (Cased, "AB", Cased.AB),
    (Access, "READ|write", Access.READ | Access.WRITE),
    (Literal["auto"] | int, "4", 4),
    (Literal["auto"] | int, "auto", "auto"),
    (Literal[1, 2], "2", 2),
    (Literal[True, "x"], "yes", True),
    (Literal["a", None], "None", None),
    (Literal["none", "all"] | None, "none", "none"),
    (Literal[Color.RED], "RED", Color.RED),
    (int | list[int] | None, "3", 3),
    (int | list[int] | None, "[3, 5]", [3, 5]),
    (typing.Optional[int], "None", None),  # noqa: UP045
    (typing.Union[int, str], "1ep", "1ep"),  # noqa: UP007
    (int | str, "4", 4),
    (int | str, "'4'", "4"),
    (int | str, "3e12", "3e12"),
    (int | float, "3e12", 3e12),
    (int | bool, "3e12", 3 * 10**12),
    (int | bool, "1", 1),
    (bool | str, "no", False),
    (float | str, "3", 3.0),
    (float | None, "none", None),
    (str | None, "none", "none"),
    (str | None, "None", None),
    (str | None, '"None"', "None"),
    (str | list[str], "a,b", "a,b"),
    (Color | str, "RED", Color.RED),
    (list[int] | None, "3,5", [3, 5]),
    (list[str], "[no, 010]", ["no", "010"]),
    (list[list[int]], "[[1], [2, 3]]", [[1], [2, 3]]),
    (tuple[float, float], "0.9,0.95", (0.9, 0.95)),
    (tuple[float, float], "(0.9, 0.95)", (0.9, 0.95)),
    (tuple[int, str], "[1, 2]", (1, "2")),
    (tuple[int, ...], "[]", ()),
    (tuple[tuple[int, int], ...], "(1,2),(3,4)", ((1, 2), (3, 4))),
    (tuple[()], "[]", ()),
    (set[int], "[1, 2]", {1, 2}),
    (frozenset[str], "[a]", frozenset({"a"})),
    (AbstractSet[int], "[1]", {1}),
    (collections.deque[int], "[1]", collections.deque([1])),
    (Sequence[int], "[1]", [1]),
    (Iterable[float], "[1]", [1.0]),
    (typing.List[int], "[1]", [1]),  # noqa: UP006
    (list, "[1, a]", [1, "a"]),
    (tuple, "[1, a]", (1, "a")),
    (Point, "[1, 2]", Point(1, 2.0)),
    (dict, "{a: 1, 2: b}", {"a": 1, 2: "b"}),
    (dict[str, float], "{b: 1, a.x: 2, 3: 4}", {"b": 1.0, "a.x": 2.0, "3": 4.0}),
    (dict[int, str], "{1: 2}", {1: "2"}),
    (dict[Color, int], "{red: 1}", {Color.RED: 1}),
    (Mapping[str, int], "{a: 1}", {"a": 1}),
    (collections.OrderedDict[str, int], "{a: 1}", collections.OrderedDict(a=1)),
    (collections.defaultdict[str, int], "{a: 1}", collections.defaultdict(None, a=1)),
    (Extra, "{a: 1}", {"a": 1}),
    (ConfigDict, "{a: 1}", ConfigDict({"a": 1})),
    (list[Opt], "[{lr: 0.5}]", [Opt(lr=0.5)]),
    (Any, "1e-4", 1e-4),
    (Any, "010", 10),
    (Any, "2024_01", 202401),
    (Any, "'1'", "1"),
    (Any, "[true, ~, {a: .5}]", [True, None, {"a": 0.5}]),
    (Annotated[int, "doc"], "1", 1),
    (Annotated[T, "doc"], "1", 1),
    (TypeVar("Number", int, float), "1.5", 1.5),
    (Final[int], "1", 1),
    (Steps, "1e3", 1000),
    (Json, "{a: [1, {b: 2}]}", {"a": [1, {"b": 2}]}),
    (datetime.date, "2030-01-31", datetime.date(2030, 1, 31)),
    (datetime.timedelta, "15m", datetime.timedelta(minutes=15)),
    (datetime.timedelta, "-1d 1.5h 0.25s", -datetime.timedelta(days=1, hours=1.5, seconds=0.25)),
    (datetime.timedelta, "0s", datetime.timedelta()),
    (datetime.time, "12:30", datetime.time(12, 30)),
    (datetime.datetime, "2030-01-31T12:00Z", datetime.datetime(2030, 1, 31, 12, tzinfo=datetime.UTC)),
]


@pytest.mark.parametrize(("annotation", "text", "expected"), TEXT)
def test_a_flag_and_yaml_read_text_alike_and_it_survives_every_record(annotation, text, expected, write):
    cls = holding(annotation)
    cfg = flags(cls, f"x={text}")
    assert_same(cfg.x, expected)
    assert_same(cfgutil.load(cls, write(f"x: {text}")), cfg)
    assert_same(cfgutil.parse_args(cls, cfgutil.to_args(cfg)), cfg)
    assert cfgutil.dataclass_from_config(cls, cfgutil.config_from_dataclass(cfg)) == cfg
    cfgutil.save(cfg, "saved.yaml")
    assert_same(cfgutil.load(cls, "saved.yaml"), cfg)


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (float, 1, 1.0),
        (float, "3e-4", 3e-4),
        (float, np.float32(0.5), 0.5),
        (float, np.float64(0.5), 0.5),
        (float | None, "3e-4", 3e-4),
        (float | None, "None", None),
        (float | bool, 1, 1.0),
        (int, np.int64(3), 3),
        (int, 1e4, 10_000),
        (bool, "false", False),
        (bool, np.True_, True),
        (str, Path("a"), "a"),
        (str, np.str_("a"), "a"),
        (str | None, "None", "None"),
        (Path | None, "None", Path("None")),
        (str | Path, Path("a"), Path("a")),
        (int | str, "4", "4"),
        (int | str, np.int32(4), 4),
        (int | float, 4.0, 4.0),
        (int | list[int] | None, [3, 5], [3, 5]),
        (int | list[int], "[3]", [3]),
        (list[int] | tuple[int, ...], (1,), (1,)),
        (list[int] | list[str], ["1"], ["1"]),
        (tuple[float, float], [0.8, 0.9], (0.8, 0.9)),
        (tuple[int, ...], "(1, 2)", (1, 2)),
        (list[int], range(2), [0, 1]),
        (list[float], np.array([1, 2]), [1.0, 2.0]),
        (Sequence[int], (1,), (1,)),
        (dict[int, int], {"1": "2"}, {1: 2}),
        (dict[str, int], "{a: 1}", {"a": 1}),
        (Opt | dict[str, float], {"lr": 1}, {"lr": 1.0}),
        (Opt | dict[str, float], {"_type_": "Opt", "lr": 1}, Opt(1.0)),
        (Level, 2, Level.HIGH),
        (datetime.datetime, datetime.date(2030, 1, 1), datetime.datetime(2030, 1, 1)),
        (Any, (1, {"a": "3e-4"}), (1, {"a": "3e-4"})),
    ],
)
def test_python_values_are_converted_without_loss(annotation, value, expected):
    assert_same(cfgutil.load(holding(annotation), {"x": value}).x, expected)


@pytest.mark.parametrize(
    ("annotation", "value", "message"),
    [
        (int, 1.5, "expected an int, got 1.5"),
        (int, "1.5", "expected an int, got '1.5'"),
        (int, "1e999999999", "expected an int, got '1e999999999'"),
        (int, True, "expected an int, got True"),
        (int, math.inf, "expected an int, got inf"),
        (int, None, "expected an int, got None"),
        (float, True, "expected a float, got True"),
        (float, "1e999", "expected a float, got '1e999'"),
        (float, 10**400, "expected a float"),
        (float, "0,5", "a comma is ambiguous"),
        (bool, 2, "expected true or false, got 2"),
        (bool, "maybe", "expected true or false, got 'maybe'"),
        (str, 1.10, "expected a str, got 1.1; put it in quotes"),
        (list[str], "abc", "expected a list of str, got 'abc'; write a list in brackets"),
        (list[str], {"a"}, "a set has no order"),
        (list[str], {"a": 1}, "expected a list of str"),
        (list[str], "[a, b", "a bracket is not closed"),
        (set[Any], [[1]], "must be hashable"),
        (tuple[float, float], [0.8, 0.9, 0.7], "expected 2 items (float, float); got [0.8, 0.9, 0.7]"),
        (Literal["bf16", "fp32"], "fp8", "expected one of bf16, fp32; got 'fp8'"),
        (Literal["bf16", "fp32"], "BF16", "expected one of bf16, fp32; got 'BF16'"),
        (Literal["adam", "lion", "sgd", "muon"], "adm", "did you mean adam?"),
        (Literal[1, 2], True, "expected one of 1, 2; got True"),
        (Color, Level.LOW, "expected one of RED, GREEN"),
        (Cased, "Ab", "expected one of ab, AB; got 'Ab'"),
        (Path, "gs://bucket/a", "declare the field as str"),
        (Path, 3, "expected a path, got 3"),
        (int | None, "x", "expected an int or None, got 'x'"),
        (int | list[int], "3,5", "write a list in brackets"),
        (int | str, None, "expected an int or a str, got None"),
        (dict[str, int], [1], "expected a dict of str to int, got [1]"),
        (datetime.date, datetime.datetime(2030, 1, 1, 12), "expected a date such as 2030-01-31"),
        (datetime.timedelta, 90, "expected a duration such as 90s"),
        (datetime.timedelta, "90", "expected a duration such as 90s"),
        (datetime.timedelta, "9999999999d", "expected a duration such as 90s"),
        (list[str], "[a, 'b]", "a quote is not closed"),
        (list[str], r'["\q"]', "use single quotes"),
        (list[Any], "[" * 101 + "]" * 101, "more than 100 levels"),
        (dict[str, int], "{a: 1, a: 2}", "the key 'a' is repeated"),
        (dict[str, int], "{a}", "a ':' is missing"),
        (int, "1e9999999999999999999999", "expected an int"),
        (int, "٣", "expected an int"),
        pytest.param(str, 10**5000, "got a very long number", id="huge"),
        (Opt, 3, "expected the fields of Opt, got 3"),
        (Opt, Sgd(), "expected the fields of Opt, got an instance of Sgd"),
        (
            fractions.Fraction,
            "1/2",
            "expected an instance of Fraction, got '1/2'; to read it from text, teach its type",
        ),
        (np.ndarray, {"a": 1}, "expected an array, or a list of numbers"),
    ],
)
def test_what_does_not_fit_is_refused(annotation, value, message):
    assert message in problems_of(cfgutil.load, holding(annotation), {"x": value})["x"]


def test_problems_inside_containers_have_their_own_paths():
    cls = holding(dict[str, list[Opt]] | int)
    found = problems_of(cfgutil.load, cls, {"x": {"a.b": [{"lr": 0.5}, {"lr": "fast"}], 3: []}})
    assert found == {
        'x["a.b"][1].lr': "expected a float, got 'fast'",
        "x[3]": "expected a str, got 3; put it in quotes",
    }


def test_two_spellings_of_one_key_are_a_repeat():
    assert problems_of(flags, holding(dict[int, int]), "x={1: 1, 01: 2}") == {
        "x[01]": "the key 1 is repeated"
    }


def test_a_frozen_config_with_a_tuple_from_a_list_hashes():
    cls = holding(tuple[float, float], frozen=True)
    assert hash(cfgutil.load(cls, {"x": [0.8, 0.9]})) == hash(cls((0.8, 0.9)))


def test_text_for_a_sequence_becomes_what_the_default_is():
    assert flags(holding(Sequence[int], (1,)), "x=[2]").x == (2,)
    assert cfgutil.load(holding(Sequence[int], (1,)), {"x": [2]}).x == (2,)
    empty = holding(Sequence[int], ())
    assert [flags(empty, f"x={text}").x for text in ("[2]", "2,3", "[]")] == [[2], (2, 3), ()]


@pytest.mark.parametrize(
    "cls",
    [
        holding(int, None),
        holding(int, 0.5),
        holding(int, "auto"),
        holding(tuple[int], (1, 2, 3)),
        holding(list[int], factory=lambda: ["a"]),
        holding(Opt, None),
    ],
)
def test_the_fields_own_default_passes_however_loose_the_annotation(cls, write):
    cfgutil.save(cls(), "saved.yaml")
    assert_same(cfgutil.load(cls, "saved.yaml"), cls())
    assert_same(cfgutil.load(cls, {"x": cls().x}), cls())
    assert_same(cfgutil.dataclass_from_config(cls, cfgutil.config_from_dataclass(cls)), cls())


def test_objects_of_other_classes_pass_through():
    class Closer(typing.Protocol):
        def close(self): ...

    half, anything = fractions.Fraction(1, 2), object()
    assert cfgutil.load(holding(fractions.Fraction), {"x": half}).x is half
    assert cfgutil.override(cfgutil.load(holding(Closer), {"x": anything})).x is anything


def test_postponed_annotations_work_as_real_ones():
    given = ["opt.lr=0.5", "seed=3", "nested.width=2", "date=2030-01-31", "at=12:30"]
    assert "since Decimal" in problems_of(flags, postponed.Outer, "price=1.5")["price"]
    cfg = cfgutil.override(flags(postponed.Outer, *given), {"price": 1.5})
    assert cfg == postponed.Outer(
        postponed.Later(0.5),
        3,
        1.5,
        0,
        postponed.Outer.Nested(2),
        datetime.date(2030, 1, 31),
        datetime.time(12, 30),
    )
    assert problems_of(flags, postponed.Outer, "seed=x", "scale=y", "count=1").keys() == {
        "seed",
        "scale",
        "count",
    }


def test_a_secret_stays_one_when_its_type_cannot_be_resolved():
    assert "key" not in cfgutil.to_dict(cfgutil.load(postponed.Outer, {"key": 1234}))
    assert "hunter" not in problems_of(flags, postponed.Outer, "key=hunter")["key"]


def test_classes_defined_in_a_function_find_each_other():
    local, inner, item = postponed.local_classes()
    cfg = cfgutil.load(local, {"inner": {"lr": 1}, "items": [item(2)], "again": {}})
    assert cfg == local(inner(1.0), [item(2)], local())
    assert postponed.built_beside_a_local_alias(cfgutil.load).size == (1, 2)


def test_an_inherited_annotation_is_read_in_its_own_module():
    @dataclass
    class Child(postponed.Outer):
        more: int = 0

    assert flags(Child, "opt.lr=2", "more=1").opt == postponed.Later(2.0)


def test_a_class_may_hold_itself():
    tree = postponed.Tree
    cfg = flags(tree, "left.left.value=1", "children=[{children: [{value: 2}]}]")
    assert cfg == tree(left=tree(left=tree(1)), children=[tree(children=[tree(2)])])
    assert cfgutil.config_from_dataclass(tree, defaults_to_none=True).left is None


def test_generic_classes_take_their_arguments():
    @dataclass
    class Box(Generic[T]):
        item: T
        more: list[T] = field(default_factory=list)

    @dataclass
    class Floats(Box[float]):
        pass

    assert_same(flags(holding(Box[str]), "x.item=1", "x.more=2").x, Box("1", ["2"]))
    assert_same(flags(Floats, "item=1").item, 1.0)
    assert_same(flags(Box[int], "item=1e2").item, 100)
    assert_same(flags(Box, "item=1e2").item, 100.0)


@pytest.mark.parametrize("options", [{"frozen": True}, {"slots": True}, {"kw_only": True}])
def test_every_kind_of_dataclass_works(options):
    cls = holding(holding(list[int], factory=list, **options), **options)
    cfg = flags(cls, "x.x=1,2")
    assert cfgutil.override(cfg, {"x.x[0]": 3}).x.x == [3, 2]
    assert cfgutil.override(cfg) == cfg


def test_an_init_var_reaches_post_init_and_is_not_recorded():
    @dataclass
    class Scaled:
        scale: InitVar[int] = 2
        size: int = field(init=False)

        def __post_init__(self, scale):
            self.size = 10 * scale

    assert flags(Scaled, "scale=3").size == 30
    assert cfgutil.config_from_dataclass(Scaled).to_dict() == {"scale": 2}
    assert cfgutil.to_dict(Scaled()) == {}


def test_the_aliases_of_this_python_work():
    names = {}
    source = "type Pair[T] = tuple[T, T]" if sys.version_info >= (3, 12) else "Pair = tuple[T, T]"
    exec(source, {"T": T}, names)
    assert_same(flags(holding(names["Pair"][float]), "x=1,2").x, (1.0, 2.0))


def test_a_registered_type_is_a_leaf_everywhere(write):
    @dataclass(frozen=True)
    class Size:
        width: int
        height: int

    cfgutil.register_type(
        Size, parse=lambda text: Size(*map(int, text.split("x"))), dump=lambda s: f"{s.width}x{s.height}"
    )
    cls = holding(list[Size])
    cfg = flags(cls, "x=[2x3]")
    cfgutil.save(cfg, "saved.json")
    assert cfg.x == [Size(2, 3)]
    assert cfgutil.to_dict(cfg) == {"x": ["2x3"]}
    assert cfgutil.load(cls, "saved.json") == cfg
    assert "expected a Size, got 'big'; invalid literal" in problems_of(flags, cls, "x=big")["x[0]"]
    with pytest.raises(TypeError, match="register_type takes a class"):
        cfgutil.register_type("Size", parse=str, dump=str)


@pytest.mark.parametrize("thing", [dict, {"a": 1}, dataclasses, None])
def test_what_is_no_dataclass_is_a_type_error(thing):
    with pytest.raises(TypeError, match="expected a dataclass"):
        cfgutil.load(thing)


class Strategy(enum.StrEnum):
    NO = "no"
    STEPS = "steps"


@pytest.mark.parametrize("name", ["c.yaml", "c.json"])
@pytest.mark.parametrize(
    "cfg",
    [
        holding(Strategy | str)(Strategy.NO),
        holding(Strategy | str)(Strategy.STEPS),
        holding(str)(Strategy.STEPS),
        holding(Any)(Level.HIGH),
        holding(Color | str)("RED"),
        holding(Opt | str, factory=Opt)("Opt"),
        holding(Any)({"${": "???"}),
    ],
)
def test_text_that_could_be_a_name_reads_back_equal(cfg, name, write):
    cfgutil.save(cfg, name)
    assert cfgutil.load(type(cfg), name) == cfgutil.parse_args(type(cfg), cfgutil.to_args(cfg)) == cfg
