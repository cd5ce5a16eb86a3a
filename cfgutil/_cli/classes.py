"""Finding the class that `package.module:Class` or `path/to/file.py:Class` names."""

import importlib
import importlib.util
import inspect
import pkgutil
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from cfgutil._cli.errors import check_exists, users_code
from cfgutil._schema.classes import is_config_class
from cfgutil._support.local_paths import is_url
from cfgutil._support.text import did_you_mean


def find_class(address: str) -> type:
    where, _, name = address.rpartition(":")
    if not where or not name:
        raise ValueError(f"name a class as package.module:Class or path/to/file.py:Class; got {address}")
    found: Any = _import(where)
    for part in name.split("."):
        if not hasattr(found, part):
            classes = [key for key, _ in inspect.getmembers_static(found, is_config_class)]
            hint = did_you_mean(part, classes)
            if classes and not hint:
                hint = f"; it has {', '.join(classes)}"
            raise ValueError(f"{where} has no class {name}{hint}")
        found = getattr(found, part)
    if not is_config_class(found):
        raise ValueError(f"{address} is not a dataclass")
    return found  # type: ignore[no-any-return]


def _import(where: str) -> ModuleType:
    if is_url(where):
        raise ValueError(f"a class is imported, so its file must be local; got {where}")
    is_file = where.endswith(".py") or "/" in where
    if is_file:
        check_exists(where, "file")
    # `python -m cfgutil` looks in the working directory, so the console script does too.
    sys.path.insert(0, str(Path.cwd()))
    try:
        with users_code(f"importing {where}"):
            return (
                _import_file(Path(where).expanduser().resolve())
                if is_file
                else importlib.import_module(where)
            )
    except ValueError as error:
        missing = error.__cause__.name if isinstance(error.__cause__, ModuleNotFoundError) else None
        if not is_file and missing and f"{where}.".startswith(f"{missing}."):
            hint = did_you_mean(missing, _modules_beside(missing))
            raise ValueError(f"there is no module {missing}{hint}") from None
        raise


def _import_file(path: Path) -> ModuleType:
    """Import a file under the name that its own package uses for it, so that no class is defined twice."""
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    sys.path.insert(0, str(root))
    name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    if _origin(name) == str(path):
        return importlib.import_module(name)
    # Another module has that name, such as `types`, or it cannot be imported, such as `train.v2`.
    spec = importlib.util.spec_from_file_location("_cfgutil_user_module", path)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a Python file")
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return module


def _origin(name: str) -> str | None:
    try:
        spec = importlib.util.find_spec(name)
    except ModuleNotFoundError:
        return None
    return spec.origin if spec else None


def _modules_beside(name: str) -> list[str]:
    package = name.rpartition(".")[0]
    if not package:
        return [module.name for module in pkgutil.iter_modules()]
    folders = getattr(sys.modules.get(package), "__path__", [])
    return [module.name for module in pkgutil.iter_modules(folders, f"{package}.")]
