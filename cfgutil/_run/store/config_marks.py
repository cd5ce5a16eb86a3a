"""Telling which of many runs cannot be of a config, without reading their configs each time.

Whether a run is of a config depends on today's class, so the answer cannot be kept. What can be kept is a
mark for each plain number and text in its config.yaml. A run that has another number or text than the config,
at a path where the class takes that as it stands, is of another config under any class.
"""

import contextlib
import functools
import hashlib
import time
from collections.abc import Iterator, Sequence
from typing import Any

from cfgutil._config.export.leaves import leaves_of
from cfgutil._config.export.views import flattened
from cfgutil._config.sources.files import read_record
from cfgutil._folders import Folder, Stat, surveying
from cfgutil._run.store.columns import shelf
from cfgutil._run.store.saved_config import CONFIG
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import root_of
from cfgutil._schema.given import NOT_GIVEN
from cfgutil._schema.options import nodes_along
from cfgutil._support.credentials import credentials_in
from cfgutil._support.floats import shortest_float32
from cfgutil._support.text import MASK

FILE = ".config_marks.json"
# So many configs are read in a few hundredths of a second, and are not worth the writing of the file.
FEW = 50
# A file that was changed just now may be changed again, and keep its date.
_SETTLING_SECS = 2.0
# A mark is a hash of the path, followed by one of the value that is too short to give a secret away.
_VALUE_BITS = 16

_Kept = dict[str, tuple[Stat, list[int]]]


def candidates(root: Folder, names: Sequence[str], config: Any) -> list[str]:
    """Those of the folders in `root` that may hold a run of `config`."""
    if len(names) < FEW:
        return list(names)
    own = set(_marks_of_config(config))
    paths = {mark >> _VALUE_BITS for mark in own}
    return [
        name
        for name, (_, marks) in _up_to_date(root, names).items()
        if not any(mark >> _VALUE_BITS in paths for mark in set(marks) - own)
    ]


def _up_to_date(root: Folder, names: Sequence[str]) -> _Kept:
    import msgspec

    try:
        kept = msgspec.json.decode(root.read(FILE), type=_Kept)
    except (OSError, msgspec.DecodeError):
        kept = {}
    settled = time.time() - _SETTLING_SECS
    with surveying():
        root.survey(pages=1 + len(names) // 10)
        stats = list(root.map(functools.partial(_stat, root), names))
    files = {name: stat for name, stat in zip(names, stats, strict=True) if stat}
    new = [name for name, stat in files.items() if name not in kept or kept[name][0] != stat]
    for name, marks in zip(new, root.map(functools.partial(_marks_of_file, root), new), strict=True):
        kept[name] = (files[name], marks)
    lasting = {name: kept[name] for name, stat in files.items() if stat.modified < settled and kept[name][1]}
    if sum(name in lasting for name in new) >= FEW:
        shelf.write(root, FILE, msgspec.json.encode(lasting))
    return {name: kept[name] for name in files}


def _stat(root: Folder, name: str) -> Stat | None:
    with contextlib.suppress(PermissionError):  # Such as a colleague's folder.
        return root.stat(f"{name}/{CONFIG}")
    return None


def _marks_of_file(root: Folder, name: str) -> list[int]:
    try:
        text = root.read(f"{name}/{CONFIG}").decode()
        saved = flattened(read_record(f"{root}/{name}/{CONFIG}", text, references=False).plain())
    except (ValueError, OSError):
        return []
    return [_mark(path, value) for path, value in saved.items() if _is_plain(value)]


def _marks_of_config(config: Any) -> Iterator[int]:
    root = root_of(config) if is_config_class(type(config)) else None
    for leaf in leaves_of(config):
        if leaf.counts and not leaf.incidental and not leaf.is_left_out and _is_plain(leaf.data):
            # The name of an enum's member, say, is text too, but another text may mean the same.
            nodes = list(nodes_along(root, leaf.keys))[-1] if root else None
            if nodes is None or (nodes and all(node.holds(leaf.data) for node in nodes)):
                yield _mark(leaf.path, leaf.data)


def _is_plain(value: object) -> bool:
    if type(value) is str:
        return not (credentials_in(value) or any(sign in value for sign in ("$", "\\", MASK, NOT_GIVEN)))
    return type(value) in (int, float) and abs(value) < 1e300  # type: ignore[arg-type]


@functools.lru_cache(maxsize=4096)
def _mark(path: str, value: str | float) -> int:
    """Numbers that an earlier release may have written differently get one mark."""
    is_text = isinstance(value, str)
    spelling = value if is_text else shortest_float32(float(value) + 0.0)
    return _hash((path, is_text), 40) << _VALUE_BITS | _hash(spelling, _VALUE_BITS)


def _hash(value: object, bits: int) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(value).encode(), digest_size=bits // 8).digest())
