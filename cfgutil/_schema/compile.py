"""From annotations to nodes. This is the only place that reads them, and it reads each once."""

from __future__ import annotations

import collections
import dataclasses
import enum
import functools
import inspect
import types
import typing
from collections import abc
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from cfgutil._schema.anything import Anything, Like
from cfgutil._schema.containers import Entries, Items
from cfgutil._schema.fields import Field, Schema
from cfgutil._schema.foreign import is_dtype, is_linen_module
from cfgutil._schema.given import ABSENT
from cfgutil._schema.names import package_of
from cfgutil._schema.node import Node
from cfgutil._schema.objects import DType, Named, Spec
from cfgutil._schema.problems import WrongKind
from cfgutil._schema.scalars import Bool, Choice, FilePath, Float, Int, Member, Null, Registered, Str
from cfgutil._schema.sections import Section, is_protocol
from cfgutil._schema.unions import Union
from cfgutil._schema.values import is_instance
from cfgutil._support.extras import loaded

T = TypeVar("T")

_NULL = Null()
_LEAVES: dict[Any, Node] = {bool: Bool(), int: Int(), float: Float(), str: Str(), type(None): _NULL}
_SCHEMAS: dict[Any, Schema] = {}
_NODES: dict[Any, Node] = {}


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
    _LEAVES[cls] = Registered(cls, parse, dump)
    _SCHEMAS.clear()
    _NODES.clear()


def node_for(hint: Any) -> Node:
    """The node of a class, or of an alias such as `Box[int]`."""
    if hint not in _NODES:
        _NODES[hint] = _Compiler(None, {}).node(hint)
    return _NODES[hint]


def node_of_parameter(function: Any, hint: Any, default: Any) -> Node:
    return _Compiler(function, {}, default).field_node(hint)


def root_of(config: Any) -> Section:
    """The node of a whole config, given its class or an instance."""
    hint = type(config) if is_instance(config) else config
    cls = hint if isinstance(hint, type) else typing.get_origin(hint) or hint
    node = node_for(hint) if isinstance(cls, type) else None
    if not isinstance(node, Section) or not (node.sole or node.variants()):
        what = f"the class {cls.__name__}" if isinstance(cls, type) else f"a {type(cls).__name__}"
        raise WrongKind(f"expected a dataclass, got {what}; decorate the config's class with @dataclass")
    return node


ANY = Anything(node_for)
_member = functools.cache(Member)


@functools.lru_cache(maxsize=256)
def _union_of(*members: Node) -> Union:
    return Union(members, ANY.dump_as)


def _schema_for(cls: type, arguments: tuple[Node, ...] = ()) -> Schema:
    key = (cls, *map(_identity, arguments))
    if key not in _SCHEMAS:
        _SCHEMAS[key] = Schema(cls, lambda: _fields(cls, arguments))
    return _SCHEMAS[key]


def _identity(node: Node) -> object:
    """Equal for two compilations of one class, so that a recursive generic class is compiled once."""
    return tuple(node.roots) if isinstance(node, Section) else node


def _fields(cls: type, arguments: tuple[Node, ...]) -> Iterator[Field]:
    stored = {field.name for field in dataclasses.fields(cls)}
    skipped = ("parent", "name") if is_linen_module(cls) else ()
    bindings = _bindings(cls, arguments)
    for name, declared in cls.__dataclass_fields__.items():  # type: ignore[attr-defined]
        # What `fields` leaves out is a ClassVar, or an InitVar, which `__init__` takes.
        is_argument = declared.init if name in stored else name in inspect.signature(cls).parameters
        if is_argument and name not in skipped:
            owner = _declaring_class(cls, declared)
            default = ABSENT if declared.default is dataclasses.MISSING else declared.default
            compiler = _Compiler(owner, bindings.get(owner, {}), default, declared.default_factory)
            yield Field(declared, compiler.field_node(declared.type), name in stored)


def _declaring_class(cls: type, field: dataclasses.Field[Any]) -> type:
    """Subclasses share the `Field` objects that they inherit, so the furthest base with it declared it."""
    for base in reversed(cls.__mro__[1:-1]):
        if vars(base).get("__dataclass_fields__", {}).get(field.name) is field:
            return base
    return cls


def _bindings(cls: type, arguments: tuple[Node, ...]) -> dict[type, dict[Any, Node]]:
    """What the type variables stand for, in `cls` and in each of its generic bases."""
    own = dict(zip(getattr(cls, "__parameters__", ()), arguments, strict=False))
    bindings = {cls: own}
    for base in vars(cls).get("__orig_bases__", cls.__bases__):
        origin = typing.get_origin(base) or base
        if dataclasses.is_dataclass(origin) and isinstance(origin, type):
            bindings |= _bindings(origin, tuple(map(_Compiler(cls, own).node, typing.get_args(base))))
    return bindings


