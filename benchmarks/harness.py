"""What every benchmark shares: arguments, the built programs, timing and the table of ratios."""

import argparse
import gzip
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release"


def arguments(description: str | None) -> argparse.ArgumentParser:
    """A parser with the options that every benchmark takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--quick", action="store_true", help="fewer repeats and smaller inputs")
    return parser


def output_of(program: Path, *words: object) -> str:
    """What a program prints on standard output; its errors go to ours."""
    return subprocess.run([program, *map(str, words)], check=True, stdout=subprocess.PIPE, text=True).stdout


def igmc(*words: object) -> str:
    """Runs the command, without progress or notes."""
    return output_of(BUILD / "igmc", *words, "--quiet")


def example(name: str, *words: object) -> Any:
    """Runs one of the Rust examples and parses the JSON that it prints."""
    return json.loads(output_of(BUILD / "examples" / name, *words))


def library(job: str, **fields: Any) -> Any:
    """Times one of the jobs of `bench_library.rs`. Arrays among the fields reach it as files."""
    with tempfile.TemporaryDirectory() as folder:
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                fields[name] = Path(folder, f"{name}.npy")
                np.save(fields[name], np.ascontiguousarray(value, np.float64))
        return example("bench_library", json.dumps({job: fields}, default=str))


def flags(**settings: object) -> list[str]:
    """Settings as the command takes them."""
    return [f"--{name}={value}" for name, value in settings.items()]


def read_idx(path: Path) -> np.ndarray:
    """A gzipped idx file of bytes."""
    raw = gzip.decompress(path.read_bytes())
    return np.frombuffer(raw, np.uint8, offset=4 + 4 * raw[3]).reshape(np.frombuffer(raw, ">u4", raw[3], 4))


def mnist_arguments(data: Path, part: str) -> list[object]:
    """The command's arguments for one part of MNIST."""
    folder = data / "mnist"
    return [folder / f"{part}-images-idx3-ubyte.gz", "--labels", folder / f"{part}-labels-idx1-ubyte.gz"]


def keep_to_one_core() -> None:
    """For this process and its children. Call it before PyTorch or JAX sizes its pool of threads."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def settled_seconds(work: Callable[[], object]) -> float:
    """The shortest of the runs that start within 0.2 s: many of a quick job, and one of a slow one."""
    end, best = time.perf_counter() + 0.2, best_seconds(work, 1)
    while time.perf_counter() < end:
        best = min(best, best_seconds(work, 1))
    return best


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs, which drops warm-up and compilation."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def duration(seconds: float) -> str:
    """A time with three significant figures, in the unit that suits it."""
    units = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)]
    unit, size = next((pair for pair in units if seconds >= 0.9995 * pair[1]), units[-1])
    return f"{seconds / size:.3g} {unit}"


def print_headings(*headings: str) -> None:
    """Starts a Markdown table, after a blank line."""
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")


def print_row(*cells: object) -> None:
    """One row of a Markdown table."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header() -> None:
    """Starts a Markdown table of ratios."""
    print("| Job | igmc | Fastest peer | Peer's time | Ratio |\n|---|---|---|---|---|")


def print_ratio(job: str, ours: float, peers: dict[str, float]) -> None:
    """One row: our time beside that of the fastest peer."""
    peer, theirs = min(peers.items(), key=lambda item: item[1])
    print(f"| {job} | {duration(ours)} | {peer} | {duration(theirs)} | {theirs / ours:.1f}x |", flush=True)


def print_matrix_header() -> None:
    """Starts a table with a column for each way to reach igmc."""
    print("| Job | Rust | Command | Python | Fastest peer | Peer's time | Ratio in Rust | In Python |")
    print("|---" * 8 + "|")


def print_matrix_row(
    job: str,
    rust: float | None,
    command: Sequence[object] | None,
    python: Callable[[], object],
    peers: Mapping[str, Callable[[], object]],
) -> None:
    """Times the command with these words, from start to exit, and here the package and its peers."""
    whole = None if command is None else settled_seconds(lambda: igmc(*command))
    ours = settled_seconds(python)
    theirs, peer = min((settled_seconds(work), name) for name, work in peers.items())
    times = [duration(seconds) if seconds else "" for seconds in (rust, whole, ours)]
    ratios = [f"{theirs / seconds:.1f}x" if seconds else "" for seconds in (rust, ours)]
    print_row(job, *times, peer, duration(theirs), *ratios)
