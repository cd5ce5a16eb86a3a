"""What `collect` returns: summaries by name, with the scalars packed into a few arrays.

Each output of a compiled step costs its caller microseconds, so 500 scalars would take longer than a small
step does. One pack costs as much as one scalar.
"""

import functools
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any, Self

from cfgutil._metrics.summaries import Columns, Packed, Scalar, Scalars, Summary
from cfgutil._support.jax_arrays import aside, is_jax_array, on_this_process
from cfgutil.summary._tracing import as_pytree, current_level, jax_if_loaded

Places = dict[str, list[tuple[int, int]]]
"""For each name, the packs and the columns that hold it."""


class Collected(MutableMapping[str, Any], Packed):
    """It works like a dict, and is a pytree. A name is among the packed scalars or the others, never both."""

    def __init__(self, scalars: Scalars, others: dict[str, Any]) -> None:
        self._scalars = scalars
        self._others = others
        self._unpacked: dict[int, Any] = {}

    def packed_items(self) -> Iterable[tuple[str, Any]]:
        return [*self._others.items(), ("", self._scalars)]

    def __getitem__(self, name: str) -> Any:
        if name not in self._places:
            return self._others[name]
        self._scalars.check_columns()
        return Scalar(tuple(self._column(pack, column) for pack, column in self._places[name]))

    def __setitem__(self, name: str, value: Any) -> None:
        self._drop_columns({name})
        self._others[name] = value

    def __delitem__(self, name: str) -> None:
        if name in self._places:
            self._drop_columns({name})
        else:
            del self._others[name]

    def __contains__(self, name: object) -> bool:
        return name in self._others or name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter([*self._others, *self._places])

    def __len__(self) -> int:
        return len(self._others) + len(self._places)

    def copy(self) -> Self:
        return type(self)(self._scalars, self._others.copy())

    __copy__ = copy

    def update(self, other: Any = (), /, **more: Any) -> None:
        if isinstance(other, Collected):
            self._drop_columns(set(other))
            ours, theirs = self._scalars, other._scalars
            self._scalars = Scalars(ours.arrays + theirs.arrays, ours.columns + theirs.columns)
            self._others = {name: x for name, x in self._others.items() if name not in other._places}
            other = other._others
        super().update(other, **more)

    def __ior__(self, other: Mapping[str, Any]) -> Self:
        self.update(other)
        return self

    def __or__(self, other: Mapping[str, Any]) -> Self:
        return self.copy().__ior__(other)

    def __ror__(self, other: Mapping[str, Any]) -> Self:
        return type(self)(Scalars((), ()), dict(other)).__ior__(self)

    def __repr__(self) -> str:
        return repr(self._others | dict.fromkeys(self._places, Scalar(())))

    def tree_flatten(self) -> tuple[tuple[Any, ...], Columns]:
        return (self._others, *self._scalars.arrays), self._scalars.columns

    @classmethod
    def tree_unflatten(cls, columns: Columns, children: Any) -> Self:
        others, *packs = children
        return cls(Scalars(tuple(packs), columns), others)

    @property
    def _places(self) -> Places:
        return _places_in(self._scalars.columns)

    def _drop_columns(self, dropped: set[str]) -> None:
        if not dropped.isdisjoint(self._places):
            kept = (tuple(None if n in dropped else n for n in names) for names in self._scalars.columns)
            self._scalars = Scalars(self._scalars.arrays, tuple(kept))

    def _column(self, pack: int, column: int) -> Any:
        array = self._scalars.arrays[pack]
        if not is_jax_array(array):
            return array[..., column]
        if current_level() is not None:
            return jax_if_loaded().lax.index_in_dim(array, column, -1, keepdims=False)
        # Whoever reads one name mostly reads them all, and one compiled call gives all.
        if pack not in self._unpacked:
            local = on_this_process(array)
            with aside():
                self._unpacked[pack] = jax_if_loaded().numpy.unstack(
                    array if local is None else local, axis=-1
                )
        return self._unpacked[pack][column]


def packed(summaries: dict[str, Summary]) -> Any:
    """A pack has scalars of one type. They are sorted, so that two branches of a `cond` get equal packs."""
    if sum(isinstance(summary, Scalar) for summary in summaries.values()) < 2:
        return summaries
    as_pytree(Collected)
    jax = jax_if_loaded()
    alike: dict[Any, list[tuple[str, Any]]] = {}
    others = {}
    for name, summary in sorted(summaries.items()):
        if not isinstance(summary, Scalar):
            others[name] = summary
            continue
        for array in summary.arrays:
            kind = (array.dtype, array.shape, tuple(jax.typeof(array).sharding.spec))
            alike.setdefault(kind, []).append((name, array))
    arrays = tuple(jax.numpy.stack([array for _, array in group], axis=-1) for group in alike.values())
    columns = tuple(tuple(name for name, _ in group) for group in alike.values())
    return Collected(Scalars(arrays, columns), others)


@functools.lru_cache(maxsize=64)
def _places_in(columns: Columns) -> Places:
    places: Places = {}
    for pack, names in enumerate(columns):
        for column, name in enumerate(names):
            if name is not None:
                places.setdefault(name, []).append((pack, column))
    return places
