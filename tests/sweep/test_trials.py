import gc
import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cfgutil
from cfgutil import sweep
from tests.sweep.trainers import Optim, Train


@dataclass
class Sgd:
    momentum: float = 0.9


@dataclass
class Login:
    user: str = "me"
    token: Annotated[str, cfgutil.Secret] = ""


@dataclass
class Model:
    width: int = 64
    depth: Annotated[int, cfgutil.Renamed("layers")] = 2
    seed: int = 0
    name: str = "model"
    out: str = ""
    optim: Optim | Sgd = Optim()
    groups: list[Optim] = field(default_factory=lambda: [Optim(), Optim()])
    betas: tuple[float, float] = (0.9, 0.99)
    scales: dict[str, float] = field(default_factory=dict)
    login: Login = field(default_factory=Login)
    init: Callable | list[Callable] | None = None

    def __post_init__(self):
        if self.width % 2:
            raise ValueError("width must be even")


def names(points, base=Model, **options):
    return [trial.name for trial in sweep.trials(base, points, **options)]


def problems(points, **options):
    with pytest.raises(cfgutil.ConfigError) as caught:
        sweep.trials(Model, points, **options)
    return [(problem.path, problem.source) for problem in caught.value.problems]


def test_two_paired_shapes_times_two_seeds_are_four_trials():
    points = sweep.times(sweep.paired(width=[64, 128], depth=[2, 4]), sweep.combine(seed=[0, 1]))
    found = sweep.trials(Model, points)
    assert [trial.config for trial in found] == [
        Model(width, depth, seed) for width, depth in [(64, 2), (128, 4)] for seed in (0, 1)
    ]
    assert [trial.overrides for trial in found] == points


def test_the_base_comes_first_then_the_sources_then_the_point(tmp_path):
    file = tmp_path / "big.yaml"
    file.write_text("width: 256\nseed: 5\nout: runs/${name}-${seed}\n")
    base = Model(width=2, depth=8, name="b")
    for sources in ([file], iter([file]), file, str(file)):
        [trial] = sweep.trials(base, [{"seed": 1}], sources=sources)
        assert trial.config == Model(width=256, depth=8, seed=1, name="b", out="runs/b-1")


def test_trials_share_nothing_mutable():
    base, scales = Model(), {"a": 1.0}
    first, second = sweep.trials(base, sweep.combine(seed=[0, 1], scales=scales))
    first.config.groups.clear()
    first.config.scales.clear()
    assert (second.config, base, scales) == (Model(seed=1, scales={"a": 1.0}), Model(), {"a": 1.0})


def test_the_problems_of_all_points_are_one_error():
    points = [{"seed": 1}, {"widht": 8}, {"seed": 2}, {"optim.lr": "fast", "depth": 1.5}, {"width": 3}]
    assert sorted(problems(points)) == [
        ("", "point 5"),
        ("depth", "point 4"),
        ("optim.lr", "point 4"),
        ("widht", "point 2"),
    ]


@pytest.mark.parametrize("switch", [gc.disable, gc.enable])
def test_the_garbage_collector_is_left_as_it_was_found(switch):
    switch()
    problems([{"widht": 1}])
    is_enabled = gc.isenabled()
    gc.enable()
    assert is_enabled == (switch is gc.enable)


def test_a_slip_in_many_points_is_told_once():
    points = sweep.concat(sweep.combine(seed=range(200), widht=8), [{"depth": "deep"}])
    assert problems(points) == [("widht", "points 1, 2, 3 and 197 more"), ("depth", "point 201")]


def test_a_problem_in_a_file_names_the_points_only_if_it_depends_on_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.yaml").write_text("depth: deep\nseed: ${name}\n")
    assert problems([{"name": "1"}, {"name": "x"}], sources=["a.yaml"]) == [
        ("depth", "a.yaml:1"),
        ("seed", "a.yaml:2, with point 2"),
    ]


