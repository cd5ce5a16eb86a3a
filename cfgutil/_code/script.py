"""A script's source, cut up by name: which statements give a name its value, and which names those use."""

import ast
import collections
import copy
from collections.abc import Iterable, Iterator
from typing import Any

from cfgutil._support.python_source import Function, digest_of, parse, spelling

Bindings = dict[str, list[ast.AST]]

_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_COMPREHENSIONS = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_BLOCKS = ast.stmt | ast.excepthandler | ast.match_case
# A call such as `LAYERS.append(64)` or `jax.config.update(...)` changes an object, and `log.info` does not.
_CHANGING = ("add", "append", "extend", "fit", "insert", "load", "pop", "register", "seed", "set", "update")


class Script:
    def __init__(self, source: bytes) -> None:
        self.tree = parse(source)
        self._bindings = _bindings(self.tree)
        self.rebound = {name for name, nodes in self._bindings.items() if _is_rebound(name, nodes)}
        """The names whose statements leave open which value they have at a given moment."""
        for function in ast.walk(self.tree):
            for name in _declared(function, ast.Global):
                self._bindings[name] += _bindings(function)[name]

    def nodes(self, name: str, *, without_fields: bool = False) -> list[ast.AST]:
        """What sets or changes the global `name`, with the conditions and loops around it."""
        nodes = self._bindings.get(name, [])
        return list(map(_without_fields, nodes)) if without_fields else nodes

    def surroundings(self, definition: Function, variable: str) -> tuple[list[ast.AST], bool]:
        """What the functions around `definition` do to set `variable`, and if that takes an argument."""
        scopes = [node for node in ast.walk(self.tree) if _encloses(node, definition)]
        nodes: list[ast.AST] = []
        takes_argument = False
        names = [variable]
        for name in names:
            for scope in scopes:
                own = _bindings(scope)[name]
                nodes += own
                takes_argument |= name in _parameters(scope) or _is_of_loop(name, own)
                names += sorted(used_names(own).difference(names))
        return nodes, takes_argument


def digest_of_nodes(nodes: Iterable[ast.AST]) -> str:
    return digest_of("\n".join(spelling([node]) for node in nodes))


def used_names(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that `nodes` take from the scope around them."""
    return set().union(*map(_used_by, nodes))


def attributes_read(definition: Function, name: str) -> list[str] | None:
    """The attributes of `name` that the function reads, or None if it uses the object itself."""
    nodes = list(ast.walk(definition))
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
    attributes = [node.attr for node in nodes if isinstance(node, ast.Attribute) and node.value in uses]
    return sorted(set(attributes)) if len(attributes) == len(uses) else None


def _used_by(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, Function):
        body: list[Any] = node.body if isinstance(node.body, list) else [node.body]
        own = {name for part in body for name in _assigned(part)} | _parameters(node)
        own -= _declared(node, ast.Global) | _declared(node, ast.Nonlocal)
        return used_names(body) - own | used_names(child for child in children if child not in body)
    if isinstance(node, _COMPREHENSIONS):
        own = {name for loop in node.generators for name in _assigned(loop.target)}
        return used_names(children) - own | _used_by(node.generators[0].iter)
    return used_names(children)


def _bindings(scope: ast.AST) -> Bindings:
    found: Bindings = collections.defaultdict(list)
    for around, part in _parts(scope, []):
        for name in {*_assigned(part), *_changed(part)}:
            found[name] += [*around, _only(name, part)]
    return found


def _parts(block: ast.AST, around: list[ast.AST]) -> Iterator[tuple[list[ast.AST], ast.AST]]:
    """Each simple statement, and each head of a compound one, with the heads that stand over it."""
    for statement in ast.iter_child_nodes(block):
        if not isinstance(statement, _BLOCKS):
            continue
        head = _head(statement)
        yield around, head
        if head is not statement:
            is_guard = "__name__" in _used_by(head)
            yield from _parts(statement, around if is_guard else [*around, head])


def _head(statement: Any) -> Any:
    """A compound statement without its blocks. Any other is its own head."""
    blocks = [
        name for name in ("body", "orelse", "finalbody", "handlers", "cases") if name in vars(statement)
    ]
    if isinstance(statement, _DEFINITIONS) or not blocks:
        return statement
    head = copy.copy(statement)
    vars(head).update(dict.fromkeys(blocks, []))  # noqa: RUF024
    return head


def _assigned(node: ast.AST) -> Iterator[str]:
    """The names that `node` binds in the scope that it stands in."""
    if isinstance(node, _DEFINITIONS):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, ast.Lambda | _COMPREHENSIONS):
        for child in ast.iter_child_nodes(node):
            yield from _assigned(child)


def _changed(statement: ast.AST) -> Iterator[str]:
    """The names whose objects `statement` changes, as `a.b[0] = 1` does."""
    targets: list[ast.expr] = []
    match statement:
        case ast.Assign():
            targets = statement.targets
        case ast.AugAssign(target):
            targets = [target]
        case ast.Expr(ast.Call(ast.Attribute(target, method))) if method.startswith(_CHANGING):
            targets = [target]
        case ast.FunctionDef():
            calls = (getattr(each, "func", each) for each in statement.decorator_list)
            targets = [call for call in calls if getattr(call, "attr", "").startswith(("def", "register"))]
    return (root.id for root in map(_root_of, targets) if isinstance(root, ast.Name))


def _root_of(target: ast.expr) -> ast.expr:
    return _root_of(target.value) if isinstance(target, ast.Attribute | ast.Subscript) else target


def _only(name: str, part: ast.AST) -> ast.AST:
    """What else an import brings is no concern of `name`."""
    if not isinstance(part, ast.Import | ast.ImportFrom):
        return part
    own = copy.copy(part)
    own.names = [alias for alias in part.names if name in _assigned(alias)]
    return own


def _without_fields(node: ast.AST) -> ast.AST:
    if not isinstance(node, ast.ClassDef):
        return node
    bare = copy.copy(node)
    bare.body = [
        part for part in node.body if not isinstance(part, ast.AnnAssign) or _is_class_variable(part)
    ]
    return bare


def _is_class_variable(field: ast.AnnAssign) -> bool:
    return "ClassVar" in ast.unparse(field.annotation)


def _is_rebound(name: str, nodes: list[ast.AST]) -> bool:
    return sum(name in _assigned(node) for node in nodes) > 1 or _is_of_loop(name, nodes)


def _is_of_loop(name: str, nodes: list[ast.AST]) -> bool:
    return any(isinstance(node, ast.For) and name in _assigned(node.target) for node in nodes)


def _parameters(function: Any) -> set[str]:
    return {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}


def _declared(function: ast.AST, kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    parts = _parts(function, []) if isinstance(function, Function) else ()
    return {name for _, part in parts if isinstance(part, kind) for name in part.names}


def _encloses(node: ast.AST, definition: Function) -> bool:
    return isinstance(node, Function) and node is not definition and definition in ast.walk(node)
