"""The process-wide logger that benchmark harnesses expect, in the TensorFlow model garden's file format.

>>> import tempfile
>>> from cfgutil import benchmark
>>> logger = benchmark.config_benchmark_logger(tempfile.mkdtemp())
>>> logger.log_metric("throughput", 1250.0, unit="examples/s", global_step=100)
"""

import json
import os
import time
from collections.abc import Iterable, Mapping
from typing import Any

from cfgutil._console.logs import inform
from cfgutil._console.logs import logger as _log
from cfgutil._metrics.flattening import flatten, is_mapping_class, is_nested
from cfgutil._metrics.plain import Unloggable, as_float, json_number, to_plain, to_step
from cfgutil._metrics.summaries import Scalar
from cfgutil._run.store import run_info, surroundings
from cfgutil._support.atomic import write_atomically
from cfgutil._support.local_paths import local_path

__all__ = [
    "BaseBenchmarkLogger",
    "BenchmarkFileLogger",
    "LoggingMetricHook",
    "config_benchmark_logger",
    "get_benchmark_logger",
    "past_stop_threshold",
]


class BaseBenchmarkLogger:
    """Writes each record to the console, as a line that starts with `Benchmark metric:` or `Benchmark run:`.

    >>> BaseBenchmarkLogger().log_evaluation_result({"global_step": 100})
    """

    def log_metric(
        self,
        name: str,
        value: Any,
        unit: str | None = None,
        global_step: Any = None,
        extras: Mapping[str, Any] | None = None,
    ) -> None:
        """Write one number, waiting for it if it is on a device. Anything else is skipped with a warning."""
        try:
            record = {
                "name": str(name),
                "value": _number(value),
                "unit": unit,
                "global_step": None if global_step is None else _step(global_step),
                "timestamp": run_info.now(),
                "extras": _pairs(extras or {}),
            }
        except Unloggable as error:
            _log.warning("Skipping the benchmark metric %r: %s", name, error)
            return
        self._write_metric(json.dumps(record, default=str))

    def log_evaluation_result(self, eval_results: Mapping[str, Any]) -> None:
        """Write every entry but `global_step`, sorted by name, at that step."""
        if not is_nested(type(eval_results)):
            _log.warning(
                "Skipping the evaluation result: expected a mapping, got %s", type(eval_results).__name__
            )
            return
        results = flatten(eval_results)
        step = results.pop("global_step", None)
        for name in sorted(results):
            self.log_metric(name, results[name], global_step=step)

    def log_run_info(self, model_name: str) -> None:
        """Write the model's name, the date, the machine, the versions and the frameworks' variables."""
        record = {
            "model_name": model_name,
            "run_date": run_info.now(),
            "machine_config": _machine_config(),
            "versions": surroundings.versions(),
            "environment_variables": _pairs(surroundings.environment()),
        }
        self._write_run_info(json.dumps(record, default=str))

    def _write_metric(self, line: str) -> None:
        inform(f"Benchmark metric: {line}")

    def _write_run_info(self, line: str) -> None:
        inform(f"Benchmark run: {line}")


class BenchmarkFileLogger(BaseBenchmarkLogger):
    """Writes `metric.log` and `benchmark_run.log` into `logging_dir`, which it creates.

    >>> import tempfile
    >>> BenchmarkFileLogger(tempfile.mkdtemp()).log_run_info("resnet")
    """

    def __init__(self, logging_dir: str | os.PathLike[str]) -> None:
        self._directory = local_path(logging_dir)
        self._directory.mkdir(parents=True, exist_ok=True)

    def _write_metric(self, line: str) -> None:
        # One write to a file opened for appending, so that lines of threads and processes never mix.
        with open(self._directory / "metric.log", "ab") as file:
            file.write(f"{line}\n".encode())

    def _write_run_info(self, line: str) -> None:
        write_atomically(self._directory / "benchmark_run.log", f"{line}\n")


# It is only ever replaced whole, so threads need no lock.
_current = BaseBenchmarkLogger()


def config_benchmark_logger(logging_dir: str | os.PathLike[str] | None) -> BaseBenchmarkLogger:
    """Set and return the process's logger: for the console if `logging_dir` is None or "", else for files.

    >>> type(config_benchmark_logger(None)).__name__
    'BaseBenchmarkLogger'
    """
    global _current  # noqa: PLW0603
    chosen = BenchmarkFileLogger(logging_dir) if logging_dir else BaseBenchmarkLogger()
    _current = chosen
    return chosen


def get_benchmark_logger() -> BaseBenchmarkLogger:
    """Return the process's logger, which writes to the console until another is set.

    >>> config_benchmark_logger(None) is get_benchmark_logger()
    True
    """
    return _current


