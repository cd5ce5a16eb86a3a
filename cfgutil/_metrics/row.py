"""A step's metrics once they are on the host: what the local files and the trackers are given."""

import io
import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from cfgutil._support import png


class Image(NamedTuple):
    """One picture: a NumPy uint8 array of shape (height, width, 1, 3 or 4). A batch is tiled into one."""

    pixels: Any

    def png(self) -> bytes:
        return png.encode(self.pixels)

    def __str__(self) -> str:
        return "image " + "x".join(map(str, self.pixels.shape))


class Histogram(NamedTuple):
    """The finite values of an array, in bins. There is one more edge than there are counts."""

    edges: list[float]
    counts: list[int]
    sum: float
    sum_squares: float

    def in_arrays(self) -> Self:
        """As users are given it."""
        import numpy as np

        arrays: Any = {"edges": np.array(self.edges), "counts": np.array(self.counts)}
        return self._replace(**arrays)

    def __str__(self) -> str:
        return f"histogram of {sum(self.counts):,} values from {self.edges[0]:.4g} to {self.edges[-1]:.4g}"


class Tensor(NamedTuple):
    """A whole NumPy array, of a dtype that NumPy itself has."""

    array: Any

    def npy(self) -> bytes:
        import numpy as np

        buffer = io.BytesIO()
        np.save(buffer, self.array, allow_pickle=False)
        return buffer.getvalue()

    @classmethod
    def from_npy(cls, content: bytes) -> Self:
        """Raises `ValueError` if the content is damaged."""
        import numpy as np

        try:
            return cls(np.lib.format.read_array(io.BytesIO(content), allow_pickle=False))
        except Exception as error:  # A header that claims too much is a `MemoryError`, say.
            raise ValueError(f"the file is damaged: {error}") from error

    def __str__(self) -> str:
        return f"tensor {self.array.dtype} {self.array.shape}"


Media = Image | Histogram | Tensor
Value = bool | int | float | str | Media


class Row(NamedTuple):
    """Flat names and their values. `time` is when `log` was called, in seconds since the epoch."""

    step: int
    time: float
    values: dict[str, Value]
    delay: float = 0.0
    """How long after `time` the device is known to have been still at work on them."""

    @property
    def ready(self) -> float:
        return self.time + self.delay


def are_finite_numbers(values: Iterable[Any]) -> bool:
    """Whether a row's values all are. It is very quick, and may say no for numbers whose sum overflows."""
    try:
        return math.isfinite(sum(values))
    except (TypeError, OverflowError):
        return False


def as_read(media: Media) -> Any:
    """As users are given it: in NumPy arrays, which are theirs to change."""
    if isinstance(media, Histogram):
        return media.in_arrays()
    return (media.pixels if isinstance(media, Image) else media.array).copy()


def media_bytes(value: object) -> int:
    """How much memory an image or a tensor holds. Any other value is too small to count."""
    if isinstance(value, Image):
        return int(value.pixels.nbytes)
    if isinstance(value, Tensor):
        return int(value.array.nbytes)
    return 0
