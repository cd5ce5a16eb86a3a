"""Checked configs, flags and run logging for JAX/Flax trainers, from one dataclass.

Each name is imported on first use, so `import cfgutil` itself costs nothing.
`__init__.pyi` lists the same names for editors and type checkers.
"""

import sys as _sys
import time as _time

__version__ = "0.3.0"

_STARTED = _time.time() - _time.process_time()
"""About when the program began. A file that is older has not been edited since its import."""

if _sys.version_info < (3, 12):
    from cfgutil._support import exit_calls as _exit_calls

    _exit_calls.wrap()

_MODULES = {
    "_schema.compile": ("register_type",),
    "_schema.errors": ("ConfigError", "ConfigWarning", "Problem"),
    "_schema.markers": ("Incidental", "Public", "Renamed", "Secret"),
    "_schema.presets": ("register_presets",),
    "_schema.optional": ("get_maybe_optional_type",),
    "_config.load": ("dataclass_from_config", "load", "override"),
    "_config.update": ("dataclass_with_none", "update_dataclass"),
    "_config.configdict.convert": ("config_from_dataclass", "function_args_to_config"),
    "_config.builds": ("Builds",),
    "_config.export.diff": ("diff",),
    "_config.export.fingerprint": ("compute_hash", "fingerprint"),
    "_config.export.json_schema": ("json_schema",),
    "_config.export.save": ("explain", "save", "to_dict"),
    "_config.flags.to_args": ("to_args",),
    "_config.flags.define": ("DEFINE_dataclass", "flags_parser"),
    "_config.flags.parse": ("parse_args",),
    "_support.batches": ("pop_metadata",),
    "_console": ("format_metric", "is_float_printable", "log_metrics_to_console", "setup_logging"),
    "_run": ("Average", "Run", "SavedRun", "list_runs", "read_run"),
    "_run.run_directory": ("run_directory",),
    "_compare.frame": ("to_frame",),
    "_charts.plot": ("plot",),
    "_charts.report": ("report",),
}
_SUBMODULES = ("benchmark", "summary", "sweep", "testing", "trackers")
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = [*_HOMES]  # noqa: PLE0604


def __getattr__(name: str) -> object:
    if name in _SUBMODULES:
        return __import__(f"{__name__}.{name}", fromlist=["*"])
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(__import__(f"{__name__}.{_HOMES[name]}", fromlist=[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBMODULES])
