"""A config file as plain values, with the files that it names and its references resolved."""

import contextlib
import dataclasses
import functools
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypedDict

from cfgutil._cli.errors import check_config_exists, users_code
from cfgutil._cli.infer.comments import comments_in
from cfgutil._config.engine.data import Source
from cfgutil._config.load import load_layers
from cfgutil._config.sources.files.python_reader import split_python
from cfgutil._config.sources.named import read_any
from cfgutil._config.stages import layer_of
from cfgutil._schema.classes import is_config_class
from cfgutil._schema.compile import root_of
from cfgutil._schema.errors import ConfigError
from cfgutil._schema.foreign import as_python, entries_of, is_configdict, is_mapping
from cfgutil._schema.given import ABSENT, TAG, AnchorKey, BareKey, Keys, Text
from cfgutil._schema.syntax import paths, scalars

_UNKNOWN = "<a value that is not known yet>"
"""While references are resolved, this stands for a value that cannot be had."""

_TIME = "<the time of the start>"
"""And this for text with `${now:...}`, which shows what else depends on the time."""


@dataclasses.dataclass(frozen=True)
class Unset:
    """A key with no value: a placeholder, which may know its class, or `???`."""

    cls: type | None
    is_required: bool
    is_timed: bool = False


class Entries(dict[Any, Any]):
    """A mapping of a sample."""

    def __init__(self) -> None:
        self.docs: dict[str, str] = {}
        self.references: dict[object, str] = {}
        """The text of each value that was written with `${...}`."""

        self.is_section = False
        """Whether it needs a dataclass, since it keeps keys of a base."""

        self.has_own_file = False

    def has_names(self) -> bool:
        return all(isinstance(key, str) and key.isidentifier() for key in self)


@dataclasses.dataclass
class Sample:
    file: str
    source: object
    """What `load` takes for the file. For a Python file that is its config, so that it is run only once.
    It is None for another choice in a Hydra tree, which may need further choices to load."""

    entries: Entries
    open_paths: set[str]
    """The paths whose values are left to a flag or to the environment."""


def read_samples(file: str) -> list[Sample]:
    """The file's sample. That of a Hydra tree is followed by one for each other choice of each group."""
    check_config_exists(file)
    with users_code(f"loading {file}", passing=(ConfigError, ModuleNotFoundError, OSError, RecursionError)):
        sources = read_any(file, references=True).sources
        _refuse_instance(file, sources[0].values[0])
        others: Iterable[Source] = getattr(sources[-1], "other_choices", list)()
        first, *rest = [_entries_of([*sources[:-1], last]) for last in (sources[-1], *others)]
    source = sources[0].values[0] if split_python(file) else file
    return [_sample(file, source, first), *(_sample(file, None, entries) for entries in rest)]


def _sample(file: str, source: object, entries: Entries) -> Sample:
    if not all(isinstance(key, str) for key in entries):
        raise ValueError(f"{file} has a key at its top that is not text, so no class can hold it")
    open_paths = {paths.join(keys) for keys, holder in _slots(entries) if _is_open(holder[keys[-1]])}
    _resolve(entries)
    return Sample(file, source, entries, open_paths)


def _entries_of(sources: list[Source]) -> Entries:
    entries = Entries()
    for source in sources:
        # Under Hydra a value that names a file is just text.
        files = getattr(source, "files", None)
        _merge(entries, source.values[0], "" if files else source.name, is_top=True)
        for file, keys in files or [(re.sub(r"\.py:.*", ".py", source.name), ())]:
            _add_docs(entries, file, keys)
    return entries


def _add_docs(entries: Entries, file: str, keys: Keys) -> None:
    for (*above, key), doc in comments_in(file).items():
        holder = functools.reduce(_get, (*keys, *above), entries)
        if isinstance(holder, Entries):
            holder.docs[str(key)] = doc


