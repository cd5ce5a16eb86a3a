"""Annotations that name what is not there, or not yet."""

import sys
import textwrap
import types
from pathlib import Path

import pytest

import cfgutil
from tests.config.shapes import assert_same, flags, problems_of

HEAD = """
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
"""
STYLES = ["from __future__ import annotations"]
if sys.version_info >= (3, 14):
    STYLES.append("# Annotations are deferred.")


@pytest.fixture(params=STYLES)
def module(request, tmp_path, monkeypatch):
    def make(source):
        path = tmp_path / "lab.py"
        path.write_text(request.param + HEAD + textwrap.dedent(source))
        made = types.ModuleType("lab")
        made.__file__ = str(path)
        monkeypatch.setitem(sys.modules, "lab", made)
        exec(compile(path.read_text(), str(path), "exec"), vars(made))
        return made

    return make


def test_standard_names_resolve_without_their_import(module):
    lab = module("""
        if TYPE_CHECKING:
            import pathlib, typing as t
            from collections.abc import Sequence
            from pathlib import Path as P

        @dataclass
        class C:
            sizes: Sequence[int]
            out: P
            other: pathlib.Path | None
            mode: t.Literal["a"]
            scales: Mapping[str, float]
    """)
    cfg = flags(lab.C, "sizes=64,128", "out=a", "other=b", "mode=a", "scales.x=1")
    assert_same(cfg, lab.C([64, 128], Path("a"), Path("b"), "a", {"x": 1.0}))


def test_another_librarys_name_is_not_taken_for_the_standard_one(module):
    lab = module("""
        if TYPE_CHECKING:
            from etils.epath import Path

        @dataclass
        class C:
            out: Path
    """)
    message = problems_of(flags, lab.C, "out=gs://bucket/a")["out"]
    assert message.startswith("cannot be read, since Path in its annotation is not found")


@pytest.mark.parametrize("unknown", ["flaot", "np.ndarray", "Tensor[int]", "dataclass.nothing"])
def test_only_the_unknown_name_reads_no_text(module, unknown):
    lab = module(f"""
        class Local: ...

        @dataclass
        class C:
            pair: tuple[int, {unknown}] | Local = (0, 0)
            steps: int = 1
    """)
    assert flags(lab.C, "steps=2") == lab.C(steps=2)
    assert cfgutil.load(lab.C, {"pair": ["1e3", 1j]}).pair == (1000, 1j)
    assert flags(lab.C, "pair=[0, 0]") == lab.C()
    for given in ("fast", {"a": 1}):
        assert unknown.partition("[")[0] in problems_of(cfgutil.load, lab.C, {"pair": [1, given]})["pair[1]"]
    assert "pair[0]" in problems_of(flags, lab.C, "pair=[x, fast]")


def test_a_name_that_checks_nothing_is_not_missed(module):
    lab = module("""
        from collections.abc import Callable

        def act(x: Array) -> Array: ...

        @dataclass
        class C:
            fn: Callable[[Array], Array] | None = None
            mesh: Mesh | None = None
    """)
    assert flags(lab.C, "fn=lab.act", "mesh=None") == lab.C(lab.act)


def test_a_failure_is_not_remembered(module):
    lab = module("""
        @dataclass
        class C:
            steps: Later = 0
    """)
    assert "not found" in problems_of(flags, lab.C, "steps=x")["steps"]
    lab.Later = int
    assert problems_of(flags, lab.C, "steps=x") == {"steps": "expected an int, got 'x'"}


def test_a_class_may_name_one_further_down(module):
    lab = module("""
        @dataclass
        class Opt:
            lr: float = 0.1

        @dataclass
        class C:
            o: Opt | Sgd = field(default_factory=Opt)

        @dataclass
        class Sgd:
            momentum: float = 0.9

        def local():
            @dataclass
            class Outer:
                o: Opt | Inner = field(default_factory=Opt)

            @dataclass
            class Inner:
                n: int = 1

            return Outer, Inner
    """)
    assert flags(lab.C, "o=Sgd").o == lab.Sgd()
    outer, inner = lab.local()
    if hasattr(lab, "annotations"):  # A string has no closure in which to find the class.
        assert "Inner in its annotation is not found" in problems_of(flags, outer, "o=Inner")["o"]
    else:
        assert flags(outer, "o=Inner").o == inner()
    assert cfgutil.load(outer, {"o": inner()}).o == inner()


def test_an_unknown_name_spoils_no_class_variable_function_or_record(module):
    lab = module("""
        from typing import ClassVar, NamedTuple, TypedDict

        class Pair(NamedTuple):
            a: int = 0
            b: Mesh | None = None

        class Shard(TypedDict, total=False):
            name: str
            mesh: Mesh

        @dataclass
        class C:
            count: ClassVar[int] = 0
            mesh: Mesh | None = None
            pair: Pair = Pair()
            shard: Shard = field(default_factory=dict)

            @classmethod
            def from_dict(cls, values: Values) -> C: ...

        def make(params: Params, lr: float = 0.1, clip: float | None = None) -> Tx: ...
    """)
    assert flags(lab.C, "pair.a=1", "shard.name=007") == lab.C(None, lab.Pair(1), {"name": "007"})
    assert cfgutil.function_args_to_config(lab.make).get_type("clip") is float
