"""Packing an attempt's rows as it writes them, which costs far less than to parse them later."""

import contextlib
import threading

from cfgutil._console.callers import start_thread
from cfgutil._folders import Folder
from cfgutil._metrics.block import Block
from cfgutil._run.store.columns import shelf
from cfgutil._run.store.columns.stretch import Builder, Stretch
from cfgutil._run.store.row_format import Record

# Behind a bucket that does not answer, each further stretch would stay in memory.
_MOST_UNSAVED = 3


class Keeper:
    """A full stretch is packed and saved by a thread of its own, so that no row waits for that.

    One that gets no thread is dropped, and a reading parses its rows.
    """

    def __init__(self, folder: Folder, attempt_id: str, start: int) -> None:
        self._folder = folder
        self._attempt_id = attempt_id
        self._builder = Builder(start)
        self._stretches: list[Stretch] = []
        self._threads: list[threading.Thread] = []

    def add(self, rows: list[Record] | Block, lines: bytes) -> None:
        self._builder.add(rows, lines)
        if self._builder.is_full:
            full, self._builder = self._builder, Builder(self._builder.end)
            self._threads = [thread for thread in self._threads if thread.is_alive()]
            if len(self._threads) < _MOST_UNSAVED:
                with contextlib.suppress(RuntimeError):  # No thread starts at exit.
                    self._threads.append(start_thread("cfgutil-columns", self._keep, full))

    def finish(self) -> list[Stretch]:
        """The attempt's stretches. The last one has yet to be saved."""
        for thread in self._threads:
            thread.join()
        return [*self._stretches, self._builder.packed()]

    def _keep(self, builder: Builder) -> None:
        stretch = builder.packed()
        shelf.save(self._folder, stretch, self._attempt_id)
        stretch.content = None  # If it could not be saved, it must not fill the memory.
        self._stretches.append(stretch)
