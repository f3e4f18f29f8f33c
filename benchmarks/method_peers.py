"""Each method in PyTorch, for methods.py.

Members, pilots and draws are stacked into batched products over one flat tensor, under a fused optimiser.
It trains as many pilots as igmc does, with the same warm start, but has no search or calibration.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from laplace import Laplace
from torch import Tensor, nn
from torch.nn import functional

BATCH, WIDTH, RATE = 128, 50, 0.1
torch.set_num_threads(1)
torch.set_flush_denormal(True)


class Batches(list):
    """What laplace-torch needs of a loader, without a loader's cost for each row."""

    def __init__(self, x: Tensor, y: Tensor) -> None:
        super().__init__(zip(x.split(1024), y.split(1024), strict=True))
        self.dataset = x


class Peer:
    def __init__(self, method: str, members: int, classes: int, epochs: int) -> None:
        self.method, self.members, self.classes, self.epochs = method, members, classes, epochs
        self.linearised = method in ("igmc", "laplace")
        self.name = "laplace-torch, last layer" if self.linearised else "PyTorch"

    def layers(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Network × input × output weights, and their biases."""
        parts = flat.split(
            [size for inputs, outputs in self.sizes for size in (inputs * outputs, outputs)], 1
        )
        pairs = zip(self.sizes, parts[::2], parts[1::2], strict=True)
        return [(weights.view(-1, *size), bias[:, None]) for size, weights, bias in pairs]

    @staticmethod
    def outputs(layers: list[tuple[Tensor, Tensor]], x: Tensor, rate: float = 0.0) -> Tensor:
        (weights, bias), *rest = layers
        values = torch.baddbmm(bias, x.expand(len(bias), -1, -1), weights)
        for weights, bias in rest:
            values = values.relu_() * (torch.rand_like(values) > rate) if rate else values.relu_()
            values = torch.baddbmm(bias, values.expand(len(bias), -1, -1), weights)
        return values

    def loss(self, flat: Tensor, x: Tensor, y: Tensor) -> Tensor:
        values = self.outputs(self.layers(flat), x, RATE * (self.method == "dropout"))
        if self.classes:
            return functional.cross_entropy(values.flatten(0, 1), y.repeat(len(values)))
        scale = functional.softplus(values[..., 1]) + 1e-3
        return (0.5 * ((values[..., 0] - y) / scale).square() + scale.log()).mean()

    def fit(self, X: np.ndarray, targets: np.ndarray) -> None:
        self.centre, self.spread = torch.tensor(X.mean(0)).float(), torch.tensor(X.std(0)).float()
        x = self.standardised(X)
        y = torch.tensor(targets, dtype=torch.long if self.classes else torch.float32)
        self.sizes = list(itertools.pairwise([x.shape[1], WIDTH, WIDTH, self.classes or 2]))
        scales = torch.cat([torch.full(((wide + 1) * units,), wide**-0.5 / 2) for wide, units in self.sizes])
        pilots = 0 if self.method == "igmc" or len(x) >= 20_000 else 3 if self.method == "ensemble" else 4
        self.means = torch.randn(self.members * (1 + pilots), len(scales)) * scales
        self.logs = torch.full_like(self.means, -5.0)
        optimiser = torch.optim.Adam([self.means, self.logs], 0.003, fused=True)
        steps, warm, prior = self.epochs * math.ceil(len(x) / BATCH), 0, 1 / len(x)
        if self.method in ("vi", "sgld"):
            steps, warm = max(steps, 200), max(len(x) // 16, 1000)
        batches = (rows for _ in itertools.count() for rows in torch.randperm(len(x)).split(BATCH))
        for step, rows in zip(range(-warm, steps), batches, strict=False):
            stage = self.method if step >= 0 else "warm start"
            offset = self.logs.exp().mul_(torch.randn_like(self.logs)) if stage == "vi" else None
            flat = (self.means.detach() if offset is None else self.means + offset).requires_grad_()
            (self.means.grad,) = torch.autograd.grad(self.loss(flat, x[rows], y[rows]), flat)
            if offset is not None:
                self.logs.grad = self.means.grad.add_(flat.detach(), alpha=prior) * offset - prior
            optimiser.step()
            if stage == "sgld":
                self.means.add_(torch.randn_like(self.means), alpha=1e-3)
        if self.linearised:
            self.posteriors = [self.laplace(flat, x, y) for flat in self.means[: self.members]]

    def standardised(self, X: np.ndarray) -> Tensor:
        return torch.tensor(X, dtype=torch.float32).sub_(self.centre).div_(self.spread)

    def laplace(self, flat: Tensor, x: Tensor, y: Tensor) -> Any:
        modules: list[nn.Module] = []
        for weights, bias in self.layers(flat[None]):
            # Of a number's two outputs, only the mean is linearised.
            units = 1 if weights.shape[2] == 2 else weights.shape[2]
            linear = nn.Linear(weights.shape[1], units)
            linear.load_state_dict({"weight": weights[0].T[:units], "bias": bias[0, 0, :units]})
            modules += [linear, nn.ReLU()]
        likelihood = "classification" if self.classes else "regression"
        posterior = Laplace(nn.Sequential(*modules[:-1]), likelihood)
        posterior.fit(Batches(x, y if self.classes else y[:, None]))
        return posterior

    def predictor(self, X: np.ndarray) -> Callable[[], object]:
        """The means and both variances over as many networks as igmc draws, from the same NumPy rows."""
        affordable = 10_000_000 // self.means.shape[1]
        draws = {"dropout": 128, "vi": min(128, affordable), "sgld": min(192, affordable)}.get(
            self.method, self.members
        )
        layers = self.layers(
            self.means[torch.arange(draws) % self.members] + self.logs[0].exp() * torch.randn(draws, 1)
        )
        layers = [(weights.contiguous(), bias.contiguous()) for weights, bias in layers]
        if self.method == "dropout":
            # The masks are folded into the weights, and the first layer is shared.
            layers[0] = layers[0][0][:1], layers[0][1][:1]

        def moments(x: Tensor) -> object:
            if self.linearised:
                return [posterior(x) for posterior in self.posteriors]
            values = self.outputs(layers, x)
            if self.classes:
                return torch.var_mean(values.softmax(-1), 0, correction=0)
            return torch.var_mean(values[..., 0], 0, correction=0), functional.softplus(
                values[..., 1]
            ).square().mean(0)

        batch = max(4096 // draws, 64)
        return torch.no_grad()(lambda: [moments(part) for part in self.standardised(X).split(batch)])
