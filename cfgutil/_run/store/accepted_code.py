"""accepted_code.json: the edits of which the user has said that they do not change a trial's result.

It is a file of its own because it is written without the run's claim, also while the run is live.
"""

import json

from cfgutil._code.version import Code
from cfgutil._folders import Folder
from cfgutil._run.store.run_info import AttemptInfo

FILE = "accepted_code.json"


def code_of(folder: Folder, attempt: AttemptInfo) -> Code | None:
    """The attempt's code, with what was accepted for it. A file that is damaged accepts nothing."""
    code = Code.read(attempt.code)
    if code is None:
        return None
    match folder.read_json(FILE):
        case {"attempt": attempt.id, "accepted": list(edits)}:
            return code._replace(accepted=tuple(edit for edit in edits if isinstance(edit, dict)))
    return code


def accept(folder: Folder, attempt: AttemptInfo, code: Code, today: Code) -> None:
    edit = {key: today.digests[key] for key in Code(code.digests, []).changes(today)}
    folder.write(
        FILE, json.dumps({"attempt": attempt.id, "accepted": [*code.accepted, edit]}, indent=2) + "\n"
    )