def test_points_that_give_the_same_config_are_one_trial_in_any_order():
    points = [{"optim.lr": 1}, {"optim": {"lr": "1e0"}}, {"optim.lr": np.float32(1), "seed": 0}]
    assert names(points) == names(points[::-1]) == names(points[:1]) == names(points[1:2])
    assert len(names([{"optim.lr": float("nan")}, {"seed": 1}, {"optim.lr": float("nan")}])) == 2


@pytest.mark.parametrize(
    ("point", "start"),
    [
        ({}, "base"),
        ({"width": 128, "optim.lr": "3e-4"}, "lr-0.0003_width-128"),
        ({"optim.lr": 10**-3.5, "optim.wd": 1e7}, "lr-0.000316228_wd-1e07"),
        ({"optim.lr": 1, "groups[1].lr": 2}, "groups.1.lr-2_optim.lr-1"),
        ({"betas": "0.8,0.9"}, "betas-0.8-0.9"),
        ({"betas[0]": 0.5}, "betas.0-0.5"),
        ({"optim": "sgd"}, "optim-Sgd"),
        ({"optim": {"_type_": "sgd", "momentum": 0}}, "momentum-0_optim-Sgd"),
        ({"scales": {"embed": 2, "]": 3}}, "3_embed-2"),
        ({"init": np.zeros}, "init-zeros"),
        ({"name": "../../etc; rm *"}, "name-..-..-etc-rm"),
        ({"login": {"user": "you", "token": "hunter2"}}, "user-you"),
        ({"login": Login(token="hunter2")}, "base"),
    ],
)
def test_a_name_shows_the_point(point, start):
    [name] = names([point], base=Model(init=np.ones))
    assert re.fullmatch(f"{re.escape(start)}_[0-9a-f]{{10}}", name), name


def test_an_old_key_still_gives_a_name():
    with pytest.warns(match="layers"):
        assert names([{"layers": 3}])[0].startswith("layers-3_")


@given(st.lists(st.tuples(st.text(), st.floats(allow_nan=False)), unique=True, max_size=5), st.randoms())
def test_names_are_short_safe_unique_and_free_of_order(settings, random):
    points = [{"name": text, "out": text, "scales": {text: number}} for text, number in settings]
    found = names(points)
    assert all(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{,63}", name) for name in found)
    assert len({name.lower() for name in found}) == len(points)
    shuffled = [dict(reversed(point.items())) for point in random.sample(points, len(points))]
    assert sorted(names(shuffled)) == sorted(found)


@pytest.mark.slow
def test_a_name_is_the_same_in_another_process():
    code = "from tests.sweep.trainers import *; print(sweep.trials(Train, [{'seed': 1, 'act': 'a'}])[0].name)"
    variables = os.environ | {"PYTHONHASHSEED": "7"}
    name = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2], env=variables)
    assert [name.decode().strip()] == names([{"act": "a", "seed": 1}], Train)


def test_points_that_differ_only_in_a_secret_are_refused():
    assert problems(sweep.combine({"login.token": ["hunter2", "swordfish"]})) == [("login.token", "")]
    found = sweep.trials(Model, sweep.paired({"login.token": ["hunter2", "swordfish"], "seed": [1, 2]}))
    assert [trial.config.login.token for trial in found] == ["hunter2", "swordfish"]
    assert "hunter2" not in repr(found)


def starts(points):
    return [name.rpartition("_")[0] for name in names(points)]


def test_lambdas_are_trials_of_their_own():
    assert starts(sweep.combine(init=[lambda: 0, lambda: 1, lambda: 0])) == ["init-lambda-0", "init-lambda-1"]


def test_names_show_what_differs_between_the_trials():
    alike = {"name": "a-very-long-name-indeed", "depth": 100, "betas": (0.125, 0.875), "out": "somewhere"}
    assert [name[:8] for name in starts(sweep.combine(alike, width=[2, 4]))] == ["width-2_", "width-4_"]
    assert starts(sweep.combine(out=[f"/mnt/shared/datasets/text/{n}" for n in ("c4", "pile")])) == [
        "out-c4",
        "out-pile",
    ]
    assert starts(sweep.combine(optim=[Sgd(0.5), Sgd(0.8)])) == [
        f"momentum-{n}_optim-Sgd" for n in (0.5, 0.8)
    ]
