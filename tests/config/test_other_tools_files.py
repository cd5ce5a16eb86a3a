"""Files as they are written for Hydra, draccus, docker-compose and ml_collections."""

import sys
from dataclasses import dataclass, field

import pytest

import cfgutil
from tests.config.shapes import Opt, Train, flags, holding, problems_of, warned


@dataclass
class Url:
    urls: list[str] = field(default_factory=list)
    cache: str = ""


@dataclass
class Hf:
    id: str = ""
    cache: str = ""


@dataclass
class Streamed(Hf):
    buffer: int = 0


DATA = holding(Url | Hf, factory=Url)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("x: {id: a}", "c.yaml"),
        ("x.id: a", "c.yaml"),
        ("def get_config(): return {'x': {'id': 'a'}}", "c.py"),
    ],
)
def test_a_files_keys_choose_the_most_basic_class_that_fits(text, name, write):
    assert cfgutil.load(DATA, write(text, name), {"x.cache": "c"}).x == Hf("a", "c")


def test_the_keys_choose_alike_from_any_source_and_a_flag_is_told(write):
    cfg, message = warned(flags, DATA, "x.id=a")
    assert cfg == cfgutil.load(DATA, {"x": {"id": "a"}}) == cfgutil.override(DATA(), write("x: {id: a}"))
    assert message == "x: is taken for Hf, since only that has these keys; name the class too (--config.x.id)"


def test_keys_choose_among_subclasses_and_where_there_is_no_default(write):
    assert cfgutil.load(DATA, write("x: {id: a, buffer: 1}")).x == Streamed("a", "", 1)
    assert cfgutil.load(holding(list[Url | Hf]), write("x: [{id: a}]")).x == [Hf("a")]
    assert cfgutil.load(DATA, write("x: {cache: c}")).x == Url(cache="c")


def test_keys_never_choose_otherwise(write):
    file = write("x: {id: a}")
    assert "x.id" in problems_of(cfgutil.override, DATA(Url(cache="c")), file)
    assert "x.id" in problems_of(cfgutil.load, DATA, {"x.cache": "c"}, file)
    assert "x.id" in problems_of(cfgutil.load, DATA, write("x: {_type_: Url, id: a}", "tagged.yaml"))
    assert "x.id" in problems_of(cfgutil.load, DATA, write("x: {id: a, urls: []}", "mixed.yaml"))
    assert warned(cfgutil.load, DATA, file, strict=False)[0].x == Url()


@pytest.mark.parametrize("entry", [Url, str])
def test_beside_a_dict_a_mapping_is_the_class_if_the_dict_cannot_hold_it(entry, write):
    cls = holding(Url | dict[str, entry], factory=dict)
    assert (
        cfgutil.load(cls, write("x: {urls: [u]}")).x == cfgutil.load(cls, {"x.urls": ["u"]}).x == Url(["u"])
    )
    value = {"urls": ["u"]} if entry is Url else "u"
    assert cfgutil.load(cls, {"x": {"cache": value}}).x == {"cache": Url(["u"]) if entry is Url else "u"}


def test_a_hydra_target_is_a_tag_and_imports_nothing(write):
    assert cfgutil.load(DATA, write("x: {_target_: lab.data.Hf, id: a}")).x == Hf("a")
    assert cfgutil.load(Train, write("opt: {_target_: lab.Opt, lr: 1}")).opt == Opt(1)
    problems = problems_of(cfgutil.load, DATA, write("x: {_target_: this.d}"))
    assert problems == {"x._target_": "_target_ imports nothing here; it must end in Url or Hf or Streamed"}
    assert "this" not in sys.modules


def test_a_target_chooses_the_class_that_builds_it(write):
    def cosine(peak: float = 1.0): ...

    class Schedule(cfgutil.Builds, target=cosine): ...

    cls = holding(Url | Schedule, factory=Url)
    assert cfgutil.load(cls, write("x: {_target_: lab.cosine, peak: 2}")).x == Schedule(peak=2)


def test_a_target_that_classes_declare_chooses_among_them(write):
    @dataclass
    class AdamConfig:
        _target_: str = "optax.adam"

    @dataclass
    class LionConfig:
        _target_: str = "optax.lion"

    cls = holding(AdamConfig | LionConfig, factory=AdamConfig)
    assert cfgutil.load(cls, write("x: {_target_: optax.lion}")).x == LionConfig()
    assert cfgutil.load(cls, write("x: {_target_: optax.adamw}")).x == AdamConfig("optax.adamw")


@pytest.mark.parametrize("key", ["x-shared", ".shared", "_opt"])
def test_a_key_that_only_holds_anchors_is_no_mistake(key, write):
    assert cfgutil.load(Train, write(f"{key}: &a {{lr: 1}}\nopt: *a")).opt == Opt(1)
    assert cfgutil.load(Train, write(f"{key}: [&a {{lr: 1}}]\nopt: {{<<: *a, wd: 2}}")).opt == Opt(1, 2)
    assert problems_of(cfgutil.load, Train, write(f"{key}: &a {{lr: 1}}"))


def test_an_anchor_hides_no_typo(write):
    assert (
        "call it x-common" in problems_of(cfgutil.load, Train, write("common: &a {lr: 1}\nopt: *a"))["common"]
    )
    assert (
        "did you mean extra" in problems_of(cfgutil.load, Train, write("extar: &a {lr: 1}\nopt: *a"))["extar"]
    )


@pytest.mark.parametrize("statement", ["import base", "from . import base"])
def test_a_python_file_imports_the_sibling_in_its_own_folder(statement, write):
    path = list(sys.path)
    for folder, steps in (("one", 1), ("two", 2)):
        write(f"def get_config(): return {{'steps': {steps}}}", f"{folder}/base.py")
        big = write(f"{statement}\ndef get_config(): return base.get_config()", f"{folder}/big.py")
        assert cfgutil.load(Train, big).steps == steps
    assert sys.path == path


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="tomllib reads TOML 1.1")
@pytest.mark.parametrize("text", ["opt = {\n lr = 1\n}", "opt = {lr = 1,}", 'name = "\\e"', "name = 12:30"])
def test_newer_toml_is_told_which_version_is_read(text, write):
    assert "TOML 1.0 is read" in problems_of(cfgutil.load, Train, write(text, "c.toml"))[""]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_each_unicode_encoding_is_read(encoding, write):
    assert cfgutil.load(Train, write("name: é\r\n".encode(encoding))).name == "é"
