"""Classes and command lines as they are written for pydantic, draccus, tyro and ml_collections."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy.typing
import pydantic
import pytest
from absl import flags as absl_flags
from pydantic_settings import BaseSettings, SettingsConfigDict

import cfgutil
from tests.config.shapes import Opt, Train, flags, holding, problems_of

# pydantic


class Model(pydantic.BaseModel):
    name: str = "small"
    depth: int = 2


class Trainer(pydantic.BaseModel):
    name: str = "shared"
    model: Model = Model()

    @pydantic.model_validator(mode="before")
    @classmethod
    def share_the_name(cls, data):
        if "name" in data and isinstance(data.setdefault("model", {}), dict):
            data["model"].setdefault("name", data["name"])
        return data


@pytest.mark.parametrize(
    "text",
    ['{"name": "big"}', '{"name": "big", "model": {"depth": 3}}', '{"name": "big", "model": {}}', "{}"],
)
def test_a_before_validator_gets_the_data_that_was_given(text, write):
    expected = Trainer.model_validate_json(text)
    loaded = cfgutil.load(Trainer, write(text))
    assert loaded == expected
    assert loaded.model.model_fields_set == expected.model.model_fields_set


class Local(pydantic.BaseModel):
    type: Literal["local"] = "local"


class Remote(pydantic.BaseModel):
    type: Literal["remote"] = "remote"
    lr: float = 1.0

    @pydantic.model_validator(mode="after")
    def double(self):
        self.lr *= 2
        return self


class RemoteInfo(Remote):
    address: str = ""


@pytest.mark.parametrize(
    "union", [Local | Remote, Annotated[Local | Remote, pydantic.Field(discriminator="type")]]
)
def test_a_member_of_a_union_is_made_once_whatever_subclasses_it_has(union):
    cls = pydantic.create_model("C", x=(union, Local()))
    assert repr(flags(cls, "x.type=remote", "x.lr=3").x) == "Remote(type='remote', lr=6.0)"
    assert repr(flags(holding(union, factory=Local), "x.type=remote").x) == "Remote(type='remote', lr=2.0)"


def test_a_validator_may_make_more_keys_legal_but_not_a_typo():
    class Base(pydantic.BaseModel):
        id: str = "base"

    class Game(Base):
        turns: int = 1

    class Job(pydantic.BaseModel):
        env: pydantic.SerializeAsAny[Base] = Base()

        @pydantic.field_validator("env", mode="before")
        @classmethod
        def narrow(cls, data):
            return Game(**data) if isinstance(data, dict) and data.get("id") == "game" else data

    assert flags(Job, "env.id=game", "env.turns=6").env == Game(id="game", turns=6)
    assert problems_of(flags, Job, "env.id=game", "env.trns=6").keys() == {"env.trns"}
    assert problems_of(flags, Job, "env.turns=6").keys() == {"env.turns"}


def test_json_text_is_parsed_by_pydantic(write):
    cls = pydantic.create_model("C", x=(pydantic.Json[list[int]], ...))
    assert cfgutil.load(cls, {"x": "[2]"}).x == cfgutil.load(cls, write("x: '[2]'")).x == [2]
    assert flags(cls, "x=[2]").x == [2]


class Store(pydantic.BaseModel):
    name: str = "default"
    user: str = "nobody"
    shards: int = 1


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="P_", env_nested_delimiter="__", cli_parse_args=True)
    train: Store = Store(name="x")
    seed: int = 0


def test_settings_take_the_environment_field_by_field_and_never_the_command_line(monkeypatch):
    monkeypatch.setenv("P_TRAIN__USER", "ada")
    monkeypatch.setenv("P_SEED", "1")
    monkeypatch.setattr(sys, "argv", ["train.py", "--seed=5", "--unknown"])
    assert cfgutil.load(Settings).model_dump() == {
        "train": {"name": "x", "user": "ada", "shards": 1},
        "seed": 1,
    }
    cfg = flags(Settings, "train.shards=4", "seed=2")
    assert (cfg.train, cfg.seed) == (Store(name="x", user="ada", shards=4), 2)
    assert "environment" in cfgutil.explain(Settings)["train.user"]


@pytest.mark.parametrize("needs_seed", [False, True])
def test_settings_read_the_variables_that_their_own_init_chooses(monkeypatch, needs_seed):
    class Own(BaseSettings):
        seed: int = 0
        shards: int
        hub_key: str = ""

        def __init__(self, **values):
            super().__init__(_env_prefix="P_", **values)

    class Needy(Own):
        def __init__(self, seed, **values):
            super().__init__(seed=seed, **values)

    for name, value in {"SHARDS": "1", "P_SHARDS": "2", "P_HUB_KEY": "a-long-key-12345"}.items():
        monkeypatch.setenv(name, value)
    cls = Needy if needs_seed else Own
    assert cfgutil.load(cls, {"seed": 3}) == cls(seed=3)
    assert cfgutil.to_dict(cfgutil.load(cls, {"seed": 3})) == {"seed": 3, "shards": 2}
    assert "environment" in cfgutil.explain(cls, {"seed": 3})["shards"]


def test_settings_whose_init_hides_their_variables_are_refused():
    class Own(BaseSettings):
        site: str

        def __init__(self, **values):
            super().__init__(_env_prefix=values["site"], **values)

    with pytest.raises(cfgutil.ConfigError, match="before it reads the environment"):
        cfgutil.load(Own, {"site": "a"})


# Dataclasses


@dataclass
class Hub:
    cache_dir: str
    id: str


@dataclass
class Urls:
    cache_dir: str
    urls: list[str] = ()


@pytest.mark.parametrize("source", [Urls, Hub | Urls])
def test_a_url_in_a_value_is_not_opened_and_the_class_whose_required_keys_are_there_is_chosen(
    source, write, monkeypatch
):
    monkeypatch.setattr("fsspec.open", lambda *_, **__: pytest.fail("it opened the URL"))
    monkeypatch.setattr("fsspec.core.url_to_fs", lambda *_, **__: pytest.fail("it opened the URL"))
    cls = holding(dict[str, source] | source)
    assert cfgutil.load(cls, write("x: {cache_dir: 'memory://b/x'}")).x == Urls("memory://b/x")


def test_beside_str_the_name_of_a_draccus_choice_is_text_as_draccus_has_it(write):
    import draccus

    @dataclass
    class Schedule(draccus.ChoiceRegistry):
        pass

    @Schedule.register_subclass("inv")
    @dataclass
    class Inverse(Schedule):
        power: float = 1.0

    cls = holding(Schedule | str, "cosine")
    for data in ({"x": "inv"}, {"x": {"type": "inv", "power": 2.0}}):
        cfg = cfgutil.load(cls, write(str(data).replace("'", "")))
        assert cfg == draccus.decode(cls, data) == cfgutil.parse_args(cls, cfgutil.to_args(cfg))


def test_a_later_file_for_a_section_drops_the_earlier_ones_keys_but_not_single_keys(write):
    write("{lr: 1, wd: 2}", "first.yaml")
    write("lr: 3", "second.yaml")
    words = [f"--config={write('opt: first.yaml')}", "--config.opt=second.yaml"]
    assert cfgutil.parse_args(Train, words).opt == Opt(3, 0)
    assert cfgutil.load(Train, write("{opt: first.yaml, opt.wd: 5}"), {"opt": "second.yaml"}).opt == Opt(3, 5)


def test_an_array_like_takes_a_list_of_numbers():
    assert list(flags(holding(numpy.typing.ArrayLike, (8, 8)), "x=[16,32]").x) == [16, 32]


HALVE = lambda x: x / 2  # noqa: E731


@pytest.mark.slow
@pytest.mark.parametrize("annotation", [Any, Callable])
@pytest.mark.parametrize("name", ["dots_saveable", "nothing_saveable", "HALVE"])
def test_what_was_read_by_a_name_is_saved_by_it(annotation, name, tmp_path):
    import jax  # noqa: F401

    name = f"{__name__}.{name}" if name.isupper() else f"jax.checkpoint_policies.{name}"
    cls = holding(annotation, holding)
    cfg = flags(cls, f"x={name}")
    cfgutil.save(cfg, tmp_path / "c.yaml")
    assert cfgutil.to_args(cfg) == [f"--config.x={name}"]
    for _ in range(2):
        cfgutil.Run(tmp_path / "run", config=cfg, console_secs=None).close()
    assert cfgutil.load(cls, tmp_path / "c.yaml") == cfgutil.load(cls, tmp_path / "run") == cfg


def test_a_blank_is_empty_text_unless_the_field_may_be_none(write):
    file = write("x:")
    assert (cfgutil.load(holding(str, "a"), file).x, cfgutil.load(holding(str | None, "a"), file).x) == (
        "",
        None,
    )


# Command lines


@dataclass
class Job:
    steps: int = 1
    sizes: list[int] = field(default_factory=list)
    names: tuple[str, ...] = ()
    opt: Opt = field(default_factory=Opt)
    wandb: Opt | None = None
    ema: Opt | None = field(default_factory=Opt)


@pytest.mark.parametrize(
    ("words", "changes"),
    [
        ("opt.lr=1e-3 steps=5", {"opt": Opt(1e-3), "steps": 5}),
        ("config=c.yaml ++opt.wd=1", {"steps": 7, "opt": Opt(wd=1)}),
        ("--sizes 64 128 --steps 2", {"sizes": [64, 128], "steps": 2}),
        ("--sizes -1 -2 3 --steps 2", {"sizes": [-1, -2, 3], "steps": 2}),
        ("--names a b steps=2", {"names": ("a", "b"), "steps": 2}),
        ("--wandb --no-ema", {"wandb": Opt(), "ema": None}),
        ("--wandb --wandb.lr 1", {"wandb": Opt(1)}),
        ("--wandb steps=2", {"wandb": Opt(), "steps": 2}),
        ("--config.wandb=build", {"wandb": Opt()}),
    ],
)
def test_parse_args_takes_the_forms_of_other_tools(words, changes, write):
    write("steps: 7")
    assert cfgutil.parse_args(Job, words.split(), prefix=False) == Job(**changes)


def test_under_absl_build_makes_a_section_and_0_removes_it():
    values = absl_flags.FlagValues()
    holder = cfgutil.DEFINE_dataclass("config", Job, flag_values=values)
    values(["train.py", "--config.wandb=build", "--config.ema=0"])
    assert holder.value == Job(wandb=Opt(), ema=None)
