"""A module that `program.py` finds only because it lies in the same folder."""

import json


def note(root, name, value):
    with open(root / name, "a") as file:
        print(json.dumps(value), file=file)


def notes(root, name):
    return list(map(json.loads, (root / name).read_text().splitlines())) if (root / name).exists() else []
