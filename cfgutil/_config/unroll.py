"""The builder's loop over a class's fields, written out for a class that is built again and again.

This knows nothing about types. It passes on the values that their nodes call exact or spelled, and hands each
other one to the same reader as the loop does. It saves only the cost of the loop itself. Compiling it costs
as much as many conversions, so a program that only starts up never does.
"""

from __future__ import annotations

from typing import Any

from cfgutil._schema.fields import Field, Plan
from cfgutil._schema.given import ABSENT
from cfgutil._support.extras import loaded

_FUNCTION = """
def unrolled(builder, entries, at):
    problems = builder.report.problems
    if problems or len(entries) != {count} or subclasses():
        return ABSENT
    try:
        {lookups}
    except KeyError:
        return ABSENT
    {steps}
    if problems:
        return None
    try:
        return make({values})
    except Exception as error:
        return builder.failed(plan, [{values}], error, at)
"""


def unroll(plan: Plan) -> None:
    """Set `plan.unrolled`, which takes a dict of all the fields while all is well, or returns ABSENT."""
    if plan.unrolled is not None:
        return
    plan.unrolled = lambda builder, entries, at: ABSENT
    fields = plan.schema.fields
    if not fields or not plan.is_direct(fields):
        return
    scope: dict[str, Any] = {"ABSENT": ABSENT, "plan": plan, "make": plan.make, "subclasses": plan.subclasses}
    scope["ConfigDict"] = loaded("ml_collections", "ConfigDict")
    source = _FUNCTION.format(
        count=len(fields),
        values="".join(f"v{n}, " for n in range(len(fields))),
        lookups="; ".join(f"v{n} = entries[{name!r}]" for n, name in enumerate(fields)),
        steps="\n    ".join(_step(n, field, scope) for n, field in enumerate(fields.values())),
    )
    exec(source, scope)
    plan.unrolled = scope["unrolled"]


def _step(n: int, field: Field, scope: dict[str, Any]) -> str:
    value, at, exact = f"v{n}", f"(at, {field.name!r})", field.node.exact
    scope[f"target{n}"] = field if field.needs_care else field.node
    read = f"builder.{'read_field' if field.needs_care else 'read'}(target{n}, {value}, {at})"
    if field.spelled:
        scope[f"spelled{n}"] = field.spelled
        read = f"spelled{n}[{value}] if type({value}) is str and {value} in spelled{n} else {read}"
    elif field.section:
        scope[f"plan{n}"] = field.section.sole.plan
        unroll(field.section.sole.plan)
        built = f"(built := plan{n}.unrolled(builder, {value}, {at}))"
        read = (
            f"builder.section(target{n}.as_section, {value}, {at}) if type({value}) is ConfigDict else {read}"
        )
        read = f"built if type({value}) is dict and {built} is not ABSENT else {read}"
    scope[f"exact{n}"] = next(iter(exact)) if len(exact) == 1 else exact
    return f"if type({value}) {'is not' if len(exact) == 1 else 'not in'} exact{n}: {value} = {read}"
