"""The names that `__init__.py` loads on first use, for editors and type checkers."""

from cfgutil import benchmark as benchmark
from cfgutil import summary as summary
from cfgutil import sweep as sweep
from cfgutil import testing as testing
from cfgutil import trackers as trackers
from cfgutil._charts.plot import plot as plot
from cfgutil._charts.report import report as report
from cfgutil._compare.frame import to_frame as to_frame
from cfgutil._config.builds import Builds as Builds
from cfgutil._config.configdict.convert import config_from_dataclass as config_from_dataclass
from cfgutil._config.configdict.convert import function_args_to_config as function_args_to_config
from cfgutil._config.export.diff import diff as diff
from cfgutil._config.export.fingerprint import compute_hash as compute_hash
from cfgutil._config.export.fingerprint import fingerprint as fingerprint
from cfgutil._config.export.json_schema import json_schema as json_schema
from cfgutil._config.export.save import explain as explain
from cfgutil._config.export.save import save as save
from cfgutil._config.export.save import to_dict as to_dict
from cfgutil._config.flags.define import DEFINE_dataclass as DEFINE_dataclass
from cfgutil._config.flags.define import flags_parser as flags_parser
from cfgutil._config.flags.parse import parse_args as parse_args
from cfgutil._config.flags.to_args import to_args as to_args
from cfgutil._config.load import dataclass_from_config as dataclass_from_config
from cfgutil._config.load import load as load
from cfgutil._config.load import override as override
from cfgutil._config.update import dataclass_with_none as dataclass_with_none
from cfgutil._config.update import update_dataclass as update_dataclass
from cfgutil._console import format_metric as format_metric
from cfgutil._console import is_float_printable as is_float_printable
from cfgutil._console import log_metrics_to_console as log_metrics_to_console
from cfgutil._console import setup_logging as setup_logging
from cfgutil._run import Average as Average
from cfgutil._run import Run as Run
from cfgutil._run import SavedRun as SavedRun
from cfgutil._run import list_runs as list_runs
from cfgutil._run import read_run as read_run
from cfgutil._run.run_directory import run_directory as run_directory
from cfgutil._schema.compile import register_type as register_type
from cfgutil._schema.errors import ConfigError as ConfigError
from cfgutil._schema.errors import ConfigWarning as ConfigWarning
from cfgutil._schema.errors import Problem as Problem
from cfgutil._schema.markers import Incidental as Incidental
from cfgutil._schema.markers import Public as Public
from cfgutil._schema.markers import Renamed as Renamed
from cfgutil._schema.markers import Secret as Secret
from cfgutil._schema.optional import get_maybe_optional_type as get_maybe_optional_type
from cfgutil._schema.presets import register_presets as register_presets
from cfgutil._support.batches import pop_metadata as pop_metadata

__version__: str
_STARTED: float
