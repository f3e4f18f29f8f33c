"""The diffusion family in JAX, for estimate.py: the same network, steps, blocks and pools, under one jit."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

BATCH, POOL, SIZES = 128, 1024, (3, 48, 48, 1)


def velocity(layers: Any, mixed: Any, time: Any) -> Any:
    values = jnp.stack([mixed, 4 * time - 2, 4 * time**2 - 2], axis=1)
    for weights, biases in layers[:-1]:
        values = jax.nn.silu(values @ weights + biases)
    return (values @ layers[-1][0] + layers[-1][1])[:, 0]


def train(state: Any, data: Any, key: Any, steps: int, rate: float) -> Any:
    """Adam with a cosine schedule. The noise of every step is drawn at once."""

    def step(state: Any, batch: Any) -> Any:
        (layers, means, squares, count), (targets, time, noise, rate) = state, batch
        sine, cosine = jnp.sin(jnp.pi / 2 * time**2), jnp.cos(jnp.pi / 2 * time**2)
        mixed, wanted = cosine * targets + sine * noise, cosine * noise - sine * targets
        slopes = jax.grad(lambda layers: jnp.mean((velocity(layers, mixed, time) - wanted) ** 2) / 2)(layers)
        means = jax.tree.map(lambda mean, slope: 0.9 * mean + 0.1 * slope, means, slopes)
        squares = jax.tree.map(lambda square, slope: 0.99 * square + 0.01 * slope**2, squares, slopes)
        rate *= jnp.sqrt(1 - 0.99**count) / (1 - 0.9**count)
        layers = jax.tree.map(lambda x, m, s: x - rate * m / (jnp.sqrt(s) + 1e-8), layers, means, squares)
        return (layers, means, squares, count + 1), None

    keys, shape = jax.random.split(key, 3), (steps, BATCH)
    targets = data[(jax.random.uniform(keys[0], shape) * len(data)).astype(int)]
    rates = rate * (1 + jnp.cos(jnp.pi * jnp.arange(steps) / steps)) / 2
    batches = (targets, jax.random.uniform(keys[1], shape), jax.random.normal(keys[2], shape), rates)
    return jax.lax.scan(step, state, batches)[0]


def generate(layers: Any, key: Any) -> Any:
    def step(mixed: Any, time: Any) -> Any:
        turn = jnp.pi / 2 * ((time - 1 / 16) ** 2 - time**2)
        return mixed + turn * velocity(layers, mixed, jnp.full(POOL, time)), None

    return jax.lax.scan(step, jax.random.normal(key, (POOL,)), jnp.arange(16, 0, -1) / 16)[0]


def chain(state: Any, data: Any, key: Any, end: int) -> Any:
    observed = len(data)
    while len(data) < end:
        key, *keys = jax.random.split(key, 5)
        if len(data) > observed:
            state = train(state, data, keys[0], 40, 0.001)
        pool = generate(state[0], keys[1])
        pool = data.mean() + (pool - pool.mean()) * data.std() / pool.std()
        block = min(-(-len(data) // 4), end - len(data))
        # Spreading independent draws this far gives the block the variance of an urn's.
        drawn = jax.random.choice(keys[2], pool, (block,)) - data.mean()
        data = jnp.concatenate([data, data.mean() + drawn * (1 + block / len(data)) ** 0.5])
    weights = jax.random.exponential(key, (end,))
    return weights @ data / weights.sum()


def diffusion(values: Any, chains: int) -> dict[str, Callable[[], Any]]:
    """Draws of the mean. Chains run one after another, which keeps each one's values in cache."""
    data = jnp.asarray((values - values.mean()) / values.std(), jnp.float32)

    @jax.jit
    def run(key: Any) -> Any:
        keys = jax.random.split(key, 5)
        layers = [
            (jax.random.uniform(key, (wide, units), minval=-1) / wide**0.5, jnp.zeros(units))
            for key, wide, units in zip(keys, SIZES, SIZES[1:], strict=False)
        ]
        zeros = jax.tree.map(jnp.zeros_like, layers)
        state = train((layers, zeros, zeros, jnp.float32(1)), data, keys[3], 5000, 0.01)
        starts = jax.random.split(keys[4], chains)
        return jax.lax.map(lambda key: chain(state, data, key, 3 * len(data)), starts)

    return {"JAX": lambda: np.asarray(run(jax.random.key(0))) * values.std()}
