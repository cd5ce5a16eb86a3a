"""Which of a job's processes this is, found without importing JAX or starting its back end."""

import os
import sys
from typing import NamedTuple

from cfgutil._support import jax_backend


class Rank(NamedTuple):
    number: int
    source: str


def find_rank() -> Rank:
    """The answer is never cached, because `jax.distributed.initialize` may come at any time."""
    if os.environ.get("CFGUTIL_RANK"):
        return _from_variable("CFGUTIL_RANK")
    rank = _from_jax() or _from_torch()
    if rank is not None:
        return rank
    world_size = os.environ.get("WORLD_SIZE", "").strip()
    if os.environ.get("RANK") and world_size.isdecimal() and int(world_size) > 1:
        return _from_variable("RANK")
    return Rank(0, "the default")


def has_peers() -> bool:
    """Whether this process computes together with others."""
    return (_from_jax() or _from_torch()) is not None


def _from_variable(name: str) -> Rank:
    text = os.environ[name]
    if not text.strip().isdecimal():
        raise ValueError(f"the environment variable {name} must be a whole number from 0 up, got {text!r}")
    return Rank(int(text), f"the environment variable {name}")


def _from_jax() -> Rank | None:
    given = jax_backend.distributed_id()
    # On a TPU pod the runtime numbers the processes itself, whatever ids `jax.distributed` was given.
    assigned = jax_backend.process_index()
    if assigned is not None and assigned != given:
        return Rank(assigned, "jax.process_index()")
    return None if given is None else Rank(given, "jax.distributed")


def _from_torch() -> Rank | None:
    distributed = sys.modules.get("torch.distributed")
    # The function is missing while torch is being imported, and in a build without `distributed`.
    is_initialized = getattr(distributed, "is_initialized", None)
    if distributed is None or is_initialized is None or not is_initialized():
        return None
    return Rank(distributed.get_rank(), "torch.distributed")
