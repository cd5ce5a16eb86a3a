"""What is known of JAX's back end without starting it, which would break `jax.distributed.initialize`.

JAX has no public way to ask. It also logs while it is being imported, so its modules may be half there.
"""

import sys
from typing import Any


def has_started() -> bool:
    return getattr(_bridge(), "_default_backend", None) is not None


def process_index() -> int | None:
    """`jax.process_index()`, or None if the back end has not started, or has no other process."""
    if not has_started():
        return None
    # JAX logs while it holds this lock, and its public functions would wait for the same lock.
    lock = getattr(_bridge(), "_backend_lock", None)
    source: Any = _bridge()._default_backend if lock and lock.locked() else sys.modules["jax"]
    index = int(source.process_index())
    return index if index or source.device_count() > source.local_device_count() else None


def held_platform() -> str | None:
    """The kind of accelerator that this process has taken, such as "gpu". To list the GPUs takes none."""
    if not has_started():
        return None
    for device in sys.modules["jax"].local_devices():
        if device.platform == "tpu" or (device.memory_stats() or {}).get("pool_bytes"):
            return str(device.platform)
    return None


def distributed_id() -> int | None:
    """The id that `jax.distributed.initialize` was given, or None before that call."""
    is_initialized = getattr(sys.modules.get("jax.distributed"), "is_initialized", None)
    if is_initialized is None or not is_initialized():
        return None
    try:
        return int(sys.modules["jax._src.distributed"].global_state.process_id)
    except (KeyError, AttributeError):
        return None


def _bridge() -> Any:
    return sys.modules.get("jax._src.xla_bridge")
