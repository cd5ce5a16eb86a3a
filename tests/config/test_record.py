"""`to_dict`, `save`, `to_args`, `diff`, `explain`, `fingerprint` and `json_schema`."""

import dataclasses
import datetime
import hashlib
import json
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import annotated_types
import jsonschema
import pytest
import yaml
from ml_collections import ConfigDict

import cfgutil
from cfgutil._config.export.compare import Record, Today
from cfgutil._config.export.save import to_yaml
from tests.config import postponed
from tests.config.shapes import Color, Opt, Sgd, Train, assert_same, holding, problems_of
from tests.scripts import run_script

FORMATS = Path(__file__).parents[1] / "formats"


@dataclass
class Everything:
    """One of each kind."""

    lr: Annotated[float, annotated_types.Gt(0), cfgutil.Renamed("rate")] = 1e-5
    """Peak learning rate."""
    whole: float = 2.0
    endless: float = math.inf
    text: str = "é ${x} \n"
    marker: str = "plain"
    betas: tuple[float, float] = (0.9, 0.95)
    out: Path = Path("runs/a")
    color: Color = Color.RED
    mode: Literal["no", "yes"] = "no"
    none: int | None = None
    day: datetime.date = datetime.date(2030, 1, 31)
    seeds: frozenset[int] = frozenset({10, 2})
    weights: dict[int, float] = field(default_factory=lambda: {2: 0.5, 10: 1.0})
    optim: Opt | Sgd = field(default_factory=Sgd)
    groups: list[Opt] = field(default_factory=lambda: [Opt()])
    loose: Any = field(default_factory=lambda: {"a.b": [True, "1"]})
    token: Annotated[str, cfgutil.Secret] = "hunter2"


SAMPLE = Everything(marker="???")
CANONICAL = (
    '{"betas":[0.9,0.95],"color":"RED","day":"2030-01-31","endless":Infinity,"groups":[{"lr":0.1,"wd":0}],'
    '"loose":{"a.b":[true,"1"]},"lr":1e-05,"marker":"???","mode":"no","none":null,'
    '"optim":{"_type_":"Sgd","momentum":0.9},"out":"runs/a","seeds":[2,10],"text":"\\u00e9 ${x} \\n",'
    '"weights":{"10":1,"2":0.5},"whole":2}'
)


def test_the_fingerprint_is_pinned_for_good():
    assert cfgutil.fingerprint(SAMPLE) == hashlib.sha256(CANONICAL.encode()).hexdigest()
    assert cfgutil.fingerprint(SAMPLE) == "ad4775b9c69a8c4a221cc9ce177974cc032e36570c0e185b06406a823879b67d"


@pytest.mark.parametrize("name", ["config-1.yaml", "config-1.json"])
def test_a_config_saved_in_format_1_loads(name):
    assert cfgutil.load(Everything, FORMATS / name) == SAMPLE


def test_the_fingerprint_is_of_values_alone():
    assert cfgutil.fingerprint({"a": 1, "b": (2.0,)}) == cfgutil.fingerprint(ConfigDict({"b": [2], "a": 1.0}))
    assert len({cfgutil.fingerprint({"a": value}) for value in (1, True, "1", None, [1], math.nan)}) == 6
    assert cfgutil.fingerprint(
        Train(), exclude=["opt", "groups[1].lr", "scales.x", "extra.lr"]
    ) == cfgutil.fingerprint(Train(opt=Opt(5), groups=[Opt(), Opt(7)]), exclude=["opt", "groups.1.lr"])
    assert cfgutil.fingerprint(Train(steps=1), exclude="steps") == cfgutil.fingerprint(
        Train(), exclude=["steps"]
    )
    assert "did you mean steps?" in problems_of(cfgutil.fingerprint, Train(), exclude=["stpes"])["stpes"]


def test_a_computed_field_may_be_excluded_and_a_malformed_path_may_not():
    derived = dataclasses.make_dataclass("Derived", [("n", int, field(init=False, default=1))])
    cfg = holding(derived)(derived())
    assert cfgutil.fingerprint(cfg, exclude=["x.n"]) == cfgutil.fingerprint(cfg)
    assert "not a path" in problems_of(cfgutil.fingerprint, cfg, exclude=["x["])["x["]


def test_a_very_long_key_is_saved(write):
    cfg = holding(dict[str, int])({"k" * 2000: 1})
    cfgutil.save(cfg, "c.yaml")
    assert cfgutil.load(type(cfg), "c.yaml") == cfg


def test_a_whole_item_can_be_excluded_from_the_fingerprint():
    first, second = Train(tags=["a", "b"]), Train(tags=["a", "c"])
    assert cfgutil.fingerprint(first, exclude=["tags[1]"]) == cfgutil.fingerprint(second, exclude=["tags[1]"])


