"""The end of a load that has findings: they become one `ConfigError`, or warnings."""

from __future__ import annotations

from collections.abc import Sequence

from cfgutil._config.engine.data import Layer
from cfgutil._config.engine.findings import LENIENCY, Finding
from cfgutil._config.engine.origins import origin_of
from cfgutil._config.engine.places import Place
from cfgutil._schema.errors import ConfigError, Problem, warn
from cfgutil._schema.options import nodes_along
from cfgutil._schema.syntax import paths
from cfgutil._support.credentials import names_credential

_MOST_SUGGESTIONS = 100


def report(
    top: Place, layers: Sequence[Layer], findings: list[Finding], earlier: Sequence[Problem], strict: bool
) -> None:
    """Raise if there are problems, with the `earlier` ones, and otherwise issue the warnings."""
    fatal = [finding for finding in findings if finding.is_fatal(strict)]
    fatal = [finding for finding in fatal if finding.level != "consequence"] or fatal
    _add_suggestions(top, fatal or findings)
    if earlier or fatal:
        raise ConfigError(top.node.name, [*earlier, *(problem_of(finding, top, layers) for finding in fatal)])
    warnings = []
    for finding in findings:
        problem = problem_of(finding, top, layers)
        if finding.level in LENIENCY:
            problem.message += f" ({LENIENCY[finding.level]})"
        warnings.append(str(problem))
    for message in dict.fromkeys(warnings):
        warn(message)


def problem_of(finding: Finding, top: Place, layers: Sequence[Layer]) -> Problem:
    keys = finding.keys
    nearest = (origin_of(top.value, layers, keys[:length]) for length in range(len(keys), -1, -1))
    source = str(finding.origin or next(filter(None, nearest), ""))
    # A file may well have been meant to give a missing value. A flag for some other field was not.
    if finding.level == "missing" and source.startswith("--"):
        source = ""
    is_secret = top.is_secret or any(node.secret for nodes in nodes_along(top.node, keys) for node in nodes)
    is_secret |= any(map(names_credential, keys[-1:]))
    return Problem(
        paths.join(keys), finding.masked if is_secret and finding.masked else finding.message, source
    )


def _add_suggestions(top: Place, findings: list[Finding]) -> None:
    unknown = [(each, each.unknown_in) for each in findings[:_MOST_SUGGESTIONS] if each.unknown_in]
    if not unknown or top.node.as_section is None:
        return
    from cfgutil._schema.suggestions import Suggestions

    suggestions = Suggestions(top.node.as_section)
    for finding, (section, schema, depth) in unknown:
        finding.message = suggestions.about_unknown(
            section, schema, finding.keys[:depth], finding.keys[depth:]
        )
