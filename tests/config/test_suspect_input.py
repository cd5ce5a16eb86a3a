"""Input that is corrected, refused or warned of. Its ordinary neighbours stay quiet."""

import collections
import enum
import functools
import os
import types
import typing
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass, field, make_dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol

import attrs
import pytest
from absl import flags as absl_flags

import cfgutil
from tests.config.shapes import Opt, Sgd, Train, assert_same, flags, holding, problems_of, warned


class Mode(enum.Enum):
    AUTO = "auto"
    FIXED = "fixed"


def test_a_lab_can_make_warnings_fatal():
    with warnings.catch_warnings(), pytest.raises(cfgutil.ConfigWarning):
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", cfgutil.ConfigWarning)
        cfgutil.load(Train, {"typo": 1}, strict=False)


@pytest.mark.parametrize(
    ("cls", "text", "expected"),
    [
        (holding(Mode, "auto"), "auto", Mode.AUTO),
        (holding(list[str], ()), "[]", ()),
        (holding(list[str], ()), "[a]", ["a"]),
        (holding(Path, "runs"), "runs", Path("runs")),
        (holding(float, "1e-3"), "1e-3", 1e-3),
        (holding(int, "auto"), "auto", "auto"),
    ],
)
def test_the_annotation_comes_before_the_default(cls, text, expected, write):
    assert_same(cfgutil.load(cls, write(f"x: {text}")).x, expected)
    assert_same(flags(cls, f"x={text}").x, expected)
    cfgutil.save(cls(), "quiet.yaml")


class Sizes(list):
    unit = "px"


class Point(NamedTuple):
    x: int
    y: int


CONTAINERS = [
    (dict[str, int], collections.OrderedDict(a=1), "x.a"),
    (dict[str, int], collections.defaultdict(int, a=1), "x.a"),
    (Any, collections.Counter(a=1), "x.a"),
    (Mapping[str, int], types.MappingProxyType({"a": 1}), "x.a"),
    (Sequence[int], collections.deque([1], maxlen=3), "x[0]"),
    (list[int], Sizes([1]), "x[0]"),
    (tuple[int, int], Point(1, 1), "x[0]"),
]


@pytest.mark.parametrize(("annotation", "value", "path"), CONTAINERS)
def test_a_container_keeps_its_class_and_what_that_carries(annotation, value, path):
    cls = holding(annotation, factory=lambda: value)
    assert repr(cfgutil.load(holding(annotation), {"x": value}).x) == repr(value)
    expected = repr(value).replace("1", "2", 1)
    assert repr(flags(cls, f"{path}=2").x) == repr(cfgutil.override(cls(), {path: 2}).x) == expected
    assert repr(cfgutil.load(cls, {"x": value}, {path: 2}).x) == expected != repr(value)


def test_a_file_fills_a_container_like_the_default(write):
    counts = holding(collections.defaultdict[str, int], factory=lambda: collections.defaultdict(int))
    assert cfgutil.load(counts, write("x: {a: 1}")).x["b"] == 0
    recent = holding(collections.deque[int], factory=lambda: collections.deque(maxlen=3))
    assert cfgutil.load(recent, write("x: [1]")).x.maxlen == 3


def test_empty_text_is_no_path(write, monkeypatch):
    monkeypatch.setenv("RESUME", "")
    for text in ('""', "${env:RESUME}"):
        assert cfgutil.load(holding(Path | None), write(f"x: {text}")).x is None
        assert "expected a path" in problems_of(cfgutil.load, holding(Path), write(f"x: {text}"))["x"]
    assert flags(holding(Path | None), "x=").x is None
    assert flags(holding(Path | str), "x=").x == ""
    assert problems_of(flags, holding(list[Path]), 'x=[a, ""]').keys() == {"x[1]"}


def with_choices(annotation, default, choices):
    return make_dataclass("C", [("x", annotation, field(default=default, metadata={"choices": choices}))])


