"""From annotations to nodes. This is the only place that reads them, and it reads each once."""

from __future__ import annotations

import collections
import dataclasses
import enum
import functools
import types
import typing
from collections import abc
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from cfgutil._schema.classes import is_config_class, is_config_object, kind_of
from cfgutil._schema.classes.kind import Declared, Kind
from cfgutil._schema.errors import NotAConfig
from cfgutil._schema.foreign import members_of_array_like
from cfgutil._schema.given import ABSENT
from cfgutil._schema.leaf_types import LEAVES, NULL, leaf_of, named_leaf
from cfgutil._schema.markers import Public, Unresolved
from cfgutil._schema.nodes.anything import Anything, ByExample, Like, Parsed, Unknown
from cfgutil._schema.nodes.containers import DictOf, ListOf, dict_maker, follow_default, list_maker
from cfgutil._schema.nodes.node import PLAIN, Node
from cfgutil._schema.nodes.scalars import Choice, Member, Registered
from cfgutil._schema.nodes.sections import Section, is_protocol
from cfgutil._schema.nodes.unions import union_of
from cfgutil._schema.schema import Field, Schema
from cfgutil._support.credentials import names_credential
from cfgutil._support.extras import loaded
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import shown

T = TypeVar("T")

_SCHEMAS: dict[object, Schema] = {}
_UNRESOLVED: list[Unresolved] = []
_ABOUT_MISSING = "; correct the name, or import it outside `if TYPE_CHECKING`"
_ABOUT_NO_TYPE = "; write one such as list[int] or np.ndarray, or Any"
_QUALIFIERS = ("Final", "Required", "NotRequired", "ReadOnly")


def register_type(cls: type[T], *, parse: Callable[[Any], T], dump: Callable[[T], Any]) -> None:
    """Teach cfgutil a leaf type: `parse` makes one from text or plain data, and `dump` goes back.

    >>> import cfgutil, dataclasses, fractions
    >>> cfgutil.register_type(fractions.Fraction, parse=fractions.Fraction, dump=str)
    >>> Split = dataclasses.make_dataclass("Split", [("held_out", fractions.Fraction)])
    >>> cfgutil.parse_args(Split, ["--config.held_out=1/3"])
    Split(held_out=Fraction(1, 3))
    """
    if not isinstance(cls, type) or not callable(parse) or not callable(dump):
        raise TypeError("register_type takes a class, and functions for parse and dump")
    LEAVES[cls] = Registered(cls, parse, dump)
    _forget_compiled()


def _forget_compiled() -> None:
    _SCHEMAS.clear()
    _UNRESOLVED.clear()
    node_for.cache_clear()
    _root_for.cache_clear()


@functools.cache
def node_for(annotation: Any) -> Node:
    """The node of a class, or of an alias such as `Box[int]`."""
    return _Compiler(None).node(annotation)


def known_schemas() -> list[Schema]:
    """Those of the config classes that this process has met."""
    return [schema for schema in list(_SCHEMAS.values()) if is_config_class(schema.cls)]


def node_of_parameter(function: object, annotation: object, default: object) -> Node:
    return _Compiler(function, default=default).field_node(annotation)


def root_of(config: object) -> Section:
    """The node of a whole config, given its class or an instance."""
    if _UNRESOLVED and any(name.resolves() for name in _UNRESOLVED):
        _forget_compiled()
    annotation = type(config) if is_config_class(type(config)) else config
    cls = annotation if isinstance(annotation, type) else typing.get_origin(annotation) or annotation
    root = _root_for(annotation) if isinstance(cls, type) else None
    if root is None or not (root.sole or root.variants()):
        what = f"the class {cls.__name__}" if isinstance(cls, type) else f"a {type(cls).__name__}"
        raise NotAConfig(f"expected a dataclass, got {what}; decorate the config's class with @dataclass")
    return root


@functools.cache
def _root_for(annotation: Any) -> Section | None:
    """At the top, a `NamedTuple` or `TypedDict` is merged and saved by its keys, as any other class is."""
    node = node_for(annotation)
    if not isinstance(node, Section):
        return None
    return node if type(node) is Section else _section(node.roots)


