"""One contract for every kind of config class: at the top, in a dataclass, and in a class of its own kind."""

import importlib
import json
import re
import sys
from pathlib import Path

import jsonschema
import pytest
from absl import flags as absl_flags
from ml_collections import ConfigDict

import cfgutil
from cfgutil import sweep
from tests.config.shapes import assert_same, flags, problems_of
from tests.scripts import run_python

# For each kind: its import, its decorator, its bases, and how it writes a default that has to be made.
KINDS = {
    "dataclass": ("", "@dataclasses.dataclass", "", "dataclasses.field(default_factory={})"),
    "flax": ("import flax.struct", "@flax.struct.dataclass", "", "flax.struct.field(default_factory={})"),
    "model": ("import pydantic", "", "pydantic.BaseModel", "pydantic.Field(default_factory={})"),
    "pydantic_dataclass": (
        *("import pydantic", "@pydantic.dataclasses.dataclass"),
        *("", "pydantic.Field(default_factory={})"),
    ),
    "attrs": ("import attrs", "@attrs.define", "", "attrs.Factory({})"),
    "typed_dict": ("from typing_extensions import TypedDict", "", "TypedDict, total=False", "{}()"),
    "named_tuple": ("from typing import NamedTuple", "", "NamedTuple", "{}()"),
}
SOURCE = '''
import dataclasses
from typing import Annotated

import cfgutil
{imports}

{decorator}
class Optim({bases}):
    lr: float = 0.1
    """The size of a step."""
    steps: int = 10
    shard: str = "a"
    amp: bool = False
    clip: float | None = None
    betas: tuple[float, float] = (0.9, 0.95)
    tags: list[str] = {list}

{decorator}
class Sgd({bases}):
    momentum: float = 0.9

{decorator}
class Login({bases}):
    user: str = "me"
    token: Annotated[str, cfgutil.Secret] = ""

{decorator}
class Own({bases}):
    optim: Optim = {optim}

{decorator}
class Many({bases}):
    groups: list[Sgd] = {list}
    named: dict[str, Sgd] = {dict}
    maybe: Sgd | None = None

@dataclasses.dataclass
class Outer:
    optim: Optim = dataclasses.field(default_factory=Optim)

@dataclasses.dataclass
class Job:
    optim: Optim | Sgd = dataclasses.field(default_factory=Optim)
    login: Login = dataclasses.field(default_factory=Login)

def train(config, run):
    run.log({{"loss": 1.0}}, 0)
    return repr(config)
'''
VALUES = {"lr": 0.5, "steps": 3, "shard": "007", "amp": True, "clip": 2.0, "betas": (0.5, 0.6), "tags": ["x"]}
PLAIN = VALUES | {"betas": [0.5, 0.6]}


@pytest.fixture(scope="module", params=KINDS)
def module(request, tmp_path_factory):
    """The classes above in one kind, in a file, so that other processes and the help can read them."""
    imports, decorator, bases, made = KINDS[request.param]
    defaults = {name.lower(): made.format(name) for name in ("list", "dict", "Optim")}
    source = SOURCE.format(imports=imports, decorator=decorator, bases=bases, **defaults)
    if request.param == "typed_dict":
        ours, rest = source.split("@dataclasses.dataclass", 1)
        source = re.sub(" = .*", "", ours) + "@dataclasses.dataclass" + rest
    folder, name = tmp_path_factory.mktemp("kinds"), f"configs_{request.param}"
    (folder / f"{name}.py").write_text(source)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield importlib.import_module(name)
    del sys.modules[name]


class Subject:
    """`Optim` at one place in a config of the class `cls`."""

    def __init__(self, module, top):
        self.module = module
        self.cls = getattr(module, top)
        self.prefix = "" if top == "Optim" else "optim."
        self.is_dict = issubclass(self.cls, dict)
        self.has_defaults = not issubclass(module.Optim, dict)
        self.is_saved_by_position = bool(self.prefix) and issubclass(module.Optim, tuple)

    def make(self, **values):
        optim = self.module.Optim(**values)
        return self.cls(optim=optim) if self.prefix else optim

    def dotted(self, **values):
        return {self.prefix + name: value for name, value in values.items()}

    def nested(self, **values):
        return {"optim": values} if self.prefix else values

    def flags(self, *settings):
        return [f"--config.{self.prefix}{setting}" for setting in settings]


@pytest.fixture(params=["Optim", "Outer", "Own"])
def subject(request, module):
    return Subject(module, request.param)


@pytest.mark.slow
def test_with_no_source_it_has_its_defaults(subject):
    assert_same(cfgutil.load(subject.cls), subject.cls())


