"""Config classes made from signatures."""

import copy
import dataclasses
import functools
import inspect
import pickle
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar

import pytest
from annotated_types import Lt

import cfgutil
from cfgutil import Builds, ConfigError
from tests.config import targets
from tests.scripts import run_python
from tests.type_checkers import CHECKERS, type_errors

ROOT = Path(__file__).parents[2]


def cosine(peak: float, decay_steps: int, warmup: int = 10):
    return "cosine", peak, decay_steps, warmup


def adam(lr: float, b1: float = 0.9, mask=None, *, nesterov: bool = False):
    """Adaptive moments.

    Args:
      lr: The rate, see :func:`cosine`.
      b1: Decay of the first
        moment.
      nesterov: Whether to look ahead.
    """
    return "adam", lr, b1, mask, nesterov


def sgd(lr: float, momentum: float | None = None):
    return "sgd", lr, momentum


def anything(**keywords):
    return keywords


class Cosine(Builds, target=cosine, exclude=["decay_steps"]):
    peak: float = 1.0


class Adam(Builds, target=adam, exclude=["mask"]):
    lr: float | Cosine = 0.1
    nesterov: bool = False  # Ours looks further.


class Sgd(Builds, target=sgd):
    lr: float | Cosine = 0.5


@dataclass(frozen=True)
class Train:
    optim: Adam | Sgd = Adam()


def class_for(target, exclude=(), **body):
    return type(
        target.__name__ if hasattr(target, "__name__") else "Made",
        (Builds,),
        body,
        target=target,
        exclude=exclude,
    )


def parse(cls, *flags):
    return cfgutil.parse_args(cls, [f"--config.{flag}" for flag in flags])


def problems(cls, *flags):
    with pytest.raises(ConfigError) as caught:
        parse(cls, *flags)
    return {problem.path: problem.message for problem in caught.value.problems}


def help_of(cls, capsys):
    with pytest.raises(SystemExit):
        cfgutil.parse_args(cls, ["--help"])
    return " ".join(capsys.readouterr().out.split())


def assert_survives_the_record(cfg, tmp_path):
    for name in ("c.yaml", "c.json"):
        cfgutil.save(cfg, tmp_path / name)
        loaded = cfgutil.load(type(cfg), tmp_path / name)
        assert loaded == cfg
        assert cfgutil.fingerprint(loaded) == cfgutil.fingerprint(cfg)
    assert cfgutil.parse_args(type(cfg), cfgutil.to_args(cfg)) == cfg


# The class


def test_a_subclass_is_a_frozen_keyword_only_dataclass():
    assert dataclasses.asdict(Adam()) == {"lr": 0.1, "b1": 0.9, "nesterov": False}
    assert dataclasses.replace(Adam(), b1=0.5) == Adam(b1=0.5) != Adam()
    assert len({Adam(), Adam(), Adam(b1=0.5)}) == 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        Adam().b1 = 0.5
    with pytest.raises(TypeError, match="positional"):
        Adam(0.1)
    with pytest.raises(AttributeError):
        _ = Adam().b2


def test_flags_and_files_are_checked_by_the_targets_annotations(write):
    file = write("optim: {_type_: sgd, momentum: 0.9, lr: {_type_: Cosine, warmup: 1e2}}")
    assert cfgutil.load(Train, file).optim == Sgd(momentum=0.9, lr=Cosine(warmup=100))
    assert problems(Train, "optim.b1=high", "optim.nesterv=1", "optim.mask=1").keys() == {
        "optim.b1",
        "optim.nesterv",
        "optim.mask",
    }


def test_it_is_saved_and_pickled_like_any_config(tmp_path):
    cfg = parse(Train, "optim=sgd", "optim.lr=cosine", "optim.lr.peak=2")
    assert cfgutil.to_dict(cfg)["optim"] == {
        "_type_": "Sgd",
        "lr": {"peak": 2.0, "warmup": 10},
        "momentum": None,
    }
    assert_survives_the_record(cfg, tmp_path)
    assert pickle.loads(pickle.dumps(cfg)) == copy.deepcopy(cfg) == cfg
    assert cfgutil.fingerprint(cfg) != cfgutil.fingerprint(cfgutil.override(cfg, {"optim.lr.warmup": 1}))


