"""IGMC for a trained module."""

import itertools
import json
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from .. import _convert, _lib
from .._prediction import target_names
from .gradients import MOST_RIVALS
from .layers import Network, Unsupported
from .live import Live, Said, is_table
from .model import TorchModel, counted, truth_of
from .outputs import Reading, run
from .running import Inputs, batches, evaluating, is_regression, moved, uncompiled
from .whole import Whole, imported

#: A larger network is left in PyTorch unless `layers="all"`: its curvature would take minutes.
_MOST_IMPORTED_WEIGHTS = 5_000_000
#: The weights times the backward passes of a row. With more, its gradients take over a few milliseconds.
_MOST_GRADIENT_VALUES = 1_500_000
#: Enough rows to show the spread of the outputs, by which an import is checked.
_TRIAL_ROWS = 16
#: The training rows that novelty is ranked against, if none are held out.
_RANKED_ROWS = 4_000

Batch = tuple[Inputs, Tensor | None]


def _opened(data: Any, size: int, name: str) -> tuple[Batch, Iterator[Batch]]:
    """The first rows, and all the batches."""
    rest, first = batches(data, size), list[Batch]()
    for inputs, labels in rest:
        first.append((inputs, labels))
        if not is_table(inputs) or sum(len(one) for one, _ in first) >= _TRIAL_ROWS:
            break
    if not first:
        raise ValueError(f"{name} has no rows")
    every = itertools.chain(first, rest)
    total = (
        len(data) if isinstance(data, torch.utils.data.DataLoader) and hasattr(data.dataset, "__len__") else 0
    )
    if len(first) == 1:
        return first[0], counted(every, total)
    parts: Any = list(zip(*first, strict=True))
    return (torch.cat(parts[0]), None if first[0][1] is None else torch.cat(parts[1])), counted(every, total)


def _imported(module: nn.Module, inputs: Inputs, layers: str, linked: bool) -> tuple[Whole, Network] | None:
    small = sum(weight.numel() for weight in module.parameters()) <= _MOST_IMPORTED_WEIGHTS
    try:
        return imported(module, inputs, linked) if layers == "all" or (layers == "auto" and small) else None
    except Unsupported as reason:
        if layers == "all":
            raise ValueError(
                f"the module cannot be imported whole: {reason}; use layers='gradients'"
            ) from None
        return None


def _affords_gradients(module: nn.Module, inputs: Inputs, outputs: int, regression: bool) -> bool:
    """For a classifier of images or sequences, the last layer holds most of the response, at less cost."""
    passes = outputs if regression else min(outputs - 1, MOST_RIVALS)
    weights = sum(weight.numel() for weight in module.parameters())
    return (regression or is_table(inputs)) and 0 < weights * passes <= _MOST_GRADIENT_VALUES