@pytest.mark.slow
def test_values_are_read_by_their_types(subject):
    given = subject.nested(**PLAIN | {"lr": "5e-1", "steps": "3", "amp": "yes", "clip": 2})
    assert_same(cfgutil.load(subject.cls, given), subject.make(**VALUES))
    assert_same(cfgutil.load(subject.cls, subject.nested(**PLAIN)), subject.make(**VALUES))


@pytest.mark.slow
def test_later_layers_win_and_keep_the_rest(subject):
    layers = [subject.nested(lr=1, steps="bad", tags=["x"]), subject.dotted(steps=3, **{"tags[0]": "y"})]
    assert_same(cfgutil.load(subject.cls, *layers), subject.make(lr=1.0, steps=3, tags=["y"]))


@pytest.mark.slow
def test_an_instance_is_a_layer(subject):
    loaded = cfgutil.load(subject.cls, subject.make(**VALUES), subject.dotted(steps=4))
    assert_same(loaded, subject.make(**VALUES | {"steps": 4}))


@pytest.mark.slow
def test_every_problem_is_told_at_its_path(subject):
    problems = problems_of(cfgutil.load, subject.cls, subject.nested(lr="fast", steps=1.5))
    assert problems == subject.dotted(lr="expected a float, got 'fast'", steps="expected an int, got 1.5")


@pytest.mark.slow
def test_a_misspelt_key_gets_a_suggestion(subject):
    with pytest.raises(cfgutil.ConfigError, match=r"did you mean .*steps"):
        cfgutil.load(subject.cls, subject.nested(stpes=1))


@pytest.mark.slow
def test_override_gives_a_copy_that_shares_nothing(subject):
    cfg = subject.make(**VALUES | {"tags": ["x"]})
    if subject.is_dict:  # A dict does not know its class.
        with pytest.raises(TypeError, match="got a dict"):
            cfgutil.override(cfg)
        return
    changed = cfgutil.override(cfg, subject.dotted(lr="2"))
    assert_same(changed, subject.make(**VALUES | {"lr": 2.0}))
    optim = changed.optim if subject.prefix else changed
    (optim.tags if subject.has_defaults else optim["tags"]).append("y")
    assert cfg == subject.make(**VALUES)
    assert subject.prefix + "steps" in problems_of(cfgutil.override, cfg, subject.dotted(steps="x"))


@pytest.mark.slow
def test_update_skips_none_and_changes_all_or_nothing(module):
    cfg = module.Outer(module.Optim(**VALUES))
    updates = cfgutil.config_from_dataclass(module.Outer, defaults_to_none=True)
    cfgutil.update_dataclass(cfg, updates)
    cfgutil.update_dataclass(cfg, cfgutil.dataclass_with_none(module.Outer))
    cfgutil.update_dataclass(cfg, {"optim": {"lr": None, "steps": 4}})
    problems_of(cfgutil.update_dataclass, cfg, {"optim": {"lr": 9, "steps": "x"}})
    assert_same(cfg, module.Outer(module.Optim(**VALUES | {"steps": 4})))


@pytest.mark.slow
def test_update_changes_the_top_in_place_unless_it_cannot_change(module):
    cfg = module.Optim(**VALUES)
    if module.__name__.endswith(("flax", "tuple", "dict")):
        with pytest.raises((cfgutil.ConfigError, TypeError), match=r"frozen|got a dict"):
            cfgutil.update_dataclass(cfg, {"steps": 4})
        return
    updates = cfgutil.dataclass_with_none(module.Optim)
    updates.steps = 4
    cfgutil.update_dataclass(cfg, updates)
    assert_same(cfg, module.Optim(**VALUES | {"steps": 4}))


@pytest.mark.slow
def test_parse_args_and_absl_read_the_same_flags(subject):
    argv = subject.flags("lr=.5", "steps=3", "shard=007", "amp", "clip=2", "betas=0.5,0.6", "tags=[x]")
    values = absl_flags.FlagValues()
    holder = cfgutil.DEFINE_dataclass("config", subject.cls, flag_values=values)
    values(["program", *argv])
    assert_same(holder.value, subject.make(**VALUES))
    assert_same(cfgutil.parse_args(subject.cls, argv), subject.make(**VALUES))


@pytest.mark.slow
def test_a_file_is_read_and_its_problems_have_lines(subject, write):
    top = "optim:\n" if subject.prefix else "\n"
    loaded = cfgutil.load(subject.cls, write(f"{top}  lr: 1e-3\n  shard: 007\n"))
    assert_same(loaded, subject.make(lr=0.001, shard="007"))
    with pytest.raises(cfgutil.ConfigError, match=r"c\.yaml:3"):
        cfgutil.load(subject.cls, write(f"{top}  lr: 1\n  steps: x\n"))


