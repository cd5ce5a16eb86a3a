"""The `cfgutil` command. This file only parses, and imports little, so that `--help` is instant."""

import argparse
import os
import sys

from cfgutil import __version__

# What a shell reports for a program that SIGINT or SIGPIPE has ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141
_CLASS = "a config dataclass, as package.module:Class or path/to/file.py:Class"


def main(argv: list[str] | None = None) -> int:
    """Run the command on `argv`, by default the process's own, and return its exit status."""
    try:
        try:
            return _run(argv)
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain there.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED


def _run(argv: list[str] | None) -> int:
    arguments = vars(_parser().parse_args(argv))
    from cfgutil._cli.dispatch import dispatch

    return dispatch(arguments.pop("command"), arguments)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="cfgutil", description="Check configs, compare runs, see curves.")
    parser.add_argument("--version", action="version", version=f"cfgutil {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary, add_arguments in (
        ("check", "validate config files against a class; exit 1 on any problem", _check),
        ("schema", "print a class's JSON Schema, for editors", _schema),
        ("infer", "print dataclasses that fit existing config files", _infer),
        ("diff", "compare two config files or runs; exit 1 if they differ", _diff),
        ("show", "print a run's status, config and metrics", _show),
        ("runs", "tabulate runs by the settings that differ", _runs),
        ("plot", "draw the curves of runs into a PNG or SVG file", _plot),
        ("sync", "send saved runs to a tracker; exit 1 if one could not be sent", _sync),
    ):
        description = f"{summary[0].upper()}{summary[1:]}."
        add_arguments(commands.add_parser(name, help=summary, description=description, allow_abbrev=False))
    return parser


def _check(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("class_name", metavar="CLASS", help=_CLASS)
    parser.add_argument(
        "files", metavar="FILE", nargs="+", help="YAML, JSON, TOML or Python; each on its own"
    )
    parser.add_argument("--strict", action="store_true", help="exit 1 on a warning too")


def _schema(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("class_name", metavar="CLASS", help=_CLASS)


def _infer(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", metavar="FILE", nargs="+", help="Python, YAML, JSON or TOML; the first gives the defaults"
    )
    parser.add_argument("--name", default="Config", help="the name of the top class (default: Config)")


def _diff(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="A", help="a config file or a run's directory")
    parser.add_argument("new", metavar="B", help="another")
    _json_flag(parser)


def _show(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", metavar="RUN", help="a run's directory")
    _json_flag(parser)


def _runs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("root", metavar="ROOT", help="a folder with runs anywhere below it")
    parser.add_argument("--sort", metavar="METRIC", help="order by this metric's last value, lowest first")
    parser.add_argument("--reverse", action="store_true", help="highest first")
    _metric_flag(parser, "show only this metric", required=False)
    _json_flag(parser)


def _plot(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("roots", metavar="RUN", nargs="+", help="a run's directory, or a folder of runs")
    _metric_flag(parser, "draw this metric", required=True)
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="ends in .png or .svg")
    parser.add_argument("--log", action="store_true", help="use a logarithmic y axis")
    parser.add_argument(
        "--smooth",
        metavar="WEIGHT",
        type=float,
        default=0.0,
        help="draw a moving average that gives the past this weight, such as 0.9",
    )


def _sync(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("roots", metavar="RUN", nargs="+", help="a run's directory, or a folder of runs")
    help = "comet, csv, mlflow, tensorboard or wandb; repeat for several"
    parser.add_argument("--to", metavar="TRACKER", dest="trackers", action="append", required=True, help=help)


def _metric_flag(parser: argparse.ArgumentParser, does: str, *, required: bool) -> None:
    help = f"{does}; repeat for several"
    parser.add_argument(
        "--metric", metavar="NAME", dest="metrics", action="append", required=required, help=help
    )


def _json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON, at full precision")
