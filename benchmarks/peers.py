"""The workload in other forms: as the peers need it, and in each style of default."""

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


def module_of(name, source):
    module = sys.modules[name] = types.ModuleType(name)
    exec(source, vars(module))
    return module


@functools.cache
def workload_without_literals():
    return module_of("plain_workload", source_without_literals())


def sources_by_style():
    """The workload with each way to write a section's default. An instance as a default must be frozen."""
    source = Path(workload.__file__).read_text(encoding="utf-8")
    section = r"field\(default_factory=([A-Z]\w*)\)"
    frozen = source.replace("@dataclass\n", "@dataclass(frozen=True)\n")
    return {
        "default_factory=X": source,
        "= X(), frozen": re.sub(section, r"\1()", frozen),
        "a lambda": re.sub(section, r"field(default_factory=lambda: \1())", source),
    }


@functools.cache
def workloads_by_style():
    sources = enumerate(sources_by_style().items())
    return {style: module_of(f"workload{number}", source) for number, (style, source) in sources}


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
