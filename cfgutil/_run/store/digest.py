"""What a table of runs shows of each metric, and digest.json, which keeps that for a closed run."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from cfgutil._folders import Folder
from cfgutil._metrics.plain import json_number
from cfgutil._run.store import row_format
from cfgutil._run.store.row_format import MediaFile
from cfgutil._run.store.rows import Rows
from cfgutil._run.store.saved_config import CONFIG
from cfgutil._support.known_secrets import SECRETS

FILE = "digest.json"
_FORMAT = 2
_OTHER_SHAPE = (ValueError, TypeError, KeyError, AttributeError, RecursionError)


class Digest(NamedTuple):
    """A metric's points as `series` gives them, so without those that a restart has abandoned."""

    last: bool | int | float | str
    """The value at the highest step. Media are given as `<image>`, `<histogram>` or `<tensor>`."""
    lowest: float | None
    """Of the numbers that are not NaN; None if there are none."""
    highest: float | None
    step: int
    count: int  # type: ignore[assignment]


Digests = dict[str, Digest]


class Saved(NamedTuple):
    digests: Digests
    columns: list[str] | None
    """The stretches that were found to fit the rows. Earlier releases kept none."""
    config: str | None
    """In a bucket, the text of config.yaml, which spares a table a request."""


def of(last: Any, numbers: Sequence[float], step: int, count: int) -> Digest:
    if not isinstance(last, int | float | str):
        last = f"<{last.kind if isinstance(last, MediaFile) else 'histogram'}>"
    return Digest(last, min(numbers, default=None), max(numbers, default=None), step, count)


def numbers_among(values: Iterable[Any]) -> list[float]:
    return [value for value in values if isinstance(value, int | float) and value == value]


def merged(earlier: Digests, later: Digests) -> Digests:
    both = earlier | later
    for name in earlier.keys() & later.keys():
        old, new = earlier[name], later[name]
        latest = new if new.step >= old.step else old
        extremes = numbers_among([old.lowest, old.highest, new.lowest, new.highest])
        both[name] = of(latest.last, extremes, latest.step, old.count + new.count)
    return both


def text_of(digests: Digests, columns: list[str], rows: Rows) -> str:
    metrics = {name: list(map(_stored, digest)) for name, digest in digests.items()}
    record = {"format": _FORMAT, "rows": _extent(rows), "metrics": metrics, "columns": columns}
    config = None if rows.folder.local else _copy_of_config(rows.folder)
    if config is not None:
        record["config"] = {"attempt": rows.info.latest.id, "text": config}
    return json.dumps(record) + "\n"


def saved(rows: Rows) -> Saved | None:
    """What the run's folder has, unless it is absent, damaged, or not of just these rows."""
    import msgspec

    try:
        record = msgspec.json.decode(rows.folder.read(FILE))
        if record["rows"] != _extent(rows) or not rows.is_unchanged_since(FILE):
            return None
        # A digest with no format was made by a rule that kept some of the points that a restart abandons.
        if record.get("format") != _FORMAT and rows.is_restarted:
            return None
        digests = {name: _restored(*fields) for name, fields in record["metrics"].items()}
        columns = msgspec.convert(record.get("columns"), list[str] | None)
        return Saved(digests, columns, _config_in(record, rows))
    except (FileNotFoundError, PermissionError, msgspec.DecodeError, *_OTHER_SHAPE):
        return None


def recorded_size(folder: Folder) -> int:
    """How many bytes of rows the run had when its digest was kept, or 0 if that is not known."""
    match folder.read_json(FILE):
        case {"rows": [*_, [int(size), *_]]}:
            return size
    return 0


def _copy_of_config(folder: Folder) -> str | None:
    """Earlier releases saved a credential that had no marker, and that must not spread."""
    from cfgutil._config.sources.files import read_record

    try:
        text = folder.read(CONFIG).decode()
        config = read_record(CONFIG, text, references=False).plain()
    except (OSError, ValueError):
        return None
    return text if SECRETS.masked_data(config, is_message=False) == config else None


def _config_in(record: dict[str, Any], rows: Rows) -> str | None:
    match record.get("config"):
        case {"attempt": rows.info.latest.id, "text": str(text)}:
            file, own = rows.folder.stat(CONFIG), rows.folder.stat(FILE)
            if file and own and file.size == len(text.encode()) and file.modified <= own.modified:
                return text
    return None


def _extent(rows: Rows) -> list[list[int]]:
    return [[span.end, span.hides] for span in rows.spans if span.start < span.end]


def _stored(value: bool | int | float | str | None) -> Any:
    if isinstance(value, str):
        return {"text": value}
    return json_number(value) if isinstance(value, float) else value


def _restored(last: Any, lowest: Any, highest: Any, step: Any, count: Any) -> Digest:
    values: Any = [row_format.decode(value) for value in (last, lowest, highest)]
    has_extremes = all(isinstance(value, int | float) for value in values[1:]) or lowest is highest is None
    if not (isinstance(values[0], int | float | str) and has_extremes and type(step) is type(count) is int):
        raise ValueError("not a digest")
    return Digest._make([*values, step, count])
