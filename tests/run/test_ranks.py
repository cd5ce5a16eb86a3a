import logging
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cfgutil
from cfgutil import testing
from tests.run.stored import pairs, strict_rows


def test_another_rank_writes_nothing_and_says_so_once(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("RANK", "3")
    monkeypatch.setenv("WORLD_SIZE", "4")
    with cfgutil.Run(tmp_path / "run", trackers=["csv"]) as run:
        run.log({"x": 1})
        cfgutil.summary.scalar("y", 1)
        run.record(1)
        run.flush()
        assert list(run.trackers) == ["csv"]
    assert not list(tmp_path.iterdir())
    assert caplog.messages == [
        "This is rank 3 (from the environment variable RANK), and only rank 0 writes the run"
    ]


def test_the_argument_wins_over_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("CFGUTIL_RANK", "1")
    with cfgutil.Run(tmp_path, rank=0) as run:
        run.log({"x": 1})
    assert pairs(tmp_path, "x") == [(0, 1)]


@pytest.fixture
def shared(tmp_path, monkeypatch):
    """One folder for both processes. What they left there is checked when they have ended."""
    if not testing.in_main_process():
        yield testing.env().folder
        return
    monkeypatch.setattr(testing.env(), "folder", tmp_path, raising=False)
    yield tmp_path
    (run,) = cfgutil.list_runs(tmp_path)
    assert len(strict_rows(run.directory)) == 3 and run.info["status"] == "finished"
    assert pairs(run, "loss") == [(0, 0.0), (1, 6.0), (2, 12.0)]
    assert pairs(run, "rows")[2][1].tolist() == [0, 2]
    assert run.info["machine"]["accelerators"] == {
        "platform": "cpu",
        "kind": "cpu",
        "count": 4,
        "processes": 2,
    }
    first, second = ((tmp_path / f"{rank}.out").read_text() for rank in (0, 1))
    assert [first.count(line) for line in ("hello", "loss=6.000", "[rank")] == [1, 1, 0]
    (line,) = second.splitlines()
    assert line.startswith("[rank 1] [W") and "from jax.distributed" in line


@testing.generate(
    [{"hosts": testing.NamedDistribution("two_hosts", jax.devices, num_workers=2, cpu_devices=2)}]
)
def test_two_processes_leave_one_run_and_one_copy_of_each_line(hosts, shared, capsys):
    from jax.experimental import multihost_utils

    cfgutil.setup_logging()
    logging.info("hello")
    mesh = jax.sharding.Mesh(np.array(hosts), ("data",))
    batch = jax.make_array_from_callback(
        (4,), jax.NamedSharding(mesh, jax.P("data")), np.arange(4.0).__getitem__
    )

    @jax.jit
    @cfgutil.summary.collect
    def train_step(x):
        cfgutil.summary.tensor("rows", x)
        return jnp.sum(x)

    with cfgutil.Run(shared / "run", console_secs=0) as run, jax.set_mesh(mesh):
        # JAX's own handler, which lets a preempted job save a checkpoint, has to stay.
        assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
        for step in range(3):
            loss, values = train_step(batch * step)
            assert loss.is_fully_replicated and not loss.is_fully_addressable
            run.log({"loss": loss, **values}, step)
    (shared / f"{jax.process_index()}.out").write_text(capsys.readouterr().out)
    multihost_utils.sync_global_devices("written")
