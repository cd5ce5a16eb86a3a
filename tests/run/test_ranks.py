import logging
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cfgutil
from cfgutil import testing
from tests.run.stored import pairs, strict_rows

pytestmark = pytest.mark.slow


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
    assert pairs(run, "rows")[2][1].tolist() == [0, 2, 4, 6]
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
        cfgutil.summary.tensor("rows", jax.lax.with_sharding_constraint(x, jax.P()))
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


def test_a_run_warns_once_if_its_process_turns_out_to_have_another_rank(tmp_path, monkeypatch, caplog):
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        monkeypatch.setenv("CFGUTIL_RANK", "2")
        for step in range(2):
            run.log({"x": 1}, step)
            run.flush()
    (warning,) = caplog.messages
    assert "is now rank 2" in warning and len(pairs(tmp_path, "x")) == 2


@testing.generate([{"hosts": testing.NamedDistribution("two_hosts", jax.devices, num_workers=2)}])
def test_the_back_end_s_index_wins_over_the_distributed_id_as_on_a_pod(hosts, monkeypatch, tmp_path, caplog):
    """Only a TPU's runtime numbers processes itself, so here the id is changed after the start."""
    index = jax.process_index()
    for given in (1 - index, None):
        with monkeypatch.context() as patch:
            patch.setattr(jax._src.distributed.global_state, "process_id", given)
            patch.setattr(jax.distributed, "is_initialized", lambda given=given: given is not None)
            cfgutil.Run(tmp_path / f"{index}-{given}").close()
        assert (tmp_path / f"{index}-{given}").exists() == (index == 0)
    assert caplog.text.count("rank 1 (from jax.process_index())") == 2 * index


def test_a_back_end_of_one_process_leaves_the_rank_to_the_launcher(tmp_path, monkeypatch):
    jax.devices()
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    cfgutil.Run(tmp_path / "run").close()
    assert not list(tmp_path.iterdir())


@testing.generate([{"hosts": testing.NamedDistribution("two_hosts", jax.devices, num_workers=2)}])
def test_a_summary_that_arrives_on_the_other_rank_warns_there(hosts, caplog):
    mesh = jax.sharding.Mesh(np.array(hosts[::-1]), ("data",))
    rows = jax.NamedSharding(mesh, jax.P("data"))
    batch = jax.make_array_from_callback((2,), rows, np.arange(2.0).__getitem__)
    step_fn = jax.jit(lambda x: cfgutil.summary.scalar("total", x.sum()) or x)
    with cfgutil.Run(console_secs=None) as run:
        for step in range(2):
            step_fn(batch)
            run.record(step)
    assert caplog.text.count("The summary 'total' arrived on this rank") == jax.process_index()


@testing.generate(
    [{"hosts": testing.NamedDistribution("two_hosts", jax.devices, num_workers=2, cpu_devices=2)}]
)
def test_one_rank_alone_can_average_and_log_global_arrays(hosts, tmp_path):
    from jax.experimental import multihost_utils

    rows = jax.NamedSharding(jax.sharding.Mesh(np.array(hosts), ("data",)), jax.P("data"))
    losses = np.random.default_rng(0).random((6, 8), np.float32)
    masks = np.arange(8) < np.array([[8], [8], [3], [0], [8], [5]])
    eval_step = jax.jit(lambda loss, mask: ((loss * mask).sum() / mask.sum(), mask.sum()))
    alone, everywhere = cfgutil.Average(), cfgutil.Average()
    for batch in zip(losses, masks, strict=True):
        loss, size = eval_step(*(jax.make_array_from_callback((8,), rows, x.__getitem__) for x in batch))
        assert not loss.is_fully_addressable
        everywhere.add({"loss": loss}, size)
        if jax.process_index() == 0:
            alone.add({"loss": loss}, size)
    expected = pytest.approx(losses[masks].mean(dtype=np.float64), rel=1e-6)
    assert everywhere.result() == {"loss": expected}
    if jax.process_index() == 0:
        with cfgutil.Run(tmp_path, rates={"tokens/s": size}) as run:
            run.log({"eval": alone}, size)
        assert pairs(tmp_path, "eval/loss") == [(5, expected)]
        check_that_a_share_of_an_array_is_refused(hosts, tmp_path / "shares")
    assert multihost_utils.process_allgather(np.int32(jax.process_index())).tolist() == [0, 1]


def check_that_a_share_of_an_array_is_refused(hosts, directory):
    def spread(axis):
        sharding = jax.NamedSharding(jax.sharding.Mesh(np.reshape(hosts, (2, 2)), ("host", "device")), axis)
        return jax.make_array_from_callback((200,), sharding, np.arange(200.0).__getitem__)

    last_stage = jax.NamedSharding(jax.sharding.Mesh(np.array(hosts[-1:]), ("stage",)), jax.P())
    far = jax.make_array_from_single_device_arrays((), last_stage, [], dtype=jnp.int32)
    average = cfgutil.Average()
    with cfgutil.Run(directory, console_secs=None) as run:
        for share in (far, spread(jax.P("host"))):
            for call in (run.log, average.add):
                with pytest.raises(ValueError, match=r"cannot read all of 'x'.* Reduce it inside jit"):
                    call({"near": jnp.float32(1), "x": share})
        for whole in (spread(jax.P()), spread(jax.P("device"))):
            run.log({"x": whole})
            average.add({"x": whole}, weight=whole)
    assert [histogram.sum for _, histogram in pairs(directory, "x")] == [19_900] * 2
    assert average.result() == {"x": pytest.approx(133)}
