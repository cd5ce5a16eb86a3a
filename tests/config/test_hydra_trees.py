"""Files with a `defaults:` list. Hydra itself, on the same files, says what they must give."""

import dataclasses
import os
import sys
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import hydra
import pytest
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

import cfgutil
from tests.scripts import run_script

pytestmark = pytest.mark.slow

ENTRY = "conf/train.yaml"
FILES = {
    ENTRY: """
        defaults:
          - env: cartpole
          - net@actor.net: mlp
          - server/db: mysql
          - logger: null
          - optional local: absent
          - shared
          - _self_
        seed: 1
        env: {frames: 2}
        name: ${env.name}-${seed}
    """,
    "conf/shared.yaml": "{seed: 0, lr: 3e-4, ema: no, steps: 10_000}",
    "conf/env/cartpole.yaml": "{name: cartpole, frames: 1, solved: 500}",
    "conf/env/pong.yaml": "defaults: [{size: small}]\nname: pong\nsticky: ${..seed}",
    "conf/env/atari/breakout.yaml": "name: breakout",
    "conf/env/size/small.yaml": "pixels: 42",
    "conf/env/size/large.yaml": "{pixels: 84, grey: true}",
    "conf/net/mlp.yaml": "{widths: [64, 64], dropout: 0.1}",
    "conf/net/cnn.yaml": "defaults: [_self_, base]\nchannels: 8\nact: gelu",
    "conf/net/base.yaml": "act: relu",
    "conf/server/db/mysql.yaml": "port: 3306",
    "conf/server/db/sqlite.yaml": "# @package storage\nfile: a.db",
    "conf/logger/csv.yaml": "csv: {every: 1}",
    "conf/logger/text.yaml": "text: {format: '\\${not} a reference'}",
    "conf/experiment/fast.yaml": "# @package _global_\ndefaults: [{override /env: pong}]\nlr: 0.1",
    "conf/debug/level/high.yaml": "# @package _global_\nlr: 0.5",
}


@pytest.fixture
def tree(write):
    for name, text in FILES.items():
        write(text, name)


def by_hydra(*overrides, entry=ENTRY):
    with warnings.catch_warnings(action="ignore"), initialized("conf"):
        composed = hydra.compose(Path(entry).stem, list(overrides), return_hydra_config=True)
        HydraConfig.instance().set_config(composed)
        return OmegaConf.to_container(
            OmegaConf.masked_copy(composed, [key for key in composed if key != "hydra"]), resolve=True
        )


def initialized(folder):
    with warnings.catch_warnings(action="ignore"):  # Each release of Hydra wants another `version_base`.
        return hydra.initialize_config_dir(os.path.abspath(folder), version_base="1.3")


def class_for(data):
    return dataclasses.make_dataclass("Top", [(key, Any) for key in data])


def parse(cls, *words):
    return cfgutil.parse_args(cls, [f"--config={ENTRY}", *words])


def error_of(*sources):
    with pytest.raises(cfgutil.ConfigError) as caught:
        cfgutil.load(class_for(["env", "seed"]), *sources)
    return str(caught.value)


@pytest.mark.parametrize(
    ("ours", "hydras"),
    [
        ("", None),
        ("env=pong", None),
        ("env=atari/breakout", None),
        ("env=pong env.frames=4 seed=3", None),
        ("env.frames=4 env=pong", None),
        ("env=pong env=atari/breakout", "env=atari/breakout"),
        ("env=pong env/size=large", None),
        ("env.size=large env=pong", "env=pong env/size=large"),
        ("env=conf/env/pong.yaml", "env=pong"),
        ("net@actor.net=cnn", None),
        ("actor.net=cnn", "net@actor.net=cnn"),
        ("server/db=sqlite", None),
        ("server/db=null", "~server/db"),
        ("logger=csv", None),
        ("logger=[csv,text]", None),
        ("+experiment=fast", None),
        ("+debug/level=high +experiment=fast", None),
        ("+experiment=fast +debug/level=high", None),
        ("experiment=fast", "+experiment=fast"),
        ("experiment=fast env=cartpole", "+experiment=fast env=cartpole"),
    ],
)
def test_a_tree_and_its_choices_give_what_hydra_gives(tree, ours, hydras):
    expected = by_hydra(*(hydras or ours).split())
    cls = class_for(expected)
    assert vars(parse(cls, *ours.split())) == expected
    assert vars(parse(cls, *(f"--config.{word.lstrip('+')}" for word in ours.split()))) == expected


