"""Layers are merged first, and each section is built once."""

import collections
import copy
import dataclasses
import functools
from dataclasses import InitVar, dataclass, field, make_dataclass
from typing import Annotated, Any, Generic, NamedTuple, TypedDict, TypeVar

import numpy as np
import pydantic
import pytest
import tyro
from ml_collections import ConfigDict, FieldReference, FrozenConfigDict
from ml_collections.config_dict import placeholder, required_placeholder
from omegaconf import OmegaConf

import cfgutil
from tests.config.shapes import Color, Opt, Sgd, Train, flags, holding, problems_of, warned


@pytest.mark.parametrize(
    "source",
    [
        {"groups[1].lr": 5, 'scales["a.b"]': 2, "opt.lr": 3},
        {"groups.1.lr": 5, "scales['a.b']": 2, "opt": {"lr": 3}},
        {"groups[-1]": {"lr": 5}, "scales": {"embed": 1, "a.b": 2}, "opt": Opt(3)},
    ],
)
def test_keys_may_be_nested_dotted_or_mixed(source):
    expected = Train(groups=[Opt(), Opt(5)], scales={"embed": 1, "a.b": 2}, opt=Opt(3))
    assert cfgutil.load(Train, source) == expected
    assert cfgutil.override(Train(), source) == expected


def test_sections_merge_on_top_of_the_fields_own_default():
    cls = holding(Opt, factory=lambda: Opt(wd=0.3))
    assert cfgutil.load(cls, {"x": {"lr": 0.5}}).x == Opt(0.5, 0.3)
    assert cfgutil.load(cls, {}).x == Opt(0.1, 0.3)
    assert cfgutil.load(Train, {"opt": {"wd": 1}}, {"opt": {"lr": 2}}).opt == Opt(2, 1)
    assert cfgutil.load(holding(Opt, factory=functools.partial(Opt, wd=2)), {"x.lr": 1}).x == Opt(1, 2)


@pytest.mark.parametrize("kind", [dict, ConfigDict])
def test_a_whole_list_or_dict_replaces(kind):
    cfg = cfgutil.load(Train, {"scales.x": 1}, kind({"scales": {"z": 2}, "groups": [{"wd": 1}]}))
    assert (cfg.scales, cfg.groups) == ({"z": 2}, [Opt(wd=1)])


def test_a_path_changes_or_adds_one_entry():
    cfg = cfgutil.load(Train, {"groups": [{"wd": 1}]}, {"groups[0].lr": 2, "groups[1].lr": 3, "scales.b": 2})
    assert (cfg.groups, cfg.scales) == ([Opt(2, 1), Opt(3)], {"embed": 1, "b": 2})
    assert flags(holding(dict[int, int], factory=lambda: {1: 1}), "x.1=2").x == {1: 2}
    assert flags(holding(dict[Color, Opt], factory=lambda: {Color.RED: Opt(wd=1)}), "x.red.lr=2").x == {
        Color.RED: Opt(2, 1)
    }
    assert flags(holding(Any, factory=lambda: {"a": (1, {2: 3})}), "x.a[1].2=4", "x.b.c=d").x == {
        "a": (1, {2: 4}),
        "b": {"c": "d"},
    }


@pytest.mark.parametrize(
    ("cls", "setting", "path", "message"),
    [
        (Train, "groups[3].lr=1", "groups[3]", "no such item; the last is [1]"),
        (Train, "groups.lr=1", "groups.lr", "no such item; the last is [1]"),
        (Train, "steps.a=1", "steps", "expected an int, got {'a': 1}"),
        (Train, "steps+=1", "steps", "+= adds to a list, and this is an int; use = to set it"),
        (Train, "a..b=1", "a..b", "not a path"),
        (holding(list[int], factory=list), "x[1]=1", "x[1]", "the list is empty"),
        (holding(set[int], factory=lambda: {1}), "x[0]=1", "x[0]", "a set has no order"),
        (holding(tuple[int, int], (1, 2)), "x[2]=1", "x[2]", "the last is [1]"),
        (holding(Any, 3), "x+=1", "x", "holds a single value"),
        (
            holding(Any, factory=functools.partial(Opt)),
            "x.lr=1",
            "x",
            "holds an instance of Opt, which has no entries",
        ),
    ],
)
def test_a_path_that_leads_nowhere_is_a_problem(cls, setting, path, message):
    assert message in problems_of(flags, cls, setting)[path]


