"""The format of metrics.jsonl: a row as a line of JSON, and that line's values read back."""

import functools
import itertools
import json
import math
import operator
import os
import re
from array import array
from collections.abc import Callable
from typing import Any, NamedTuple

from cfgutil._metrics.block import Block
from cfgutil._metrics.plain import json_number
from cfgutil._metrics.row import Histogram, Image, Row, Tensor, Value, are_finite_numbers
from cfgutil._support import png

MEDIA = "media"

Record = dict[str, Any]

_RESERVED = re.compile(r"_+(step|time)")
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
_MEDIA_FILE = re.compile(rf"{MEDIA}/[\w-]+\.(png|npy)", re.ASCII)
_NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


@functools.lru_cache(maxsize=64)
def _has_reserved(names: tuple[str, ...]) -> bool:
    return any(map(_RESERVED.fullmatch, names))


def key_of(name: str) -> str:
    """A metric called `_step` or `_time` gets one more underscore, to stay apart from a line's own keys."""
    return f"_{name}" if _RESERVED.fullmatch(name) else name


def name_of(key: str) -> str:
    """The name of the metric that is stored under `key`."""
    return key[1:] if key.startswith("_") and _RESERVED.fullmatch(key) else key


def record_of(row: Row, files: dict[str, bytes]) -> Record:
    """The row as JSON's own types. The media files that it points to are added to `files`, by their path."""
    values: Any = row.values
    if not are_finite_numbers(values.values()):
        values = {name: _encode_value(value, row.step, files) for name, value in values.items()}
    if _has_reserved(tuple(values)):
        values = {key_of(name): value for name, value in values.items()}
    return {"_step": row.step, "_time": row.time, **values}


def lines_of(records: list[Record]) -> bytes:
    """The lines are ASCII, with a space after each comma and colon, as users' scripts may expect."""
    import msgspec

    if not records:
        return b""
    listed = msgspec.json.format(msgspec.json.encode(records), indent=0)
    # This text stands only between two records, since a quote inside a string is escaped.
    data = listed[1:-1].replace(b'}, {"_step": ', b'}\n{"_step": ') + b"\n"
    if data.isascii():
        return data
    return _NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], data.decode()).encode()


def lines_of_block(block: Block) -> bytes:
    """The same lines as for its rows, made by encoding each column at once."""
    import msgspec

    keys = ["_step", "_time", *map(key_of, block.columns)]
    fields = [json.dumps(key).replace("%", "%%") + ": %b" for key in keys]
    line = ("{" + ", ".join(fields) + "}\n").encode()
    listed = map(msgspec.json.encode, (block.steps, block.times, *block.columns.values()))
    columns = [text[1:-1].split(b",") for text in listed]
    return (line * len(block)) % tuple(itertools.chain.from_iterable(zip(*columns, strict=True)))


def _encode_value(value: Value, step: int, files: dict[str, bytes]) -> Any:
    if isinstance(value, int):
        return value
    if isinstance(value, float):
        return json_number(float(value))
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
    """An image or a tensor that has not been read yet. `name` is its path in the run's folder."""

    kind: str
    name: str

    def value(self, content: bytes) -> Image | Tensor:
        """Raises `ValueError` if the content is damaged."""
        return Image(png.decode(content)) if self.kind == "image" else Tensor.from_npy(content)


def decode(stored: Any) -> bool | int | float | str | Histogram | MediaFile | None:
    """The value that `stored` stands for, or None if it is not one that `record_of` gives."""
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
            return MediaFile("image", path)
        case {"tensor": str(path)} if _MEDIA_FILE.fullmatch(path):
            return MediaFile("tensor", path)
    return None


def _histogram(edges: list[Any], counts: list[Any], total: Any, squares: Any) -> Histogram | None:
    if len(edges) != len(counts) + 1 or not all(type(count) is int for count in counts):
        return None
    try:
        return Histogram([float(edge) for edge in edges], counts, float(total), float(squares))
    except (TypeError, ValueError, OverflowError):
        return None


def parse(line: bytes) -> Any:
    """The JSON value of a line, or None if it is damaged. It takes what Python writes, such as a bare NaN."""
    try:
        return json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None


def parse_lines(chunk: bytes) -> tuple[list[Record], int]:
    """The rows in some lines, and how many lines are damaged."""
    import msgspec

    try:
        records = msgspec.json.Decoder().decode_lines(chunk)
        if len(records) == chunk.count(b"\n") and are_rows(records):
            return records, 0
    except (msgspec.DecodeError, ValueError, RecursionError):
        pass
    *whole, unended = chunk.split(b"\n")
    parsed = [parse(line) for line in whole if line.strip()]
    records = [record for record in parsed if are_rows([record])]
    damaged = len(parsed) - len(records)
    # A last line with no newline is still being written, or was cut short by a kill. It is not damage.
    last = parse(unended)
    if are_rows([last]):
        records.append(last)
    return records, damaged


def read_lines(read: Callable[[int, int], bytes], start: int, end: int, wanted: int) -> bytes:
    """Whole lines of about `wanted` bytes in all, or the one line that is longer, or all up to `end`."""
    while start < end:
        stop = min(end, start + wanted)
        data = read(start, stop)
        if stop == end or len(data) < stop - start:
            return data
        whole = data.rfind(b"\n") + 1
        if whole:
            return data[:whole]
        wanted *= 4
    return b""


def whole_length(chunk: bytes) -> int:
    """How long the lines are without a last one that is half written."""
    ended = chunk.rfind(b"\n") + 1
    return len(chunk) if ended == len(chunk) or are_rows([parse(chunk[ended:])]) else ended


def are_rows(records: list[Any]) -> bool:
    """Whether each record is an object with a step and a time. It has no loop in Python, for speed."""
    try:
        array("q", map(operator.itemgetter("_step"), records))
        array("d", map(operator.itemgetter("_time"), records))
    except (TypeError, KeyError, OverflowError):
        return False
    return True
