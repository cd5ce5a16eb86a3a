"""A `ConfigDict` field keeps the checks and the links of ml_collections."""

from dataclasses import dataclass, field
from pathlib import Path

import pytest
from ml_collections import ConfigDict, FrozenConfigDict, config_dict

import cfgutil
from tests.config.shapes import Opt, assert_same, flags, holding, problems_of, warned


def model():
    config = ConfigDict({"width": 8, "lr": 0.5, "name": "a", "bias": True, "size": (4, 4), "tags": ["a"]})
    config.out, config.anything, config.depth = Path("a"), None, config_dict.placeholder(int)
    config.head = {"heads": 2}
    config.blocks = [ConfigDict({"kernel": 3}), {"kernel": 5}]
    return config


@pytest.fixture(params=["default", "source"])
def change(request):
    """Applies flags to the model, which is the field's default or comes from an earlier source."""
    cls = holding(ConfigDict, factory=model if request.param == "default" else ConfigDict)
    base = cls if request.param == "default" else cfgutil.load(cls, {"x": model()})
    return lambda *settings: flags(base, *(f"x.{setting}" for setting in settings)).x


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("width", "1_000", 1000),
        ("width", "1e4", 10_000),
        ("width", "None", None),
        ("lr", "2", 2.0),
        ("name", "1.10", "1.10"),
        ("name", "[x]", "[x]"),
        ("name", "no", "no"),
        ("name", '"3"', "3"),
        ("bias", "0", False),
        ("size", "8,8", (8, 8)),
        ("size", "(None, 512)", (None, 512)),
        ("size", "8", (8,)),
        ("tags", "1.10,b", ["1.10", "b"]),
        ("out", "b", Path("b")),
        ("anything", "[1]", [1]),
    ],
)
def test_a_flag_is_read_as_the_type_of_the_value_that_it_replaces(change, key, text, expected):
    assert_same(change(f"{key}={text}")[key], expected)


@pytest.mark.parametrize(
    "setting", ["width=1O", "lr=fast", "head.heads=true", "size=8,1O", "blocks[1].kernel=x"]
)
def test_text_that_is_no_number_is_an_error(change, setting):
    [(path, message)] = problems_of(change, setting).items()
    assert path.startswith(f"x.{setting.partition('=')[0]}")
    assert message.startswith("expected a")


@pytest.mark.parametrize("setting", ["width=1.5", 'width="auto"', "bias=maybe", "head=3"])
def test_any_other_change_of_type_is_an_error(change, setting):
    assert problems_of(change, setting)[f"x.{setting.partition('=')[0]}"].startswith("expected ")


def test_a_new_key_is_an_error_unless_the_configdict_is_empty(change):
    assert problems_of(change, "widht=16") == {"x.widht": "is no key of this ConfigDict; did you mean width?"}
    assert problems_of(change, "head.haeds=1").keys() == {"x.head.haeds"}
    empty = holding(ConfigDict, factory=ConfigDict)
    assert flags(empty, "x.a=1", "x.b.c=2", "x.b.d=3").x.to_dict() == {"a": 1, "b": {"c": 2, "d": 3}}
    assert cfgutil.load(empty, {"x.a": 1}, {"x.b": 2}).x.to_dict() == {"a": 1, "b": 2}
    lenient, _ = warned(cfgutil.load, holding(ConfigDict, factory=model), {"x.widht": 1}, strict=False)
    assert "widht" not in lenient.x


def test_what_is_in_a_list_keeps_its_class(change):
    for result in (change(), change("blocks[0].kernel=1", "blocks[1].kernel=1")):
        assert list(map(type, result.blocks)) == [ConfigDict, dict]


def test_files_and_python_are_checked_as_flags_are(write):
    cls = holding(ConfigDict)
    base = write("x: {width: 8, name: a}", "base.yaml")
    assert cfgutil.load(cls, base, write("x.name: '1.10'")).x.name == "1.10"
    assert problems_of(cfgutil.load, cls, base, {"x.width": "1O"}).keys() == {"x.width"}
    assert "expected a str" in problems_of(cfgutil.load, cls, base, {"x.name": 3})["x.name"]
    assert problems_of(cfgutil.load, cls, {"x": model()}, {"x.depth": "deep"}).keys() == {"x.depth"}
    assert cfgutil.load(cls, base, {"x": {"other": 1}}).x.to_dict() == {"other": 1}


@pytest.mark.parametrize("text", ["false", "8", "1.10", "no"])
def test_what_replaces_a_str_in_a_file_is_text(write, text):
    assert cfgutil.load(holding(ConfigDict, factory=model), write(f"x.name: {text}")).x.name == text


def linked():
    config = ConfigDict({"encoder": {"width": 8}, "tied": {"width": 8}})
    config.decoder = config.get_ref("encoder")
    config.twin = config.tied
    config.hidden = config.encoder.get_ref("width") * 4
    return config


def test_the_links_in_a_default_follow_and_the_default_is_untouched():
    original = linked().lock()
    result = flags(holding(ConfigDict, factory=lambda: original), "x.encoder.width=16", "x.tied.width=2").x
    assert (result.decoder.width, result.hidden, result.twin.width, result.is_locked) == (16, 64, 2, True)
    assert original.to_dict() == linked().to_dict()
    frozen = holding(FrozenConfigDict, FrozenConfigDict({"a": {"b": 1}}))
    assert flags(frozen, "x.a.b=2").x == FrozenConfigDict({"a": {"b": 2}})


def test_the_links_in_a_source_follow_and_the_source_is_untouched():
    source = ConfigDict({"x": linked()})
    result = cfgutil.load(holding(ConfigDict), source, {"x.decoder.width": 16, "x.twin.width": 2}).x
    assert (result.encoder.width, result.hidden, result.tied.width) == (16, 64, 2)
    assert source.x.to_dict() == linked().to_dict()


@pytest.mark.parametrize("link", [lambda config: config.get_ref("a"), lambda config: config.a])
def test_links_between_sections_follow_too(link):
    @dataclass
    class Two:
        a: Opt = field(default_factory=Opt)
        b: Opt = field(default_factory=Opt)

    source = ConfigDict({"a": {"lr": 0.5}})
    source.b = link(source)
    assert cfgutil.load(Two, source, {"a.lr": 1}) == Two(Opt(1), Opt(1))
    assert cfgutil.load(Two, source, {"b.wd": 1}) == Two(Opt(0.5, 1), Opt(0.5, 1))
    assert cfgutil.load(Two, source, {"a.lr": 1, "b.lr": 2}) == Two(Opt(1), Opt(2))
