"""Running a user's module on their data, and leaving it as it was."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

Inputs = Tensor | Mapping[str, Tensor]

_LABEL_KEYS = ("labels", "label")


def _tensor(values: Any) -> Tensor:
    return values if isinstance(values, Tensor) else torch.tensor(np.ascontiguousarray(values))


def _parted(batch: Any) -> tuple[Inputs, Tensor | None]:
    if isinstance(batch, Mapping):
        labels = next((_tensor(batch[key]) for key in _LABEL_KEYS if key in batch), None)
        return {key: _tensor(value) for key, value in batch.items() if key not in _LABEL_KEYS}, labels
    if isinstance(batch, tuple | list) and batch and not np.isscalar(batch[0]):
        return _parted(batch[0])[0], _tensor(batch[1]) if len(batch) > 1 else None
    if not isinstance(batch, Tensor | np.ndarray):
        raise TypeError(f"a batch must be a tensor, (inputs, labels) or a dict, not a {type(batch).__name__}")
    return _tensor(batch), None


def batches(data: Any, size: int) -> Iterator[tuple[Inputs, Tensor | None]]:
    """(inputs, labels or None) from a tensor, an array, a tuple or dict of them, a Dataset, or batches."""
    if isinstance(data, Dataset):
        # A loader without a generator of its own draws from PyTorch's.
        data = DataLoader(data, batch_size=size, generator=torch.Generator())
    if not isinstance(data, Tensor | np.ndarray | tuple | Mapping):
        yield from map(_parted, data)
        return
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
        raise ValueError(f"the module must give row × output, not {what}; for maps, use igmc.decompose")
    return outputs.reshape(len(outputs), -1).float().cpu()