def test_optional_sections_are_created_and_switched_off(write):
    on = {"extra": {"wd": 1}}
    assert cfgutil.load(Train, {"extra.lr": 0.5}).extra == Opt(lr=0.5)
    assert cfgutil.load(Train, write("extra: {}")).extra == Opt()
    assert cfgutil.load(Train, on, write("extra: null")).extra is None
    assert cfgutil.load(Train, on, write("extra:")).extra is None
    assert cfgutil.load(Train, on, {"extra": None}, {"extra.lr": 2}).extra == Opt(lr=2)
    assert cfgutil.load(Train, {"opt.lr": 2}, write("opt:")).opt == Opt(lr=2)
    assert problems_of(cfgutil.load, Train, write("opt: null")) == {
        "opt": "expected the fields of Opt, got None"
    }


def test_a_field_with_no_default():
    @dataclass
    class Needs:
        opt: Opt
        maybe: int | None
        steps: int
        inner: holding(int)
        made: holding(int) = field(default_factory=holding(int))

    assert problems_of(cfgutil.load, Needs).keys() == {"steps", "inner.x", "made.x"}
    assert cfgutil.load(holding(Opt)).x == Opt()
    assert cfgutil.load(holding(int | None)).x is None


@pytest.mark.parametrize("marker", ["???", tyro.MISSING])
def test_a_marker_is_no_default(marker):
    cls = holding(str, marker, frozen=True)
    assert problems_of(cfgutil.load, cls) == {"x": "is missing; give a str"}
    assert problems_of(cfgutil.load, holding(cls, cls())) == {"x.x": "is missing; give a str"}
    assert problems_of(cfgutil.parse_args, cls(), []) == {"x": "is missing; give a str"}
    assert flags(holding(cls, cls()), "x.x=a").x.x == "a"
    assert cfgutil.config_from_dataclass(cls()).x is None


def test_a_factory_is_called_only_when_its_value_is_needed():
    cls = holding(list[int], factory=lambda: 1 / 0)
    cfg = cfgutil.load(cls, {"x": [1]})
    assert cfgutil.to_dict(cfgutil.override(cfg, {"x[0]": 2})) == {"x": [2]}
    assert cfgutil.config_from_dataclass(cfg).x == [1]
    for source in ({}, {"x[0]": 1}):
        assert "default_factory failed: ZeroDivisionError" in problems_of(cfgutil.load, cls, source)["x"]


def test_in_a_configdict_none_may_mean_not_given():
    config = ConfigDict({"steps": placeholder(int), "name": None, "clip": None, "extra": {"lr": None}})
    with pytest.warns(UserWarning, match="name, steps.*update_dataclass") as caught:
        assert cfgutil.dataclass_from_config(Train, config) == Train(clip=None)
    assert [warning.filename for warning in caught] == [__file__]
    config.extra._type_ = "Opt"
    with pytest.warns(UserWarning, match="update_dataclass"):
        assert cfgutil.load(Train, {"steps": 3}, config) == Train(steps=3, clip=None, extra=Opt())
    assert (
        "missing"
        in problems_of(cfgutil.load, holding(int), ConfigDict({"x": required_placeholder(int)}))["x"]
    )


def test_a_frozen_configdict_gives_its_lists_back():
    assert cfgutil.dataclass_from_config(holding(Any), FrozenConfigDict({"x": {"a": [1]}})).x == {"a": [1]}


def test_each_section_is_constructed_once_with_the_final_values():
    seen = []

    @dataclass
    class Inner:
        lr: float = 1.0

        def __post_init__(self):
            seen.append(self.lr)
            self.lr *= 2

    cls = holding(Inner, factory=Inner)
    assert cfgutil.load(cls, {"x.lr": 2}, {"x": {"lr": 3}}).x.lr == 6
    assert seen == [3]
    assert cfgutil.dataclass_from_config(cls, cfgutil.config_from_dataclass(cls)).x.lr == 2


