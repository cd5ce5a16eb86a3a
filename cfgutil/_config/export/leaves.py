"""A config as flat leaves. Whatever saves, compares, hashes or names a config is a filter over these."""

from __future__ import annotations

import dataclasses
import functools
import json
import re
from collections.abc import Collection, Iterable, Iterator
from types import NoneType
from typing import Any

from cfgutil._config.export.views import Index, dumped, is_branch, map_text, nested, path_of, plain
from cfgutil._schema.compile import ANY
from cfgutil._schema.given import ABSENT, TAG, Keys
from cfgutil._schema.nodes.node import PLAIN, Hidden, Node, PartlyIncidental, Unnamed
from cfgutil._schema.nodes.sections import Fields, short_name
from cfgutil._schema.nodes.tuples_and_dicts import PartlyHidden
from cfgutil._schema.options import nodes_along
from cfgutil._schema.schema import Default
from cfgutil._schema.secrets import is_unmarked_secret, remember_dumped
from cfgutil._schema.syntax import inline
from cfgutil._support.credentials import credentials_in, without_credentials
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.python_source import digest_of
from cfgutil._support.text import MASK, cut

_LONGEST_NOTE = 200
_AS_THEY_ARE = frozenset({str, Index})


@dataclasses.dataclass(slots=True)
class Holder:
    """A field around some leaves, with its dump, and the field around that."""

    keys: Keys
    data: Any
    default: Default
    outer: Holder | None
    is_typed: bool
    """Whether it loads back as a field. Under `Any` a section loads back as a dict."""


@dataclasses.dataclass(slots=True)
class Leaf:
    """One value of a config, as the nodes dump it. A list is one leaf, unless it holds sections or dicts."""

    keys: Keys
    data: Any
    holder: Holder | None

    incidental: Keys | None
    """The keys of the field that is marked `Incidental`, if the leaf is in one."""

    identity: Any = ABSENT
    """What the fingerprint has for it: plain data that is the same in any process."""

    counts: bool = False
    """Whether it tells saved configs apart. A secret does not."""

    is_unwritable: bool = False
    """Whether it is or holds a value that has no spelling, such as a lambda."""

    is_masked: bool = False
    """Whether a part of it is a secret, as a URL's password is."""

    @property
    def path(self) -> str:
        return path_of(self._masked_keys())

    @property
    def is_secret(self) -> bool:
        return isinstance(self.data, Hidden)

    @property
    def is_left_out(self) -> bool:
        """Whether a file must not have it. That goes for a setting that happens to hold a secret, too."""
        if self.is_secret or self.is_unwritable or self.is_masked:
            return True
        return (self._masked_keys(), SECRETS.masked_settings(self.data)) != (self.keys, self.data)

    @property
    def note(self) -> Any:
        """What a record says of a value that it leaves out. If that is masked or cut, a hash follows."""
        text = self.identity if isinstance(self.identity, str) else inline.write(self.identity)
        brief = cut(SECRETS.masked_inside(text), _LONGEST_NOTE)
        return self.identity if brief == text else f"{brief} #{token_of(self.identity)}"

    @property
    def shown(self) -> Any:
        """The value as a diff or a tracker shows it."""
        if not self.is_left_out:
            return map_text(plain(self.data), str)
        return self.note if self.counts else MASK

    def holders(self) -> Iterator[Holder]:
        """The fields around the leaf, innermost first."""
        holder = self.holder
        while holder:
            yield holder
            holder = holder.outer

    def _masked_keys(self) -> Keys:
        return tuple(map(SECRETS.masked_key, self.keys)) if SECRETS.texts else self.keys


def leaves_of(cfg: object) -> list[Leaf]:
    return leaves(dumped(cfg))


def leaves(dump: Any, keys: Keys = ()) -> list[Leaf]:
    """The leaves of a dump, in order. From here on, the process knows the secrets among them."""
    if SECRETS.is_declared:
        remember_dumped(dump)
    return list(_walk(dump, keys, None, None))


def identity_of(found: Iterable[Leaf]) -> dict[str, Any]:
    """The leaves that tell one config from another, nested, with each key as text."""
    pairs = ((leaf.incidental, ABSENT) if leaf.incidental else (leaf.keys, leaf.identity) for leaf in found)
    return nested((_as_text(keys), identity) for keys, identity in pairs)


def token_of(identity: Any) -> str:
    """A short hash, which is the same for a leaf's identity and for its note."""
    ending = re.search(r" #([0-9a-f]{12})\Z", identity) if isinstance(identity, str) else None
    return ending[1] if ending else digest_of(json.dumps(identity))


def _walk(data: Any, keys: Keys, holder: Holder | None, incidental: Keys | None) -> Iterator[Leaf]:
    if type(data) is Fields:
        yield from _walk_section(data, keys, holder, incidental)
    elif is_branch(data):
        parts = data.items() if isinstance(data, dict) else ((Index(n), item) for n, item in enumerate(data))
        marked = _incidental_parts(data)
        for key, item in parts:
            if isinstance(key, str):
                SECRETS.add(credentials_in(key))
            inner = (*keys, key)
            yield from _walk(item, inner, holder, incidental or (inner if key in marked else None))
    elif keys:
        yield _identified(Leaf(keys, data, holder, incidental))


