"""`cfgutil diff`."""

import os
from typing import Any

import cfgutil
from cfgutil._cli.errors import check_config_exists, users_code
from cfgutil._cli.output import ABSENT, Column, format_setting, print_json, print_table
from cfgutil._cli.saved_runs import open_run, short_names
from cfgutil._config.sources.files import read_plain
from cfgutil._config.sources.files.limits import Unreadable
from cfgutil._config.sources.files.python_reader import read_python, split_python
from cfgutil._schema.given import NOT_GIVEN

_SIDES = ("old", "new")


def diff(old: str, new: str, as_json: bool) -> int:
    changes = {}
    for path, pair in cfgutil.diff(_read(old), _read(new)).items():
        given = {side: value for side, value in zip(_SIDES, pair, strict=True) if value != NOT_GIVEN}
        if given:
            changes[path] = given

    def column(title: str, side: str) -> Column:
        cells = [format_setting(given[side]) if side in given else ABSENT for given in changes.values()]
        return Column(title, cells)

    if as_json:
        print_json(changes)
    elif changes:
        sides = map(column, short_names([old, new]), _SIDES)
        print_table([Column("setting", list(changes)), *sides])
    return 1 if changes else 0


def _read(source: str) -> Any:
    if os.path.isdir(source):
        return open_run(source).config
    check_config_exists(source, "file or run")
    python = split_python(source)
    if python:
        try:
            with users_code(f"loading {source}", passing=(Unreadable,)):
                return read_python(*python)
        except Unreadable as error:
            raise ValueError(f"{source}: {error.message}") from None
    return read_plain(source)
