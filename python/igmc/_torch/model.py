"""IGMC for a trained module."""

import itertools
import json
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from .. import _convert, _lib
from .._prediction import Prediction, target_names
from .._progress import Bar
from .layers import Network, Unsupported, engine_rows
from .outputs import run
from .running import Inputs, batches, evaluating, is_regression, moved, uncompiled
from .whole import Whole, agrees, imported

#: A larger network is left in PyTorch unless `layers="all"`: its curvature would take minutes.
_MOST_IMPORTED_WEIGHTS = 5_000_000
#: Rows go to the library in blocks of about this many values, which is enough to keep its threads busy.
_BLOCK_VALUES = 1 << 23
_NOT_LINEAR = (
    "the module's outputs must come straight from the last torch.nn.Linear that it runs, or for classes "
    "through a softmax, log-softmax or sigmoid; pass the part that ends there, or use igmc.ensemble"
)


class _Last:
    """The module runs in PyTorch, and the engine takes what reaches its last linear layer."""

    def __init__(self, module: nn.Module, linear: nn.Linear, linked: bool) -> None:
        self._module, self._linear, self._linked = module, linear, linked

    def rows(self, inputs: Inputs) -> NDArray[np.float32]:
        seen: list[Tensor] = []
        with (
            self._linear.register_forward_pre_hook(lambda _, given: seen.append(given[0])),
            evaluating(self._module),
        ):
            outputs = _outputs(self._module, inputs)
            if seen[-1].ndim < 2:
                raise ValueError("the model takes a batch of rows; for one row, pass row[None]")
            # A final ReLU or clamp may leave the first batch alone, and show itself only later.
            if not self._linked and not outputs.allclose(
                self._linear(seen[-1]).flatten(1).float().cpu(), 2e-2, 0, True
            ):
                raise ValueError(_NOT_LINEAR)
        return engine_rows(seen[-1].flatten(1))


def _outputs(module: nn.Module, inputs: Inputs) -> Tensor:
    return run(module, moved(module, inputs))["first"].float().cpu()


def _last(module: nn.Module, inputs: Inputs, linked: bool) -> tuple[_Last, Network]:
    calls: list[tuple[Any, Tensor]] = []
    linears = [part for part in module.modules() if isinstance(part, nn.Linear)]

    def record(part: nn.Module, _: Any, result: Tensor) -> None:
        calls[:] = [(part, result.clone())]

    hooks = [linear.register_forward_hook(record) for linear in linears]
    try:
        with evaluating(module):
            outputs = _outputs(module, inputs)
    finally:
        for hook in hooks:
            hook.remove()
    if not calls or not agrees(outputs, calls[0][1].flatten(1).float().cpu(), linked, 2e-2):
        raise ValueError(_NOT_LINEAR)
    network = Network()
    network.add_linear(calls[0][0])
    return _Last(module, calls[0][0], linked), network


def _choose(module: nn.Module, inputs: Inputs, layers: str, linked: bool) -> tuple[Whole | _Last, Network]:
    if layers not in ("auto", "all", "last"):
        raise ValueError(f"layers must be 'auto', 'all' or 'last', not {layers!r}")
    with evaluating(module):
        small = sum(weight.numel() for weight in module.parameters()) <= _MOST_IMPORTED_WEIGHTS
        if not _outputs(module, inputs).isfinite().all():
            raise ValueError(
                "the module's outputs are not finite on the first batch; check its weights and inputs"
            )
    if layers == "all" or (layers == "auto" and small):
        try:
            return imported(module, inputs, linked)
        except Unsupported as reason:
            if layers == "all":
                raise ValueError(
                    f"the module cannot be imported whole: {reason}; use layers='last'"
                ) from None
            if not linked:
                warnings.warn(
                    f"only the last layer is treated as uncertain, because {reason}; "
                    "away from the data, trust `novelty` and not the intervals",
                    stacklevel=3,
                )
    return _last(module, inputs, linked)


def _blocks(parts: Iterable[NDArray[np.float32]]) -> Iterator[NDArray[np.float32]]:
    block: list[NDArray[np.float32]] = []
    size = 0
    for part in parts:
        block.append(part)
        size += part.size
        if size >= _BLOCK_VALUES:
            yield np.concatenate(block)
            block, size = [], 0
    if block:
        yield np.concatenate(block)


def _read(part: Whole | _Last, data: Iterable[tuple[Inputs, Tensor | None]], total: int) -> tuple[Any, Any]:
    """All the rows as the engine takes them, and their labels if every batch has some."""
    rows, labels, bar = [], [], Bar()
    try:
        for inputs, given in data:
            rows.append(part.rows(inputs))
            labels.append(None if given is None else _convert.as_array(given, "the labels"))
            if total:
                bar.show("reading batches", len(rows), total)
    finally:
        bar.close()
    if not rows:
        raise ValueError("there are no rows")
    return np.concatenate(rows), None if any(one is None for one in labels) else np.concatenate(labels)  # type: ignore[arg-type]


def _truth(labels: NDArray[Any] | None, regression: bool, outputs: int) -> NDArray[Any]:
    if labels is None:
        raise ValueError("validation needs labels: give (inputs, labels), or batches of them")
    rows = labels.reshape(len(labels), -1)
    if regression:
        return _convert.floats(rows, "the targets")
    codes = rows[:, 0] if rows.shape[1] == 1 else rows.argmax(axis=1)
    if not np.isin(codes, np.arange(outputs)).all():
        raise ValueError(f"validation's labels must be class numbers from 0 to {outputs - 1}")
    return codes.astype(np.uint32)