def _walk_section(data: Fields, keys: Keys, holder: Holder | None, incidental: Keys | None) -> Iterator[Leaf]:
    schema, section = data.schema, data.section
    default = holder.default if holder and holder.keys == keys else None
    is_typed = data.is_typed and (holder is None or holder.is_typed)
    if TAG in data or (section.may_vary() and section.needs_tag(schema, default)):
        name = _identity_of_class(data)
        yield Leaf((*keys, TAG), section.tag_of(schema), holder, incidental, name, counts=name is not ABSENT)
    elif keys and not data:
        yield Leaf(keys, {}, holder, incidental, {}, counts=True)
    for name, item in data.items():
        if name == TAG:
            continue
        field, inner = schema.fields.get(name), (*keys, name)
        around = Holder(inner, item, Default(default, schema, field), holder, is_typed) if field else holder
        marked = incidental or (inner if name in schema.incidental else None)
        if type(item) in PLAIN:  # Most values are, and a generator for each would double the time.
            yield _identified(Leaf(inner, item, around, marked))
        else:
            yield from _walk(item, inner, around, marked)
    if schema.init_vars and data.instance is not None:
        from cfgutil._schema.descriptions import describe_init_vars

        for name, description in describe_init_vars(schema, data.instance).items():
            yield Leaf((*keys, name), ABSENT, holder, incidental, description, counts=True)


def _identity_of_class(data: Fields) -> Any:
    """Neither the default nor what else is imported has a say, since both may change."""
    if TAG not in data:
        return ABSENT
    name = short_name(data.schema.cls)
    is_shared = sum(short_name(root.cls) == name for root in data.section.roots) > 1
    return data.section.tag_of(data.schema) if is_shared else name


def _identified(leaf: Leaf) -> Leaf:
    name, data = leaf.keys[-1], leaf.data
    if is_unmarked_secret(name, data):
        # A config with a key has the fingerprint that it has without one.
        leaf.identity = _blank_for(leaf) if data else data
        leaf.data = Hidden(data.value if isinstance(data, Unnamed) else data) if data else data
        remember_dumped(leaf.data, name)
    elif SECRETS.fields and SECRETS.is_in_its_field(name, data):
        # A mapping's fingerprint is the same whether or not this process has met the class that it came from.
        leaf.identity = ABSENT if leaf.holder else data
        leaf.data = Hidden(data)
    elif type(data) is not Hidden and data is not ABSENT:
        leaf.identity = _identity(data, leaf.keys, leaf)
        leaf.counts = True
    return leaf


def _blank_for(leaf: Leaf) -> str | None:
    holder = leaf.holder
    return None if holder and holder.keys == leaf.keys and holder.default.get() is None else ""


def _identity(data: Any, keys: Keys, leaf: Leaf) -> Any:
    """The identity of a leaf, or of an item of it. The leaf is told what is found on the way."""
    if type(data) in (int, bool, NoneType):
        return data
    if type(data) is float:
        return int(data) if data.is_integer() and not _keeps_floats_apart(keys, leaf) else data
    if isinstance(data, str):
        return _identity_of_text(str(data), leaf)
    if isinstance(data, list):
        marked = _incidental_parts(data)
        items = [_identity(item, (*keys, index), leaf) for index, item in enumerate(data)]
        return [None if index in marked or item is ABSENT else item for index, item in enumerate(items)]
    if isinstance(data, Hidden):
        leaf.is_masked = True
        return _identity(plain(data.essential), keys, leaf) if isinstance(data, PartlyHidden) else MASK
    if isinstance(data, Unnamed):
        from cfgutil._schema.descriptions import describe

        leaf.is_unwritable |= data.alias is None
        return describe(data.value)
    return data


def _identity_of_text(text: str, leaf: Leaf) -> str:
    credentials = credentials_in(text)
    if not credentials or text in SECRETS.public:
        return text
    SECRETS.add(credentials)
    leaf.is_masked = True
    return without_credentials(text)


def _keeps_floats_apart(keys: Keys, leaf: Leaf) -> bool:
    """Whether `1` and `1.0` are two settings here, as in a field of `int | float` or of `Any`."""
    return any(_keeps_both(each.default.field.node, keys[len(each.keys) :]) for each in leaf.holders())


@functools.lru_cache(maxsize=4096)
def _keeps_both(node: Node, keys: Keys) -> bool:
    *_, nodes = [node], *nodes_along(node, keys)
    kept = [each.holds(1.0) and each.holds(1) and type(ANY.dump_as(each, 1)) is int for each in nodes]
    return bool(kept) and all(kept)


def _incidental_parts(data: Any) -> Collection[Any]:
    """The keys of a `TypedDict`, or the positions of a named tuple, that are `Incidental`."""
    if not isinstance(data, PartlyIncidental):
        return ()
    if isinstance(data, dict):
        return [key for key in data if key not in data.essential]
    return [index for index, item in enumerate(data.essential) if item is None]


def _as_text(keys: Keys) -> Keys:
    if _AS_THEY_ARE.issuperset(map(type, keys)):
        return keys
    return tuple(key if isinstance(key, (str, Index)) else json.dumps(key) for key in keys)
