"""References that are relative, have a default, are formatted or are calculated."""

import datetime
import math
from dataclasses import dataclass, field
from typing import Annotated, Any

import pytest
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

import cfgutil
from tests.config.shapes import assert_same, flags, problems_of


@dataclass
class Inner:
    width: int = 8
    value: Any = None
    sizes: list[int] = field(default_factory=list)
    scales: dict[str, float] = field(default_factory=dict)


@dataclass
class C:
    steps: int = 1005
    lr: float = 3e-4
    clip: float = math.inf
    warmup: int = 0
    name: str = "a"
    amp: bool = True
    day: datetime.date = datetime.date(2030, 1, 31)
    token: Annotated[int, cfgutil.Secret] = 1234
    inner: Inner = field(default_factory=Inner)
    extra: Inner | None = None
    layers: list[Inner] = field(default_factory=list)


def value_of(text):
    return flags(C, f"inner.value={text}").inner.value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${.width}", 8),
        ("${..steps}", 1005),
        ("w${.width}-${..inner.width}", "w8-8"),
        ("${oc.select:steps,1}", 1005),
        ("${oc.select:.width,1}", 8),
        ("${oc.select:extra.width, 16}", 16),
        ("${oc.select:extra,1}", None),
        ("${oc.select:inner.scales.a,${lr}}", 3e-4),
        ("${oc.select:nothing,'a,b'}", "a,b"),
        ("${oc.select:nothing}", None),
        ("lr-${format:lr,.0e}", "lr-3e-04"),
        ("${format:steps,,d}", "1,005"),
        ("${format:.width,03d}", "008"),
        ("${format:day,%y%m}", "3001"),
        ("${format:${calc:min(${lr}, 1) * 100},.2f}", "0.03"),
        ("${calc:${steps} // 10}", 100),
        ("${calc:-(${.width} + 2) * 1.5 % 4}", 1.0),
        ("${calc:max(1, round(${steps} / 10), int(2.9))}", 100),
        ("${calc:round(${lr} * 1_000, 1)}", 0.3),
        ("${calc:min(${clip}, 1e3)}", 1000.0),
        ("${calc:${env:CFGUTIL_NEVER_SET,4} * ${calc:1 + 1}}", 8),
    ],
)
def test_a_reference_gives_its_value(text, expected):
    assert_same(value_of(text), expected)


def test_a_relative_path_starts_at_what_holds_it(write):
    text = """
        layers: [{width: 1, value: '${.width}'}, {width: 2, value: '${...steps}'}]
        inner:
          sizes: ['${.width}', '${..width}', '${.0}']
          scales: {a: 2, b: '${.a}', c: '${..width}'}
    """
    cfg = cfgutil.load(C, write(text), {"inner.width": 4})
    assert [layer.value for layer in cfg.layers] == [1, 1005]
    assert (cfg.inner.sizes, cfg.inner.scales) == ([4, 4, 4], {"a": 2, "b": 2, "c": 4})


def test_a_result_is_read_by_its_field_and_follows_later_sources(write):
    file = write("warmup: ${calc:${steps} / 10}")
    assert_same(cfgutil.load(C, file, {"steps": 50}).warmup, 5)
    assert problems_of(cfgutil.load, C, file) == {"warmup": "expected an int, got 100.5"}


