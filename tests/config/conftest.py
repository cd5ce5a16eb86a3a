import textwrap
import warnings
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _unexpected_warnings_fail():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in a new working directory, and returns its name."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="c.yaml"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return name

    return write
