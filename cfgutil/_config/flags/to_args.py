"""From a config back to the flags that give it."""

from __future__ import annotations

import enum
import functools
import operator
import sys
from collections.abc import Iterator
from typing import Any

from cfgutil._config.export.contents import Contents, refuse_unwritable
from cfgutil._config.export.leaves import Leaf, leaves
from cfgutil._config.export.read_back import check_sources
from cfgutil._config.export.views import dumped, map_text, plain
from cfgutil._config.flags.argv import split_flag
from cfgutil._config.flags.command_line import CommandLine, Setting, taken_in
from cfgutil._config.formulas import following
from cfgutil._config.load import checked_instance
from cfgutil._config.stages import read_alone
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import ANY
from cfgutil._schema.equality import same
from cfgutil._schema.errors import ConfigError, NotAConfig, Problem
from cfgutil._schema.foreign import means_no_default
from cfgutil._schema.given import ABSENT, TAG, Keys, Text
from cfgutil._schema.nodes.node import Hidden, Node
from cfgutil._schema.nodes.sections import Fields
from cfgutil._schema.syntax import inline, paths, scalars
from cfgutil._schema.syntax.references import escape


def to_args(cfg: Any, name: str = "config", *, base: Any = None, prefix: bool = True) -> list[str]:
    """The flags that turn the instance `base`, or else the class's defaults, into `cfg`, without its secrets.

    Each is one argument on one line, so pass the list through `shlex.join` for a shell.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100), ("lr", float, 0.1)])
    >>> cfgutil.to_args(Train(lr=0.5))
    ['--config.lr=0.5']
    >>> cfgutil.to_args(Train(lr=0.5), base=Train(steps=5, lr=0.5), prefix=False)
    ['--steps=100']
    """
    cls = type(checked_instance(cfg, "to_args"))
    if base is not None and base is not cls and type(base) is not cls:
        got = f"the class {base.__name__}" if isinstance(base, type) else f"a {type(base).__name__}"
        raise NotAConfig(f"the base must be an instance of {cls.__name__}, as the config is; got {got}")
    absl_flags = getattr(sys.modules.get("absl.flags"), "FLAGS", ())
    taken = () if prefix else taken_in(absl_flags, name)
    line = CommandLine(name, cls if base is None else base, True, prefix, taken)
    writer = FlagWriter(line)
    flags = writer.changes(cfg)
    refuse_unwritable(cfg, writer.left_out)
    if writer.problems:
        raise ConfigError(cls.__name__, writer.problems)
    settings = [Setting(flag, value or "") for flag, value in map(split_flag, flags)]
    check_sources(cfg, ABSENT if base is None or base is cls else base, line.sources(settings, []), "to_args")
    return flags


