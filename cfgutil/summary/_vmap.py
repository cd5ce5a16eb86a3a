"""Making a callback under `vmap` emit what a Python loop over the batch would, or refusing it.

JAX leaves a value alone that does not depend on the batch, so it would be emitted once for all elements.
And where the elements choose different branches of a `cond`, JAX runs both for all of them.
"""

import functools
import sys
import traceback
from typing import Any

from cfgutil.summary._tracing import jax_if_loaded


def batched_zero(name: str) -> Any:
    """An int32 zero that each `vmap` around it takes for a value of the batch."""
    return _primitive().bind(name=name)


@functools.cache
def _primitive() -> Any:
    import numpy as np
    from jax.interpreters import batching, mlir

    jax = jax_if_loaded()

    def zero(*, name: str) -> Any:
        return jax.numpy.zeros((), "int32")

    def batched(axis: Any, arguments: Any, dimensions: Any, *, name: str) -> tuple[Any, int]:
        _refuse_under_a_choice(name)
        return jax.lax.broadcast(batched_zero(name), (axis.size,)), 0

    primitive = jax.extend.core.Primitive("batched_zero")
    primitive.def_impl(jax.jit(zero, static_argnames="name"))
    primitive.def_abstract_eval(lambda *, name: jax.typeof(np.int32(0)))
    mlir.register_lowering(primitive, mlir.lower_fun(zero, multiple_results=False))
    batching.fancy_primitive_batchers[primitive] = batched
    return primitive


def _refuse_under_a_choice(name: str) -> None:
    """JAX does not tell a batching rule what it is inside of, so this looks for its rules on the stack."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        function = frame.f_code.co_name
        # A `cond` whose predicate is the same for the whole batch stays one.
        if function == "_cond_batching_rule" and frame.f_locals.get("index_dim", 0) is not None:
            raise ValueError(
                f"summary {name!r}: it is in a branch of a cond under vmap, where JAX runs every branch for"
                " every element. Emit it outside the vmap, with jnp.mean(x, where=taken) for instance,"
                " or put summary.collect around each branch"
            )
        if function == "_while_loop_batching_rule":
            raise ValueError(
                f"summary {name!r}: it is in a while_loop under vmap, where JAX goes on running the body for"
                " elements that have finished. Keep the value in the carry, and emit it after the loop"
            )
