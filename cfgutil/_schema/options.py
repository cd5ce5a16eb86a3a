"""The paths that a class offers, in all of its variants. Flags, help and suggestions are made from these."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cfgutil._schema.classes import is_config_object
from cfgutil._schema.given import Kept, Keys
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.schema import Default, Field, Schema
from cfgutil._schema.syntax.names import FRAMEWORKS, package_of
from cfgutil._support.caching import cached


class Option:
    """A field at a path. `owners` are the variants that have it, if not all of them do."""

    __slots__ = ("default", "field", "other_paths", "owners", "path", "schema", "secret", "twins", "variants")

    def __init__(self, schema: Schema, field: Field, above: Option | None, top: Kept | None) -> None:
        self.schema = schema
        self.field = field
        self.path: str = f"{above.path}.{field.name}" if above else field.name
        self.default: Default = Default(above.default if above else top, schema, field)
        self.secret: bool = field.node.secret or (above is not None and above.secret)
        self.owners: Sequence[Schema] = ()

        self.variants: tuple[Schema, ...] = above.variants if above else ()
        """The classes that must be chosen, from the top down, for the path to lead to this very field."""

        self.twins: Sequence[Option] = ()
        """The fields at the same path in other variants."""

        self.other_paths: Sequence[str] = ()
        """The paths that aliases and `Renamed` allow too."""
        other_names = (*field.node.old_names, *field.declared.aliases)
        if other_names or (above and above.other_paths):
            prefixes = [f"{path}." for path in (above.path, *above.other_paths)] if above else [""]
            paths = [prefix + name for prefix in prefixes for name in (field.name, *other_names)]
            self.other_paths = paths[1:]

    @property
    def is_plain_section(self) -> bool:
        """Whether there is no class or preset to choose, so that help leaves its flag out."""
        node = self.field.node
        return type(node) is Section and not node.may_vary() and not node.presets()

    def __deepcopy__(self, memo: dict[int, object]) -> Option:
        return self


def options_of(root: Section, top: Kept | None = None) -> dict[str, Option]:
    """Every field outside lists and dicts, sections too. A class that holds itself is entered once."""
    found: dict[str, Option] = {}

    def enter(section: Section, above: Option | None, within: tuple[Schema, ...]) -> None:
        schemas, within = _offered(section, above), (*within, *section.roots)
        for schema in schemas:
            for name, field in schema.fields.items():
                option = Option(schema, field, above, top)
                if len(schemas) > 1:
                    option.variants += (schema,)
                first = found.setdefault(option.path, option)
                if first is not option:
                    first.twins = (*first.twins, option)
                elif len(schemas) > 1:
                    owners = [other for other in schemas if name in other.fields]
                    option.owners = owners if len(owners) < len(schemas) else ()
                inner = field.node.as_section
                if inner and not any(root in within for root in inner.roots):
                    enter(inner, option, within)

    enter(root, None, ())
    return found


def _offered(section: Section, above: Option | None) -> list[Schema]:
    """The variants to list, the default first. A framework's base, such as `nn.Module`, has too many."""
    if section.sole and (above is None or not section.may_vary()):
        return [section.sole]
    default = above.default.get() if above else None
    first = [section.schema_of(type(default))] if is_config_object(default) else []
    is_framework = any(package_of(root.cls) in FRAMEWORKS for root in section.roots)
    rest = [section.sole] if is_framework else section.variants()
    return list(dict.fromkeys(filter(None, (*first, *rest))))


def nodes_along(root: Node, keys: Sequence[object]) -> Iterator[list[Node]]:
    """For each of the keys in turn, the nodes that it may lead to, in any variant."""
    nodes = [root]
    for key in keys:
        nodes = list(dict.fromkeys(inner for node in nodes for inner in _under(node, key)))
        yield nodes


def _under(node: Node, key: object) -> Iterator[Node]:
    if node.as_section:
        fields = (schema.field(key) for schema in node.as_section.variants())
        yield from (field.node for field in fields if field)
    if node.as_dict:
        yield node.as_dict.entry
    if node.as_list and str(key).removeprefix("-").isdecimal() and len(str(key)) < 10:
        yield from filter(None, [node.as_list.item(int(str(key)))])


@cached
def moves_in(root: Section) -> dict[Keys, list[Keys]]:
    """For each old path of a field that has moved, where it is now. Its class may stand in several places."""
    moves: dict[Keys, list[Keys]] = {}
    for path, option in options_of(root).items():
        old_paths = {old for twin in (option, *option.twins) for old in twin.field.node.old_paths}
        for old in sorted(old_paths):
            moves.setdefault(tuple(old.split(".")), []).append(tuple(path.split(".")))
    return moves
