"""What is particular to pydantic."""

import datetime
import decimal
from pathlib import Path
from typing import Annotated, Generic, Literal, TypeVar

import pydantic
import pytest
from pydantic import BaseModel, Field
from pydantic_settings import BaseSettings

import cfgutil
from tests.config.shapes import Color, Opt, assert_same, flags, holding, problems_of, reloaded

T = TypeVar("T")


def help_of(cls, capsys):
    with pytest.raises(SystemExit):
        cfgutil.parse_args(cls, ["--help"])
    return capsys.readouterr().out


@pytest.fixture(params=["model", "dataclass"])
def define(request):
    """A decorator that makes a pydantic model, or a pydantic dataclass, of a class's body."""

    def as_model(cls):
        body = {name: value for name, value in vars(cls).items() if name not in ("__dict__", "__weakref__")}
        return type(BaseModel)(cls.__name__, (BaseModel,), body | {"__annotations__": cls.__annotations__})

    return as_model if request.param == "model" else pydantic.dataclasses.dataclass


def test_field_gives_the_default_the_doc_and_the_bounds(define, capsys):
    @define
    class C:
        lr: float = Field(0.1, gt=0, description="The size of a step.")
        tags: list[str] = Field(default_factory=lambda: ["a"], max_length=2)
        name: str = Field("a", pattern="^[a-z]+$")

    assert_same(cfgutil.load(C), C())
    assert flags(C, "tags+=b").tags == ["a", "b"]
    assert set(problems_of(flags, C, "lr=0", "tags=a,b,c")) == {"lr", "tags"}
    assert "pattern" in problems_of(flags, C, "name=A1")["name"]
    assert "--config.lr float = 0.1 (above 0) The size of a step." in " ".join(help_of(C, capsys).split())
    assert cfgutil.json_schema(C)["properties"]["lr"]["anyOf"][0]["exclusiveMinimum"] == 0


def test_a_field_with_no_default_is_missing(define):
    @define
    class C:
        steps: int = Field(description="How many.")

    assert problems_of(cfgutil.load, C) == {"steps": "is missing; give an int"}


def test_a_factory_may_use_the_other_values():
    class C(BaseModel):
        width: int = 2
        hidden: int = Field(default_factory=lambda data: 4 * data["width"])

    assert flags(C, "width=3").hidden == 12
    assert cfgutil.override(C(), {"width": 3}).hidden == 12
    for cfg in (C(width=3), C(hidden=1)):
        assert cfgutil.parse_args(C, cfgutil.to_args(cfg)) == cfg
    assert cfgutil.dataclass_from_config(C, cfgutil.config_from_dataclass(C)).hidden == 8


def test_a_field_is_given_by_its_name_or_an_alias(define, tmp_path):
    @define
    class C:
        lr: float = Field(0.1, alias="learning_rate", lt=5)
        wd: float = Field(0.0, validation_alias=pydantic.AliasChoices("decay", "l2"))

    expected = C(learning_rate=1, decay=2)
    assert cfgutil.load(C, {"lr": 1, "wd": 2}) == expected
    assert flags(C, "learning_rate=1", "l2=2") == expected
    assert cfgutil.override(C(decay=2), {"lr": 1}) == expected
    assert cfgutil.to_dict(expected) == {"lr": 1.0, "wd": 2.0}
    assert cfgutil.fingerprint(expected, exclude="learning_rate") == cfgutil.fingerprint({"wd": 2})
    assert reloaded(expected, tmp_path) == expected
    assert list(problems_of(flags, C, "learning_rate=9")) == ["lr"]


def test_validators_run_once(define):
    calls = []

    @define
    class Inner:
        lr: float = 1.0

        @pydantic.field_validator("lr")
        @classmethod
        def _field(cls, value):
            calls.append("field")
            return value * 2

        @pydantic.model_validator(mode="after")
        def _whole(self):
            calls.append("whole")
            return self

    @define
    class Outer:
        inner: Inner
        more: list[Inner] = Field(default_factory=list)
        maybe: Inner | None = None

    assert cfgutil.load(Inner, {"lr": 2}, {"lr": 3}).lr == 6
    assert calls == ["field", "whole"]
    calls.clear()
    cfg = cfgutil.load(Outer, {"inner.lr": 1, "more": [{"lr": 2}], "maybe": {"lr": 3}})
    assert (cfg.inner.lr, cfg.more[0].lr, cfg.maybe.lr) == (2, 4, 6)
    assert calls == ["field", "whole"] * 3


