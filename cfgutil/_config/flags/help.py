"""What `--help` says about each flag."""

from __future__ import annotations

import textwrap

from cfgutil._config.defaults import default_at
from cfgutil._config.flags.command_line import FILES_HELP, PRINT_HELP, CommandLine, is_bool
from cfgutil._config.outline import Place
from cfgutil._config.views import View
from cfgutil._schema import inline
from cfgutil._schema.compile import ANY
from cfgutil._schema.docs import doc_of, summary_of
from cfgutil._schema.given import ABSENT
from cfgutil._schema.sections import Fields, Section
from cfgutil._support.text import MASK

_MOST_VARIANTS = 12


def about(place: Place) -> str:
    """The field's doc, or for a section that of its class, and the variants that it belongs to."""
    section = place.field.node.as_section
    doc = doc_of(place.schema, place.field) or (
        summary_of(section.sole.cls) if section and section.sole else ""
    )
    owners = " and ".join(schema.cls.__name__ for schema in place.owners)
    return f"{doc} Only for {owners}.".strip() if owners else doc


def type_of(place: Place) -> str:
    node = place.field.node
    name, section = node.name, node.as_section
    if _is_plain_section(place):
        return "section"
    if section and (variants := section.variants()[:_MOST_VARIANTS]):
        name = name.replace(section.name, " or ".join(map(section.tag_of, variants)))
    bounds = dict.fromkeys((*node.bounds, *(node.only.bounds if node.only else ())))
    notes = [bound.wanted for bound in bounds] + ["required"] * (default_at(place.trail) is ABSENT)
    return "; ".join([name, *notes])


def default_of(place: Place) -> str | None:
    """The default as a flag would give it, or None if there is none to show."""
    if _is_plain_section(place) or (default := default_at(place.trail)) is ABSENT:
        return None
    if place.secret:
        return MASK
    data = ANY.dump_as(place.field.node, default)
    if isinstance(data, Fields):
        return data.section.tag_of(data.schema)
    if data is None or isinstance(data, float):
        return repr(data)
    text = inline.write(View().plain(data))
    return text if len(text) <= 200 else f"{text[:197]}..."


def _is_plain_section(place: Place) -> bool:
    node = place.field.node
    return isinstance(node, Section) and not node.may_vary()


def help_text(line: CommandLine, program: str) -> str:
    """All of it, in absl's layout."""
    entries = [_entry(f"--{line.name}", FILES_HELP)]
    for path, place in line.places.items():
        flag = f"--{'[no]' * is_bool(place.field.node)}{line.name}.{path}"
        default = default_of(place)
        entries.append(
            _entry(flag, about(place), *([f"default: {default}"] if default else []), type_of(place))
        )
    entries.append(_entry(f"--{line.print_name}", PRINT_HELP))
    summary = summary_of(line.root.roots[0].cls)
    return "\n".join(
        [f"usage: {program} [flags]\n", *([textwrap.fill(summary, 80), ""] if summary else []), *entries]
    )


def _entry(flag: str, doc: str, *notes: str) -> str:
    def wrapped(text: str, first: str) -> str:
        return textwrap.fill(text, 80, initial_indent=first, subsequent_indent="    ", break_long_words=False)

    return "\n".join([wrapped(f"{flag}: {doc}", "  "), *(wrapped(f"({note})", "    ") for note in notes)])
