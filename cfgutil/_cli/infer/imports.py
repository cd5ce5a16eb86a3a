"""The imports of the module that `infer` writes."""

from collections.abc import Collection

from cfgutil._cli.infer.leaves import Name

_SHORT_NAMES = {"numpy": "np", "jax.numpy": "jnp"}


class Imports:
    """What the module imports, and how a class's body spells it, where a field may hide a name."""

    def __init__(self, classes: Collection[str]) -> None:
        self.hidden: Collection[str] = ()
        """The fields of the class that is being written."""

        self.bound: dict[str, set[Name]] = {}
        """What each name of the module stands for. A whole module has no `name`."""

        self._classes = classes

    def short(self, name: Name) -> str:
        """As in `from pathlib import Path`."""
        first, dot, rest = name.name.partition(".")
        if name.module == "builtins":
            return name.name if self._is_free(first) else self.dotted(name)
        if name.module in ("datetime", "jax", "torch") or not self._bind(first, Name(name.module, first)):
            return self.dotted(name)
        return first + dot + rest

    def dotted(self, name: Name) -> str:
        """As in `import jax.nn`."""
        module = Name(name.module, "")
        spelling = _SHORT_NAMES.get(name.module, name.module)
        while not self._bind(spelling.partition(".")[0], module):
            spelling = f"{spelling.replace('.', '_')}_"
        return f"{spelling}.{name.name}"

    def _is_free(self, name: str) -> bool:
        return name not in self.hidden and name not in self._classes and name not in self.bound

    def _bind(self, name: str, meaning: Name) -> bool:
        known = self.bound.get(name, set())
        is_package = not meaning.name and all(not each.name and _package(each) == name for each in known)
        is_same = known == {meaning} or (is_package and _package(meaning) == name)
        if name in self.hidden or name in self._classes or (known and not is_same):
            return False
        self.bound[name] = known | {meaning}
        return True

    def statements(self) -> list[str]:
        return sorted(_statement(name, each) for name, meanings in self.bound.items() for each in meanings)


def _statement(name: str, meaning: Name) -> str:
    if meaning.name:
        return f"from {meaning.module} import {name}"
    return f"import {meaning.module}" if name == _package(meaning) else f"import {meaning.module} as {name}"


def _package(name: Name) -> str:
    return name.module.partition(".")[0]
