"""`Reading`: the one way from a run's rows to its curves, its digests and its history."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from cfgutil._run.store import digest, row_format
from cfgutil._run.store.columns import shelf
from cfgutil._run.store.columns.cover import Cover, OnProgress
from cfgutil._run.store.columns.stretch import Stretch
from cfgutil._run.store.digest import Digest, Digests
from cfgutil._run.store.rows import Rows

if TYPE_CHECKING:
    from cfgutil._run.store.columns.curve import Curve, Places
    from cfgutil._run.store.history.verdict import Ends, History

T = TypeVar("T")

# Each look at a run that grows adds a small stretch. Beyond so many they are parsed again, as one.
_MOST_SMALL = 100


class Reading:
    """Nothing is read until it is asked for. `on_progress` is told how far into the rows it has come."""

    def __init__(self, rows: Rows, known: Sequence[Stretch] = (), settled: int = -1) -> None:
        """`known` are stretches that fit the rows.

        What has to be parsed before the position `settled` is kept in the run's folder. If that is the end of
        the rows, the digests are kept too.
        """
        self._rows = rows
        self._known = known
        self._settled = settled
        self._cover: Cover | None = None
        self._digests: Digests | None = None

    @property
    def known(self) -> Sequence[Stretch]:
        """What a later reading of the same attempts need not read again."""
        found = self._cover.stretches if self._cover else self._known
        large = [stretch for stretch in found if stretch.end - stretch.start >= shelf.SMALL_BYTES]
        return found if len(found) - len(large) <= _MOST_SMALL else large

    @functools.cached_property
    def saved(self) -> digest.Saved | None:
        return None if self._known else digest.saved(self._rows)

    def digests(self, on_progress: OnProgress = None) -> Digests:
        """In the order in which the metrics were first logged."""
        if self.saved:
            return self.saved.digests
        return self._digests_of_all(self.cover(on_progress))

    def curves(self, names: Collection[str], on_progress: OnProgress = None) -> dict[str, Curve]:
        """Those of the metrics that have a point."""
        return self._curves(self.cover(on_progress).stretches, names)

    def cover(self, on_progress: OnProgress = None) -> Cover:
        if self._cover is None:
            vouched = self.saved.columns if self.saved else None
            self._cover = Cover(self._rows, self._known, vouched, self._settled, on_progress)
            if self._settled == self._rows.size and self._rows.is_whole:
                self._seal(self._cover)
        return self._cover

    @functools.cached_property
    def history(self) -> History:
        from cfgutil._run.store.history.verdict import History

        cover = self.cover()
        places: dict[str, list[Places]] = {}
        for stretch, own in zip(cover.stretches, self._each(self._places, cover.stretches), strict=True):
            for name, (number, _, _) in stretch.index["metrics"].items():
                places.setdefault(name, []).append(own[number])
        counts = [sum(stretch.index["rows"] for stretch in own) for own in cover.by_span]
        return History(cover.spans, counts, places, list(map(self._ends, cover.by_span)))

    def forget(self) -> None:
        """Let go of the values that could not be kept in the folder, for whoever reads many runs."""
        for stretch in self._cover.stretches if self._cover else ():
            stretch.content = None

    def _seal(self, cover: Cover) -> None:
        """Write digest.json, which also vouches for the stretches, unless it says all that already."""
        names = [stretch.name for stretch in cover.stretches if stretch.name]
        if self.saved is None or self.saved.columns != names:
            text = digest.text_of(self._digests_of_all(cover), names, self._rows)
            if shelf.write(self._rows.folder, digest.FILE, text):
                shelf.remove(self._rows.folder, cover.unused)

    def _digests_of_all(self, cover: Cover) -> Digests:
        if self._digests is None:
            summaries = self._each(self._summary, cover.stretches)
            found = functools.reduce(digest.merged, map(self._digests_of, cover.stretches), Digests())
            self._digests = {name: found[name] for summary in summaries for name in summary if name in found}
        return self._digests

    def _digests_of(self, stretch: Stretch) -> Digests:
        """Only where a restart has abandoned some of its points must a stretch's values be read."""
        whole = {name: Digest(*fields) for name, (fields, _, _) in self._summary(stretch).items()}
        rows = self.cover().rows_of[stretch]
        signature = tuple(self.history.signature(rows)) if self._rows.is_restarted else ()
        if not signature:
            return whole
        if signature not in stretch.thinned:
            names = self.history.abandoned_in(rows)
            rest = {name: each for name, each in whole.items() if name not in names}
            curves = self._curves([stretch], names)
            stretch.thinned[signature] = rest | {name: curve.digest() for name, curve in curves.items()}
        return stretch.thinned[signature]

    def _curves(self, stretches: Sequence[Stretch], names: Collection[str]) -> dict[str, Curve]:
        from cfgutil._run.store.columns.curve import Order

        abandoned = self.history.abandoned if self._rows.is_restarted else {}
        columns = self._each(lambda stretch: self._columns(stretch, names), stretches)
        # Metrics that were always logged together come in the same order, which is worked out once.
        orders: dict[tuple[int, ...], Order] = {}
        curves = {}
        for name in names:
            if pieces := [own[name] for own in columns if name in own]:
                places, values = zip(*pieces, strict=True)
                key = (id(abandoned.get(name)), *map(id, places))
                if key not in orders:
                    orders[key] = Order(places, abandoned.get(name))
                curves[name] = orders[key].curve(values)
        return {name: curve for name, curve in curves.items() if len(curve.steps)}

    def _columns(self, stretch: Stretch, names: Collection[str]) -> dict[str, tuple[Places, Any]]:
        from cfgutil._run.store.columns.curve import Places, values_of

        cover, metrics = self.cover(), stretch.index["metrics"]
        wanted = {name: metrics[name] for name in names if name in metrics}
        of_places = {number for number, _, _ in wanted.values()}
        data = cover.read(stretch, [*of_places, *(number for _, number, _ in wanted.values())])
        places = {number: Places.of(data[number], cover.rows_of[stretch].start) for number in of_places}
        return {name: (places[at], values_of(data[own], kind)) for name, (at, own, kind) in wanted.items()}

    def _places(self, stretch: Stretch) -> dict[int, Places]:
        from cfgutil._run.store.columns.curve import Places

        cover = self.cover()
        data = cover.recall(stretch, {number for number, _, _ in stretch.index["metrics"].values()})
        return {number: Places.of(own, cover.rows_of[stretch].start) for number, own in data.items()}

    def _summary(self, stretch: Stretch) -> dict[str, Any]:
        [data] = self.cover().recall(stretch, [stretch.summary]).values()
        return json.loads(data)  # type: ignore[no-any-return]

    def _ends(self, stretches: Sequence[Stretch]) -> Ends:
        """Each metric's first and last point in these stretches."""
        from cfgutil._run.store.history.verdict import Sample

        def sample(stretch: Stretch, point: list[Any]) -> Sample:
            row, step, stored = point
            return Sample(self.cover().rows_of[stretch][row], step, row_format.decode(stored))

        firsts: dict[str, tuple[Stretch, list[Any]]] = {}
        lasts = {}
        for stretch, summary in zip(stretches, self._each(self._summary, stretches), strict=True):
            for name, (_, first, last) in summary.items():
                firsts.setdefault(name, (stretch, first))
                lasts[name] = (stretch, last)
        return {name: (sample(*firsts[name]), sample(*lasts[name])) for name in firsts}

    def _each(self, read: Callable[[Stretch], T], stretches: Sequence[Stretch]) -> list[T]:
        return list(self._rows.folder.map(read, stretches))