def test_a_value_outside_the_choices_is_an_error():
    cls = with_choices(str, "none", ["adam", "sgd"])
    expected = "is not among its choices, adam, sgd; got 'adma'; did you mean adam?"
    assert problems_of(flags, cls, "x=adma") == {"x": expected}
    assert (
        "got 4" in problems_of(cfgutil.load, with_choices(tuple[int, ...], (), range(3)), {"x": [1, 4]})["x"]
    )
    secret = with_choices(Annotated[str, cfgutil.Secret], "", ["ab"])
    assert "hunter2" not in problems_of(flags, secret, "x=hunter2")["x"]
    assert [flags(cls, f"x={text}").x for text in ("sgd", "none")] == ["sgd", "none"]
    assert flags(with_choices(Mode, None, ["fixed"]), "x=FIXED").x is Mode.FIXED


@dataclass
class Plain:
    lr: float = 0.1


@dataclass
class Unannotated(Plain):
    lr = 0.5


class Undecorated(Plain):
    lr: float = 0.5


@attrs.define(slots=False)
class Base:
    lr: float = 0.1


@attrs.define(slots=False)
class UnannotatedAttrs(Base):
    lr = 0.5


@pytest.mark.parametrize(
    ("cls", "repair"),
    [(Unannotated, "annotate it"), (Undecorated, "decorate Undecorated"), (UnannotatedAttrs, "annotate it")],
)
def test_a_default_that_a_subclass_fails_to_change_warns(cls, repair):
    cfg, message = warned(cfgutil.load, cls)
    assert cfg.lr == 0.1
    assert f"`lr = 0.5` in {cls.__name__} is not its default; {repair}" in message
    assert warned(cfgutil.parse_args, cls(), [])[1] == message
    assert warned(cfgutil.load, holding(cls, factory=functools.partial(cls)))[1] == f"x.{message}"
    assert cfgutil.load(cls, {"lr": 0.2}).lr == cfgutil.parse_args(cls(lr=0.2), []).lr == 0.2


def test_a_field_of_an_undecorated_subclass_is_named_and_methods_are_not():
    class Lost(Plain):
        nesterov: bool = True

    class WithMethods(Plain):
        name: ClassVar[str] = "sgd"

        def build(self): ...

    assert "lacks @dataclass" in warned(cfgutil.load, Lost)[1]
    assert "lacks @dataclass" in problems_of(cfgutil.load, Lost, {"nesterov": False})["nesterov"]
    assert cfgutil.load(WithMethods) == WithMethods()


def unset():
    return os.environ["CFGUTIL_NEVER_SET"]


class Maker(Protocol):
    def __call__(self): ...


@dataclass
class Needy:
    root: str = field(default_factory=unset)
    make: Maker = field(default_factory=Maker)


def test_a_factory_that_raises_is_no_default_to_whoever_only_looks(tmp_path, capsys):
    cls = holding(str, factory=unset)
    assert cfgutil.to_args(cls("a")) == ["--config.x=a"]
    assert cfgutil.diff(cls, cls("a")) == {"x": ("???", "a")}
    assert cfgutil.config_from_dataclass(cls).x is None
    assert "KeyError" in problems_of(cfgutil.load, cls)["x"]

    either = holding(Sgd | Needy, factory=Sgd)
    cfgutil.DEFINE_dataclass("config", either, flag_values=(values := absl_flags.FlagValues()))
    assert "config.x.root" in str(values)
    assert "default" not in cfgutil.json_schema(either)["$defs"]["Needy"]["properties"]["root"]
    with pytest.raises(SystemExit):
        cfgutil.parse_args(either, ["--help"])
    cfgutil.Run(tmp_path, config=either(Needy("a", unset))).close()


