"""Each stage of the engine by itself, on a tree that is written out here."""

import dataclasses

from cfgutil._config.engine.build import build
from cfgutil._config.engine.merge import merge
from cfgutil._config.engine.report import Report
from cfgutil._config.engine.resolve import resolve
from cfgutil._config.engine.tree import Draft, Failed, Place
from cfgutil._schema.compile import node_for, root_of
from cfgutil._schema.given import Given, Kept, Origin, Text
from tests.config.shapes import Opt, Sgd, Train, assert_same, holding

FIRST, SECOND = Origin("python", "first"), Origin("python", "second")


def merged(cls, first, second):
    return merge(root_of(cls), [Given(first, FIRST), Given(second, SECOND)], Report())


def at(cls, tree, *keys):
    return Place(root_of(cls), tree).path_to(keys)[-1].given


def tree_of(cls, **given):
    draft = Draft(root_of(cls).sole, FIRST)
    draft.given = given
    return Given(draft, FIRST)


def reference(text):
    return Text(text, FIRST, references=True)


def test_the_merge_keeps_the_last_value_and_its_origin_unchecked():
    tree = merged(Train, {"steps": 1, "opt": {"lr": "fast", "wd": 1}}, {"opt.wd": "none"})
    found = [at(Train, tree, "opt", name) for name in ("lr", "wd")]
    assert [(each.value, each.origin) for each in found] == [("fast", FIRST), ("none", SECOND)]


def test_the_merge_chooses_a_class_and_constructs_nothing():
    made = []
    watched = dataclasses.make_dataclass("Watched", [("n", int, 0)], namespace={"__post_init__": made.append})
    cls = holding(Opt | watched, factory=Opt)
    draft = at(cls, merged(cls, {"x.lr": 1}, {"x": {"_type_": "Watched", "n": 2}}), "x").value
    assert (draft.schema.cls, draft.given, draft.chosen_by, made) == (watched, {"n": 2}, SECOND, [])


def test_the_merge_leaves_a_reference_as_it_is():
    text = reference("${opt.lr}")
    assert at(Train, merged(Train, {"clip": text}, {}), "clip") is text


def test_resolving_puts_the_target_in_place_of_a_reference():
    tree = resolve(root_of(Opt), tree_of(Opt, lr=0.5, wd=reference("${lr}")), strict=True)
    assert at(Opt, tree, "wd").value == 0.5


def test_resolving_leaves_the_reason_where_a_reference_has_no_value():
    tree = resolve(root_of(Opt), tree_of(Opt, lr=0.5, wd=reference("${rl}")), strict=True)
    failed = at(Opt, tree, "wd").value
    assert isinstance(failed, Failed)
    assert [note.keys for note in failed.notes] == [("wd",)]


def test_resolving_finishes_a_merge_whose_class_a_reference_chooses():
    cls = dataclasses.make_dataclass("C", [("name", str), ("x", Opt | Sgd)])
    tree = merged(cls, {"name": "Opt", "x": {"_type_": reference("${name}")}}, {"name": "Sgd"})
    assert at(cls, resolve(root_of(cls), tree, strict=True), "x").value.schema.cls is Sgd


def test_the_build_reads_what_was_given_and_takes_what_was_kept_as_it_is():
    config, notes = build(root_of(Opt), tree_of(Opt, lr=Text("1e-3"), wd=Kept("odd", FIRST)))
    assert_same(config, Opt(0.001, "odd"))
    assert notes == []


def test_the_build_gives_every_problem_as_data():
    _, notes = build(node_for(dict[str, list[int]]), Given({"a": [1, "x"], "b": None}, FIRST))
    assert [(note.keys, note.level) for note in notes] == [(("a", 1), "mismatch"), (("b",), "mismatch")]
