"""What help says about each flag, with absl and without it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cfgutil._config.export.views import plain
from cfgutil._schema.compile import ANY
from cfgutil._schema.field_docs import doc_of, summary_of
from cfgutil._schema.given import ABSENT
from cfgutil._schema.nodes.sections import Fields, short_name
from cfgutil._schema.options import Option
from cfgutil._schema.syntax import inline
from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import MASK, cut, printable, spelt

_MOST_VARIANTS = 12
_LONGEST_DEFAULT = 200

Span = tuple[str, str]
"""Some text, and what it is: "type", "default", "required", or "" for the words between."""


class _Facts(NamedTuple):
    type: str
    default: str | None
    is_required: bool
    limits: str

    def spans(self) -> list[Span]:
        if self.default is None and not self.is_required:
            return [(self.type, "type"), *self.limit_spans()]
        between = ", " if self.default is None else " = "
        return [(self.type, "type"), (between, ""), *self.default_spans(), *self.limit_spans()]

    def default_spans(self) -> list[Span]:
        if self.default is not None:
            return [(self.default, "default")]
        return [("required", "required")] if self.is_required else [("unset", "")]

    def limit_spans(self) -> list[Span]:
        return [(f" ({self.limits})", "")] if self.limits else []


def facts_of(option: Option, default: object = ABSENT) -> list[Span]:
    """The type, default and limits, as in `float = 0.1 (above 0)`, for each variant where they differ.

    A `default` that is given takes the place of the declared ones.
    """
    twins = [option, *option.twins]
    facts = [_facts(twin, twin.default.get() if default is ABSENT else default) for twin in twins]
    if len(set(facts)) == 1:
        return list(facts[0].spans())
    names: dict[_Facts, dict[str, None]] = {}
    for each, name in zip(facts, _telling_names(twins, facts), strict=True):
        names.setdefault(each, {})[name] = None
    first = facts[0]
    is_one_type = all((each.type, each.limits) == (first.type, first.limits) for each in facts)
    spans: list[Span] = []
    for each, variants in names.items():
        spans += [("; ", "")] if spans else []
        spans += each.default_spans() if is_one_type else each.spans()
        spans.append((f" for {_with_and(list(variants))}", ""))
    if is_one_type:
        return [(first.type, "type"), (" = ", ""), *spans, *first.limit_spans()]
    return spans


def about(option: Option) -> str:
    """The field's doc, or for a section that of its class, and the variants that it belongs to."""
    section = option.field.node.as_section
    docs = (doc_of(twin.schema, twin.field) for twin in (option, *option.twins))
    doc = next(filter(None, docs), "")
    if not doc and section and section.sole:
        doc = summary_of(section.sole.cls)
    if option.owners:
        doc = f"Only for {_with_and([short_name(schema.cls) for schema in option.owners])}. {doc}"
    return printable(doc.strip())


def type_of(option: Option) -> str:
    node = option.field.node
    section = node.as_section
    variants = section.variants() if section else []
    if not section or not variants:
        return printable(node.name)
    names = list(map(section.tag_of, variants[:_MOST_VARIANTS]))
    if len(variants) > len(names):
        names.append(f"{len(variants) - len(names)} more")
    return printable(node.name.replace(section.name, " or ".join(names)))


def _facts(option: Option, default: object) -> _Facts:
    text = None if default is ABSENT else _default_text(option, default)
    is_required = default is ABSENT and not option.field.may_be_left_out
    return _Facts(type_of(option), text, is_required, printable(", ".join(_limits(option))))


def _limits(option: Option) -> Iterator[str]:
    node = option.field.node
    bounds = dict.fromkeys((*node.bounds, *(node.only.bounds if node.only else ())))
    yield from (bound.wanted.removeprefix("a value ") for bound in bounds)
    presets = node.as_section.presets() if node.as_section else {}
    if presets:
        yield f"presets: {', '.join(presets)}"
    choices = option.field.choices
    if isinstance(choices, range) and choices.step == 1:
        yield f"{choices.start} to {choices.stop - 1}"
    elif choices is not None:
        yield f"one of {', '.join(map(spelt, choices))}"


def _default_text(option: Option, default: object) -> str:
    """As a flag would give it."""
    if option.secret:
        return MASK
    data = ANY.dump_as(option.field.node, default)
    if isinstance(data, Fields):
        return data.section.tag_of(data.schema)
    if data is None or isinstance(data, float):
        return repr(data)
    name, value = option.field.name, plain(data)
    if not option.field.is_public:
        value = SECRETS.masked_data({name: value}, is_message=False)[name]
    text = MASK if value == MASK else printable(inline.write(value))
    if len(text) > _LONGEST_DEFAULT and isinstance(data, (list, dict)) and len(data) > 1:
        return f"{len(data):,} items"
    return cut(text, _LONGEST_DEFAULT)


def _telling_names(twins: Sequence[Option], facts: Sequence[_Facts]) -> list[str]:
    """A name for each twin's variant. Of variants within variants, one level is named if that one decides."""
    chains = [[short_name(schema.cls) for schema in twin.variants] for twin in twins]
    for names in zip(*chains, strict=False):
        if len(set(zip(names, facts, strict=True))) == len(set(names)):
            return list(names)
    return [" with ".join(chain) for chain in chains]


def _with_and(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
