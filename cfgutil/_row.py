"""A step's metrics once they are on the host: what the local files and the trackers are given."""

from typing import Any, NamedTuple


class Image(NamedTuple):
    """One picture: a NumPy uint8 array of shape (height, width, 1, 3 or 4). A batch is tiled into one."""

    pixels: Any


class Histogram(NamedTuple):
    """The finite values of an array, in bins. There is one more edge than there are counts."""

    edges: list[float]
    counts: list[int]
    sum: float
    sum_squares: float


class Tensor(NamedTuple):
    """A whole NumPy array, of a dtype that NumPy itself has."""

    array: Any


Media = Image | Histogram | Tensor
Value = bool | int | float | str | Media


class Row(NamedTuple):
    """Flat names and their values. `time` is when `log` was called, in seconds since the epoch."""

    step: int
    time: float
    values: dict[str, Value]
