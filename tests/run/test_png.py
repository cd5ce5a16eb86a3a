"""Images as PNG files."""

import io

import numpy as np
import PIL.Image
import pytest

import cfgutil
from cfgutil._support import png
from tests.run.stored import attempt

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_the_pixels_come_back(tmp_path, channels):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 15, channels), np.uint8)
    attempt(tmp_path, (0, cfgutil.summary.collect(cfgutil.summary.image)("x", pixels)[1]))
    np.testing.assert_array_equal(cfgutil.read_run(tmp_path).series("x")[0].value, pixels, strict=True)


def test_a_file_that_an_optimiser_gave_a_palette_has_the_same_pixels():
    pixels, file = np.eye(3, dtype=np.uint8)[None] * 255, io.BytesIO()
    PIL.Image.fromarray(pixels).quantize().save(file, "PNG")
    np.testing.assert_array_equal(png.decode(file.getvalue()), pixels)
