"""The program's script, and how much of it another process gets by importing it."""

import ast
import functools
import os
import sys
from pathlib import Path


def main_script() -> str | None:
    """The file that another process can run to get what `__main__` defines. A notebook has none."""
    path = getattr(sys.modules["__main__"], "__file__", None)
    # As in multiprocessing, the `__main__.py` of a package is never run again: it usually has no guard.
    is_script = path is not None and os.path.isfile(path) and os.path.basename(path) != "__main__.py"
    return os.path.abspath(str(path)) if is_script else None


def has_guard(script: str) -> bool:
    return bool(_guards(script))


def is_under_guard(name: str) -> bool:
    """Whether the script defines that function or class under `if __name__ == "__main__":`."""
    script = main_script()
    parts = (node for guard in (_guards(script) if script else ()) for node in ast.walk(guard))
    return any(isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name for node in parts)


@functools.cache
def _guards(script: str) -> list[ast.If]:
    try:
        tree = ast.parse(Path(script).read_bytes())
    except (SyntaxError, ValueError):  # It is bytecode, or in the middle of an edit.
        return []
    conditions = (node for node in tree.body if isinstance(node, ast.If))
    return [
        node
        for node in conditions
        if all(word in ast.unparse(node.test) for word in ("__name__", "__main__"))
    ]
