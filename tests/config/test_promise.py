"""Whatever loads also saves, reloads in a second process and survives `to_args`, or cfgutil says why not."""

import json
import random

import pytest

from tests.scripts import run_python

pytestmark = pytest.mark.slow

HEAD = """
import collections, dataclasses, datetime, enum, pathlib, attrs, numpy, pydantic
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple
from typing_extensions import TypedDict
from ml_collections import ConfigDict

class Mode(enum.Enum): AUTO = "auto"; FIXED = "fixed"
def relu(x): ...
SETTINGS = pydantic.ConfigDict(arbitrary_types_allowed=True)
"""
TEXTS = ['""', '"no"', '"1.10"', '"None"', '"${a}"', '"a,b"', '"[a"', '"a\\nb "', '"???"', '"55_000"', '"é"']
LEAVES = {
    "int": ["3", '"1e4"', "-2**70"],
    "float": ["1", '"3e-4"', 'float("inf")'],
    "bool": ["True", '"off"'],
    "str": TEXTS,
    "int | str": ["1", '"1"', *TEXTS],
    "Mode": ['"auto"', "Mode.FIXED"],
    'Literal["a", 1]': ['"a"', "1"],
    "pathlib.Path": ['"a/b"', '"."'],
    "datetime.timedelta": ['"1h30m"'],
    "numpy.ndarray": ["[0.25, 0.5]", "[[1], [2]]"],
    "Callable": ["relu", "lambda x: x", "len"],
    "ConfigDict": ['{"a": {"b": 1.5}}', '{"a": [{"b": "no"}]}'],
    "Any": [*TEXTS, "None", "{0: 5}", '{"a": [1, {"b": None}]}', "object()"],
}
CONTAINERS = [
    ("{} | None", ["None", "{}"]),
    ("list[{}]", ["[]", "[{}]"]),
    ("tuple[int, {}]", ["[1, {}]"]),
    ("dict[int, {}]", ["{{0: {}}}"]),
    ("Mapping[str, {}]", ['{{"a.b": {}}}']),
]
OBJECTS = [
    "@dataclasses.dataclass\nclass {name}:{fields}",
    "@dataclasses.dataclass\nclass {name}:{fields}\n    n: int = 1\n    def __post_init__(self): self.n += 1",
    "@attrs.define\nclass {name}:{fields}",
    "class {name}(pydantic.BaseModel):\n    model_config = SETTINGS{fields}",
    "@pydantic.dataclasses.dataclass(config=SETTINGS)\nclass {name}:{fields}",
]
RECORDS = ["class {name}(NamedTuple):{fields}", "class {name}(TypedDict):{fields}"]

SHOW = """
import json, re, warnings
import cfgutil, generated

def shown(cfg):
    return re.sub(" at 0x[0-9a-f]+", "", repr(cfg))

def attempt(call):
    "The result, or None if cfgutil has said why there is none."
    with warnings.catch_warnings():
        warnings.simplefilter("error", cfgutil.ConfigWarning)
        try:
            return call()
        except (cfgutil.ConfigError, cfgutil.ConfigWarning):
            return None
"""
FIRST = """
promises = []
for number, (cls, data) in enumerate(generated.CASES):
    cfg = attempt(lambda: cfgutil.load(cls, data))
    for name in (f"{number}.yaml", f"{number}.json") if cfg is not None else ():
        if attempt(lambda: cfgutil.save(cfg, name) or True):
            promises.append([number, [f"--config={name}"], shown(cfg), cfgutil.fingerprint(cfg)])
    argv = attempt(lambda: cfgutil.to_args(cfg)) if cfg is not None else None
    if argv is not None:
        promises.append([number, argv, shown(cfg), cfgutil.fingerprint(cfg)])
json.dump(promises, open("promises.json", "w"))
"""
SECOND = """
kept = []
for number, argv, _, _ in json.load(open("promises.json")):
    cfg = cfgutil.parse_args(generated.CASES[number][0], argv)
    kept.append([number, argv, shown(cfg), cfgutil.fingerprint(cfg)])
print(json.dumps(kept))
"""


class Generator:
    """Writes classes as source, so that a second process can define them anew."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.classes = []

    def section(self, depth, kinds):
        """A new class's name, and the entries of a dict that gives it."""
        fields = {name: self.typed(depth - 1) for name in "abc"[: self.random.randint(1, 3)]}
        name = f"C{len(self.classes)}"
        body = "".join(f"\n    {key}: {annotation}" for key, (annotation, _) in fields.items())
        self.classes.append(self.random.choice(kinds).format(name=name, fields=body))
        return name, ", ".join(f'"{key}": {value}' for key, (_, value) in fields.items())

    def typed(self, depth):
        """An annotation and a value for it."""
        shape = self.random.choice(["leaf", "leaf", "container", "section", "variants"]) if depth else "leaf"
        if shape == "leaf":
            annotation = self.random.choice(list(LEAVES))
            return annotation, self.random.choice(LEAVES[annotation])
        if shape == "container":
            (outer, values), (inner, value) = self.random.choice(CONTAINERS), self.typed(depth - 1)
            return outer.format(inner), self.random.choice(values).format(value)
        name, entries = self.section(depth, OBJECTS + RECORDS if shape == "section" else OBJECTS)
        if shape == "section":
            return name, f"{{{entries}}}"
        return f"{self.section(depth, OBJECTS)[0]} | {name}", f'{{"_type_": "{name}", {entries}}}'


@pytest.mark.parametrize("seed", range(2))
def test_whatever_loads_comes_back_in_another_process(seed, tmp_path):
    generator = Generator(seed)
    cases = "".join("({}, {{{}}}),\n".format(*generator.section(3, OBJECTS)) for _ in range(120))
    source = "\n".join([HEAD, *generator.classes, f"CASES = [{cases}]"])
    (tmp_path / "generated.py").write_text(source, encoding="utf-8")
    run_python(tmp_path, "-c", SHOW + FIRST)
    promises = json.loads((tmp_path / "promises.json").read_text())
    second = run_python(tmp_path, "-c", SHOW + SECOND)
    assert len(promises) > 120
    assert second.stderr == ""
    for kept, promise in zip(json.loads(second.stdout), promises, strict=True):
        assert kept == promise
