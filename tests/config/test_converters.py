"""The functions that trainers know from the util module they copy around."""

import copy
import dataclasses
import functools
import pickle
import typing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
from absl import flags as absl_flags
from ml_collections import ConfigDict, config_flags

import cfgutil
from tests.config.shapes import Color, Opt, Sgd, Train, assert_same, holding, problems_of


def round_trip(cfg):
    return cfgutil.dataclass_from_config(type(cfg), cfgutil.config_from_dataclass(cfg))


def test_a_class_gives_its_defaults_and_an_instance_its_values():
    config = cfgutil.config_from_dataclass(Train)
    assert isinstance(config.opt, ConfigDict)
    assert (config.tags, config.opt.lr, config.groups[1].lr) == (["a"], 0.1, 0.2)
    assert cfgutil.config_from_dataclass(Train(steps=3)).steps == 3
    assert cfgutil.config_from_dataclass(holding(float, 0.1, slots=True)).x == 0.1


def test_the_configdict_shares_nothing_mutable():
    cfg = Train()
    config = cfgutil.config_from_dataclass(cfg)
    config.tags.append("b")
    config.scales.embed = config.groups[0].lr = 5.0
    assert cfg == Train()


def test_required_and_none_fields_are_typed_placeholders():
    assert cfgutil.config_from_dataclass(holding(int)).get_type("x") is int
    assert cfgutil.config_from_dataclass(Train(clip=None)).get_type("clip") is float
    config = cfgutil.config_from_dataclass(holding(int))
    assert problems_of(cfgutil.dataclass_from_config, holding(int), config) == {
        "x": "is missing; give an int"
    }


def test_a_none_section_is_left_out_only_where_that_is_its_default():
    cls = holding(Opt | None, factory=Opt)
    assert "extra" not in cfgutil.config_from_dataclass(Train)
    assert cfgutil.config_from_dataclass(cls(None)).to_dict() == {"x": None}
    outer = holding(Train, factory=lambda: Train(extra=Opt()))
    assert round_trip(outer(Train())) == outer(Train())


def test_defaults_to_none_makes_every_leaf_a_placeholder():
    config = cfgutil.config_from_dataclass(Train, defaults_to_none=True)
    assert config.extra.to_dict() == config.opt.to_dict() == {"lr": None, "wd": None}
    assert (config.extra.get_type("lr"), config.tags, config.scales) == (float, None, None)


@pytest.mark.parametrize(
    "cfg",
    [
        dataclasses.make_dataclass("C", [("items", int), ("keys", Opt), ("lock", str)])(1, Opt(), "a"),
        holding(dict[str, int])({"a.b": 1, "items": 2}),
        holding(dict[str, int | None] | None)({"a": None}),
        holding(dict[int | str, dict[int | str, int]])({1: {1: 2, "a": 3}, "a": {}}),
        holding(dict[str, dict[int | str, int]])({"a": {1: 2, "a": 3}}),
        holding(Any)({Color.RED: [{"a.b": (1,)}], 2.5: None}),
        holding(Opt | Sgd)(Sgd()),
        holding(str)("???"),
    ],
)
def test_awkward_values_survive_the_round_trip(cfg):
    assert round_trip(cfg) == cfg


def test_a_configdict_with_dotted_keys_can_be_copied_and_pickled():
    cfg = Train(scales={"a.b": 1.0})
    config = cfgutil.config_from_dataclass(cfg)
    for twin in (copy.deepcopy(config), pickle.loads(pickle.dumps(config))):
        assert cfgutil.dataclass_from_config(Train, twin) == cfg


def test_an_optional_section_of_nones_survives_the_round_trip():
    inner = holding(int | None, None)
    cfg = holding(inner | None, None)(inner())
    assert round_trip(cfg) == cfg


def test_stock_config_flags_parse_by_the_annotation():
    @dataclass
    class Stock:
        steps: int
        wd: float = 0
        clip: float | None = None
        out: Path = Path("runs")
        cache: Path | None = None
        color: Color = Color.RED
        betas: tuple[float, float] = (0.9, 0.95)
        sizes: list[int] | None = None
        groups: list[Opt] = field(default_factory=lambda: [Opt()])

    settings = "steps=3 wd=0.1 clip=2 out=a/b cache=c color=GREEN betas=(1,2) sizes=[4] groups[0].lr=5"
    argv, values = ["p", *(f"--config.{each}" for each in settings.split())], absl_flags.FlagValues()
    config = cfgutil.config_from_dataclass(Stock)
    holder = config_flags.DEFINE_config_dict("config", config, flag_values=values, sys_argv=argv)
    values(argv)
    expected = Stock(3, 0.1, 2.0, Path("a/b"), Path("c"), Color.GREEN, (1.0, 2.0), [4], [Opt(5.0)])
    assert_same(cfgutil.dataclass_from_config(Stock, holder.value), expected)


def test_an_update_skips_none_merges_dicts_and_creates_sections():
    cfg = Train(steps=3)
    opt, groups = cfg.opt, cfg.groups
    updates = {
        "steps": None,
        "clip": None,
        "opt": {"lr": "1"},
        "scales": {"b": 2},
        "extra": {"wd": 1, "lr": None},
    }
    assert cfgutil.update_dataclass(cfg, updates) is None
    assert cfg == Train(steps=3, opt=Opt(1.0), scales={"embed": 1, "b": 2}, extra=Opt(wd=1))
    assert cfg.opt is opt
    assert cfg.groups is groups


