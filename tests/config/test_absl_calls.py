"""absl's own calls keep their meaning on a config's flags, and no word of a command line is lost."""

import argparse
import copy
import importlib
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pytest
from absl import flags
from absl.flags import argparse_flags
from absl.testing import flagsaver

import cfgutil
from tests.config.shapes import Opt, Sgd, Train, holding, problems_of
from tests.scripts import run_script


@dataclass
class Job(Train):
    sizes: tuple[int, ...] = (1,)
    free: Any = None
    note: str | None = None
    out: Path = Path("out")
    optim: Opt | Sgd = field(default_factory=Opt)
    token: Annotated[str, cfgutil.Secret] = ""


@dataclass
class Needs:
    a: int
    b: int
    steps: int = 10


def defined(default=Job, **options):
    values = flags.FlagValues()
    return values, cfgutil.DEFINE_dataclass("config", default, flag_values=values, **options)


@pytest.fixture
def define_globally(monkeypatch):
    """`flagsaver` knows only the global flags."""
    values = flags.FlagValues()
    monkeypatch.setattr(flagsaver, "FLAGS", values)

    def define(default=Job):
        return values, cfgutil.DEFINE_dataclass("config", default, flag_values=values)

    return define


@pytest.mark.parametrize(
    ("argv", "advice"),
    [
        (["--config.sizes", "64", "128"], "'128' looks like part of --config.sizes; join a list with commas"),
        (["--config.sizes", "64", "128", "256"], "'128' looks like part of --config.sizes"),
        (["--config.sizes=64", "128"], "join a list"),
        (["--config.sizes+=64", "128"], "join a list"),
        (["--config.tags", "a", "b"], "join a list"),
        (["--config.tags=a,", "b"], "join a list"),
        (["--config.free", "1", "2"], "join a list"),
        (["--config", "a.yaml", "b.yaml"], "repeat --config= for each file"),
        (["--config=a.yaml", "b.toml"], "repeat --config= for each file"),
        (["--config.name=", "b"], "no space around the equals sign"),
        (["--config.name", "=", "b"], "no space around the equals sign"),
        (["--config.amp", "=false"], "no space around the equals sign"),
        (["--config.amp", "f"], "--config.amp=false"),
        (["--noconfig.amp", "true"], "--config.amp=true"),
        (["config.name=b"], "two hyphens, as in --config.name="),
        (["config=a.yaml"], "two hyphens, as in --config="),
        (["config.amp"], "two hyphens"),
        (["noconfig.amp"], "two hyphens"),
        (["print_config"], "two hyphens"),
        (["\N{EM DASH}config.steps=1"], "two hyphens"),
        ([" --config.steps=1"], "two hyphens"),
        (["opt.lr=1"], "as in --config.opt.lr="),
        (["opt.lrr=1"], "as in --config.opt.lrr="),
        (["groups[0].lr=1"], "two hyphens"),
        (["steps=1"], "as in --config.steps="),
        (["+steps=1"], "as in --config.steps="),
        (["--workdir", "--config.steps=1"], "was taken as the value of --workdir"),
    ],
)
def test_a_leftover_word_that_looks_like_ours_fails_the_parse(argv, advice, write):
    write("steps: 1", "a.yaml")
    values, holder = defined()
    flags.DEFINE_string("workdir", "", "", flag_values=values)
    with pytest.raises(flags.IllegalFlagValueError, match=advice):
        values(["program", *argv])
    values(["program", "--", *argv])
    assert holder.value == Job()


@pytest.mark.parametrize(
    "argv",
    [
        ["--config.steps", "1", "2"],
        ["--config.name", "b", "input.txt"],
        ["--config.sizes", "64", "input.txt"],
        ["--config.sizes=[1,2]", "3"],
        ["--config.tags=a", "train"],
        ["--config.tags", "a,b", "train"],
        ["--config.free", "a", "train"],
        ["--config.amp", "train"],
        ["--config.amp=true", "1"],
        ["--config=a.yaml", "data.json"],
        ["config.yaml", "config", "steps", "other=1", "-", "configs/a=b"],
        ["--", "--config.steps=1", "config.steps=1"],
    ],
)
def test_the_programs_own_words_are_left_in_peace(argv, write):
    write("steps: 1", "a.yaml")
    assert defined()[0](["program", *argv])[-1] == argv[-1]


@pytest.mark.parametrize("argv", [["--config.token=", "hunter"], ["config.token=hunter"]])
def test_a_leftover_secret_is_not_quoted(argv):
    assert "hunter" not in str(problems_of(defined()[0], ["program", *argv]))