@dataclass
class Wide:
    w: int = 64
    ff: int = field(init=False)
    half: int = 0

    def __post_init__(self):
        if self.w % 2:
            raise ValueError("w must be even")
        self.ff, self.half = 4 * self.w, self.w // 2


def test_derived_fields_follow_a_change_from_every_entry_point():
    updated = Wide()
    cfgutil.update_dataclass(updated, {"w": 8})
    for cfg in (flags(Wide, "w=8"), cfgutil.override(Wide(), {"w": 8}), updated):
        assert (cfg.ff, cfg.half) == (32, 4)
    assert problems_of(flags, Wide, "ff=1") == {"ff": "is computed by Wide, so it cannot be set; remove it"}
    assert problems_of(cfgutil.override, holding(Wide)(Wide()), {"x.w": 3}) == {"x": "w must be even"}


@pytest.mark.parametrize("given", ["ff: 32", "ff: 3.2e1", "ff: ${calc:4 * ${w}}", "ff: ???", "ff: null"])
def test_a_computed_field_may_be_given_the_value_that_it_gets(given, write):
    assert cfgutil.load(Wide, write(f"w: 8\n{given}")).ff == 32


def test_another_value_for_a_computed_field_is_an_error(write):
    with pytest.raises(cfgutil.ConfigError, match=r"x.ff +is computed by Wide.*\(c.yaml:3\)"):
        cfgutil.load(holding(Wide), write("x:\n  w: 8\n  ff: 100"))
    assert problems_of(cfgutil.override, Wide(), {"ff": 1}).keys() == {"ff"}
    assert warned(cfgutil.load, Wide, {"ff": 1}, strict=False)[0] == Wide()


def test_what_asdict_writes_loads_quietly():
    @dataclass
    class Derived:
        lr: float = 1.0
        opt: Opt = field(init=False)
        shape: tuple[int, ...] = field(init=False, default=(1, 2))

        def __post_init__(self):
            self.opt = Opt(self.lr)

    assert cfgutil.load(Derived, dataclasses.asdict(Derived(2.0))) == Derived(2.0)


@pytest.mark.parametrize("default", [{}, {"seed": 1}], ids=["required", "with a default"])
def test_an_init_var_that_the_class_stores_is_kept_and_can_be_referred_to(default, write):
    body = {"__annotations__": {"seed": InitVar[int], "w": int}, "w": 2, **default}
    body["__post_init__"] = lambda self, seed: setattr(self, "seed", seed)
    inner = dataclass(type("Inner", (), body))
    outer = make_dataclass("Outer", [("b", inner, field(default_factory=lambda: inner(5))), ("x", int, 0)])
    for text in ("x: ${b.seed}", "x: ${b.seed}\nb.w: 7"):
        cfg = cfgutil.load(outer, write(text))
        assert (cfg.x, cfg.b.seed) == (5, 5)
    assert cfgutil.override(inner(9), {"w": 3}).seed == 9


def test_a_nested_config_is_read_the_second_time_as_the_first():
    def outcome(data):
        try:
            return cfgutil.dataclass_from_config(cls, data)
        except cfgutil.ConfigError as error:
            return error.problems

    cls = dataclasses.make_dataclass("C", [("color", Color), ("opt", holding(Color)), ("train", Train)])
    good = {"color": "RED", "opt": {"x": "g"}, "train": cfgutil.to_dict(Train())}
    inputs = [good, ConfigDict(good), good | {"color": "red", "opt": {"y": 1}}, good | {"color": 1, "opt": 2}]
    first = list(map(outcome, inputs))
    assert first[0] == cls(Color.RED, first[0].opt.__class__(Color.GREEN), Train())
    assert list(map(outcome, inputs)) == first


def test_a_class_that_was_built_before_reports_its_own_errors_and_finds_new_subclasses():
    cls = holding(int, namespace={"__post_init__": lambda self: 1 / self.x})
    assert cfgutil.load(cls, {"x": 1}).x == 1
    assert "ZeroDivisionError" in problems_of(cfgutil.load, cls, {"x": 0})[""]
    child = dataclasses.make_dataclass("Child", [], bases=(cls,))
    assert cfgutil.load(cls, {"_type_": "Child", "x": 1}) == child(1)


