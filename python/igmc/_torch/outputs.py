"""What a module's outputs mean."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .running import Inputs

_SIGMOIDS = (torch.sigmoid, torch.sigmoid_, Tensor.sigmoid, Tensor.sigmoid_, F.sigmoid, torch.special.expit)
#: Half precision rounds a probability by up to this much.
_ROUNDING = 1e-2


class _Sigmoids(TorchFunctionMode):
    """Keeps what the latest sigmoid took, since one output could be a probability or a logit.

    Under any such mode, PyTorch's transformers also leave their fused path, which hides their layers.
    """

    taken: Tensor | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _SIGMOIDS and args:
            # A copy, since a sigmoid may work in place.
            self.taken = args[0].clone()
        return func(*args, **(kwargs or {}))


def _table(outputs: Any) -> Tensor:
    if not isinstance(outputs, Tensor):
        raise ValueError(
            f"the module must give row × output, not a {type(outputs).__name__}; wrap it to return only that"
        )
    if outputs.ndim > 2 or not outputs.is_floating_point():
        raise ValueError(
            f"the module must give row × output as floats, not {tuple(outputs.shape)} of {outputs.dtype}; "
            "for maps, use igmc.decompose"
        )
    rows = outputs if outputs.ndim == 2 else outputs.reshape(-1, 1)
    return rows.to(torch.promote_types(rows.dtype, torch.float32))


#: Row × output by name: the "first" output, any "second", and what a final "sigmoid" may have taken.
Outputs = dict[str, Tensor]


def run(module: Any, inputs: Inputs) -> Outputs:
    """Takes a tensor, a pair, a normal distribution, or anything that has `logits`.

    Nothing here depends on a value, so that PyTorch can map it over rows.
    """
    with _Sigmoids() as sigmoids:
        outputs = module(inputs) if isinstance(inputs, Tensor) else module(**inputs)
    outputs = outputs.get("logits", outputs) if isinstance(outputs, Mapping) else outputs
    outputs = getattr(outputs, "logits", outputs)
    if isinstance(outputs, torch.distributions.Normal):
        outputs = outputs.mean, outputs.variance
    parts = outputs if isinstance(outputs, tuple | list) and len(outputs) in (1, 2) else [outputs]
    named = dict(zip(("first", "second"), map(_table, parts), strict=False))
    if sigmoids.taken is not None and (sigmoids.taken.numel(), 1) == named["first"].shape:
        named["sigmoid"] = _table(sigmoids.taken.flatten())
    return named


def _follows(probabilities: Tensor, logits: Tensor) -> bool:
    """Whether `probabilities` are the softmax, log-softmax or sigmoid of `logits`."""
    forms = [logits.sigmoid(), logits.softmax(1), logits.log_softmax(1)][: 1 if logits.shape[1] == 1 else 3]
    return probabilities.shape == logits.shape and any(
        probabilities.allclose(form.to(probabilities), _ROUNDING, 1e-6) for form in forms
    )


@dataclass(frozen=True)
class Reading:
    """Where a module's outputs hold its logits, or its means and variances."""

    #: Which of them has the logits or the probabilities. It is None if there are variances.
    classes: str | None
    probabilities: bool = False

    @classmethod
    def of(cls, outputs: Outputs) -> "Reading":
        first = outputs["first"]
        if "second" not in outputs:
            if "sigmoid" in outputs and _follows(first, outputs["sigmoid"]):
                return cls("sigmoid")
            summed = bool((first >= 0).all() and ((first.sum(1) - 1).abs() < _ROUNDING).all())
            return cls("first", summed and first.shape[1] > 1)
        for logits, other in ("first", "second"), ("second", "first"):
            if _follows(outputs[other], outputs[logits]):
                return cls(logits)
        if outputs["second"].shape[1] not in (1, first.shape[1]) or (outputs["second"] < 0).any():
            raise ValueError(
                "the module gives a pair that is neither (logits, probabilities) nor (means, variances), as "
                "its second part is negative or has another shape; wrap it to return one of those"
            )
        return cls(None)

    def logits(self, outputs: Outputs) -> Tensor:
        """A single z becomes (0, z)."""
        if self.classes is None:
            raise ValueError("the module gives means and variances, so it predicts numbers and not classes")
        values = outputs[self.classes]
        if self.probabilities:
            return values.clamp(min=torch.finfo(values.dtype).tiny).log()
        return F.pad(values, (1, 0)) if values.shape[1] == 1 else values

    def variances(self, outputs: Outputs) -> Tensor | None:
        return outputs["second"].expand_as(outputs["first"]) if self.classes is None else None
