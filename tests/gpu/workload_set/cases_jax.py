"""JAX, whose compiler launches most kernels through graphs. Only these cases import it."""

import functools

import numpy as np
from case import case


@functools.cache
def functions():
    import jax
    import jax.numpy as jnp

    def attention_loss(x, weights):
        q, k, v = jnp.split(x.astype(jnp.bfloat16) @ weights.astype(jnp.bfloat16), 3, -1)
        scores = jax.nn.softmax((q @ k.T).astype(jnp.float32) / 4096)
        return jnp.tanh(scores @ v.astype(jnp.float32)).var()

    def recurrence_loss(x, weights):
        def step(state, row):
            state = jnp.tanh(state @ weights[:, :128] / 16 + row)
            return state, state

        return jax.lax.scan(step, x[:8], x[:32].reshape(4, 8, 128))[1].var()

    def order(x, weights):
        return jnp.sort(x), jnp.argsort(weights.ravel()), jnp.cumsum(x, 0)

    return {
        "attention": jax.jit(jax.grad(attention_loss, (0, 1))),
        "recurrence": jax.jit(jax.grad(recurrence_loss, (0, 1))),
        "order": jax.jit(order),
    }


@case("jax_and_cupy", {name: (name,) for name in ("attention", "recurrence", "order")})
def jax(name):
    random = np.random.default_rng(0)
    inputs = [random.standard_normal(shape, np.float32) for shape in ((256, 128), (128, 192))]
    return {f"out{i}": np.array(out) for i, out in enumerate(functions()[name](*inputs))}
