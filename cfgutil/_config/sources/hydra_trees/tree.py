"""The files of a tree, as Hydra is shown them: without its own settings, which need its plugins."""

from __future__ import annotations

import io
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cfgutil._config.sources.files import storage
from cfgutil._config.sources.files.document import Document, SharedState
from cfgutil._config.sources.files.limits import Unreadable, refuse_crowded
from cfgutil._config.sources.files.trees import name_of
from cfgutil._config.sources.files.yaml_reader import read_yaml
from cfgutil._schema.given import Keys, Origin
from cfgutil._support.text import first_line

ENTRY = "_entry_"
"""The name under which Hydra finds the entry file, whose own may have characters that Hydra would read."""

GLOBAL = "_global_"


class File(NamedTuple):
    path: str
    group: str
    package: str | None
    """What its `# @package` line says."""

    data: Any
    origins: dict[Keys, Origin]


class Tree:
    """An entry file, and the folders in which its groups are looked for. Methods raise `Unreadable`."""

    def __init__(self, entry: str) -> None:
        if storage.is_url(entry):
            raise Unreadable("Hydra composes only local files; copy the folder to this machine")
        self.entry = os.path.expanduser(entry)
        self.folders = [os.path.dirname(self.entry)]
        self._files: dict[str, File] = {}
        self.folders += map(self._folder, _search_path(_parsed(storage.read_text(entry))))

    def find(self, name: str) -> str | None:
        """The file that a defaults list means by a name such as `env/pong`."""
        if name == ENTRY:
            return self.entry
        paths = (os.path.join(folder, name.removesuffix(".yaml") + ".yaml") for folder in self.folders)
        return next(filter(os.path.isfile, paths), None)

    def has_group(self, group: str) -> bool:
        return any(os.path.isdir(os.path.join(folder, group) or ".") for folder in self.folders)

    def options(self, group: str) -> list[str]:
        """The names that choose a group's files, those in its subfolders too."""
        homes = [Path(folder, group) for folder in self.folders]
        files = (file.relative_to(home) for home in homes for file in home.rglob("*.yaml"))
        return sorted({file.as_posix().removesuffix(".yaml") for file in files})

    def read(self, name: str) -> File:
        if name not in self._files:
            path, group = self.find(name) or name, os.path.dirname(name)
            try:
                text = storage.read_text(path)
                origins = _origins_in(path, text)
                data = OmegaConf.to_container(_parsed(text))
            except Unreadable as error:
                raise Unreadable(f"{path}{f':{error.line}' if error.line else ''}: {error.message}") from None
            header = re.match(r"(?:\s*#\s*@.*\n)*?\s*#\s*@package +(\S+)", text)
            package = header[1] if header else None
            if isinstance(data, dict):
                _drop_hydras_own(data, is_at_top=package == GLOBAL or not (group or package))
            self._files[name] = File(path, group, package, data, origins)
        return self._files[name]

    def _folder(self, place: str) -> str:
        """Hydra starts a relative path at the working directory, which is most often above the entry file."""
        path = place.removeprefix("file://")
        if "://" in path:
            raise Unreadable(
                f"hydra.searchpath has {place}, but a data file imports nothing; give it as file://FOLDER"
            )
        candidates = [path, *(str(folder / path) for folder in Path(self.entry).absolute().parents)]
        return next(filter(os.path.isdir, candidates), path)


def _origins_in(path: str, text: str) -> dict[Keys, Origin]:
    """Our reader knows the lines, and refuses a file whose aliases would fill the memory."""
    origins: dict[Keys, Origin] = {}
    refuse_crowded(text)
    # OmegaConf will refuse an `!include`, so none is followed.
    read_yaml(text, Document(path, (), origins, SharedState([], references=False), lambda *_: None))
    return origins


def _parsed(text: str) -> Any:
    try:
        return OmegaConf.load(io.StringIO(text))
    except (yaml.YAMLError, OmegaConfBaseException, OSError) as error:
        raise Unreadable(f"OmegaConf cannot read it: {' '.join(str(error).split())}") from None


def _search_path(entry: Any) -> list[str]:
    try:
        places = OmegaConf.select(entry, "hydra.searchpath") or []
        if not isinstance(places, str):
            return [str(place) for place in places]
    except (OmegaConfBaseException, TypeError) as error:
        raise Unreadable(f"hydra.searchpath cannot be read: {first_line(error)}") from None
    raise Unreadable("hydra.searchpath must be a list of folders")


def _drop_hydras_own(data: dict[Any, Any], is_at_top: bool) -> None:
    if is_at_top:
        data.pop("hydra", None)
    if isinstance(data.get("defaults"), list):
        own = r"((optional|override) +)*" + ("/?" if is_at_top else "/") + "hydra(/.*)?"
        data["defaults"] = [item for item in data["defaults"] if not re.fullmatch(own, name_of(item))]
