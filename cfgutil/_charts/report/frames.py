"""Images, histograms and text for the page: as many of their steps as fit into a share of the file."""

import base64
import io
import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import PIL.Image

from cfgutil._charts.report.curves import packed
from cfgutil._metrics.row import Histogram, Image
from cfgutil._run.store.columns.curve import Curve
from cfgutil._run.store.row_format import MediaFile
from cfgutil._run.store.rows import Rows
from cfgutil._support.text import cut

_MOST_FRAMES = 128
_LONGEST_TEXT = 20_000
_WIDEST_IMAGE = 1024
_MOST_LOSSLESS_PIXELS = 128 * 128
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)

Point = tuple[int, Any]


def of_metric(curve: Curve, rows: Rows, room: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """The metric's frames of each kind, in about `room` bytes."""
    points = list(zip(curve.steps.tolist(), curve.values, strict=True))
    texts = [point for point in points if isinstance(point[1], str)]
    changes = [point for n, point in enumerate(texts) if n == 0 or point[1] != texts[n - 1][1]]
    images = [point for point in points if isinstance(point[1], MediaFile) and point[1].kind == "image"]
    histograms = [point for point in points if isinstance(point[1], Histogram) and any(point[1].counts)]
    for kind, logged, encode in (
        ("text", changes, lambda text: cut(text, _LONGEST_TEXT)),
        ("image", images, lambda file: _picture(rows.media(file))),
        ("histogram", histograms, _distribution),
    ):
        frames = _frames(logged, encode, room) if logged else []
        if frames:
            yield kind, {"frames": frames, "count": len(logged)}


def _frames(points: list[Point], encode: Callable[[Any], Any], room: int) -> list[Point]:
    """The last point, and every second or fourth or eighth, so that runs keep the same steps."""
    last = encode(points[-1][1])
    most = min(_MOST_FRAMES, room // len(json.dumps(last)))
    stride = 1 << ((len(points) - 1) // max(most, 1)).bit_length()
    earlier = [(step, encode(value)) for step, value in points[:-1:stride]] if most > 1 else []
    return [frame for frame in (*earlier, (points[-1][0], last)) if frame[1] is not None]


def _picture(image: object) -> tuple[str, int, int] | None:
    """Its address, width and height. None if its file is damaged."""
    if not isinstance(image, Image):
        return None
    picture = PIL.Image.fromarray(image.pixels[..., 0] if image.pixels.shape[2] == 1 else image.pixels)
    picture.thumbnail((_WIDEST_IMAGE, _WIDEST_IMAGE))
    buffer = io.BytesIO()
    is_small = picture.width * picture.height <= _MOST_LOSSLESS_PIXELS
    picture.save(buffer, "WEBP", lossless=is_small, quality=85, method=1)
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}", *picture.size


def _distribution(histogram: Histogram) -> dict[str, Any]:
    edges, shares = np.array(histogram.edges), np.array(histogram.counts) / sum(histogram.counts)
    quantiles = np.interp(_QUANTILES, np.insert(shares.cumsum(), 0, 0), edges)
    with np.errstate(all="ignore"):
        density = shares / np.diff(edges)
    return {
        "edges": packed(edges),
        "density": packed(density),
        "quantiles": np.nan_to_num(quantiles).tolist(),
    }
