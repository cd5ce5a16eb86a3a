"""What `--help` says about each flag."""

from __future__ import annotations

import textwrap

from cfgutil._config.export.views import View
from cfgutil._config.flags.command_line import FILES_HELP, PRINT_HELP, CommandLine, is_bool
from cfgutil._schema.compile import ANY
from cfgutil._schema.field_docs import doc_of, summary_of
from cfgutil._schema.given import ABSENT
from cfgutil._schema.nodes.sections import Fields, Section
from cfgutil._schema.options import Option
from cfgutil._schema.syntax import inline
from cfgutil._support.text import MASK

_MOST_VARIANTS = 12


def about(option: Option) -> str:
    """The field's doc, or for a section that of its class, and the variants that it belongs to."""
    section = option.field.node.as_section
    doc = doc_of(option.schema, option.field)
    if not doc and section and section.sole:
        doc = summary_of(section.sole.cls)
    owners = " and ".join(schema.cls.__name__ for schema in option.owners)
    return f"{doc} Only for {owners}.".strip() if owners else doc


def type_of(option: Option) -> str:
    node = option.field.node
    name, section = node.name, node.as_section
    if _is_plain_section(option):
        return "section"
    variants = section.variants()[:_MOST_VARIANTS] if section else []
    if section and variants:
        name = name.replace(section.name, " or ".join(map(section.tag_of, variants)))
    bounds = dict.fromkeys((*node.bounds, *(node.only.bounds if node.only else ())))
    notes = [bound.wanted for bound in bounds]
    if option.default.get() is ABSENT and not option.field.may_be_left_out:
        notes.append("required")
    return "; ".join([name, *notes])


def default_of(option: Option) -> str | None:
    """The default as a flag would give it, or None if there is none to show."""
    default = ABSENT if _is_plain_section(option) else option.default.get()
    if default is ABSENT:
        return None
    if option.secret:
        return MASK
    data = ANY.dump_as(option.field.node, default)
    if isinstance(data, Fields):
        return data.section.tag_of(data.schema)
    if data is None or isinstance(data, float):
        return repr(data)
    text = inline.write(View().plain(data))
    return text if len(text) <= 200 else f"{text[:197]}..."


def _is_plain_section(option: Option) -> bool:
    node = option.field.node
    return type(node) is Section and not node.may_vary()


def help_text(line: CommandLine, program: str) -> str:
    """All of it, in absl's layout."""
    entries = [_entry(f"--{line.name}", FILES_HELP)]
    for path, option in line.options.items():
        prefix = "--[no]" if is_bool(option.field.node) else "--"
        default = default_of(option)
        notes = [f"default: {default}", type_of(option)] if default else [type_of(option)]
        entries.append(_entry(f"{prefix}{line.name}.{path}", about(option), *notes))
    entries.append(_entry(f"--{line.print_name}", PRINT_HELP))
    summary = summary_of(line.root.roots[0].cls)
    introduction = [textwrap.fill(summary, 80), ""] if summary else []
    return "\n".join([f"usage: {program} [flags]\n", *introduction, *entries])


def _entry(flag: str, doc: str, *notes: str) -> str:
    def wrapped(text: str, first: str) -> str:
        return textwrap.fill(text, 80, initial_indent=first, subsequent_indent="    ", break_long_words=False)

    return "\n".join([wrapped(f"{flag}: {doc}", "  "), *(wrapped(f"({note})", "    ") for note in notes)])
