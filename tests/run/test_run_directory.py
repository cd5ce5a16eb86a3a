import dataclasses
import re
from typing import Annotated, Any

import ml_collections
import numpy as np
import pytest

import cfgutil
from cfgutil import run_directory, sweep
from tests.run.stored import attempt

pytestmark = pytest.mark.slow


@dataclasses.dataclass(frozen=True)
class Adam:
    lr: float = 0.1
    beta: float = 0.9


@dataclasses.dataclass(frozen=True)
class Sgd:
    lr: float = 0.1


@dataclasses.dataclass(frozen=True)
class Train:
    steps: int = 10
    note: str = ""
    optim: Adam | Sgd = Adam()
    token: Annotated[str, cfgutil.Secret] = ""
    extra: Any = None


@dataclasses.dataclass(frozen=True)
class Later(Train):
    dropout: float = 0.0


def settings(folder):
    return re.fullmatch(r"(.*)_[0-9a-f]{10}", folder.name)[1]


def started(root, config, **options):
    folder = run_directory(root, config, **options)
    cfgutil.Run(folder, config=config).close()
    return folder


@pytest.mark.parametrize(
    ("config", "base", "expected"),
    [
        (Train(), None, "base"),
        (Train(steps=5, optim=Adam(lr=3e-4)), None, "lr-0.0003_steps-5"),
        (Train(optim=Sgd()), None, "optim-Sgd"),
        (Train(steps=5, note="a"), Train(steps=5), "note-a"),
        (Train(), Train(steps=5), "steps-10"),
        (Train(note="../\x1b[2J é"), None, "note-..-2J"),
        (Train(token="hunter2"), None, "base"),
        ({"train": Train(token="hunter2")}, {"train": Train()}, "base"),
        (dataclasses.make_dataclass("C", [("data", str), ("seed", int, 0)])("c4"), None, "data-c4"),
        ({"seed": 1, "optim": {"lr": 0.5}}, None, "lr-0.5_seed-1"),
        ({"optim.lr": 0.5, "items": 2}, None, "items-2_lr-0.5"),
        (ml_collections.ConfigDict({"seed": 1, "items": 2}), {"seed": 1}, "items-2"),
    ],
)
def test_a_new_folder_is_named_by_what_differs_and_is_not_created(tmp_path, config, base, expected):
    folder = run_directory(tmp_path / "runs", config, base=base)
    assert (folder.parent, settings(folder)) == (tmp_path / "runs", expected)
    assert folder.name.endswith(cfgutil.fingerprint(config)[:10]) and not list(tmp_path.iterdir())


def test_the_name_is_that_of_the_trial(tmp_path):
    (trial,) = sweep.trials(Train, [{"optim.lr": "1e-3", "steps": 7}])
    assert run_directory(tmp_path, trial.config).name == trial.name


def test_the_same_config_continues_and_another_gets_its_own_folder(tmp_path):
    first, second = started(tmp_path, Train()), started(tmp_path, Train(steps=5))
    assert first != second and started(tmp_path, Train(token="new")) == first
    assert len(cfgutil.list_runs(tmp_path)) == 2


def test_a_run_is_found_whatever_its_folder_is_called(tmp_path):
    started(tmp_path, Train(steps=5)).rename(tmp_path / "best")
    assert run_directory(tmp_path, Train(steps=5), base=Train(steps=5)) == tmp_path / "best"


def test_a_new_field_at_its_default_keeps_the_folder_of_a_run_and_of_a_trial(tmp_path):
    folder = started(tmp_path, Train(steps=5))
    assert started(tmp_path, Later(steps=5)) == folder != run_directory(tmp_path, Later(steps=5, dropout=0.1))

    points = sweep.paired(steps=[1, 2], token=["a", "b"])
    before = sweep.run(lambda config, run: "old", Train, points, tmp_path / "sweep")
    after = sweep.run(lambda config, run: "new", Later, points, tmp_path / "sweep", accept_code=True)
    assert [(r.trial.name, r.value) for r in after] == [(r.trial.name, "old") for r in before]
    changed = sweep.run(lambda config, run: "new", Later(dropout=0.1), points, tmp_path / "sweep")
    assert {result.value for result in changed} == {"new"}


def test_a_value_that_the_saved_config_does_not_record_is_no_match(tmp_path, recwarn):
    field = ("scale", Any, dataclasses.field(default_factory=lambda: np.ones(2)))
    config = dataclasses.make_dataclass("C", [field, ("seed", int, 0)])
    folder = started(tmp_path, config())
    assert run_directory(tmp_path, config()) == folder != run_directory(tmp_path, config(np.zeros(2)))
    assert not recwarn


def test_a_name_that_another_config_has_taken_over_is_not_used(tmp_path):
    folder = started(tmp_path, Train())
    attempt(folder, (0, {"x": 1}), config=Train(steps=20), allow_config_change=True)
    assert run_directory(tmp_path, Train(steps=20)) == folder
    assert started(tmp_path, Train()) == started(tmp_path, Train()) == tmp_path / f"{folder.name}_2"


def test_other_things_in_the_root_do_no_harm(tmp_path):
    (started(tmp_path, Train(steps=1)) / "config.yaml").write_text("{")
    cfgutil.Run(tmp_path / "no_config").close()
    cfgutil.save(Train(), tmp_path / "no_run/config.yaml")
    (tmp_path / "notes.txt").touch()
    folder = run_directory(tmp_path, Train())
    (folder / "checkpoints").mkdir(parents=True)
    assert settings(folder) == "base" and run_directory(tmp_path, Train()) == folder


def test_a_damaged_config_is_reported_and_no_second_run_is_begun(tmp_path):
    (started(tmp_path, Train()) / "config.yaml").write_text("{")
    with pytest.raises(ValueError, match="cannot be read"):
        started(tmp_path, Train())


def test_a_folder_is_named_after_the_preset_that_its_config_is_nearest_to(tmp_path):
    model = dataclasses.make_dataclass("Model", [(f"size{n}", int, 0) for n in range(9)], frozen=True)
    fields = [
        ("data", str),
        ("lr", float, 0.1),
        ("seed", int, 0),
        ("steps", int, 1),
        ("model", model, model()),
    ]
    cls = dataclasses.make_dataclass("C", fields)
    cfgutil.register_presets(model, {"large": model(*range(1, 10))})
    cfgutil.register_presets(cls, {"long": lambda: {"seed": 1, "steps": 9, "model": "large"}})

    def name(*sources):
        return settings(run_directory(tmp_path, cfgutil.load(cls, {"data": "c4"}, *sources)))

    assert [name("long", {"lr": lr}) for lr in (0.01, 0.02)] == ["long_lr-0.01", "long_lr-0.02"]
    assert name({"model": "large"}, {"model.size0": 7}) == "data-c4_model-large_size0-7"
    assert name({"lr": 1}) == "data-c4_lr-1"


def test_the_root_is_a_path_like_any_other(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert run_directory("~/runs", Train()).parent == tmp_path / "runs"
    with pytest.raises(ValueError, match="cannot hold runs"):
        run_directory("ftp://host/runs", Train())


def test_a_section_of_another_class_is_named_by_that_class(tmp_path):
    adam = dataclasses.make_dataclass("Adam", [("b1", float, 0.9)], frozen=True)
    sgd = dataclasses.make_dataclass("Sgd", [("dampen", float, 0.0), ("momentum", float, 0.0)], frozen=True)
    cls = dataclasses.make_dataclass("C", [("optim", adam | sgd, adam())])
    assert cfgutil.run_directory(tmp_path, cls(sgd(momentum=0.5))).name.startswith("momentum-0.5_optim-Sgd_")
