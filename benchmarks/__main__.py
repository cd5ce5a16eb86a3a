"""Run the benchmarks, each in a process of its own.

python -m benchmarks [NAME ...]
"""

import subprocess
import sys

NAMES = (
    "startup",
    "conversion",
    "logging_cost",
    "stuck_tracker",
    "buckets",
    "summaries",
    "device_metrics",
    "averages",
    "sweep_trials",
    "code_version",
    "together",
    "search_digits",
    "command",
    "report",
    "reading",
    "many_runs",
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"unknown benchmark {unknown.pop()}; choose from {', '.join(NAMES)}")
for name in sys.argv[1:] or NAMES:
    print(f"\n== {name} ==", flush=True)
    if status := subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        sys.exit(status)