def test_absl_passes_over_no_flag_of_ours():
    values, holder = defined()
    values(["program", "--config.groups[0].lr=1"], known_only=True)
    assert holder.value.groups[0].lr == 1
    values.set_gnu_getopt(False)
    assert (
        "after a word that ends the flags"
        in problems_of(values, ["program", "train", "--config.steps=1"])[""]
    )


def test_parse_args_gives_the_same_advice():
    assert "join a list" in problems_of(cfgutil.parse_args, Job, ["--config.sizes=64", "128"])[""]


@pytest.mark.parametrize("following", ["--config.amp", "-config.amp", "--other", "--"])
def test_a_flag_is_no_value(following):
    assert problems_of(defined()[0], ["program", "--config.name", following]) == {
        "name": "the flag needs a value"
    }


def test_an_alias_changes_nothing_until_it_is_used(write):
    values, holder = defined()
    clip = flags.DEFINE_alias("clip", "config.clip", values)
    flags.DEFINE_alias("c", "clip", values)
    flags.DEFINE_alias("file", "config", values)
    values(["program"])
    assert (holder.value, clip.value) == (Job(), 1.0)
    values(["program", "--c=2", "--file", write("steps: 1\nclip: 3")])
    assert (holder.value, clip.value) == (Job(steps=1, clip=2), 2.0)
    written = write(values.flags_into_string(), "flags")
    values.unparse_flags()
    flags.set_default(clip, 4)
    values(["program"])
    assert holder.value == Job(clip=4)
    values(["program", f"--flagfile={written}"])
    assert holder.value == Job(steps=1, clip=2)


def test_an_alias_is_read_as_strictly_as_its_flag():
    values, holder = defined()
    for name in ("amp", "name"):
        flags.DEFINE_alias(name, f"config.{name}", values)
    assert "equals sign" in problems_of(values, ["program", "--amp", "false"])["amp"]
    assert "needs a value" in problems_of(values, ["program", "--name", "--amp"])["name"]
    values(["program", "--noamp"])
    assert holder.value == Job(amp=False)


def test_set_default_lies_under_files_and_flags(write):
    values, holder = defined()
    for name, value in {"steps": 40, "name": "b", "opt.lr": "1e-2", "sizes": [3], "clip": None}.items():
        values.set_default(f"config.{name}", value)
    values.set_default("config.steps", 50)
    values(["program"])
    assert holder.value == Job("b", 50, clip=None, opt=Opt(0.01), sizes=(3,))
    values(["program", f"--config={write('steps: 7')}", "--config.sizes+=4"])
    values.set_default("config.steps", 60)
    assert (holder.value.steps, holder.value.sizes, values["config.steps"].default) == (7, (3, 4), 60)
    values.unparse_flags()
    values(["program"])
    assert holder.value.steps == 60


def test_a_default_file_counts_until_another_is_given(write):
    values, holder = defined()
    values.set_default("config", "nowhere.yaml")
    values.set_default("config", write("steps: 1\nname: b", "a.yaml"))
    assert "(default: 'a.yaml')" in values.main_module_help()
    values(["program", "--config.clip=2"])
    assert holder.value == Job("b", 1, clip=2)
    values(["program", f"--config={write('steps: 2', 'b.yaml')}"])
    assert holder.value == Job(steps=2, clip=2)


def test_a_default_instance_lies_under_files(write):
    values, holder = defined()
    values.set_default("config.clip", 2)
    values(["program", f"--config={write('steps: 2')}"])
    flags.set_default(holder, Job("b", 1))
    assert holder.value == Job("b", 2, clip=2)


def test_set_default_refuses_a_bad_value():
    values, holder = defined()
    with pytest.raises(flags.IllegalFlagValueError, match="expected an int, got 'banana'"):
        values.set_default("config.steps", "banana")
    assert "hunter" not in str(problems_of(values.set_default, "config.token", ["hunter"]))
    values(["program"])
    assert holder.value == Job()


def test_a_validator_sees_the_final_value(write):
    values, holder = defined()
    flags.register_validator("config.steps", lambda steps: steps > 0, "positive", values)
    with pytest.raises(flags.IllegalFlagValueError, match="positive"):
        values(["program", f"--config={write('steps: 0')}"])
    assert "expected an int" in problems_of(values, ["program", "--config.steps=x"])["steps"]
    values(["program", f"--config={write('steps: 1', 'd.yaml')}"])
    before = holder.value
    with pytest.raises(flags.IllegalFlagValueError, match="positive"):
        setattr(values, "config.steps", -1)
    assert holder.value is before
    values(["program", f"--config={write('steps: 2', 'e.yaml')}"])
    assert holder.value.steps == 2


