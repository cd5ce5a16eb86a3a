"""labels.json: what a user has said of a run. It takes no claim, so the run may be live."""

import json
from typing import NamedTuple

from cfgutil._console.logs import logger
from cfgutil._folders import Folder
from cfgutil._support.text import printable

FILE = "labels.json"


class Labels(NamedTuple):
    names: tuple[str, ...] = ()
    note: str = ""


def read(folder: Folder) -> Labels:
    """Raises `ValueError` if the file is damaged."""
    try:
        content = json.loads(folder.read(FILE))
    except FileNotFoundError:
        return Labels()
    except (ValueError, RecursionError):
        content = None
    match content:
        case {"labels": list(names), "note": str(note)} if all(isinstance(name, str) for name in names):
            return Labels(tuple(names), note)
    raise ValueError(f"{printable(f'{folder}/{FILE}')} is damaged; mend it or remove it")


def read_or_warn(folder: Folder) -> Labels:
    try:
        return read(folder)
    except ValueError as error:
        logger.warning("%s", error)
        return Labels()


def write(folder: Folder, labels: Labels) -> None:
    if labels == Labels():
        folder.remove(FILE)
    else:
        folder.write(FILE, json.dumps({"labels": labels.names, "note": labels.note}, indent=2) + "\n")
