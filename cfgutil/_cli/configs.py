"""`cfgutil check` and `cfgutil schema`."""

import cfgutil
from cfgutil._cli.classes import find_class
from cfgutil._cli.errors import check_config_exists, describe, print_error, users_code
from cfgutil._cli.output import print_json
from cfgutil._support.text import printable


def check(class_name: str, files: list[str]) -> int:
    cls = find_class(class_name)
    verdicts = [_is_valid(cls, file) for file in files]
    return 0 if all(verdicts) else 1


def _is_valid(cls: type, file: str) -> bool:
    try:
        check_config_exists(file)
        with users_code(f"loading {file}", passing=(cfgutil.ConfigError, OSError, ModuleNotFoundError)):
            cfgutil.load(cls, file)
    except cfgutil.ConfigError as error:
        print(f"{printable(file)}: {error}")
        return False
    except (ValueError, OSError, ModuleNotFoundError) as error:
        print_error(describe(error))
        return False
    print(f"{printable(file)}: ok")
    return True


def schema(class_name: str) -> int:
    cls = find_class(class_name)
    with users_code(f"reading the defaults of {class_name}", passing=(cfgutil.ConfigError,)):
        described = cfgutil.json_schema(cls)
    print_json(described)
    return 0
