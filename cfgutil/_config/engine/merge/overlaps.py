"""One source that sets a value twice. The last one wins, as always, but that is seldom what was meant."""

from __future__ import annotations

from cfgutil._config.engine.report import Report
from cfgutil._schema.equality import same
from cfgutil._schema.given import Given, Keys, Patch, Text
from cfgutil._schema.nodes.node import Node


def note_overlap(node: Node, old: Given, new: Given, keys: Keys, report: Report) -> None:
    """`new` replaces `old`, which is of the same layer."""
    kind = new.origin.kind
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


def _is_one_item(node: Node, given: Given) -> bool:
    """absl's and argparse's lists collect the items of a repeated flag."""
    is_list = node.only is not None and node.only.takes_list and not node.only.takes_dict
    if not is_list or not isinstance(given, Text) or given.value in ("", "None"):
        return False
    return not any(mark in given.value for mark in ",([{")
