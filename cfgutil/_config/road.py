"""The one road from layers to a config: merge, resolve, build, and then say what was wrong."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from cfgutil._config.engine.build import build
from cfgutil._config.engine.build.trouble import Goal
from cfgutil._config.engine.merge import merge
from cfgutil._config.engine.report import LENIENCY, Note, Report
from cfgutil._config.engine.tree import Draft, Place
from cfgutil._config.sources.layers import Layer
from cfgutil._schema.errors import ConfigError, Problem, warn
from cfgutil._schema.foreign import is_configdict
from cfgutil._schema.given import DEFAULT, MAX_DEPTH, TAG, Given, Keys
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.syntax import paths

_MOST_SUGGESTIONS = 100


class Loaded:
    """A config, and the tree that it was built from, which knows where each value came from."""

    def __init__(self, config: object, root: Section, tree: Given) -> None:
        self.config = config
        self.root = root
        self._tree = tree

    @functools.cached_property
    def top(self) -> Place:
        return Place(self.root, self._tree)

    def origin(self, keys: Keys) -> str:
        given = self.top.path_to(keys)[-1].given
        origin = given.value.chosen_by if keys[-1] == TAG and isinstance(given.value, Draft) else given.origin
        return str(origin) or str(DEFAULT)


def assemble(
    root: Section,
    default: Sequence[Given],
    layers: Sequence[Layer],
    problems: Sequence[Problem] = (),
    strict: bool = True,
) -> Loaded:
    """The config that the layers give on top of `default`. Raises `ConfigError`, with `problems` too."""
    report = Report(strict)
    loaded = travel(root, default, layers, report)
    if problems or report.notes or report.unset:
        _tell(loaded, report, problems)
    return loaded


def travel(
    root: Section, default: Sequence[Given], layers: Sequence[Layer], report: Report, goal: Goal = "config"
) -> Loaded:
    """Run the stages. What they find is only added to `report`."""
    strict = report.strict
    try:
        if len(layers) > 1 and any(map(_is_configdict, layers[:-1])):
            from cfgutil._config.configdict.field_references import followed

            layers = followed(
                layers, lambda some: Place(root, _tree(root, default, some, Report(strict))), report
            )
        tree = _tree(root, default, layers, report)
        config, notes = build(root, tree, strict, goal)
    except RecursionError:
        message = f"the values hold themselves, or go more than {MAX_DEPTH} levels deep"
        raise ConfigError(root.name, [Problem("", message)]) from None
    report.notes += notes
    return Loaded(config, root, tree)


def _tree(root: Section, default: Sequence[Given], layers: Sequence[Layer], report: Report) -> Given:
    stack = list(default)
    has_references = False
    for layer in layers:
        stack += layer.mappings
        has_references |= layer.has_references
    tree = merge(root, stack, report)
    if not has_references:
        return tree
    from cfgutil._config.engine.resolve import resolve

    return resolve(root, tree, report.strict)


def _is_configdict(layer: Layer) -> bool:
    return any(is_configdict(mapping.value) for mapping in layer.mappings)


def _tell(loaded: Loaded, report: Report, earlier: Sequence[Problem]) -> None:
    """Raise if there are problems, and otherwise issue the warnings."""
    root, top = loaded.root, loaded.top
    fatal = [note for note in report.notes if note.is_fatal(report.strict)]
    _add_suggestions(root, fatal or report.notes)
    if earlier or fatal:
        raise ConfigError(root.name, [*earlier, *(_problem(note, top) for note in fatal)])
    for note in report.notes:
        if note.level in LENIENCY:
            note.message += f" ({LENIENCY[note.level]})"
    for problem in dict.fromkeys(_problem(note, top) for note in report.notes):
        warn(str(problem))
    if report.unset:
        names = list(dict.fromkeys(map(paths.join, report.unset)))
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        warn(
            f"None counts as not given for {', '.join(names[:3])}{more} in {root.name}. "
            "To lay all-None flags over another config, use update_dataclass."
        )


def _add_suggestions(root: Section, notes: list[Note]) -> None:
    unknown = [(note, note.unknown_in) for note in notes[:_MOST_SUGGESTIONS] if note.unknown_in]
    if not unknown:
        return
    from cfgutil._schema.suggestions import Suggestions

    suggestions = Suggestions(root)
    for note, (section, schema, length) in unknown:
        note.message = suggestions.about_unknown(section, schema, note.keys[:-length], note.keys[-length:])


def _problem(note: Note, top: Place) -> Problem:
    origins = [note.origin] if note.origin else [place.given.origin for place in top.path_to(note.keys)]
    origin = next((each for each in reversed(origins) if each is not DEFAULT and each.name), None)
    # A file may well have been meant to give a missing value. A flag for some other field was not.
    is_beside_the_point = origin is None or (note.level == "missing" and origin.kind == "flag")
    return Problem(paths.join(note.keys), note.message, "" if is_beside_the_point else str(origin))
