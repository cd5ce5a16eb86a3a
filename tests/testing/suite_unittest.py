"""Tests with workers, which test_workers.py runs under unittest and as an absltest script."""

import dataclasses
import os
import time
import unittest
from pathlib import Path

from absl import flags
from absl.testing import absltest

from cfgutil import testing

COLOUR = flags.DEFINE_string("colour", "red", "A flag of the test's own.")
one_worker = testing.NamedDistribution("one_worker", os.getpid, cpu_devices=1)


@dataclasses.dataclass
class Shared:
    main_pid: int


def note(event):
    with open(Path(os.environ["PIDS"], str(os.getpid())), "a") as file:
        print(event, file=file)


def setUpModule():
    note("module")
    if testing.in_main_process():
        testing.env().shared = Shared(os.getpid())


class Case(absltest.TestCase):
    @classmethod
    def setUpClass(cls):
        note("class")

    def setUp(self):
        note("up")

    def tearDown(self):
        note("down")

    @testing.generate([{"num_workers": 2}])
    def test_rank_1_fails(self):
        import jax

        note("test")
        with self.subTest("rank"):
            self.assertEqual(jax.process_index(), 0)

    @testing.generate([{"pid": one_worker}])
    def test_flags(self, pid):
        self.assertEqual(COLOUR.value, "blue")
        self.assertEqual(testing.env().shared, Shared(os.getppid()))
        self.assertEqual(self.create_tempfile(content="mine").read_text(), "mine")

    @testing.generate([{"pid": one_worker}])
    def test_skips(self, pid):
        self.skipTest("not here")

    @unittest.expectedFailure
    @testing.generate([{"pid": one_worker}])
    def test_known_to_fail(self, pid):
        self.fail()

    @testing.generate([{"pid": one_worker}])
    def test_sleeps(self, pid):
        note("asleep")
        time.sleep(600)


if __name__ == "__main__":
    absltest.main()