def test_a_sections_factory_may_raise_if_its_value_is_not_needed(write):
    cls = holding(Opt | Sgd, factory=lambda: Opt(lr=unset()))
    assert flags(cls, "x=Sgd").x == Sgd()
    assert cfgutil.parse_args(cls, cfgutil.to_args(cls(Opt(0.5)))) == cls(Opt(0.5))
    sole = holding(Sgd, factory=lambda: Sgd(unset()))
    assert cfgutil.load(sole, write("x: {momentum: 0}")).x == Sgd(0)
    assert "KeyError" in problems_of(cfgutil.load, holding(Opt, factory=unset), {"x.lr": 1})["x"]


@dataclass(frozen=True)
class Mlp:
    width: int = 8
    dropout: float = 0.0
    hidden: int | None = None

    def __post_init__(self):
        if self.hidden is None:
            object.__setattr__(self, "hidden", 4 * self.width)


def test_a_value_that_an_instance_has_filled_in_follows_a_change():
    assert flags(holding(Mlp, Mlp()), "x.width=16").x.hidden == 64
    assert cfgutil.override(Mlp(), {"width": 16}).hidden == 64
    assert cfgutil.override(Mlp(), {"dropout": 0.1}).hidden == 32
    assert cfgutil.override(Mlp(hidden=5), {"width": 16}).hidden == 5
    assert cfgutil.override(Mlp(hidden=5), {"width": 16, "hidden": None}).hidden == 64
    assert flags(holding(Mlp, factory=Mlp), "x.width=16").x.hidden == 64


def test_an_init_var_that_an_instance_has_lost_must_be_given_again():
    @dataclass
    class Scaled:
        width: int = 2
        factor: InitVar[int] = 1
        hidden: int | None = None

        def __post_init__(self, factor):
            self.hidden = self.hidden or self.width * factor

    assert cfgutil.override(Scaled(), {"width": 3}).hidden == 3
    assert "InitVar factor" in problems_of(cfgutil.override, Scaled(factor=5), {"width": 3})[""]


@dataclass
class Lion:
    lr: float = 1e-4
    wd: float = 0.0


def test_a_change_of_class_resets_a_field_that_both_classes_have(write):
    cls = holding(Opt | Lion | Sgd, factory=Opt)
    base = f"--config={write('x: {lr: 0.5, wd: 0}')}"
    assert cfgutil.parse_args(cls, [base, "--config.x=lion"]).x == Lion()
    assert cfgutil.parse_args(cls, [base, "--config.x.lr=1", "--config.x=lion"]).x == Lion(1)
    assert cfgutil.parse_args(cls, [base, "--config.x=sgd"]).x == Sgd()


@pytest.mark.parametrize(("text", "number"), [("55_000", 55000), ("1_000.5", 1000.5)])
def test_untyped_digits_in_groups_are_a_number(text, number, write):
    assert_same(cfgutil.load(holding(Any), write(f"x: {text}")).x, number)
    assert cfgutil.load(holding(Any), write(f"x: '{text}'")).x == text


@pytest.mark.parametrize(("text", "other"), [("None", "null"), ("no", "false"), ("On", "true")])
def test_an_untyped_word_with_two_meanings_is_an_error(text, other, write):
    cls = holding(dict[str, Any])
    message = f'has no type, so {text} has two meanings; write {other}, or "{text}" for the text'
    assert problems_of(cfgutil.load, cls, write(f"x:\n  a: {text}")) == {"x.a": message}
    cfg = cls({"a": text})
    assert cfgutil.load(cls, write(f"x: {{a: '{text}'}}")) == cfgutil.load(cls, {"x.a": text}) == cfg
    assert cfgutil.parse_args(cls, cfgutil.to_args(cfg)) == cfg
    cfgutil.save(cfg, "saved.yaml")
    assert cfgutil.load(cls, "saved.yaml") == cfg


