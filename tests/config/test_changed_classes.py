"""A class changes, and its old files, flags, runs and finished trials stay good."""

import enum
from dataclasses import dataclass, field, make_dataclass
from typing import Annotated

import pytest
from absl import flags as absl_flags
from ml_collections import ConfigDict

import cfgutil
from cfgutil import Incidental, Renamed, sweep
from tests.config.shapes import flags, holding, problems_of, warned

pytestmark = pytest.mark.slow


class Mode(enum.Enum):
    AUTO = "auto"


class Old:
    @dataclass(frozen=True)
    class Data:
        seq_len: int = 8
        path: str = "a"

    Adam = make_dataclass("Adam", [("lr", float, 0.1)], frozen=True)
    Sgd = make_dataclass("Sgd", [("lr", float, 0.1)], frozen=True)
    leaves = (("rate", int, 1), ("width", int, 4), ("out", str, "a"), ("mode", str, "auto"))
    Train = make_dataclass("Train", [*leaves, ("data", Data, Data()), ("optim", Adam | Sgd, Adam())])


@dataclass(frozen=True)
class Data:
    path: str = "a"


@dataclass(frozen=True)
class Model:
    length: Annotated[int, Renamed("data.seq_len")] = 8
    width: Annotated[int, Renamed(".width")] = 4


@dataclass(frozen=True)
class AdamW:
    lr: float = 0.1
    decay: float = 0.0


@dataclass
class Train:
    lr: Annotated[float, Renamed("rate")] = 1.0
    out: Annotated[str, Incidental] = "a"
    mode: Mode = Mode.AUTO
    data: Data = Data()
    model: Model = Model()
    optim: Annotated[AdamW, Renamed("Adam")] | Old.Sgd = AdamW()


@pytest.mark.parametrize(
    "source",
    [
        {"data": {"seq_len": 16, "path": "b"}},
        {"data.seq_len": 16, "data.path": "b"},
        ConfigDict({"data": {"seq_len": 16, "path": "b"}}),
        "data:\n  seq_len: 16\n  path: b",
    ],
)
def test_a_field_moves_between_sections(source, write):
    source = write(source) if isinstance(source, str) else source
    cfg, message = warned(cfgutil.load, Train, source)
    assert cfg == Train(data=Data("b"), model=Model(16))
    assert message.startswith("data.seq_len: is now called model.length")
    assert warned(cfgutil.load, Train, source, {"model.length": 2})[0].model.length == 2


def test_an_old_path_works_in_flags_and_references(write):
    values = absl_flags.FlagValues()
    holder = cfgutil.DEFINE_dataclass("config", Train, flag_values=values)
    warned(
        cfgutil.flags_parser,
        ["train.py", "--config.model.width=1", "--config.data.seq_len=2"],
        flag_values=values,
    )
    assert holder.value.model == Model(2, 1)
    assert warned(flags, Train, "width=3")[0].model.width == 3
    assert warned(cfgutil.load, Train, write("width: 3\nout: w${width}"))[0].out == "w3"


def test_a_section_that_is_gone_leaves_only_its_unknown_keys():
    cls = holding(Model, Model())
    assert warned(cfgutil.load, cls, {"data": {"seq_len": 2}})[0].x.length == 2
    assert problems_of(cfgutil.load, cls, {"data": {"seq_len": 2, "path": "b"}}).keys() == {"data"}


def test_an_old_path_beside_the_new_one_or_with_two_meanings_is_an_error():
    assert "given too" in problems_of(cfgutil.load, Train, {"width": 1, "model": {"width": 2}})["width"]
    twice = make_dataclass("Twice", [("a", Model, Model()), ("b", Model, Model())])
    assert "both a.width and b.width" in problems_of(cfgutil.load, twice, {"width": 1})["width"]


def test_a_variant_is_renamed(write):
    cfg, message = warned(cfgutil.load, Train, {"optim": "sgd"}, write("optim: {_type_: Adam, lr: 1}"))
    assert cfg.optim == AdamW(1)
    assert message == "optim: the class Adam is now called AdamW (c.yaml:1)"
    assert flags(Train, "optim=AdamW").optim == AdamW()