def test_help_and_the_schema_have_the_targets_docs_and_the_bodys_first(capsys):
    class Faster(Adam):
        lr = 1.0

    for cls in (Adam, Faster):
        text = help_of(cls, capsys)
        assert "Adaptive moments." in text
        assert "The rate, see `cosine`." in text
        assert "Decay of the first moment." in text
        assert "Ours looks further." in text
        assert "look ahead" not in text
    assert "Decay of the first moment." in str(cfgutil.json_schema(Adam))
    assert "b1: Decay of the first moment." in inspect.getdoc(Adam)


@pytest.mark.parametrize("tag", ["_type_", "_target_"])
def test_a_file_cannot_name_code_to_import(tag, write):
    write("open('ran', 'w').close()\ndef main(): ...", "payload.py")
    with pytest.raises(ConfigError, match="optim"):
        cfgutil.load(Train, write(f"optim: {{{tag}: payload.main}}"))
    assert "payload" not in sys.modules
    assert not Path("ran").exists()


def test_a_parameter_with_no_annotation_is_typed_by_its_default():
    def target(
        steps=1, lr=0.1, name="a", on=True, betas=(0.9, 0.99), out=Path("o"), norm=targets.Norm.RMS, free=None
    ): ...

    cls = class_for(target)
    cfg = parse(cls, "steps=1e3", "lr=1", "name=010", "on=no", "betas=1,2,3", "out=x", "norm=layer", "free=3")
    assert dataclasses.astuple(cfg) == (1000, 1.0, "010", False, (1, 2, 3), Path("x"), targets.Norm.LAYER, 3)
    assert problems(cls, "steps=1.5", "betas=a").keys() == {"steps", "betas[0]"}


def test_strings_resolve_in_the_targets_module_and_an_unknown_name_is_quiet():
    cls = class_for(targets.block)
    cfg = parse(cls, "width=1e2", "norm=rms", "price=2.5", "sizes=1,2", "tree=[1, [2]]")
    assert cfg.build() == (100, targets.Norm.RMS, 2.5, (1, 2), [1, [2]])
    assert problems(cls, "width=wide", "norm=batch").keys() == {"width", "norm"}


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are deferred from Python 3.14 on")
def test_deferred_annotations_may_name_what_is_not_defined():
    def target(width: int = 1, price: Missing | None = None, sizes: list[Missing] = ()): ...  # noqa: F821

    class Outer(Builds, target=target):
        price: Outer | None = None  # noqa: F821

    assert parse(class_for(target), "price=2", "sizes=1,2").price == 2
    assert parse(Outer, "price.width=1e1").price == Outer(width=10)


def test_a_dataclass_target_gives_its_factories_and_docs(capsys):
    @dataclass
    class Deep(targets.Encoder):
        depth: int = 2

    cls = class_for(Deep)
    assert parse(cls, "width=1e1", "layers+=3").build() == Deep(10, [1, 2, 3])
    assert problems(cls, "layers=a", "hidden=1").keys() == {"layers[0]", "hidden"}
    assert "Size of each vector." in help_of(cls, capsys)


def test_pydantic_and_attrs_classes_are_targets_too():
    import attrs
    import pydantic

    class Model(pydantic.BaseModel):
        sizes: list[int] = pydantic.Field(default_factory=lambda: [1])

    @attrs.define
    class Plain:
        sizes: list[int] = attrs.Factory(lambda: [1])

    for target in (Model, Plain):
        assert parse(class_for(target), "sizes+=2").build() == target(sizes=[1, 2])


def test_partials_wrappers_and_methods_are_targets():
    class Maker:
        def __call__(self, width: int = 1):
            return width

        @classmethod
        def make(cls, width: int = 1):
            return width

    assert class_for(functools.partial(sgd, 0.3, momentum=0.5))().build() == ("sgd", 0.3, 0.5)
    assert parse(class_for(functools.cache(targets.block)), "width=1e1").width == 10
    for target in (Maker(), Maker.make):
        assert parse(class_for(target), "width=1e1").build() == 10