ANY = Anything(node_for)
BY_EXAMPLE = ByExample(node_for)
_member = functools.cache(Member)
_union = functools.partial(union_of, untyped=ANY)


def _section(roots: abc.Sequence[Schema]) -> Section:
    return Section(roots, _schema_for, ANY.dump_as)


def _schema_for(cls: type, arguments: tuple[Node, ...] = ()) -> Schema:
    # Two compilations of one class must give one key, or a recursive generic class would never end.
    key = (cls, *(tuple(node.roots) if isinstance(node, Section) else node for node in arguments))
    if key not in _SCHEMAS:
        kind = kind_of(cls) or Kind(cls)
        _SCHEMAS[key] = Schema(kind, functools.partial(_fields, kind, arguments), ANY)
    return _SCHEMAS[key]


def _fields(kind: Kind, arguments: tuple[Node, ...], fields: list[Declared]) -> Iterator[Field]:
    bindings = _bindings(kind.cls, arguments)
    for declared in fields:
        variables = bindings.get(declared.owner, {})
        compiler = _Compiler(declared.owner, variables, declared.default, declared.factory, kind)
        field = Field(declared, compiler.field_node(declared.annotation), kind)
        field.is_public = compiler.is_public
        SECRETS.is_declared |= field.is_public or names_credential(field.name)
        yield field


def _bindings(cls: type, arguments: tuple[Node, ...]) -> dict[type, dict[object, Node]]:
    """What the type variables stand for, in `cls` and in each of its generic bases."""
    own = dict(zip(getattr(cls, "__parameters__", ()), arguments, strict=False))
    bindings = {cls: own}
    for base in vars(cls).get("__orig_bases__", cls.__bases__):
        origin = typing.get_origin(base) or base
        if is_config_class(origin):
            bindings |= _bindings(origin, tuple(map(_Compiler(cls, own).node, typing.get_args(base))))
    return bindings


