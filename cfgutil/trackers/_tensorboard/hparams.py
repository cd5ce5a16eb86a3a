"""The run's line in TensorBoard's table of hyperparameters.

That table leaves out, with no word, a run whose value it cannot match to its column's filter: a number in a
column that also has text, and text that JSON would escape.
"""

import io
import re
from collections.abc import Collection, Mapping
from typing import Any

from cfgutil.trackers._tensorboard.event_files import PREFIX
from cfgutil.trackers._vendor_limits import as_simple

# TensorBoard keeps the first config that it reads. So the config has a file of its own, which is read before
# all others, and which a restart replaces.
FILE = f"{PREFIX}0000000000.config"

_STAND_INS = str.maketrans({'"': "'", "\\": "/", "\n": " ", "\t": " "})
_ESCAPED = re.compile(r"[^ -~]")


def file_content(settings: Mapping[str, Any], odd: Collection[str], started: float) -> bytes:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.plugins.hparams.summary_v2 import hparams_pb
    from tensorboard.summary.writer.record_writer import RecordWriter

    columns = dict(_cell(key, value, is_odd=key in odd) for key, value in settings.items())
    # With an empty id the line is named after the run's folder. By default, equal configs share one.
    summary = hparams_pb(columns, trial_id="", start_time_secs=started)
    content = io.BytesIO()
    # The Python loader ignores a run's first START, so a restart's must not be the first.
    for fields in (
        {"file_version": "brain.Event:2"},
        {"session_log": {"status": "START"}},
        {"summary": summary},
    ):
        RecordWriter(content).write(Event(wall_time=started, **fields).SerializeToString())
    return content.getvalue()


def _cell(key: str, setting: Any, *, is_odd: bool) -> tuple[str, bool | int | float | str]:
    """A column's name and value. What would give the column a second type goes into one beside it."""
    value = as_simple(setting)
    is_number_as_text = isinstance(value, str) and isinstance(setting, int | float)
    if is_odd or is_number_as_text or setting is None:
        return f"{key} (text)", _matchable(str(value))
    return key, _matchable(value) if isinstance(value, str) else value


def _matchable(text: str) -> str:
    return _ESCAPED.sub(lambda found: f"<U+{ord(found[0]):04X}>", text.translate(_STAND_INS))