@pytest.mark.parametrize(
    "word",
    [
        "k={u:3}",
        "k={deep:{a:5}}",
        "+k={new:{a:1}}",
        "k={}",
        "k.deep={b:0}",
        "k={u:{a:1}}",
        "k={deep:4}",
        "env={frames:3}",
        "seed={a:1}",
        "none={a:1}",
        "k={rows:[{a:2}]}",
        "+k.new={}",
    ],
)
def test_a_mapping_with_no_dashes_merges_as_in_hydra(tree, write, word):
    values = "seed: 1\nnone: null\nk: {u: 1, v: 2, deep: {a: 1, b: 2}, rows: [{a: 1, b: 1}]}"
    write(f"defaults: [{{env: cartpole}}, _self_]\n{values}", ENTRY)
    expected = by_hydra(word)
    assert vars(parse(class_for(expected), word)) == expected
    assert parse(class_for(expected), "--config.k={u:3}").k == {"u": 3}


@pytest.mark.parametrize("text", ["007", "1e3", "true", "null", "no", "a,b", "[1]", "{a: 1}", "'a'", ""])
def test_a_variable_with_no_type_is_text_as_in_hydra(tree, write, monkeypatch, text):
    monkeypatch.setenv("GIVEN", text)
    values = "a: ${oc.env:GIVEN}\nb: ${oc.env:CFGUTIL_UNSET,4}\nc: ${oc.env:CFGUTIL_UNSET,null}"
    write(f"defaults: [_self_]\n{values}", ENTRY)
    assert vars(parse(class_for("abc"))) == by_hydra() == {"a": text, "b": "4", "c": None}


def test_a_variable_is_read_by_its_fields_type(write, monkeypatch):
    monkeypatch.setenv("GIVEN", "1")
    types = {"a": int, "b": float | None, "c": bool, "d": Path, "e": list[int]}
    values = "".join(f"{name}: ${{oc.env:GIVEN}}\n" for name in types)
    write(f"defaults: [_self_]\n{values}f: ${{calc:${{oc.env:GIVEN}} + 1}}", ENTRY)
    cfg = parse(dataclasses.make_dataclass("Top", [*types.items(), ("f", int)]))
    assert list(vars(cfg).values()) == [1, 1.0, True, Path("1"), [1], 2]


@pytest.mark.parametrize(
    ("default", "choice"),
    [
        ("{logger: [csv, text]}", "logger=csv"),
        ("{logger: [csv, text]}", "logger=[text]"),
        ("{logger: []}", "logger=[text,csv]"),
        ("{logger@out: [csv]}", "logger@out=text"),
        ("{logger: null}, {experiment: logged}", "logger=text"),
        ("shared", "+logger=[csv,text]"),
    ],
)
def test_a_group_with_several_files_is_chosen_as_in_hydra(tree, write, default, choice):
    write("# @package _global_\ndefaults: [{override /logger: [csv]}]", "conf/experiment/logged.yaml")
    write(f"defaults: [{default}]", ENTRY)
    expected = by_hydra(choice)
    assert vars(parse(class_for(expected), choice)) == expected


def test_a_mapping_or_a_later_file_chooses_as_a_flag_does(tree, write):
    expected = by_hydra("env=pong", "net@actor.net=cnn")
    cls = class_for(expected)
    assert vars(cfgutil.load(cls, ENTRY, {"env": "pong", "actor": {"net": "cnn"}})) == expected
    assert vars(cfgutil.load(cls, ENTRY, write("{env: pong, actor.net: cnn}"))) == expected


@pytest.mark.parametrize("choice", ["logger=csv", "env=pong"])
def test_references_to_hydras_choices_give_what_hydra_gives(tree, write, choice):
    text = r"""
        defaults: [{env: cartpole}, {logger: null}, {net@actor: mlp}]
        seed: 0
        name: ${hydra:job.config_name}-${hydra:runtime.choices.env}-${hydra:runtime.choices.net@actor}
        loggers: ${hydra:runtime.choices.logger}
        data: ${hydra:runtime.cwd}/data
        literal: \${hydra:runtime.cwd}
    """
    write(text, ENTRY)
    expected = by_hydra(choice)
    assert vars(parse(class_for(expected), choice)) == expected


