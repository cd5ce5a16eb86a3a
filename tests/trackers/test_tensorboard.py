import collections
import io
import sys

import numpy as np
import PIL.Image
import pytest

import cfgutil
from tests.processes import wait_until
from tests.run.trainers import Project
from tests.trackers.setups import LOADERS, MATRIX, PIXELS, log_media, open_run, tensorboard_server, troubles
from tests.trackers.stores import read, tensorboard_events

pytestmark = pytest.mark.slow


def test_media_are_tensorboards_own_kinds(tmp_path, caplog):
    from tensorboard.util.tensor_util import make_ndarray

    with open_run(tmp_path, "tensorboard") as run:
        log_media(run)
    events = tensorboard_events(tmp_path)
    [image], [histogram], [tensor] = (
        events.Images("eval/digits"),
        events.Histograms("act"),
        events.Tensors("attention"),
    )
    assert image.step == histogram.step == tensor.step == 3
    assert np.array_equal(PIL.Image.open(io.BytesIO(image.encoded_image_string)), PIXELS)
    bins = histogram.histogram_value
    assert (bins.min, bins.max, bins.num, bins.sum, bins.sum_squares) == (1, 4, 4, 8, 22)
    assert (bins.bucket[0], bins.bucket[-1], bins.bucket_limit[-1]) == (2, 1, 4)
    assert np.array_equal(make_ndarray(tensor.tensor_proto), MATRIX)
    assert "tensorflow" not in sys.modules
    assert not troubles(caplog)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16", "float64"])
@pytest.mark.parametrize("shape", [(), (0,), (2, 1)])
def test_tensors_of_any_dtype_and_shape_come_back(dtype, shape, tmp_path):
    from tensorboard.util.tensor_util import make_ndarray

    from cfgutil import summary

    array = np.ones(shape, dtype)
    with open_run(tmp_path, "tensorboard") as run:
        run.log(summary.collect(summary.tensor)("x", array)[1])
    [event] = tensorboard_events(tmp_path).Tensors("x")
    np.testing.assert_array_equal(make_ndarray(event.tensor_proto), array, strict=True)


def test_rows_show_while_the_run_is_open_and_options_reach_the_writer(tmp_path):
    with open_run(tmp_path, "tensorboard", {"filename_suffix": ".mine"}) as run:
        run.log({"loss": 0.5}, 1)
        wait_until(lambda: read("tensorboard", tmp_path).numbers == {"loss": [(1, 0.5)]})
        assert run.trackers["tensorboard"].tracker.get_logdir() == str(tmp_path / "tensorboard")
    assert [file.suffix for file in sorted((tmp_path / "tensorboard").iterdir())] == [".config", ".mine"]


def test_events_go_to_a_logdir_that_the_user_names(tmp_path):
    for step in range(2):
        with open_run(tmp_path / "run", "tensorboard", {"logdir": tmp_path / "other/tensorboard"}) as run:
            run.log({"loss": 0.5}, step)
    assert read("tensorboard", tmp_path / "other").numbers == {"loss": [(0, 0.5), (1, 0.5)]}


def attempt(directory, *rows, **arguments):
    with open_run(directory, "tensorboard", **arguments) as run:
        for step, values in rows:
            run.log(values, step)


@pytest.fixture(scope="module")
def restarted(tmp_path_factory):
    root = tmp_path_factory.mktemp("restarted")
    first = [(step, {"loss": 10.0 + step}) for step in range(5)]
    with open_run(root / "plain", "tensorboard", config={"lr": 0.5}) as run:
        for step, values in first:
            run.log(values | {"phase": "warm"}, step)
        log_media(run, 4)
    attempt(root / "plain", config={"lr": 0.25}, allow_config_change=True)

    attempt(root / "rewound", *first)
    attempt(root / "rewound", (3, {"loss": 23.0}))
    attempt(root / "evaluates_first", *first)
    attempt(root / "evaluates_first", (0, {"eval": 7.0}), (3, {"loss": 23.0}))
    attempt(root / "other_axis", *first[:2], (5000, {"by_tokens": 1.0}), *first[2:])
    attempt(root / "other_axis", (3, {"loss": 23.0}))
    evaluated = [(step, values | {"lr": 0.5, "eval": step}) for step, values in first]
    attempt(root / "abandons", *evaluated)
    attempt(root / "abandons", (0, {"lr": 0.5}), (1, {"eval": 9.0}), (3, {"loss": 23.0, "lr": 0.5}))
    attempt(root / "added", *first)
    attempt(root / "added", (2, {"loss": 32.0, "test": 1.0}), mode="add")
    attempt(root / "added", (1, {"test": 2.0}), (3, {"loss": 33.0}), mode="add")
    return root