class _Compiler:
    """Compiles one annotation, which `owner` declared with this default."""

    def __init__(
        self, owner: Any, variables: Mapping[Any, Node], default: Any = ABSENT, factory: Any = None
    ) -> None:
        self._owner, self._variables, self._default, self._factory = owner, variables, default, factory
        self._open: list[Any] = []

    def field_node(self, hint: Any) -> Node:
        node = self._by_default(self.node(hint))
        return self._union([node, _NULL]) if self._default is None and not node.nullable else node

    def node(self, hint: Any) -> Node:
        if isinstance(hint, type):
            return _LEAVES.get(hint) or self._of_class(hint, ())
        if hint is None:
            return _NULL
        if (origin := typing.get_origin(hint)) is not None:
            return self._of_generic(hint, origin, typing.get_args(hint))
        if isinstance(hint, TypeVar):
            allowed = hint.__constraints__ or [hint.__bound__ or Any]
            return self._variables.get(hint) or self._of_union(allowed)
        if isinstance(hint, (str, typing.ForwardRef)):
            from cfgutil._schema.hints import Scope

            text = hint if isinstance(hint, str) else hint.__forward_arg__
            return self._unless_open(text, Scope(self._owner).evaluate(text))
        for attribute in ("type", "__supertype__", "__value__"):  # InitVar, NewType and `type X = ...`.
            if hasattr(type(hint), attribute) or attribute in getattr(hint, "__dict__", ()):
                return self._unless_open(hint, _attribute(hint, attribute))
        return ANY

    def _unless_open(self, alias: Any, hint: Any) -> Node:
        """An alias that refers to itself is `Any` from there on."""
        if alias in self._open:
            return ANY
        self._open.append(alias)
        node = self.node(hint)
        self._open.pop()
        return node

    def _of_generic(self, hint: Any, origin: Any, arguments: tuple[Any, ...]) -> Node:
        if origin is typing.Annotated:
            from cfgutil._schema.markers import marked

            return marked(self._by_default(self.node(arguments[0])), arguments[1:])
        if origin is typing.Union or origin is types.UnionType:
            return self._of_union(arguments)
        if getattr(origin, "__name__", "") == "Literal" or origin is typing.Literal:
            options = [option for option in arguments if option is not None]
            return self._union([Choice(options)] * bool(options) + [_NULL] * (None in arguments))
        if origin is typing.Final:
            return self.node(arguments[0])
        if hasattr(origin, "__value__"):
            variables = dict(zip(origin.__type_params__, map(self.node, arguments), strict=False))
            return self._with(variables)._unless_open(origin, _attribute(origin, "__value__"))
        if origin is tuple and hint in (tuple[()], typing.Tuple[()]):  # noqa: UP006
            return Items(tuple, tuple, [], True, ANY.dump_as)
        return (_LEAVES.get(origin) or self._of_class(origin, arguments)) if isinstance(origin, type) else ANY

    def _with(self, variables: Mapping[Any, Node]) -> _Compiler:
        compiler = _Compiler(self._owner, variables, self._default, self._factory)
        compiler._open = self._open
        return compiler

    def _of_class(self, cls: type, arguments: tuple[Any, ...]) -> Node:
        if cls in (Any, object, dataclasses.InitVar):
            return ANY
        if issubclass(cls, enum.Enum):
            return _member(cls)
        if not dataclasses.is_dataclass(cls):
            if node := self._of_leaf(cls, arguments) or self._of_container(cls, arguments):
                return node
            arguments = ()
        section = Section([_schema_for(cls, tuple(map(self.node, arguments)))], _schema_for, ANY.dump_as)
        is_signature = is_protocol(cls) and issubclass(cls, abc.Callable)  # type: ignore[arg-type]
        return self._union([section, self._named(abc.Callable, ())]) if is_signature else section

    def _of_leaf(self, cls: Any, arguments: tuple[Any, ...]) -> Node | None:
        for base in cls.__mro__:
            if isinstance(_LEAVES.get(base), Registered):
                return _LEAVES[base]
        if hasattr(cls, "__fspath__"):
            return FilePath(cls)
        if issubclass(cls, tuple(loaded("datetime", name) for name in ("date", "time", "timedelta"))):
            from cfgutil._schema.times import Duration, Moment

            return Moment(cls) if hasattr(cls, "isoformat") else Duration()
        if issubclass(cls, loaded("torch", "dtype")):
            return DType(loaded("torch", "float32"))
        if issubclass(cls, loaded("numpy", "dtype")):
            return DType(self._default)
        if issubclass(cls, loaded("jax.sharding", "PartitionSpec")):
            return Spec(cls)
        if cls is abc.Callable or cls is type:
            return self._named(cls, arguments)
        return None

    def _named(self, cls: Any, arguments: tuple[Any, ...]) -> Node:
        """A name may be of the package of the config's class, of the default, or of the declared base."""
        if cls is type and is_dtype(self._default):
            return DType(self._default)
        bases = [
            base for base in arguments if cls is type and isinstance(base, type) and base not in (Any, object)
        ]
        homes = [self._owner, *bases, *filter(callable, [self._default])]
        return Named(map(package_of, homes), next(iter(bases), object) if cls is type else None)

    def _of_container(self, cls: type, arguments: tuple[Any, ...]) -> Node | None:
        if issubclass(cls, (abc.Mapping, loaded("ml_collections", "ConfigDict"))):
            key, member = arguments if len(arguments) == 2 else (Any, Any)
            return Entries(_mapping_maker(cls), self.node(key), self.node(member), ANY.dump_as)
        if issubclass(cls, tuple) and hasattr(cls, "_fields"):
            hints = [getattr(cls, "__annotations__", {}).get(name, Any) for name in cls._fields]
            members = [self._unless_open(cls, hint) for hint in hints]
            return Items(cls, lambda items: cls(*items), members, True, ANY.dump_as)
        if cls is tuple and arguments and arguments[-1] is not ...:
            return Items(tuple, tuple, list(map(self.node, arguments)), True, ANY.dump_as)
        if make := self._list_maker(cls):
            return Items(cls, make, [self.node(arguments[0]) if arguments else ANY], False, ANY.dump_as)
        return None

    def _list_maker(self, cls: type) -> type | None:
        if cls in (list, tuple, set, frozenset, collections.deque):
            return cls
        if cls in (abc.Set, abc.MutableSet):
            return frozenset if isinstance(self._default, frozenset) else set
        if cls in (abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable):
            return tuple if isinstance(self._default, tuple) or self._factory is tuple else list
        return None

    def _of_union(self, hints: abc.Sequence[Any]) -> Node:
        nodes = list(map(self.node, hints))
        dtypes = [node for node in nodes if isinstance(node, DType)]
        if dtypes and sum(isinstance(node, (DType, Named)) for node in nodes) > 1:
            # This is a `DTypeLike`, whose other members are all ways to say the same dtype.
            nodes = [dtypes[0], *(_NULL for node in nodes if node.nullable)]
        return self._union(nodes)

    def _union(self, nodes: list[Node]) -> Node:
        members: list[Node] = []
        for node in nodes:
            is_marked = node.bounds or node.secret or node.old_names
            members += node.members if isinstance(node, Union) and not is_marked else (node,)
        sections = [member for member in members if isinstance(member, Section)]
        if len(sections) > 1:
            roots = list(dict.fromkeys(root for section in sections for root in section.roots))
            joined = Section(roots, _schema_for, ANY.dump_as)
            joined.secret = any(section.secret for section in sections)
            members = [joined, *(member for member in members if member not in sections)]
        members = list(dict.fromkeys(members))
        return members[0] if len(members) == 1 else _union_of(*members)

    def _by_default(self, node: Node) -> Node:
        """Where the annotation says nothing, let the default say how text is read."""
        default = self._default
        if node is not ANY and not (isinstance(node, Union) and node.members == (ANY, _NULL)):
            return node
        if is_dtype(default):
            return Like(DType(default), ANY)
        if isinstance(default, loaded("jax.sharding", "PartitionSpec")):
            return Like(Spec(type(default)), ANY)
        cls = type(default) if is_instance(default) else self._factory
        if isinstance(cls, type) and dataclasses.is_dataclass(cls):
            return self._union([self.node(cls), ANY])
        return Like(self._named(abc.Callable, ()), ANY) if callable(default) else node


def _attribute(alias: Any, name: str) -> Any:
    try:
        return getattr(alias, name)
    except NameError:  # The value of a `type` statement is evaluated only now.
        return Any


def _mapping_maker(cls: type) -> Callable[[dict[Any, Any]], Any]:
    if cls is collections.defaultdict:
        return lambda entries: collections.defaultdict(None, entries)
    return dict if inspect.isabstract(cls) or typing.is_typeddict(cls) else cls
