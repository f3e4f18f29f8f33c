"""Uncertainty quantification for machine learning: how sure a model is, and why it is not surer.

>>> import igmc
>>> low, high = igmc.estimate([4.1, 5.2, 3.9, 4.8, 5.5, 4.4]).interval(0.95)
>>> low < 4.65 < high
True
"""

import importlib
from typing import TYPE_CHECKING, Any

from ._lib import Figure, __version__

if TYPE_CHECKING:
    from ._bayes import MeanField, Samples, sgld, vi
    from ._estimate import estimate, estimate_groups
    from ._estimators import Classifier, Regressor, compare, load
    from ._files import Data, read
    from ._measures import cross_entropy, decompose, decompose_variance, entropy, kl_divergence, separation
    from ._posteriors import Draws, Estimate, GroupEstimates, Variant
    from ._prediction import Prediction
    from ._progress import show_progress
    from ._report import Report
    from ._retrain import Retrained, retrain
    from ._torch.draws import augmented, ensemble, mc_dropout
    from ._torch.fitting import from_torch
    from ._torch.model import TorchModel
    from ._wrap.wrapped import wrap

# Modules load on first use, so the command starts without NumPy and each extra stays optional.
_MODULES = {
    "_bayes": "MeanField Samples sgld vi",
    "_estimate": "estimate estimate_groups",
    "_estimators": "Classifier Regressor compare load",
    "_files": "Data read",
    "_measures": "cross_entropy decompose decompose_variance entropy kl_divergence separation",
    "_posteriors": "Draws Estimate GroupEstimates Variant",
    "_prediction": "Prediction",
    "_progress": "show_progress",
    "_report": "Report",
    "_retrain": "Retrained retrain",
    "_torch.draws": "augmented ensemble mc_dropout",
    "_torch.fitting": "from_torch",
    "_torch.model": "TorchModel",
    "_wrap.wrapped": "wrap",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

__all__ = [
    "Classifier", "Data", "Draws", "Estimate", "Figure", "GroupEstimates", "MeanField", "Prediction",
    "Regressor", "Report", "Retrained", "Samples", "TorchModel", "Variant", "__version__", "augmented",
    "compare",
    "cross_entropy", "decompose", "decompose_variance", "ensemble", "entropy", "estimate", "estimate_groups",
    "from_torch", "kl_divergence", "load", "mc_dropout", "read", "retrain", "separation", "sgld",
    "show_progress", "vi", "wrap",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'igmc' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return __all__
