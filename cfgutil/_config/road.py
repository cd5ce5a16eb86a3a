"""The one road from layers to a config: merge, resolve, build, and then say what was wrong."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from cfgutil._config.engine.build import build, build_part
from cfgutil._config.engine.build.trouble import Goal
from cfgutil._config.engine.merge import merge
from cfgutil._config.engine.report import LENIENCY, Note, Report
from cfgutil._config.engine.tree import Draft, Place
from cfgutil._config.sources.layers import Layer
from cfgutil._schema.errors import ConfigError, Problem, warn
from cfgutil._schema.foreign import is_configdict
from cfgutil._schema.given import DEFAULT, MAX_DEPTH, TAG, Given, Keys
from cfgutil._schema.nodes.node import Node
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.syntax import paths
from cfgutil._support.known_secrets import SECRETS

_MOST_SUGGESTIONS = 100


class Loaded:
    """A config, and the tree that it was built from, which knows where each value came from."""

    def __init__(self, config: object, stages: _Stages, tree: Given) -> None:
        self.config = config
        self.root = stages.root
        self._stages = stages
        self._tree = tree

    @functools.cached_property
    def top(self) -> Place:
        return Place(self.root, self._tree)

    @functools.cached_property
    def _without(self) -> Callable[[str], Loaded]:
        return functools.cache(self._stages.without)

    def origin(self, keys: Keys) -> str:
        place = self.top.path_to(keys)[-1]
        given = place.given
        origin = given.value.chosen_by if keys[-1] == TAG and isinstance(given.value, Draft) else given.origin
        if origin.kind == "preset" and keys[-1] != TAG:
            # An instance gives every field, and is worth naming only where it has made a difference.
            under = self._without(origin.name)
            if _has_same_value(under.top.path_to(keys)[-1], place):
                return under.origin(keys)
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
    if SECRETS.is_declared:
        from cfgutil._schema.secrets import remember_secrets

        remember_secrets(root, loaded.config)
    return loaded


def travel(
    root: Section, default: Sequence[Given], layers: Sequence[Layer], report: Report, goal: Goal = "config"
) -> Loaded:
    """Run the stages. What they find is only added to `report`."""
    stages = _Stages(root, default, layers)
    try:
        tree = stages.tree(report)
        config, notes = build(root, tree, report.strict, goal)
    except RecursionError:
        message = f"the values hold themselves, or go more than {MAX_DEPTH} levels deep"
        raise ConfigError(root.name, [Problem("", message)]) from None
    report.notes += notes
    return Loaded(config, stages, tree)


class _Stages:
    """The stages before the build, for one load. The presets in `skipped` give nothing."""

    skipped: frozenset[str] = frozenset()

    def __init__(self, root: Section, default: Sequence[Given], layers: Sequence[Layer]) -> None:
        self.root = root
        self._default = default
        self._layers = layers
        self._named: dict[tuple[Node, object, Keys], Sequence[Given] | None] = {}
        self._has_references = False

    def tree(self, report: Report) -> Given:
        layers = self._layers
        if len(layers) > 1 and any(map(_is_configdict, layers[:-1])):
            from cfgutil._config.configdict.field_references import followed

            layers = followed(layers, lambda some: Place(self.root, self._tree(some, Report())), report)
        earlier = len(report.notes)
        tree = self._tree(layers, report)
        failures = Report()
        if self._named and self._follow_named(Place(self.root, tree), failures):
            del report.notes[earlier:]
            tree = self._tree(layers, report)
        report.notes += failures.notes
        return tree

    def _follow_named(self, top: Place, report: Report) -> bool:
        """Let the links in a section's own ConfigDict follow too. True if that changes a value."""
        has_changed = False
        for (node, name, keys), mappings in self._named.items():
            places = top.path_to(keys)
            if mappings and is_configdict(mappings[-1].value) and len(places) > len(keys):
                from cfgutil._config.configdict.field_references import recomputed

                changes = recomputed(mappings[-1], places.pop, report)
                self._named[node, name, keys] = [*mappings, *changes]
                has_changed |= bool(changes)
        return has_changed

    def without(self, preset: str) -> Loaded:
        """The tree, and no config, that there would be without one more preset."""
        layers = [
            layer for layer in self._layers if all(each.origin.name != preset for each in layer.mappings)
        ]
        stages = _Stages(self.root, self._default, layers)
        stages.skipped = self.skipped | {preset}
        return Loaded(None, stages, stages.tree(Report()))

    def _tree(self, layers: Sequence[Layer], report: Report) -> Given:
        mappings: list[Given] = []
        for layer in layers:
            mappings += layer.mappings
            self._has_references |= layer.has_references
        earlier = len(report.notes)
        tree = merge(self.root, [*self._default, *mappings], report, self._look_up)
        if report.has_strays:
            # Finding the fields that have moved means compiling every class, so it waits for a reason.
            from cfgutil._config.sources.moves import with_moves

            moves = Report()
            moved = with_moves(self.root, mappings, moves)
            if moves.notes:
                report.notes[earlier:] = moves.notes
                tree = merge(self.root, [*self._default, *moved], report, self._look_up)
        if not self._has_references:
            return tree
        from cfgutil._config.engine.resolve import resolve

        return resolve(self.root, tree, report.strict)

    def _look_up(self, node: Node, name: Given, keys: Keys) -> Sequence[Given] | None:
        """Only the merge finds out which text stands for a section, so it has to ask for such a source."""
        from cfgutil._config.sources.named import section_source

        if (node, name.value, keys) not in self._named:
            references = all(layer.takes_references for layer in self._layers)
            source = section_source(node, name, keys, references, self.skipped)
            self._named[node, name.value, keys] = source.mappings if source else None
            self._has_references |= bool(source and source.has_references)
        return self._named[node, name.value, keys]


def _has_same_value(old: Place, new: Place) -> bool:
    from cfgutil._schema.equality import same

    if old.keys != new.keys:
        return False
    (before, problems), (after, _) = (build_part(place, place.given, strict=False) for place in (old, new))
    return not problems and same(before, after)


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
