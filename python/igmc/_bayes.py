"""SGLD and variational inference on a log density written in Python."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _convert, _lib
from ._convert import Floats

Differentiable = Callable[..., tuple[float, ArrayLike]]


@dataclass(frozen=True, eq=False)
class Samples:
    """Weighted draws from a posterior. The summaries have one value for each parameter."""

    #: Chain × draw × parameter.
    draws: Floats = field(repr=False)
    #: Chain × draw, summing to 1.
    weights: Floats = field(repr=False)
    mean: Floats
    sd: Floats
    r_hat: Floats
    effective_sample_size: Floats
    #: Chains that failed, an improper posterior, and signs of poor mixing.
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class MeanField:
    """Independent normal distributions. `sd` is too small wherever the posterior has correlations."""

    mean: Floats
    sd: Floats
    #: The evidence lower bound: minus the sum of the two costs.
    elbo: float
    likelihood_cost: float
    complexity_cost: float
    #: False if the bound was still rising, or the posterior is improper.
    settled: bool
    #: Why it has not settled.
    warnings: list[str]


def _checked(function: Differentiable, name: str) -> Differentiable:
    def call(parameters: Floats, *rows: Any) -> tuple[float, Floats]:
        answer = function(parameters, *rows)
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise TypeError(f"{name} must return (value, gradient), not a {type(answer).__name__}")
        gradient = np.asarray(answer[1], np.float64).reshape(-1)
        if gradient.size != parameters.size:
            raise ValueError(
                f"{name} gave a gradient of {gradient.size} values for {parameters.size} parameters"
            )
        return np.asarray(answer[0], np.float64).item(), gradient

    return call


class _Density:
    def __init__(
        self, log_density: Differentiable, rows: int | None, log_prior: Differentiable | None
    ) -> None:
        whole = _checked(log_density, "log_density")
        self.rows = 1 if rows is None else _convert.count("rows", rows, least=1)
        self.likelihood = (lambda parameters, _: whole(parameters)) if rows is None else whole
        self.prior = None if log_prior is None else _checked(log_prior, "log_prior")


def _start(start: ArrayLike) -> list[float]:
    return _convert.floats(np.atleast_1d(start), "start", 1).tolist()


def sgld(
    log_density: Differentiable,
    start: ArrayLike,
    *,
    rows: int | None = None,
    log_prior: Differentiable | None = None,
    **settings: Any,
) -> Samples:
    """Draws from a posterior by stochastic gradient Langevin dynamics.

    `log_density(theta)` returns its value and its gradient. With `rows`, the number of observations, it is
    called as `log_density(theta, batch)` and returns the unscaled sum of the log likelihoods of the rows
    numbered in `batch`; `log_prior(theta)` then gives the rest. Parameters range over the whole line.

    The settings are `sampler` ("plain", "corrected" or "cyclical"), `chains`, `steps`, `draws`, `batch`,
    `step_size`, `temperature`, `whiten` and `seed`.

    >>> standard = lambda theta: (-0.5 * theta @ theta, -theta)
    >>> samples = igmc.sgld(standard, [1.0], sampler="corrected", steps=4000)
    >>> samples.sd.round(1)
    array([1.])
    """
    density = _Density(log_density, rows, log_prior)
    samples = Samples(**_lib.sgld(density, _start(start), _convert.settings(**settings)))
    for warning in samples.warnings:
        warnings.warn(warning, stacklevel=2)
    return samples


def vi(
    log_density: Differentiable,
    start: ArrayLike,
    *,
    rows: int | None = None,
    log_prior: Differentiable | None = None,
    **settings: Any,
) -> MeanField:
    """Approximates a posterior, given as for `sgld`, by mean-field variational inference.

    The settings are `steps`, `batch`, `learning_rate`, `whiten` and `seed`.

    >>> fit = igmc.vi(lambda theta: (-0.5 * (theta[0] - 3) ** 2, 3 - theta), [0.0])
    >>> fit.mean.round(1), fit.sd.round(1)
    (array([3.]), array([1.]))
    """
    fit = MeanField(
        **_lib.vi(_Density(log_density, rows, log_prior), _start(start), _convert.settings(**settings))
    )
    for warning in fit.warnings:
        warnings.warn(warning, stacklevel=2)
    return fit
