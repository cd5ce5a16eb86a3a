"""Flags with no prefix, and `to_args` from a base."""

from dataclasses import dataclass, field
from typing import Annotated, Any, NotRequired

import pydantic
import pytest
from absl import flags
from hypothesis import given
from hypothesis import strategies as st
from typing_extensions import TypedDict

import cfgutil
from cfgutil._config.flags.masking import mask_argv
from tests.config.shapes import Opt, Sgd, Train, holding, problems_of
from tests.config.test_properties import KINDS, sections
from tests.scripts import run_script


@dataclass
class Model:
    tie_weights: bool = True
    no_bias: bool = False
    layer_scales: dict[str, float] = field(default_factory=dict)


@dataclass
class Job(Train):
    batch_size: int = 8
    my_model: Model = field(default_factory=Model)
    optim: Opt | Sgd = field(default_factory=Opt)
    help: str = ""
    log_dir: str = ""
    get_help: int = 0
    config: Opt = field(default_factory=Opt)
    cache: bool = True
    nocache: bool = False


def by_absl(default, argv, values=None, **options):
    values = values or flags.FlagValues()
    holder = cfgutil.DEFINE_dataclass("config", default, flag_values=values, **options)
    assert cfgutil.flags_parser(["program", *argv], flag_values=values) == ["program"]
    return holder.value


@pytest.mark.parametrize("parse", [cfgutil.parse_args, by_absl])
@pytest.mark.parametrize(
    ("argv", "changes"),
    [
        (["--steps=3", "--opt.lr", "-1"], {"steps": 3, "opt": Opt(-1)}),
        (["--noamp", "--my_model.no_bias"], {"amp": False, "my_model": Model(no_bias=True)}),
        (["--tags+=b", "--config.tags+=c", "--tags[0]=x"], {"tags": ["x", "b", "c"]}),
        (["--scales.b=2"], {"scales": {"embed": 1, "b": 2}}),
        (["--optim.momentum=1", "--optim=Sgd"], {"optim": Sgd(1)}),
        (["--steps=1", "--config.steps=2"], {"steps": 2}),
        (
            ["--config.help=a", "--config.log_dir=b", "--get_help=1"],
            {"help": "a", "log_dir": "b", "get_help": 1},
        ),
        (["--config.config.lr=1"], {"config": Opt(1)}),
        (["--nocache"], {"nocache": True}),
        (["--steps=1", "--config=c.yaml"], {"steps": 1, "name": "b"}),
    ],
)
def test_a_field_needs_no_prefix(parse, argv, changes, write):
    write("steps: 2\nname: b")
    assert parse(Job, argv, prefix=False) == Job(**changes)


@pytest.mark.parametrize(
    ("argv", "changes"),
    [
        (["--batch-size", "2", "--log-dir=a-b"], {"batch_size": 2, "log_dir": "a-b"}),
        (["--config.batch-size=2", "--no-print-config"], {"batch_size": 2}),
        (["--my-model.layer-scales.a-b=2"], {"my_model": Model(layer_scales={"a-b": 2})}),
        (["--no-amp"], {"amp": False}),
        (["--no_amp"], {"amp": False}),
        (["--my-model.no-tie-weights"], {"my_model": Model(False)}),
        (["--no-my-model.tie-weights"], {"my_model": Model(False)}),
        (["--noconfig.my-model.tie-weights"], {"my_model": Model(False)}),
        (["--my-model.no-bias"], {"my_model": Model(no_bias=True)}),
        (["--my-model.no-bias", "--my-model.no-no-bias"], {}),
        (["--no-cache"], {"cache": False}),
        (["--amp", "False"], {"amp": False}),
    ],
)
def test_parse_args_takes_the_spelling_of_tyro_and_argparse(argv, changes):
    assert cfgutil.parse_args(Job, argv, prefix=False) == Job(**changes)