class _Compiler:
    """Compiles one annotation, which `owner` declared with this default, for a class of this kind."""

    def __init__(
        self,
        owner: object,
        variables: Mapping[object, Node] | None = None,
        default: object = ABSENT,
        factory: object = None,
        kind: Kind | None = None,
    ) -> None:
        self._owner = owner
        self._scope = owner  # Whose names a string in the annotation sees.
        self._variables = variables or {}
        self._default = default
        self._factory = factory
        self._kind = kind
        self._open_aliases: list[object] = []
        self._needs_instances = False  # Whether the class of this kind cannot construct a section here.
        self.is_public = False

    def field_node(self, annotation: object) -> Node:
        node = self._by_default(self.node(annotation))
        if isinstance(node.only, (ListOf, DictOf)):
            follow_default(node.only, self._default, self._factory)
        cls: Any = type(self._default) if is_config_object(self._default) else self._factory
        if node.as_section and is_config_class(cls) and not node.as_section.offers(_schema_for(cls)):
            node.as_section.may_vary = lambda: True  # The default's own class is one more variant.
        return _union([node, NULL]) if self._default is None and not node.nullable else node

    def node(self, annotation: Any) -> Node:
        if isinstance(annotation, type):
            return LEAVES.get(annotation) or self._of_class(annotation, ())
        if annotation is None:
            return NULL
        origin = typing.get_origin(annotation)
        if origin is not None:
            return self._of_generic(annotation, origin, typing.get_args(annotation))
        if isinstance(annotation, TypeVar):
            allowed = annotation.__constraints__ or [annotation.__bound__ or Any]
            return self._variables.get(annotation) or self._of_union(allowed)
        if isinstance(annotation, (str, typing.ForwardRef)):
            from cfgutil._schema.scopes import Scope, text_of

            return self._of_alias(text_of(annotation), Scope(self._scope, annotation).evaluate())
        for attribute in ("type", "__supertype__", "__value__"):  # InitVar, NewType and `type X = ...`.
            if hasattr(type(annotation), attribute) or attribute in getattr(annotation, "__dict__", ()):
                return self._of_alias(annotation, _attribute(annotation, attribute))
        return self._of_special(annotation)

    def _of_special(self, annotation: object) -> Node:
        """What is no class, nor made of classes. The functions `any` and `callable` are common slips."""
        name = _name_of(annotation)
        if name == "Self" and isinstance(self._owner, type):
            return self.node(self._owner)
        if name == "LiteralString":
            return LEAVES[str]
        if annotation is callable:
            return self.node(abc.Callable)
        if annotation is any or name in ("Any", "Final"):
            return ANY
        return Unknown(node_for, f"{name or shown(annotation)} in its annotation is no type{_ABOUT_NO_TYPE}")

    def _of_alias(self, alias: object, annotation: object) -> Node:
        """An alias that refers to itself is `Any` from there on."""
        if alias in self._open_aliases:
            return ANY
        outer = self._scope
        self._scope = alias if type(alias).__name__ == "TypeAliasType" else outer
        self._open_aliases.append(alias)
        node = self.node(annotation)
        self._open_aliases.pop()
        self._scope = outer
        return node

    def _of_generic(self, annotation: object, origin: Any, arguments: tuple[Any, ...]) -> Node:
        if origin is typing.Union or origin is types.UnionType:
            return self._of_union(arguments)
        if origin is typing.Annotated:
            from cfgutil._schema.nodes.marked import marked

            node = self.node(arguments[0])
            extras = [each for extra in arguments[1:] for each in (extra, *typing.get_args(extra))]
            for missing in (extra for extra in extras if isinstance(extra, Unresolved)):
                _UNRESOLVED.append(missing)
                node = Unknown(node_for, f"{missing.text} in its annotation is not found{_ABOUT_MISSING}")
            self.is_public |= any(extra is Public or isinstance(extra, Public) for extra in extras)
            return marked(self._by_default(node), arguments[1:])
        if origin is tuple and not arguments and annotation is not typing.Tuple:  # noqa: UP006
            return ListOf(tuple, tuple, [], ANY.dump_as, fixed=True)
        if isinstance(origin, type):
            return LEAVES.get(origin) or self._of_class(origin, arguments)
        # Names are compared, since `typing_extensions` has its own objects.
        name = getattr(origin, "__name__", "")
        if name == "Literal":
            options = [option for option in arguments if option is not None]
            nodes: list[Node] = [Choice(options)] if options else []
            return _union([*nodes, NULL] if None in arguments else nodes)
        if name in _QUALIFIERS:
            return self.node(arguments[0])
        if origin is loaded("numpy.typing", "NDArray"):
            # From NumPy 2.5 this is a `type` alias. Its argument is a dtype, which has no node to bind.
            return self.node(origin.__value__[arguments])
        if hasattr(origin, "__value__"):
            outer = self._variables
            self._variables = dict(zip(origin.__type_params__, map(self.node, arguments), strict=False))
            node = self._of_alias(origin, _attribute(origin, "__value__"))
            self._variables = outer
            return node
        return self._of_special(annotation)

    def _of_class(self, cls: type, arguments: tuple[Any, ...]) -> Node:
        if cls in (Any, object, dataclasses.InitVar):
            return ANY
        if issubclass(cls, enum.Enum):
            return _member(cls)
        kind = kind_of(cls)
        if kind is None or not dataclasses.is_dataclass(cls):
            node = leaf_of(cls, arguments, self._owner, self._default)
            if node:
                return node
        if kind:
            return self._of_config_class(kind, arguments)
        node = self._of_container(cls, _arguments_of(cls, arguments))
        if node:
            return node
        parser = self._kind and self._kind.parser_of(types.GenericAlias(cls, arguments) if arguments else cls)
        if parser:
            return Parsed(cls, *parser)
        section = _section([_schema_for(cls)])
        is_signature = is_protocol(cls) and issubclass(cls, abc.Callable)  # type: ignore[arg-type]
        return _union([section, self._callable()]) if is_signature else section

    def _of_config_class(self, kind: Kind, arguments: tuple[Any, ...]) -> Section:
        schema = _schema_for(kind.cls, tuple(self._part(kind.cls, each) for each in arguments))
        if kind.shape == "object":
            section = _section([schema])
            parent = None if self._needs_instances else self._kind
            section.is_built_by_parent = parent is not None and parent.builds_nested(kind)
            return section
        from cfgutil._schema.nodes.tuples_and_dicts import DictSection, TupleSection

        if kind.shape == "tuple":
            return TupleSection([schema], _schema_for, ANY.dump_as)
        return DictSection(schema, _schema_for, ANY.dump_as, ANY.as_dict)

    def _callable(self) -> Node:
        return named_leaf(abc.Callable, (), self._owner, self._default)

    def _of_container(self, cls: type, arguments: tuple[Any, ...]) -> Node | None:
        if cls is tuple and arguments and arguments[-1] is not ...:
            return ListOf(tuple, tuple, list(map(self.node, arguments)), ANY.dump_as, fixed=True)
        make = list_maker(cls, self._default, self._factory)
        if make:
            return ListOf(cls, make, [self._part(cls, arguments[0]) if arguments else ANY], ANY.dump_as)
        if issubclass(cls, loaded("ml_collections", "ConfigDict")):
            return DictOf(cls, cls, ANY, BY_EXAMPLE, ANY.dump_as)
        if issubclass(cls, abc.Mapping):
            key, entry = arguments if len(arguments) == 2 else (Any, Any)
            return DictOf(cls, dict_maker(cls), self.node(key), self._part(cls, entry), ANY.dump_as)
        return None

    def _part(self, holder: type, annotation: object) -> Node:
        """pydantic constructs the sections in plain lists and dicts. Any other holder is given instances."""
        outer = self._needs_instances
        self._needs_instances |= holder not in (list, tuple, dict, abc.Sequence, abc.Mapping)
        node = self.node(annotation)
        self._needs_instances = outer
        return node

    def _of_union(self, annotations: abc.Sequence[object]) -> Node:
        array_like = members_of_array_like()
        if array_like and all(each in annotations for each in array_like):
            others = [each for each in annotations if each not in array_like]
            annotations = [abc.Sequence, bool, int, float, loaded("numpy", "ndarray"), *others]
        nodes = list(map(self.node, annotations))
        dtype = next((node for node in nodes if node.takes_str_first), None)
        if dtype:
            from cfgutil._schema.nodes.callables import Named

            if sum(isinstance(node, (type(dtype), Named)) for node in nodes) > 1:
                # This is a `DTypeLike`, whose other members are all ways to say the same dtype.
                nodes = [dtype, *(NULL for node in nodes if node.nullable)]
        return _union(nodes)

    def _by_default(self, node: Node) -> Node:
        """Where the annotation says nothing, let the default say how text is read."""
        default = self._default
        if node.only is not ANY and type(node.only) is not Unknown:
            return node
        cls = type(default) if is_config_object(default) else self._factory
        kind = kind_of(cls) if isinstance(cls, type) else None
        if kind and kind.shape == "object":
            return _union([self.node(cls), node.only or ANY])
        if type(default) in PLAIN or default is ABSENT:
            return node
        from cfgutil._schema.nodes.jax_types import node_of_default

        like = node_of_default(default)
        if like is None and callable(default):
            like = self._callable()
        return Like(like, ANY) if like else node


def _name_of(annotation: object) -> str:
    name = getattr(annotation, "__name__", "")
    return name if isinstance(name, str) else ""


def _arguments_of(cls: type, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """A container's arguments, which `class Sizes(list[int])` gives to its base."""
    if cls is collections.Counter and arguments:
        return arguments[0], int | float
    for base in () if arguments else getattr(cls, "__orig_bases__", ()):
        if isinstance(typing.get_origin(base), type) and issubclass(typing.get_origin(base), abc.Collection):
            return typing.get_args(base)
    return arguments


def _attribute(alias: object, name: str) -> object:
    try:
        return getattr(alias, name)
    except NameError as error:  # The value of a `type` statement is evaluated only now.
        return typing.Annotated[Any, Unresolved(error.name or str(alias), lambda: False)]
