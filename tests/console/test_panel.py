"""The live panel, in a real pseudo-terminal."""

import re
import signal

import pytest

from tests.terminal import Terminal

pytestmark = pytest.mark.slow

TRAINER = """
import logging, os, subprocess, sys, time
import cfgutil

def train(run, steps, norms=0):
    for step in steps:
        values = {"norm": {f"decoder/layers/{n}/attention/query/kernel": n + 0.5 for n in range(norms)}}
        run.log({"train": {"loss": 100 / (step + 1), "accuracy": step / 1000}} | values, step)
        if step % 100 == 0:
            run.log({"eval/loss": 31 / step if step else 1.0}, step)
"""


def terminal(folder, source, **options):
    return Terminal(folder, TRAINER + re.sub(r"(?m)^        ", "", source), **options)


LAST_VALUES = ["    train/loss=0.6623", "    train/accuracy=0.1500", "    eval/loss=0.3100 (step 100)"]
WAITING = """
        with cfgutil.Run("run", total_steps=300) as run:
            train(run, range(151))
            input()
"""


@pytest.mark.parametrize("columns", [60, 100, 200])
@pytest.mark.parametrize("norms", [0, 497])
def test_it_fits_and_counts_the_rest_and_leaves_ordinary_lines(tmp_path, columns, norms):
    source = WAITING.replace("range(151)", f"range(151), {norms}")
    with terminal(tmp_path, source, columns=columns) as shell:
        shell.wait_for("150/300")
        head, *rows = shell.panel
        assert re.fullmatch(r"train [━╺╸]{10,40}  150/300  [\d,.]+ steps/s  \d+s left", head)
        assert len(rows) <= 7 and max(map(len, shell.panel)) < columns and shell.log == []
        text = "\n".join(rows)
        assert re.search(r"train/loss +0.6623  █[▁▂]{7}", text)
        assert re.search(r"eval/loss +0.3100  █▁ {8}\(step 100\)", text)
        assert not norms or re.search(r"/0/a(ttention)?/query/kernel +0.5000", text)
        more = re.search(r"and (\d+) more", text)
        assert len(re.findall(r"\d  [▁-█]", text)) + (int(more[1]) if more else 0) == 3 + norms
        shell.type("\n")
        shell.wait_for_exit()
        assert shell.panel == [] and shell.log[-3:] == LAST_VALUES and "step 150/300" in shell.log[1]


def test_the_columns_stay_in_place_as_a_value_gains_digits(tmp_path):
    source = """
        with cfgutil.Run() as run:
            for step, lr in enumerate([0.5, 0.00123, 1.234e-5]):
                run.log({"lr": lr, "loss": 1.0}, step)
                input()
    """
    places = set()
    with terminal(tmp_path, source) as shell:
        for value in ("0.5000", "0.00123", "1.234e-05"):
            shell.wait_for(value)
            places.add(shell.panel[1].index("loss"))
            shell.type("\n")
    assert len(places) == 1


def test_every_kind_of_output_scrolls_above_it_whole(tmp_path):
    source = """
        import tqdm
        early = logging.getLogger("early")
        early.addHandler(logging.StreamHandler(sys.stderr))
        with cfgutil.Run("run", total_steps=300) as run:
            train(run, range(100))
            input()
            for number in range(20):
                print("print", end="", flush=True)
                train(run, [100 + number])
                time.sleep(0.03)
                print(number)
                early.warning("logging%d", number)
                os.write(2, b"native%d\\n" % number)
            subprocess.run(["echo", "child"])
            for step in tqdm.tqdm(range(120, 151), bar_format="tqdm {n}/{total}", mininterval=0):
                train(run, [step])
                time.sleep(0.02)
            input()
    """
    with terminal(tmp_path, source) as shell:
        shell.wait_for("99/300")
        shell.type("\n")
        shell.wait_for("tqdm 31/31")
        shell.wait_for("150/300")
        printed = [f"{kind}{number}" for number in range(20) for kind in ("print", "logging", "native")]
        assert shell.log == ["", *printed, "child", "tqdm 31/31"]