class FlagWriter:
    """Writes a config as the flags of `line`. What cannot be written is left out, and listed."""

    def __init__(self, line: CommandLine) -> None:
        self.left_out: list[Leaf] = []
        self.problems: list[Problem] = []
        self._line = line

    def changes(self, cfg: object) -> list[str]:
        """The flags that turn the line's default into `cfg`."""
        default = self._line.default
        old = default if is_config_class(type(default)) else self._line.root.roots[0].defaults()
        before = dumped(old)
        # What would follow a reference needs a flag to stay as it is.
        for *above, name in following(old, cfg):
            functools.reduce(operator.getitem, above, before)[name] = ABSENT
        return list(self._flags(before, dumped(cfg), ()))

    def everything(self, cfg: object) -> list[str]:
        """The flags that give `cfg` whatever lies under them."""
        return list(self._flags(None, dumped(cfg), ()))

    def _flags(self, old: Fields | None, new: Fields, above: Keys) -> Iterator[str]:
        for name in _removed(old, new) if old else ():
            message = "is in the base and not in the config, and no flag removes it"
            self.problems.append(Problem(paths.join((*above, name)), message))
        for name, data in new.items():
            if name == TAG or data is ABSENT or isinstance(data, Hidden):
                continue
            field, keys = new.schema.fields.get(name), (*above, name)
            before = ABSENT if old is None else old.get(name, ABSENT)
            if isinstance(data, Fields) and field and field.node.as_section and not _lost_a_key(before, data):
                if not isinstance(before, Fields) or before.schema is not data.schema:
                    yield self._flag(keys, data.section.tag_of(data.schema))
                    before = _fresh(data, field.shown_default())
                yield from self._flags(None if old is None else before, data, keys)
            elif _needs_a_flag(before, data):
                yield from self._value(keys, field.node if field else ANY, data)

    def _value(self, keys: Keys, node: Node, data: object) -> Iterator[str]:
        """A dict is given without its secrets. Any other value that holds one gets no flag."""
        contents = Contents(leaves(data, keys))
        self.left_out += contents.missing
        if not contents.missing and not all(leaf.is_secret for leaf in contents.leaves):
            yield self._leaf(keys, node, functools.reduce(operator.getitem, keys, contents.values()))

    def _leaf(self, keys: Keys, node: Node, data: object) -> str:
        path = paths.join(keys)
        text = self._text(node, data) if {" ", "="}.isdisjoint(path) else None
        if text is not None:
            return self._flag(keys, text)
        # A str field takes its flag's text as it is, quotes and all. In a mapping it can be quoted.
        return f"--{self._line.name}={inline.write({path: self._escaped(data)})}"

    def _flag(self, keys: Keys, text: str) -> str:
        return f"--{self._line.flag_for(paths.join(keys))}={text}"

    def _text(self, node: Node, data: object) -> str | None:
        """What follows the equals sign, if one line can hold it. Text has quotes only where it needs them."""
        if data is None:
            # Where there is no type, `None` would be text if it replaced text.
            return "None" if not node.is_untyped and _reads_as(node, "None", None) else "null"
        if isinstance(data, float) and node.placeholder is float:
            return repr(data)
        if not isinstance(data, str):
            return inline.write(self._escaped(data))
        if not data.isprintable() or data.endswith(" "):  # A flag file loses a space at the end of a line.
            return None
        if _reads_as(node, data, data):
            return str(self._escaped(data))
        # A flag that has `${` in it keeps its quotes as a part of its text.
        return scalars.quote(data) if self._escaped(data) == data else None

    def _escaped(self, data: object) -> object:
        return map_text(data, escape) if self._line.references else data


def _lost_a_key(before: object, data: Fields) -> bool:
    """A `TypedDict` must then be given whole."""
    if not isinstance(before, Fields) or data.schema.kind.shape != "dict":
        return False
    return bool(_removed(before, data))


def _removed(old: Fields, new: Fields) -> list[str]:
    held = (name for name, data in old.items() if name != TAG and data is not ABSENT)
    return [name for name in held if new.get(name, ABSENT) is ABSENT]


def _fresh(data: Fields, default: object) -> Fields:
    """What a section holds just after a flag has named its class."""
    return data.section.dump_fields(default if type(default) is data.schema.cls else data.schema.defaults())


def _needs_a_flag(before: object, data: object) -> bool:
    return means_no_default(before) or not same(before, data) or _form(before) != _form(data)


def _form(data: object) -> object:
    """What equality overlooks: the order of keys, and whether a number is a float."""
    if isinstance(data, dict):
        return [(key, _form(item)) for key, item in data.items()]
    return list(map(_form, data)) if isinstance(data, list) else isinstance(data, float)


def _reads_as(node: Node, text: str, data: object) -> bool:
    loaded = read_alone(node, Text(text, is_flag=True))
    value = loaded.config
    if loaded.findings:  # It is a default that passes as it is, or quotes would not help.
        return not node.holds(data)
    read = plain(ANY.dump_as(node, value))
    if read != data and isinstance(value, enum.Enum) and not node.holds(data):
        read = value.value  # A pydantic model may hold an Enum's value in its place.
    return bool(read == data) and type(read) is type(data)
