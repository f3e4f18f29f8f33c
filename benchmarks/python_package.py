"""The Python package: the cost of the bindings, and `from_torch` on MNIST and on a ResNet-18."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import harness
import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

import igmc


def bindings(options: argparse.Namespace) -> None:
    """The columns of a default table model, from a NumPy array and from Rust."""
    table = np.loadtxt(options.data / "uci/concrete.csv", delimiter=",", skiprows=1)
    X, model = np.ascontiguousarray(table[:, :-1]), igmc.Regressor().fit(table[:, :-1], table[:, -1])
    rows = 10_000
    many, one = X[np.arange(rows) % len(X)], X[:1]
    print("| Job | Python | Rust |\n|---|---|---|")
    for job, asked in [("One row", one), (f"{rows:,} rows", many)]:
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model.igmc"))
            theirs = harness.library("predict", model=path, rows=asked, columns=True)["seconds"]
        ours = harness.settled_seconds(lambda asked=asked: model.predict_uncertainty(asked).columns())
        print(f"| {job} | {harness.duration(ours)} | {harness.duration(theirs)} |")


def images(path: Path) -> Tensor:
    return (torch.tensor(harness.read_idx(path)).reshape(-1, 1, 28, 28) / 255 - 0.1307) / 0.3081


def labelled(options: argparse.Namespace, part: str) -> tuple[Tensor, Tensor]:
    folder = options.data / "mnist"
    labels = torch.tensor(harness.read_idx(folder / f"{part}-labels-idx1-ubyte.gz")).long()
    return images(folder / f"{part}-images-idx3-ubyte.gz"), labels


def trained(data: tuple[Tensor, Tensor], epochs: int, seed: int) -> nn.Module:
    """The paper's network, trained in plain PyTorch with Adam's defaults."""
    torch.manual_seed(seed)
    block = lambda inputs: [nn.Conv2d(inputs, 16, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()]  # noqa: E731
    module = nn.Sequential(*block(1), *block(16), nn.Flatten(), nn.Linear(784, 10))
    optimiser = torch.optim.Adam(module.to(memory_format=torch.channels_last).parameters())
    for _ in range(epochs):
        for batch in torch.randperm(len(data[1])).split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(module(data[0][batch]), data[1][batch]).backward()
            optimiser.step()
    return module


def letters(options: argparse.Namespace) -> None:
    """How well an imported network tells EMNIST's letters from MNIST's test digits."""
    train, test = labelled(options, "train"), labelled(options, "t10k")
    outsiders = images(options.data / "emnist-letters/train-sample-images-idx3-ubyte.gz").transpose(2, 3)
    module = trained(train, 1 if options.quick else 5, options.seed)
    with torch.no_grad():
        own = torch.cat([module(batch) for batch in test[0].split(500)]).argmax(1).numpy()
    print("\n| Layers | Accuracy | Changed classes | AUROC | AUROC of the entropy |\n|---|---|---|---|---|")
    for layers in ("all", "last"):
        model = igmc.from_torch(module, train, layers=layers)
        digits, strangers = model.predict_uncertainty(test), model.predict_uncertainty(outsiders)
        ours = igmc.separation(digits.strangeness, strangers.strangeness)["auroc"]
        plain = igmc.separation(digits["entropy"], strangers["entropy"])["auroc"]
        accuracy, changed = digits.metrics(test[1])["accuracy"], np.sum(digits["prediction"] != own)
        print(f"| {layers} | {accuracy:.4f} | {changed} | {ours:.3f} | {plain:.3f} |", flush=True)


def laplace(options: argparse.Namespace) -> None:
    """The time to predict, which for neither side depends on how many rows it was fitted on."""
    from laplace import Laplace

    digits, labels = labelled(options, "t10k")
    train, some = (digits[:2000], labels[:2000]), digits[-500:]
    module = trained(train, 3, options.seed)
    # It can only be fitted with channels first, but predicts faster with them last.
    peer = Laplace(module.to(memory_format=torch.contiguous_format), "classification")
    peer.fit(DataLoader(TensorDataset(*train), batch_size=250))
    module.to(memory_format=torch.channels_last)
    peers = {}
    for size in (10, 50, 250):
        with torch.no_grad():
            seconds = harness.best_seconds(lambda size=size: [peer(batch) for batch in some.split(size)], 2)
        peers[f"laplace-torch, batches of {size}"] = seconds
    print()
    harness.print_header()
    for layers in ("all", "last"):
        model = igmc.from_torch(module, train, layers=layers)
        ours = harness.best_seconds(lambda model=model: model.predict_uncertainty(some).columns())
        harness.print_ratio(f'500 digits, `layers="{layers}"`', ours, peers)


def resnet(options: argparse.Namespace) -> None:
    """timm's ResNet-18, which is downloaded. MNIST's digits, enlarged, stand in for its training images."""
    import timm

    module = timm.create_model("resnet18.a1_in1k", pretrained=True).eval().to(options.device)
    digits = images(options.data / "mnist/t10k-images-idx3-ubyte.gz")[: 64 if options.quick else 256]
    pictures = nn.functional.interpolate(digits, size=224, mode="bilinear").expand(-1, 3, -1, -1)
    start = time.perf_counter()
    model = igmc.from_torch(module, pictures, batch_size=16)
    seconds = time.perf_counter() - start
    print(f"\nResNet-18: from_torch on {len(pictures)} images took {harness.duration(seconds)}")

    def forward() -> Tensor:
        with torch.no_grad():
            return torch.cat([module(batch.to(options.device)).cpu() for batch in pictures[:64].split(16)])

    def ours() -> dict[str, np.ndarray]:
        return model.predict_uncertainty(pictures[:64]).columns()

    assert ours()["prediction"].tolist() == forward().argmax(1).tolist()
    plain, whole = np.min(
        [[harness.best_seconds(work, 1) for work in (forward, ours)] for _ in range(3)], axis=0
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"64 images: forward {harness.duration(plain)}, with IGMC {harness.duration(whole)}")
    print(f"Overhead: {whole / plain - 1:+.0%}")
    print(f"Peak memory of the process: {peak:.2f} GB")


if __name__ == "__main__":
    # The ResNet goes first, so that the peak memory is its own.
    parts = {"resnet": resnet, "bindings": bindings, "laplace": laplace, "letters": letters}
    parser = harness.arguments(__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--device", default="cpu", help="where the ResNet runs")
    parser.add_argument("--seed", type=int, default=0, help="of the MNIST network")
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](options)