@dataclass
class Doubling:
    lr: float = 1.0
    seed: int = 0
    opt: Opt = field(default_factory=Opt)
    other: Wide = field(default_factory=Wide)

    def __post_init__(self):
        self.lr *= 2
        self.opt.wd += 1
        self.opt.lr = self.seed


def test_a_field_that_post_init_always_alters_is_not_altered_twice():
    changes = {"seed": 5, "other.w": 2}
    assert cfgutil.override(Doubling(), changes) == cfgutil.load(Doubling, changes)
    assert "alters lr each time" in problems_of(cfgutil.override, Doubling(lr=3), changes)[""]
    assert cfgutil.override(Doubling(lr=3), {"lr": 4}).lr == 8


def test_an_unchanged_section_does_not_run_post_init_again():
    cls = dataclasses.make_dataclass("C", [("inner", Doubling), ("seed", int, 0)])
    assert cfgutil.override(cls(Doubling()), {"seed": 1}).inner == Doubling()
    assert cfgutil.load(cls, {"inner": Doubling()}).inner == Doubling()


def test_override_shares_nothing_mutable_and_changes_no_input():
    @dataclass
    class Holder:
        train: Train = field(default_factory=Train)
        loose: Any = None

    cfg = Holder(loose={"array": np.zeros(2), "set": {1}, "config": ConfigDict({"a": [1]})})
    source = {"train": {"scales": {"a": 1.0}, "tags": ["x"]}}
    before = copy.deepcopy(source)
    new = cfgutil.override(cfg, source, {"train.tags[0]": "y", "train.scales.b": 2})
    new.train.groups[0].lr = new.train.opt.lr = new.loose["array"][0] = 9
    new.loose["set"].add(2)
    new.loose["config"].a.append(2)
    assert (cfg.train, source) == (Train(), before)
    assert (cfg.loose["array"][0], cfg.loose["set"], cfg.loose["config"].a) == (0, {1}, [1])


def test_a_section_with_a_link_to_its_parent_is_copied():
    cfg = Train()
    cfg.opt.parent = cfg
    new = cfgutil.override(cfg)
    assert new.opt.parent is new


def test_an_instance_as_a_source_is_checked():
    assert cfgutil.load(Train, {"steps": 1}, Train(name="b"), {"amp": False}) == Train(name="b", amp=False)
    assert problems_of(cfgutil.load, Train, Train(opt=Opt(lr="fast"))).keys() == {"opt.lr"}


def test_wrong_arguments_say_what_is_wanted():
    with pytest.raises(TypeError, match="got the class Train; use load"):
        cfgutil.override(Train, {})
    with pytest.raises(TypeError, match=r"expected a mapping.*got a list"):
        cfgutil.load(Train, [1])
    assert "got a NoneType" in problems_of(cfgutil.dataclass_from_config, Train, None)[""]


def test_values_that_hold_themselves_are_refused():
    loop = []
    loop.append(loop)
    assert "hold themselves" in problems_of(cfgutil.load, holding(Any), {"x": loop})[""]


def test_field_references_follow_later_layers_and_the_callers_config_is_untouched():
    config, steps = ConfigDict(), FieldReference(10)
    config.steps, config.opt = steps, ConfigDict({"lr": steps * 2, "wd": steps + 1})
    config.groups = [ConfigDict({"lr": steps * 3})]
    cfg = cfgutil.load(Train, config, {"steps": "1e2", "opt.wd": 7})
    assert (cfg.steps, cfg.opt, cfg.groups) == (100, Opt(200, 7), [Opt(300)])
    assert (config.steps, config.opt.lr) == (10, 20)
    assert cfgutil.load(Train, config, {"name": "b"}).opt == Opt(20, 11)
    assert problems_of(cfgutil.load, Train, config, {"steps": "x"}).keys() == {"steps"}


