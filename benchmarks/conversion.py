"""Converting, overriding and loading configs in a warm process, beside the peers.

python -m benchmarks.conversion
"""

import dataclasses
import enum
import tempfile
import tracemalloc
from pathlib import Path

import cattrs
import dacite
import msgspec
import pydantic
import yaml
from ml_collections import ConfigDict, FieldReference
from omegaconf import OmegaConf

import cfgutil
from benchmarks import peers, workload
from benchmarks.timing import race, report


def compare(title, contenders, expected, view=lambda result: result):
    for name, work in contenders.items():
        if view(work()) != expected:
            raise SystemExit(f"{title}: {name} gives another result")
    report(title, race(contenders))


def from_dict(cls):
    """Each peer's converter, as it would be set up once."""
    adapter, converter = pydantic.TypeAdapter(cls), cattrs.Converter()
    casts = dacite.Config(cast=[enum.Enum, Path, tuple])
    return {
        "msgspec": lambda data: msgspec.convert(data, cls, dec_hook=lambda kind, value: kind(value)),
        "pydantic": adapter.validate_python,
        "cattrs": lambda data: converter.structure(data, cls),
        "dacite": lambda data: dacite.from_dict(cls, data, casts),
    }


def calls_that_make(config):
    """A function that makes an equal ConfigDict, with everything but ml_collections' own work done before."""
    lines, constants = [], []

    def spelled(value):
        if isinstance(value, ConfigDict):
            items = [(key, spelled(item)) for key, item in value.items(preserve_field_references=True)]
            name = f"c{len(lines)}"
            lines.extend([f"{name} = ConfigDict()", *(f"{name}[{key!r}] = {item}" for key, item in items)])
            return name
        if isinstance(value, FieldReference):
            return f"FieldReference({spelled(value.get())}, {spelled(value.get_type())})"
        if isinstance(value, list):
            return f"[{', '.join(map(spelled, value))}]"
        constants.append(value)
        return f"constants[{len(constants) - 1}]"

    result = spelled(config)
    scope = {"ConfigDict": ConfigDict, "FieldReference": FieldReference, "constants": constants}
    exec("\n ".join(["def make():", *lines, f"return {result}"]), scope)
    return scope["make"]


def lacking_a_field(section):
    """A section as a dict without its first single value, and so with each section in it."""
    data = workload.plain(section)
    inner = [name for name in data if dataclasses.is_dataclass(getattr(section, name))]
    data.pop(next((name for name in data if name not in inner), None), None)
    return data | {name: lacking_a_field(getattr(section, name)) for name in inner}


def conversions(style, cls):
    cfg = cls()
    data, others = workload.plain(cfg), from_dict(cls)
    compare(
        f"dict to dataclass ({style})",
        {"cfgutil": lambda: cfgutil.dataclass_from_config(cls, data)}
        | {name: lambda convert=convert: convert(data) for name, convert in others.items()},
        cfg,
    )
    partial = lacking_a_field(cfg)
    compare(
        f"a dict that lacks a field in each section ({style})",
        {
            "cfgutil": lambda: cfgutil.load(cls, partial),
            "pydantic, on the whole dict": lambda: others["pydantic"](data),
        },
        cfg,
    )
    changed = cfgutil.override(cfg, workload.OVERRIDES)
    merged, nested = workload.plain(changed), peers.nested(workload.OVERRIDES)
    compare(
        f"two layers: the dict, then ten changes ({style})",
        {
            "cfgutil": lambda: cfgutil.load(cls, data, workload.OVERRIDES),
            "cfgutil, the changes nested": lambda: cfgutil.load(cls, data, nested),
            "cfgutil, two whole dicts": lambda: cfgutil.load(cls, data, merged),
            "cfgutil, the changes on the defaults": lambda: cfgutil.load(cls, workload.OVERRIDES),
            "pydantic, on the one merged dict": lambda: others["pydantic"](merged),
        },
        changed,
    )
    config = ConfigDict(data)
    compare(
        f"ConfigDict to dataclass ({style})",
        {"cfgutil": lambda: cfgutil.dataclass_from_config(cls, config)}
        | {
            f"to_dict(), {name}": lambda name=name: others[name](config.to_dict())
            for name in ("msgspec", "pydantic")
        },
        cfg,
    )
    compare(
        f"dataclass to ConfigDict ({style})",
        {
            "cfgutil": lambda: cfgutil.config_from_dataclass(cfg),
            "ConfigDict(asdict(x))": lambda: ConfigDict(dataclasses.asdict(cfg)),
            "only the calls to ml_collections": calls_that_make(cfgutil.config_from_dataclass(cfg)),
        },
        cfg,
        view=lambda result: cfgutil.dataclass_from_config(cls, result),
    )


def overrides(style, cls):
    cfg, theirs = cls(), peers.workload_without_literals()
    base, point = OmegaConf.structured(theirs.Config), peers.nested(workload.OVERRIDES)
    contenders = {
        "cfgutil": lambda: cfgutil.override(cfg, workload.OVERRIDES),
        "OmegaConf, merge and to_object": lambda: OmegaConf.to_object(OmegaConf.merge(base, point)),
    }
    expected = OmegaConf.to_container(OmegaConf.merge(workload.plain(cfg), point))
    compare(f"override, ten values ({style})", contenders, expected, view=workload.plain)


def files(folder):
    cls, path = workload.large(), folder / "large.yaml"
    cfgutil.save(cls(), path)
    contenders = {
        "cfgutil": lambda: cfgutil.load(cls, path),
        "yaml.safe_load, which checks nothing": lambda: yaml.safe_load(path.read_bytes()),
        "yaml.load with CSafeLoader": lambda: yaml.load(path.read_bytes(), yaml.CSafeLoader),
    }
    compare("a YAML file of 2,000 values", contenders, workload.plain(cls()), view=workload.plain)


def jobs(cls, point, path):
    cfg = cls()
    data = workload.plain(cfg)
    cfgutil.save(cfg, path)
    return {
        "dict to dataclass": lambda: cfgutil.dataclass_from_config(cls, data),
        "dataclass to ConfigDict": lambda: cfgutil.config_from_dataclass(cfg),
        "override": lambda: cfgutil.override(cfg, point),
        "load YAML": lambda: cfgutil.load(cls, path),
        "fingerprint": lambda: cfgutil.fingerprint(cfg),
    }


def peak_memory(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def scaling(folder):
    small = jobs(workload.Config, workload.OVERRIDES, folder / "small.yaml")
    large = jobs(workload.large(), workload.LARGE_OVERRIDES, folder / "large.yaml")
    print("\n2,000 values against 200")
    for name in small:
        seconds = race({"small": small[name], "large": large[name]})
        memory = peak_memory(large[name]) / peak_memory(small[name])
        print(f"  {name:<34}time {seconds['large'] / seconds['small']:5.1f} x   peak memory {memory:5.1f} x")


def main():
    for style, module in peers.workloads_by_style().items():
        conversions(style, module.Config)
        overrides(style, module.Config)
    with tempfile.TemporaryDirectory() as folder:
        files(Path(folder))
        scaling(Path(folder))


if __name__ == "__main__":
    main()