def test_all_none_flags_change_nothing_but_what_they_give():
    cfg, config = Train(steps=3), cfgutil.config_from_dataclass(Train, defaults_to_none=True)
    config.opt.lr = 2.0
    cfgutil.update_dataclass(cfg, config)
    assert cfg == Train(steps=3, opt=Opt(2.0))


def test_a_failed_update_leaves_its_object_untouched():
    cfg = Train()
    problems_of(cfgutil.update_dataclass, cfg, {"steps": 5, "opt.lr": 2, "scales.b": 1, "amp": "x"})
    assert cfg == Train()


def test_a_frozen_section_is_replaced_and_a_frozen_object_refused():
    frozen = holding(int, 1, frozen=True)
    cfg = holding(frozen, frozen())()
    old = cfg.x
    cfgutil.update_dataclass(cfg, {"x": {"x": 2}})
    assert (cfg.x.x, old.x) == (2, 1)
    assert "cfgutil.override" in problems_of(cfgutil.update_dataclass, old, {"x": 2})[""]


def test_an_update_forgets_what_was_cached_from_the_old_values():
    @dataclass
    class Cached:
        n: int = 1

        @functools.cached_property
        def double(self):
            return 2 * self.n

    cfg = Cached()
    assert cfg.double == 2
    cfgutil.update_dataclass(cfg, {"n": 5})
    assert cfg.double == 10


@dataclass
class Choking:
    n: int = 1
    opt: Opt = field(default_factory=Opt)
    extra: Opt | None = None
    twice: int = field(init=False)

    def __post_init__(self):
        self.twice = self.n * 2


def test_a_blank_instance_can_be_filled_in_and_laid_over_a_config():
    blank = cfgutil.dataclass_with_none(Choking)
    assert dataclasses.asdict(blank) == {
        "n": None,
        "opt": {"lr": None, "wd": None},
        "extra": None,
        "twice": None,
    }
    cfgutil.update_dataclass(blank, {"opt.lr": 2})
    cfg = Choking(3, Opt(wd=1))
    cfgutil.update_dataclass(cfg, blank)
    assert cfg == Choking(3, Opt(2, 1))


def test_a_blank_instance_of_optional_fields_can_be_updated():
    @dataclass
    class Optionals:
        a: int | None = 1
        b: int | None = 1

        def __post_init__(self):
            self.a + self.b

    blank = cfgutil.dataclass_with_none(Optionals)
    cfgutil.update_dataclass(blank, {"a": 2})
    assert (blank.a, blank.b) == (2, None)


def adam(params, lr: float = 1, betas=(0.9, 0.99), loose=None, *, clip: "float | None" = None, mask=None): ...


def test_function_args_follow_mlxus_precedence():
    config = cfgutil.function_args_to_config(
        adam, {"mask": str, "loose": int}, exclude_args=["betas"], override_args={"betas": 1, "loose": 5}
    )
    assert_same(config.to_dict(), {"clip": None, "loose": 5, "lr": 1.0, "mask": None})
    assert (config.get_type("clip"), config.get_type("mask")) == (float, str)


def test_function_args_of_classes_and_partials():
    class Model:
        def __init__(self, rng, width: int = 8, drop: "float | None" = None): ...

    assert cfgutil.function_args_to_config(Model).get_type("drop") is float
    assert cfgutil.function_args_to_config(functools.partial(Model, 0, width=4)).width == 4
    config = cfgutil.function_args_to_config(functools.partial(Train, steps=3))
    assert Train(**config.to_dict()) == Train(steps=3)
    assert not cfgutil.function_args_to_config(lambda x: x)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (int | None, int),
        (typing.Optional[list[int]], list[int]),  # noqa: UP045
        (int | str | None, int | str),
        (int | str, int | str),
        (list[int | None], list[int | None]),
        ("int", "int"),
    ],
)
def test_get_maybe_optional_type(given, expected):
    assert cfgutil.get_maybe_optional_type(given) == expected


def test_compute_hash_is_sha256_of_utf8():
    assert cfgutil.compute_hash("é") == "4a99557e4033c3539de2eb65472017cad5f9557f7a0625a09f1c3f6e2ba69c4c"


@pytest.mark.parametrize("kind", [dict, ConfigDict])
def test_pop_metadata_works_in_place(kind):
    data = kind({"x": 1, "metadata": 2, "metadata_id": 3, "my_metadata": 4})
    rest, meta = cfgutil.pop_metadata(data)
    assert rest is data
    assert (sorted(data), meta) == (["my_metadata", "x"], {"metadata": 2, "metadata_id": 3})


@pytest.mark.parametrize("options", [{}, {"slots": True}])
def test_a_blank_instance_that_is_filled_in_whole_is_a_config(options):
    cls = holding(dict[str, int], namespace={"__post_init__": lambda self: self.x.update(seen=1)}, **options)
    blank = cfgutil.dataclass_with_none(cls)
    cfgutil.update_dataclass(blank, {"x": {}})
    assert blank.x == {"seen": 1}
