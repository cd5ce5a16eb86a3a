"""The parameters of a class, with those of a parent to whose `__init__` it passes `**kwargs`.

No signature says where `**kwargs` goes, or what the call to the parent gives already, so the source is read.
"""

from __future__ import annotations

import ast
import inspect
import types
from typing import Any, NamedTuple

from cfgutil._schema.signatures import signature_of

_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class _ParentCall(NamedTuple):
    parent: str
    """The class that the call names, or "" for `super()`."""

    positions: int
    names: set[object]
    """The parent's parameters that `__init__` sets or reads itself, so that their defaults may not hold."""


def signature_of_init(classes: tuple[type, ...], with_parents: bool = True) -> inspect.Signature:
    """The signature of the first `__init__` among `classes`, which are an MRO or the end of one."""
    cls, *parents = (each for each in classes if "__init__" in vars(each))
    init = vars(cls)["__init__"]
    if not inspect.isfunction(init):
        return inspect.Signature()
    signature = signature_of(types.MethodType(init, cls))
    own = list(signature.parameters.values())
    takes_keywords = with_parents and own and own[-1].kind is inspect.Parameter.VAR_KEYWORD
    call = _parent_call(inspect.unwrap(init), own[-1].name) if takes_keywords else None
    named = [each for each in classes if call and each.__name__ == call.parent and each is not cls]
    if call is None or (call.parent and not named):
        return signature
    of_parent = signature_of_init(named[0].__mro__ if named else tuple(parents)).parameters.values()
    inherited = [
        each.replace(kind=each.KEYWORD_ONLY)
        for position, each in enumerate(of_parent)
        if each.kind in _BY_NAME
        and (position >= call.positions or each.kind is each.KEYWORD_ONLY)
        and each.name not in {*call.names, *signature.parameters}
    ]
    return signature.replace(parameters=[*own[:-1], *inherited, own[-1]])


def _parent_call(init: Any, kwargs: str) -> _ParentCall | None:
    """None unless `kwargs` goes to one `__init__`, and every other use of it names a key."""
    try:
        source = inspect.getsource(init)
        nodes = list(ast.walk(ast.parse(f"if True:\n{source}" if source[0].isspace() else source)))
    except (OSError, SyntaxError):
        return _call_without_source(init.__code__)
    keys = [key for node in nodes for key in _key_used(node, kwargs)]
    calls = [node for node in nodes if isinstance(node, ast.Call) and _passes_on(node, kwargs)]
    uses = sum(isinstance(node, ast.Name) and node.id == kwargs for node in nodes)
    if len(calls) != 1 or uses != len(keys) + 1:
        return None
    [call] = calls
    receiver = ast.unparse(call.func).removesuffix(".__init__")
    parent = "" if receiver.startswith("super(") else receiver.rpartition(".")[2]
    positions = sum(not isinstance(each, ast.Starred) for each in call.args) - bool(parent)
    return _ParentCall(parent, positions, {*keys, *(keyword.arg for keyword in call.keywords)})


def _passes_on(call: ast.Call, kwargs: str) -> bool:
    spread = [ast.unparse(keyword.value) for keyword in call.keywords if keyword.arg is None]
    return spread == [kwargs] and ast.unparse(call.func).endswith(".__init__")


def _key_used(node: ast.AST, kwargs: str) -> list[object]:
    """The key in `kwargs["key"]`, `kwargs.pop("key")` and the like, or `"key" in kwargs`."""
    match node:
        case (
            ast.Subscript(ast.Name(name), ast.Constant(key))
            | ast.Call(ast.Attribute(ast.Name(name)), [ast.Constant(key), *_])
            | ast.Compare(ast.Constant(key), _, [ast.Name(name)])
        ) if name == kwargs:
            return [key]
    return []


def _call_without_source(code: types.CodeType) -> _ParentCall | None:
    """A class typed at a prompt has no source. The keywords that it writes are among its constants."""
    names = {name for each in code.co_consts for name in (each if isinstance(each, tuple) else [each])}
    return _ParentCall("", 0, names) if "__init__" in code.co_names else None
