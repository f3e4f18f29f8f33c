"""A module that stays in PyTorch: what it says of each row, and how far new data would move that."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from .. import _convert, _lib
from .._convert import Floats
from .features import Layers
from .gradients import Gradients, HeadGradients, margins
from .layers import Network, engine_rows
from .outputs import Outputs, Reading, run
from .running import Inputs, evaluating, length, moved, take
from .whole import agrees

#: Wider rows are signals or flat images, whose single values say little.
_WIDEST_TABLE = 256
#: Half precision misses by up to this share of the logits' spread.
_HEAD_TOLERANCE = 2e-2


def is_table(inputs: Inputs) -> bool:
    if not isinstance(inputs, Tensor) or inputs.ndim != 2:
        return False
    return inputs.is_floating_point() and inputs.shape[1] <= _WIDEST_TABLE


@dataclass
class Said:
    """What a module says of some rows."""

    #: Where each row lies: a table's own inputs, or else a summary of what the layers compute.
    places: Floats
    #: Class probabilities, or means.
    outputs: Floats
    variances: Floats | None
    #: What the response is measured on: a linear classifier's features, or the library's tangents.
    tangents: Any


def _doubles(values: Tensor) -> Floats:
    return values.detach().cpu().double().numpy()


class Live:
    """With `deep`, every weight responds to new data; otherwise only those of the last layer do."""

    def __init__(
        self,
        module: nn.Module,
        inputs: Inputs,
        reading: Reading,
        regression: bool,
        deep: bool,
        seed: int,
        threads: int | None,
    ) -> None:
        self._module, self._reading, self._seed = module, reading, seed
        self.regression, self.threads, self.layers = regression, threads, "gradients" if deep else "last"
        self._width = inputs.shape[1] if isinstance(inputs, Tensor) and is_table(inputs) else None
        self._gradients = Gradients(module, seed) if deep else None
        self._head_gradients = HeadGradients(seed)
        #: A classifier's last layer, which the engine measures class by class.
        self._head: Network | None = None
        self._response: _lib.Response | _lib.Model
        with evaluating(module):
            self._layers = None if deep and self._width else Layers(module, inputs, seed)
            # A few rows are enough to tell whether the head gives the outputs.
            outputs, _, features = self._forward(take(inputs, slice(4)))
            if features is not None and self._layers and (head := self._layers.head) and not regression:
                logits = head(features.to(head.weight)).float()
                if agrees(outputs["first"].float(), logits, True, _HEAD_TOLERANCE):
                    self._head = Network()
                    self._head.add_linear(head)
                    if head.out_features == 1:
                        self._head.pad_one_logit()

    def _forward(self, inputs: Inputs) -> tuple[Outputs, Tensor, Tensor | None]:
        """The outputs, the rows' places, and the last layer's features unless gradients take their place."""
        if self._width and not (isinstance(inputs, Tensor) and inputs.shape[1:] == (self._width,)):
            given = tuple(inputs.shape) if isinstance(inputs, Tensor) else "a dict"
            raise ValueError(f"the model takes a batch of rows shaped (n, {self._width}), not {given}")
        places: Any = inputs
        if self._layers is None:
            return run(self._module, moved(self._module, inputs)), places, None
        with self._layers.watching() as seen:
            outputs = run(self._module, moved(self._module, inputs))
        if len(outputs["first"]) != length(inputs):
            raise ValueError(
                "the model takes a batch of rows, and must give outputs for each; pass row[None]"
            )
        places = places if self._width else self._layers.summary(seen, inputs)
        return outputs, places, None if self._gradients else self._layers.last(seen, inputs, outputs["first"])

    def _values(self, outputs: Outputs) -> Tensor:
        return outputs["first"] if self.regression else self._reading.logits(outputs)

    def _followed(self, values: Tensor) -> Tensor:
        return values if self.regression else margins(values)

    def say(self, inputs: Inputs) -> Said:
        with evaluating(self._module):
            outputs, places, features = self._forward(inputs)
            values, own = self._values(outputs), self._reading.variances(outputs)
            if not (values.isfinite().all() and places.isfinite().all()):
                raise ValueError("the module's inputs or outputs are not finite at some rows")
            followed, variances = self._followed(values), None if own is None else _doubles(own)
            if self._gradients:
                sketch = self._gradients(
                    inputs, lambda one: self._followed(self._values(one)), followed.shape[1]
                )
            elif not self._head:
                assert features is not None
                sketch = self._head_gradients(values, self._followed, F.pad(features, (0, 1), value=1))
        tangents = engine_rows(features) if self._head else (_doubles(followed), variances, sketch.numpy())
        said = values if self.regression else values.double().softmax(1)
        return Said(_doubles(places), _doubles(said), variances, tangents)

    def measure(self, training: Iterable[Said], held_out: tuple[Floats, Floats] | None) -> None:
        """Measures the curvature. A regressor gives its held-out means and their truth, for its noise."""
        tangents = (said.tangents for said in training)
        if self._head is None:
            self._response = _lib.Response.measure(tangents, held_out, self.threads)
            return
        names = [str(place) for place in range(self._head.blocks[0].shape[1])]
        described = json.dumps(self._head.layers), self._head.parameters(), names
        rows, chosen = np.concatenate(list(tangents)), _convert.settings(seed=self._seed)
        self._response = _lib.Model.imported(*described, rows, None, chosen, self.threads)

    def rows_of(self, said: Said) -> Floats:
        """Each row's place, outputs, variances, epistemic part and strangeness, as the library takes them."""
        doubt: tuple[Floats, Floats]
        if isinstance(self._response, _lib.Response):
            doubt = self._response.doubt(said.tangents, self.threads)
        else:
            doubt = _lib.raw_doubt(self._response, said.tangents, self.threads)
        variances = [] if said.variances is None else [said.variances]
        return np.column_stack([said.places, said.outputs, *variances, *doubt])

    def rows(self, inputs: Inputs) -> Floats:
        return self.rows_of(self.say(inputs))