def test_a_mutable_default_is_shared_with_nobody():
    def target(sizes=[1]):  # noqa: B006
        sizes.append(2)
        return sizes

    cfg = class_for(target)()
    assert cfg.build() == cfg.build() == [1, 2]
    assert cfg.sizes == [1] == target.__defaults__[0]
    assert hash(cfg) == hash(type(cfg)())


def test_a_sentinel_or_a_closure_for_a_default_survives_a_copy():
    unset = object()
    cfg = class_for(lambda seed=unset, act=lambda x: x: (seed is unset, act(1)))()
    assert copy.deepcopy(cfg).build() == (True, 1)


@pytest.mark.parametrize("frozen", [True, False])
def test_decorating_the_class_again_is_an_error(frozen):
    with pytest.raises(TypeError):
        dataclass(frozen=frozen)(class_for(sgd))


def test_the_body_may_change_only_the_default_or_only_the_type():
    class Mine(Builds, target=adam):
        lr = Cosine()
        b1: Annotated[float, Lt(1)]
        nesterov = True

    assert Mine().build(decay_steps=5) == ("adam", ("cosine", 1.0, 5, 10), 0.9, None, True)
    assert parse(Mine, "lr.peak=2").lr == Cosine(peak=2)
    assert parse(Mine, "lr=2").lr == 2
    assert problems(Mine, "b1=1", "nesterov=maybe").keys() == {"b1", "nesterov"}


def test_the_body_may_have_constants_methods_and_computed_fields():
    class Mine(Builds, target=cosine):
        LIMIT = 3
        label: ClassVar[str] = "cos"
        peak: float = 1.0
        decay_steps: int = field(init=False)

        def __post_init__(self):
            object.__setattr__(self, "decay_steps", self.warmup * self.LIMIT)

    assert parse(Mine, "warmup=2").build() == ("cosine", 1.0, 6, 2)


@pytest.mark.parametrize(
    ("target", "exclude", "body", "message"),
    [
        (
            adam,
            [],
            {"__annotations__": {"b11": float}},
            "has the field b11, which adam does not take; did you mean b1?",
        ),
        (adam, [], {"nesterv": True}, "sets nesterv, which is no field; did you mean nesterov?"),
        (anything, [], {"width": 8}, "sets width, which is no field; annotate it"),
        (adam, ["msk"], {}, "excludes msk, which adam does not take; did you mean mask?"),
        (adam, "mask", {}, "takes a list of names"),
        (adam, ["mask"], {"__annotations__": {"mask": bool}}, "both excludes mask and has it as a field"),
        (adam, ["mask"], {"mask": True}, "both excludes mask and gives it a default"),
        (adam, [], {"__annotations__": {"b1": ClassVar[float]}, "b1": 0.5}, "adam would not get it"),
        (lambda build: 0, [], {}, "would hide its build()"),
        ("optax.adam", [], {}, "must be a function or a class, got 'optax.adam'"),
        (dict, [], {}, "has no signature; wrap it in a function"),
    ],
)
def test_a_mistake_in_the_class_is_an_error_at_definition(target, exclude, body, message):
    with pytest.raises(TypeError) as caught:
        class_for(target, exclude, **body)
    assert message in str(caught.value)


def test_a_subclass_inherits_and_may_exclude_more_or_change_the_target():
    class Fixed(Adam, exclude=["b1", "nesterov"]):
        lr = 0.2

    class Other(Sgd, target=adam):
        pass

    assert cfgutil.to_dict(Fixed()) == {"lr": 0.2}
    assert parse(Fixed, "lr=cosine").build(b1=0, mask=1, decay_steps=2)[2:] == (0, 1, False)
    assert problems(Fixed, "b1=1").keys() == {"b1"}
    assert cfgutil.to_dict(Other()) == {"lr": 0.5, "b1": 0.9, "mask": None, "nesterov": False}
    with pytest.raises(TypeError, match="has the field nesterov, which sgd does not take"):
        type("Wrong", (Adam,), {}, target=sgd)