def test_absl_is_shown_no_secret_so_a_validator_of_one_is_refused():
    values, holder = defined()
    values(["program", "--config.token=hf_1"])
    assert (holder.value.token, values["config.token"].value) == ("hf_1", None)
    flags.register_validator("config.token", lambda token: True, flag_values=values)
    assert "check it in __post_init__" in problems_of(values, ["program"])["token"]


def test_a_validator_does_not_trip_over_another_field_that_is_missing():
    values, _ = defined(Needs)
    flags.register_validator("config.steps", lambda steps: steps > 0, flag_values=values)
    values(["program"])
    setattr(values, "config.steps", 3)
    assert values["config.steps"].value == 3


@pytest.mark.parametrize(
    "change",
    [{"config.steps": "banana"}, {"config": "nowhere.yaml"}, {"config.optim.lr": "fast"}, {"n": "x"}],
)
def test_as_parsed_refuses_what_a_command_line_would(change, define_globally):
    values, holder = define_globally()
    flags.DEFINE_alias("n", "config.steps", values)
    values(["program"])
    with pytest.raises(flags.IllegalFlagValueError), flagsaver.as_parsed(**change):
        pytest.fail("it was entered")
    assert holder.value == Job()


def test_as_parsed_takes_related_flags_lists_and_one_required_field_at_a_time(define_globally, write):
    values, holder = define_globally()
    values(["program", "--config.tags+=b"])
    files = [write("steps: 1", "a.yaml"), write("name: b", "b.yaml")]
    change = {
        "config.optim.momentum": "1",
        "config.optim": "Sgd",
        "config": files,
        "config.tags+": ["b", "c"],
    }
    with flagsaver.as_parsed(**change):
        assert holder.value == Job("b", 1, tags=["a", "b", "b", "c"], optim=Sgd(1))
    assert holder.value == Job(tags=["a", "b"])
    needs = cfgutil.DEFINE_dataclass("needs", Needs, flag_values=values)
    with flagsaver.as_parsed(**{"needs.a": "1"}), flagsaver.as_parsed(**{"needs.b": "2"}):
        assert needs.value == Needs(1, 2)


def test_flagsaver_restores_arrays_nan_and_defaults(define_globally):
    @dataclass
    class Stats:
        mean: np.ndarray = field(default_factory=lambda: np.zeros(2))
        floor: float = float("nan")
        steps: int = 1

    values, holder = define_globally(Stats)
    flags.DEFINE_alias("floor", "config.floor", values)
    values(["program"])
    before = holder.value
    with flagsaver.flagsaver(**{"config.steps": 2, "floor": 0.0}):
        values.set_default("config.mean", np.ones(2))
        assert (holder.value.steps, holder.value.floor, holder.value.mean.sum()) == (2, 0, 2)
    assert holder.value is before


def test_a_copy_of_the_flags_takes_files_of_its_own(write):
    values, holder = defined()
    values(["program"])
    twin = copy.deepcopy(values)
    twin(["program", f"--config={write('steps: 1')}"])
    assert (holder.value, twin.config) == (Job(), Job(steps=1))
    assert "steps" in problems_of(twin, ["program", "--config.steps=x"])


def test_a_reloaded_module_keeps_its_flags_values(write, monkeypatch):
    source = """
        import dataclasses, sys
        import cfgutil
        C = dataclasses.make_dataclass("C", [("steps", int, 1), ("{}", bool, False)])
        CONFIG = cfgutil.DEFINE_dataclass("config", C, flag_values=sys.values_under_test)
    """
    values = flags.FlagValues()
    monkeypatch.setattr(sys, "values_under_test", values, raising=False)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(Path(write(source.format("old"), "reloaded.py")).resolve().parent)
    module = importlib.import_module("reloaded")
    try:
        values(["program", "--config.steps=2"])
        write(source.format("newer"), "reloaded.py")
        importlib.reload(module)
    finally:
        del sys.modules["reloaded"]
    values(["program", "--config.newer"])
    assert module.CONFIG.value == module.C(2, True)
    assert "config.old" not in values.main_module_help()
    assert "unknown key" in problems_of(values, ["program", "--config.old"])["old"]
    with pytest.raises(flags.DuplicateFlagError, match="'config' is defined twice"):
        cfgutil.DEFINE_dataclass("config", Job, flag_values=values)


def by_argparse(argv):
    values, holder = defined()
    parser = argparse_flags.ArgumentParser(inherited_absl_flags=values)
    parser.add_argument("inputs", nargs="*")
    return parser.parse_args(argv).inputs, holder.value