def test_the_default_stands_for_a_value_that_is_missing_but_not_for_one_that_is_wrong():
    assert problems_of(flags, C, "steps=x", "name=${oc.select:steps,1}").keys() == {"steps"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${.widht}", "did you mean ${inner.width}?"),
        ("${...steps}", "past the top"),
        ("${.value}", "cycle: inner.value -> inner.value"),
        ("${calc:${.value} + 1}", "cycle: inner.value -> inner.value"),
        ("${clac:1}", "did you mean calc?"),
        ("${format:lr}", "takes a path and a format"),
        ("${format:lr,d}", "cannot be formatted as 'd'"),
        ("${format:layers,d}", "cannot be formatted"),
        ("${format:lr,999999999999f}", "at most 1,000 characters wide"),
        ("${format:lr,.99999f}", "at most 1,000 characters wide"),
        ("${format:token,d}", "is a secret"),
        ("${calc:${token} + 1}", "is a secret"),
        ("${oc.select:token,1}", "is a secret"),
        ("${calc:steps // 10}", "write ${steps}"),
        ("${calc:${name} * 9}", "'a', which is no number"),
        ("${calc:${amp} + 1}", "True, which is no number"),
        ("${calc:1 / 0}", "divides by zero"),
        ("${calc:9 ** 9 ** 9}", "may have only"),
        ("${calc:1 << 99}", "may have only"),
        ("${calc:__import__('os')}", "may have only"),
        ("${calc:(1).real}", "may have only"),
        ("${calc:min(1)}", "min cannot take 1 arguments"),
        ("${calc:1e308 * 10}", "too large"),
        ("${calc:int(${clip})}", "too large"),
        ("${calc:${clip} - ${clip}}", "gives no number"),
        ("${calc:round(1, -999999999999)}", "round takes"),
        ("${calc:" + "9" * 400 + "}", "too large"),
        ("${calc:" + "9" * 10**6 + "}", "longer than"),
        ("${calc:" + "(" * 400 + "1" + ")" * 400 + "}", "levels"),
        ("${calc:" + "-" * 900 + "1}", "levels"),
        ("${calc:" * 500 + "1" + "}" * 500, "levels"),
        ("${calc:}", "not well formed"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_reference_is_refused_with_its_reason(text, expected):
    assert expected in "".join(problems_of(value_of, text).values())


OPERANDS = ["0", "1", ".5", "1e308", "1_0", "010", "${steps}", "${clip}", "${", "_0", "j", ".", " "]
TOKENS = [*OPERANDS, *"+-*/%(),", "//", "**", "min", "max", "round", "int", "if"]
NUMBERS = st.sampled_from(["0", "3", "2.5", "1e3"])
EXPRESSIONS = st.recursive(
    NUMBERS,
    lambda inner: (
        st.tuples(inner, st.sampled_from(["+", "-", "*", "/", "//", "%"]), inner).map(" ".join)
        | st.builds(
            str.format, st.sampled_from(["({})", "-{}", "int({})", "round({})", "min({}, {})"]), inner, inner
        )
    ),
    max_leaves=8,
)


@pytest.mark.filterwarnings("error")
@given(
    st.lists(st.sampled_from(TOKENS), max_size=12).map("".join)
    | st.text(max_size=12).filter(lambda text: "}" not in text)
)
def test_any_text_is_a_number_or_a_config_error(text):
    try:
        value = value_of(f"${{calc:{text}}}")
    except cfgutil.ConfigError:
        return
    assert isinstance(value, (int, float))


@given(EXPRESSIONS)
def test_arithmetic_is_pythons(text):
    try:
        expected = eval(text)
    except ZeroDivisionError:
        assert "zero" in problems_of(value_of, f"${{calc:{text}}}")["inner.value"]
    else:
        assert_same(value_of(f"${{calc:{text}}}"), expected)


@pytest.mark.parametrize(
    "text",
    [
        "${inner.${name}}",
        "${inner[${name}]}",
        "${oc.select:inner.${name},1}",
        "${oc.select:'inner.width',1}",
        '${oc.select:"inner.${name}",1}',
        "${oc.select:inner.no_${name},1}",
        "${oc.env:OF_${name},unset}",
        "${oc.env:'OF_width',unset}",
    ],
)
def test_a_name_may_have_quotes_and_references_as_in_omegaconf(text, monkeypatch):
    monkeypatch.setenv("OF_width", "set")
    expected = OmegaConf.create({"name": "width", "inner": {"width": 8, "value": text}}).inner.value
    assert flags(C, "name=width", f"inner.value={text}").inner.value == expected


def test_names_may_not_nest_without_end():
    assert "levels deep" in str(problems_of(flags, C, "name=" + "${a" * 150 + "}" * 150))


@dataclass
class Dated:
    name: str = ""
    stamp: Annotated[str, cfgutil.Incidental] = ""
    logger: Annotated[Inner, cfgutil.Incidental] = field(default_factory=Inner)


def test_the_time_is_one_for_a_config_and_leaves_its_fingerprint_alone():
    before = datetime.datetime.now()
    cfg = flags(Dated, "stamp=${now:%Y-%m-%d %H:%M:%S.%f}", "logger.value=${stamp}/${now:%f}")
    assert before <= datetime.datetime.fromisoformat(cfg.stamp) <= datetime.datetime.now()
    assert cfg.logger.value == f"{cfg.stamp}/{cfg.stamp[-6:]}"
    assert cfgutil.fingerprint(cfg) == cfgutil.fingerprint(Dated())


@pytest.mark.parametrize("text", ["${now:%H}", "a-${stamp}", "${logger.value}", "${oc.select:stamp,a}"])
def test_a_setting_may_not_depend_on_the_time(text):
    problems = problems_of(flags, Dated, "stamp=${now:%H}", "logger.value=${stamp}", f"name={text}")
    assert problems.keys() == {"name"} and "cfgutil.Incidental" in str(problems["name"])
