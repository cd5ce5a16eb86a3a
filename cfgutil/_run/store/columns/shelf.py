"""columns/ in a run's folder. Nothing there is needed, so to fail at reading or writing is no error."""

import contextlib
import json
import re
import zlib
from collections.abc import Collection, Sequence

from cfgutil._folders import Folder
from cfgutil._run.store.columns.stretch import FORMAT, Part, Stretch
from cfgutil._run.store.run_info import Span

FOLDER = "columns"
SMALL_BYTES = 128 << 10
"""A run with fewer bytes of rows is parsed as fast as its columns would be read, and has none."""

_MOST_READS = 16
_FILE = re.compile(r"(\d{15}-\d{15}-[0-9a-f]{12}-[0-9a-f]{8})\.(json|npy)", re.ASCII)
# The folders of runs that a bucket lets us only read. Each refusal there costs a new login.
_refusing: set[Folder] = set()


def names_in(folder: Folder) -> set[str]:
    try:
        return {found[1] for found in map(_FILE.fullmatch, (folder / FOLDER).list().files) if found}
    except OSError:
        return set()


def load(folder: Folder, name: str, spans: Sequence[Span]) -> Stretch | None:
    """The stretch, without its content, if its index is whole and one of these attempts wrote its lines."""
    if not _FILE.fullmatch(f"{name}.json"):
        return None
    start, end = map(int, name.split("-")[:2])
    span = next((span for span in spans if span.start <= start < end <= span.end), None)
    with contextlib.suppress(OSError):
        text = folder.read(f"{FOLDER}/{name}.json") if span else b""
        if span and name == _name_of(start, end, span.id, text):
            index = json.loads(text)
            return Stretch(start, end, index, name=name) if index["format"] == FORMAT else None
    return None


def read(folder: Folder, stretch: Stretch, numbers: Collection[int]) -> dict[int, memoryview] | None:
    """These parts of the stretch, or None if any is missing or damaged."""
    parts = [stretch.index["parts"][number] for number in numbers]
    if stretch.content is not None or not parts:
        found = [memoryview(stretch.content or b"")[start:end] for start, end, _ in parts]
        return dict(zip(numbers, found, strict=True))
    try:
        found = _read_parts(folder, f"{FOLDER}/{stretch.name}.npy", parts) if stretch.name else []
    except OSError:
        return None
    is_whole = list(map(zlib.crc32, found)) == [checksum for _, _, checksum in parts]
    return dict(zip(numbers, found, strict=True)) if is_whole else None


def save(folder: Folder, stretch: Stretch, attempt_id: str | None) -> None:
    """If that works, the stretch gets its name and lets go of its content."""
    assert stretch.content is not None
    text = json.dumps(stretch.index, separators=(",", ":")).encode()
    name = _name_of(stretch.start, stretch.end, attempt_id, text)
    if folder.local:
        with contextlib.suppress(OSError):  # A run that has been removed must not come back.
            (folder.local / FOLDER).mkdir()
    if write(folder, f"{FOLDER}/{name}.npy", stretch.content) and write(
        folder, f"{FOLDER}/{name}.json", text
    ):
        stretch.name, stretch.content = name, None


def write(folder: Folder, name: str, content: str | bytes) -> bool:
    if folder.parent in _refusing:
        return False
    try:
        folder.refresh(name, content)
    except OSError as error:
        if isinstance(error, PermissionError) and folder.local is None:
            _refusing.add(folder.parent)
        return False
    return True


def remove(folder: Folder, names: Collection[str]) -> None:
    with contextlib.suppress(OSError):
        folder.remove(*(f"{FOLDER}/{name}.{ending}" for name in names for ending in ("json", "npy")))


def _read_parts(folder: Folder, file: str, parts: Sequence[Part]) -> list[memoryview]:
    """Parts that lie close together are read at once."""
    first, last = min(parts)[0], max(parts)[1]
    if len(parts) <= _MOST_READS and 2 * sum(end - start for start, end, _ in parts) < last - first:
        return [memoryview(folder.read(file, start, end)) for start, end, _ in parts]
    around = memoryview(folder.read(file, first, last))
    return [around[start - first : end - first] for start, end, _ in parts]


def _name_of(start: int, end: int, attempt_id: str | None, index: bytes) -> str:
    """The first release gave its attempts no id."""
    attempt = attempt_id if re.fullmatch("[0-9a-f]{12}", attempt_id or "") else "0" * 12
    return f"{start:015}-{end:015}-{attempt}-{zlib.crc32(index):08x}"
