"""Values that displace others. The last one wins, as always, but here that is seldom what was meant."""

from __future__ import annotations

from cfgutil._config.engine.report import Report
from cfgutil._schema.equality import same
from cfgutil._schema.given import DEFAULT, TAG, Given, Keys, Patch, Text
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.nodes.unions import Union


def note_overlap(node: Node, old: Given, new: Given, keys: Keys, report: Report) -> None:
    """`new` replaces `old`, which is of the same layer."""
    kind = new.origin.kind
    if kind == "flag" and _is_path(old) and _is_beside_a_section(node, new):
        report.warn(keys, f"is given whole, so {old.origin.name} has no effect; keep one", new.origin)
    if old.origin.is_reused or old.origin.name != new.origin.name or same(old.value, new.value):
        return
    if kind == "flag" and _is_one_item(node, old) and _is_one_item(node, new):
        flag = new.origin.name
        message = (
            f"is given more than once, and only the last counts; write {flag}=a,b, or add with {flag}+=b"
        )
        report.warn(keys, message, new.origin)
    # In Python, `{**settings, "optim.lr": 1}` is an ordinary way to change a value.
    elif kind == "file" or (kind in ("python", "script") and type(old.value) is Patch):
        first = f", first on line {old.origin.line}" if old.origin.line else ""
        report.warn(keys, f"is set twice{first}, and only the last counts; keep one", new.origin)


def note_displaced(node: Node, whole: Given, change: Given, keys: Keys, report: Report) -> None:
    """`change` makes a section of a field, such as a `float | Schedule`, that was given `whole`."""
    if _is_path(change) and _is_beside_a_section(node, whole):
        message = "is dropped, since a later path makes a section of it; give the value in that section"
        report.warn(keys, message, whole.origin)


def _is_path(given: Given) -> bool:
    """A tag names a class on purpose, and so does a mapping."""
    return isinstance(given.value, Patch) and TAG not in given.value


def _is_beside_a_section(node: Node, given: Given) -> bool:
    """Whether a source gave a plain value for a union that also has a section."""
    value = given.value
    if not (isinstance(node, Union) and node.as_section and isinstance(value, (str, int, float))):
        return False
    return given.origin is not DEFAULT and not (isinstance(value, str) and node.means_none(value))


def _is_one_item(node: Node, given: Given) -> bool:
    """absl's and argparse's lists collect the items of a repeated flag."""
    is_list = node.only is not None and node.only.takes_list and not node.only.takes_dict
    if not is_list or not isinstance(given, Text) or given.value in ("", "None"):
        return False
    return not any(mark in given.value for mark in ",([{")
