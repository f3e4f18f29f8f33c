"""VI and MC dropout in PyTorch at its best, as peers for `bayes.py`.

Parameters are one flat tensor under fused Adam, the complexity cost has a hand-written gradient, images are
channels last and pooled before the ReLU, and at prediction the masks are folded into the weights, or the
dropped inputs' terms are subtracted as igmc does, whichever is faster.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from harness import best_seconds, read_idx
from torch import Tensor
from torch.nn import functional

RATE = 0.1
ROWS = 1024
torch.set_num_threads(1)


@dataclass
class Job:
    """Some rows, and the shapes of a network's weights: convolutions, then dense layers."""

    x: Tensor
    y: Tensor
    shapes: list[tuple[int, ...]]
    batch: int
    draws: int

    def start(self) -> Tensor:
        weights = [torch.randn(shape).ravel() * math.prod(shape[1:]) ** -0.5 / 2 for shape in self.shapes]
        return torch.cat(weights + [torch.zeros(shape[0]) for shape in self.shapes])

    def layers(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        parts = flat.split([math.prod(shape) for shape in self.shapes] + [shape[0] for shape in self.shapes])
        weights = [part.view(shape) for part, shape in zip(parts, self.shapes, strict=False)]
        return list(zip(weights, parts[len(weights) :], strict=True))

    def loss(self, flat: Tensor, step: int, rate: float) -> Tensor:
        first = step * self.batch % ROWS
        values, dense = trunk(self.x[first : first + self.batch], self.layers(flat))
        for index, (weights, bias) in enumerate(dense):
            values = values.relu() if index else values
            values = functional.linear(
                values * (torch.rand_like(values) > rate) if rate else values, weights, bias
            )
        truth = self.y[first : first + self.batch]
        if self.x.ndim == 4:
            return functional.cross_entropy(values, truth)
        mean, raw = values.unbind(1)
        scale = functional.softplus(raw) + 1e-3
        return (0.5 * ((mean - truth) / scale).square() + scale.log()).mean()


def trunk(values: Tensor, layers: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
    """The features before the first mask, and the layers that remain."""
    if values.ndim == 2:
        return functional.linear(values, *layers[0]).relu_(), layers[1:]
    for weights, bias in layers[:-1]:
        values = functional.conv2d(values, weights.permute(0, 3, 1, 2), bias, padding=1)
        values = functional.max_pool2d(values, 2).relu_()
    return values.permute(0, 2, 3, 1).flatten(1), layers[-1:]


def table(hidden: list[int]) -> Job:
    x = torch.randn(ROWS, 8)
    shapes: list[tuple[int, ...]] = [
        (outputs, inputs) for inputs, outputs in itertools.pairwise([8, *hidden, 2])
    ]
    return Job(x, x[:, 0].sin() + x[:, 1] * x[:, 2], shapes, batch=128, draws=128)


def mnist(folder: Path) -> Job:
    x = torch.tensor(read_idx(folder / "t10k-images-idx3-ubyte.gz")).view(-1, 28, 28, 1)[:ROWS].float()
    x = ((x - x.mean()) / x.std()).permute(0, 3, 1, 2)
    shapes: list[tuple[int, ...]] = [(16, 3, 3, 1), (16, 3, 3, 16), (10, 784)]
    labels = torch.tensor(read_idx(folder / "t10k-labels-idx1-ubyte.gz")).long()
    return Job(x, labels, shapes, batch=64, draws=32)


def vi_step(job: Job, steps: int) -> float:
    start = job.start()
    both = torch.stack([start, torch.full_like(start, math.log(0.01))])
    both.grad = torch.zeros_like(both)
    optimiser = torch.optim.Adam([both], lr=0.003, fused=True)

    def run() -> None:
        for step in range(steps):
            normal = torch.randn_like(start)
            offset = both[1].exp().mul_(normal)
            flat = (both[0] + offset).requires_grad_()
            (slope,) = torch.autograd.grad(job.loss(flat, step, 0.0), flat)
            torch.add(flat.detach(), slope, alpha=ROWS, out=both.grad[0])
            torch.mul(both.grad[0], offset, out=both.grad[1]).sub_(1)
            optimiser.step()

    return best_seconds(run) / steps


def dropout_step(job: Job, steps: int) -> float:
    flat = job.start().requires_grad_()
    optimiser = torch.optim.AdamW([flat], lr=0.003, fused=True)

    def run() -> None:
        for step in range(steps):
            (flat.grad,) = torch.autograd.grad(job.loss(flat, step, RATE), flat)
            optimiser.step()

    return best_seconds(run) / steps


def seconds_a_row(job: Job, predict: Callable[[Tensor], object]) -> float:
    """At the best size of batch."""
    sizes = (16, 64, 256, ROWS) if job.x.ndim == 2 else (32, 256)
    return (
        min(best_seconds(lambda size=size: [predict(x) for x in job.x.split(size)]) for size in sizes) / ROWS
    )


def summary(job: Job, values: Tensor, layers: list[tuple[Tensor, Tensor]]) -> list[Tensor]:
    """Takes draw × row × unit through the last layers, to the variances or the mutual information."""
    for weights, bias in layers:
        values = torch.baddbmm(bias, values.relu_(), weights)
    if job.x.ndim == 2:
        return [*torch.var_mean(values[..., 0], 0), functional.softplus(values[..., 1]).square().mean(0)]
    logs = values.log_softmax(-1)
    draws = logs.exp()
    return [draws, (draws * (logs - draws.mean(0).log())).sum(-1).mean(0)]


@torch.inference_mode()
def dropout_row(job: Job) -> float:
    """Seconds a row for every draw and their summary."""
    layers = job.layers(job.start())
    late = trunk(job.x[:1], layers)[1]
    masks = [torch.rand(job.draws, 1, weights.shape[1]) > RATE for weights, _ in late]
    masked = [
        ((weights * mask / (1 - RATE)).mT.contiguous(), bias)
        for (weights, bias), mask in zip(late, masks, strict=True)
    ]
    side_by_side, biases = masked[0][0].permute(1, 0, 2).flatten(1), masked[0][1].repeat(job.draws)

    def folded(x: Tensor) -> list[Tensor]:
        values = torch.addmm(biases, trunk(x, layers)[0], side_by_side)
        return summary(job, values.view(len(x), job.draws, -1).transpose(0, 1), masked[1:])

    # Each draw's dropped inputs, padded to one length by kept ones whose weights are zeroed.
    kept, scaled = masks[0][:, 0], late[0][0].T / (1 - RATE)
    dropped = kept.int().argsort()[:, : int((~kept).sum(1).max())].contiguous()
    lost = scaled[dropped] * ~kept.gather(1, dropped)[..., None]

    def subtracted(x: Tensor) -> list[Tensor]:
        features = trunk(x, layers)[0]
        inputs = features.T.contiguous().index_select(0, dropped.ravel()).view(*dropped.shape, -1).mT
        values = torch.baddbmm(torch.addmm(late[0][1], features, scaled), inputs, lost, alpha=-1)
        return summary(job, values, masked[1:])

    return min(seconds_a_row(job, folded), seconds_a_row(job, subtracted))
