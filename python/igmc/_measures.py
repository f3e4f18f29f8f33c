"""Measures of uncertainty, for distributions and draws made anywhere. Entropies are in nats."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _convert, _lib
from ._convert import Floats

Distribution = ArrayLike | Callable[[float], float]

_VARIANCES = ("mean", "aleatoric_var", "epistemic_var", "total_var")
_ENTROPIES = ("entropy", "expected_entropy", "mutual_information")


def decompose(probabilities: ArrayLike, weights: Sequence[float] | None = None) -> dict[str, Floats]:
    """Splits the uncertainty of class probabilities shaped draw × … × class, such as per-pixel maps.

    The keys are `mean`; `aleatoric_var`, `epistemic_var` and `total_var`, summed over classes; and `entropy`,
    `expected_entropy` and `mutual_information`. `weights` are the draws' relative weights.

    >>> parts = igmc.decompose([[[1.0, 0.0]], [[0.0, 1.0]]])
    >>> parts["aleatoric_var"], parts["epistemic_var"]
    (array([0.]), array([0.5]))
    """
    draws = _convert.as_array(probabilities, "probabilities")
    draws = np.require(draws, np.float32 if draws.dtype == np.float32 else np.float64, "A")
    return dict(zip(_VARIANCES + _ENTROPIES, _lib.decompose(draws, weights), strict=True))


def decompose_variance(
    means: ArrayLike, variances: ArrayLike, weights: Sequence[float] | None = None
) -> dict[str, Floats]:
    """Splits the variance of numeric predictions, given each draw's mean and variance shaped draw × ….

    >>> parts = igmc.decompose_variance([0.0, 2.0], [1.0, 3.0])
    >>> [float(parts[name]) for name in ("aleatoric_var", "epistemic_var", "total_var")]
    [2.0, 1.0, 3.0]
    """
    given = _convert.floats(means, "means"), _convert.floats(variances, "variances")
    return dict(zip(_VARIANCES, _lib.decompose_variance(*given, weights), strict=True))


def _measure(p: Any, q: Any, divergence: bool, support: Sequence[float]) -> Any:
    if callable(p):
        return _lib.continuous_measure(p, q, divergence, support)
    p, q = _convert.floats(p, "p"), None if q is None else _convert.floats(q, "q")
    if q is not None and q.shape != p.shape:
        p, q = np.broadcast_arrays(p, q)
    if p.ndim == 2:
        return _lib.discrete_measure(p, q, divergence)
    table = (-1, p.shape[-1] if p.ndim else 1)
    values = _lib.discrete_measure(p.reshape(table), None if q is None else q.reshape(table), divergence)
    return values.reshape(p.shape[:-1])[()]


def entropy(p: Distribution, support: Sequence[float] = (-np.inf, np.inf)) -> Any:
    """The entropy of probabilities along the last axis, or of a log density given as a function.

    A density is integrated over `support`: its two ends, with any peaks or kinks between them.

    >>> float(igmc.entropy([0, 0.5, 0.5]).round(4))
    0.6931
    >>> round(igmc.entropy(lambda x: -x, support=(0, np.inf)), 6)
    1.0
    """
    return _measure(p, None, False, support)


def cross_entropy(p: Distribution, q: Distribution, support: Sequence[float] = (-np.inf, np.inf)) -> Any:
    """−E_p ln q, for arguments as in `entropy`.

    >>> float(igmc.cross_entropy([1, 0], [0.5, 0.5]).round(4))
    0.6931
    """
    return _measure(p, q, False, support)


def kl_divergence(p: Distribution, q: Distribution, support: Sequence[float] = (-np.inf, np.inf)) -> Any:
    """KL(p ‖ q), for arguments as in `entropy`.

    >>> igmc.kl_divergence([[0.5, 0.5], [1, 0]], [0.5, 0.5]).round(4)
    array([0.    , 0.6931])
    """
    return _measure(p, q, True, support)


def separation(familiar: ArrayLike, outside: ArrayLike) -> dict[str, float | None]:
    """How well a score that is larger for outsiders tells them from familiar rows: `auroc` and `fpr95`.

    >>> igmc.separation([0.1, 0.2, 0.3], [0.7, 0.9])["auroc"]
    1.0
    """
    scores = _convert.floats(familiar, "familiar", 1), _convert.floats(outside, "outside", 1)
    return json.loads(_lib.separation(*scores))
