"""One test of a data-parallel train step: on one device, on four virtual devices, and in two processes.

pytest examples/08_sharded_step_test.py -v
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from cfgutil import testing

LR = 0.1


def train_step(weights, inputs, targets):
    def loss_fn(weights):
        return jnp.mean((inputs @ weights - targets) ** 2)

    return weights - LR * jax.grad(loss_fn)(weights)


def mesh_of(devices):
    return Mesh(np.array(devices), ["data"])


one_device = testing.NamedDistribution("one_device", lambda: mesh_of(jax.devices()[:1]))
four_devices = testing.NamedDistribution("four_devices", lambda: mesh_of(jax.devices()), cpu_devices=4)
two_processes = testing.NamedDistribution("two_processes", lambda: mesh_of(jax.devices()), num_workers=2)


def place(array, mesh, *axes):
    """Make one array across all processes, each of which holds its own part."""
    sharding = NamedSharding(mesh, PartitionSpec(*axes))
    return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])


@testing.generate(
    testing.concat(
        testing.combine(mesh=[one_device, four_devices, two_processes], wrap=testing.jit),
        testing.combine(mesh=one_device, wrap=testing.no_jit),
    )
)
def test_the_step_follows_the_gradient_of_the_whole_batch(mesh, wrap):
    rng = np.random.default_rng(0)  # The same data in every process.
    weights, inputs, targets = (rng.normal(size=shape).astype("float32") for shape in [3, (16, 3), 16])

    stepped = wrap(train_step)(
        place(weights, mesh), place(inputs, mesh, "data"), place(targets, mesh, "data")
    )

    gradient = 2 * inputs.T @ (inputs @ weights - targets) / len(targets)
    np.testing.assert_allclose(stepped, weights - LR * gradient, rtol=1e-4)
