"""Keeping a device busy."""

import contextlib
import threading

import cfgutil


@contextlib.contextmanager
def held(value, length=1):
    """A float32 that stays on its way from the device until the block ends.

    A GPU cannot be told to wait, so there it is `unready` for `length` seconds.
    """
    import jax
    import jax.numpy as jnp

    if jax.default_backend() != "cpu":
        yield unready(value, length)
        return
    caller, is_let_go = threading.get_ident(), threading.Event()
    ran_at_once = []

    def wait(x):
        if threading.get_ident() == caller:
            ran_at_once.append(True)
        else:
            is_let_go.wait(60)
        return x

    # JAX runs a callback in the caller's thread if its argument is ready, so some work goes before it.
    work = jax.jit(lambda x: (x @ x @ x)[0, 0] * value)
    hold = jax.jit(lambda x: jax.pure_callback(wait, jax.ShapeDtypeStruct((), jnp.float32), x))
    square = jnp.eye(500)
    result = hold(work(square).block_until_ready())
    while ran_at_once:
        ran_at_once.clear()
        result = hold(work(square))
    try:
        yield result
    finally:
        is_let_go.set()


def unready(value, length=1):
    """A float32 on the device that takes about `length` seconds there, and much longer on a busy machine."""
    import jax
    import jax.numpy as jnp

    size, turns = (500, 300) if jax.default_backend() == "cpu" else (16384, 6)

    def slow(x):
        # With a fixed length, a GPU is given all the work at once, and the call returns.
        square = jax.lax.scan(
            lambda y, _: (jnp.matmul(y, y, precision="highest"), None), x, length=turns * length
        )
        return square[0][0, 0] * value

    # The copy of a float32 is compiled once, which must not eat up the time.
    cfgutil.Average().add({"x": jnp.float32(0)})
    return jax.jit(slow)(jnp.eye(size))
