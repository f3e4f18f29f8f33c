"""A module whose every layer runs in igmc's engine."""

import json

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .. import _lib
from .layers import Network, Unsupported, engine_rows, translate
from .outputs import run
from .running import Inputs, evaluating, moved

#: The share of the outputs' spread by which an import may miss. A GPU's convolutions round to 10 bits.
_TOLERANCE = 5e-3
#: The same of their size: a few steps of single precision.
_ROUNDING = 4 * torch.finfo(torch.float32).eps


class Whole:
    """Checks the module's own inputs, and lays them out for the engine."""

    def __init__(self, shape: torch.Size) -> None:
        self._shape = shape

    def rows(self, inputs: Inputs) -> NDArray[np.float32]:
        if not isinstance(inputs, Tensor) or inputs.shape[1:] != self._shape:
            given = tuple(inputs.shape) if isinstance(inputs, Tensor) else "a dict"
            wanted = ", ".join(map(str, self._shape))
            raise ValueError(f"the model takes a batch of rows shaped (n, {wanted}), not {given}")
        if not inputs.is_floating_point():
            raise TypeError(f"the inputs are {inputs.dtype}; scale them to floats as in training")
        return engine_rows(inputs)


def agrees(outputs: Tensor, logits: Tensor, linked: bool, tolerance: float = _TOLERANCE) -> bool:
    """Whether `outputs` are `logits`, or with `linked` their softmax, log-softmax or sigmoid."""
    if outputs.shape != logits.shape:
        return False
    forms = [logits]
    if linked:
        forms += [logits.sigmoid()] if logits.shape[1] == 1 else [logits.softmax(1), logits.log_softmax(1)]
    # Each target has a scale of its own, and a classifier's outputs share one.
    values = outputs.reshape(-1, 1) if linked else outputs
    most = tolerance * (values.amax(0) - values.amin(0)) + _ROUNDING * values.abs().amax(0)
    return any(bool(((outputs - form).abs() <= most).all()) for form in forms)


def imported(module: nn.Module, inputs: Inputs, linked: bool) -> tuple[Whole, Network]:
    """The module's layers, once they have reproduced its outputs at `inputs`."""
    rows = engine_rows(inputs)
    assert isinstance(inputs, Tensor)
    with evaluating(module):
        network = translate(module, inputs.shape[1] if inputs.ndim == 4 else 1, linked)
        outputs = run(module, moved(module, inputs))["first"].float().cpu()
    try:
        logits = _lib.forward(json.dumps(network.layers), network.parameters(), rows)
    except ValueError as cause:
        raise Unsupported(str(cause)) from cause
    if not agrees(outputs, torch.from_numpy(logits).reshape(len(rows), -1), linked):
        raise Unsupported("its layers, one after another, do not reproduce its outputs")
    return Whole(inputs.shape[1:]), network