@pytest.mark.parametrize(
    ("old", "text", "expected"),
    [
        (True, "no", False),
        ("fp16", "no", "no"),
        (0.5, "None", None),
        (None, "None", None),
        ("a", "None", "None"),
    ],
)
def test_such_a_word_is_read_as_the_value_that_it_replaces(old, text, expected, write):
    cls = holding(dict[str, Any], factory=lambda: {"a": old})
    for sources in ([write(f"x.a: {text}")], [{"x": {"a": old}}, write(f"x: {{a: {text}}}", "d.yaml")]):
        assert_same(cfgutil.load(cls, *sources).x, {"a": expected})
    assert_same(cfgutil.load(holding(Any, old), write(f"x: {text}")).x, expected)


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("opt.lr: 1\nopt: {lr: 2}", "opt.lr"),
        ("opt: {lr: 1}\nopt.lr: 2", "opt.lr"),
        ("scales.a: 1\nscales: {b: 2}", "scales"),
        ("scales: {a: 1}\nscales.a: 2", "scales.a"),
        ("tags[0]: b\ntags: [c]", "tags"),
        ("extra.lr: 1\nextra: null", "extra"),
    ],
)
def test_a_file_that_sets_a_value_twice_is_an_error(text, path, write):
    with pytest.raises(cfgutil.ConfigError) as caught:
        cfgutil.load(Train, write(text))
    assert caught.value.problems == [
        cfgutil.Problem(path, "is set twice, first on line 1; keep one", "c.yaml:2")
    ]


@pytest.mark.parametrize(
    "text",
    [
        "opt: {wd: 0}\nopt.lr: 2",
        "extra: &shared {lr: 1}\nopt: *shared\nopt.lr: 2",
        "extra: {lr: 1}\nopt: ${extra}\nopt.lr: 2",
        "opt: !include opt.yaml\nopt.lr: 2",
        "_base_: base.yaml\nopt.lr: 2",
    ],
)
def test_changing_part_of_a_copy_is_no_mistake(text, write):
    write("lr: 1", "opt.yaml")
    write("opt: {lr: 1}", "base.yaml")
    assert cfgutil.load(Train, write(text)).opt == Opt(2)


def test_python_and_flags_may_set_a_value_again_but_a_repeated_item_is_an_error():
    assert (
        cfgutil.load(Train, {"opt": {"lr": 1}, "opt.lr": 2}).opt.lr
        == flags(Train, "opt.lr=1", "opt.lr=2").opt.lr
    )
    assert "set twice" in problems_of(cfgutil.load, Train, {"scales.a": 1, "scales": {"b": 2}})["scales"]
    cls = holding(tuple[int, ...], ())
    assert "write --config.x=a,b" in problems_of(flags, cls, "x=2", "x=3")["x"]
    assert flags(cls, "x=1,2", "x=3").x == flags(cls, "x=3", "x=3").x == (3,)


def test_text_for_another_librarys_dataclass_points_to_register_type():
    assert "register_type" in problems_of(flags, holding(Mlp, Mlp()), "x=p=f32,c=bfloat16")["x"]


def test_each_of_many_typos_gets_a_suggestion_and_a_huge_key_is_cut():
    cls = make_dataclass("Wide", [(f"field_{number}_size", int, 0) for number in range(2000)])
    problems = problems_of(cfgutil.load, cls, {f"field_{number}_szie": 1 for number in range(100)})
    assert problems["field_99_szie"] == "unknown key; did you mean field_99_size?"
    with pytest.raises(cfgutil.ConfigError) as caught:
        cfgutil.load(Train, {"k" * 2**20: 1})
    assert len(str(caught.value)) < 400


@pytest.mark.parametrize("annotation", [[int], (int, int), 3, os.getcwd, os, typing.Optional])
def test_an_annotation_that_is_no_type_reads_no_text(annotation):
    assert "in its annotation is no type" in problems_of(flags, holding(annotation), "x=1")["x"]


class Widths(list[int]):
    pass


class Scales(dict[str, float]):
    pass