def test_a_debugger_has_its_prompt_above_it(tmp_path):
    with terminal(tmp_path, WAITING.replace("input()", "breakpoint(); pass")) as shell:
        shell.wait_for("150/300")
        shell.wait_for("(Pdb)")
        shell.type("p 6 * 7\n")
        shell.wait_until(lambda: shell.log[-3:] == ["(Pdb) p 6 * 7", "42", "(Pdb)"])
        shell.type("c\n")
        shell.wait_for_exit()
        assert shell.panel == [] and shell.log[-3:] == LAST_VALUES


@pytest.mark.parametrize("ending", ["ctrl-c", signal.SIGTERM])
def test_an_interruption_leaves_a_clean_screen_with_the_last_values(tmp_path, ending):
    with terminal(tmp_path, WAITING) as shell:
        shell.wait_for("150/300")
        shell.type("\x03") if ending == "ctrl-c" else shell.process.send_signal(ending)
        shell.wait_for_exit()
        assert shell.panel == [] and shell.log[1:4] == LAST_VALUES and "━" not in "".join(shell.log)


def test_even_a_kill_gives_the_terminal_back(tmp_path):
    source = """
        if os.fork():  # This stands for the shell, whose end would hang the terminal up.
            time.sleep(600)
        with cfgutil.Run("run", total_steps=300) as run:
            train(run, range(151))
            input()
            os.kill(os.getpid(), 9)
    """
    with terminal(tmp_path, source) as shell:
        shell.wait_for("150/300")
        shell.type("\n")
        shell.wait_until(lambda: shell.panel == shell.log == [])


def test_it_follows_a_resize_while_nothing_is_logged(tmp_path):
    with terminal(tmp_path, WAITING, columns=200) as shell:
        shell.wait_for("150/300")
        assert len(shell.panel) == 2
        shell.resize(60, 30)
        shell.wait_until(lambda: len(shell.panel) > 2)
        assert shell.log == [] and "eval/loss" in "".join(shell.panel)


def test_a_log_file_gets_its_lines_and_the_terminal_only_the_last(tmp_path):
    source = """
        cfgutil.setup_logging(file="log.txt")
        with cfgutil.Run("run", total_steps=300, console_secs=1e-9) as run:
            train(run, range(151))
    """
    with terminal(tmp_path, source) as shell:
        shell.wait_for_exit()
        assert shell.log[1:] == LAST_VALUES and "script.py" in shell.log[0]
    lines = (tmp_path / "log.txt").read_text()
    assert "step 0/300" in lines and lines.count("step 150/300") == 1 and "\x1b" not in lines


@pytest.mark.parametrize(
    ("before", "option", "env"),
    [
        ("", "console_secs=0", {}),
        ("", "", {"TERM": "dumb"}),
        ("first = cfgutil.Run()", "", {}),
        ("import signal; os.fork() and os._exit(os.wait()[1]); os.setpgid(0, 0)", "", {}),
    ],
    ids=["asked", "dumb", "second run", "background"],
)
def test_where_a_panel_does_not_belong_there_are_lines(tmp_path, before, option, env):
    source = f"""
        {before}
        with cfgutil.Run({option}) as run:
            train(run, range(151))
            time.sleep(0.6)
    """
    with terminal(tmp_path, source, env=env) as shell:
        shell.wait_for_exit()
        assert (
            shell.log[0].endswith("step 0") and shell.log[-3:] == LAST_VALUES and b"\x1b7" not in shell.output
        )


def test_names_and_text_stay_text_in_any_encoding(tmp_path):
    source = """
        with cfgutil.Run(name="[red]a\\x1b[2J", total_steps=2) as run:
            run.log({"[bold]é\\n": "\\x1b[2J:smile:", "huge": 10**400, "nan": float("nan")}, 1)
            input()
    """
    with terminal(tmp_path, source, columns=200, env={"PYTHONIOENCODING": "ascii"}) as shell:
        shell.wait_for("1/2")
        assert shell.panel[0].startswith("[red]a\\x1b[2J ---")
        assert re.match(
            r"\[bold\]\?\\n +\\x1b\[2J:smile: +huge +10,000\S*\.\.\.  ! +nan +nan  !", shell.panel[1]
        )