def _around(
    live: Live, names: list[str], training: Iterator[Batch], held_out: Iterator[Batch] | None, chosen: str
) -> _lib.Model:
    said = [(live.say(inputs), labels) for inputs, labels in held_out or ()]
    truth = (
        truth_of([labels for _, labels in said], None if live.regression else len(names)) if said else None
    )
    places: list[NDArray[np.float32]] = []
    ranked: list[Said] = []

    def learned() -> Iterator[Said]:
        for inputs, _ in training:
            places.append((one := live.say(inputs)).places.astype(np.float32))
            yield one
            # An even sample of the batches, which thins by half whenever it grows too long.
            if not said and (len(places) - 1) % step[0] == 0:
                ranked.append(one)
                if len(ranked) > 1 and len(ranked) * len(one.places) > 2 * _RANKED_ROWS:
                    ranked[:], step[0] = ranked[::2], 2 * step[0]

    step = [1]
    means = np.concatenate([one.outputs for one, _ in said]) if live.regression else None
    live.measure(learned(), None if means is None or truth is None else (means, truth))
    width = places[0].shape[1]
    if truth is None:
        rows = np.concatenate([live.rows_of(one) for one in ranked])
        return _lib.around_network(names, width, rows, None, chosen, live.threads)
    rows = np.concatenate([live.rows_of(one) for one, _ in said])
    return _lib.around_network(
        names, width, np.concatenate(places, dtype=float), (rows, truth), chosen, live.threads
    )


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

    `layers="all"` copies a chain of layers that igmc has into its engine. Otherwise the module runs in
    PyTorch, and IGMC works on the "gradients" in all of its weights, or on its "last" layer. "auto" takes the
    first of these that is possible and quick. The outputs are logits (a single z counts as (0, z)), or
    numbers if they come with variances, if the labels are floats other than 0 and 1, or if `task` says so.
    `classes` names the outputs.

    >>> X = torch.randn(500, 2, generator=torch.Generator().manual_seed(0))
    >>> module = torch.nn.Linear(2, 1)
    >>> module.weight.data, module.bias.data = torch.tensor([[3.0, 0.0]]), torch.zeros(1)
    >>> model = igmc.from_torch(module, X, task="classification")
    >>> near, far = model.predict_uncertainty(torch.tensor([[0.1, 0.0], [0.1, 50.0]]))["epistemic_share"]
    >>> bool(near < 0.1 < 0.5 < far)
    True
    """
    if layers not in ("auto", "all", "gradients", "last"):
        raise ValueError(f"layers must be 'auto', 'all', 'gradients' or 'last', not {layers!r}")
    batch_size, threads = _convert.count("batch_size", batch_size, least=1), _convert.thread_count(threads)
    module, seed = uncompiled(module), _convert.count("seed", seed)
    (inputs, given), training = _opened(data, batch_size, "data")
    held_out = None
    if validation is not None:
        (_, held), held_out = _opened(validation, batch_size, "validation")
        given = given if held is None else held
    with evaluating(module):
        first = run(module, moved(module, inputs))
    if not all(part.isfinite().all() for part in first.values()):
        raise ValueError(
            "the module's outputs are not finite on the first batch; check its weights and inputs"
        )
    reading, outputs = Reading.of(first), first["first"].shape[1]
    regression = is_regression(given, task or (None if reading.classes else "regression"))
    if regression and validation is None:
        raise ValueError(
            "the labels are numbers, and training rows understate a regressor's noise; pass validation=, "
            "with rows that it was not trained on (or task='classification', if they are classes)"
        )
    if not regression and outputs == 1 and task is None:
        if given is None:
            warnings.warn(
                "took the module's one output for a logit; pass labels or task= to say", stacklevel=2
            )
        elif given.max() > 1:
            raise ValueError(
                "the module has one output and labels above 1; for numbers, pass task='regression'"
            )
    outputs = outputs if regression else reading.logits(first).shape[1]
    labels = None if regression else np.arange(outputs) if classes is None else np.asarray(classes)
    if labels is not None and labels.shape != (outputs,):
        raise ValueError(f"there are {labels.size} classes for {outputs} outputs")
    names = target_names(outputs) if labels is None else labels.astype(str).tolist()
    chosen = _convert.settings(seed=seed)

    if not (whole := _imported(module, inputs, layers, not regression)):
        deep = layers == "gradients" or (
            layers == "auto" and _affords_gradients(module, inputs, outputs, regression)
        )
        live = Live(module, inputs, reading, regression, deep, seed, threads)
        return TorchModel(_around(live, names, training, held_out, chosen), live, labels, batch_size, threads)
    part, network = whole
    if network.blocks[-1].shape[1] < outputs:
        network.pad_one_logit()
    calibration = None
    if held_out is not None:
        rows, truth = zip(*((part.rows(inputs), given) for inputs, given in held_out), strict=True)
        calibration = np.concatenate(rows), truth_of(list(truth), None if regression else outputs)
    learned = np.concatenate([part.rows(inputs) for inputs, _ in training])
    described = json.dumps(network.layers), network.parameters(), names
    model = _lib.Model.imported(*described, learned, calibration, chosen, threads)
    return TorchModel(model, part, labels, batch_size, threads)