def test_field_references_do_not_bring_back_what_a_later_layer_has_replaced():
    config, steps = ConfigDict(), FieldReference(10)
    config.steps, config.scales = steps, ConfigDict({"a": steps * 2})
    config.extra, config.groups = ConfigDict({"lr": steps * 3}), [ConfigDict({"lr": steps * 4})]
    cfg = cfgutil.load(Train, config, {"steps": 5, "scales": {"b": 1}, "extra": None, "groups": []})
    assert cfg == Train(steps=5, scales={"b": 1}, extra=None, groups=[])


def test_a_field_reference_that_cannot_be_computed_is_a_problem():
    config = ConfigDict({"steps": FieldReference(1)})
    config.clip = 1 / config.get_ref("steps").to_float()
    assert "division by zero" in problems_of(cfgutil.load, Train, config, {"steps": 0})["clip"]


@dataclass
class Legacy:
    lr: float = 0.1
    size: int = 1

    @classmethod
    def from_dict(cls, given):
        CALLS.append(dict(given))
        size = given.get("size", given.get("old_size", 1))
        return cls(given.get("lr", 0.1), {"big": 100}.get(size) or int(size))


CALLS = []


def test_a_nested_class_with_from_dict_is_built_by_it(write):
    cls = holding(Legacy, factory=Legacy)
    CALLS.clear()
    assert cfgutil.load(cls, {"x": {"lr": "1", "size": "big"}}).x == Legacy(1.0, 100)
    assert flags(cls, "x.old_size=3").x == Legacy(size=3)
    assert cfgutil.load(cls, write("x: {lr: 1e-3}")).x == Legacy(1e-3)
    assert cfgutil.override(cls(Legacy(5.0)), {"x.size": "big"}).x == Legacy(5.0, 100)
    assert cfgutil.load(cls) == cls()
    assert CALLS[:2] == [{"lr": 1.0, "size": "big"}, {"old_size": 3}]
    assert CALLS[-2:] == [{"lr": 1e-3}, {"lr": 5.0, "size": "big"}]
    assert "invalid literal" in problems_of(flags, cls, "x.size=huge")["x"]


def test_the_top_level_from_dict_may_call_us():
    @dataclass
    class Own:
        lr: float = 0.1

        @classmethod
        def from_dict(cls, given):
            return cfgutil.dataclass_from_config(cls, given)

    assert Own.from_dict({"lr": "1"}) == Own(1.0)
    assert problems_of(flags, holding(Own), "x.lr=fast") == {"x.lr": "expected a float, got 'fast'"}


def test_a_from_dict_that_was_written_for_json_gets_plain_data():
    @dataclass
    class Nested:
        opts: list[Opt]
        color: Color

        @staticmethod
        def from_dict(given):
            return Nested([Opt(**opt) for opt in given["opts"]], Color[given["color"]])

    assert flags(holding(Nested), "x.opts={lr: 1},", "x.color=red").x == Nested([Opt(1)], Color.RED)


def test_a_tuple_takes_several_changes_in_one_layer():
    assert flags(holding(tuple[int, ...], ()), "x+=1", "x+=2", "x[0]=3", "x[2]=4").x == (3, 2, 4)


def test_a_path_replaces_a_single_value_only_where_the_type_allows_both():
    assert flags(holding(int | dict[str, int], 0), "x.a=1").x == {"a": 1}
    assert problems_of(flags, Train, "scales=junk", "scales.a=1").keys() == {"scales"}


def test_post_init_is_never_skipped_for_an_ordinary_instance():
    @dataclass
    class Converts:
        precision: str = "bf16"
        checkpoint: str | None = None

        def __post_init__(self):
            self.precision = {"bf16": "bfloat16"}[self.precision]

    assert "KeyError" in problems_of(cfgutil.override, Converts(), {"precision": "junk"})[""]


def test_an_omegaconf_config_is_a_source():
    source = OmegaConf.create(
        {"steps": "???", "name": "b", "tags": ["${name}"], "opt": {"lr": "???", "wd": 1}}
    )
    assert cfgutil.load(Train, source) == Train("b", tags=["b"], opt=Opt(wd=1))


def test_flat_keys_load_back_under_any():
    cfg = holding(dict[str, Any], factory=dict)({"layers": [{"n": 1}, {"n": 2}]})
    assert cfgutil.load(type(cfg), cfgutil.to_dict(cfg, flat=True)) == cfg


