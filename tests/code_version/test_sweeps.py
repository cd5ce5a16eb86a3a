"""A sweep reuses no trial of other code, and ordinary edits do not stop it."""

import argparse
import functools
import json
import re
import shutil
import subprocess
import sys

import pytest
from absl import flags

import cfgutil
from cfgutil import sweep
from tests.code_version.projects import SCRIPT, Project
from tests.scripts import run_python
from tests.sweep.trainers import Train

pytestmark = pytest.mark.slow

VALUES = "[13.0, 15.0]"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


def refusal(project, *script, **arguments):
    with pytest.raises(ValueError, match="of other code") as caught:
        project.run(*script, **arguments)
    return str(caught.value)


def hash_in(message):
    return re.search(r'accept_code="(\w{6})"', message)[1]


def attempts(project):
    return [run.info["id"] for run in cfgutil.list_runs(project.folder / "runs")]


def test_the_refusal_says_that_a_rerun_takes_the_trials_of_todays_code_too(project):
    project.run()
    project.edit("model", "SCALE * seed", "SCALE + seed")
    project.edit("script", "[0, 1]", "[2, 3, 4]")
    project.run()
    project.edit("script", "[2, 3, 4]", "[0, 1, 2, 3, 4, 5]")
    assert "run them again, with the other 3 that have ended,\n" in refusal(project)


def test_a_bug_fix_stops_the_sweep_before_any_trial_and_names_the_file(project):
    assert project.run() == VALUES
    before = attempts(project)
    project.edit("model", "SCALE * seed", "SCALE + seed")
    project.edit("script", "[0, 1]", "[0, 1, 2]")
    message = refusal(project)
    assert message.splitlines() == [
        f"{project.folder}/runs holds 2 trials of other code: {', '.join(names(project))}",
        "  Changed since: model.py",
        "Pass rerun=True to set them aside and run them again,",
        f'or accept_code="{hash_in(message)}" if the change does not affect their results.',
    ]
    assert attempts(project) == before
    assert project.run(rerun=True) == "[15.0, 16.0, 17.0]"
    assert {run.info["code"]["hash"] for run in cfgutil.list_runs(project.folder / "runs")} == {
        hash_in(message)
    }


def names(project):
    return [result.trial.name for result in sweep.results(project.folder / "runs")]


ORDINARY = {
    "a comment": ("model", "SCALE = 2", "# Why two?\nSCALE = 2  # Because."),
    "a docstring": ("model", '"""How bad it is."""', '"""How bad\n    it is, really."""'),
    "a first docstring": ("script", "def shifted(value):", 'def shifted(value):\n    "Shift it."'),
    "layout": ("model", "math.pow(SCALE * seed, power)", "math.pow(\n  (SCALE*seed),\n  power,\n    )"),
    "sorted imports": ("model", "import math\nimport os", "import os, math"),
    "quotes": ("script", '"loss"', "'loss'"),
    "a seed": ("script", "[0, 1]", "[0, 1, 0]"),
    "the loop over points": ("script", "points = [{", "for seed in SEEDS: pass\n    points = [{"),
    "an unused function": ("script", "return 1", "return 2"),
    "an import for later": ("script", "import dataclasses, sys, time", "import dataclasses, json, sys, time"),
    "analysis": ("script", "    print([", "    best = min(results, key=str); time.sleep(0)\n    print(["),
    "a new setting": ("script", "seed: int = 0", "seed: int = 0\n    width: int = 8"),
}


@pytest.mark.parametrize("edit", ORDINARY)
def test_an_ordinary_edit_stops_nothing(project, edit):
    project.run()
    before = attempts(project)
    project.edit(*ORDINARY[edit])
    assert project.run() == VALUES
    assert attempts(project) == before


REAL = {
    "model.py": ("model", "power=1", "power=2"),
    "train": ("script", "shifted(model", "-shifted(model"),
    "shifted": ("script", "value + OFFSET", "value - OFFSET"),
    "OFFSET": ("script", "SEEDS = ", "if sys.argv:\n    OFFSET += 1\nSEEDS = "),
    "Train (methods)": ("script", "return 0", "return 5"),
}