def _section_in(name: object, key: object, file: str) -> Entries | None:
    """The mapping in the data file that a value of `file` names, unless the program surely wants its path."""
    own = os.path.splitext(file)[1]
    is_data = own in (".yaml", ".yml", ".toml", ".json")
    kinds = (".yaml", ".yml", ".toml", own)  # Elsewhere, a JSON file is mostly for some other tool.
    if not isinstance(name, str) or os.path.splitext(name)[1] not in kinds or not is_data:
        return None
    path = os.path.join(os.path.dirname(file), name)
    if re.search("(path|file|filename)s?$", str(key)) or not os.path.isfile(path):
        return None
    try:
        entries = _entries_of(read_any(path, references=True).sources)
    except ConfigError:
        return None
    entries.has_own_file = True
    return entries if entries and entries.has_names() else None


def _refuse_instance(file: str, config: object) -> None:
    if is_config_class(type(config)):
        name = type(config).__name__
        raise ConfigError(f"{file} returns a {name}, which loads into no other class; use {name} as it is")


def _merge(entries: Entries, mapping: Any, file: str, is_top: bool = False) -> None:
    """Lay a mapping over `entries`, as `load` will once the classes are there."""
    for key, value in _in_order(mapping).items():
        if isinstance(key, AnchorKey) and key.startswith(("x-", ".", "_")):
            continue  # It is there only to hold anchors.
        keys = _path_in(entries, key, is_top)
        holder: Any = entries
        for step in keys[:-1]:
            holder = _inside(holder, step)
        _put(holder, keys[-1], _placeholder(mapping, key) if value is None else value, file)


def _in_order(mapping: Any) -> Mapping[Any, Any]:
    """A ConfigDict sorts its keys, and has the order in which they were written only in a private dict."""
    entries = entries_of(mapping)
    written = vars(mapping).get("_fields", ()) if is_configdict(mapping) else ()
    return {key: entries[key] for key in (*written, *entries) if key in entries}


def _placeholder(mapping: Any, key: str) -> Unset | None:
    """What stands behind a None."""
    reference = dict(mapping.items(preserve_field_references=True))[key] if is_configdict(mapping) else None
    if reference is None:
        return None
    try:
        reference.get()
    except sys.modules["ml_collections"].config_dict.RequiredValueError:
        return Unset(reference.get_type(), is_required=True)
    return Unset(reference.get_type(), is_required=False)


def _path_in(entries: Entries, key: object, is_top: bool) -> Keys:
    """A dotted key is a path if it leads into a value that is there. At the top, names alone are one too."""
    if not isinstance(key, str):
        return (key,)
    if isinstance(key, BareKey):
        return (str(key) if is_top else _typed(key),)
    with contextlib.suppress(ValueError):
        first, *rest = paths.split(key)
        leads_in = isinstance(entries.get(first), (Entries, list)) and (is_top or entries.has_names())
        if rest and (leads_in or (is_top and all(map(str.isidentifier, [first, *rest])))):
            return (first, *map(_typed, rest))
    return (str.__str__(key) if type(key) is AnchorKey else key,)


def _typed(key: str) -> object:
    return scalars.infer(str(key)) if isinstance(key, BareKey) else key


def _inside(holder: Any, key: Any) -> Any:
    if not isinstance(_get(holder, key), (Entries, list)):
        _put(holder, key, {}, "")
    inner = _get(holder, key)
    return Entries() if inner is ABSENT else inner


def _get(holder: Any, key: Any) -> Any:
    try:
        return holder[key]
    except (LookupError, TypeError):
        return ABSENT


def _put(holder: Any, key: Any, value: Any, file: str) -> None:
    old = _get(holder, key)
    is_blank = isinstance(value, Text) and value.is_blank
    if (value is ABSENT and old is not ABSENT) or (is_blank and isinstance(old, Entries)):
        return
    new = _plain(value, file)
    named = _section_in(new, key, file) if isinstance(holder, Entries) else None
    is_section = isinstance(old, Entries) and old.has_names()
    if named and is_section and not old.has_own_file:
        holder[key] = named
        named.update({name: entry for name, entry in old.items() if name not in named})
    elif named:
        holder[key] = named
    elif is_section and isinstance(new, Entries) and new.get(TAG) in (None, old.get(TAG)):
        old.is_section = True
        _merge(old, value, file)
    elif isinstance(holder, dict) or old is not ABSENT:
        holder[key] = new
    elif key == len(holder):  # Any other index is a mistake, which `load` will report.
        holder.append(new)


