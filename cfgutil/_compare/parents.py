"""Telling branches apart by what they were branched from, since their own configs do not say."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any

from cfgutil._compare.entries import Entry
from cfgutil._config.export.views import is_under


def with_parents(entries: Sequence[Entry]) -> tuple[list[Entry], dict[str, str]]:
    """Each branch also has its parent's value of any setting that some branch changed, as `parent.optim.lr`.

    Beside the runs comes the path that each of those names stands for.
    """
    changed: dict[int, dict[str, Any]] = collections.defaultdict(dict)
    for entry in entries:
        for generation, settings in enumerate(entry.run.info.ancestry, 1):
            changed[generation] |= settings
    is_taken = changed and any(is_under(path, ["parent"]) for entry in entries for path in entry.settings)

    def name(generation: int, path: str) -> str:
        return ("run." if is_taken else "") + "parent." * generation + path

    def extended(entry: Entry) -> Entry:
        added: dict[str, Any] = {}
        then = entry.settings
        for generation, settings in enumerate(entry.run.info.ancestry, 1):
            then = then | settings
            added |= {name(generation, path): then[path] for path in changed[generation] if path in then}
        return dataclasses.replace(entry, settings=entry.settings | added) if added else entry

    paths = {name(generation, path): path for generation in changed for path in changed[generation]}
    return list(map(extended, entries)), paths