@pytest.mark.slow
def test_the_fingerprint_of_a_set_is_the_same_in_every_process(tmp_path):
    script = "import cfgutil; print(cfgutil.fingerprint({'s': {'a', 'b', 'c', 1, None, ('x',)}}))"
    assert len({run_script(tmp_path, script, env={"PYTHONHASHSEED": seed}).stdout for seed in "123"}) == 1


def test_to_dict_is_plain_and_flat_on_request():
    assert json.loads(json.dumps(cfgutil.to_dict(SAMPLE)))["optim"] == {"_type_": "Sgd", "momentum": 0.9}
    cfg = Train(scales={"a.b": 1}, groups=[Opt()])
    flat = cfgutil.to_dict(cfg, flat=True)
    assert flat == {
        "name": "a",
        "steps": 10,
        "amp": True,
        "clip": 1.0,
        "tags": ["a"],
        'scales["a.b"]': 1.0,
        "opt.lr": 0.1,
        "opt.wd": 0.0,
        "extra": None,
        "groups[0].lr": 0.1,
        "groups[0].wd": 0.0,
    }
    assert cfgutil.override(Train(scales={}, groups=[]), flat) == cfg
    assert cfgutil.to_dict(ConfigDict({"a": {"b": (1,), "c": {}}}), flat=True) == {"a.b": [1], "a.c": {}}
    with pytest.raises(TypeError, match="got the class Train"):
        cfgutil.to_dict(Train)


def test_saved_yaml_is_plain_for_any_reader(write):
    cfgutil.save(Everything(text="1.10"), Path("new/folder/c.yaml"))
    assert_same(
        yaml.safe_load(Path("new/folder/c.yaml").read_bytes()), cfgutil.to_dict(Everything(text="1.10"))
    )


def test_a_tuple_in_any_returns_as_a_list_with_the_same_fingerprint(write):
    cfg = holding(Any)({"k": (Path("a"), Color.RED, Opt())})
    for name in ("c.yaml", "c.json"):
        cfgutil.save(cfg, name)
        loaded = cfgutil.load(type(cfg), name)
        assert list(loaded.x.values()) == [["a", "RED", {"_type_": "Opt", "lr": 0.1, "wd": 0.0}]]
        assert cfgutil.fingerprint(loaded) == cfgutil.fingerprint(cfg)


@pytest.mark.slow
def test_a_failed_save_leaves_the_old_file_whole(tmp_path):
    script = """
        import resource, signal, sys, cfgutil
        cfgutil.save({"x": "old"}, "c.yaml")
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        sys.dont_write_bytecode = True  # The limit would cut those files short too.
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        for bad in ("new" * 100, lambda: 0):
            try:
                cfgutil.save({"x": bad}, "c.yaml")
            except (OSError, cfgutil.ConfigError) as error:
                print(type(error).__name__)
    """
    assert run_script(tmp_path, script).stdout.split() == ["OSError", "ConfigError"]
    assert (tmp_path / "c.yaml").read_text() == "x: old\n"
    assert sorted(os.listdir(tmp_path)) == ["c.yaml", "script.py"]
    assert "YAML or JSON" in problems_of(cfgutil.save, Train(), tmp_path / "c.toml")[""]


def test_to_args_gives_only_what_differs():
    cfg = Train("a b", clip=None, amp=False, tags=["x", "1"], extra=Opt(wd=1e-5))
    assert cfgutil.to_args(cfg, "job") == [
        *("--job.name=a b", "--job.amp=false", "--job.clip=None", '--job.tags=[x, "1"]'),
        *("--job.extra=Opt", "--job.extra.wd=1e-05"),
    ]


def test_diff():
    new = Train(steps=3, scales={"b": math.nan}, opt=Opt(wd=0))
    assert cfgutil.diff(new, new) == {}
    assert_same(
        repr(cfgutil.diff(Train, new)),
        repr({"steps": (10, 3), "scales.embed": (1.0, "???"), "scales.b": ("???", math.nan)}),
    )
    assert cfgutil.diff(Train(extra=Opt()), Train()) == {"extra.lr": (0.1, "???"), "extra.wd": (0.0, "???")}
    assert cfgutil.diff({"a": 1, "b": b"x"}, {"a": {"c": 1}, "b": b"y"}) == {
        "a": (1, "???"),
        "b": ("b'x'", "b'y'"),
        "a.c": ("???", 1),
    }
    assert cfgutil.diff(holding(int), holding(int)(3)) == {"x": ("???", 3)}
    assert cfgutil.diff({"a": 1, "b": 1}, {"a": 1.0, "b": True}) == {"b": (1, True)}


