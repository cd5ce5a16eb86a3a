import io
import json
import sys
from urllib.parse import quote

import numpy as np
import PIL.Image
import pytest

from tests.processes import wait_until
from tests.trackers.setups import MATRIX, PIXELS, fetch, free_port, log_media, open_run, serving, troubles
from tests.trackers.stores import read, tensorboard_events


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
    assert [file.suffix for file in (tmp_path / "tensorboard").iterdir()] == [".mine"]


def test_the_real_server_shows_curves_hparams_and_media_of_a_restarted_run(tmp_path):
    config = {"optim": {"lr": 0.5, "clip": float("inf")}, "seed": 2**60 + 1}
    with open_run(tmp_path / "a", "tensorboard", config=config) as run:
        for step in range(3):
            run.log({"train/loss": 10.0 + step, "phase": "warm"}, step)
        log_media(run)
    with open_run(tmp_path / "a", "tensorboard", config=config) as run:
        run.log({"eval/loss": 7.0}, 0)
        run.log({"train/loss": 21.0}, 1)

    port = str(free_port())
    url = f"http://127.0.0.1:{port}/data/plugin"
    command = ["tensorboard.main", "--logdir", str(tmp_path), "--host", "127.0.0.1", "--port", port]
    with serving(command, f"{url}/scalars/scalars?run=a/tensorboard&tag=eval/loss"):

        def get(path):
            return json.loads(fetch(f"{url}/{path}"))

        def curve():
            return [point[1:] for point in get("scalars/scalars?run=a/tensorboard&tag=train/loss")]

        wait_until(lambda: curve() == [[0, 10.0], [1, 21.0]])
        request = {
            "experimentName": "",
            "allowedStatuses": ["STATUS_UNKNOWN"],
            "startIndex": 0,
            "sliceSize": 9,
        }
        [group] = get(f"hparams/session_groups?request={quote(json.dumps(request))}")["sessionGroups"]
        assert group["hparams"] == {"optim.lr": 0.5, "optim.clip": "inf", "seed": str(2**60 + 1)}
        assert "eval/digits" in get("images/tags")["a/tensorboard"]
        assert get("histograms/histograms?run=a/tensorboard&tag=act")[0][1] == 3
        assert get("text/text?run=a/tensorboard&tag=phase")[0]["text"] == "<p>warm</p>"