@pytest.mark.slow
def test_explain_gives_the_origin_of_each_leaf(subject, write):
    name = write("optim:\n  lr: 1" if subject.prefix else "\nlr: 1")
    origins = cfgutil.explain(subject.cls, name, subject.dotted(steps=1))
    if subject.is_saved_by_position:
        assert origins == {"optim": "source 2"}
    else:
        assert origins.items() >= subject.dotted(lr="c.yaml:2", steps="source 2").items()
        assert origins.get(subject.prefix + "amp") == ("default" if subject.has_defaults else None)


@pytest.mark.slow
def test_references_are_followed(subject, write):
    given = subject.nested(lr=2, clip=f"${{{subject.prefix}lr}}", shard=f"s${{{subject.prefix}lr}}")
    loaded = cfgutil.load(subject.cls, write(json.dumps(given)), subject.dotted(lr=0.5))
    assert loaded == subject.make(lr=0.5, clip=0.5, shard="s0.5")


@pytest.mark.slow
def test_help_has_each_field_with_its_doc_and_default(subject, capsys):
    with pytest.raises(SystemExit):
        cfgutil.parse_args(subject.cls, ["--help"])
    facts = ["float = 0.1"] if subject.has_defaults else ["float, required", "float"]
    printed = " ".join(capsys.readouterr().out.split())
    assert any(f"--config.{subject.prefix}lr {each} The size of a step." in printed for each in facts)


@pytest.mark.slow
def test_the_json_schema_tells_good_files_from_bad(subject):
    validator = jsonschema.Draft202012Validator(cfgutil.json_schema(subject.cls))
    validator.validate(subject.nested(**PLAIN))
    validator.validate(cfgutil.to_dict(subject.make(**VALUES)))
    assert not validator.is_valid(subject.nested(steps="many"))
    assert not validator.is_valid(subject.nested(stpes=1))


@pytest.mark.slow
def test_an_instance_goes_through_a_configdict(subject):
    cfg = subject.make(**VALUES)
    config = ConfigDict(cfg) if subject.is_dict else cfgutil.config_from_dataclass(cfg)
    assert cfgutil.dataclass_from_config(subject.cls, config) == cfg


@pytest.mark.slow
def test_a_class_gives_a_configdict_to_fill_in(subject):
    config = cfgutil.config_from_dataclass(subject.cls)
    if subject.is_saved_by_position:
        config.optim = config.optim._replace(steps=3, clip=1.0)
    else:
        config.update(subject.nested(steps=3, clip=1.0))
    assert cfgutil.dataclass_from_config(subject.cls, config) == subject.make(steps=3, clip=1.0)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["c.yaml", "c.json"])
def test_a_saved_config_loads_back(subject, tmp_path, name):
    for cfg in (subject.make(**VALUES), subject.cls()):
        cfgutil.save(cfg, tmp_path / name)
        assert_same(cfgutil.load(subject.cls, tmp_path / name), cfg)


@pytest.mark.slow
def test_the_fingerprint_is_that_of_the_plain_values(subject):
    plain = {"optim": list(PLAIN.values())} if subject.is_saved_by_position else subject.nested(**PLAIN)
    assert cfgutil.to_dict(subject.make(**VALUES)) == plain
    assert cfgutil.fingerprint(subject.make(**VALUES)) == cfgutil.fingerprint(plain)


@pytest.mark.slow
def test_a_fingerprint_can_exclude_a_field(subject):
    configs = [subject.make(**VALUES | {"steps": steps}) for steps in (1, 2)]
    assert len({cfgutil.fingerprint(cfg) for cfg in configs}) == 2
    assert len({cfgutil.fingerprint(cfg, exclude=[subject.prefix + "steps"]) for cfg in configs}) == 1


@pytest.mark.slow
def test_an_excluded_field_has_no_say_in_whether_the_rest_is_the_default(subject):
    configs = [subject.make(steps=steps) for steps in (10, 11)]
    assert len({cfgutil.fingerprint(cfg, exclude=[subject.prefix + "steps"]) for cfg in configs}) == 1


@pytest.mark.slow
def test_diff_names_what_changed(subject):
    changes = cfgutil.diff(subject.make(**VALUES), subject.make(**VALUES | {"steps": 4}))
    if subject.is_saved_by_position:
        assert changes == {"optim": (list(PLAIN.values()), list((PLAIN | {"steps": 4}).values()))}
        return
    assert changes == subject.dotted(steps=(3, 4))
    default = 10 if subject.has_defaults else "???"
    assert cfgutil.diff(subject.cls, subject.make(steps=4)) == subject.dotted(steps=(default, 4))


