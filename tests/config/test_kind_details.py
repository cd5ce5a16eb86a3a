"""What is particular to attrs, `TypedDict` and `NamedTuple`, or is shared by a few kinds of class."""

import collections
import dataclasses
import functools
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

import attrs
import pydantic
import pytest
from pydantic import BaseModel

import cfgutil
from tests.config.shapes import assert_same, flags, holding, problems_of, reloaded
from tests.scripts import run_script


class FilledByValidator(BaseModel):
    width: int = 2
    hidden: int | None = None

    @pydantic.model_validator(mode="after")
    def fill(self):
        self.hidden = self.hidden or 4 * self.width
        return self


@attrs.define
class FilledByFactory:
    width: int = 2
    hidden: int = attrs.Factory(lambda self: 4 * self.width, takes_self=True)


@pytest.mark.parametrize("cls", [FilledByValidator, FilledByFactory])
def test_a_derived_value_follows_a_change(cls):
    assert cfgutil.override(cls(), {"width": 5}).hidden == 20
    assert cfgutil.override(cls(hidden=3), {"width": 5}).hidden == 3


def test_a_changed_attrs_object_is_initialised_as_a_new_one():
    @attrs.define(slots=False)
    class C:
        a: int = attrs.field(default=1, converter=int)
        b: int = 1

        def __attrs_pre_init__(self):
            self.is_ready = True

    assert cfgutil.override(C(), {"a": 2}).is_ready


def test_an_update_forgets_a_cached_property_that_attrs_keeps_in_a_slot():
    @attrs.define
    class C:
        width: int = 1

        @functools.cached_property
        def hidden(self):
            return 2 * self.width

    cfg = C()
    assert cfg.hidden == 2
    cfgutil.update_dataclass(cfg, {"width": 4})
    assert cfg.hidden == 8


def test_an_attrs_class_may_inherit_from_a_dataclass():
    @attrs.define
    class C(dataclasses.make_dataclass("Base", [])):
        a: int = 1

    assert flags(C, "a=2") == C(2)


@pytest.mark.parametrize("define", [attrs.define, attrs.frozen, attrs.define(slots=False)])
def test_attrs_converts_and_validates_once(define):
    checked = []

    @define
    class C:
        lr: float = attrs.field(default=1.0, converter=lambda value: value * 2)
        seed: int = attrs.field(default=0, validator=lambda *arguments: checked.append(arguments[2]))

    cfg = cfgutil.load(C, {"lr": 2}, {"lr": 3})
    assert (cfg.lr, checked) == (6, [0])
    assert "alters lr each time" in problems_of(cfgutil.override, cfg, {"seed": 1})[""]
    assert cfgutil.override(C(), {"seed": 1}) == C(seed=1)
    assert cfgutil.override(cfg, {"lr": 4}).lr == 8
    assert cfgutil.dataclass_from_config(C, cfgutil.config_from_dataclass(C)) == cfgutil.load(C) == C()


def test_an_attrs_converter_sees_what_the_type_would_refuse():
    @attrs.define
    class C:
        steps: int = attrs.field(default=1, converter=lambda value: {"few": 3}.get(value, value))

    assert flags(C, "steps=few") == flags(C, "steps=3") == C(3)
    assert problems_of(flags, C, "steps=many") == {"steps": "expected an int, got 'many'"}


def test_what_attrs_raises_is_a_problem_at_its_field():
    def even(instance, attribute, value):
        if value % 2:
            raise ValueError("must be even")

    @attrs.define
    class C:
        width: int = attrs.field(default=2, validator=even)
        mode: str = attrs.field(default="a", validator=attrs.validators.in_(["a", "b"]))
        size: int = attrs.field(default=1, converter=int)

    assert problems_of(flags, holding(C), "x.width=3") == {"x.width": "must be even"}
    assert problems_of(flags, C, "mode=c") == {"mode": "'mode' must be in ['a', 'b'] (got 'c')"}
    assert list(problems_of(flags, C, "size=big")) == ["size"]
    assert problems_of(cfgutil.override, C(), {"width": 3}) == {"width": "must be even"}


def test_attrs_has_private_derived_and_computed_fields(tmp_path):
    @attrs.frozen(cache_hash=True)
    class C:
        _width: int = attrs.field(default=2, converter=int)
        hidden: int = attrs.Factory(lambda self: 4 * self._width, takes_self=True)
        total: int = attrs.field(init=False)

        def __attrs_post_init__(self):
            object.__setattr__(self, "total", self._width + self.hidden)

    assert flags(C, "width=3") == reloaded(C(3), tmp_path) == C(3)
    changed = cfgutil.override(C(3), {"hidden": 1})
    assert (changed.total, hash(changed)) == (4, hash(C(3, 1)))


class Data(TypedDict):
    shard: str
    size: int
    note: NotRequired[str]


def test_a_typed_dict_reads_its_values_by_their_keys():
    cls = holding(Data, factory=lambda: {"shard": "a", "size": 1})
    assert_same(flags(cls, "x.shard=007", "x.note=no").x, {"shard": "007", "size": 1, "note": "no"})
    assert list(problems_of(flags, cls, "x.size=big")) == ["x.size"]


@pytest.mark.parametrize("wrap", [lambda kind: kind, lambda kind: kind | None])
def test_a_typed_dict_refuses_unknown_keys_missing_ones_and_none(wrap):
    assert problems_of(cfgutil.load, holding(wrap(Data)), {"x": {"shrad": "a", "size": None}}) == {
        "x.shrad": "unknown key; did you mean x.shard?",
        "x.shard": "is missing; give a str",
        "x.size": "expected an int, got None",
    }


