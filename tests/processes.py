"""Waiting on other processes, without timing assumptions."""

import time

import psutil


def wait_until(condition, *, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_all_end(pids):
    assert pids
    wait_until(lambda: not any(map(is_running, pids)), seconds=20)
