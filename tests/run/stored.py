"""Reading back what a run stored."""

import json

import cfgutil


def pairs(directory, tag):
    return [(point.step, point.value) for point in cfgutil.read_run(directory).series(tag)]


def reader(run):
    """A function that gives a live run's `{step: value}` for a tag."""

    def read(tag):
        run.flush()
        points = pairs(run.directory, tag)
        assert len(dict(points)) == len(points)
        return dict(points)

    return read


def strict_rows(directory):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    text = (directory / "metrics.jsonl").read_text(encoding="utf-8")
    return [json.loads(line, parse_constant=refuse) for line in text.splitlines()]


def status(directory):
    return cfgutil.read_run(directory).info["status"]
