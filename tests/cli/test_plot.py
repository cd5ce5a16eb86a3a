import json
import math
import sys

import numpy as np
import PIL.Image
import pytest
from matplotlib.figure import Figure

import cfgutil
from tests.cli.conftest import write_run

pytestmark = pytest.mark.slow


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
        ("--metric loss -o a.txt", "the output's name must end in .png, .svg or .pdf; got a.txt"),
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


def lines(axes, style):
    """The points of each line of that style, without the gaps."""
    found = [
        line.get_xydata() for line in axes.lines if line.get_linestyle() == style and line.get_linewidth() > 1
    ]
    return [line[np.isfinite(line[:, 1])].tolist() for line in found]


def band_edges(axes, number):
    vertices = np.concatenate([path.vertices for path in axes.collections[number].get_paths()])
    heights = [vertices[vertices[:, 0] == x, 1] for x in np.unique(vertices[:, 0])]
    return [each.min() for each in heights], [each.max() for each in heights]


def test_over_draws_the_mean_and_band_that_pandas_gives(plot, seeds):
    figure, warnings = plot("seeds", "--metric", "l*", "--over", "seed")
    assert not warnings
    assert labels(figure) == [
        "optim.lr=0.01 (n=2 of 3)",
        "optim.lr=0.1 (n=3 of 3)",
        "mean ± standard deviation",
    ]
    frame = cfgutil.to_frame("seeds", history=True).query("status == 'finished'")
    for number, (_, group) in enumerate(frame.groupby("optim.lr")):
        mean, std = group.groupby("step").loss.mean(), group.groupby("step").loss.std()
        np.testing.assert_allclose(lines(figure.axes[0], "-")[number], list(mean.items()))
        np.testing.assert_allclose(band_edges(figure.axes[0], number), [mean - std, mean + std])


def test_seeds_at_other_steps_are_interpolated_and_fewer_runs_are_marked(plot, tmp_path):
    write_run(tmp_path / "a", {"seed": 0}, loss={0: 0.0, 10: 10.0, 20: 20.0, 30: 30.0})
    write_run(tmp_path / "b", {"seed": 1}, loss={0: 2.0, 5: 7.0, 20: 22.0})
    write_run(tmp_path / "c", {"seed": 2}, loss={0: 4.0, 10: 14.0, 20: math.nan})
    figure, _ = plot(".", "--metric", "loss", "--over", "seed")
    [axes] = figure.axes
    assert lines(axes, "-") == [[[0, 2], [5, 7], [10, 12]]]
    assert lines(axes, ":") == [[[10, 12], [20, 21], [30, 30]]]
    assert [(text.get_text(), text.xy) for text in axes.texts] == [("n=2", (20, 21)), ("n=1", (30, 30))]
    assert labels(figure) == [
        "n=3 of 3",
        "mean ± standard deviation",
        "mean of fewer runs",
        "became NaN or infinite",
    ]


def test_a_group_or_a_seed_without_a_curve_is_said(plot, tmp_path):
    write_run(tmp_path / "a", {"seed": 0, "lr": 1}, loss=[1.0, 2.0], acc=[1.0, 1.0])
    write_run(tmp_path / "b", {"seed": 1, "lr": 1}, loss=[3.0, 4.0])
    write_run(tmp_path / "c", {"seed": 0, "lr": 2}, "failed", loss=[1.0])
    figure, warnings = plot(".", "--metric", "loss", "--metric", "acc", "--over", "seed", "--log")
    assert "b has no curve of acc" in warnings and "there is no curve for lr=2 (n=0 of 1)" in warnings
    assert (lines(figure.axes[1], "-"), lines(figure.axes[1], ":")) == ([[]], [[[0, 1], [1, 1]]])


def test_where_selects_as_in_the_table(plot, seeds):
    figure, _ = plot("seeds", "--metric", "loss", "--where", "optim.lr<0.1", "--where", "status=finished")
    assert labels(figure) == ["seed=0", "seed=1"]