def test_a_whole_typed_dict_replaces_the_old_one():
    cls = holding(Data, factory=lambda: {"shard": "a", "size": 1, "note": "n"})
    assert cfgutil.load(cls, {"x": {"shard": "b", "size": 2}}).x == {"shard": "b", "size": 2}


class Shape(NamedTuple):
    height: int
    width: int = 2


@pytest.mark.parametrize(
    "settings",
    [["x=3,2"], ["x=[3]"], ["x={height: 3}"], ["x.height=3"], ["x[0]=3"], ["x=3,9", "x.width=2"]],
    ids=str,
)
def test_a_named_tuple_is_given_by_position_or_by_name(settings):
    assert_same(flags(holding(Shape, Shape(1)), *settings).x, Shape(3, 2))


def test_a_named_tuple_is_saved_as_a_list_and_has_its_length():
    cls = holding(Shape)
    assert cfgutil.to_dict(cls(Shape(3))) == {"x": [3, 2]}
    assert "which has 3" in problems_of(cfgutil.load, cls, {"x": [1, 2, 3]})["x"]
    assert list(problems_of(cfgutil.load, cls, {"x": {"width": 1}})) == ["x.height"]


def test_an_untyped_named_tuple_takes_anything():
    pair = collections.namedtuple("Pair", "a b", defaults=[0])
    assert_same(flags(holding(pair), "x.a=nil").x, pair("nil", 0))


@pytest.mark.parametrize(
    "cls",
    [
        dataclasses.make_dataclass("Size", [("n", int)]),
        pydantic.create_model("Size", n=(int, ...)),
        attrs.make_class("Size", ["n"]),
        NamedTuple("Size", [("n", int)]),
    ],
)
def test_a_registered_class_stays_a_leaf(cls):
    cfgutil.register_type(cls, parse=lambda text: cls(n=int(text[:-1])), dump=lambda size: f"{size.n}k")
    cfg = flags(holding(cls), "x=3k")
    assert cfg.x == cls(n=3)
    assert cfgutil.to_dict(cfg) == cfgutil.to_dict(holding(Any)(cfg.x)) == {"x": "3k"}
    assert list(problems_of(cfgutil.override, cfg, {"x.n": 1})) in (["x"], ["x.n"])


@pytest.mark.slow
def test_no_library_is_imported_before_the_user_has_imported_it(tmp_path):
    source = """
        import dataclasses, sys, typing
        import cfgutil

        A, B = typing.NamedTuple("A", [("n", int)]), typing.TypedDict("B", {"n": int})
        C = dataclasses.make_dataclass("C", [("a", A), ("b", B)])
        cfgutil.save(cfgutil.parse_args(C, ["--config.a.n=1", "--config.b.n=2"]), "c.yaml")
        print(sorted({"pydantic", "attr", "attrs", "numpy", "jax"} & set(sys.modules)))
    """
    assert run_script(tmp_path, source).stdout == "[]\n"


@pytest.mark.slow
def test_named_tuples_of_one_length_in_a_union_stay_apart(tmp_path):
    linear, cosine = (NamedTuple(name, [("steps", int)]) for name in ("Linear", "Cosine"))
    cls = holding(linear | cosine)
    first, second = cls(linear(5)), cls(cosine(5))
    assert cfgutil.to_dict(first) == {"x": [5]}
    assert [type(reloaded(cfg, tmp_path).x) for cfg in (first, second)] == [linear, cosine]
    assert type(cfgutil.parse_args(cls, cfgutil.to_args(second, base=first)).x) is cosine
    cfgutil.Run(tmp_path / "run", config=second).close()
    assert (
        cfgutil.run_directory(tmp_path, second) == tmp_path / "run" != cfgutil.run_directory(tmp_path, first)
    )


def test_a_run_that_has_a_named_tuple_as_a_list_is_found_by_the_types_of_its_items(tmp_path):
    size, name = NamedTuple("Size", [("n", int)]), NamedTuple("Name", [("text", str)])
    cfgutil.Run(tmp_path / "run", config={"x": ["a"]}).close()
    assert cfgutil.run_directory(tmp_path, holding(size | name)(name("a"))) == tmp_path / "run"


class LogTuple(NamedTuple):
    level: int = 0
    every: Annotated[int, cfgutil.Incidental] = 10


class LogDict(TypedDict):
    level: int
    every: Annotated[int, cfgutil.Incidental]


@pytest.mark.parametrize("kind", [LogTuple, LogDict])
def test_an_incidental_field_of_a_record_is_saved_and_tells_no_runs_apart(kind, tmp_path):
    cls = holding(kind)
    cfg, alike, other = (cls(kind(level=level, every=every)) for level, every in [(0, 1), (0, 2), (1, 1)])
    assert cfgutil.fingerprint(cfg) == cfgutil.fingerprint(alike) != cfgutil.fingerprint(other)
    assert reloaded(alike, tmp_path) == alike
    cfgutil.Run(tmp_path / "run", config=cfg).close()
    cfgutil.Run(tmp_path / "run", config=alike).close()
    with pytest.raises(ValueError, match="another config"):
        cfgutil.Run(tmp_path / "run", config=other)


def test_a_secret_in_a_list_of_typed_dicts_is_left_out():
    class Host(TypedDict):
        token: Annotated[str, cfgutil.Secret]

    class Hosts(TypedDict):
        hosts: list[Host]

    assert cfgutil.to_dict(holding(Hosts)({"hosts": [{"token": "abc"}]})) == {"x": {"hosts": [{}]}}
