"""The same flags through absl and through `parse_args`."""

import copy
import sys
from dataclasses import dataclass, field
from typing import Annotated

import pytest
import yaml
from absl import flags as absl_flags
from absl.testing import flagsaver

import cfgutil
from tests.config.shapes import Opt, Sgd, Train, assert_same, flags, holding, problems_of
from tests.scripts import run_script


def defined(default, name="config", **options):
    values = absl_flags.FlagValues()
    return values, cfgutil.DEFINE_dataclass(name, default, flag_values=values, **options)


def by_absl(default, argv, **options):
    values, holder = defined(default, **options)
    assert cfgutil.flags_parser(["program", *argv], flag_values=values) == ["program"]
    return holder.value


@pytest.fixture(params=[cfgutil.parse_args, by_absl])
def parse(request):
    return request.param


@pytest.mark.parametrize(
    ("argv", "changes"),
    [
        ([], {}),
        (["--config.opt.lr=3e-4"], {"opt": Opt(3e-4)}),
        (["--config.opt.lr", "-1"], {"opt": Opt(-1.0)}),
        (["-config.steps=1", "--config.steps=1e4"], {"steps": 10_000}),
        (["--noconfig.amp"], {"amp": False}),
        (["--config.amp=false"], {"amp": False}),
        (["--noconfig.amp", "--config.amp", "--config.steps=1"], {"steps": 1}),
        (["--config.clip=None"], {"clip": None}),
        (["--config.name="], {"name": ""}),
        (["--config.name=[a=b]"], {"name": "[a=b]"}),
        (["--config.name=null"], {"name": "null"}),
        (["--config.tags=[x,y]"], {"tags": ["x", "y"]}),
        (["--config.tags=x"], {"tags": ["x"]}),
        (["--config.tags="], {"tags": []}),
        (["--config.tags=['a, b', \"c\\n\", gs://x, f(1,2)]"], {"tags": ["a, b", "c\n", "gs://x", "f(1,2)"]}),
        (["--config.tags+=b", "--config.tags+=b"], {"tags": ["a", "b", "b"]}),
        (["--config.tags=x", "--config.tags+=[y, z]"], {"tags": ["x", "y", "z"]}),
        (["--config.tags+=y", "--config.tags=x"], {"tags": ["x"]}),
        (["--config.groups[1].wd=1"], {"groups": [Opt(), Opt(0.2, 1.0)]}),
        (["--config.groups=[]", "--config.groups+={lr: 1}"], {"groups": [Opt(1.0)]}),
        (
            ["--config.scales.b=2", '--config.scales["c.d"]=3'],
            {"scales": {"embed": 1.0, "b": 2.0, "c.d": 3.0}},
        ),
        (["--config.opt.wd=1", "--config.opt={lr:0.5}"], {"opt": Opt(0.5, 1.0)}),
        (["--config.extra.lr=0.5"], {"extra": Opt(0.5)}),
        (
            ["--config.steps=1", '--config={steps: 2, opt.lr: 1, name: "b\\n"}'],
            {"steps": 2, "opt": Opt(1.0), "name": "b\n"},
        ),
        (["--config.extra={}"], {"extra": Opt()}),
        (["--config.extra.lr=0.5", "--config.extra=None"], {}),
    ],
)
def test_every_dotted_form(parse, argv, changes):
    assert_same(parse(Train, argv), Train(**changes))


def test_one_list_is_one_item_of_a_list_of_lists():
    assert flags(holding(list[list[int]], factory=list), "x+=[1,2]", "x+=[[3],[4]]").x == [[1, 2], [3], [4]]


def test_a_bool_inside_a_list_is_a_switch_too(parse):
    cls = holding(list[Train], factory=lambda: [Train()])
    assert parse(cls, ["--noconfig.x[0].amp"]).x[0].amp is False


def test_files_go_in_order_and_dotted_flags_win_wherever_they_stand(parse, write):
    argv = [
        "--config.steps=1",
        "--config",
        write("steps: 2\nname: b\nclip: 2"),
        f"--config={write('clip: 3', 'd.yml')}",
    ]
    assert parse(Train, argv) == Train(steps=1, name="b", clip=3)


def test_a_flagfile_is_read(parse, write):
    write("# a comment\n--config.steps=1\n\n--config.scales.b=2\n", "flags.txt")
    assert parse(Train, ["--flagfile=flags.txt"]) == Train(steps=1, scales={"embed": 1, "b": 2})


def test_an_instance_is_a_default_and_is_not_changed(parse):
    default = Train(steps=3)
    parse(default, []).tags.append("b")
    assert parse(default, ["--config.opt.lr=2"]) == Train(steps=3, opt=Opt(2))
    assert default == Train(steps=3)


