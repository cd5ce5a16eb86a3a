"""Tensors and process groups of the real torch. It is large, so only `make test-torch` runs these."""

import numpy as np
import pytest
import torch

import cfgutil
from cfgutil import summary
from tests.run.stored import pairs
from tests.scripts import run_script


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn])
def test_every_float_type_is_logged_averaged_and_summarised(tmp_path, dtype, caplog):
    x = torch.tensor([[0.5, 0.25]], requires_grad=True).to(dtype)
    average = cfgutil.Average()
    average.add({"x": x[0, 0]}, weight=torch.tensor(3))
    average.add({"x": x[0, 1]})
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        run.log({"plain": x[0, 0], "mean": average}, torch.tensor(4))
        summary.scalar("scalar", x[0, 0])
        for kind in (summary.histogram, summary.image, summary.tensor):
            kind(kind.__name__, x)
        run.record(4)
    got = {tag: dict(pairs(tmp_path, tag))[4] for tag in cfgutil.read_run(tmp_path).tags}
    assert (got["plain"], got["scalar"], got["mean/x"], got["histogram"].sum) == (0.5, 0.5, 0.4375, 0.75)
    assert got["image"].ravel().tolist() == [128, 64] and caplog.messages == []
    np.testing.assert_array_equal(got["tensor"], [[0.5, 0.25]])


def test_a_tensor_may_be_changed_afterwards(tmp_path):
    x = torch.ones(())
    with cfgutil.Run(tmp_path, console_secs=None) as run:
        run.log({"x": x})
        x += 1
    assert pairs(tmp_path, "x") == [(0, 1.0)]


TWO_RANKS = """
    import datetime, logging, os
    import pytest, torch, torch.distributed as dist
    from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, init_device_mesh
    import cfgutil

    def work(rank):
        store, patience = f"file://{os.path.abspath('store')}", datetime.timedelta(seconds=60)
        cfgutil.setup_logging()
        dist.init_process_group("gloo", init_method=store, rank=rank, world_size=2, timeout=patience)
        logging.info("hello")
        mesh = init_device_mesh("cpu", (2,))
        partial = DTensor.from_local(torch.tensor(1.0 + rank), mesh, [Partial()])
        whole = DTensor.from_local(torch.tensor(7.0), mesh, [Replicate()])
        rows = DTensor.from_local(torch.ones(2), mesh, [Shard(0)])
        with cfgutil.Run("run", console_secs=None) as run:
            run.log({"whole": whole, "full": partial.full_tensor()}, whole)
            if rank == 0:
                with pytest.raises(ValueError, match="'partial'.* full_tensor"):
                    run.log({"partial": partial}, 7)
                with pytest.raises(ValueError, match="'mean'.* full_tensor"):
                    cfgutil.Average().add({"mean": partial})
                cfgutil.log_metrics_to_console("alone", {"partial": partial, "whole": whole})
                cfgutil.benchmark.get_benchmark_logger().log_metric("partial", partial)
                with pytest.raises(ValueError, match="full_tensor"):
                    run.log({}, partial)
                with pytest.raises(ValueError, match="full_tensor"):
                    cfgutil.summary.histogram("rows", rows)
        total = torch.tensor(100.0)
        dist.all_reduce(total)
        assert total == 200
        dist.barrier()
        os._exit(0)  # Gloo's threads sometimes abort while Python shuts down.

    if __name__ == "__main__":
        torch.multiprocessing.spawn(work, nprocs=2)
"""


def test_the_process_group_gives_the_rank_and_rank_0_starts_no_collective(tmp_path):
    printed = run_script(tmp_path, TWO_RANKS, env={"GLOO_SOCKET_IFNAME": "lo"}).stdout
    assert printed.count("hello") == printed.count("This is rank 1 (from torch.distributed)") == 1
    assert printed.count("call full_tensor() on every rank") == 1
    assert "partial=<DTensor>\n    whole=7.000" in printed
    saved = cfgutil.read_run(tmp_path / "run")
    assert {tag: pairs(saved, tag) for tag in saved.tags} == {"whole": [(7, 7.0)], "full": [(7, 3.0)]}
