"""Which of a job's processes this is, found without importing JAX or starting its back end."""

import os
import sys
from typing import NamedTuple


class Rank(NamedTuple):
    number: int
    source: str


def find_rank() -> Rank:
    """The answer is never cached, because `jax.distributed.initialize` may come at any time."""
    if os.environ.get("CFGUTIL_RANK"):
        return _from_variable("CFGUTIL_RANK")
    number = _jax_process_id()
    if number is not None:
        return Rank(number, "jax.distributed")
    world_size = os.environ.get("WORLD_SIZE", "").strip()
    if os.environ.get("RANK") and world_size.isdecimal() and int(world_size) > 1:
        return _from_variable("RANK")
    return Rank(0, "the default")


def _from_variable(name: str) -> Rank:
    text = os.environ[name]
    if not text.strip().isdecimal():
        raise ValueError(f"the environment variable {name} must be a whole number from 0 up, got {text!r}")
    return Rank(int(text), f"the environment variable {name}")


def _jax_process_id() -> int | None:
    # JAX logs while it is being imported, so its modules may be only half there.
    is_initialized = getattr(sys.modules.get("jax.distributed"), "is_initialized", None)
    if is_initialized is None or not is_initialized():
        return None
    try:
        # The public `jax.process_index()` starts the back end, and waits for the other processes.
        return int(sys.modules["jax._src.distributed"].global_state.process_id)
    except (KeyError, AttributeError):
        return None