def test_the_name_and_references_are_options(parse):
    assert parse(Train, ["--job.a.name=${x}"], name="job.a", references=False).name == "${x}"


def test_all_problems_come_at_once(parse):
    argv = ["--config.stpes=1", "--config.steps=1.5", "--config.ampp", "--config.groups[0].lr=x"]
    assert problems_of(parse, Train, argv).keys() == {"stpes", "steps", "ampp", "groups[0].lr"}


def test_a_bool_and_a_detached_false_never_end_as_true():
    assert cfgutil.parse_args(Train, ["--config.amp", "false"]).amp is False
    values, _ = defined(Train)
    with pytest.raises(absl_flags.IllegalFlagValueError, match=r"write --config\.amp=false"):
        values(["program", "--config.amp", "false"])


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--config.steps"], "the flag needs a value"),
        (["--config.name", "--config.amp"], "the flag needs a value"),
        (["--noconfig.steps"], "only for a bool"),
        (["--steps", "3"], "unknown flag; did you mean --config.steps?"),
        (["--confg=a.yaml"], "unknown flag; did you mean --config?"),
        (["base.yaml"], "give a file as --config=FILE"),
        (["--flagfile=nowhere"], "no such file"),
    ],
)
def test_parse_args_explains_a_malformed_command_line(argv, message):
    [found] = problems_of(cfgutil.parse_args, Train, argv).values()
    assert message in found


def test_parse_args_on_sys_argv_exits_as_a_command_does(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["train.py", "--config.steps=x"])
    with pytest.raises(SystemExit, match="2"):
        cfgutil.parse_args(Train)
    assert "expected an int" in capsys.readouterr().err
    with pytest.raises(TypeError, match="a list of strings"):
        cfgutil.parse_args(Train, "--config.steps=1")


def test_print_config_is_loadable_yaml_with_origins(parse, write, capsys):
    with pytest.raises(SystemExit, match="0"):
        parse(Train, ["--print_config", f"--config={write('name: b')}", "--config.groups[1].wd=2"])
    printed = capsys.readouterr().out
    origins = {line.partition("#")[0].strip(): line.partition("# ")[2] for line in printed.splitlines()}
    assert (origins["name: b"], origins["steps: 10"]) == ("c.yaml:1", "default")
    assert origins["wd: 2.0"] == "--config.groups[1].wd"
    assert yaml.safe_load(printed)["steps"] == 10
    assert cfgutil.load(Train, write(printed)) == Train(name="b", groups=[Opt(), Opt(0.2, 2)])


@dataclass
class Unfinished:
    required: int
    above: float = 3e-4
    optim: Opt | Sgd = field(default_factory=Sgd)


def test_a_list_of_ones_own_works_for_every_field_and_other_flags_stay():
    values, holder = defined(Unfinished)
    second = cfgutil.DEFINE_dataclass("second", Train, flag_values=values)
    seed = absl_flags.DEFINE_integer("seed", 0, "", flag_values=values)
    argv = [
        "--config.required=1",
        "--config.optim.lr=2",
        "--config.optim=opt",
        "--second.tags+=b",
        "--seed=3",
        "rest",
    ]
    assert values(["program", *argv]) == ["program", "rest"]
    assert (holder.value.optim, second.value.tags, seed.value) == (Opt(2), ["a", "b"], 3)
    assert values["config.optim.lr"].value == 2
    assert values.config is holder.value


def test_parsing_again_does_no_harm():
    values, holder = defined(Train)
    argv = ["program", "--config.tags+=b", "--config.tags+=b", "--config.steps=1"]
    values(argv)
    holder.value.name = "changed by main"
    values(argv)
    values(["program"], known_only=True)
    assert holder.value == Train("changed by main", steps=1, tags=["a", "b", "b"])
    values([*argv, "--config.steps=2"])
    assert holder.value == Train(steps=2, tags=["a", "b", "b"])
    values.unparse_flags()
    values(["program"])
    assert holder.value == Train()


@pytest.mark.parametrize(
    ("mistake", "again"),
    [
        ("--config.steps=x", []),
        ("--config.steps=x", ["--config.tags+=b"]),
        ("--unknown", ["--config.tags+=b"]),
    ],
)
def test_a_failed_parse_leaves_no_trace(mistake, again):
    values, holder = defined(Train)
    with pytest.raises(absl_flags.Error):
        values(["program", mistake, "--config.tags+=b"])
    values(["program", *again])
    assert holder.value == Train(tags=["a", "b"] if again else ["a"])


