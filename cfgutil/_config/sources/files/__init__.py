"""Config files: YAML, JSON and TOML, which are data, and `get_config()` files, which are Python."""

from cfgutil._config.sources.files.bases import read_plain, read_record

__all__ = ["read_plain", "read_record"]