@pytest.mark.parametrize("named", REAL)
def test_an_edit_of_what_the_function_reaches_is_named(project, named):
    project.run()
    project.edit(*REAL[named])
    assert f"Changed since: {named}\n" in refusal(project)


ARGUMENTS = """
import argparse
def parsed(words):
    parser = argparse.ArgumentParser()
    parser.add_argument("--offset")
    parser.add_argument("--seeds")
    return parser.parse_args(words.split())
args = parsed(os.environ["WORDS"])
args.seeds = args.seeds.split(",")
"""
FLAGS = """
from absl import flags
FLAGS = flags.FlagValues()
HELD = flags.DEFINE_string("offset", "", "", flag_values=FLAGS)
flags.DEFINE_string("seeds", "", "", flag_values=FLAGS)
FLAGS(["", *os.environ["WORDS"].split()])
"""
INPUTS = {
    "WORD": ("WORD = os.environ['WORDS'].split()[0]", "WORD.strip('-ofset=')"),
    "args.offset": (ARGUMENTS, "args.offset"),
    "FLAGS.offset": (f"{FLAGS}\nSHIFT = FLAGS.offset", "SHIFT"),
    "HELD.value": (FLAGS, "HELD.value"),
}


@pytest.mark.parametrize("named", INPUTS)
def test_a_setting_from_outside_counts_by_its_value_if_a_trial_reads_it(project, monkeypatch, named):
    statements, expression = INPUTS[named]
    project.edit("script", "OFFSET = 10", f"import os\n{statements}")
    project.edit("script", "value + OFFSET", f"value + int({expression})")
    for words in ("--offset=10 --seeds=0", "--offset=10 --seeds=0,1"):
        monkeypatch.setenv("WORDS", words)
        assert project.run() == VALUES
    monkeypatch.setenv("WORDS", "--offset=11 --seeds=0,1")
    assert f"Changed since: {named} (its value)\n" in refusal(project)


def start_with(words, monkeypatch):
    monkeypatch.setenv("WORDS", words)
    monkeypatch.setattr(flags, "FLAGS", flags.FlagValues())


READERS = {
    "defines it": ("", "HELD = flags.DEFINE_integer('scale', 0, '', flag_values=flags.FLAGS)", "HELD.value"),
    "names it": ("flags.DEFINE_integer('scale', 0, '', flag_values=flags.FLAGS)", "", "flags.FLAGS.scale"),
}


@pytest.mark.parametrize(
    ("reader", "is_lazy"), [("defines it", False), ("names it", False), ("names it", True)]
)
def test_a_flag_counts_by_its_value_if_a_module_reads_it(project, monkeypatch, reader, is_lazy):
    in_script, in_model, expression = READERS[reader]
    project.edit("model", "SCALE = 2", f"from absl import flags\n{in_model}")
    project.edit("model", "SCALE * seed", f"{expression} * seed")
    others = "flags.DEFINE_string('seeds', '', '', flag_values=flags.FLAGS)"
    others += "\nflags.FLAGS(['', *os.environ['WORDS'].split()])"
    project.edit(
        "script", "OFFSET = 10", f"OFFSET = 10\nimport os\nfrom absl import flags\n{in_script}\n{others}"
    )
    if is_lazy:
        project.edit("script", "import model\n", "")
        project.edit("script", "assert STARTED", "import model")

    for words in ("--scale=2 --seeds=0", "--scale=2 --seeds=0,1"):
        start_with(words, monkeypatch)
        assert project.run() == VALUES
    start_with("--scale=3", monkeypatch)
    assert "Changed since: --scale\n" in refusal(project)


CONFIGS_AS_FLAGS = """
import dataclasses, cfgutil
from absl import flags
from ml_collections import config_flags
Train = dataclasses.make_dataclass("Train", [("seed", int, 0)])
Data = dataclasses.make_dataclass("Data", [("size", int, 0)])
CONFIG = cfgutil.DEFINE_dataclass("config", Train, flag_values=flags.FLAGS)
DATA = cfgutil.DEFINE_dataclass("data", Data, flag_values=flags.FLAGS)
config_flags.DEFINE_config_file("stock", flag_values=flags.FLAGS)
flags.DEFINE_string("api_key", "", "", flag_values=flags.FLAGS)
"""


