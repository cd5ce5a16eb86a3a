"""From the start of a process to a typed config, beside the peers.

python -m benchmarks.startup
"""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import cfgutil
from benchmarks import peers, workload
from benchmarks.timing import race, report

ROUNDS = 31
SHOW = "import os; os.environ.get('SHOW') and print(__import__('json').dumps(w.plain(cfg)))"


def arguments(prefix, spell=lambda path: path):
    return [f"{prefix}{spell(path)}={value}" for path, value in workload.OVERRIDES.items()]


def under_absl(setup, expression):
    return (
        f"from absl import app\n{setup}\ndef main(argv):\n    cfg = {expression}\n    {SHOW}\napp.run(main)"
    )


# The program with no library sets the same ten values by hand.
BY_HAND = """
def by_hand(cfg):
    for path, value in w.OVERRIDES.items():
        *sections, name = path.split(".")
        object.__setattr__(__import__("functools").reduce(getattr, sections, cfg), name, value)
    return cfg
"""
WITH_ABSL = {
    "cfgutil": (
        under_absl("import cfgutil\nCONFIG = cfgutil.DEFINE_dataclass('config', w.Config)", "CONFIG.value"),
        arguments("--config."),
    ),
    "no config library": (under_absl(BY_HAND, "by_hand(w.Config())"), []),
    "stock config_flags": (
        under_absl(
            "from ml_collections import config_flags\n"
            "C = config_flags.DEFINE_config_dataclass('config', w.Config())",
            "C.value",
        ),
        arguments("--config."),
    ),
}
WITHOUT_ABSL = {
    "cfgutil": (f"import cfgutil\ncfg = cfgutil.parse_args(w.Config)\n{SHOW}", arguments("--config.")),
    "no config library": (f"{BY_HAND}\ncfg = by_hand(w.Config())\n{SHOW}", []),
    "tyro": (
        f"import tyro\ncfg = tyro.cli(w.Config)\n{SHOW}",
        arguments("--", lambda p: p.replace("_", "-")),
    ),
    "draccus": (f"import draccus\ncfg = draccus.parse(w.Config)\n{SHOW}", arguments("--")),
    "OmegaConf": (
        "from omegaconf import OmegaConf as O\n"
        f"cfg = O.to_object(O.merge(O.structured(w.Config), O.from_cli()))\n{SHOW}",
        arguments(""),
    ),
    "Hydra": (
        "import hydra, omegaconf\nfrom hydra.core.config_store import ConfigStore\n"
        "ConfigStore.instance().store(name='config', node=w.Config)\n"
        "@hydra.main(version_base=None, config_name='config')\n"
        f"def main(config):\n    cfg = omegaconf.OmegaConf.to_object(config)\n    {SHOW}\nmain()",
        [*arguments(""), "hydra.output_subdir=null", "hydra.run.dir=."],
    ),
}
FIRST_CONVERSION = {
    "cfgutil": "import cfgutil; cfg = cfgutil.dataclass_from_config(w.Config, data)",
    "dacite": "import dacite\n"
    "cfg = dacite.from_dict(w.Config, data, dacite.Config(cast=[w.enum.Enum, w.Path, tuple]))",
    "msgspec": "import msgspec\n"
    "cfg = msgspec.convert(data, w.Config, dec_hook=lambda kind, value: kind(value))",
    "cattrs": "import cattrs; cfg = cattrs.structure(data, w.Config)",
    "pydantic": "import pydantic; cfg = pydantic.TypeAdapter(w.Config).validate_python(data)",
}


def processes(title, programs, folder):
    expected, contenders = workload.plain(cfgutil.override(workload.Config(), workload.OVERRIDES)), {}
    for number, (name, (body, argv)) in enumerate(programs.items()):
        module = "plain_workload" if name in ("OmegaConf", "Hydra") else "workload"
        (folder / f"train{number}.py").write_text(f"import {module} as w\n{body}\n")
        command = [sys.executable, f"train{number}.py", *argv]
        shown = subprocess.run(
            command, cwd=folder, env=os.environ | {"SHOW": "1"}, stdout=subprocess.PIPE, check=True
        )
        if json.loads(shown.stdout) != expected:
            raise SystemExit(f"{title}: {name} gives another result")
        contenders[name] = lambda command=command: subprocess.run(command, cwd=folder, check=True)
    report(title, race(contenders, rounds=ROUNDS, turn_secs=0))


def first_conversion(title, folder):
    program = (
        "import time, workload as w\ndata = w.plain(w.Config())\nstart = time.perf_counter()\n{}\n"
        "print(time.perf_counter() - start)\nraise SystemExit(cfg != w.Config())"
    )
    samples = {name: [] for name in FIRST_CONVERSION}
    for _ in range(ROUNDS):
        for name, work in FIRST_CONVERSION.items():
            command = [sys.executable, "-c", program.format(work)]
            samples[name].append(
                float(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout)
            )
    report(title, {name: statistics.median(times) for name, times in samples.items()})


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "plain_workload.py").write_text(peers.source_without_literals(), encoding="utf-8")
        for number, (style, source) in enumerate(peers.sources_by_style().items()):
            (folder / "workload.py").write_text(source, encoding="utf-8")
            # The installer has compiled the peers. A checkout of ours, and the workload, must be so too.
            for code in (folder, Path(cfgutil.__file__).parent):
                compileall.compile_dir(code, quiet=1, force=True)
            # Stock config_flags cannot set a frozen class, and the other peers are measured once.
            under_absl = {name: WITH_ABSL[name] for name in ("cfgutil", "no config library")}
            title = f"process start to typed config, ten flags, under absl.app.run ({style})"
            processes(title, under_absl if number else WITH_ABSL, folder)
            if not number:
                processes("process start to typed config, ten flags, without absl", WITHOUT_ABSL, folder)
            first_conversion(f"import and first conversion ({style})", folder)


if __name__ == "__main__":
    main()
