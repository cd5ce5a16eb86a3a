"""The format of metrics.jsonl: a row as a line of JSON, and that line's values read back."""

import functools
import json
import math
import operator
import os
import re
from array import array
from pathlib import Path
from typing import Any, NamedTuple

from cfgutil._metrics.plain import json_number
from cfgutil._metrics.row import Histogram, Image, Row, Value
from cfgutil._support import png

MEDIA = "media"

_to_json = json.JSONEncoder(allow_nan=False, check_circular=False).encode
_RESERVED = re.compile(r"_+(step|time)")
_MEDIA_FILE = re.compile(rf"{MEDIA}/[\w-]+\.(png|npy)", re.ASCII)
_NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


@functools.lru_cache(maxsize=64)
def _keys(names: tuple[str, ...]) -> list[str]:
    """The keys of a line. A metric called `_step` or `_time` gets one more underscore, to stay apart."""
    return ["_step", "_time", *(f"_{name}" if _RESERVED.fullmatch(name) else name for name in names)]


def name_of(key: str) -> str:
    """The name of the metric that is stored under `key`."""
    return key[1:] if _RESERVED.fullmatch(key) else key


def encode(row: Row) -> tuple[str, dict[str, bytes]]:
    """The row's line, and the media files that it points to, by their path in the run's directory."""
    files: dict[str, bytes] = {}
    # `x - x == 0` is the quickest test for a finite float.
    values = [
        x if type(x) is float and x - x == 0 else _encode_value(x, row.step, files)
        for x in row.values.values()
    ]
    record = dict(zip(_keys(tuple(row.values)), [row.step, row.time, *values], strict=True))
    return _to_json(record) + "\n", files


def _encode_value(value: Value, step: int, files: dict[str, bytes]) -> Any:
    if isinstance(value, int):
        return value
    if isinstance(value, float):
        return json_number(value)
    if isinstance(value, str):
        return {"text": value}
    if isinstance(value, Histogram):
        sums = {"sum": json_number(value.sum), "sum_squares": json_number(value.sum_squares)}
        return {"histogram": value._asdict() | sums}
    stem = f"{MEDIA}/step{step}-{os.urandom(6).hex()}"
    if isinstance(value, Image):
        files[f"{stem}.png"] = value.png()
        return {"image": f"{stem}.png"}
    files[f"{stem}.npy"] = value.npy()
    return {"tensor": f"{stem}.npy"}


class MediaFile(NamedTuple):
    """An image or a tensor that has not been read yet."""

    kind: str
    path: Path

    def load(self) -> Any:
        if self.kind == "image":
            return png.decode(self.path.read_bytes())
        import numpy as np

        try:
            # Mapping the file checks the size that its header claims, before any memory is taken.
            return np.array(np.lib.format.open_memmap(self.path, mode="r"))
        except OSError:
            raise
        except Exception as error:
            raise ValueError(f"the file is damaged: {error}") from error


def decode(stored: Any, directory: Path) -> bool | int | float | str | Histogram | MediaFile | None:
    """The value that `stored` stands for, or None if it is not one that `encode` writes."""
    match stored:
        case int() | float():
            return stored
        case str():
            return _NOT_FINITE.get(stored)
        case {"text": str(text)}:
            return text
        case {
            "histogram": {"edges": list(edges), "counts": list(counts), "sum": total, "sum_squares": squares}
        }:
            return _histogram(edges, counts, total, squares)
        case {"image": str(path)} if _MEDIA_FILE.fullmatch(path):
            return MediaFile("image", directory / path)
        case {"tensor": str(path)} if _MEDIA_FILE.fullmatch(path):
            return MediaFile("tensor", directory / path)
    return None


def _histogram(edges: list[Any], counts: list[Any], total: Any, squares: Any) -> Histogram | None:
    if len(edges) != len(counts) + 1 or not all(type(count) is int for count in counts):
        return None
    try:
        return Histogram([float(edge) for edge in edges], counts, float(total), float(squares))
    except (TypeError, ValueError, OverflowError):
        return None


def parse(line: bytes) -> Any:
    """The JSON value of a line, or None if the line is damaged."""
    try:
        return json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None


def are_rows(records: list[Any]) -> bool:
    """Whether each record is an object with a step and a time. It has no loop in Python, for speed."""
    try:
        array("q", map(operator.itemgetter("_step"), records))
        array("d", map(operator.itemgetter("_time"), records))
    except (TypeError, KeyError, OverflowError):
        return False
    return True