def test_override_does_not_apply_a_validator_to_its_own_result(define):
    @define
    class C:
        lr: Annotated[float, pydantic.AfterValidator(lambda value: value * 2)] = 1.0
        seed: int = 0

    assert cfgutil.override(C(), {"seed": 1}) == C(seed=1)
    assert cfgutil.override(C(lr=2), {"lr": 3}).lr == 6
    assert "alters lr each time" in problems_of(cfgutil.override, C(lr=2), {"seed": 1})[""]


def test_a_before_validator_sees_what_the_type_would_refuse(define):
    @define
    class C:
        steps: int = 1
        sizes: Annotated[list[int], pydantic.BeforeValidator(lambda size: [size] * 2)] = Field([1])

        @pydantic.field_validator("steps", mode="before")
        @classmethod
        def _thousands(cls, value):
            return value.replace("k", "000") if isinstance(value, str) else value

    assert flags(C, "steps=2k").steps == cfgutil.load(C, {"steps": "2k"}).steps == 2000
    assert cfgutil.load(C, {"sizes": 3}).sizes == [3, 3]
    assert list(problems_of(flags, C, "steps=many")) == ["steps"]


def test_a_before_validator_gets_text_where_pydantic_would_give_it_text(define, tmp_path):
    @define
    class C:
        out: Annotated[Path, pydantic.BeforeValidator(lambda text: text.replace("$ROOT", "/data"))]
        days: list[datetime.date] | None = None

        @pydantic.field_validator("days", mode="before")
        @classmethod
        def _parse(cls, texts):
            return list(map(datetime.date.fromisoformat, texts))

    given = {"out": "$ROOT/x", "days": ["2020-01-02"]}
    cfg = cfgutil.load(C, given)
    assert cfg == C(**given) == flags(C, "out=$ROOT/x", "days=2020-01-02") == reloaded(cfg, tmp_path)
    assert cfg.out == Path("/data/x")


def test_a_validator_of_the_whole_input_may_fill_a_field_or_take_a_shorthand():
    class Optim(BaseModel):
        name: str
        label: str

        @pydantic.model_validator(mode="before")
        @classmethod
        def _expand(cls, data):
            data = {"name": data} if isinstance(data, str) else data
            return {"label": data.get("name", "").upper()} | data

    class C(BaseModel):
        optim: Optim

    assert cfgutil.load(C, {"optim": "sgd"}) == flags(C, "optim.name=sgd") == C(optim="sgd")
    assert list(problems_of(flags, C, "optim.label=x")) == ["optim.name"]


def test_what_a_validator_raises_is_a_problem_at_its_path(define, write):
    @define
    class Inner:
        width: int = 2
        heads: int = 1

        @pydantic.field_validator("width")
        @classmethod
        def _even(cls, value):
            if value % 2:
                raise ValueError("must be even")
            return value

        @pydantic.model_validator(mode="after")
        def _divides(self):
            if self.width % self.heads:
                raise ValueError("heads must divide width")
            return self

    @define
    class Outer:
        x: list[Inner]

    for cls in (Outer, holding(list[Inner])):
        problems = problems_of(cfgutil.load, cls, {"x": [{"width": 3}, {"heads": 3}]})
        assert problems == {"x[0].width": "must be even", "x[1]": "heads must divide width"}
        with pytest.raises(cfgutil.ConfigError, match=r"c\.yaml:3"):
            cfgutil.load(cls, write("x:\n- heads: 1\n  width: 3"))
        assert "ZeroDivisionError" in str(problems_of(cfgutil.load, cls, {"x": [{"heads": 0}]}))


def test_a_secret_str_is_a_secret(define, capsys):
    @define
    class C:
        token: pydantic.SecretStr = pydantic.SecretStr("hunter1")
        other: pydantic.SecretStr | None = None

    cfg = flags(C, "token=007", "other=hunter2")
    assert (cfg.token.get_secret_value(), cfg.other.get_secret_value()) == ("007", "hunter2")
    assert (cfgutil.to_dict(cfg), cfgutil.to_args(cfg)) == ({}, [])
    assert cfgutil.fingerprint(cfg) == cfgutil.fingerprint(C())
    assert "hunter" not in help_of(C, capsys) + str(problems_of(cfgutil.load, C, {"token": ["hunter3"]}))