def test_a_reference_reads_a_source_that_has_every_field(write):
    cls = make_dataclass(
        "C", [("name", str, "a"), ("out", str, ""), ("opt", Opt, field(default_factory=Opt))]
    )
    everything = {"name": "n", "out": "", "opt": {"lr": 0.5, "wd": 0}}
    assert cfgutil.load(cls, everything, write("out: runs/${name}")) == cls("n", "runs/n", Opt(0.5))


def test_a_default_that_stands_in_two_places_is_copied_for_each():
    cfg = cfgutil.load(holding(list[Opt], factory=lambda: [Opt()] * 2))
    cfgutil.update_dataclass(cfg, {"x[0].lr": 1})
    assert cfg.x == [Opt(1), Opt()]
    first, second = cfgutil.load(type(cfg)).x
    assert first is not second


def test_a_field_that_hides_a_slot_of_its_base_is_copied():
    base = make_dataclass("Base", [("lr", float, 0.1)], slots=True)
    cls = make_dataclass("Sub", [("lr", float, 0.2)], bases=(base,))
    assert cfgutil.load(holding(cls, factory=lambda: cls(5.0))).x.lr == 5


def test_an_instances_dict_stays_a_dict_beside_a_section():
    cls = holding(Opt | dict[str, int], factory=Opt)
    assert [cfgutil.load(cls, cls(entries)).x for entries in ({}, {"lr": 5})] == [{}, {"lr": 5}]


def test_from_dict_may_neither_ignore_a_key_nor_leave_a_value_ill_typed():
    def from_dict(cls, given):
        return cls(**{key: value for key, value in given.items() if key == "lr"})

    fields = [("lr", float, 0.1), ("wd", float, 0.0)]
    cls = holding(make_dataclass("Own", fields, namespace={"from_dict": classmethod(from_dict)}))
    assert flags(cls, "x.lr=2").x.lr == 2
    assert problems_of(flags, cls, "x.lr=abc") == {"x.lr": "expected a float, got 'abc'"}
    assert problems_of(flags, cls, "x.lrr=5") == {"x.lrr": "unknown key; did you mean x.lr?"}
    assert "is ignored by Own.from_dict" in problems_of(flags, cls, "x.wd=5")["x.wd"]


def test_what_from_dict_only_passes_on_is_still_checked():
    class Sizes(TypedDict, total=False):
        width: int

    namespace = {"from_dict": classmethod(lambda cls, given: cls(**given))}
    cls = holding(make_dataclass("Own", [("sizes", Sizes)], namespace=namespace))
    assert flags(cls, "x.sizes.width=2").x.sizes == {"width": 2}
    assert "did you mean x.sizes.width" in problems_of(flags, cls, "x.sizes.widht=2")["x.sizes.widht"]
    assert "expected an int" in problems_of(flags, cls, "x.sizes.width=wide")["x.sizes.width"]


def test_from_dict_gets_what_does_not_fit_as_it_was_given():
    def from_dict(cls, given):
        others = [Sgd() if each["name"] == "sgd" else Opt() for each in given["others"]]
        return cls(Opt(given["opt"]["lr"], given["opt"]["decay"]), others)

    fields = [("opt", Opt), ("others", list[Opt | Sgd])]
    cls = holding(make_dataclass("Own", fields, namespace={"from_dict": classmethod(from_dict)}))
    cfg = cfgutil.load(cls, {"x": {"opt": {"lr": 1, "decay": 2}, "others": [{"name": "sgd"}]}})
    assert (cfg.x.opt, cfg.x.others) == (Opt(1, 2), [Sgd()])


def test_a_named_tuple_in_a_union_leaves_the_other_members_their_values(write):
    point = collections.namedtuple("Point", "x y", defaults=[2])
    assert flags(holding(point | int), "x=3").x == 3
    assert flags(holding(point | str), "x=a,b").x == "a,b"
    assert cfgutil.load(holding(point | list[int]), write("x: [1]")).x == [1]


