import pytest

import cfgutil
from tests.run.stored import reader


@pytest.fixture
def run(tmp_path):
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        yield run


@pytest.fixture
def stored(run):
    return reader(run)
