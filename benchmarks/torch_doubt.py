"""`from_torch` on networks that igmc's engine cannot run: intervals away from the data, and foreign text."""

import argparse
import string
from collections.abc import Callable

import harness
import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

import igmc

Rows = tuple[Tensor, Tensor]


class Residual(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(inputs, 64), nn.Linear(64, 1)
        block = lambda: nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64))  # noqa: E731
        self.blocks = nn.ModuleList([block(), block()])

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        for block in self.blocks:
            x = x + block(x)
        return self.last(x)


def chain(inputs: int, between: Callable[[], list[nn.Module]]) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 64), *between(), nn.Linear(64, 64), *between(), nn.Linear(64, 1))


NETWORKS: dict[str, Callable[[int], nn.Module]] = {
    "SiLU": lambda inputs: chain(inputs, lambda: [nn.SiLU()]),
    "GELU and layer norm": lambda inputs: chain(inputs, lambda: [nn.LayerNorm(64), nn.GELU()]),
    "Residual": Residual,
}


def problem(seed: int) -> Callable[[int, float, float], Rows]:
    """A sum of random waves. It draws rows whose first input is from `low` to `high` in size."""
    torch.manual_seed(seed)
    width, noise = [1, 1, 2, 4, 1][seed % 5], [0.1, 0.3][seed % 2]
    slopes, phases, heights = (
        1.3 * torch.randn(width, 12) / width**0.5,
        7 * torch.rand(12),
        torch.randn(12, 1),
    )

    def rows(count: int, low: float, high: float) -> Rows:
        X = 4 * torch.rand(count, width) - 2
        X[:, 0] = (low + (high - low) * torch.rand(count)) * torch.randn(count).sign()
        return X, (X @ slopes + phases).cos() @ heights / 6**0.5 + noise * torch.randn(count, 1)

    return rows


def trained(module: nn.Module, data: Rows, steps: int = 600) -> nn.Module:
    optimiser = torch.optim.Adam(module.parameters(), 5e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for batch in torch.randint(len(data[0]), (steps, 128)):
        optimiser.zero_grad()
        nn.functional.mse_loss(module(data[0][batch]), data[1][batch]).backward()
        optimiser.step()
        schedule.step()
    return module


def coverage_and_score(model: igmc.TorchModel, data: Rows) -> tuple[float, float]:
    columns, y = model.predict_uncertainty(data[0]).columns(), data[1][:, 0].numpy()
    misses = np.maximum(0, np.maximum(columns["lower"] - y, y - columns["upper"]))
    return np.mean(misses == 0), np.mean(columns["upper"] - columns["lower"] + 40 * misses)


def gaps(options: argparse.Namespace) -> None:
    results: dict[tuple[str, str], list[list[tuple[float, float]]]] = {}
    for seed in range(3 if options.quick else 10):
        rows = problem(seed)
        training, validation = rows(600, 1, 3), rows(300, 1, 3)
        tests = rows(1000, 1, 3), rows(300, 0, 0.8), rows(300, 3.3, 6)
        for name, make in NETWORKS.items():
            module = trained(make(training[0].shape[1]), training)
            for layers in ["all"] if name == "SiLU" else ["gradients", "last"]:
                model = igmc.from_torch(module, training, validation, layers=layers)
                results.setdefault((name, layers), []).append(
                    [coverage_and_score(model, one) for one in tests]
                )
    harness.print_headings(
        "Network", "`layers`", "Inside", "In the gap", "Beyond", "Interval score over SiLU's"
    )
    for (name, layers), each in results.items():
        covered, scores = np.moveaxis(each, 2, 0)
        ratios = np.median(scores / np.array(results["SiLU", "all"])[..., 1], axis=0)
        cells = [f"{column.mean():.1%} ({column.min():.0%})" for column in covered.T]
        harness.print_row(name, layers, *cells, ", ".join(f"{ratio:.2f}" for ratio in ratios))


def text(options: argparse.Namespace) -> None:
    """DistilBERT, which is downloaded, on app reviews and on words of random letters."""
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    tokeniser = AutoTokenizer.from_pretrained(name)
    module = AutoModelForSequenceClassification.from_pretrained(name).to(options.device)
    reviews = pd.read_csv(options.data / "suite/app-reviews.test.csv.gz").dropna()[:300]
    rng, letters = np.random.default_rng(1), list(string.ascii_lowercase)
    word = lambda: "".join(rng.choice(letters, rng.integers(2, 9)))  # noqa: E731
    noise = [" ".join(word() for _ in range(rng.integers(3, 20))) for _ in range(50)]

    def tokens(texts: list[str]) -> dict[str, Tensor]:
        cut = tokeniser(texts, padding=True, truncation=True, max_length=32, return_tensors="pt")
        return {key: cut[key] for key in ("input_ids", "attention_mask")}

    texts, labels = reviews["reviewText"].tolist(), torch.tensor(reviews["Positive"].to_numpy())
    validation = tokens(texts[150:230]) | {"labels": labels[150:230]}
    model = igmc.from_torch(module, tokens(texts[:150]), validation, batch_size=32)
    usual, foreign = (model.predict_uncertainty(tokens(some)) for some in (texts[230:], noise))
    print(f"\nAUROC of novelty: {igmc.separation(usual['novelty'], foreign['novelty'])['auroc']:.3f}")


if __name__ == "__main__":
    parts = {"gaps": gaps, "text": text}
    parser = harness.arguments(__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--device", default="cpu", help="where DistilBERT runs")
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](options)
