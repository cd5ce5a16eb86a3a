"""Images are written and read with Pillow or without it, in any combination."""

import io
import zlib

import numpy as np
import PIL.Image
import pytest

import cfgutil
from cfgutil._support import png
from tests.run.stored import attempt


def picture(channels):
    """Its bands make Pillow choose several filters, and its noise needs more than one chunk."""
    y, x = np.mgrid[:200, :150]
    noise = np.random.default_rng(0).integers(0, 256, (200, 150, channels))
    smooth = (x * y // 16)[..., None] + np.arange(channels)
    return np.where((y < 160)[..., None], noise, smooth).astype(np.uint8)


@pytest.fixture
def use_pillow(monkeypatch):
    return lambda is_there: monkeypatch.setattr(png, "pillow", lambda: PIL.Image if is_there else None)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("writes_with_it", [True, False])
def test_the_pixels_come_back(tmp_path, use_pillow, channels, writes_with_it):
    use_pillow(writes_with_it)
    attempt(
        tmp_path, (0, cfgutil.summary.collect(lambda: cfgutil.summary.image("x", picture(channels)))()[1])
    )
    for reads_with_it in (True, False):
        use_pillow(reads_with_it)
        run = cfgutil.read_run(tmp_path)
        np.testing.assert_array_equal(run.series("x")[0].value, picture(channels), strict=True)
    assert run.info["format"] == (2 if writes_with_it else 1)


@pytest.mark.parametrize("kind", range(5))
def test_each_filter_is_undone_as_pillow_does_it(use_pillow, kind):
    use_pillow(False)
    noise = picture(3)[:9, :7]
    head = png.encode(noise)[:33]
    lines = b"".join(bytes([kind]) + line.tobytes() for line in noise)
    data = head + png._chunk(b"IDAT", zlib.compress(lines)) + png._chunk(b"IEND", b"")
    np.testing.assert_array_equal(png.decode(data), PIL.Image.open(io.BytesIO(data)))


def test_a_file_that_an_optimiser_gave_a_palette_needs_pillow_and_is_never_misread(use_pillow):
    pixels, file = np.eye(3, dtype=np.uint8)[None] * 255, io.BytesIO()
    PIL.Image.fromarray(pixels).quantize().save(file, "PNG")
    np.testing.assert_array_equal(png.decode(file.getvalue()), pixels)
    use_pillow(False)
    with pytest.raises(ValueError, match="needs Pillow"):
        png.decode(file.getvalue())