def test_a_flag_is_no_code_if_it_gives_the_trials_config_or_a_credential(project, monkeypatch):
    project.edit("model", "SCALE = 2", f"SCALE = 2{CONFIGS_AS_FLAGS}")
    project.edit("script", "sweep.run(train, Train,", "sweep.run(train, model.Train,")
    project.edit("script", " + config.shift()", "")
    project.edit(
        "script", "OFFSET = 10", "OFFSET = 10\nmodel.flags.FLAGS(['', *model.os.environ['WORDS'].split()])"
    )
    for words in ("--config.seed=1 --api_key=first", "--config.seed=2 --api_key=second"):
        start_with(words, monkeypatch)
        assert project.run() == VALUES
    start_with("--data.size=1", monkeypatch)
    assert "Changed since: --data\n" in refusal(project)


@pytest.mark.parametrize(
    ("file", "old", "reading"),
    [
        ("model", "SCALE = 2", "SCALE = 2 + int(os.environ.get('MORE', 0))"),
        ("model", "SCALE * seed", "SCALE * seed + ('MORE' in os.environ)"),
        ("script", "value + OFFSET", "value + OFFSET + int(__import__('os').getenv('MORE', 0))"),
    ],
)
def test_a_variable_counts_wherever_it_is_read(project, monkeypatch, file, old, reading):
    project.edit(file, old, reading)
    project.edit("model", "import os", "import os\nos.getenv('USER'), os.environ['MY_API_KEY']")
    project.edit("script", "return 1", "return __import__('os').environ['UNREACHED']")
    monkeypatch.delenv("MORE", raising=False)
    for value in ("first-12345", "second-12345"):
        for variable in ("USER", "MY_API_KEY", "UNREACHED"):
            monkeypatch.setenv(variable, value)
        assert project.run() == VALUES
    monkeypatch.setenv("MORE", "1")
    assert "Changed since: $MORE\n" in refusal(project)


@pytest.mark.parametrize("variable", ["MY_API_KEY", "SLURM_TMPDIR"])
def test_a_new_key_or_a_new_job_is_no_other_code(project, monkeypatch, variable):
    project.edit("script", "STARTED = time.time()", f"import os\nSTARTED = os.environ['{variable}']")
    for value in ("first-12345", "second-12345"):
        monkeypatch.setenv(variable, value)
        assert project.run() == VALUES


def test_a_moved_checkout_and_a_renamed_script_are_the_same_code(project, tmp_path):
    project.run()
    before = attempts(project)
    project.folder = shutil.move(project.folder, tmp_path / "elsewhere")
    shutil.move(project.path("script"), project.path("second"))
    assert project.run("second") == VALUES
    assert attempts(project) == before
    project.edit("second", "OFFSET = 10", "OFFSET = 11")
    assert "OFFSET" in refusal(project, "second")


def test_a_formatter_changes_nothing(project):
    project.run()
    for command in (["format"], ["check", "--select=I,E401", "--fix"]):
        subprocess.run(
            [sys.executable, "-m", "ruff", *command, "--isolated", "-qn", project.folder], check=True
        )
    assert project.path("script").read_text() != SCRIPT
    assert project.run() == VALUES


def test_accepting_is_recorded_and_holds_for_that_edit_alone(project):
    project.run()
    project.edit("model", "SCALE * seed", "seed * SCALE")
    today = hash_in(refusal(project))
    refusal(project, accept_code="000000")
    assert project.run(accept_code=today) == project.run() == VALUES
    project.edit("model", "seed * SCALE", "SCALE * seed")
    assert project.run() == VALUES
    project.edit("model", "SCALE = 2", "SCALE = 3")
    assert hash_in(refusal(project, accept_code=today)) != today
    assert project.run(accept_code=True) == VALUES


