"""What the figure and the report agree on: which runs are drawn, and what each colour is called."""

import collections
from collections.abc import Sequence
from typing import Any

from cfgutil._compare.cells import format_setting
from cfgutil._compare.comparison import Comparison, differing_paths
from cfgutil._compare.entries import Entry, short_names
from cfgutil._compare.groups import Group

_LONGEST_LABEL = 90


def drawn_runs(comparison: Comparison) -> list[Entry]:
    """Raises `ValueError` if there are none."""
    found = len(comparison.catalog.entries)
    if not comparison.entries:
        filters = " and ".join(comparison.where)
        raise ValueError(f"none of the {found} runs passes {filters}" if found else "found no run")
    if not comparison.over:
        return comparison.entries
    if not any(group.members for group in comparison.groups):
        raise ValueError("no run has finished; to average the others, add --where 'status!=failed'")
    return [entry for group in comparison.groups for entry in group.members]


def group_labels(comparison: Comparison, groups: Sequence[Group]) -> list[str]:
    labels = []
    for group in groups:
        text = settings_text(group.settings, [setting.name for setting in comparison.differing])
        if len(text) > _LONGEST_LABEL and group.members:
            text = f"like {group.members[0].name}"
        labels.append(f"{text} ({group.size})" if text else group.size)
    return labels


def run_labels(entries: Sequence[Entry]) -> list[str]:
    """The settings that differ, and the run's name where those do not tell it apart or are too many."""
    paths = differing_paths([entry.settings for entry in entries])
    texts = [settings_text(entry.settings, paths) for entry in entries]
    counts = collections.Counter(texts)
    labels = []
    for text, name in zip(texts, short_names(entry.run.name for entry in entries), strict=True):
        if not text or len(text) > _LONGEST_LABEL:
            labels.append(name)
        elif counts[text] > 1:
            labels.append(f"{text} ({name})")
        else:
            labels.append(text)
    return labels


def settings_text(settings: dict[str, Any], paths: Sequence[str]) -> str:
    return ", ".join(f"{path}={format_setting(settings[path])}" for path in paths if path in settings)