def test_hyphens_work_under_a_prefix_too():
    assert cfgutil.parse_args(Job, ["--my-job.batch-size=2"], name="my_job") == Job(batch_size=2)


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--stpes=1"], "unknown flag; did you mean --steps?"),
        (["--batch-sise", "1"], "unknown flag; did you mean --batch_size?"),
        (["--momentum=1"], "did you mean --optim.momentum?"),
        (["--wd=1"], "did you mean --opt.wd or --extra.wd?"),
        (["--halp=1"], "did you mean --config.help?"),
        (["--my-model.tie-weight"], "did you mean --my_model.tie_weights?"),
        (["--opt.lrr=1"], "did you mean opt.lr?"),
        (["--no-steps"], "only for a bool"),
        (["--no-amp=true"], "takes no value"),
        (["--name", "--amp"], "needs a value"),
        (["--tags=a,", "b"], "--tags=a,b"),
        (["stpes=1"], "did you mean steps?"),
    ],
)
def test_a_mistake_is_explained_in_the_same_spelling(argv, message):
    [found] = problems_of(cfgutil.parse_args, Job, argv, prefix=False).values()
    assert message in found


def test_under_absl_a_mistake_is_loud():
    with pytest.raises(flags.UnrecognizedFlagError, match="Did you mean: steps"):
        by_absl(Job, ["--stepz=1"], prefix=False)
    assert "write --amp=false" in problems_of(by_absl, Job, ["--amp", "false"], prefix=False)["amp"]
    assert "did you mean opt.lr" in problems_of(by_absl, Job, ["--opt.lrr=1"], prefix=False)["opt.lrr"]


def test_other_flags_keep_their_names():
    values = flags.FlagValues()
    flags.DEFINE_integer("steps", 0, "", flag_values=values)
    other = cfgutil.DEFINE_dataclass("opt", Sgd, flag_values=values)
    argv = ["--steps=1", "--config.steps=2", "--opt.momentum=3", "--config.opt.lr=4", "--name=b"]
    assert by_absl(Job, argv, values, prefix=False) == Job("b", 2, opt=Opt(4))
    assert (values.steps, other.value, values.name) == (1, Sgd(3), "b")
    listed = values.main_module_help()
    assert ("--config.steps:" in listed, "--name:" in listed, "--config.name:" in listed) == (
        True,
        True,
        False,
    )


@pytest.mark.slow
def test_under_app_run_absls_own_names_are_left_to_it(tmp_path):
    program = """
        import dataclasses, cfgutil
        from absl import flags
        names = ["seed", "steps", "log_dir", "verbosity", "help"]
        C = dataclasses.make_dataclass("C", [(name, int, 0) for name in names])
        flags.DEFINE_integer("seed", 0, "")
        CONFIG = cfgutil.DEFINE_dataclass("config", C, prefix=False)
        from absl import app
        from absl.testing import absltest
        app.run(lambda argv: print(*cfgutil.to_args(CONFIG.value, prefix=False)))
    """
    argv = ["--config.seed=1", "--steps=2", "--config.log_dir=3", "--config.verbosity=4", "--config.help=5"]
    done = run_script(tmp_path, program, *argv)
    assert (done.stdout.split(), done.stderr) == (argv, "")
    done = run_script(tmp_path, program, "--log_dir=3", check=False)
    assert done.returncode and "absl has this flag too; write --config.log_dir for the field" in done.stderr
    done = run_script(tmp_path, program, f"--log_dir={tmp_path}", "--config.log_dir=3")
    assert (done.stdout.split(), done.stderr) == (["--config.log_dir=3"], "")


@dataclass
class Hub:
    api_key: Annotated[str, cfgutil.Secret] = ""
    repo: str = ""


@dataclass
class Upload:
    my_hub: Hub = field(default_factory=Hub)
    pass_word: Annotated[str, cfgutil.Secret] = ""


@pytest.mark.parametrize(
    ("argv", "masked"),
    [
        ("--pass_word=hunter --my_hub.repo=a", "--pass_word=*** --my_hub.repo=a"),
        ("--pass-word hunter --my-hub.api-key=hunter", "--pass-word *** --my-hub.api-key=***"),
        ("--config.my-hub.api-key hunter", "--config.my-hub.api-key ***"),
        ("--my_hub={api_key:hunter} --my_hub=Hub", "--my_hub=*** --my_hub=Hub"),
        ("--config={pass_word:hunter} --config=a.yaml", "--config=*** --config=a.yaml"),
        ("pass_word=hunter --pass_word = hunter", "pass_word=*** --pass_word *** ***"),
    ],
)
def test_a_recorded_command_has_no_secret_in_any_spelling(argv, masked, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["train.py", *argv.split()])
    with cfgutil.Run(tmp_path, config=Upload(), trackers=[]):
        pass
    assert cfgutil.read_run(tmp_path).info["command"] == ["train.py", *masked.split()]