class TorchModel:
    """What `from_torch` returns. It can be pickled, or saved with `torch.save`."""

    def __init__(
        self,
        model: _lib.Model,
        part: Whole | _Last,
        classes: NDArray[Any] | None,
        batch_size: int,
        threads: int | None,
    ) -> None:
        self._model, self._part, self._batch_size, self._threads = model, part, batch_size, threads
        self._names: list[str] = json.loads(model.describe())["outputs"]
        #: The label of each output; None for numbers.
        self.classes = classes
        #: "all" if the network was imported whole, or "last" if IGMC works on its last linear layer.
        self.layers = "all" if isinstance(part, Whole) else "last"

    def predict_uncertainty(self, data: Any) -> Prediction:
        """The distribution of each row of a tensor, an array, a Dataset or a loader."""
        rows = (self._part.rows(inputs) for inputs, _ in batches(data, self._batch_size))
        parts = [self._model.predict_encoded(block, self._threads) for block in _blocks(rows)]
        if not parts:
            raise ValueError("there are no rows")
        whole = parts[0] if len(parts) == 1 else _lib.Prediction.concatenate(parts)
        return Prediction(whole, self._names, self.classes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a network that was imported whole as a model file, which needs no PyTorch."""
        if self.layers != "all":
            raise ValueError("this model needs its PyTorch module, so it has no model file; use torch.save")
        self._model.save(path)


def from_torch(
    module: nn.Module,
    data: Any,
    validation: Any = None,
    *,
    layers: str = "auto",
    task: str | None = None,
    classes: ArrayLike | None = None,
    batch_size: int = 256,
    seed: int = 0,
    threads: int | None = None,
) -> TorchModel:
    """Adds IGMC to a trained module, without retraining or changing it.

    `data` is what it was trained on: a loader, a Dataset, a tensor, a dict, or (inputs, labels). A part of
    that data overstates the epistemic uncertainty. `validation` is labelled data that it was not trained on,
    which calibrates the probabilities and `novelty` and adds the `set` column. A regressor needs it to
    measure the noise.

    With `layers="auto"`, a network of layers that igmc has is imported whole, and any other runs in PyTorch
    on its own device with IGMC on its last linear layer; "all" and "last" insist on one or the other. The
    outputs are logits (a single z counts as (0, z)), or numbers if the labels are floats other than 0 and 1,
    or `task` says so. `classes` names the outputs.

    >>> X = torch.randn(500, 2, generator=torch.Generator().manual_seed(0))
    >>> module = torch.nn.Linear(2, 1)
    >>> module.weight.data, module.bias.data = torch.tensor([[3.0, 0.0]]), torch.zeros(1)
    >>> model = igmc.from_torch(module, X, task="classification")
    >>> near, far = model.predict_uncertainty(torch.tensor([[0.1, 0.0], [0.1, 50.0]]))["epistemic_share"]
    >>> bool(near < 0.1 < 0.5 < far)
    True
    """
    batch_size, threads = _convert.count("batch_size", batch_size, least=1), _convert.thread_count(threads)
    training = batches(data, batch_size)
    held_out = batches(() if validation is None else validation, batch_size)
    first, first_held_out = next(training, None), None if validation is None else next(held_out, None)
    if first is None or (validation is not None and first_held_out is None):
        raise ValueError(f"{'data' if first is None else 'validation'} has no rows")
    regression = is_regression((first_held_out or first)[1], task)
    if regression and validation is None:
        raise ValueError(
            "the labels are numbers, and training rows understate a regressor's noise; pass validation=, "
            "with rows that it was not trained on (or task='classification', if they are classes)"
        )

    part, network = _choose(uncompiled(module), first[0], layers, linked=not regression)
    if not regression and network.blocks[-1].shape[1] == 1:
        if task is None and first[1] is not None and first[1].max() > 1:
            raise ValueError(
                "the module has one output and labels above 1; for numbers, pass task='regression'"
            )
        if task is None and (first_held_out or first)[1] is None:
            warnings.warn(
                "took the module's one output for a logit; pass labels or task= to say", stacklevel=2
            )
        network.pad_one_logit()
    outputs = network.blocks[-1].shape[1]
    labels = None if regression else np.arange(outputs) if classes is None else np.asarray(classes)
    if labels is not None and labels.shape != (outputs,):
        raise ValueError(f"there are {labels.size} classes for {outputs} outputs")

    calibration = None
    if first_held_out is not None:
        rows, truth = _read(part, itertools.chain([first_held_out], held_out), _length(validation))
        calibration = rows, _truth(truth, regression, outputs)
    rows, _ = _read(part, itertools.chain([first], training), _length(data))
    names = target_names(outputs) if labels is None else labels.astype(str).tolist()
    described = json.dumps(network.layers), network.parameters(), names
    linear = isinstance(part, Whole) and len(network.layers) == 1
    chosen = _convert.settings(seed=_convert.count("seed", seed), net="linear" if linear else None)
    model = _lib.Model.imported(*described, rows, calibration, chosen, threads)
    return TorchModel(model, part, labels, batch_size, threads)


def _length(data: Any) -> int:
    """The number of a loader's batches, or 0 if it is unknown."""
    return (
        len(data) if isinstance(data, torch.utils.data.DataLoader) and hasattr(data.dataset, "__len__") else 0
    )
