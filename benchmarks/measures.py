"""Every measure, from one row to a million, beside SciPy and plain NumPy on one core."""

from functools import partial

import harness
import numpy as np
from scipy import integrate, special

import igmc

Array = np.ndarray


def surprise(p: Array, q: Array) -> Array:
    """−Σ p ln q by NumPy's vectorised logarithm, which beats SciPy's functions on large arrays."""
    logarithms = np.maximum(q, 1e-300)
    return -np.einsum("...k,...k->...", p, np.log(logarithms, out=logarithms))


def decompose(draws: Array, _: Array) -> Array:
    mean = draws.mean(axis=0)
    total = 1 - np.einsum("ik,ik->i", mean, mean)
    total - (1 - np.einsum("dik,dik->i", draws, draws) / len(draws))
    return surprise(mean, mean) - surprise(draws, draws).mean(axis=0)


def decompose_variance(means: Array, variances: Array) -> Array:
    return means.var(axis=0, mean=means.mean(axis=0, keepdims=True)) + variances.mean(axis=0)


#: The number of each measure's arguments, the part of its result that is checked, and its peers.
MEASURES = {
    "entropy": (
        1,
        ...,
        {"NumPy": lambda p, _: surprise(p, p), "SciPy": lambda p, _: special.entr(p).sum(-1)},
    ),
    "cross_entropy": (2, ..., {"NumPy": surprise, "SciPy": lambda p, q: -special.xlogy(p, q).sum(-1)}),
    "kl_divergence": (
        2,
        ...,
        {"NumPy": lambda p, q: -surprise(p, p / q), "SciPy": lambda p, q: special.rel_entr(p, q).sum(-1)},
    ),
    "decompose": (1, "mutual_information", {"NumPy": decompose}),
    "decompose_variance": (2, "total_var", {"NumPy": decompose_variance}),
}


def main() -> None:
    scale = 10 if harness.arguments(__doc__).parse_args().quick else 1
    harness.keep_to_one_core()
    harness.print_matrix_header()
    for rows, classes in [(1, 10), (1_000_000 // scale, 10), (100_000 // scale, 100)]:
        both = np.random.default_rng(0).dirichlet(np.ones(classes), (2, max(rows, 10)))
        for name, (count, part, peers) in MEASURES.items():
            p, q = both[:, :rows] if part is ... else both.reshape(2, 10, -1, classes)
            ours = partial(getattr(igmc, name), *(p, q)[:count])
            others = {peer: partial(work, p, q) for peer, work in peers.items()}
            for other in others.values():
                np.testing.assert_allclose(ours()[part], other(), rtol=1e-8)
            rust = harness.library("measure", name=name, p=p, q=q)["seconds"]
            job = f"`{name}`, {' × '.join(f'{size:,}' for size in p.shape)}"
            harness.print_matrix_row(job, rust, None, ours, others)

    for name, (count, _, peers) in MEASURES.items():
        if "SciPy" in peers:
            p, q = both.reshape(2, -1, classes)
            ours, scipy = partial(getattr(igmc, name), *(p, q)[:count]), partial(peers["SciPy"], p, q)
            harness.print_matrix_row(
                f"`{name}`, {p.size:,} values, SciPy alone", None, None, ours, {"SciPy": scipy}
            )

    def log_density(x: float) -> float:
        return -x * x / 2 - 0.9189385332046727

    peer = partial(integrate.quad, lambda x: -(at := log_density(x)) * 2.718281828459045**at, -np.inf, np.inf)
    ours = partial(igmc.entropy, log_density)
    np.testing.assert_allclose(ours(), peer()[0])
    harness.print_matrix_row("`entropy` of a density in Python", None, None, ours, {"SciPy": peer})


if __name__ == "__main__":
    main()