@dataclass
class Env:
    name: str
    frames: int = 1
    solved: float | None = None


@dataclass
class Train:
    env: Env | None = field(default_factory=lambda: Env("default"))
    seed: int = 0
    label: str = ""


@pytest.fixture
def small(tree, write):
    write("defaults: [{env: cartpole}]\nlabel: 7", ENTRY)


def test_values_are_checked_and_an_error_names_the_entry_and_the_groups_file(small, write):
    assert parse(Train) == Train(Env("cartpole", 1, 500.0), label="7")
    write("{name: x, frames: many, sloved: 1}", "conf/env/bad.yaml")
    with pytest.raises(cfgutil.ConfigError) as caught:
        parse(Train, "env=bad")
    sources = {problem.path: problem.source for problem in caught.value.problems}
    assert sources == dict.fromkeys(["env.frames", "env.sloved"], "conf/env/bad.yaml:1, from train.yaml")


def test_null_or_another_file_takes_the_place_of_the_groups_file(small, write):
    assert parse(Train, "env=null").env is None
    assert parse(Train, f"env={write('name: mine', 'mine.yaml')}").env == Env("mine")


def test_a_sweep_chooses_groups(small):
    points = [{"env": "cartpole"}, {"env": "atari/breakout"}]
    results = cfgutil.sweep.run(lambda cfg, run: cfg.env.solved, Train, points, "runs", sources=[ENTRY])
    assert [result.value for result in results] == [500, None]


def test_what_is_saved_needs_no_tree(small):
    cfg = parse(Train, "env=atari/breakout")
    cfgutil.save(cfg, "saved.yaml")
    assert cfgutil.load(Train, "saved.yaml") == cfgutil.parse_args(Train, cfgutil.to_args(cfg)) == cfg


@pytest.mark.parametrize("self_first", [True, False])
def test_self_says_whether_the_entry_or_the_group_wins(tree, write, self_first):
    defaults = "_self_, {env: cartpole}" if self_first else "{env: cartpole}, _self_"
    write(f"defaults: [{defaults}]\nenv: {{frames: 9}}", ENTRY)
    assert parse(Train).env.frames == by_hydra()["env"]["frames"] == (1 if self_first else 9)


def test_a_group_that_must_be_chosen_lists_its_files(tree, write):
    write("defaults:\n  - env: ???\nseed: ???", ENTRY)
    assert "You must specify 'env'" in error_of(ENTRY, {"seed": 1})
    assert "cartpole" in error_of(ENTRY)
    assert "seed   is missing" in error_of(ENTRY, {"env": "pong"})
    assert parse(Train, "env=cartpole", "seed=2").env.name == "cartpole"


@pytest.mark.parametrize("folder", [".", "conf/entries", "/"])
def test_the_search_path_starts_at_the_working_directory_or_above_the_entry(tree, write, monkeypatch, folder):
    entry = write("defaults: [{env: cartpole}]\nhydra: {searchpath: [file://conf]}", "conf/entries/a.yml")
    entry = os.path.abspath(entry)
    monkeypatch.chdir(folder)
    assert cfgutil.load(Train, entry).env.solved == 500