def test_argparse_flags_reads_a_config():
    assert by_argparse(["--config.steps", "1", "--noconfig.amp", "x"]) == (["x"], Job(steps=1, amp=False))
    with pytest.raises(SystemExit, match="2"):
        by_argparse(["--config.sizes", "1", "2"])


@pytest.mark.parametrize("flag", ["--config.amp", "--config.am"])
def test_argparse_flags_never_takes_a_detached_false_for_true(flag, capsys):
    with pytest.raises(SystemExit, match="2"):
        by_argparse([flag, "false"])
    assert "write --config.amp=false" in capsys.readouterr().err


def test_argparse_flags_takes_flags_on_both_sides_of_a_subcommand():
    values, holder = defined(Needs)
    parser = argparse_flags.ArgumentParser(inherited_absl_flags=values)
    parser.add_subparsers(dest="command").add_parser("train", inherited_absl_flags=values)
    assert parser.parse_args(["--config.a=1", "train", "--config.b=2"]) == argparse.Namespace(command="train")
    assert holder.value == Needs(1, 2)


def test_a_parse_inside_a_parse_loses_nothing():
    class Importing(flags.BooleanFlag):
        def parse(self, argument):
            values(["program"], known_only=True)

    values, holder = defined(Needs)
    flags.DEFINE_flag(Importing("inner", False, ""), values)
    values(["program", "--config.a=1", "--inner", "--config.b=2"])
    assert holder.value == Needs(1, 2)


@pytest.mark.parametrize("references", [True, False])
@pytest.mark.parametrize(
    "text", ["a ", " a", "a\nb", "a\r", "\t", "a\x85", "a\0", '"a" ', "${x} ", "${x}", ""]
)
def test_a_written_flag_file_reads_back_equal(text, references, tmp_path):
    cfg = Job(text, tags=[text], scales={text: 1}, free=text, note=text, out=Path(f"x{text}"))
    outer = holding(Job)
    for number, whole in enumerate([cfg, outer(cfg)]):
        values, _ = defined(type(whole), references=references)
        values.config = whole
        values.append_flags_into_file(tmp_path / str(number))
        argv = [f"--flagfile={tmp_path / str(number)}"]
        values, holder = defined(type(whole), references=references)
        values(["program", *argv])
        assert holder.value == cfgutil.parse_args(type(whole), argv, references=references) == whole


def test_a_written_flag_file_holds_with_or_without_set_default(write):
    values, holder = defined()
    values.set_default("config.opt.lr", 2)
    values.set_default("config.name", "b")
    values(["program", "--config.opt.lr=0.1"])
    argv = [f"--flagfile={write(values.flags_into_string(), 'flags')}"]
    values.unparse_flags()
    values(["program", *argv])
    assert holder.value == cfgutil.parse_args(Job, argv) == Job("b")


def test_a_value_that_a_flag_file_cannot_hold_warns():
    values, _ = defined()
    values.config = Job(free=lambda: 0)
    with pytest.warns(UserWarning, match="free: .* the flag file will not have it"):
        values.flags_into_string()


@pytest.mark.skipif(not os.path.exists("/dev/fd"), reason="needs a name for a pipe")
def test_a_flag_file_may_be_a_pipe(monkeypatch):
    reader, writer = os.pipe()
    os.write(writer, b"--config.steps=1\n")
    os.close(writer)
    monkeypatch.setattr(sys, "argv", ["program", f"--flagfile=/dev/fd/{reader}"])
    values, holder = defined()
    values(sys.argv)
    os.close(reader)
    assert holder.value == Job(steps=1)


def test_parse_args_is_loud_about_a_flag_file_with_no_name_or_in_itself(write):
    assert problems_of(cfgutil.parse_args, Job, ["--flagfile"]) == {"": "the flag needs a value"}
    with pytest.warns(UserWarning, match="names itself"):
        assert (
            cfgutil.parse_args(Job, ["--flagfile", write("--flagfile=f\n--config.steps=1", "f")]).steps == 1
        )


@pytest.mark.slow
def test_a_leftover_word_stops_the_program_under_app_run(tmp_path):
    program = """
        import dataclasses, cfgutil
        from absl import app
        C = dataclasses.make_dataclass("C", [("sizes", tuple[int, ...], ())])
        CONFIG = cfgutil.DEFINE_dataclass("config", C)
        app.run(lambda argv: print(CONFIG.value, argv[1:]))
    """
    done = run_script(tmp_path, program, "--config.sizes", "64", "128", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "'128' looks like part of --config.sizes" in done.stderr