class LoggingMetricHook:
    """Logs a training loop's metrics on the first call, and then every so many calls or seconds.

    `tensors` holds the names to log, or `{tag: name}` to log them under other tags; by default all are
    logged. With `at_end`, `end` logs those of the last call, and with no period nothing else does.
    `metric_logger` is the process's logger by default. Between logs no device value is touched.

    >>> import tempfile
    >>> hook = LoggingMetricHook(["loss"], BenchmarkFileLogger(tempfile.mkdtemp()), every_n_iter=100)
    >>> for step in range(1000):
    ...     hook(step, {"loss": 1 / (step + 1)})
    >>> hook.end()
    """

    def __init__(
        self,
        tensors: Iterable[str] | Mapping[str, str] | None = None,
        metric_logger: BaseBenchmarkLogger | None = None,
        every_n_iter: int | None = None,
        every_n_secs: float | None = None,
        at_end: bool = False,
    ) -> None:
        _check_periods(every_n_iter, every_n_secs, at_end)
        self._names = None if tensors is None else _names_by_tag(tensors)
        self._logger = metric_logger
        self._period = every_n_secs if every_n_iter is None else every_n_iter
        self._counts_calls = every_n_iter is not None
        self._at_end = at_end
        self._calls = 0
        self._logged_at = -float("inf")
        self._last: tuple[Any, Mapping[str, Any]] | None = None

    def __call__(self, step: Any, metrics: Mapping[str, Any]) -> None:
        """Log `metrics` at `step` if that is due."""
        self._calls += 1
        if self._at_end:
            self._last = step, flatten(metrics)
        # Calls are counted, not steps, because reading a step may wait for the device.
        now = self._calls if self._counts_calls else time.monotonic()
        if self._period is not None and now - self._logged_at >= self._period:
            self._logged_at = now
            self._write(step, flatten(metrics))

    def end(self) -> None:
        """With `at_end`, log the last call's metrics."""
        last, self._last = self._last, None
        if last is not None:
            self._write(*last)

    def _write(self, step: Any, metrics: Mapping[str, Any]) -> None:
        logger = get_benchmark_logger() if self._logger is None else self._logger
        names = _names_by_tag(list(metrics)) if self._names is None else self._names
        for tag, name in names.items():
            if name in metrics:
                logger.log_metric(tag, metrics[name], global_step=step)
            else:
                _log.warning("Skipping the benchmark metric %r: the step has only %s", name, list(metrics))


def past_stop_threshold(stop_threshold: float | None, eval_metric: Any) -> bool:
    """Say whether `eval_metric` has reached `stop_threshold`. With no threshold, it never has.

    >>> past_stop_threshold(0.95, 0.97), past_stop_threshold(None, 0.97)
    (True, False)
    """
    if stop_threshold is None:
        return False
    for name, value in (("stop_threshold", stop_threshold), ("eval_metric", eval_metric)):
        try:
            _number(value)
        except Unloggable as error:
            raise ValueError(f"bad {name}: {error}") from None
    # The metric keeps its own dtype. As a Python float, a float32 accuracy of 0.9 would fall short of 0.9.
    reached = eval_metric.arrays[0].mean() if isinstance(eval_metric, Scalar) else eval_metric
    return bool(reached >= stop_threshold)


def _check_periods(every_n_iter: int | None, every_n_secs: float | None, at_end: bool) -> None:
    if every_n_iter is not None and every_n_secs is not None:
        raise ValueError("give every_n_iter or every_n_secs, not both")
    if every_n_iter is None and every_n_secs is None and not at_end:
        raise ValueError("the hook would never log; give every_n_iter, every_n_secs or at_end=True")
    for name, period in (("every_n_iter", every_n_iter), ("every_n_secs", every_n_secs)):
        if period is not None and not period > 0:
            raise ValueError(f"{name} must be positive, got {period!r}")


def _names_by_tag(tensors: Iterable[str] | Mapping[str, str]) -> dict[str, str]:
    if isinstance(tensors, Mapping):
        return dict(tensors)
    return {name: name for name in ([tensors] if isinstance(tensors, str) else tensors)}


def _number(value: Any) -> float | str:
    plain = to_plain(value) if hasattr(value, "__float__") else None
    if plain is None or isinstance(plain, str):
        raise Unloggable(f"expected a number, got {type(value).__name__}")
    return json_number(as_float(plain))


def _step(value: Any) -> int:
    try:
        return to_step(value)
    except Unloggable:
        raise Unloggable(f"expected a whole number as its global_step, got {value!r}") from None


def _pairs(entries: Mapping[str, Any]) -> list[dict[str, Any]]:
    if not is_mapping_class(type(entries)):
        raise Unloggable(f"expected a mapping as its extras, got {type(entries).__name__}")
    flat = flatten(entries, is_mapping_class)
    return [{"name": name, "value": _extra(flat[name])} for name in sorted(flat)]


def _extra(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_extra(item) for item in value]
    try:
        plain = to_plain(value)
    except Unloggable:
        return None if value is None else str(value)
    return json_number(plain) if isinstance(plain, float) else plain


def _machine_config() -> dict[str, Any]:
    machine = surroundings.machine()
    return {
        "cpu_info": {"cpu_info": machine["cpu"]["model"], "num_cores": machine["cpu"]["count"]},
        "gpu_info": _gpu_info(machine["accelerators"]),
        "memory_total": machine["memory_bytes"],
    }


def _gpu_info(devices: dict[str, Any] | None) -> dict[str, Any]:
    if devices is None:
        return {"count": None}  # JAX has not started, so the count is unknown.
    if devices["platform"] == "cpu":
        return {"count": 0}
    return {"count": devices["count"], "model": devices["kind"]}
