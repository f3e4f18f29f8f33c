"""What a module's layers compute on the way to its outputs."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from .gradients import Fold
from .outputs import run
from .running import Inputs, length, moved, take

#: A row is summarised at this many depths. A fine-tuned network's last layers keep little but its answer.
_DEPTHS = 4
#: The values kept of each depth.
_WIDTH = 32
#: A layer with one of these attributes puts a row's features first, as channels. Others put them last.
_CHANNELS_FIRST = ("out_channels", "num_channels", "num_features", "num_parameters")

#: Each layer's latest input and output.
Seen = dict[nn.Module, tuple[Any, Tensor]]


@contextlib.contextmanager
def _hooked(layers: Iterable[nn.Module], record: Callable[[nn.Module, Any, Tensor], None]) -> Iterator[None]:
    def hook(layer: nn.Module, taken: tuple[Any, ...], given: Any) -> None:
        if isinstance(given := given[0] if isinstance(given, tuple) else given, Tensor):
            record(layer, next(iter(taken), None), given)

    with contextlib.ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(hook))
        yield


def _shapes(module: nn.Module, inputs: Inputs) -> dict[nn.Module, torch.Size]:
    """Of what each layer with weights gives, in the order in which they last ran."""
    shapes: dict[nn.Module, torch.Size] = {}

    def record(layer: nn.Module, _: Any, given: Tensor) -> None:
        shapes.pop(layer, None)
        shapes[layer] = given.shape

    with _hooked((layer for layer in module.modules() if any(True for _ in layer.parameters(False))), record):
        run(module, moved(module, inputs))
    return shapes


@dataclass
class _Site:
    layer: nn.Module
    #: The axis of the rows, which a sequence model may put second.
    rows: int

    def arranged(self, values: Tensor) -> Tensor:
        """Row × position × feature."""
        values = values.movedim(self.rows, 0)
        if any(hasattr(self.layer, name) for name in _CHANNELS_FIRST):
            values = values.movedim(1, -1)
        return values.reshape(len(values), -1, values.shape[-1])


def _pooled(values: Tensor, inputs: Inputs) -> Tensor:
    """The mean over positions, of which padding is none."""
    mask = inputs.get("attention_mask") if isinstance(inputs, Mapping) else None
    if mask is None or mask.shape != values.shape[:2]:
        return values.mean(1, dtype=torch.float32)
    weights = mask.to(values.device, torch.float32)[..., None]
    return (weights * values).sum(1) / weights.sum(1).clamp(min=1)


class Layers:
    """The layers that are watched: a few from first to last, and the last of all."""

    def __init__(self, module: nn.Module, inputs: Inputs, seed: int) -> None:
        # An axis of rows grows from 1 to 3. Three rows that differ also expose a layer that only some reach.
        one, three = (_shapes(module, take(inputs, torch.arange(rows) % length(inputs))) for rows in (1, 3))
        sites = []
        for layer, shape in three.items():
            pairs = list(zip(one.get(layer, ()), shape, strict=False))
            if pairs.count((1, 3)) == 1 and len(shape) > 1:
                sites.append(_Site(layer, pairs.index((1, 3))))
        if not sites:
            raise ValueError("the module has no layer with weights that gives values for each row")
        places = sorted({(2 * depth + 1) * len(sites) // (2 * _DEPTHS) for depth in range(_DEPTHS)})
        self._depths = []
        for site in (sites[place] for place in places):
            width = site.arranged(torch.empty(three[site.layer], device="meta")).shape[-1]
            self._depths.append((site, Fold(width, _WIDTH, seed)))
        self._last = sites[-1]
        #: The last layer, if it is linear.
        self.head = self._last.layer if isinstance(self._last.layer, nn.Linear) else None

    @contextlib.contextmanager
    def watching(self) -> Iterator[Seen]:
        seen: Seen = {}
        layers = {self._last.layer, *(site.layer for site, _ in self._depths)}
        with _hooked(layers, lambda layer, taken, given: seen.update({layer: (taken, given)})):
            yield seen

    def summary(self, seen: Seen, inputs: Inputs) -> Tensor:
        """A short vector for each row, to measure distances between."""
        each = (fold(_pooled(site.arranged(seen[site.layer][1]), inputs)) for site, fold in self._depths)
        return torch.cat(list(each), 1)

    def last(self, seen: Seen, inputs: Inputs, outputs: Tensor) -> Tensor:
        """Row × feature: what the linear head reads to give `outputs`, or what another last layer gives."""
        taken, given = seen[self._last.layer]
        given = self._last.arranged(given)
        if self.head is None:
            return _pooled(given, inputs)
        taken = self._last.arranged(taken)
        if given.shape[1] > 1 and given.shape[2] == outputs.shape[1]:
            # A head that runs on every token, of which the module picks one, as GPT-2's does.
            misses, tokens = (given - outputs[:, None]).abs().amax(2).min(1)
            if not misses.any():
                return taken[torch.arange(len(taken)), tokens].float()
        return _pooled(taken, inputs)
