"""`cfgutil diff`."""

import os
from typing import Any

import cfgutil
from cfgutil._cli.errors import check_config_exists, users_code
from cfgutil._cli.output import ABSENT, Column, format_setting, print_json, print_table
from cfgutil._cli.saved_runs import open_run, short_names
from cfgutil._config.files import read_plain
from cfgutil._config.files.limits import Unreadable
from cfgutil._config.files.python_reader import read_python, split_python
from cfgutil._schema.given import NOT_GIVEN


def diff(old: str, new: str, as_json: bool) -> int:
    changes = {
        path: {side: value for side, value in zip(("old", "new"), pair, strict=True) if value != NOT_GIVEN}
        for path, pair in cfgutil.diff(_read(old), _read(new)).items()
        if pair != (NOT_GIVEN, NOT_GIVEN)
    }

    def column(title: str, side: str) -> Column:
        return Column(
            title, [format_setting(pair[side]) if side in pair else ABSENT for pair in changes.values()]
        )

    if as_json:
        print_json(changes)
    elif changes:
        sides = map(column, short_names([old, new]), ("old", "new"))
        print_table([Column("setting", list(changes)), *sides])
    return 1 if changes else 0


def _read(source: str) -> Any:
    if os.path.isdir(source):
        return open_run(source).config
    check_config_exists(source, "file or run")
    if python := split_python(source):
        try:
            with users_code(f"loading {source}", passing=(Unreadable,)):
                return read_python(*python)
        except Unreadable as error:
            raise ValueError(f"{source}: {error.message}") from None
    return read_plain(source)
