"""Running a user's module on their data, and leaving it as it was."""

import contextlib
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
    rows = len(inputs if isinstance(inputs, Tensor) else next(iter(inputs.values())))
    if labels is not None and len(labels) != rows:
        raise ValueError(f"there are {len(labels)} labels for {rows} rows")
    for start in range(0, rows, size):
        part = slice(start, start + size)
        some = inputs[part] if isinstance(inputs, Tensor) else {key: one[part] for key, one in inputs.items()}
        yield some, None if labels is None else labels[part]


@contextlib.contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Evaluation mode without gradients. Each submodule gets its own mode back afterwards."""
    if not isinstance(module, nn.Module):
        raise TypeError(f"expected a torch.nn.Module, not a {type(module).__name__}")
    modes = [(part, part.training) for part in module.modules()]
    try:
        module.eval()
        with torch.no_grad():
            yield
    finally:
        for part, mode in modes:
            part.training = mode


def call(module: nn.Module, inputs: Inputs) -> Any:
    """The module's outputs, with the inputs moved to its device and precision."""
    weight = next((one for one in module.parameters() if one.is_floating_point()), torch.empty(0))

    def moved(tensor: Tensor) -> Tensor:
        return tensor.to(weight.device, weight.dtype if tensor.is_floating_point() else None)

    if isinstance(inputs, Tensor):
        outputs = module(moved(inputs))
    else:
        outputs = module(**{key: moved(value) for key, value in inputs.items()})
    return getattr(outputs, "logits", outputs)


def table(outputs: Any) -> Tensor:
    """Outputs as row × output in single precision, on the CPU."""
    if not isinstance(outputs, Tensor) or outputs.ndim not in (1, 2):
        what = (
            f"a tensor of {tuple(outputs.shape)}"
            if isinstance(outputs, Tensor)
            else f"a {type(outputs).__name__}"
        )
        advice = (
            "for maps, use igmc.decompose" if isinstance(outputs, Tensor) else "wrap it to return only that"
        )
        raise ValueError(f"the module must give row × output, not {what}; {advice}")
    return outputs.reshape(len(outputs), -1).float().cpu()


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