@pytest.mark.parametrize(
    ("annotation", "text", "expected"),
    [
        (any, "1", 1),
        (typing.LiteralString, "010", "010"),
        (typing.Reversible[int], "1,2", [1, 2]),
        (Widths, "1e3", Widths([1000])),
        (Scales, "{a: 1}", Scales(a=1.0)),
        (collections.Counter[str], "{1: 2}", collections.Counter({"1": 2})),
        (Mode, "Mode.FIXED", Mode.FIXED),
    ],
)
def test_rarer_annotations_are_read_too(annotation, text, expected):
    value = flags(holding(annotation), f"x={text}").x
    assert (type(value), repr(value)) == (type(expected), repr(expected))


def test_self_is_the_class():
    cls = holding(typing.Self | None, None)
    assert flags(cls, "x.x=None") == cls(cls())


@pytest.mark.parametrize(
    ("cls", "advice"),
    [
        (holding(float, (0.1,)), "remove the comma"),
        (holding(Opt, Opt), "default_factory=Opt"),
        (holding(list[int], list), "default_factory=list"),
    ],
)
def test_a_slip_in_a_default_warns(cls, advice):
    assert advice in warned(cfgutil.load, cls)[1]


def test_common_slips_are_named(write):
    class Bare:
        lr: float = 0.1

    loose = make_dataclass("Loose", [], namespace={"lr": 0.1})
    assert "no annotation" in problems_of(flags, loose, "lr=1")["lr"]
    assert "@dataclass" in problems_of(flags, holding(Bare, factory=Bare), "x.lr=1")["x"]
    assert "space after" in problems_of(cfgutil.load, Train, write("opt:\n  lr:1"))["opt"]
    assert "space after" in problems_of(cfgutil.load, holding(Any), write("x: {a:1}"))[""]
    assert "Markdown" in problems_of(cfgutil.load, Train, write("```json\n{}\n```", "c.json"))[""]
    assert "${env:HOME}" in problems_of(cfgutil.load, Train, write("name: ${HOME}/a"))["name"]


def test_a_number_and_a_path_under_it_in_one_source_are_an_error():
    cls = holding(float | Opt | None, 0.5)
    for words in (["x=2", "x.lr=3"], ["x.lr=3", "x=2"]):
        assert "both a single value and a path" in problems_of(flags, cls, *words)["x"]
    assert flags(cls, "x.lr=3").x == flags(cls, "x=None", "x.lr=3").x == Opt(lr=3)
    assert cfgutil.load(cls, {"x": 2}, {"x.lr": 3}).x == Opt(lr=3)


@pytest.mark.slow
@pytest.mark.parametrize("attribute", ["factor", "hidden"])
def test_an_init_var_that_is_not_its_default_is_never_lost_quietly(attribute, tmp_path):
    fields = [("width", int, 2), ("factor", InitVar[int], 1)]
    code = {"__post_init__": lambda self, factor: setattr(self, attribute, factor * self.width)}
    inner = make_dataclass("Inner", fields, namespace=code)
    cls = make_dataclass("Outer", [("layers", list[inner])])
    usual, other = cls([inner()]), cls([inner(factor=5)])
    cfgutil.save(usual, tmp_path / "c.yaml")
    assert "InitVar" in problems_of(cfgutil.save, other, tmp_path / "c.yaml")["layers[0].factor"]
    assert "InitVar" in problems_of(cfgutil.to_args, other)["layers[0].factor"]
    for name, cfg in (("usual", usual), ("other", other)):
        cfgutil.Run(tmp_path / name, config=cfg).close()
    assert getattr(cfgutil.load(cls, tmp_path / "usual", {"layers[0].width": 3}).layers[0], attribute) == 3
    assert "give it again" in problems_of(cfgutil.load, cls, tmp_path / "other")["layers[0].factor"]
    assert getattr(cfgutil.load(cls, tmp_path / "other", {"layers[0].factor": 5}).layers[0], attribute) == 10
