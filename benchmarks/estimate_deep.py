"""The deep families in JAX, for estimate.py: the same networks, steps, blocks and pools, under one jit."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

BATCH, POOL = 128, 1024


def forward(layers: Any, *columns: Any, activation: Any = jax.nn.silu) -> Any:
    """Output × row."""
    values = jnp.stack(columns, axis=1)
    for weights, biases in layers[:-1]:
        values = activation(values @ weights + biases)
    return (values @ layers[-1][0] + layers[-1][1]).T


def velocity(nets: Any, mixed: Any, time: Any) -> Any:
    return forward(nets[0], mixed, 4 * time - 2, 4 * time**2 - 2)[0]


def diffusion_loss(nets: Any, targets: Any, time: Any, normals: Any, _: Any) -> Any:
    sine, cosine = jnp.sin(jnp.pi / 2 * time**2), jnp.cos(jnp.pi / 2 * time**2)
    mixed, wanted = cosine * targets + sine * normals[0], cosine * normals[0] - sine * targets
    return jnp.mean((velocity(nets, mixed, time) - wanted) ** 2) / 2


def diffusion_draws(nets: Any, normals: Any) -> Any:
    def step(mixed: Any, time: Any) -> Any:
        turn = jnp.pi / 2 * ((time - 1 / 16) ** 2 - time**2)
        return mixed + turn * velocity(nets, mixed, jnp.full(POOL, time)), None

    return jax.lax.scan(step, normals[0], jnp.arange(16, 0, -1) / 16)[0]


def decoded(nets: Any, codes: Any) -> Any:
    mean, logarithm = forward(nets[1], codes)
    return mean, 0.03 + jnp.exp(jnp.clip(logarithm, -10, 2))


def vae_loss(nets: Any, targets: Any, _: Any, normals: Any, progress: Any) -> Any:
    centre, logarithm = forward(nets[0], targets)
    spread = jnp.exp(jnp.clip(logarithm, -10, 2))
    mean, deviation = decoded(nets, centre + spread * normals[0])
    prior = jnp.minimum(0.1 + 2 * progress, 1) * ((centre**2 + spread**2) / 2 - logarithm)
    return jnp.mean(((mean - targets) / deviation) ** 2 / 2 + jnp.log(deviation) + prior)


def vae_draws(nets: Any, normals: Any) -> Any:
    mean, deviation = decoded(nets, normals[0])
    return mean + deviation * normals[1]


def gan_draws(nets: Any, normals: Any) -> Any:
    return normals[0] + forward(nets[0], *normals[:3], activation=jax.nn.relu)[0]


def gan_loss(nets: Any, targets: Any, _: Any, normals: Any, progress: Any) -> Any:
    """The critic's loss on half real rows, and the generator's; each moves only its own network."""
    jitter = (0.05 + 0.5 * jnp.maximum(1 - 2 * progress, 0)) * normals[3]
    fakes, real = gan_draws(nets, normals), jnp.arange(BATCH) % 2 == 0
    verdicts = forward(nets[1], jnp.where(real, targets, jax.lax.stop_gradient(fakes)) + jitter)[0]
    fooled = forward(jax.lax.stop_gradient(nets[1]), fakes + jitter)[0]
    return jnp.mean(jax.nn.softplus(jnp.where(real, -verdicts, verdicts)) + jax.nn.softplus(-fooled))


class Model(NamedTuple):
    #: Each network's inputs, outputs and learning rate.
    nets: list[tuple[int, int, float]]
    momentum: float
    steps: int
    #: How many normal draws a row takes, in training and in generation.
    normals: tuple[int, int]
    loss: Callable[..., Any]
    draws: Callable[..., Any]


MODELS = {
    "vae": Model([(1, 2, 0.01), (1, 2, 0.01)], 0.9, 5000, (1, 2), vae_loss, vae_draws),
    "gan": Model([(3, 1, 0.001), (1, 1, 0.006)], 0.5, 4000, (4, 3), gan_loss, gan_draws),
    "diffusion": Model([(3, 1, 0.01)], 0.9, 5000, (1, 1), diffusion_loss, diffusion_draws),
}


def train(model: Model, state: Any, data: Any, key: Any, first: bool) -> Any:
    """Adam with a cosine schedule. The noise of every step is drawn at once."""

    def moved(rate: Any, value: Any, mean: Any, square: Any) -> Any:
        return value - rate * mean / (jnp.sqrt(square) + 1e-8)

    def step(state: Any, batch: Any) -> Any:
        (nets, means, squares, count), (share, *batch), kept = state, batch, model.momentum
        slopes = jax.grad(model.loss)(nets, *batch)
        means = jax.tree.map(lambda mean, slope: kept * mean + (1 - kept) * slope, means, slopes)
        squares = jax.tree.map(lambda square, slope: 0.99 * square + 0.01 * slope**2, squares, slopes)
        share *= jnp.sqrt(1 - 0.99**count) / (1 - kept**count)
        parts = zip(model.nets, nets, means, squares, strict=True)
        nets = [jax.tree.map(partial(moved, share * about[2]), *part) for about, *part in parts]
        return (nets, means, squares, count + 1), None

    keys, steps = jax.random.split(key, 3), model.steps if first else 40
    progress = jnp.arange(steps) / steps
    batches = (
        (1 if first else 0.1) * (1 + jnp.cos(jnp.pi * progress)) / 2,
        data[(jax.random.uniform(keys[0], (steps, BATCH)) * len(data)).astype(int)],
        jax.random.uniform(keys[1], (steps, BATCH)),
        jax.random.normal(keys[2], (steps, model.normals[0], BATCH)),
        progress if first else jnp.ones(steps),
    )
    return jax.lax.scan(step, state, batches)[0]


def chain(model: Model, state: Any, data: Any, key: Any) -> Any:
    observed, end = len(data), len(data) + min(2 * len(data), 2000)
    while len(data) < end:
        key, *keys = jax.random.split(key, 5)
        if len(data) > observed:
            state = train(model, state, data, keys[0], first=False)
        pool = model.draws(state[0], jax.random.normal(keys[1], (model.normals[1], POOL)))
        pool = data.mean() + (pool - pool.mean()) * data.std() / pool.std()
        block = min(-(-len(data) // 4), end - len(data))
        # Spreading independent draws this far gives the block the variance of an urn's.
        drawn = jax.random.choice(keys[2], pool, (block,)) - data.mean()
        data = jnp.concatenate([data, data.mean() + drawn * (1 + block / len(data)) ** 0.5])
    weights = jax.random.exponential(key, (end,))
    return weights @ data / weights.sum()


def peer(family: str, values: Any, chains: int) -> dict[str, Callable[[], Any]]:
    """Draws of the mean. Chains run one after another, which keeps each one's values in cache."""
    model, random = MODELS[family], np.random.default_rng(0)
    data = jnp.asarray((values - values.mean()) / values.std(), jnp.float32)

    def layer(wide: int, units: int) -> Any:
        return jnp.asarray(random.uniform(-1, 1, (wide, units)) / wide**0.5), jnp.zeros(units)

    nets = [
        list(itertools.starmap(layer, itertools.pairwise([inputs, 48, 48, outputs])))
        for inputs, outputs, _ in model.nets
    ]

    @jax.jit
    def run(key: Any) -> Any:
        keys, zeros = jax.random.split(key, chains + 1), jax.tree.map(jnp.zeros_like, nets)
        state = train(model, (nets, zeros, zeros, jnp.float32(1)), data, keys[0], first=True)
        return jax.lax.map(partial(chain, model, state, data), keys[1:])

    return {"JAX": lambda: np.asarray(run(jax.random.key(0))) * values.std()}
