"""Running a user's module on their data, and leaving it as it was."""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from .._convert import is_frame

Inputs = Tensor | Mapping[str, Tensor]

_LABEL_KEYS = ("labels", "label")


def _tensor(values: Any) -> Tensor:
    if isinstance(values, Tensor):
        return values
    array = np.ascontiguousarray(values)
    if array.dtype.kind in "OSU":
        raise TypeError("PyTorch takes numbers, not text; give each label as the number of its output")
    return torch.tensor(array)


def _parted(batch: Any) -> tuple[Inputs, Tensor | None]:
    if isinstance(batch, Mapping):
        labels = next((_tensor(batch[key]) for key in _LABEL_KEYS if key in batch), None)
        return {key: _tensor(value) for key, value in batch.items() if key not in _LABEL_KEYS}, labels
    if isinstance(batch, tuple | list) and batch and not np.isscalar(batch[0]):
        return _parted(batch[0])[0], _tensor(batch[1]) if len(batch) > 1 else None
    if not isinstance(batch, Tensor | np.ndarray) and not is_frame(batch):
        raise TypeError(f"a batch must be a tensor, (inputs, labels) or a dict, not a {type(batch).__name__}")
    return _tensor(batch), None


def length(inputs: Inputs) -> int:
    return len(inputs if isinstance(inputs, Tensor) else next(iter(inputs.values())))


def take(inputs: Inputs, rows: Any) -> Inputs:
    """What the index `rows` picks from each tensor."""
    return inputs[rows] if isinstance(inputs, Tensor) else {key: one[rows] for key, one in inputs.items()}


def batches(data: Any, size: int) -> Iterator[tuple[Inputs, Tensor | None]]:
    """(inputs, labels or None) from a tensor, an array, a tuple or dict of them, a Dataset, or batches."""
    if isinstance(data, Dataset):
        # A loader without a generator of its own draws from PyTorch's.
        data = DataLoader(data, batch_size=size, generator=torch.Generator())
    if not isinstance(data, Tensor | np.ndarray | tuple | Mapping) and not is_frame(data):
        yield from map(_parted, data)
        return
    if isinstance(data, tuple) and len(data) > 2:
        raise TypeError("a tuple is (inputs, labels); give several inputs as a dict of keyword arguments")
    inputs, labels = _parted(data)
    rows = length(inputs)
    if labels is not None and len(labels) != rows:
        raise ValueError(f"there are {len(labels)} labels for {rows} rows")
    for start in range(0, rows, size):
        part = slice(start, start + size)
        yield take(inputs, part), None if labels is None else labels[part]


def uncompiled(module: nn.Module) -> nn.Module:
    """The module that `torch.compile` was given."""
    if not isinstance(module, nn.Module):
        raise TypeError(f"expected a torch.nn.Module, not a {type(module).__name__}")
    return getattr(module, "_orig_mod", module)


@contextlib.contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Evaluation mode without gradients or compiled code, which would hide the layers.

    Each submodule gets its mode back through its own `train`, which may do more than set a flag.
    """
    modes = [(part, part.training) for part in uncompiled(module).modules()]
    # Nothing is compiled unless the compiler is loaded, and loading it takes seconds.
    compiled = "torch._dynamo" in sys.modules
    try:
        uncompiled(module).eval()
        with (
            torch.no_grad(),
            torch.compiler.set_stance("force_eager") if compiled else contextlib.nullcontext(),
        ):
            yield
    finally:
        # Parents come first, and set their children too.
        for part, mode in modes:
            if part.training != mode:
                part.train(mode)


def moved(module: nn.Module, inputs: Inputs) -> Inputs:
    """A copy of the inputs on the module's device and in its precision. It may work on them in place."""
    weight = next((one for one in module.parameters() if one.is_floating_point()), torch.empty(0))

    def one(tensor: Tensor) -> Tensor:
        return tensor.to(weight.device, weight.dtype if tensor.is_floating_point() else None, copy=True)

    return one(inputs) if isinstance(inputs, Tensor) else {key: one(value) for key, value in inputs.items()}


def is_regression(labels: Tensor | None, task: str | None) -> bool:
    """Floats are numbers, unless they are all 0 or 1, as for a binary loss, or rows of probabilities."""
    if task not in (None, "classification", "regression"):
        raise ValueError(f"task must be 'classification' or 'regression', not {task!r}")
    if task is not None or labels is None:
        return task == "regression"
    rows = labels.reshape(len(labels), -1)
    binary = bool(((rows == 0) | (rows == 1)).all())
    if rows.shape[1] == 1:
        return labels.is_floating_point() and not binary
    if (rows >= 0).all() and ((rows.sum(1) - 1).abs() < 1e-3).all():
        return False
    if binary:
        raise ValueError(
            "a row has several labels or none; wrap each output of a multi-label module by itself"
        )
    return True
