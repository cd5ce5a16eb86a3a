"""The workload in the forms that the peers need."""

import functools
import itertools
import re
import sys
import types
from pathlib import Path

from benchmarks import workload


def source_without_literals():
    """OmegaConf and Hydra refuse `Literal`, so they get `str` there, and have that much less to check."""
    return re.sub(r"Literal\[.*?\]", "str", Path(workload.__file__).read_text(encoding="utf-8"))


@functools.cache
def workload_without_literals():
    module = sys.modules["plain_workload"] = types.ModuleType("plain_workload")
    exec(source_without_literals(), vars(module))
    return module


def nested(point):
    """Dotted keys as nested dicts."""
    tree = {}
    for path, value in point.items():
        *sections, key = path.split(".")
        *_, section = itertools.accumulate(
            sections, lambda node, name: node.setdefault(name, {}), initial=tree
        )
        section[key] = value
    return tree
