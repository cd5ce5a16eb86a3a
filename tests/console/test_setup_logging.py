"""Logging is global to a process, so each case is a program of its own."""

import logging
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import cfgutil
from cfgutil._console.rank import find_rank

pytestmark = pytest.mark.slow

HEAD = """\
import logging, sys, warnings
from absl import app, logging as absl
from cfgutil import log_metrics_to_console, setup_logging
def speak(argv=None):
    logging.getLogger("lib").info("plain"); absl.info("absl"); logging.debug("fine"); absl.debug("detail")
    absl.warning("careful")
"""
USUAL = [("I", "5", "plain"), ("I", "5", "absl"), ("W", "6", "careful")]


@pytest.fixture
def program(tmp_path):
    def run(body, *flags, stdout=subprocess.PIPE, **variables):
        (tmp_path / "train.py").write_text(HEAD + body, encoding="utf-8")
        return subprocess.run(
            [sys.executable, "train.py", *flags],
            cwd=tmp_path,
            env=os.environ | variables,
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
            check=False,
        )

    return run


def parsed(text):
    return [
        re.fullmatch(r"\[(.) \d\d:\d\d:\d\d train.py:(\d+)\] (.*)", line).groups()
        for line in text.splitlines()
    ]


def messages(done):
    assert (done.returncode, done.stderr) == (0, "")
    return [message for _, _, message in parsed(done.stdout)]


@pytest.mark.parametrize(
    "body",
    [
        "setup_logging(); speak()",
        "setup_logging(); app.run(speak)",
        "app.run(lambda _: (setup_logging(), speak())[1])",
        "setup_logging(); setup_logging(); app.run(lambda _: (setup_logging(), speak())[1])",
        "setup_logging('debug'); setup_logging(); speak()",
        "logging.basicConfig(); setup_logging(); app.run(speak)",
        "logging.basicConfig(stream=sys.stdout); setup_logging(); logging.basicConfig(); speak()",
        "logging.getLogger('lib').addHandler(logging.StreamHandler()); setup_logging(); speak()",
        "import rich.logging; logging.root.addHandler(rich.logging.RichHandler()); setup_logging(); speak()",
        "import orbax.checkpoint; setup_logging(); speak()",
    ],
)
def test_every_line_appears_once_on_stdout_and_names_its_caller(program, body):
    done = program(body)
    assert (parsed(done.stdout), done.stderr) == (USUAL, "")


def test_an_early_absl_warning_does_no_harm(program):
    done = program("absl.warning('early'); setup_logging(); speak()")
    assert (parsed(done.stdout), done.stderr) == (USUAL, "WARNING:absl:early\n")


@pytest.mark.parametrize(
    "body", ["setup_logging({}); app.run(speak)", "app.run(lambda _: (setup_logging({}), speak())[1])"]
)
@pytest.mark.parametrize(
    ("level", "flags", "count"),
    [("", ["--verbosity=1"], 5), ("", ["-v=-1"], 1), ("'DEBUG'", [], 5), ("30", [], 1), ("30", ["-v=0"], 3)],
)
def test_the_level_holds_and_verbosity_wins_over_it(program, body, level, flags, count):
    assert len(messages(program(body.format(level), *flags))) == count


def test_verbosity_set_in_code_is_kept(program):
    assert "detail" in messages(program("absl.set_verbosity('debug'); setup_logging(); speak()"))


def test_an_unknown_level_is_an_error():
    with pytest.raises(ValueError, match="unknown log level 'loud'"):
        cfgutil.setup_logging("loud")


def test_fatal_prints_once_reaches_the_file_and_aborts(program, tmp_path):
    no_core = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
    body = "setup_logging(file='a.log'); logging.critical('grave'); app.run(lambda _: absl.fatal('doom'))"
    done = program(no_core + body)
    assert done.returncode == -signal.SIGABRT and "doom" not in done.stderr
    assert [message for _, _, message in parsed(done.stdout)] == ["grave", "doom"]
    assert (tmp_path / "a.log").read_text() == done.stdout


def test_other_handlers_stay_and_our_file_gets_each_line_once(program, tmp_path):
    done = program("""
import io
captured = io.StringIO()
logging.root.addHandler(logging.FileHandler("theirs.log"))
logging.root.addHandler(logging.StreamHandler(captured))
alone = logging.getLogger("alone"); alone.propagate = False; alone.addHandler(logging.StreamHandler())
def main(argv):
    absl.get_absl_handler().use_absl_log_file("absl", ".")
    setup_logging(file="logs/ours.log"); setup_logging(file="logs/ours.log"); speak(); alone.error("own")
    assert captured.getvalue() == "plain\\nabsl\\ncareful\\n"
app.run(main)""")
    assert (parsed(done.stdout), done.stderr) == (USUAL, "own\n")
    assert parsed((tmp_path / "logs/ours.log").read_text()) == USUAL
    assert [(tmp_path / name).read_text().count("careful") for name in ("theirs.log", "absl.INFO")] == [1, 1]


