"""Writing a run, and reading back what it stored."""

import json

import cfgutil
from cfgutil._folders import open_folder


def attempt(folder, *rows, status=None, **arguments):
    with cfgutil.Run(folder, console_secs=None, **arguments) as run:
        for step, values in rows:
            run.log(values, step)
        run.close(status)


def contents(directory):
    """Every file below a folder, on a disk or in a bucket."""
    folder = open_folder(directory)
    return {name: folder.read(name) for name in folder.files_below()}


def copy(source, target):
    for name, content in contents(source).items():
        open_folder(target).write(name, content)
    return target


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
