"""Telling runs of different code apart, so that no mean mixes them and no table hides it."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence

from cfgutil._code.version import Code
from cfgutil._compare.entries import Entry
from cfgutil._compare.groups import alike, free_name, with_setting
from cfgutil._run.store import accepted_code


@dataclasses.dataclass
class _Version:
    """Runs of which no two have other code."""

    entries: list[Entry]
    codes: list[Code]

    def takes(self, other: "_Version") -> bool:
        return not any(mine.changes(theirs) for mine in self.codes for theirs in other.codes)


def with_code(entries: Sequence[Entry], over: Collection[str]) -> list[Entry]:
    """The runs with their code as one more setting, if it differs or `over` has it."""
    column = free_name("code", entries)
    given = sorted((entry for entry in entries if entry.settings), key=lambda entry: entry.started)
    alone = {entry: _version_of(entry, Code.read(entry.run.info.latest.code)) for entry in given}
    is_one_version = len(_merged(alone.values())) < 2
    if is_one_version and column not in over:
        return list(entries)
    if not is_one_version:
        # What was accepted costs a request to a bucket, so it is read only now.
        codes = {entry: accepted_code.code_of(entry.run.folder, entry.run.info.latest) for entry in given}
        alone = {entry: _version_of(entry, code) for entry, code in codes.items()}
    # A run that fits several versions, as one from before they were recorded does, stays with its seeds.
    of_seeds = [each for runs in alike(given, over) for each in _merged(alone[entry] for entry in runs)]
    versions = _merged(of_seeds)
    if len(versions) < 2 and column not in over:
        return list(entries)
    hashes = {
        entry: each.codes[-1].hash if each.codes else None for each in versions for entry in each.entries
    }
    return with_setting(entries, column, hashes)


def _version_of(entry: Entry, code: Code | None) -> _Version:
    return _Version([entry], [code] if code else [])


def _merged(parts: Iterable[_Version]) -> list[_Version]:
    versions: list[_Version] = []
    for part in parts:
        version = next((each for each in versions if each.takes(part)), None)
        if version is None:
            versions.append(version := _Version([], []))
        version.entries += part.entries
        version.codes += [code for code in part.codes if code not in version.codes]
    return versions