@pytest.fixture(scope="module", params=LOADERS)
def board(request, restarted):
    with tensorboard_server(restarted, request.param) as server:
        runs = [f"{path.name}/tensorboard" for path in restarted.iterdir()]
        wait_until(lambda: all(server.curve(run, "loss") for run in runs))
        yield server


def test_the_real_server_shows_media_and_the_current_config(board):
    run = "plain/tensorboard"
    wait_until(lambda: "eval/digits" in board.get("images/tags").get(run, ()))
    assert board.get("histograms/histograms", run=run, tag="act")[0][1] == 4
    assert board.get("text/text", run=run, tag="phase")[0]["text"] == "<p>warm</p>"
    assert board.table()[run] == {"lr": 0.25}


@pytest.mark.parametrize("run", ["rewound", "evaluates_first"])
def test_the_real_server_shows_only_the_later_points_after_a_restart(board, run):
    wait_until(lambda: (3, 23.0) in board.curve(f"{run}/tensorboard", "loss"))
    assert board.curve(f"{run}/tensorboard", "loss") == [(0, 10.0), (1, 11.0), (2, 12.0), (3, 23.0)]


def test_a_restart_hides_neither_its_own_points_nor_those_on_another_axis(board):
    for run in ("evaluates_first", "other_axis"):
        wait_until(lambda run=run: (3, 23.0) in board.curve(f"{run}/tensorboard", "loss"))
    assert board.curve("evaluates_first/tensorboard", "eval") == [(0, 7.0)]
    assert board.curve("other_axis/tensorboard", "by_tokens") == [(5000, 1.0)]


def test_the_real_server_shows_just_the_points_that_count(board):
    run = "abandons/tensorboard"
    wait_until(lambda: (3, 23.0) in board.curve(run, "loss"))
    assert board.curve(run, "lr") == [(step, 0.5) for step in range(4)]
    assert board.curve(run, "eval") == [(0, 0.0), (1, 1.0), (2, 2.0)]
    assert board.curve(run, "eval (added 1)") == [(1, 9.0)]


def test_added_points_hide_none_in_the_real_server(board):
    run = "added/tensorboard"
    wait_until(lambda: board.curve(run, "loss (added 1)") == [(2, 32.0), (3, 33.0)])
    assert board.curve(run, "loss") == [(step, 10.0 + step) for step in range(5)]
    assert (board.curve(run, "test"), board.curve(run, "test (added 1)")) == ([(2, 1.0)], [(1, 2.0)])


def replay(project, directory, *, trackers):
    """Log the attempts that the folder does not have yet, each through a real run."""
    for rows, is_addition in project.attempts[project.replayed :]:
        mode = "add" if is_addition else "continue"
        with cfgutil.Run(directory, trackers=trackers, mode=mode, console_secs=None) as run:
            for step, values in rows:
                run.log(values, step)
                if project.chance.random() < 0.02:
                    run.flush()
            run.close("interrupted")
    project.replayed = len(project.attempts)


@pytest.mark.parametrize("seed", range(8))
def test_every_reader_agrees_on_what_made_up_trainers_leave(tmp_path, caplog, seed):
    project = Project.drawn(seed)
    for _ in project.live():
        replay(project, tmp_path, trackers=["tensorboard"])
    run = cfgutil.read_run(tmp_path)
    series = {tag: [(point.step, point.value) for point in run.series(tag)] for tag in run.tags}
    assert project.valid <= {value for points in series.values() for _, value in points}
    on_board = collections.defaultdict(list)
    for tag, points in read("tensorboard", tmp_path).numbers.items():
        steps = [step for step, _ in points]
        # The fast loader would drop points where a tag's step does not rise.
        assert steps == sorted(set(steps)), tag
        on_board[tag.partition(" (")[0]] += points
    assert {tag: sorted(points) for tag, points in on_board.items() if points} == {
        tag: sorted(points) for tag, points in series.items()
    }
    [row] = cfgutil.to_frame(tmp_path).to_dict("records")
    assert {tag: row[tag] for tag in series} == {tag: points[-1][1] for tag, points in series.items()}
    assert not troubles(caplog)