def test_warnings_are_captured_and_urllib3_is_quiet(program):
    done = program(
        "setup_logging(); logging.getLogger('urllib3.pool').warning('retry'); warnings.warn('100% old')"
    )
    assert parsed(done.stdout.splitlines()[0]) == [("W", "7", "UserWarning: 100% old")]
    assert done.stderr == ""


def test_text_that_the_terminal_cannot_encode_is_escaped(program):
    assert messages(program("setup_logging(); logging.info('é')", PYTHONIOENCODING="ascii")) == ["\\xe9"]


def test_a_bad_format_string_is_reported_as_logging_does_and_stops_nothing(program):
    done = program("setup_logging(); logging.info('%d', 'x'); speak()")
    assert parsed(done.stdout) == USUAL and "--- Logging error ---" in done.stderr


def test_a_closed_pipe_brings_no_tracebacks(program):
    read, write = os.pipe()
    os.close(read)
    assert "Traceback" not in program("setup_logging(); speak()", stdout=write).stderr
    os.close(write)


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_only_on_a_terminal_and_never_with_no_color(program, no_color, coloured):
    ours, theirs = pty.openpty()
    program("setup_logging(); speak()", stdout=theirs, NO_COLOR=no_color, TERM="xterm")
    assert (b"\x1b[" in os.read(ours, 4096)) == coloured
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(("argument", "count"), [("", 1), ("all_ranks=True", 3)])
def test_other_ranks_print_warnings_marked_with_their_rank(program, argument, count):
    lines = program(f"setup_logging({argument}); speak()", CFGUTIL_RANK="2").stdout.splitlines()
    assert len(lines) == count and all(line.startswith("[rank 2] [") for line in lines)


@pytest.mark.parametrize(
    ("setup", "shown"),
    [
        ("pass", True),
        ("logging.basicConfig()", True),
        ("setup_logging()", True),
        ("setup_logging('warning')", False),
        ("logging.getLogger('cfgutil').setLevel('WARNING')", False),
    ],
)
def test_metrics_show_unless_someone_has_turned_them_down(program, setup, shown):
    assert messages(program(f"{setup}; log_metrics_to_console('step 1', {{}})")) == ["step 1"] * shown


def test_the_console_loads_no_heavy_library(program):
    check = "assert not {'jax', 'flax', 'mlxu', 'numpy'} & set(sys.modules)"
    assert messages(program("setup_logging(); log_metrics_to_console('', {}); " + check)) == [""]


@pytest.mark.parametrize(
    ("variables", "rank"),
    [
        ({"CFGUTIL_RANK": "0", "RANK": "3", "WORLD_SIZE": "4"}, 0),
        ({"CFGUTIL_RANK": "", "RANK": "3", "WORLD_SIZE": "4"}, 3),
        ({"RANK": "3", "WORLD_SIZE": "1"}, 0),
        ({"RANK": "3"}, 0),
        ({"SLURM_PROCID": "3", "SLURM_NTASKS": "4"}, 0),
    ],
)
def test_the_rank_comes_from_the_first_source_that_has_one(monkeypatch, variables, rank):
    monkeypatch.setattr(os, "environ", variables)
    assert find_rank().number == rank


def test_a_bad_rank_variable_is_named(monkeypatch):
    monkeypatch.setenv("CFGUTIL_RANK", "-1")
    with pytest.raises(ValueError, match="CFGUTIL_RANK must be a whole number"):
        cfgutil.setup_logging()


def test_jax_distributed_may_start_after_logging_and_a_run(program):
    done = program("""
import socket, jax, cfgutil
setup_logging(); logging.info("before"); cfgutil.Run("run").close()
with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0)); address = f"127.0.0.1:{probe.getsockname()[1]}"
jax.distributed.initialize(
    address, 1, 0, cluster_detection_method="deactivate", coordinator_bind_address=address
)
from cfgutil._console.rank import find_rank
assert find_rank() == (0, "jax.distributed") and not jax._src.xla_bridge.backends_are_initialized()
""")
    assert done.returncode == 0, done.stderr


