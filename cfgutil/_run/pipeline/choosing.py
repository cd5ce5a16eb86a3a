"""From `Run`'s arguments to trackers, and from trackers to their feeds."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from cfgutil._folders import Folder
from cfgutil._run.pipeline import bookmark
from cfgutil._run.pipeline.feed import Feed, QueuedFeed
from cfgutil._run.pipeline.stored_feed import FedRun, ResumingFeed, StoredFeed
from cfgutil._run.store.directory import Directory
from cfgutil._run.store.outlet import remove_drafts
from cfgutil._run.store.saved_config import CONFIG
from cfgutil.trackers import _registry
from cfgutil.trackers._base import Backend, Destination


def choose_trackers(
    wanted: Iterable[Any], options: Mapping[str, Mapping[str, Any]], destination: Destination
) -> dict[str, Any]:
    if not hasattr(options, "values") or not all(hasattr(each, "keys") for each in options.values()):
        raise TypeError('options must hold a dict for each tracker, as in {"wandb": {"mode": "offline"}}')
    chosen: dict[str, Any] = {}
    entries: Iterable[Any] = [wanted] if isinstance(wanted, str) or hasattr(wanted, "log") else wanted
    for entry in entries:
        if isinstance(entry, str):
            name = entry
            tracker = _registry.create(name, destination._replace(options=dict(options.get(name, {}))))
        else:
            name = _name_of(entry, destination)
            tracker = entry
        if chosen.setdefault(name, tracker) is not tracker:
            raise ValueError(f"two trackers are called {name!r}; each needs a name of its own")
    # Options for a built-in tracker that is switched off are fine; a misspelt name is not.
    for name in options.keys() - chosen.keys():
        _registry.check_name(name)
    return chosen


def _name_of(tracker: Any, destination: Destination) -> str:
    if isinstance(tracker, type) or not callable(getattr(tracker, "log", None)):
        raise ValueError(
            f"a tracker is a name, or an object with a log(values, step) method; got {tracker!r}"
        )
    name = str(getattr(tracker, "name", None) or type(tracker).__name__)
    if getattr(tracker, "requires_logging_directory", False) and destination.directory is None:
        raise ValueError(f"the {name} tracker needs a directory; give the run one")
    return name


def open_feeds(
    trackers: Mapping[str, Any], flat: dict[str, Any] | None, directory: Directory | None
) -> list[Feed]:
    """Start a thread for each tracker. `flat` is the config with dotted keys, if the run was given one."""
    if directory is not None and directory.folder.local is not None and len(directory.rows.spans) > 1:
        remove_drafts(*(directory.folder / name for name in (bookmark.FOLDER, *_registry.NAMES)))
    feeds: list[Feed] = []
    for name, tracker in with_companions(trackers):
        config = None if flat is None else config_for(tracker, flat)
        if directory is None:
            feeds.append(QueuedFeed(name, tracker, config))
            continue
        saved_config = functools.partial(_saved_config, directory.folder)
        source = FedRun(directory.rows, directory.local, directory.check, saved_config)
        kind = ResumingFeed if isinstance(tracker, Backend) else StoredFeed
        feeds.append(kind(name, tracker, config, source))
    return feeds


def with_companions(trackers: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, tracker in trackers.items():
        yield name, tracker
        companion = tracker.companion() if isinstance(tracker, Backend) else None
        if companion is not None:
            yield companion.name, companion


def config_for(tracker: Any, flat: dict[str, Any]) -> dict[str, Any]:
    if not (isinstance(tracker, Backend) and tracker.nests_config):
        return dict(flat)
    from cfgutil._run.pipeline.settings import nested

    return nested(flat)


def odd_settings(config: object, flat: Mapping[str, Any]) -> set[str]:
    from cfgutil._run.pipeline.settings import odd_by_class

    return odd_by_class(config, flat)


def _saved_config(folder: Folder, tracker: Backend) -> dict[str, Any]:
    if not folder.has(CONFIG):
        return {}
    from cfgutil._config.export.save import to_dict
    from cfgutil._config.sources.files import read_plain

    return config_for(tracker, to_dict(read_plain(f"{folder}/{CONFIG}"), flat=True))