def test_the_secrets_of_a_class_that_has_flags_are_masked_under_an_alias_too():
    values = flags.FlagValues()
    cfgutil.DEFINE_dataclass("config", Upload, flag_values=values, prefix=False)
    flags.DEFINE_alias("pw", "pass_word", values)
    values(["program"])
    assert mask_argv(["--pw=hunter", "--pass_word=hunter"]) == ["--pw=***", "--pass_word=***"]


def test_to_args_starts_from_a_base():
    base = Job(steps=1, optim=Sgd(2), extra=Opt(), tags=[])
    assert cfgutil.to_args(base, base=base) == []
    cfg = Job(optim=Opt(3), tags=[], log_dir="a", config=Opt(4))
    assert cfgutil.to_args(cfg, base=base, prefix=False) == [
        *("--steps=10", "--extra=None", "--optim=Opt", "--optim.lr=3.0"),
        *("--config.log_dir=a", "--config.config.lr=4.0"),
    ]
    assert "an instance of Job" in problems_of(cfgutil.to_args, cfg, base=Train())[""]


def test_to_args_replaces_text_of_no_type_by_none():
    cls = holding(Any, "text")
    assert cfgutil.parse_args(cls, cfgutil.to_args(cls(None))) == cls(None)


@given(sections(KINDS).flatmap(lambda kind: st.tuples(kind.values, kind.values)), st.booleans())
def test_to_args_turns_any_base_into_any_config(pair, prefix):
    base, cfg = pair
    argv = cfgutil.to_args(cfg, base=base, prefix=prefix)
    assert all(flag.splitlines() == [flag.strip()] and "\0" not in flag for flag in argv)
    assert cfgutil.parse_args(base, argv, prefix=prefix) == by_absl(base, argv, prefix=prefix) == cfg


@pytest.mark.parametrize("text", ["a\nb", "a ", "a\u2028b", "\0", "\udc80", '"\\\n${x}'])
def test_each_flag_is_one_line(text):
    cfg = Job(text, tags=[text], my_model=Model(layer_scales={text: 1}))
    argv = cfgutil.to_args(cfg, prefix=False)
    assert all(flag.isprintable() and flag == flag.strip() for flag in argv)
    assert cfgutil.parse_args(Job, argv, prefix=False) == cfg


@pytest.mark.parametrize("annotation", [Any, str | list[str], str | None])
@pytest.mark.parametrize("text", ['"${a}"', "[${a}]", "${a},b", "{a: ${b}}"])
def test_text_that_needs_quotes_and_looks_like_a_reference_comes_back(annotation, text):
    cfg = holding(annotation)(text)
    assert cfgutil.parse_args(type(cfg), cfgutil.to_args(cfg)) == cfg


@pytest.mark.parametrize(("annotation", "old", "new"), [(int | float, 1, 1.0), (Any, [1.0], [1])])
def test_a_number_that_changes_only_its_type_gets_a_flag(annotation, old, new):
    cls = holding(annotation)
    assert repr(cfgutil.parse_args(cls(old), cfgutil.to_args(cls(new), base=cls(old)))) == repr(cls(new))


def test_three_question_marks_get_a_flag_since_in_a_base_they_mean_no_value():
    inner = holding(str)
    cfg = holding(inner)(inner("???"))
    assert cfgutil.parse_args(cfg, cfgutil.to_args(cfg, base=cfg)) == cfg


def test_a_key_that_only_the_base_has_is_removed_or_refused():
    class Shard(TypedDict):
        name: str
        size: NotRequired[int]

    cls = holding(Shard)
    base, cfg = cls({"name": "a", "size": 1}), cls({"name": "a"})
    assert cfgutil.parse_args(base, cfgutil.to_args(cfg, base=base)) == cfg

    class Open(pydantic.BaseModel, extra="allow"):
        pass

    assert "no flag removes it" in problems_of(cfgutil.to_args, Open(), base=Open(a=1))["a"]
