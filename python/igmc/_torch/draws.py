"""Predictions from draws made in PyTorch: dropout, ensembles and augmentation."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from .. import _convert, _lib
from .._prediction import Prediction
from .running import Inputs, batches, call, evaluating, is_regression, table

#: Each kind of dropout, with the number of trailing axes that it drops together.
_DROPOUTS = {F.dropout: 0, F.dropout1d: 1, F.dropout2d: 2, F.dropout3d: 3}


_SIGMOIDS = (torch.sigmoid, torch.sigmoid_, Tensor.sigmoid, Tensor.sigmoid_, F.sigmoid, torch.special.expit)


class _Sigmoids(TorchFunctionMode):
    """Watches for a final sigmoid, since one output could be a probability or a logit."""

    _latest = torch.empty(0)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in _SIGMOIDS:
            self._latest = result
        return result

    def gave(self, outputs: Tensor) -> bool:
        return torch.equal(self._latest.reshape(-1, 1).float().cpu(), outputs)


def _probabilities(outputs: Tensor) -> Tensor:
    if outputs.shape[-1] == 1:
        outputs = F.pad(outputs, (1, 0))
    elif (outputs >= 0).all() and ((outputs.sum(-1) - 1).abs() < 1e-2).all():
        return outputs / outputs.sum(-1, keepdim=True)
    return outputs.softmax(-1)


def _gathered(
    draw: Callable[[Inputs, int], Any],
    count: int,
    data: Any,
    classes: ArrayLike | None = None,
    noise_variance: ArrayLike | None = None,
    batch_size: int = 256,
) -> Prediction:
    if count < 2:
        raise ValueError(f"at least 2 draws are needed to show any spread, not {count}")
    parts = []
    for inputs, labels in batches(data, _convert.count("batch_size", batch_size, least=1)):
        watchers, outputs = [_Sigmoids() for _ in range(count)], []
        for index, watcher in enumerate(watchers):
            with watcher:
                outputs.append(draw(inputs, index))
        if isinstance(outputs[0], tuple | list) and len(outputs[0]) == 2:
            means, variances = (torch.stack([table(pair[at]) for pair in outputs]) for at in (0, 1))
            parts.append(Prediction.from_normals(means, variances))
            continue
        tables = [table(one) for one in outputs]
        if noise_variance is not None:
            parts.append(Prediction.from_normals(torch.stack(tables), noise_variance))
            continue
        if is_regression(labels, None):
            raise ValueError("the labels are numbers; pass noise_variance=, or return (mean, variance)")
        pairs = zip(tables, watchers, strict=True)
        stacked = torch.stack(
            [one.double().logit(1e-15) if seen.gave(one) else one.double() for one, seen in pairs]
        )
        parts.append(Prediction.from_probabilities(_probabilities(stacked), classes))
    if not parts:
        raise ValueError("there are no rows")
    return Prediction(
        _lib.Prediction.concatenate([part._inner for part in parts]), parts[0]._names, parts[0].classes
    )


class _Dropping(TorchFunctionMode):
    """Turns on dropout, as a layer or as a function, and nothing else. All rows share one mask."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(seed)
        self.dropped = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func not in _DROPOUTS or not 0 < kwargs["p"] < 1:
            return func(*args, **kwargs)
        values, keep, together = args[0], 1 - kwargs["p"], _DROPOUTS[func]
        shape = (*values.shape[1 : values.ndim - together], *[1] * together)
        self.dropped = True
        return values * ((torch.rand(shape, generator=self._generator) < keep) / keep).to(values)


def _seeds(draws: int, seed: int) -> list[int]:
    generator = torch.Generator().manual_seed(_convert.count("seed", seed))
    return torch.randint(2**62, (_convert.count("draws", draws),), generator=generator).tolist()


def mc_dropout(module: nn.Module, data: Any, draws: int = 30, *, seed: int = 0, **options: Any) -> Prediction:
    """Predicts with dropout left on. Batch norm stays frozen, and no row depends on the rest of its batch.

    The module gives logits, class probabilities, or a tuple of means and variances. For means alone,
    pass the option `noise_variance`. The other options are `classes` and `batch_size`.

    >>> module = torch.nn.Sequential(torch.nn.Linear(4, 32), torch.nn.Dropout(0.5), torch.nn.Linear(32, 3))
    >>> igmc.mc_dropout(module, torch.ones(5, 4))
    <igmc.Prediction: 5 rows, 3 classes>
    """
    seeds = _seeds(draws, seed)

    def draw(inputs: Inputs, index: int) -> Any:
        dropping = _Dropping(seeds[index])
        with dropping:
            outputs = call(module, inputs)
        if not dropping.dropped:
            raise ValueError(
                "the module has no dropout, so every draw would be the same; use igmc.from_torch"
            )
        return outputs

    with evaluating(module):
        return _gathered(draw, draws, data, **options)


def ensemble(modules: Sequence[nn.Module], data: Any, **options: Any) -> Prediction:
    """Predicts with several modules that were trained apart. Outputs and options are as for `mc_dropout`.

    >>> igmc.ensemble([torch.nn.Linear(4, 1) for _ in range(5)], torch.ones(2, 4), noise_variance=0.1)
    <igmc.Prediction: 2 rows, 1 targets>
    """
    with contextlib.ExitStack() as stack:
        for module in modules:
            stack.enter_context(evaluating(module))
        return _gathered(lambda inputs, index: call(modules[index], inputs), len(modules), data, **options)


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    devices = list(range(torch.cuda.device_count())) if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices):
        for generator in [torch.default_generator, *(torch.cuda.default_generators[at] for at in devices)]:
            generator.manual_seed(seed)
        yield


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
    seeds = _seeds(draws, seed)

    def draw(inputs: Inputs, index: int) -> Any:
        # A copy, since an augmentation may work in place.
        with _seeded(seeds[index]):
            changed = augment(inputs.clone() if isinstance(inputs, Tensor) else dict(inputs))
        return call(module, changed)

    with evaluating(module):
        return _gathered(draw, draws, data, **options)
