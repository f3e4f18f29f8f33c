"""Algorithm 1 in NumPy, Numba and JAX, for estimate.py. Each peer returns its draws of the mean.

They work in place, in float32 where that is faster, on NumPy's fastest generator (SFC64).
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
RANDOM = np.random.Generator(np.random.SFC64(0))
BLOCK = 16  # steps whose noise is drawn at once, which stays in cache
jit = numba.njit(fastmath=True, error_model="numpy")


def words(shape: tuple[int, int]) -> Array:
    """Random 32-bit words: the cheapest noise that NumPy has."""
    return RANDOM.bit_generator.random_raw(shape[0] * shape[1] // 2).view(np.uint32).reshape(shape)


def minus_exponentials(shape: tuple[int, int]) -> Array:
    """ln U, by NumPy's vectorised logarithm, which beats its ziggurat."""
    uniform = words(shape).astype(np.float32)
    uniform += np.float32(0.5)
    uniform *= np.float32(2.0**-32)
    return np.log(uniform, out=uniform)


def normals(shape: tuple[int, int]) -> Array:
    return RANDOM.standard_normal(shape, dtype=np.float32)


def bernoulli_numpy(values: Array, chains: int, depth: int) -> Array:
    totals = np.full(chains, values.sum(), np.float32)
    for rows in range(len(values), len(values) + depth):
        uniform = RANDOM.random(chains, dtype=np.float32)
        uniform *= rows
        totals += uniform < totals
    return totals / (len(values) + depth)


def exponential_numpy(values: Array, chains: int, depth: int) -> Array:
    totals = np.full(chains, values.sum(), np.float32)
    for rows in range(len(values), len(values) + depth):
        factor = minus_exponentials((1, chains))[0]
        factor *= -1 / rows
        factor += 1
        totals *= factor
    return totals / (len(values) + depth)


@jit
def bernoulli_block(totals: Array, _: Array, noise: Array, rows: int) -> None:
    for step in range(len(noise)):
        size = np.float32((rows + step) * 2.0**-32)
        for chain in range(len(totals)):
            totals[chain] += np.float32(np.float32(noise[step, chain]) * size < totals[chain])


@jit
def exponential_block(totals: Array, _: Array, noise: Array, rows: int) -> None:
    for step in range(len(noise)):
        share = np.float32(1 / (rows + step))
        for chain in range(len(totals)):
            totals[chain] -= totals[chain] * share * noise[step, chain]


@jit
def normal_block(totals: Array, squares: Array, noise: Array, rows: int) -> None:
    for step in range(len(noise)):
        share, following = np.float32(1 / (rows + step)), np.float32(1 / (rows + step + 1))
        for chain in range(len(totals)):
            score = noise[step, chain]
            totals[chain] += totals[chain] * share + np.sqrt(squares[chain] * share) * score
            squares[chain] += squares[chain] * score * score * following


def in_blocks(kernel: Any, noise: Any, values: Array, chains: int, depth: int) -> Array:
    """A vectorised Numba loop fed with NumPy's noise, which is faster than drawing inside the loop."""
    totals = np.full(chains, values.sum(), np.float32)
    squares = np.full(chains, values.var() * len(values), np.float32)
    for done in range(0, depth, BLOCK):
        kernel(totals, squares, noise((min(BLOCK, depth - done), chains)), len(values) + done)
    return totals / (len(values) + depth)


@jit
def poisson_numba(random: np.random.Generator, values: Array, chains: int, depth: int) -> Array:
    totals = np.full(chains, values.sum())
    for rows in range(len(values), len(values) + depth):
        for chain in range(chains):
            totals[chain] += random.poisson(totals[chain] / rows)
    return totals / (len(values) + depth)


@jit
def urn_block(urn: Array, rows: int, noise: Array) -> Array:
    means = np.empty(len(noise))
    for chain, row in enumerate(noise):
        for step in range(len(row)):
            urn[rows + step] = urn[(np.uint64(row[step]) * np.uint64(rows + step)) >> np.uint64(32)]
        means[chain] = urn.sum() / len(urn)
    return means