def test_a_model_that_allows_extras_keeps_them(tmp_path):
    class C(BaseModel, extra="allow"):
        lr: float = 0.1

    cfg = cfgutil.load(C, {"a": 1, "b": {"c": 2}}, {"b.d": 3})
    assert cfg == C(a=1, b={"c": 2, "d": 3})
    assert cfgutil.override(cfg, {"lr": 1}) == C(lr=1, a=1, b={"c": 2, "d": 3})
    assert cfgutil.override(cfg, {"b.c": 1}) == C(a=1, b={"c": 1, "d": 3})
    assert (
        reloaded(cfg, tmp_path) == cfgutil.dataclass_from_config(C, cfgutil.config_from_dataclass(cfg)) == cfg
    )
    assert cfgutil.parse_args(C, cfgutil.to_args(cfg)) == cfg
    cfgutil.update_dataclass(cfg, {"a": 2})
    assert cfg.a == 2


def test_types_that_only_pydantic_knows_are_read_and_saved(define, tmp_path):
    @define
    class C:
        price: decimal.Decimal = decimal.Decimal(1)
        url: pydantic.HttpUrl | None = None
        sizes: pydantic.RootModel[list[int]] | None = None

    cfg = cfgutil.load(C, {"price": "1.10", "url": "http://localhost/a", "sizes": [1]})
    assert cfg == C(price="1.10", url="http://localhost/a", sizes=[1])
    assert cfgutil.parse_args(C, cfgutil.to_args(cfg)) == cfg
    assert reloaded(cfg, tmp_path) == cfg


@pytest.mark.parametrize(
    "settings",
    [
        *({name: True} for name in ("strict", "frozen", "use_enum_values", "validate_assignment")),
        {"extra": "forbid", "alias_generator": str.upper},
        {"revalidate_instances": "always", "validate_default": True},
    ],
    ids=str,
)
def test_the_settings_of_a_model_change_nothing_else(settings, tmp_path):
    class Inner(BaseModel, **settings):
        color: Color = Color.RED
        betas: tuple[float, float] = (0.9, 0.95)

    class Outer(BaseModel, **settings):
        inner: Inner = Inner()
        opt: Opt = Field(default_factory=Opt)

    cfg = flags(Outer, "inner.color=GREEN", "inner.betas=1,2", "opt.lr=3")
    assert (Color(cfg.inner.color), cfg.inner.betas, cfg.opt) == (Color.GREEN, (1, 2), Opt(3))
    assert reloaded(cfg, tmp_path) == cfgutil.override(cfg, {"inner.betas[0]": 1}) == cfg
    assert cfgutil.parse_args(Outer, cfgutil.to_args(cfg)) == cfg
    assert cfgutil.fingerprint(reloaded(Outer(), tmp_path)) == cfgutil.fingerprint(Outer())


def test_a_discriminated_union_is_chosen_by_its_field(tmp_path):
    class Adam(BaseModel):
        kind: Literal["adam"] = "adam"

    class Lion(BaseModel):
        kind: Literal["lion"] = "lion"
        beta: float = 0.9

    class C(BaseModel):
        optim: Adam | Lion = Field(Adam(), discriminator="kind")

    cfg = flags(C, "optim.kind=lion", "optim.beta=0.5")
    assert cfg == reloaded(cfg, tmp_path) == C(optim=Lion(beta=0.5))


def test_models_may_be_generic_recursive_and_inherited(tmp_path):
    class Box(BaseModel, Generic[T]):
        item: T

    class Tree(Box[str]):
        children: list["Tree"] = Field(default_factory=list)
        _cache: dict = pydantic.PrivateAttr(default_factory=dict)

        @pydantic.computed_field
        def size(self) -> int:
            return len(self.children)

    cfg = flags(Tree, "item=007", "children=[{item: 1}]")
    assert cfg == reloaded(cfg, tmp_path) == Tree(item="007", children=[Tree(item="1")])
    assert cfgutil.override(cfg, {"item": "a"})._cache == {}


def test_what_is_updated_in_a_model_counts_as_set():
    class C(BaseModel):
        lr: float = 0.1
        seed: int = 0

    cfg = C()
    cfgutil.update_dataclass(cfg, {"lr": 1})
    assert cfg.model_fields_set == {"lr"}
    assert cfgutil.override(cfg, {"seed": 1}) == C(lr=1, seed=1)