def test_a_missing_field_waits_unless_the_parse_gave_one_of_our_flags():
    values, holder = defined(Unfinished)
    with pytest.raises(absl_flags.UnparsedFlagAccessError):
        _ = holder.value
    values(["program"])
    assert values["config"].value is None
    assert values.flags_into_string().strip() == "--noprint_config"
    assert problems_of(lambda: holder.value).keys() == {"required"}
    assert problems_of(values, ["program", "--config.above=1"]).keys() == {"required"}


def test_somebody_elses_parse_builds_nothing():
    values, _ = defined(holding(int, factory=lambda: pytest.fail("the defaults were built")))
    assert values(["program", "--jax_flag=1"], known_only=True) == ["program", "--jax_flag=1"]


def test_flagsaver_restores_the_config():
    values, holder = defined(Train)
    values(["program", "--config.steps=1"])
    before, saved = holder.value, flagsaver.save_flag_values(values)
    values(["program", "--config.tags+=b"])
    setattr(values, "config.opt.lr", 2)
    assert holder.value == Train(steps=1, tags=["a", "b"], opt=Opt(2))
    values.config = Train(name="b")
    assert holder.value == Train(name="b")
    flagsaver.restore_flag_values(saved, values)
    assert holder.value is before


def test_flags_into_string_is_a_flagfile(write):
    values, holder = defined(Train(steps=3))
    values(["program", "--config.steps=10", "--config.tags+=b"])
    assert (
        by_absl(Train(steps=3), [f"--flagfile={write(values.flags_into_string(), 'flags')}"]) == holder.value
    )


def test_undefok_excuses_an_unknown_key():
    assert by_absl(Train, ["--config.gone=1", "--undefok=config.gone"]) == Train()


PROGRAM = """
import dataclasses, sys
from absl import app
import cfgutil

@dataclasses.dataclass
class Train:
    steps: int = 1
    "How long to train."
    tags: list[str] = dataclasses.field(default_factory=lambda: ["a"])

CONFIG = cfgutil.DEFINE_dataclass("config", Train)
"""
MAIN = "app.run(lambda argv: print(CONFIG.value))"


@pytest.mark.slow
def test_under_app_run(tmp_path):
    done = run_script(tmp_path, PROGRAM + MAIN, "--config.tags[0]=b", "--config.steps", "2")
    assert done.stdout == "Train(steps=2, tags=['b'])\n"
    own = "app.run(lambda argv: print(CONFIG.value), ['p', '--config.tags.0=c'], cfgutil.flags_parser)"
    assert run_script(tmp_path, PROGRAM + own).stdout == "Train(steps=1, tags=['c'])\n"
    assert "How long to train." in run_script(tmp_path, PROGRAM + MAIN, "--help", check=False).stdout


@pytest.mark.slow
def test_a_typo_under_app_run_has_no_traceback_and_main_does_not_run(tmp_path):
    done = run_script(tmp_path, PROGRAM + MAIN, "--config.stpes=2", "--config.tags=[", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "2 problems in Train" in done.stderr
    assert "did you mean steps?" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_beside_jax_absltest_and_stock_config_flags(tmp_path):
    test = """
import jax, ml_collections.config_flags
from absl.testing import absltest, flagsaver
STOCK = ml_collections.config_flags.DEFINE_config_dict("stock", cfgutil.config_from_dataclass(Train))
jax.config.parse_flags_with_absl()

class Test(absltest.TestCase):
    def test(self):
        with flagsaver.flagsaver((CONFIG, Train(7))):
            print(CONFIG.value)
        with flagsaver.as_parsed(**{"config.steps": "8"}):
            print(CONFIG.value)
        print(CONFIG.value, STOCK.value.steps)

absltest.main()
"""
    assert run_script(
        tmp_path, PROGRAM + test, "--config.tags+=b", "--stock.steps=3"
    ).stdout.splitlines() == [
        "Train(steps=7, tags=['a'])",
        "Train(steps=8, tags=['a', 'b'])",
        "Train(steps=1, tags=['a', 'b']) 3",
    ]


def test_absls_other_ways_to_set_and_copy_flags():
    values, holder = defined(Train)
    absl_flags.set_default(holder, Train(steps=1))
    values(["program", "--config.name=b"])
    twin = copy.deepcopy(values)
    twin(["program", "--config.steps=2"])
    assert (holder.value, twin.config) == (Train("b", 1), Train("b", 2))
    absl_flags.override_value(holder, Train(steps=3))
    assert holder.value == Train(steps=3)


def test_the_fields_of_a_renamed_section_are_flags_under_both_names():
    values, holder = defined(holding(Annotated[Train, cfgutil.Renamed("old")]))
    with pytest.warns(UserWarning, match="is now called x"):
        values(["program", "--config.old.opt.lr=2", "--config.old.tags+=b"])
    assert holder.value.x == Train(opt=Opt(2), tags=["a", "b"])
