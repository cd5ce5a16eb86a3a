"""The `cfgutil` command. This file only parses, and imports little, so that `--help` is instant."""

import argparse
import os
import sys

from cfgutil import __version__

TYPE_CHECKING = False  # So that `--help` need not import `typing`.
if TYPE_CHECKING:
    from typing import NoReturn

# What a shell reports for a program that SIGINT or SIGPIPE has ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141
_CLASS = "a config dataclass, as package.module:Class or path/to/file.py:Class"
_FACTS = "column (started, duration, code, commit, parent, label, note)"
_JSON = "print JSON, at full precision"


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
    arguments = vars(_parse(sys.argv[1:] if argv is None else argv))
    from cfgutil._cli.dispatch import dispatch

    return dispatch(arguments.pop("command"), arguments)


def _parse(words: list[str]) -> argparse.Namespace:
    """argparse alone would refuse `--steps -100:` and `label RUN --remove best`."""
    joined: list[str] = []
    for word in words:
        if joined[-1:] == ["--steps"] and word.startswith("-") and word[1:2].isdigit():
            joined[-1] = f"--steps={word}"
        else:
            joined.append(word)
    parser = _parser()
    arguments, rest = parser.parse_known_args(joined)
    if arguments.command == "label" and not any(word.startswith("-") for word in rest):
        arguments.words += rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return arguments


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> "NoReturn":
        """The message quotes arguments, which a shell's glob may have filled with any file's name."""
        from cfgutil._support.text import printable

        super().error(printable(message))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="cfgutil", description="Check configs, compare runs, see curves.")
    parser.add_argument("--version", action="version", version=f"cfgutil {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary, add_arguments in (
        ("check", "validate config files against a class; exit 1 on any problem", _check),
        ("schema", "print a class's JSON Schema, for editors", _schema),
        ("infer", "print dataclasses that fit existing config files", _infer),
        ("diff", "compare two config files or runs; exit 1 if they differ", _diff),
        ("show", "print a run's status, config and metrics", _show),
        ("runs", "tabulate runs by the settings that differ", _runs),
        ("plot", "draw the curves of runs into a PNG, SVG or PDF file", _plot),
        ("label", "mark runs with a label or a note, which `runs` shows and selects by", _label),
        ("report", "write the table, charts and records of runs into one HTML file", _report),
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
    parser.add_argument(
        "--class", dest="class_name", metavar="CLASS", help=f"compare them as they load into {_CLASS}"
    )
    parser.add_argument("--json", dest="as_json", action="store_true", help=_JSON)


def _show(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", metavar="RUN", help="a run's directory")
    parser.add_argument("--json", dest="as_json", action="store_true", help=_JSON)
    _watch_flag(parser)


def _runs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("roots", metavar="ROOT", nargs="+", help="a folder with runs anywhere below it")
    _selection_flags(parser)
    _metric_flag(parser, f"show only this metric, glob or {_FACTS}; add :min, :max, :avg, :argmin or :argmax")
    parser.add_argument(
        "--sort", metavar="NAME", help="order by this metric, setting or column, lowest first"
    )
    parser.add_argument("--reverse", action="store_true", help="highest first")
    forms = parser.add_mutually_exclusive_group()
    for form, help in (("json", _JSON), ("csv", "print CSV, at full precision")):
        forms.add_argument(
            f"--{form}", dest="form", action="store_const", const=form, default="table", help=help
        )
    _watch_flag(parser)


def _plot(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("roots", metavar="RUN", nargs="+", help="a run's directory, or a folder of runs")
    _metric_flag(parser, "draw this metric or glob", required=True)
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="ends in .png, .svg or .pdf")
    _selection_flags(parser)
    parser.add_argument("--x", metavar="NAME", help="draw against this metric, or `time`, and not the step")
    parser.add_argument("--log", action="store_true", help="use a logarithmic y axis")
    parser.add_argument(
        "--smooth",
        metavar="WEIGHT",
        type=float,
        default=0.0,
        help="draw a moving average that gives the past this weight, such as 0.9",
    )


def _label(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] RUN [RUN ...] [NAME] [--remove] [--note TEXT]"
    parser.add_argument("words", metavar="RUN... NAME", nargs="+", help="runs' directories, and then a label")
    parser.add_argument("--remove", action="store_true", help="take the label off")
    parser.add_argument("--note", metavar="TEXT", help="set each run's note; an empty one removes it")


def _report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("roots", metavar="ROOT", nargs="+", help="a run's directory, or a folder of runs")
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="ends in .html")
    _selection_flags(parser)


def _sync(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("roots", metavar="RUN", nargs="+", help="a run's directory, or a folder of runs")
    help = "comet, csv, mlflow, tensorboard or wandb; repeat for several"
    parser.add_argument("--to", metavar="TRACKER", dest="trackers", action="append", required=True, help=help)


def _selection_flags(parser: argparse.ArgumentParser) -> None:
    for flag, metavar, does in (
        ("--where", "FILTER", "keep the runs that pass this, such as status=finished or 'optim.lr<0.01'"),
        ("--over", "SETTING", "average the finished runs that differ only in this setting, such as seed"),
    ):
        parser.add_argument(
            flag, metavar=metavar, action="append", default=[], help=f"{does}; repeat for several"
        )
    help = "count only these steps, such as 1000: or :5000, or -100: for each run's last hundred"
    parser.add_argument("--steps", metavar="FIRST:LAST", help=help)
    parser.add_argument("--class", dest="class_name", metavar="CLASS", help=f"read each config by {_CLASS}")


def _metric_flag(parser: argparse.ArgumentParser, does: str, *, required: bool = False) -> None:
    help = f"{does}; repeat for several"
    parser.add_argument(
        "--metric", metavar="NAME", dest="metrics", action="append", default=[], required=required, help=help
    )


def _watch_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--watch", action="store_true", help="keep it up to date until Ctrl-C, on a terminal")