@pytest.mark.slow
def test_to_args_gives_the_flags_that_make_it(module):
    tops = [
        module.Optim(**VALUES),
        module.Own(optim=module.Optim(lr=2.0)),
        module.Outer(module.Optim(**VALUES)),
    ]
    for cfg in tops[2:] if isinstance(tops[0], dict) else tops:
        assert_same(cfgutil.parse_args(type(cfg), cfgutil.to_args(cfg)), cfg)
    assert cfgutil.to_args(module.Outer()) == []


@pytest.mark.slow
def test_sections_may_be_items_entries_or_optional(module, tmp_path):
    given = {"groups": [{"momentum": 1}], "named": {"a": {"momentum": 2}}, "maybe.momentum": 3}
    cfg = cfgutil.load(module.Many, given, {"groups[0].momentum": 4})
    first, second, third = (module.Sgd(momentum=momentum) for momentum in (4.0, 2.0, 3.0))
    assert_same(cfg, module.Many(groups=[first], named={"a": second}, maybe=third))
    cfgutil.save(cfg, tmp_path / "c.yaml")
    assert_same(cfgutil.load(module.Many, tmp_path / "c.yaml"), cfg)


@pytest.mark.slow
def test_a_tag_chooses_a_variant(module, tmp_path):
    expected = module.Job(module.Sgd(momentum=0.5))
    assert_same(cfgutil.load(module.Job, {"optim": {"_type_": "Sgd", "momentum": 0.5}}), expected)
    assert_same(flags(module.Job, "optim=sgd", "optim.momentum=0.5"), expected)
    assert_same(cfgutil.dataclass_from_config(module.Job, cfgutil.config_from_dataclass(expected)), expected)
    if issubclass(module.Sgd, tuple):  # It is saved as a list, which has no tag.
        assert cfgutil.to_dict(expected)["optim"] == [0.5]
        return
    assert_same(cfgutil.parse_args(module.Job, cfgutil.to_args(expected)), expected)
    cfgutil.save(expected, tmp_path / "c.yaml")
    assert_same(cfgutil.load(module.Job, tmp_path / "c.yaml"), expected)


@pytest.mark.slow
def test_a_secret_is_in_no_record(module, tmp_path):
    cfg = flags(module.Job, "login.token=hunter2")
    assert cfg.login == module.Login(token="hunter2")
    cfgutil.save(cfg, tmp_path / "c.yaml")
    records = [cfgutil.to_dict(cfg), cfgutil.to_args(cfg), cfgutil.diff(module.Job, cfg)]
    assert "hunter2" not in repr(records) + (tmp_path / "c.yaml").read_text()
    assert cfgutil.fingerprint(cfg) == cfgutil.fingerprint(flags(module.Job, "login.token=other"))


@pytest.mark.slow
def test_a_run_records_it_and_notices_a_change(subject, tmp_path):
    cfg = subject.make(**VALUES)
    for _ in range(2):
        with cfgutil.Run(tmp_path, config=cfg):
            pass
    assert_same(cfgutil.load(subject.cls, tmp_path / "config.yaml"), cfg)
    with pytest.raises(ValueError, match="optim" if subject.prefix else "steps"):
        cfgutil.Run(tmp_path, config=subject.make(**VALUES | {"steps": 4}))


@pytest.mark.slow
def test_a_sweep_gives_each_trial_its_config(subject, tmp_path):
    points = [subject.dotted(steps=steps) for steps in (10, 11)]
    results = sweep.run(subject.module.train, subject.cls, points, tmp_path)
    assert [result.value for result in results] == [repr(subject.make(steps=steps)) for steps in (10, 11)]


@pytest.mark.slow
def test_configs_reach_workers(module, tmp_path):
    results = sweep.run(module.train, module.Own, [{"optim.steps": 1}], tmp_path, workers=1)
    assert [result.value for result in results] == [repr(module.Own(optim=module.Optim(steps=1)))]


@pytest.mark.slow
def test_the_check_command_takes_it(module, write):
    files = [write("optim: {steps: 1}", "good.yaml"), write("optim: {steps: x}", "bad.yaml")]
    done = run_python(Path.cwd(), "-m", "cfgutil", "check", f"{module.__file__}:Own", *files, check=False)
    assert done.returncode == 1
    assert re.match(r"good.yaml: ok\nbad.yaml: .*optim.steps", done.stdout, re.DOTALL)
