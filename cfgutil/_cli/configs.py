"""`cfgutil check` and `cfgutil schema`."""

import warnings

import cfgutil
from cfgutil._cli.classes import find_class
from cfgutil._cli.errors import check_source_exists, describe, print_error, users_code
from cfgutil._cli.output import as_json
from cfgutil._support.text import printable


def check(class_name: str, files: list[str], strict: bool) -> int:
    cls = find_class(class_name)
    verdicts = [_is_valid(cls, file, strict) for file in files]
    return 0 if all(verdicts) else 1


def _is_valid(cls: type, file: str, strict: bool) -> bool:
    try:
        check_source_exists(cls, file)
        with users_code(f"loading {file}", passing=(cfgutil.ConfigError, OSError, ModuleNotFoundError)):
            count = _count_warnings(cls, file)
    except cfgutil.ConfigError as error:
        print(f"{printable(file)}: {error}")
        return False
    except (ValueError, OSError, ModuleNotFoundError) as error:
        print_error(describe(error))
        return False
    is_valid = not (strict and count)
    verdict = "ok" if is_valid else f"{count} warning{'s' * (count > 1)}, which --strict refuses"
    print(f"{printable(file)}: {verdict}")
    return is_valid


def _count_warnings(cls: type, file: str) -> int:
    """Load the file, and show every warning, though an earlier file may have had the same."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", cfgutil.ConfigWarning)
        cfgutil.load(cls, file)
    for each in caught:
        warnings.showwarning(each.message, each.category, each.filename, each.lineno)
    return sum(issubclass(each.category, cfgutil.ConfigWarning) for each in caught)


def schema(class_name: str) -> int:
    cls = find_class(class_name)
    with users_code(f"reading the defaults of {class_name}", passing=(cfgutil.ConfigError,)):
        described = cfgutil.json_schema(cls)
    print(as_json(described), end="")
    return 0
