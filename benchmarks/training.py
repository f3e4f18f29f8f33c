"""Training steps at batch 64 under SGD with momentum, against PyTorch at its best."""

import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from harness import arguments, best_seconds, duration, example, print_header, print_ratio
from torch import nn

BATCH = 64
# These hold igmc, PyTorch's own kernels, oneDNN and MKL to AVX2. Each is read once, as a process starts.
AVX2 = {
    "IGMC_SIMD": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
# Name, (height, width, channels), hidden layers, classes, steps.
JOBS = [
    ("The paper's network", (28, 28, 1), "conv:16,pool,conv:16,pool", 10, 100),
    ("3×32×32, 32 and 64 channels", (32, 32, 3), "conv:32,pool,conv:64,pool", 10, 15),
    ("Dense 784-256-256-10", (1, 1, 784), "dense:256,dense:256", 10, 100),
    ("5×5 kernels, 20 and 50 channels, 100 classes", (28, 28, 1), "conv:20:5,pool,conv:50:5,pool", 100, 10),
    ("Dense 2000-70-33-3", (1, 1, 2000), "dense:70,dense:33", 3, 100),
]


def torch_layers(hidden: str) -> Iterator[nn.Module]:
    """Each pool comes before its ReLU, which is the same function for a quarter of the work."""
    for word in hidden.split(","):
        name, *sizes = word.split(":")
        if name == "conv":
            kernel = int(sizes[1]) if sizes[1:] else 3
            yield nn.LazyConv2d(int(sizes[0]), kernel, padding=kernel // 2)
        else:
            yield nn.MaxPool2d(2) if name == "pool" else nn.LazyLinear(int(sizes[0]))
            yield nn.ReLU(inplace=True)


def torch_seconds(inputs: torch.Tensor, hidden: str, classes: int, steps: int) -> float:
    """The time of some steps on batches that are already in memory, with channels last."""
    model = nn.Sequential(*torch_layers(hidden), nn.Flatten(), nn.LazyLinear(classes))
    if hidden.startswith("conv"):
        inputs = inputs.permute(0, 3, 1, 2).contiguous(memory_format=torch.channels_last)
    else:
        inputs = inputs.flatten(1)
    model(inputs[:1])
    model = model.to(memory_format=torch.channels_last)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.002, momentum=0.9, fused=True)
    labels = torch.arange(len(inputs)) % classes
    batches = itertools.cycle(zip(inputs.split(BATCH), labels.split(BATCH), strict=True))

    def train() -> None:
        for batch, truth in itertools.islice(batches, steps):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(batch), truth).backward()
            optimiser.step()

    return best_seconds(train)


def print_shares(results: dict[str, Any]) -> None:
    """Each kernel's rate as a share of the core's peak, with and without the arithmetic that it skips."""
    peak = max(result["peak"] for result in results.values())
    print(f"\nOne core's peak is {peak / 1e9:.0f} GFLOP/s.\n")
    print("| Network | Kernel | Time a row | Share of peak | With skipped work |\n|---|---|---|---|---|")
    for name, result in results.items():
        whole = {key: sum(kernel[key] for kernel in result["kernels"]) for key in ("needed", "plain")}
        for kernel in [
            {"name": "The whole step", "seconds": result["seconds"] / BATCH, **whole},
            *result["kernels"],
        ]:
            needed, plain = (kernel[key] / kernel["seconds"] / peak for key in ("needed", "plain"))
            print(
                f"| {name} | {kernel['name']} | {duration(kernel['seconds'])} | {needed:.0%} | {plain:.0%} |"
            )
            name = ""


def main() -> None:
    options = arguments(__doc__).parse_args()
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    print_header()
    results = {}
    for name, shape, hidden, classes, steps in JOBS[:3] if options.quick else JOBS:
        inputs = torch.randn(50 * BATCH, *shape)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "rows")
            inputs.numpy().tofile(path)
            for threads in sorted({1, min(2, os.cpu_count() or 1)}):
                torch.set_num_threads(threads)
                ours = example("bench_training", *shape, hidden, classes, threads, steps, path)
                theirs = torch_seconds(inputs, hidden, classes, steps)
                job = f"{name}: a step on {threads} thread{'s' * (threads > 1)} ({ours['simd']})"
                print_ratio(job, ours["seconds"], {"PyTorch": theirs / steps})
                results.setdefault(name, ours)
    level, paper = ours["simd"], JOBS[0][0]
    print_shares({paper: results[paper]} if "IGMC_SIMD" in os.environ else results)
    if level == "avx512" and not options.quick:
        print("\nWith both sides held to AVX2:\n", flush=True)
        subprocess.run([sys.executable, *sys.argv], env=os.environ | AVX2, check=True)


if __name__ == "__main__":
    main()
