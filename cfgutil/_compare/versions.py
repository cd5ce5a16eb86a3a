"""Telling runs of different code apart, so that no mean mixes them and no table hides it."""

import dataclasses
import itertools
from collections.abc import Collection, Iterable, Sequence

from cfgutil._code.version import FUNCTION, Code
from cfgutil._compare.entries import Entry, OnProgress, read_entries
from cfgutil._compare.facts import seconds_of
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
    """The runs with their code as one more setting, if it differs or `over` has it.

    A run that went on under other code has both hashes, as in `3f2d3c+d290cd`.
    """
    column = free_name("code", entries)
    given = sorted((entry for entry in entries if entry.settings), key=lambda entry: entry.started)
    alone = {entry: _version_of(entry, Code.read(entry.run.info.latest.code)) for entry in given}
    is_one_version = len(_merged(alone.values())) < 2
    earlier = read_entries(list(filter(_other_attempts, given)), _earlier_hashes)
    is_needed = column in over or any(earlier.values())
    if is_one_version and not is_needed:
        return list(entries)
    if not is_one_version:
        # What was accepted costs a request to a bucket, so it is read only now.
        codes = {entry: accepted_code.code_of(entry.run.folder, entry.run.info.latest) for entry in given}
        alone = {entry: _version_of(entry, code) for entry, code in codes.items()}
    # A run that fits several versions, as one from before they were recorded does, stays with its seeds.
    of_seeds = [each for runs in alike(given, over) for each in _merged(alone[entry] for entry in runs)]
    versions = _merged(of_seeds)
    if len(versions) < 2 and not is_needed:
        return list(entries)
    hashes = {
        entry: each.codes[-1].hash if each.codes else None for each in versions for entry in each.entries
    }
    hashes |= {entry: "+".join([*before, str(hashes[entry])]) for entry, before in earlier.items() if before}
    return with_setting(entries, column, hashes)


def _other_attempts(entry: Entry) -> list[tuple[str, float, float]]:
    """The hash, start and end of each earlier attempt of other code. A sweep has vouched for its own."""
    info = entry.run.info
    attempts = (*info.inherited, *info.attempts)
    today = Code.read(info.latest.code) if attempts[1:] else None
    if today is None or FUNCTION in today.digests:
        return []
    return [
        (code.hash, seconds_of(attempt.started), seconds_of(following.started))
        for attempt, following in itertools.pairwise(attempts)
        if (code := Code.read(attempt.code)) and code.changes(today)
    ]


def _earlier_hashes(entry: Entry, on_progress: OnProgress) -> list[str]:
    """The other code that has left points in its main curve. A start from step 0 leaves none."""
    digests = entry.run.digests()
    main = sorted(digests, key=lambda name: digests[name].count)[-1:]
    hashes = [
        hash
        for curve in entry.run.curves(main, on_progress).values()
        for hash, start, end in _other_attempts(entry)
        if ((start <= curve.times) & (curve.times < end)).any()
    ]
    return list(dict.fromkeys(hashes))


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