SAVE = """
import os, numpy, orbax.checkpoint as ocp
def main(argv):
    {inside}
    with ocp.CheckpointManager(os.path.abspath("ckpt")) as manager:
        manager.save(0, args=ocp.args.StandardSave({{"w": numpy.ones(3)}}))
    speak()
{before}
app.run(main)
"""


def test_an_orbax_save_and_the_start_of_jax_print_nothing(program, monkeypatch):
    monkeypatch.delenv("JAX_PLATFORMS")
    monkeypatch.setenv("TPU_SKIP_MDS_QUERY", "1")
    done = program(SAVE.format(before="", inside="setup_logging()"))
    assert (parsed(done.stdout), done.stderr) == (USUAL, "")


def test_they_print_when_asked_to_and_the_rank_is_found_while_jax_starts(program, monkeypatch):
    monkeypatch.delenv("JAX_PLATFORMS")
    monkeypatch.setenv("TPU_SKIP_MDS_QUERY", "1")
    done = program(SAVE.format(before="setup_logging(quiet=())", inside=""))
    assert "checkpoint_manager.py" in done.stdout and "xla_bridge.py" in done.stdout


@pytest.mark.parametrize(
    "body", ["setup_logging({}); app.run(main)", "app.run(lambda _: (setup_logging({}), main())[1])"]
)
@pytest.mark.parametrize(
    ("arguments", "flags", "expected"),
    [
        ("quiet=['chatty']", [], "warning"),
        ("quiet='chatty.inner'", [], "warning"),
        ("'debug', quiet='chatty'", [], "warning"),
        ("quiet=['chat']", [], "named absl warning"),
        ("quiet=()", [], "named absl warning"),
        ("quiet='chatty'", ["--verbosity=0"], "named absl warning"),
        ("quiet='chatty'", ["--logger_levels=chatty:INFO"], "named absl warning"),
        ("quiet='chatty'", ["--logger_levels=absl:INFO"], "absl warning"),
        ("quiet='chatty'", ["--logger_levels=urllib3:INFO"], "warning retry"),
        ("quiet=()", ["--logger_levels=chatty:ERROR"], "absl warning"),
    ],
)
def test_a_quiet_package_is_known_by_its_files(program, tmp_path, body, arguments, flags, expected):
    (tmp_path / "chatty").mkdir()
    (tmp_path / "chatty/inner.py").write_text(
        "import logging; from absl import logging as absl\n"
        "def talk(): logging.getLogger(__name__).info('named'); absl.info('absl'); absl.warning('warning')"
    )
    main = """
import chatty.inner
def main(argv=None):
    chatty.inner.talk(); logging.getLogger("urllib3").info("retry"); absl.info("mine")
"""
    lines = program(main + body.format(arguments), *flags).stdout.splitlines()
    assert [line.split()[-1] for line in lines] == [*expected.split(), "mine"]


@pytest.mark.parametrize("quiet", [True, [logging]])
def test_quiet_takes_names_only(quiet):
    with pytest.raises(ValueError, match="quiet takes the names of packages"):
        cfgutil.setup_logging(quiet=quiet)


@pytest.mark.parametrize(
    "crash", ["1 / 0", "app.run(lambda _: 1 / 0)", "Thread(target=lambda: 1 / 0).start()"]
)
def test_an_uncaught_exception_is_once_in_the_file_and_once_on_stderr(program, tmp_path, crash):
    setup = "from threading import Thread; setup_logging(file='a.log'); setup_logging(file='a.log')"
    done = program(f"{setup}\n{crash}")
    logged = (tmp_path / "a.log").read_text()
    assert [text.count("ZeroDivisionError") for text in (logged, done.stderr, done.stdout)] == [1, 1, 0]
    assert re.match(r"\[E \S+ train.py:8\] Uncaught exception.*\nTraceback", logged)


@pytest.mark.parametrize("file", ["s3://b/log.txt", Path("gs://b/log.txt"), ""])
def test_a_log_file_that_is_no_local_path_is_an_error_and_changes_nothing(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    handlers = list(logging.root.handlers)
    with pytest.raises(ValueError, match=r"a log file (must be on a local|cannot be an empty)"):
        cfgutil.setup_logging(file=file)
    assert not list(tmp_path.iterdir()) and logging.root.handlers == handlers


def test_a_tilde_in_the_file_s_path_is_the_home_folder(program, tmp_path):
    program("setup_logging(file='~/a.log'); speak()", HOME=str(tmp_path / "home"))
    assert parsed((tmp_path / "home/a.log").read_text()) == USUAL
