import math
import sys

import numpy as np
import PIL.Image
import pytest
from matplotlib.figure import Figure

import cfgutil
from tests.cli.conftest import write_run


@pytest.fixture
def plot(command, monkeypatch):
    """Run `cfgutil plot`, and return the figure that it saved, and its warnings."""
    figures, save = [], Figure.savefig

    def watched(figure, *arguments, **keywords):
        figures.append(figure)
        save(figure, *arguments, **keywords)

    monkeypatch.setattr(Figure, "savefig", watched)

    def run(*arguments, output="out.png"):
        outcome = command("plot", *arguments, "-o", output)
        assert outcome[:2] == (0, ""), outcome.err
        return figures[-1], outcome.err

    return run


def labels(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def points(axes, marker):
    return [
        line.get_xydata().tolist()
        for line in axes.lines
        if line.get_marker() == marker and line.get_linewidth() > 1
    ]


def test_a_panel_for_each_metric_labelled_by_what_differs_with_nan_marked(plot, sweep, tmp_path):
    (tmp_path / "runs/notes.txt").touch()
    figure, warnings = plot(
        "runs/a", "runs", "runs/notes.txt", "--metric", "loss", "--metric", "acc", "--log"
    )
    assert [(axes.get_title(), axes.get_yscale()) for axes in figure.axes] == [
        ("loss", "log"),
        ("acc", "log"),
    ]
    assert labels(figure) == ["optim.lr=0.1", "optim.lr=0.01", "optim.lr=1.0", "became NaN or infinite"]
    assert points(figure.axes[0], "")[0] == [[0, 4], [1, 2], [2, 1]]
    assert (points(figure.axes[0], "X"), points(figure.axes[1], "X")) == ([[[2, 9]]], [])
    assert PIL.Image.open(tmp_path / "out.png").format == "PNG"
    assert not warnings


def test_smoothing_is_a_corrected_moving_average_that_nan_does_not_spoil(plot, tmp_path):
    write_run(tmp_path / "a", loss=[3.0, 6.0, math.nan, 3.0, 3.0])
    figure, _ = plot("a", "--metric", "loss", "--smooth", "0.5")
    [curve] = points(figure.axes[0], "")
    np.testing.assert_allclose([value for _, value in curve], [3, 5, math.nan, 27 / 7, 51 / 15])
    assert labels(figure)[0] == "a"


def test_smoothing_spans_as_many_steps_in_a_rare_metric(plot, tmp_path):
    with cfgutil.Run(tmp_path / "a", console_secs=None) as run:
        for step in range(101):
            run.log({"loss": 1.0} if step % 100 else {"loss": 1.0, "acc": step / 100}, step)
    figure, _ = plot("a", "--metric", "loss", "--metric", "acc", "--smooth", "0.9")
    assert points(figure.axes[1], "") == [[[0, 0], [100, pytest.approx(1, abs=1e-4)]]]


def test_names_and_settings_are_drawn_as_text(plot, tmp_path):
    for name, note in (("a", r"$\nope{$"), ("b", "<b>&\x1b"), ("c", "<b>&\x1b"), ("d", "x" * 200)):
        write_run(tmp_path / name, {"_note": note}, **{"$a_$": [1.0]})
    figure, _ = plot(".", "--metric", "$a_$", output="out.SVG")
    assert labels(figure) == [r"_note=$\nope{$", r"_note=<b>&\x1b (b)", r"_note=<b>&\x1b (c)", "d"]
    assert points(figure.axes[0], ".") == [[[0, 1]]] * 4
    assert ">$a_$</text>" in (tmp_path / "out.SVG").read_text()


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("log", [[], ["--log"]])
def test_extreme_curves_are_drawn(log, plot, tmp_path):
    curves = {
        "far": [-1.7e308, 1.7e308, 5e-324],
        "lost": [math.nan] * 2,
        "mixed": [1, "n/a", 10**400],
        "zero": [0, -1],
    }
    write_run(tmp_path / "a", **curves)
    figure, warnings = plot("a", *(f"--metric={name}" for name in curves), "--smooth=0.9", *log)
    assert len(figure.axes) == 4
    expected = [
        f"cfgutil: warning: {name} has no positive value, so its axis is linear" for name in ("lost", "zero")
    ]
    assert warnings.splitlines() == (expected if log else [])


def test_a_run_without_the_metric_gets_a_warning(plot, sweep, tmp_path):
    write_run(tmp_path / "runs/d", {"other": 1}, phase=["warm"])
    figure, warnings = plot("runs", "--metric", "acc")
    assert labels(figure) == ["optim.lr=0.1", "optim.lr=0.01", "optim.lr=1.0"]
    assert warnings == f"cfgutil: warning: {tmp_path}/runs/d has no curve of acc\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--metric los -o a.png", "no run has the metric los; did you mean loss?"),
        ("--metric phase -o a.png", "the metric phase holds no numbers, so it has no curve"),
        ("--metric loss -o a.txt", "the output's name must end in .png or .svg; got a.txt"),
        ("--metric loss -o figures/a.png", "there is no directory figures"),
        (
            "--metric loss -o a.png --smooth 10",
            "--smooth takes a weight from 0 up to, but not including, 1; got 10",
        ),
    ],
)
def test_mistakes_give_one_line_and_no_file(flags, message, command, tmp_path):
    write_run(tmp_path / "run", loss=[1.0], phase=["warm"])
    assert command("plot", "run", *flags.split()) == (2, "", f"cfgutil: {message}\n")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_without_matplotlib_it_names_the_extra(command, sweep, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    status, _, err = command("plot", "runs", "--metric", "loss", "-o", "a.png")
    assert (status, err.count("\n")) == (2, 1) and "[plot]" in err