def test_hydras_own_settings_are_dropped_with_the_plugins_that_they_name(tree, write):
    write("defaults: [{override job_logging: colorlog}]\nrun: {dir: '${now:%H}'}", "conf/hydra/default.yaml")
    write(
        "# @package _global_\ndefaults: [{override /hydra/launcher: slurm}]\nhydra: {a: 1}", "conf/on/b.yaml"
    )
    text = """
        defaults:
          - env: cartpole
          - hydra: default
          - "on": b
          - override hydra/sweeper: optuna
          - override hydra/sweeper/sampler: tpe
        hydra: {sweeper: {n_trials: 3}}
    """
    assert cfgutil.load(Train, write(text, ENTRY)).env.name == "cartpole"
    assert cfgutil.load(Train, write("seed: 4\nhydra: {run: {dir: .}}")).seed == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("defaults: [{env: pang}]", "there is no env/pang.yaml in conf; did you mean env/pong?"),
        ("defaults: [{env: x}]", "there is no env/x.yaml in conf; env has atari/breakout, "),
        ("defaults: [{model: x}]", "there is no model/x.yaml in conf"),
        ("defaults: [{env: torn}]", "conf/env/torn.yaml:2: bad YAML"),
        ("defaults: [{env: bomb}]", "conf/env/bomb.yaml"),
        ("defaults: []\nseed: $${env}", "seed has $${, which Hydra and cfgutil read differently"),
        ("defaults: [train]", "its defaults lists form a cycle"),
        ("defaults: [{env: pong}, {env: cartpole}]", "Hydra cannot compose it: Multiple values for env"),
        (
            "defaults: [{env: pong}]\nhydra: {searchpath: [pkg://this]}",
            "has pkg://this, but a data file imports",
        ),
        ("defaults: [{env: cartpole}]\nseed: ${now:%H}", "cfgutil.Incidental"),
        ("defaults: [{env: cartpole}]\nseed: ${hydra:job.num}", "needs a job that Hydra runs"),
    ],
)
def test_a_tree_that_cannot_be_loaded_says_why(tree, write, text, message):
    write("a: [1\n", "conf/env/torn.yaml")
    aliases = (f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(9))
    write("\n".join(["a0: &a0 1", *aliases]), "conf/env/bomb.yaml")
    error = error_of(write(text, ENTRY))
    assert message in error
    assert "train.yaml" in error
    assert "this" not in sys.modules


def test_a_misspelt_choice_is_an_error_in_an_optional_group_too(tree, write):
    write("defaults: [{optional env: null}]", ENTRY)
    assert "did you mean env/pong?" in error_of(ENTRY, {"env": "pang"})


def test_a_field_may_be_named_defaults_and_a_folder_may_be_named_like_a_field(tree, write):
    cls = class_for(["defaults", "net"])
    assert vars(cfgutil.load(cls, write("{defaults: [a, b], net: 1}"))) == {"defaults": ["a", "b"], "net": 1}
    assert vars(cfgutil.load(class_for(["net"]), write("{defaults: [], net: x}", ENTRY), {"net": "mlp"})) == {
        "net": "mlp"
    }


def test_a_program_that_uses_hydra_keeps_its_own_and_its_schemas_count(small, write):
    ConfigStore.instance().store("stored", Env("stored"), group="env")
    write("mine: 1", "other/a.yaml")
    with initialized("other"):
        hydra.version.VersionBase.instance().version_base = version = object()
        assert parse(Train, "env=stored").env == Env("stored")
        assert hydra.version.getbase() is version
    with initialized("other"):
        parse(Train)
        assert hydra.compose("a") == {"mine": 1}


UNDER_ABSL = """
    import sys
    from dataclasses import dataclass

    from absl import flags

    import cfgutil

    @dataclass
    class Env:
        name: str
        frames: int = 1
        solved: float | None = None

    @dataclass
    class Train:
        env: Env
        label: str = ""

    CONFIG = cfgutil.DEFINE_dataclass("config", Train)
    flags.FLAGS(["train.py", "--config=plain.yaml"])
    print(CONFIG.value.env.name, {"hydra", "omegaconf"} & set(sys.modules))
    flags.FLAGS.unparse_flags()

    sys.modules["hydra"] = None
    try:
        cfgutil.load(Train, "conf/train.yaml")
    except cfgutil.ConfigError as error:
        print(error)
    del sys.modules["hydra"]

    words = "train.py --config=conf/train.yaml --config.env=atari/breakout --config.env.frames=4"
    flags.FLAGS(words.split())
    print(CONFIG.value.env)
"""


def test_under_absl_a_flag_chooses_and_only_a_tree_needs_the_extra(small, write, tmp_path):
    write("env: {name: plain}", "plain.yaml")
    printed = run_script(tmp_path, UNDER_ABSL).stdout
    assert printed.startswith("plain set()\n")
    assert "install cfgutil with its [hydra] extra" in printed
    assert printed.endswith("Env(name='breakout', frames=4, solved=None)\n")