def test_a_field_with_an_index_in_its_alias_is_given_by_its_name(define, tmp_path):
    @define
    class C:
        b2: float = Field(0.99, validation_alias=pydantic.AliasPath("betas", 1))

    assert reloaded(flags(C, "b2=0.5"), tmp_path).b2 == 0.5


def test_a_computed_field_may_be_given_as_pydantic_dumps_it(define):
    @define
    class C:
        width: int = 2

        @pydantic.computed_field
        @property
        def hidden(self) -> int:
            return 4 * self.width

    class Outer(BaseModel):
        c: C = C()

    cfg = Outer(c=C(width=3))
    assert cfgutil.load(Outer, cfg.model_dump()) == cfg
    assert cfgutil.to_dict(cfg) == {"c": {"width": 3}}
    assert problems_of(cfgutil.load, Outer, {"c.hidden": 1})["c.hidden"].startswith("is computed")
    assert cfgutil.dataclass_with_none(C).width is None


@pytest.mark.parametrize("kind", [pydantic.SecretBytes, pydantic.Secret[int]])
def test_each_of_pydantics_secrets_is_a_secret(define, kind):
    @define
    class C:
        key: kind | None = None

    cfg = flags(C, "key=1234")
    assert int(cfg.key.get_secret_value()) == 1234
    assert cfgutil.to_dict(cfg) == {}


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_a_deprecated_field_is_read_and_written_quietly(tmp_path):
    class Inner(BaseModel):
        old: int = Field(1, deprecated="use new")

    class C(BaseModel):
        inner: Inner = Inner()

    cfg = cfgutil.parse_args(C(), ["--config.inner.old=2"])
    assert cfgutil.to_args(reloaded(cfg, tmp_path)) == ["--config.inner.old=2"]
    assert cfgutil.config_from_dataclass(C, defaults_to_none=True).to_dict() == {"inner": {"old": None}}


def test_pydantic_reads_its_own_forms_of_a_duration_and_of_json(define, tmp_path):
    @define
    class C:
        limit: datetime.timedelta = datetime.timedelta(0)
        notes: pydantic.JsonValue = None

    for limit in ("PT1H", 3600, "1h"):
        cfg = cfgutil.load(C, {"limit": limit, "notes": {"a": [1]}})
        assert reloaded(cfg, tmp_path) == C(limit=datetime.timedelta(hours=1), notes={"a": [1]})
    assert list(problems_of(flags, C, "limit=soon")) == ["limit"]


def test_a_float_is_a_multiple_as_pydantic_sees_it():
    class C(BaseModel):
        rate: float = Field(0.5, multiple_of=0.1)

    assert [flags(C, f"rate={rate}").rate for rate in (0.3, -0.7, 0)] == [0.3, -0.7, 0]
    assert problems_of(flags, C, "rate=0.35") == {"rate": "expected a multiple of 0.1, got 0.35"}


def test_a_change_keeps_the_rest_of_a_default_that_is_a_dict():
    class Inner(BaseModel):
        a: int = 1
        b: int = 2

    class C(BaseModel):
        inner: Inner = Field({"a": 5}, validate_default=True)

    assert flags(C, "inner.b=3").inner == Inner(a=5, b=3)


def test_settings_take_from_the_environment_what_no_source_gives(monkeypatch):
    class C(BaseSettings, env_prefix="CFGUTIL_TEST_"):
        shards: int

    assert problems_of(flags, C) == {"shards": "is missing; give an int"}
    monkeypatch.setenv("CFGUTIL_TEST_SHARDS", "5")
    assert (flags(C).shards, flags(C, "shards=6").shards) == (5, 6)


def test_a_class_that_is_named_or_held_stays_though_another_of_its_union_fits_the_data_better():
    painted = pydantic.create_model("Painted", color=(Color, ...), shines=(bool, False))
    worded = pydantic.create_model("Worded", color=(str, ...))
    cls = pydantic.create_model("Top", x=(painted | worded, ...))
    expected = cls(x=painted(color=Color.GREEN))
    assert cfgutil.override(cls(x=painted(color=Color.RED)), {"x.color": "GREEN"}) == expected
    assert cfgutil.load(cls, {"x": {"_type_": "Painted", "color": "GREEN"}}) == expected
