"""Times SGLD, VI and MC dropout beside BlackJAX and PyTorch, each on one core."""

import itertools
import os
import sys
from pathlib import Path
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
import torch_bayes
from harness import arguments, best_seconds, example, print_header, print_ratio
from jax.flatten_util import ravel_pytree

ROWS, BATCH = 1024, 32


def blackjax_step(hidden: list[int], steps: int, generator: str, flat: bool, our_model: bool) -> float:
    """Seconds a step, with the whole chain in one compiled scan and its batches drawn beforehand.

    The simplest model has one output, fixed noise and a fixed prior. Ours learns both.
    """
    random = np.random.default_rng(0)
    x = jnp.asarray(random.normal(size=(ROWS, 8)), jnp.float32)
    y = jnp.sin(x[:, 0]) + x[:, 1] * x[:, 2]
    sizes = itertools.pairwise([8, *hidden, 2 if our_model else 1])
    tree = [(jnp.asarray(random.normal(size=(m, n)) / m**0.5), jnp.zeros(n)) for m, n in sizes]
    start, unravel = ravel_pytree(tree) if flat else (tree, lambda position: position)

    def log_posterior(position: Any, rows: jax.Array) -> jax.Array:
        *layers, (weights, bias) = unravel(position)
        values = x[rows]
        for hidden_weights, hidden_bias in layers:
            values = jax.nn.relu(values @ hidden_weights + hidden_bias)
        outputs = values @ weights + bias
        residuals = outputs[:, 0] - y[rows]
        if not our_model:
            squares = sum(jnp.vdot(leaf, leaf) for leaf in jax.tree.leaves(position))
            return -0.5 * (squares + ROWS / BATCH * residuals @ residuals)
        scale = jax.nn.softplus(outputs[:, 1]) + 1e-3
        loss = ROWS / BATCH * jnp.sum(0.5 * (residuals / scale) ** 2 + jnp.log(scale))
        for group in jax.tree.leaves([layers, weights, bias]):
            variance = 1 / len(group) if group.ndim == 2 else 1
            loss += (2 + group.size / 2) * jnp.log(variance + 0.5 * jnp.vdot(group, group))
        return -loss

    sampler = blackjax.sgld(jax.grad(log_posterior))

    def step(position: Any, inputs: tuple[jax.Array, jax.Array]) -> tuple[Any, None]:
        return sampler.step(inputs[0], position, inputs[1], 1e-5), None

    chain = jax.jit(lambda inputs: jax.lax.scan(step, start, inputs)[0])
    keys = jax.random.split(jax.random.key(0, impl=generator), steps)
    batches = jnp.asarray(random.integers(ROWS, size=(steps, BATCH)))
    return best_seconds(lambda: jax.block_until_ready(chain((keys, batches)))) / steps


def time_sgld(_: Path, scale: int) -> None:
    for hidden, steps in [([50], 10_000 // scale), ([128, 128], 500 // scale)]:
        ours = example("bench_bayes", "sgld", ",".join(f"dense:{units}" for units in hidden), 5 * steps)
        for our_model, model in [(False, "its simplest model"), (True, "our model")]:
            ways = itertools.product(["threefry2x32", "rbg"], [False, True])
            best = min(blackjax_step(hidden, steps, generator, flat, our_model) for generator, flat in ways)
            job = f"SGLD step, 8-{'-'.join(map(str, hidden))}, batch {BATCH}"
            print_ratio(job, ours, {f"BlackJAX, {model}": best})


def time_networks(data: Path, scale: int) -> None:
    jobs = [
        ("table", "table", "dense:50", torch_bayes.table([50]), 2000),
        ("table", "table", "dense:128,dense:128", torch_bayes.table([128, 128]), 1280),
        ("MNIST", data / "mnist", "conv:16,pool,conv:16,pool", torch_bayes.mnist(data / "mnist"), 320),
    ]
    for name, source, net, peer, steps in jobs:
        steps = max(steps // scale, 112)
        ours = example("bench_bayes", "vi", source, net, steps)["step"]
        print_ratio(f"VI step, {name}, `{net}`", ours, {"PyTorch": torch_bayes.vi_step(peer, steps // 8)})
        masked = net.replace(",dense", ",dropout:0.1,dense") + ",dropout:0.1"
        ours = example("bench_bayes", "dropout", source, masked, steps)
        step, row = (
            torch_bayes.dropout_step(peer, steps // 8),
            torch_bayes.dropout_row(peer),
        )
        print_ratio(f"Dropout training step, {name}, `{net}`", ours["step"], {"PyTorch": step})
        print_ratio(f"{peer.draws} dropout draws of a row, {name}, `{net}`", ours["row"], {"PyTorch": row})


def main() -> None:
    parts = {"sgld": time_sgld, "networks": time_networks}
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=parts, help="one group of jobs")
    options = parser.parse_args()
    if len(cores := os.sched_getaffinity(0)) > 1:
        # JAX sized its thread pool on import, and two threads on one core would halve its speed.
        os.sched_setaffinity(0, {min(cores)})
        os.execv(sys.executable, [sys.executable, *sys.argv])
    print_header()
    for name, part in parts.items():
        if options.only in (None, name):
            part(options.data, 10 if options.quick else 1)


if __name__ == "__main__":
    main()