def test_an_incidental_field_is_saved_and_shown_but_is_no_part_of_an_identity(tmp_path):
    assert cfgutil.diff(Train, Train(out="b")) == {"out": ("a", "b")}
    assert (
        cfgutil.fingerprint(Train(out="b"))
        == cfgutil.fingerprint(Train())
        != cfgutil.fingerprint(Train(lr=2))
    )
    section = holding(Annotated[Data, Incidental] | None, None)
    assert cfgutil.fingerprint(section(Data("b"))) == cfgutil.fingerprint({})
    assert "Incidental" in problems_of(sweep.trials, Train, sweep.combine(out=["a", "b"], lr=[1, 2]))["out"]
    assert len(sweep.trials(Train, sweep.paired(out=["a", "b"], lr=[1, 2]))) == 2
    assert cfgutil.run_directory(tmp_path, Train(out="b")) == cfgutil.run_directory(tmp_path, Train())
    for step, out in enumerate("ab"):
        with cfgutil.Run(tmp_path, config=Train(out=out)) as run:
            run.log({"loss": 1.0}, step)
    assert cfgutil.load(Train, cfgutil.read_run(tmp_path)).out == "b"


def test_a_restart_survives_every_change_that_keeps_the_values(tmp_path):
    old = Old.Train(rate=2, width=5, data=Old.Data(16))
    folder = cfgutil.run_directory(tmp_path, old)
    cfgutil.Run(folder, config=old).close()
    new = Train(lr=2, out="elsewhere", model=Model(16, 5))
    assert cfgutil.run_directory(tmp_path, new) == folder
    with pytest.raises(ValueError, match=r"model.length: 16 -> 8\n  optim.decay: 0.0 -> 1.0\n"):
        cfgutil.Run(folder, config=Train(lr=2, model=Model(8, 5), optim=AdamW(decay=1)))
    with cfgutil.Run(folder, config=new) as run:
        run.log({"loss": 1.0}, 0)
    assert cfgutil.diff(folder, new) == {}


def test_a_removed_field_is_a_difference_and_nothing_is_constructed(tmp_path):
    made = []
    cfgutil.Run(tmp_path, config=make_dataclass("C", [("a", int, 1), ("gone", Data, Data())])()).close()
    cfg = make_dataclass("C", [("a", int, 1)], namespace={"__post_init__": lambda self: made.append(1)})()
    with pytest.raises(ValueError, match=r"gone.path: 'a' -> '\?\?\?'"):
        cfgutil.Run(tmp_path, config=cfg)
    assert made == [1]


def test_a_new_required_field_is_a_difference(tmp_path):
    cfgutil.Run(tmp_path, config=Data()).close()
    newer = make_dataclass("Data", [("seed", int), ("path", str, field(default="a"))])
    with pytest.raises(ValueError, match=r"seed: '\?\?\?' -> 1"):
        cfgutil.Run(tmp_path, config=newer(1))


def test_a_restart_may_change_only_the_paths_that_are_allowed(tmp_path):
    cfgutil.Run(tmp_path, config=Train()).close()
    changed = Train(lr=2, model=Model(1, 1))
    with pytest.raises(ValueError, match=r"another config:\n  lr: 1.0 -> 2.0\nChoose"):
        cfgutil.Run(tmp_path, config=changed, allow_config_change=["model"])
    with pytest.raises(cfgutil.ConfigError, match="did you mean model"):
        cfgutil.Run(tmp_path, config=changed, allow_config_change=["modle"])
    with cfgutil.Run(tmp_path, config=changed, allow_config_change=["model", "lr"]) as run:
        run.log({"loss": 1.0})
    assert cfgutil.load(Train, tmp_path / "config.1.yaml") == Train()


def test_no_finished_trial_is_repeated(tmp_path):
    first = sweep.run(lambda cfg, run: cfg.rate, Old.Train, sweep.combine(rate=[1, 2]), tmp_path)
    again = sweep.run(lambda cfg, run: "new", Train, sweep.combine(lr=[1, 2, 3]), tmp_path, accept_code=True)
    assert [result.value for result in again] == [1, 2, "new"]
    assert [result.trial.name for result in again[:2]] == [result.trial.name for result in first]
