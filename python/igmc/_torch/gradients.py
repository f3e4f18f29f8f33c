"""Each row's gradient in all of a module's weights, folded to a short vector."""

import warnings
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .outputs import Outputs, run
from .running import Inputs, length, moved, take

#: The directions of a sketch. It is prime, so that it lines up with no layer's width.
_SKETCH_SIZE = 499
#: Gradients are taken about this many values at a time, which stay in the processor's cache.
_CHUNK_VALUES = 1 << 21
#: The leading class's rivals that are followed, of which the last pools the rest. Each costs a backward pass.
MOST_RIVALS = 3


def margins(logits: Tensor) -> Tensor:
    """Row × rival: each one's logit less that of the row's leading class."""
    ordered = logits.sort(1, descending=True).values
    if ordered.shape[1] > MOST_RIVALS + 1:
        ordered = torch.cat([ordered[:, :MOST_RIVALS], ordered[:, MOST_RIVALS:].logsumexp(1, True)], 1)
    return ordered[:, 1:] - ordered[:, :1]


class Fold:
    """Sums values with random signs into at most `size` bins, which keeps inner products on average."""

    def __init__(self, width: int, size: int, seed: int) -> None:
        self._size = min(size, width)
        generator = torch.Generator().manual_seed(seed)
        self._signs = 2 * torch.randint(2, (width,), generator=generator, dtype=torch.int8) - 1

    def __call__(self, values: Tensor) -> Tensor:
        """Folds the last axis, in single precision."""
        signed = values.float() * self._signs.to(values.device, torch.float32)
        return F.pad(signed, (0, -len(self._signs) % self._size)).unflatten(-1, (-1, self._size)).sum(-2)


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    return {name: weight for name, weight in module.named_parameters() if weight.is_floating_point()}


class Gradients:
    """The sketched gradients of `followed(outputs)`, which is row × output."""

    def __init__(self, module: nn.Module, seed: int) -> None:
        self._module, self._count = module, sum(weight.numel() for weight in weights_of(module).values())
        self._fold = Fold(self._count, _SKETCH_SIZE, seed)
        self._mappable = True

    def __call__(self, inputs: Inputs, followed: Callable[[Outputs], Tensor], outputs: int) -> Tensor:
        """Row × output × direction, on the CPU. The module must be in evaluation mode."""
        step, parts = max(1, _CHUNK_VALUES // (self._count * outputs)), []
        for start in range(0, length(inputs), step):
            some = moved(self._module, take(inputs, slice(start, start + step)))
            if self._mappable:
                try:
                    each = self._mapped(some, followed)
                except RuntimeError:
                    # TorchScript, recurrent layers and branches on a value cannot be mapped over rows.
                    self._mappable = False
            if not self._mappable:
                each = self._looped(some, followed)
            parts.append(self._fold(each).cpu())
        return torch.cat(parts)

    def _mapped(self, inputs: Inputs, followed: Callable[[Outputs], Tensor]) -> Tensor:
        def at_row(weights: dict[str, Tensor], row: Inputs) -> Tensor:
            def module(*args: Tensor, **kwargs: Tensor) -> object:
                return torch.func.functional_call(self._module, weights, args, kwargs)

            return followed(run(module, take(row, None)))[0]

        weights = {name: weight.detach() for name, weight in weights_of(self._module).items()}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "There is a performance drop")
            each = torch.func.vmap(torch.func.jacrev(at_row), (None, 0))(weights, inputs)
        return torch.cat([part.reshape(*part.shape[:2], -1) for part in each.values()], 2)

    def _looped(self, inputs: Inputs, followed: Callable[[Outputs], Tensor]) -> Tensor:
        weights = list(weights_of(self._module).values())
        frozen = [weight for weight in weights if not weight.requires_grad]

        def flat(output: Tensor) -> Tensor:
            parts = torch.autograd.grad(output, weights, retain_graph=True, materialize_grads=True)
            return torch.cat([part.flatten() for part in parts])

        try:
            for weight in frozen:
                weight.requires_grad_(True)
            # cuDNN's recurrent layers have no backward pass in evaluation mode.
            with torch.inference_mode(False), torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
                rows = (moved(self._module, take(inputs, [row])) for row in range(length(inputs)))
                each = (followed(run(self._module, row))[0] for row in rows)
                return torch.stack([torch.stack([flat(output) for output in row]) for row in each])
        finally:
            for weight in frozen:
                weight.requires_grad_(False)


class HeadGradients:
    """The same in a last linear layer alone, where a gradient is the outer product of slopes and features."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._signs: list[Tensor] = []

    def __call__(self, values: Tensor, followed: Callable[[Tensor], Tensor], features: Tensor) -> Tensor:
        """Row × output × direction, on the CPU, for `followed(values)`."""
        slopes = torch.func.vmap(torch.func.jacrev(lambda row: followed(row[None])[0]))(values.float().cpu())
        if not self._signs:
            generator = torch.Generator().manual_seed(self._seed)
            shapes = ((width, _SKETCH_SIZE) for width in (values.shape[1], features.shape[1]))
            self._signs = [2.0 * torch.randint(2, shape, generator=generator) - 1 for shape in shapes]
        # Products of two random projections keep the inner products of outer products, on average.
        return (slopes @ self._signs[0]) * (features.cpu() @ self._signs[1])[:, None] / _SKETCH_SIZE**0.5