def test_a_module_that_calls_the_sweep_can_be_given_the_answer(project):
    project.write(
        "launch", "from cfgutil import sweep\ndef start(*work): return sweep.run(*work, resume=False)"
    )
    project.edit("script", "import model", "import launch, model")
    project.edit("script", "sweep.run", "launch.start")
    project.run()
    project.edit("model", "SCALE * seed", "seed * SCALE")
    project.edit(
        "launch", "resume=False", f"resume=False, rerun=False, accept_code='{hash_in(refusal(project))}'"
    )
    assert project.run() == VALUES


def test_another_function_does_not_get_the_results_of_the_first(project):
    project.run()
    project.edit("script", "sweep.run(train", "sweep.run(evaluate")
    assert "Their function was train, and this one is evaluate" in refusal(project)


def scaled(config, run, scale):
    return scale * config.seed


def make_scaled(scale):
    factor = 2 * scale
    return lambda config, run: factor * config.seed


@pytest.mark.parametrize("make", [lambda scale: functools.partial(scaled, scale=scale), make_scaled])
def test_the_values_that_a_function_holds_count(tmp_path, make):
    for _ in range(2):
        sweep.run(make(1), Train, [{"seed": 1}], tmp_path)
    with pytest.raises(ValueError, match="or the values that it holds"):
        sweep.run(make(2), Train, [{"seed": 1}], tmp_path)


def test_a_closure_depends_only_on_the_arguments_that_it_reads(tmp_path):
    def main(args):
        calls = []

        def train(config, run):
            calls.append(config.seed)
            return args.scale

        sweep.run(train, Train, sweep.combine(seed=args.seeds), tmp_path)
        return calls

    assert main(argparse.Namespace(scale=1, seeds=[0])) == [0]
    assert main(argparse.Namespace(scale=1, seeds=[0, 1])) == [1]
    with pytest.raises(ValueError, match="or the values that it holds"):
        main(argparse.Namespace(scale=2, seeds=[0, 1]))


def test_two_lambdas_on_one_line_are_two_functions(tmp_path):
    one, other = (lambda config, run: 1), (lambda config, run: 2)
    sweep.run(one, Train, [{}], tmp_path)
    with pytest.raises(ValueError, match="of other code"):
        sweep.run(other, Train, [{}], tmp_path)


def test_a_file_that_trials_import_late_is_compared_before_it_is_loaded(project):
    project.write("lib/late", "VALUE = 1")
    project.edit("script", "assert STARTED", "sys.path.append('lib'); import late")
    run_python(project.folder, "script.py", "{}")
    project.edit("lib/late", "1", "2")
    assert "Changed since: late.py" in run_python(project.folder, "script.py", "{}", check=False).stderr


def test_a_function_that_only_a_config_or_a_registry_holds_counts(project):
    project.edit("model", "SCALE = 2", "SCALE = 2\nKINDS = {}")
    project.edit(
        "script", "def shifted", "def square(x): return x * x\nmodel.KINDS.update(a=square)\ndef shifted"
    )
    project.edit("script", "@dataclasses", "import typing\ndef cube(x): return x**3\n@dataclasses")
    project.edit("script", "seed: int = 0", "seed: int = 0\n    act: typing.Callable = cube")
    project.run()
    project.edit("script", "x * x", "x + x")
    project.edit("script", "x**3", "x**4")
    assert "Changed since: cube, square\n" in refusal(project)


def test_the_package_of_the_function_counts_though_it_is_installed(project):
    project.write("site-packages/lab/__init__", "from other import X\ndef train(config, run): return 1")
    project.write("site-packages/other", "X = 1")
    project.edit("script", "import model", f"sys.path.append('{project.folder}/site-packages'); import lab")
    project.edit("script", "sweep.run(train", "sweep.run(lab.train")
    project.run()
    project.edit("site-packages/other", "1", "2")
    project.run()
    project.edit("site-packages/lab/__init__", "return 1", "return 2")
    assert "Changed since: lab/__init__.py" in refusal(project)