def urn_numba(values: Array, chains: int, depth: int) -> Array:
    urn = np.concatenate([values, np.zeros(depth)])
    return np.concatenate(
        [urn_block(urn, len(values), words((BLOCK, depth))) for _ in range(chains // BLOCK)]
    )


def multinomial_numpy(values: Array, chains: int, depth: int) -> Array:
    """The categorical urn in one draw."""
    levels, counts = np.unique(values, return_counts=True)
    return (
        (RANDOM.multinomial(depth, RANDOM.dirichlet(counts, chains)) + counts)
        @ levels
        / (len(values) + depth)
    )


def stepping(family: str, values: Array, chains: int, depth: int) -> dict[str, Callable[[], Array]]:
    """The peers for a family that plugs in its estimate."""
    versions: dict[str, dict[str, Callable[..., Array]]] = {
        "bernoulli": {"NumPy": bernoulli_numpy, "Numba": partial(in_blocks, bernoulli_block, words)},
        "exponential": {
            "NumPy": exponential_numpy,
            "Numba": partial(in_blocks, exponential_block, minus_exponentials),
        },
        "normal": {"Numba": partial(in_blocks, normal_block, normals)},
        "poisson": {"Numba": partial(poisson_numba, RANDOM)},
        "categorical": {"Numba": urn_numba, "NumPy, multinomial": multinomial_numpy},
        "bootstrap": {"Numba": urn_numba},
    }
    return {name: partial(peer, values, chains, depth) for name, peer in versions[family].items()}


def dirichlet_means(values: Array, chains: int) -> Array:
    """The Bayesian bootstrap. As in igmc, only the ends of a long sample are weighted one by one."""
    sums = np.zeros((chains, 2))
    if len(values) > 512:
        values = np.partition(values, [128, -128])
        middle, values = values[128:-128], np.r_[values[:128], values[-128:]]
        sums[:, 1] = RANDOM.standard_gamma(len(middle), chains)
        sums[:, 0] = sums[:, 1] * RANDOM.normal(middle.mean(), middle.std() / len(middle) ** 0.5, chains)
    columns = np.stack([values, np.ones_like(values)], axis=1).astype(np.float32)
    for block in np.split(sums, chains // (50 if len(values) > 100 else 1000)):
        block -= minus_exponentials((len(block), len(values))) @ columns
    return sums[:, 0] / sums[:, 1]


def categorical_means(values: Array, chains: int) -> Array:
    levels, counts = np.unique(values, return_counts=True)
    return RANDOM.dirichlet(counts + 0.5, chains) @ levels


def limit(family: str, values: Array, chains: int) -> dict[str, Callable[[], Array]]:
    """Draws from the conjugate posterior, with the figures that our time includes."""
    rows = len(values)
    draw = {
        "bernoulli": lambda: RANDOM.beta((ones := values.sum()) + 0.5, rows - ones + 0.5, chains),
        "exponential": lambda: values.sum() / RANDOM.standard_gamma(rows, chains),
        "normal": lambda: (
            values.mean() + values.std(ddof=1) / rows**0.5 * RANDOM.standard_t(rows - 1, chains)
        ),
        "poisson": lambda: RANDOM.standard_gamma(values.sum() + 0.5, chains) / rows,
        "categorical": partial(categorical_means, values, chains),
        "bootstrap": partial(dirichlet_means, values, chains),
    }[family]

    def summarised() -> Array:
        draws = draw()
        draws.std(), np.quantile(draws, [0.025, 0.5, 0.975])
        return draws

    return {"NumPy": summarised}


def copula(values: Array, chains: int, depth: int) -> dict[str, Callable[[], Array]]:
    """The forward recursion on 200 points, in float32. Its time leaves out the fit; ours does not."""
    import jax
    import jax.numpy as jnp

    rho, grid = 0.93, jnp.linspace(-5.0, 5.0, 200)
    scores = (values - values.mean()) / values.std()

    def update(cdf: Any, index: Any, score: Any) -> Any:
        # erf_inv and erf are several times faster in XLA than ndtri and ndtr.
        half = jax.lax.erf_inv(jnp.clip(2 * cdf - 1, -1 + 2e-6, 1 - 2e-6))
        moved = 0.5 + 0.5 * jax.lax.erf((half - rho * score * 0.5**0.5) * (1 - rho**2) ** -0.5)
        return cdf + (2 - 1 / index) / (index + 1) * (moved - cdf)

    fitted = jax.scipy.special.ndtr(grid)
    for index, score in enumerate(np.random.default_rng(0).permutation(scores), 1):
        fitted = update(fitted, index, jax.scipy.special.ndtri(jnp.interp(score, grid, fitted)))

    @jax.jit
    def forward(key: Any) -> Any:
        steps = (len(values) + 1.0 + jnp.arange(depth), jax.random.normal(key, (depth, chains, 1)))
        start = jnp.broadcast_to(fitted, (chains, len(grid)))
        cdfs, _ = jax.lax.scan(lambda cdf, step: (update(cdf, *step), None), start, steps)
        return jnp.diff(cdfs) @ (grid[1:] + grid[:-1]) / 2 * values.std()

    return {"JAX": lambda: np.asarray(forward(jax.random.key(0)))}