def _plain(value: Any, file: str = "") -> Any:
    """Text with a reference stays `Text`, until `_resolve` replaces it."""
    if isinstance(value, Text):
        return value if value.has_reference else _read(value)
    if value is ABSENT:
        return Unset(None, is_required=True)
    if is_config_class(type(value)):
        return value
    if is_mapping(value):
        entries = Entries()
        _merge(entries, value, file)
        return entries
    if isinstance(value, list):
        return [_plain(item, file) for item in value]
    return tuple(map(_plain, value)) if type(value) is tuple else as_python(value)


def _read(text: Text) -> object:
    """The program that had these files took `no` for a bool, as YAML 1.1 does."""
    if text.is_quoted:
        return text.value
    is_bool = text.value != "None" and scalars.is_ambiguous(text.value)
    return scalars.read_bool(text.value) if is_bool else scalars.infer(text.value)


def _slots(holder: Any, above: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """The keys of each value, and what holds it."""
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield (*above, key), holder
        if isinstance(value, (Entries, list)):
            yield from _slots(value, (*above, key))


def _is_open(value: object) -> bool:
    if isinstance(value, Text):
        return re.search(r"\$\{\s*(oc\.env|env|hydra)\s*:", value.value) is not None
    return isinstance(value, Unset) and value.is_required


def _resolve(entries: Entries) -> None:
    slots = [(keys, holder) for keys, holder in _slots(entries) if isinstance(holder[keys[-1]], Text)]
    resolved = _resolved(entries) if slots else {}
    for keys, holder in slots:
        text, value = holder[keys[-1]].value, resolved
        for key in keys:
            value = _get(value, key)
        if _TIME in repr(value):
            value = Unset(str if isinstance(value, str) else None, is_required=True, is_timed=True)
        elif value is ABSENT or _UNKNOWN in repr(value):
            is_lone = re.fullmatch(r"\$\{[^{}:]*\}", text)
            value = Unset(None if is_lone else str, is_required=True)
        holder[keys[-1]] = _plain(value)
        if isinstance(holder, Entries) and "${" in text.replace("$${", ""):
            holder.references[keys[-1]] = text


def _resolved(entries: Entries) -> Any:
    """The engine resolves the references, in a class that takes anything. Those that fail stay unknown."""
    root = root_of(TypedDict("Sample", dict.fromkeys(entries, Any)))  # type: ignore[operator]
    failed: set[str] = set()
    while True:
        layer = layer_of(root, Source("file", "", _for_engine(entries, "", failed)))
        try:
            with _empty_environment(), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return load_layers(root, ABSENT, [layer]).config
        except ConfigError as error:
            failing = {problem.path for problem in error.problems}
        if failing <= failed:
            return {}
        failed |= failing


def _for_engine(value: object, path: str, failed: set[str]) -> object:
    if isinstance(value, Text) and re.search(r"(?<!\$)\$\{\s*now\s*:", value.value):
        return _TIME
    if isinstance(value, Unset) or path in failed - {""}:
        return _UNKNOWN
    if isinstance(value, Entries):
        return {key: _for_engine(item, paths.child(path, key), failed) for key, item in value.items()}
    if isinstance(value, list):
        return [_for_engine(item, paths.child(path, index), failed) for index, item in enumerate(value)]
    return value


@contextlib.contextmanager
def _empty_environment() -> Iterator[None]:
    """What `${env:...}` finds here may be a secret, and must not end up in the module as a default."""
    variables = dict(os.environ)
    os.environ.clear()
    try:
        yield
    finally:
        os.environ.update(variables)
