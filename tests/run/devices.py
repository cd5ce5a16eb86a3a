"""Keeping a device busy."""

import cfgutil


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