def test_a_whole_number_that_equals_a_factorys_float_stays_whole():
    @dataclass
    class Keep:
        share: int | float = field(default_factory=lambda: 1.0)
        seed: int = 0

        def __post_init__(self):
            pass

    assert type(cfgutil.override(Keep(share=1), {"seed": 1}).share) is int


@pytest.mark.parametrize(
    ("annotation", "old", "path", "expected"),
    [
        (dict[str, int] | dict[str, dict[str, int]], {"k": {"a": 1}}, "x.k.b", {"k": {"a": 1, "b": 2}}),
        (list[int] | list[dict[str, int]], [{"a": 1}], "x.0.b", [{"a": 1, "b": 2}]),
        (list[int] | list[list[int]], [[0, 1]], "x.0.1", [[0, 2]]),
        (list[Opt] | dict[int, Sgd], [Opt(wd=1)], "x.0.lr", [Opt(2, 1)]),
        (list[Sgd] | dict[int, Opt], {0: Opt(wd=1)}, "x.0.lr", {0: Opt(2, 1)}),
        (list[int] | dict[int, Opt], [1, 1], "x.0", [2, 1]),
        (list[Opt] | dict[int, int], {0: 1, 1: 1}, "x.0", {0: 2, 1: 1}),
    ],
)
def test_a_path_into_a_union_of_containers_keeps_the_other_parts(annotation, old, path, expected):
    assert flags(holding(annotation, factory=lambda: old), f"{path}=2").x == expected
    assert cfgutil.load(holding(annotation), {"x": old}, {path: 2}).x == expected


@pytest.mark.parametrize("other", [None, Opt])
@pytest.mark.parametrize("setting", ["x.0=name", "x.0._type_=Opt", "x.0.lr=1"])
def test_what_suits_only_the_dict_of_a_union_is_a_problem_for_its_list(other, setting):
    cls = holding(list[int] | dict[int, Opt] | other, factory=lambda: [1])
    assert problems_of(flags, cls, setting)


@dataclass(frozen=True)
class Probe:
    layer: int = 0


def test_a_set_of_sections_is_read_from_a_list(tmp_path):
    cls = holding(frozenset[Probe], frozenset())
    cfg = cfgutil.load(cls, {"x": [Probe(1), {"layer": "2"}]})
    assert cfg.x == {Probe(1), Probe(2)}
    cfgutil.save(cfg, tmp_path / "c.yaml")
    assert cfgutil.load(cls, tmp_path / "c.yaml") == cfgutil.load(cls, cfg) == cfg


class Span(NamedTuple):
    start: int = 0
    stop: int = 1


def test_a_list_of_references_is_resolved_where_it_could_also_be_a_named_tuple():
    cls = make_dataclass("C", [("x", Span | list[Span]), ("y", Span, Span(2, 3))])
    assert flags(cls, "x=['${y}']").x == [Span(2, 3)]


class Stage(pydantic.BaseModel):
    steps: int = 1


class Pause(pydantic.BaseModel):
    seconds: int = 1


def test_an_unknown_key_is_a_problem_even_if_the_rest_equals_the_default():
    cls = holding(list[Stage], factory=lambda: [Stage()])
    assert problems_of(flags, cls, "x[0].stesp=2").keys() == {"x[0].stesp"}
    assert problems_of(cfgutil.load, cls, {"x": [{"stesp": 2}]}).keys() == {"x[0].stesp"}


@pytest.mark.parametrize(
    ("given", "path"),
    [({"_type_": "Puase"}, "x._type_"), ({"secnods": 2}, "x"), ({"steps": 2, "seconds": 2}, "x")],
)
def test_pydantic_may_not_choose_a_class_by_ignoring_a_tag_or_a_key(given, path):
    cls = pydantic.create_model("C", x=(Stage | Pause | None, None))
    assert problems_of(cfgutil.load, cls, {"x": given}).keys() == {path}


