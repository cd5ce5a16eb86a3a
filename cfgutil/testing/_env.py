"""Which process this is, and the values that the main process shares with a test's workers."""

import pickle
from typing import Any

# In a worker, what the main process had set. Each value is unpickled when it is first read, because its
# class may live in the test's module, which is imported later.
_received: dict[str, bytes] | None = None
_frozen = False


class Environment:
    def __getattr__(self, name: str) -> Any:
        if _received is None or name not in _received:
            raise AttributeError(f"env() has no attribute {name!r}; set it in the main process first")
        return vars(self).setdefault(name, pickle.loads(_received[name]))

    def __setattr__(self, name: str, value: Any) -> None:
        if _may_change(name):
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if _may_change(name):
            super().__delattr__(name)


_ENVIRONMENT = Environment()


def env() -> Environment:
    """Return the object whose attributes, set in the main process, a test's workers can read.

    >>> if in_main_process():
    ...     env().checkpoints = "/tmp/checkpoints"
    >>> env().checkpoints
    '/tmp/checkpoints'
    """
    return _ENVIRONMENT


def in_main_process() -> bool:
    """Return False in a test's worker, and True elsewhere.

    >>> in_main_process()
    True
    """
    return _received is None


def pack() -> dict[str, bytes]:
    """Return the attributes as a worker receives them."""
    packed = {}
    for name, value in vars(_ENVIRONMENT).items():
        try:
            packed[name] = pickle.dumps(value)
        except Exception as error:
            raise TypeError(f"env().{name} cannot be pickled for the test's workers: {error}") from None
    return packed


def become_worker(packed: dict[str, bytes]) -> None:
    global _received  # noqa: PLW0603
    _received = packed


def freeze() -> None:
    """Refuse changes from now on. Earlier ones were ignored, as the worker's imports repeat assignments."""
    global _frozen  # noqa: PLW0603
    _frozen = True


def _may_change(name: str) -> bool:
    if _frozen:
        raise AttributeError(f"env() is read-only in a worker; set {name} under `if in_main_process():`")
    return in_main_process()
