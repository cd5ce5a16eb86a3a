"""`cfgutil diff`."""

import sys
from typing import Any

import cfgutil
from cfgutil._cli import output
from cfgutil._cli.classes import find_class
from cfgutil._cli.errors import check_config_exists, check_source_exists, users_code
from cfgutil._cli.saved_runs import names_an_attempt, open_run
from cfgutil._cli.tables import Column, table
from cfgutil._compare.cells import format_setting
from cfgutil._compare.entries import short_names
from cfgutil._config.sources.files.bases import is_config_name
from cfgutil._config.sources.files.limits import Unreadable
from cfgutil._config.sources.files.python_reader import read_python, split_python
from cfgutil._config.sources.named import read_any
from cfgutil._folders import is_url, open_folder
from cfgutil._schema.given import ABSENT, NOT_GIVEN
from cfgutil._support.text import listed

_SIDES = ("old", "new")


def diff(old: str, new: str, class_name: str | None, as_json: bool) -> int:
    if class_name is None:
        configs = [_read(old), _read(new)]
    else:
        cls = find_class(class_name)
        configs = [_load(cls, old), _load(cls, new)]
    changes = {}
    for path, pair in cfgutil.diff(*configs).items():
        given = {side: value for side, value in zip(_SIDES, pair, strict=True) if value != NOT_GIVEN}
        if given:
            changes[path] = given

    def column(title: str, side: str) -> Column:
        return Column(title, [format_setting(given.get(side, ABSENT)) for given in changes.values()])

    if as_json:
        sys.stdout.write(output.as_json(changes))
    elif changes:
        sides = map(column, short_names([old, new]), _SIDES)
        sys.stdout.write(table([Column("setting", list(changes)), *sides]))
    return 1 if changes else 0


def _load(cls: type, source: str) -> Any:
    if _is_folder(source):
        run = open_run(source)  # It says what is wrong with a folder that is no run.
        source = source if run.attempt is None else f"{run.folder}/{run.config_name}"
    check_source_exists(cls, source, "file or run")
    with users_code(f"loading {source}", passing=(cfgutil.ConfigError, OSError, ModuleNotFoundError)):
        try:
            return cfgutil.load(cls, source)
        except cfgutil.ConfigError as error:
            # A value that is missing has no origin, and there are two files that it could be missing from.
            named = [
                cfgutil.Problem(each.path, each.message, each.source or source) for each in error.problems
            ]
            raise cfgutil.ConfigError(cls.__name__, named) from None


def _read(source: str) -> Any:
    if _is_folder(source):
        return open_run(source).config
    check_config_exists(source, "file or run")
    python = split_python(source)
    if python:
        try:
            with users_code(f"loading {source}", passing=(Unreadable,)):
                return read_python(*python)
        except Unreadable as error:
            raise ValueError(f"{source}: {error.message}") from None
    files = read_any(source, references=False)
    data = files.plain()
    if files.guesses:
        where = listed(list(files.guesses))
        raise ValueError(
            f"how {source} merges with its base at {where} depends on the class; give --class CLASS"
        )
    return data


def _is_folder(source: str) -> bool:
    if names_an_attempt(source):
        return True
    return not is_config_name(source) if is_url(source) else bool(source) and open_folder(source).exists()
