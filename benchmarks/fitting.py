"""Whole fits and predictions through the command, against PyTorch, laplace-torch and NGBoost."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd
import torch
from harness import BUILD, arguments, best_seconds, igmc, mnist_arguments, print_header, print_ratio, read_idx
from laplace import Laplace
from ngboost import NGBRegressor
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from training import BATCH, torch_layers, torch_seconds

PAPER = "conv:16,pool,conv:16,pool"


def measured(*words: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of one run of the command."""
    start = time.perf_counter()
    # GNU time keeps this process's memory out of the count.
    command = ["/usr/bin/time", "--format", "%M", BUILD / "igmc", *map(str, words), "--quiet"]
    run = subprocess.run(command, check=True, capture_output=True, text=True)
    return time.perf_counter() - start, int(run.stderr.split()[-1]) / 1024


def paper(data: Path, model: Path, epochs: int) -> list[str]:
    """Our time is the whole command, with reading and curvature; PyTorch's is its steps alone."""
    pixels = read_idx(data / "mnist/train-images-idx3-ubyte.gz")
    images = ((torch.tensor(pixels, dtype=torch.float32) - 33.3) / 78.6).reshape(-1, 28, 28, 1)
    fit = ["fit", *mnist_arguments(data, "train"), "--preset", "paper", "--members", 1, "-o", model]
    one_epoch = measured(*fit, "--epochs", 1)[0]
    for threads in (1, 2):
        torch.set_num_threads(threads)
        steps = 300
        theirs = torch_seconds(images[: steps * BATCH], PAPER, 10, steps) * len(images) / (steps * BATCH)
        seconds, megabytes = measured(*fit, "--epochs", epochs, "--threads", threads)
        job = f"The paper's fit, {epochs} epochs, {'1 thread' if threads == 1 else '2 threads'}"
        print_ratio(job, seconds, {"PyTorch": theirs * epochs})

    network = nn.Sequential(*torch_layers(PAPER), nn.Flatten(), nn.Linear(784, 10))
    images = images[:2000].permute(0, 3, 1, 2)
    network(images[:1])
    peer = Laplace(network.eval(), "classification")
    peer.fit(DataLoader(TensorDataset(images, torch.arange(len(images)) % 10), BATCH))
    theirs = min(best_seconds(lambda size=size: peer(images[:size]), 2) / size for size in (16, 64, 256))
    ours = best_seconds(lambda: igmc("predict", model, mnist_arguments(data, "t10k")[0])) / 10_000
    print_ratio("Its prediction, per row", ours, {"laplace-torch, last layer": theirs})

    accuracy = json.loads(igmc("evaluate", model, *mnist_arguments(data, "t10k"), "--json"))["accuracy"]
    epoch = (seconds - one_epoch) / (epochs - 1)
    return [
        f"test accuracy {accuracy:.2%}",
        f"reading, curvature and writing add {seconds / (epochs * epoch) - 1:.0%} to training",
        f"peak memory {megabytes:.0f} MB",
        f"file {model.stat().st_size / 1e6:.1f} MB",
    ]


def table(path: Path, model: Path) -> None:
    frame = pd.read_csv(path)
    inputs, values = frame.to_numpy()[:, :-1], frame.to_numpy()[:, -1]
    ours = measured("fit", path, "--target", frame.columns[-1], "-o", model)[0]
    peer = NGBRegressor(verbose=False)
    print_ratio(
        f"Default fit, {path.stem}", ours, {"NGBoost": best_seconds(lambda: peer.fit(inputs, values), 1)}
    )
    many, rows = model.with_suffix(".csv"), frame.sample(50_000, replace=True, random_state=0)
    rows.to_csv(many, index=False)
    ours = measured("predict", model, many, "-o", model.with_suffix(".tsv"))[0]
    theirs = best_seconds(lambda: peer.pred_dist(rows.to_numpy()[:, :-1]), 1)
    print_ratio(f"Its prediction of 50,000 rows, {path.stem}", ours, {"NGBoost": theirs})


def main() -> None:
    options = arguments(__doc__).parse_args()
    torch.set_flush_denormal(True)
    print_header()
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.igmc")
        facts = paper(options.data, model, 5 if options.quick else 30)
        for name in ["concrete"] if options.quick else ["concrete", "naval"]:
            table(options.data / "uci" / f"{name}.csv", model)
    print(f"\nThe paper's fit: {'; '.join(facts)}.")


if __name__ == "__main__":
    main()