def test_what_pip_has_installed_beside_the_project_does_not_count(project):
    project.write("library/__init__", "X = 1")
    (project.folder / "library-1.dist-info").mkdir()
    (project.folder / "library-1.dist-info/RECORD").write_text("library/__init__.py,,")
    project.edit("script", "import model", "import library, model")
    project.run()
    project.edit("library/__init__", "1", "2")
    project.edit("model", "SCALE = 2", "SCALE = 3")
    assert "Changed since: model.py\n" in refusal(project)


def test_failed_trials_just_run_again(project):
    project.edit("model", "math.pow", "math.power")
    assert project.run(resume=True) == "[None, None]"
    project.edit("model", "math.power", "math.pow")
    assert project.run(resume=True) == VALUES


def test_an_interrupted_trial_of_other_code_is_not_resumed(project):
    stop = "(run.directory / 'checkpoint').touch(); return run.close('interrupted')"
    project.edit("script", "assert STARTED", stop)
    project.run()
    project.edit("script", stop, "assert not (run.directory / 'checkpoint').exists()")
    refusal(project, resume=True)
    assert project.run(resume=True, rerun=True) == VALUES


def test_a_trial_from_before_code_was_recorded_matches_any(project):
    project.run()
    for path in project.folder.glob("runs/*/run_info.json"):
        path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "code"}))
    project.edit("model", "SCALE = 2", "SCALE = 3")
    assert project.run() == VALUES


def test_a_search_stops_too(project):
    pytest.importorskip("optuna")
    project.edit("script", "Train, points", "Train, sweep.search({'seed': SEEDS}, metric='loss', trials=2)")
    project.run()
    project.edit("model", "SCALE = 2", "SCALE = 3")
    refusal(project)
    project.run(rerun=True)
    project.run()


def test_a_worker_that_starts_after_an_edit_records_what_it_ran(project):
    edit = (
        "from pathlib import Path as P; swap = lambda p, a, b: p.write_text(p.read_text().replace(a, b, 1))"
    )
    swaps = "swap(P('model.py'), '= 2', '= 3'), swap(P(__file__), '= 10', '= 20')"
    project.edit("script", "assert STARTED", f"{edit}; config.seed or ({swaps})")
    done = run_python(project.folder, "script.py", "{'workers': 1}")
    assert done.stdout == "[13.0, 26.0]\n"
    assert "have not all run the same OFFSET, model.py" in done.stderr
    stderr = run_python(project.folder, "script.py", "{}", check=False).stderr
    assert f"1 trial of other code: {names(project)[0]}\n  Changed since: OFFSET, model.py" in stderr


def test_a_wrong_accept_code_is_refused(tmp_path):
    with pytest.raises(TypeError, match="a hash in quotes, got 391234"):
        sweep.run(scaled, Train, [{}], tmp_path, accept_code=391234)


def test_a_plain_run_of_the_same_config_stays_as_it_is(tmp_path):
    folder = cfgutil.run_directory(tmp_path, Train(seed=1))
    with cfgutil.Run(folder, config=Train(seed=1)) as run:
        run.log({"loss": 7.0})
    before = {path: path.read_bytes() for path in folder.iterdir()}
    train = functools.partial(scaled, scale=3)
    for options in ({}, {"resume": True}, {"rerun": True}):
        [result] = sweep.run(train, Train, [{"seed": 1}], tmp_path, **options)
        assert (result.trial.name, result.value) == (f"{folder.name}_2", 3)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert len(sweep.results(tmp_path)) == 1


def test_a_search_leaves_a_plain_run_alone_too(tmp_path):
    pytest.importorskip("optuna")
    folder = cfgutil.run_directory(tmp_path, Train(seed=1))
    cfgutil.Run(folder, config=Train(seed=1)).close()
    search = sweep.search({"seed": [1]}, metric="loss", trials=1)
    [result] = sweep.run(lambda config, run: run.log({"loss": 1}), Train, search, tmp_path, resume=True)
    assert (result.trial.name, result.status) == (f"{folder.name}_2", "finished")
    assert cfgutil.read_run(folder).tags == []