@pytest.mark.parametrize(
    ("annotation", "convert", "path"),
    [(Stage, lambda steps: {"steps": steps}, "x.steps"), (list[int], lambda item: [item], "x.0")],
)
def test_a_change_to_part_of_what_only_a_validator_reads_is_not_lost(annotation, convert, path):
    cls = pydantic.create_model("C", x=(Annotated[annotation, pydantic.BeforeValidator(convert)], ...))
    assert cfgutil.load(cls, {"x": 5}) == cls(x=5)
    assert problems_of(cfgutil.load, cls, {"x": 5}, {path: 2}).keys() == {"x"}


def test_a_later_key_is_not_lost_where_only_pydantic_could_choose_the_class():
    twin = make_dataclass("Twin", [("layer", int, 0)])
    cls = pydantic.create_model("C", x=(Probe | twin | None, None))
    assert "choose one" in problems_of(cfgutil.load, cls, {"x.layer": 1}, {"x.layer": 2})["x"]


def test_a_mistake_under_a_later_path_keeps_its_origin():
    with pytest.raises(cfgutil.ConfigError) as caught:
        flags(Train, "opt=adma", "opt.lr=1")
    assert [(each.path, each.source) for each in caught.value.problems] == [("opt", "--config.opt")]


def test_a_path_starts_a_list_or_dict_that_a_file_has_left_empty(write):
    cfg = cfgutil.load(Train, write("tags:\nscales: null"), {"tags.0": "b", "scales.a": 2})
    assert (cfg.tags, cfg.scales) == (["b"], {"a": 2})


T = TypeVar("T")


@dataclass
class Box(Generic[T]):
    item: T


class Aliased(pydantic.BaseModel, frozen=True):
    width: int = pydantic.Field(4, alias="W")


@pytest.mark.parametrize(
    ("annotation", "given", "expected"),
    [
        (Box[Aliased], {"item": {"width": 1}}, Box(Aliased(W=1))),
        (frozenset[Aliased], [{"width": 1}], {Aliased(W=1)}),
        (collections.deque[Aliased], [{"width": 1}], collections.deque([Aliased(W=1)])),
        (dict[str, Aliased], collections.OrderedDict(a={"width": 1}), {"a": Aliased(W=1)}),
    ],
)
def test_a_model_gets_its_values_whatever_holds_it_in_another_model(annotation, given, expected):
    assert cfgutil.load(pydantic.create_model("C", x=(annotation, ...)), {"x": given}).x == expected


def test_a_misspelt_key_of_a_configdict_in_a_model_is_a_problem():
    default = pydantic.Field(default_factory=lambda: ConfigDict({"width": 1}))
    cls = pydantic.create_model("C", __config__={"arbitrary_types_allowed": True}, x=(ConfigDict, default))
    assert "did you mean width" in problems_of(flags, cls, "x.widht=2")["x.widht"]


ONE, OTHER = (make_dataclass(name, [("x", int)]) for name in ("One", "Other"))


@pytest.mark.parametrize(
    ("annotation", "own", "inherited", "flag", "expected"),
    [
        (list[str], ["own"], ["a"], "+=b", ["a", "b"]),
        (dict[str, int], {"own": 0}, {"a": 1}, ".b=2", {"a": 1, "b": 2}),
        (ONE | OTHER, ONE(1), OTHER(1), ".x=5", OTHER(5)),
        (Any, True, "text", "=no", "no"),
    ],
)
def test_a_change_to_a_section_s_only_field_starts_from_that_section_s_default(
    annotation, own, inherited, flag, expected
):
    section = holding(annotation, factory=lambda: own)
    cls = holding(section, factory=lambda: section(inherited))
    assert cfgutil.parse_args(cls, [f"--config.x.x{flag}"]).x.x == expected


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("annotation", "key"), [(list[Opt | Sgd], 0), (dict[str, Opt | Sgd], "a")])
def test_a_section_in_a_list_or_dict_takes_its_class_and_its_keys_in_any_order(annotation, key, order):
    cls = holding(annotation, factory=lambda: {key: Opt()} if key else [Opt()])
    argv = [f"--config.x.{key}=Sgd", f"--config.x.{key}.momentum=0.5"][::order]
    assert cfgutil.parse_args(cls, argv).x[key] == Sgd(0.5)
    assert problems_of(cfgutil.parse_args, cls, [f"--config.x.{key}.lr=1", f"--config.x.{key}=Sgd"][::order])