def test_another_metric_as_x(plot, tmp_path):
    write_run(tmp_path / "a", loss={0: 9.0, 1: 5.0, 2: 4.0, 3: 3.0}, tokens={1: 100, 3: 300})
    write_run(tmp_path / "b", loss=[1.0])
    figure, warnings = plot(".", "--metric", "loss", "--x", "tokens")
    assert (figure.axes[0].get_xlabel(), lines(figure.axes[0], "-")) == (
        "tokens",
        [[[100, 5], [200, 4], [300, 3]]],
    )
    assert "a has no tokens for 1 of the 4 points of loss" in warnings
    assert "b has no curve of loss against tokens" in warnings


def test_time_as_x_counts_from_each_runs_first_row(plot, tmp_path):
    for name, start in (("a", 1000), ("b", 90_000)):
        write_run(tmp_path / name, {"seed": start})
        rows = [{"_step": 0, "_time": start, "other": 1}]
        rows += [{"_step": step, "_time": start + 300 * step, "loss": start + step} for step in (1, 2)]
        (tmp_path / name / "metrics.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    figure, _ = plot(".", "--metric", "loss", "--x", "time", "--over", "seed")
    assert figure.axes[0].get_xlabel() == "time (minutes)"
    assert lines(figure.axes[0], "-") == [[[5, 45_501], [10, 45_502]]]


def test_a_metric_called_time_wins(plot, tmp_path):
    write_run(tmp_path / "a", loss=[1.0, 2.0], time=[7.0, 8.0])
    assert lines(plot("a", "--metric", "loss", "--x", "time")[0].axes[0], "-") == [[[7, 1], [8, 2]]]


def test_a_pdf_has_fonts_that_conferences_take(plot, seeds, tmp_path):
    plot("seeds", "--metric", "loss", "--over", "seed", output="out.pdf")
    content = (tmp_path / "out.pdf").read_bytes()
    assert content.startswith(b"%PDF") and b"/FontFile2" in content and b"/Type3" not in content


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--metric loss:min", "loss:min is one value, and plot draws curves; leave out :min"),
        ("--metric loss --x los", "no run has the metric los; did you mean loss?"),
        ("--metric loss --where seed>5", "none of the 6 runs passes seed>5"),
        ("--metric loss --over seed --where loss<0.2", "no run has finished; to average the others, add"),
        (
            "--metric loss --over seed --x loss",
            "a mean over runs needs an x that never falls, and loss does in",
        ),
    ],
)
def test_mistakes_in_the_selection_give_one_line(flags, message, command, seeds):
    status, out, err = command("plot", "seeds", "-o", "a.png", *flags.split())
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err


@pytest.mark.parametrize("scale", [[], ["--log"]])
def test_a_run_that_blows_up_does_not_flatten_the_others(plot, scale):
    write_run("runs/sound", {"lr": 1}, loss=[4.0, 2.0, 1.0])
    write_run("runs/blown", {"lr": 2}, loss=[4.0, 1e30, math.inf])
    figure, _ = plot("runs", "--metric", "loss", *scale)
    bottom, top = figure.axes[0].get_ylim()
    assert 0.5 < bottom < 1 and 4 < top < 5


def test_python_gets_the_command_s_figure_within_chosen_steps(plot, seeds, tmp_path):
    flags = ["--where", "optim.lr=0.1", "--over", "seed", "--steps", "1:", "--smooth", "0.5", "--log"]
    of_command, _ = plot("seeds", "--metric", "loss", *flags)
    figure = cfgutil.plot(
        "seeds", "loss", where="optim.lr=0.1", over="seed", steps="1:", smooth=0.5, log=True
    )
    assert (
        points(figure.axes[0], "") == points(of_command.axes[0], "") == [[[1, 1.5], [2, pytest.approx(2.5)]]]
    )
    assert (labels(figure), figure.axes[0].get_yscale()) == (labels(of_command), "log")
    figure.savefig(tmp_path / "own.pdf")
    assert b"/Type3" not in (tmp_path / "own.pdf").read_bytes()
