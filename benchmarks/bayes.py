"""Times SGLD, VI, MC dropout and the measures beside BlackJAX, PyTorch and SciPy, each on one core."""

import os

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # before any library sizes its thread pool

import itertools
from functools import partial

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from harness import arguments, best_seconds, example, print_header, print_ratio
from jax.flatten_util import ravel_pytree
from scipy import special, stats

ROWS, BATCH = 1024, 32


def blackjax_step(hidden: list[int], steps: int, generator: str) -> float:
    """Seconds a step, with the whole chain in one compiled scan, flat parameters and batches drawn before."""
    random = np.random.default_rng(0)
    x = jnp.asarray(random.normal(size=(ROWS, 8)), jnp.float32)
    y = jnp.sin(x[:, 0]) + x[:, 1] * x[:, 2]
    sizes = itertools.pairwise([8, *hidden, 1])
    start, unravel = ravel_pytree([(random.normal(size=(m, n)) / m**0.5, np.zeros(n)) for m, n in sizes])

    def log_posterior(flat: jax.Array, rows: jax.Array) -> jax.Array:
        *layers, (weights, bias) = unravel(flat)
        values = x[rows]
        for hidden_weights, hidden_bias in layers:
            values = jax.nn.relu(values @ hidden_weights + hidden_bias)
        residuals = (values @ weights + bias)[:, 0] - y[rows]
        return -0.5 * (flat @ flat + ROWS / BATCH * residuals @ residuals)

    sampler = blackjax.sgld(jax.grad(log_posterior))

    @jax.jit
    def chain(keys: jax.Array, batches: jax.Array) -> jax.Array:
        return jax.lax.scan(lambda at, new: (sampler.step(new[0], at, new[1], 1e-5), None), start, (keys, batches))[0]

    keys = jax.random.split(jax.random.key(0, impl=generator), steps)
    batches = jnp.asarray(random.integers(ROWS, size=(steps, BATCH)))
    return best_seconds(lambda: chain(keys, batches).block_until_ready()) / steps


def time_sgld(scale: int) -> None:
    for hidden, steps in [([50], 20_000 // scale), ([128, 128], 1000 // scale)]:
        ours = example("bench_bayes", "sgld", ",".join(f"dense:{units}" for units in hidden), 5 * steps)
        peers = {f"BlackJAX, {name}": blackjax_step(hidden, steps, name) for name in ["threefry2x32", "rbg"]}
        print_ratio(f"SGLD step, 8-{'-'.join(map(str, hidden))}-1, batch {BATCH}", ours, peers)


def scipy_decomposition(draws: np.ndarray) -> list[np.ndarray]:
    mean = draws.mean(axis=0)
    total = 1 - np.einsum("ik,ik->i", mean, mean)
    aleatoric = 1 - np.einsum("dik,dik->i", draws, draws) / len(draws)
    entropy, expected = special.entr(mean).sum(axis=-1), special.entr(draws).sum(axis=0).sum(axis=-1) / len(draws)
    return [mean, aleatoric, total - aleatoric, entropy, entropy - expected]


def time_measures(scale: int) -> None:
    count = 10_000_000 // scale
    ours = example("bench_bayes", "measures", count)
    random = np.random.default_rng(0)
    p, q, rows = random.random(count), random.random(count), random.random((count // 10, 10))
    for values in (p, q, rows):
        values /= values.sum(axis=-1, keepdims=True)
    out = np.empty(count)
    peers = {
        "entropy": {"stats.entropy": partial(stats.entropy, p), "special.entr": lambda: special.entr(p, out).sum()},
        "cross-entropy": {"special.xlogy": lambda: -special.xlogy(p, q, out).sum()},
        "KL divergence": {
            "stats.entropy": partial(stats.entropy, p, q),
            "special.rel_entr": lambda: special.rel_entr(p, q, out).sum(),
        },
        "entropy of rows": {"special.entr": lambda: special.entr(rows, out.reshape(-1, 10)) @ np.ones(10)},
        "decomposition": {"special.entr": partial(scipy_decomposition, rows.reshape(10, -1, 10))},
    }
    for job, ways in peers.items():
        times = {f"SciPy, {name}": best_seconds(work) for name, work in ways.items()}
        print_ratio(f"{job[0].upper()}{job[1:]}, {count:,} values", ours[job], times)


def main() -> None:
    parts = {"sgld": time_sgld, "measures": time_measures}
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=parts, help="one group of jobs")
    options = parser.parse_args()
    print_header()
    for name, part in parts.items():
        if options.only in (None, name):
            part(10 if options.quick else 1)


if __name__ == "__main__":
    main()
