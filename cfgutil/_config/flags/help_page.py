"""The page that `--help` prints without absl: the flags of each section, in the order of the class."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from cfgutil._config.flags.command_line import PRINT_HELP, CommandLine, is_bool
from cfgutil._config.flags.help import about, facts_of
from cfgutil._schema.field_docs import summary_of
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.options import Option, options_of
from cfgutil._support.text import printable

_STYLES = {"": "dim", "type": "cyan", "default": "green", "required": "bold red"}
_INDENT = 2
_HANGING = 6
_GAP = 2
_WIDEST_FACTS = 40  # Longer ones do not push the docs of the other flags to the right.
_NARROWEST_COLUMN = 30


class _Row(NamedTuple):
    flag: Text
    facts: Text
    doc: str


class _Group(NamedTuple):
    title: str
    doc: str
    rows: list[_Row]


def help_page(line: CommandLine, program: str) -> str:
    """It fits the terminal's width, and is styled if it goes to one."""
    console = Console(force_jupyter=False, highlight=False)
    schema = line.root.roots[0]
    usage = f" {printable(program)} [--{line.name}=FILE]... [--{line.flag_for('KEY')}=VALUE]..."
    page = _wrapped(console, Text.assemble(("usage:", "bold"), usage), 0)
    summary = printable(summary_of(schema.cls))
    if summary:
        page += [Text(), *_wrapped(console, Text(summary), 0)]
    groups = _groups(line, line.options, "", _Group(schema.cls.__name__, "", []), (line.root,))
    for group in (_general(line), *groups):
        if group.rows:
            heading = Text.assemble((group.title, "bold underline"), f": {group.doc}")
            page += [Text(), *_wrapped(console, heading, 0), *_table(console, group.rows)]
    with console.capture() as printed:
        console.print(Text("\n").join(page), soft_wrap=True)
    return printed.get()


def _general(line: CommandLine) -> _Group:
    rows = [
        _Row(
            _flag(line.name),
            Text("file or preset" if line.root.presets() else "file", _STYLES["type"]),
            line.files_help,
        ),
        _Row(_flag(line.print_name), Text(), PRINT_HELP),
        _Row(_flag("help"), Text(), "Print this page, and exit."),
    ]
    switches = (line.flag_for(path) for path, option in line.options.items() if is_bool(option.field.node))
    switch = min(switches, key=len, default=None)
    doc = f"A bool needs no value, as in --{switch} and --no{switch}." if switch else ""
    return _Group("General", doc, rows)


def _groups(
    line: CommandLine, options: dict[str, Option], start: str, top: _Group, within: tuple[Section, ...]
) -> Iterator[_Group]:
    """`top` with the fields among `options`, whose paths follow `start`, and a group for each section."""
    parents = {path.rpartition(".")[0] for path in options}
    by_path, groups = {"": top}, [top]
    for path, option in options.items():
        whole = start + path
        flag, facts = _flag(line.flag_for(whole)), _facts(option)
        if path in parents:
            rows = [] if option.is_plain_section else [_Row(flag, facts, "")]
            by_path[path] = _Group(whole, about(option), rows)
            groups.append(by_path[path])
            continue
        by_path[path.rpartition(".")[0]].rows.append(_Row(flag, facts, about(option)))
        step, item = _section_inside(option)
        if item and not option.secret and not any(item.roots == outer.roots for outer in within):
            group = _Group(whole + step, printable(summary_of(item.sole.cls)) if item.sole else "", [])
            groups += _groups(line, options_of(item), f"{whole}{step}.", group, (*within, item))
    yield from groups


def _section_inside(option: Option) -> tuple[str, Section | None]:
    """For a list or dict of sections, the step that leads to one of them, and its node."""
    node = option.field.node
    if node.as_list and not node.as_list.fixed:
        return "[N]", node.as_list.items[0].as_section
    return ".KEY", node.as_dict.entry.as_section if node.as_dict else None


def _flag(name: str) -> Text:
    """The last key stands out, since the flags of a group all start alike."""
    start, dot, key = name.rpartition(".")
    return Text.assemble((f"--{start}{dot}", "dim"), (key, "bold"))


def _facts(option: Option) -> Text:
    return Text.assemble(*((text, _STYLES[role]) for text, role in facts_of(option)))


def _table(console: Console, rows: Sequence[_Row]) -> Iterator[Text]:
    """Flags, facts and docs in three columns. Where the last has no room, each doc goes under its flag."""
    facts_at = _INDENT + max(row.flag.cell_len for row in rows) + _GAP
    widths = (row.facts.cell_len for row in rows if row.doc and row.facts.cell_len <= _WIDEST_FACTS)
    docs_at = facts_at + max(widths, default=0) + _GAP
    longest_doc = max(len(row.doc) for row in rows)
    are_docs_beside = console.width - docs_at >= min(_NARROWEST_COLUMN, longest_doc)
    for row in rows:
        lines = _flag_and_facts(console, row, facts_at)
        if row.doc and are_docs_beside:
            after_facts = lines[-1].cell_len + _GAP
            column = max(docs_at, after_facts) if after_facts + len(row.doc) <= console.width else docs_at
            lines = _continued(lines, _wrapped(console, Text(row.doc), column), column)
        elif row.doc:
            lines += _wrapped(console, Text(row.doc), _HANGING)
        yield from lines


def _flag_and_facts(console: Console, row: _Row, column: int) -> list[Text]:
    flag = Text.assemble(" " * _INDENT, row.flag)
    beside = flag.cell_len + _GAP
    if column + row.facts.cell_len > console.width:
        if beside + row.facts.cell_len <= console.width:
            column = console.width - row.facts.cell_len  # One line matters more than the alignment.
        elif console.width - column < _NARROWEST_COLUMN:
            column = _HANGING
    return _continued([flag], _wrapped(console, row.facts, column), column) if row.facts else [flag]


def _continued(lines: list[Text], more: list[Text], column: int) -> list[Text]:
    """`more` is indented to `column`. It starts on the last of the `lines` if that leaves it room."""
    last = lines[-1]
    if last.cell_len + _GAP > column:
        return lines + more
    return [*lines[:-1], last + more[0][last.cell_len :], *more[1:]]


def _wrapped(console: Console, text: Text, indent: int) -> list[Text]:
    lines = text.wrap(console, max(console.width - indent, 10))
    for each in lines:
        each.rstrip()
    return [Text.assemble(" " * indent, each) for each in lines]