def test_a_class_with_no_target_is_a_base_that_cannot_be_chosen():
    class Optimizer(Builds):
        lr: float = 0.25

    class First(Optimizer, target=adam):
        pass

    class Second(Optimizer, target=sgd):
        pass

    @dataclass
    class Job:
        optim: Optimizer = First()

    assert parse(Job, "optim=second").optim.build() == ("sgd", 0.25, None)
    assert "one of First, Second" in problems(Job, "optim=optimizer")["optim"]
    with pytest.raises(TypeError, match="target"):
        Optimizer()


# A parent's parameters


class Stack:
    def __init__(self, vocab: int, width: int = 8, *, causal: bool = False):
        self.got = vocab, width, causal


class Deep(Stack):
    def __init__(self, depth: int = 2, **kwargs):
        super().__init__(**kwargs)


class Deeper(Deep):
    def __init__(self, *args, heads=1, **options):
        Deep.__init__(self, *args, **options)


class Fixes(Stack):
    def __init__(self, tokens=5, **kwargs):
        super().__init__(tokens + 1, causal=True, **kwargs)


class Widens(Stack):
    def __init__(self, **kwargs):
        kwargs.setdefault("width", 64)
        super().__init__(3, **kwargs)


class Merges(Stack):
    def __init__(self, **kwargs):
        kwargs = dict.fromkeys(["width"], 64) | kwargs
        super().__init__(3, **kwargs)


class Keeps(Stack):
    def __init__(self, **kwargs):
        super().__init__(3)
        self.options = kwargs


@pytest.mark.parametrize(
    ("target", "flags", "fields", "got"),
    [
        (Deep, ["vocab=3", "width=1e1"], "depth vocab width causal", (3, 10, False)),
        (Deeper, ["vocab=3", "causal=yes"], "heads depth vocab width causal", (3, 8, True)),
        (functools.partial(Deep, width=4), ["vocab=3"], "depth vocab width causal", (3, 4, False)),
        (Fixes, ["width=32"], "tokens width", (6, 32, True)),
        (Widens, [], "causal", (3, 64, False)),
        (Merges, [], "", (3, 64, False)),
        (Keeps, [], "", (3, 8, False)),
    ],
)
def test_a_parents_parameters_are_fields_where_kwargs_reaches_them_untouched(target, flags, fields, got):
    cfg = parse(class_for(target), *flags)
    assert list(cfgutil.to_dict(cfg)) == fields.split()
    assert cfg.build().got == got


def test_a_parents_annotations_factories_and_docs_come_along(capsys):
    class Child(targets.Encoder):
        def __init__(self, depth: int = 2, **kwargs):
            super().__init__(**kwargs)

    cls = class_for(Child)
    assert parse(cls, "layers+=3").build().layers == [1, 2, 3]
    assert problems(cls, "width=wide").keys() == {"width"}
    assert "Size of each vector." in help_of(cls, capsys)


def test_a_field_for_kwargs_gives_the_parents_arguments():
    class Spread(Builds, target=Deep):
        kwargs: dict[str, int]

    assert Spread(kwargs={"vocab": 3, "width": 32}).build().got == (3, 32, False)


def test_a_class_with_no_source_has_its_parents_parameters():
    scope = {"Stack": Stack}
    exec("class Typed(Stack):\n def __init__(self, **kwargs): super().__init__(vocab=3, **kwargs)", scope)
    assert parse(class_for(scope["Typed"]), "width=32").build().got == (3, 32, False)


# Building


def test_each_target_gets_the_arguments_that_its_class_excludes():
    given = {"mask": "m", "decay_steps": 7}
    assert Adam(lr=Cosine()).build(**given) == ("adam", ("cosine", 1.0, 7, 10), 0.9, "m", False)
    assert Sgd().build(**given) == ("sgd", 0.5, None)
    assert Adam().build() == ("adam", 0.1, 0.9, None, False)


