"""Predictions from draws made in PyTorch: dropout, ensembles and augmentation."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from .. import _convert, _lib
from .._prediction import Prediction
from .outputs import Outputs, Reading, run
from .running import Inputs, batches, evaluating, is_regression, moved, uncompiled


def _gathered(
    draws: Callable[[Inputs], list[Outputs]],
    count: int,
    data: Any,
    classes: ArrayLike | None = None,
    noise_variance: ArrayLike | None = None,
    batch_size: int = 256,
) -> Prediction:
    if _convert.count("draws", count) < 2:
        raise ValueError(f"at least 2 draws are needed to show any spread, not {count}")
    parts, readings = [], None
    for inputs, labels in batches(data, _convert.count("batch_size", batch_size, least=1)):
        outputs = draws(inputs)
        readings = readings or [Reading.of(one) for one in outputs]
        pairs = list(zip(readings, outputs, strict=True))
        variances = [own.cpu() for reading, one in pairs if (own := reading.variances(one)) is not None]
        if len(variances) == count or noise_variance is not None:
            noise: Any = torch.stack(variances) if len(variances) == count else noise_variance
            parts.append(Prediction.from_normals(torch.stack([one["first"].cpu() for one in outputs]), noise))
        elif is_regression(labels, None):
            raise ValueError("the labels are numbers; pass noise_variance=, or return (mean, variance)")
        else:
            logits = torch.stack([reading.logits(one).cpu() for reading, one in pairs])
            parts.append(Prediction.from_probabilities(logits.double().softmax(-1), classes))
    if not parts:
        raise ValueError("there are no rows")
    return Prediction(
        _lib.Prediction.concatenate([part._inner for part in parts]), parts[0]._names, parts[0].classes
    )


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    devices = list(range(torch.cuda.device_count())) if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices):
        for generator in [torch.default_generator, *(torch.cuda.default_generators[at] for at in devices)]:
            generator.manual_seed(seed)
        yield


def _seeds(seed: int) -> Iterator[int]:
    generator = torch.Generator().manual_seed(_convert.count("seed", seed))
    while True:
        yield int(torch.randint(2**62, (), generator=generator))


@contextlib.contextmanager
def _buffers_kept(module: nn.Module) -> Iterator[list[nn.Module]]:
    """Puts back any buffer that changes. The list then holds the parts that own them."""
    before = [
        (part, name, buffer, buffer.clone())
        for part in module.modules()
        for name, buffer in part.named_buffers(recurse=False)
    ]
    changed: list[nn.Module] = []
    try:
        yield changed
    finally:
        for part, name, buffer, values in before:
            if getattr(part, name) is not buffer or not torch.equal(buffer, values):
                setattr(part, name, buffer.resize_as_(values).copy_(values))
                changed.append(part)


def _freeze_norms(module: nn.Module, inputs: Inputs) -> None:
    """Takes out of training mode each layer that learns from a batch, such as batch norm or spectral norm."""
    # Batch norm in training mode refuses a batch of one row, so it cannot wait for the trial.
    for part in module.modules():
        if getattr(part, "running_mean", None) is not None:
            part.training = False
    with _seeded(0), _buffers_kept(module) as learners:
        run(module, moved(module, inputs))
    for part in learners:
        # A block that only counts its calls keeps its dropout.
        if next(part.children(), None) is None:
            part.training = False


def mc_dropout(module: nn.Module, data: Any, draws: int = 30, *, seed: int = 0, **options: Any) -> Prediction:
    """Predicts with the module in training mode, so with its own dropout. Its norm layers stay frozen.

    The module gives logits, class probabilities, both, or a tuple of means and variances. For means alone,
    pass the option `noise_variance`. The other options are `classes` and `batch_size`.

    >>> module = torch.nn.Sequential(torch.nn.Linear(4, 32), torch.nn.Dropout(0.5), torch.nn.Linear(32, 3))
    >>> igmc.mc_dropout(module, torch.ones(5, 4))
    <igmc.Prediction: 5 rows, 3 classes>
    """
    module, seeds, first = uncompiled(module), _seeds(seed), True

    def dropped(inputs: Inputs) -> list[Outputs]:
        nonlocal first
        if first:
            _freeze_norms(module, inputs)
        with _seeded(next(seeds)):
            unused = torch.get_rng_state()
            outputs = [run(module, moved(module, inputs)) for _ in range(draws)]
            random = not torch.equal(torch.get_rng_state(), unused)
        # Another device has a generator of its own, so there the draws must tell.
        if first and not random and all(torch.equal(one["first"], outputs[0]["first"]) for one in outputs):
            raise ValueError("the module has no dropout, so every draw is the same; use igmc.from_torch")
        first = False
        return outputs

    with evaluating(module), _buffers_kept(module):
        module.train()
        return _gathered(dropped, draws, data, **options)


def ensemble(modules: Sequence[nn.Module], data: Any, **options: Any) -> Prediction:
    """Predicts with several modules that were trained apart. Outputs and options are as for `mc_dropout`.

    >>> igmc.ensemble([torch.nn.Linear(4, 1) for _ in range(5)], torch.ones(2, 4), noise_variance=0.1)
    <igmc.Prediction: 2 rows, 1 targets>
    """
    with contextlib.ExitStack() as stack:
        for module in modules:
            stack.enter_context(evaluating(module))
        return _gathered(
            lambda inputs: [run(one, moved(one, inputs)) for one in modules], len(modules), data, **options
        )


def augmented(
    module: nn.Module,
    data: Any,
    augment: Callable[[Any], Any],
    draws: int = 30,
    *,
    seed: int = 0,
    **options: Any,
) -> Prediction:
    """Predicts on `draws` results of `augment(batch)`, which takes its randomness from PyTorch.

    The part called epistemic is then the sensitivity to the augmentation. Outputs and options are as for
    `mc_dropout`.

    >>> jitter = lambda batch: batch + 0.1 * torch.randn_like(batch)
    >>> igmc.augmented(torch.nn.Linear(4, 3), torch.ones(2, 4), jitter)
    <igmc.Prediction: 2 rows, 3 classes>
    """
    seeds = list(itertools.islice(_seeds(seed), _convert.count("draws", draws)))

    def changed(inputs: Inputs, seed: int) -> Outputs:
        # A copy, since an augmentation may work in place.
        with _seeded(seed):
            inputs = augment(inputs.clone() if isinstance(inputs, Tensor) else dict(inputs))
        return run(module, moved(module, inputs))

    with evaluating(module):
        return _gathered(lambda inputs: [changed(inputs, one) for one in seeds], draws, data, **options)