def test_explain_gives_every_leaf_its_origin(write):
    name = write("name: ${steps}\ngroups:\n  - lr: 1\nscales:\n  a: 1\n")
    origins = cfgutil.explain(Train, name, {"scales.b": 2, "opt": Opt()})
    assert list(origins) == list(cfgutil.to_dict(cfgutil.load(Train, name, {"scales.b": 2}), flat=True))
    assert {path: origin for path, origin in origins.items() if origin != "default"} == {
        "name": "c.yaml:1",
        "groups[0].lr": "c.yaml:3",
        "scales.a": "c.yaml:5",
        "scales.b": "source 2",
        "opt.lr": "source 2",
        "opt.wd": "source 2",
    }
    assert cfgutil.explain(Everything, write("\noptim: opt"), {"optim.lr": 1})["optim._type_"] == "c.yaml:2"


def test_a_runs_record_has_a_note_of_what_has_no_spelling(write):
    cfg = {
        "fn": lambda: 0,
        "only": {"fn": lambda: 0},
        "items": [1, [lambda: 0]],
        "groups": [{"fn": len, "x": object()}],
    }
    text = to_yaml(cfg)
    assert yaml.safe_load(text) == {
        "_format_": 2,
        "fn": "???",
        "only": {"fn": "???"},
        "items": "???",
        "groups": [{"fn": "builtins.len", "x": "???"}],
        "_left_out_": {
            "fn": "lambda: 0",
            "only.fn": "lambda: 0",
            "items": [1, ["lambda: 0"]],
            "groups[0].x": "object(...)",
        },
    }
    assert changes_since(write(text), cfg) == {}


def changes_since(name, cfg):
    return Record(name, Path(name).read_text(), cfg).changes(Today(cfg))


def test_a_key_that_means_something_else_in_a_file_is_only_noted(write):
    cfg = {"_base_": "gone.yaml", "a": {"_base_": 1}}
    name = write(to_yaml(cfg))
    assert changes_since(name, cfg) == {}
    assert changes_since(name, cfg | {"_base_": "other.yaml"}).keys() == {"_base_"}
    assert problems_of(cfgutil.save, cfg, name).keys() == {"_base_"}


def test_a_new_field_at_its_default_is_no_change(write):
    name = write("name: a\nopt: {lr: 0.1}\ngroups: [{lr: 0.1}, {lr: 0.2}]\ngone: 1")
    assert changes_since(name, Train()) == {"gone": (1, "???")}
    assert changes_since(name, Train(opt=Opt(2, 3))).keys() == {"opt.lr", "opt.wd", "gone"}


def errors_in(data, cls=Everything):
    schema = json.loads(json.dumps(cfgutil.json_schema(cls), allow_nan=False))
    jsonschema.Draft202012Validator.check_schema(schema)
    return list(jsonschema.Draft202012Validator(schema).iter_errors(data))


@pytest.mark.parametrize("name", ["config-1.yaml", "config-1.json"])
def test_a_validator_accepts_saved_configs(name):
    assert errors_in(yaml.safe_load((FORMATS / name).read_bytes().replace(b"Infinity", b"1.0"))) == []


@pytest.mark.parametrize(
    "text",
    [
        "_base_: a.yaml\nrate: 3e-4\noptim.lr: 1",
        "none: ${whole}\nout: ???\ncolor: g\noptim: Sgd",
        "optim: {_type_: sgd, momentum: 1}\ngroups: [{lr: 1}]",
    ],
)
def test_a_validator_accepts_what_people_write(text):
    assert errors_in(yaml.safe_load(text)) == []


@pytest.mark.parametrize(
    "text",
    [
        *(
            "lrr: 1",
            "groups: [{lrr: 1}]",
            "optim: {momentun: 1}",
            "optim: {_type_: Sgd, lr: 1}",
            "optim: Sdg",
        ),
        *("lr: fast", "lr: 0", "betas: [1]", "mode: maybe", "none: 1.5"),
    ],
)
def test_a_validator_rejects_mistakes(text):
    assert errors_in(yaml.safe_load(text))


def test_the_json_schema_has_docs_and_allows_recursion():
    schema = cfgutil.json_schema(Everything)
    assert (schema["description"], schema["properties"]["lr"]["description"]) == (
        "One of each kind.",
        "Peak learning rate.",
    )
    assert not errors_in({"left": {"children": [{"value": 1}]}}, postponed.Tree)
    assert errors_in({"left": {"children": [{"valeu": 1}]}}, postponed.Tree)