def test_an_argument_must_be_for_a_class_that_the_field_allows():
    def target(warmup=0, decay=0, shards=0):
        return warmup, decay, shards

    class Plain(Builds, target=target, exclude=["warmup"]): ...

    class Decaying(Builds, target=lambda span: span, exclude=["span"]): ...

    class Scheduled(Builds, target=anything):
        rates: list[float | Decaying] = field(default_factory=list)

    class Unrelated(Builds, target=lambda hosts: hosts, exclude=["hosts"]): ...

    @dataclass
    class Holder:
        optim: Plain | Scheduled = Plain()
        data: Unrelated = Unrelated()

    optim = cfgutil.load(Holder).optim
    assert optim.build(warmup=1, span=2) == (1, 0, 0)
    with pytest.raises(TypeError, match="got hosts, which nothing takes"):
        optim.build(hosts=2)


def test_configs_in_lists_and_dicts_are_built():
    class Many(Builds, target=anything):
        parts: dict[str, tuple[Cosine | int, ...]] = {"a": (Cosine(), 1)}  # noqa: RUF012
        rest: list[Sgd] = field(default_factory=lambda: [Sgd()])

    assert Many().build(decay_steps=3) == {
        "parts": {"a": (("cosine", 1.0, 3, 10), 1)},
        "rest": [("sgd", 0.5, None)],
    }


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"b1": 0.5}, "build() got b1, a field of Adam; set it in the config, or exclude it"),
        ({"peak": 0.5}, "build() got peak, a field of Cosine; set it in the config, or exclude it"),
        ({"decay_step": 5}, "build() got decay_step, which nothing takes; did you mean decay_steps?"),
        ({"decay_steps": 5, "maks": 1}, "build() got maks, which nothing takes; did you mean mask?"),
        (
            {"decay_steps": 5, "clip": 1},
            "build() got clip, which nothing takes; remove it, or exclude it in the class that needs it",
        ),
        ({}, "cosine needs decay_steps, which Cosine excludes; call build(decay_steps=...)"),
    ],
)
def test_a_mistake_in_the_arguments_is_a_type_error(given, message):
    with pytest.raises(TypeError) as caught:
        Adam(lr=Cosine()).build(**given)
    assert str(caught.value) == message


def test_positional_and_starred_parameters_are_passed_as_the_target_needs():
    def target(first, second=2, /, third=3, *rest, last=5, **more):
        return first, second, third, rest, last, more

    class Spread(Builds, target=target, exclude=["second", "extra"]):
        rest: tuple[int, ...] = (4,)
        more: dict[str, int] = field(default_factory=lambda: {"a": 6})
        other: int = 7

    assert class_for(target)(first=1).build() == (1, 2, 3, (), 5, {})
    assert Spread(first=1).build(extra=8) == (1, 2, 3, (4,), 5, {"a": 6, "other": 7, "extra": 8})


def test_a_nested_class_may_have_a_build_of_its_own():
    class ByEpochs(Cosine):
        def build(self, *, epochs, **given):
            return super().build(decay_steps=100 * epochs, **given)

    assert Sgd(lr=ByEpochs()).build(epochs=2, mask=None) == ("sgd", ("cosine", 1.0, 200, 10), None)


# Other processes and type checkers


@pytest.mark.slow
def test_a_class_is_pickled_by_value_as_dask_does():
    from distributed.protocol.pickle import dumps

    class Local(Builds, target=lambda act=lambda x: x, width=2: act(width)):
        width = 3

    assert (
        run_python(ROOT, "-c", f"import pickle; print(pickle.loads({dumps(Local())!r}).build())").stdout
        == "3\n"
    )


USER_CODE = """
from dataclasses import dataclass
from typing import Any, assert_type

import cfgutil

def adam(lr: float, b1: float = 0.9, mask: object = None) -> str:
    return ""

class Adam(cfgutil.Builds, target=adam, exclude=["mask"]):
    lr: float = 0.1

@dataclass(frozen=True)
class Train:
    optim: Adam = Adam(b1=0.5)

optim = cfgutil.parse_args(Train).optim
assert_type(optim.lr, float)
assert_type(optim.b1, Any)
assert_type(optim.build(mask=None), Any)
optim.lr.upper()
"""


@pytest.mark.slow
@pytest.mark.parametrize("checker", CHECKERS)
def test_type_checkers_know_the_bodys_fields_and_allow_the_others(checker, tmp_path):
    (tmp_path / "user.py").write_text(USER_CODE)
    [error] = type_errors(checker, tmp_path, "user.py")
    assert '"upper"' in error
