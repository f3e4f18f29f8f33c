"""What every benchmark shares: arguments, the built programs, timing and the table of ratios."""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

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


def print_header() -> None:
    """Starts a Markdown table of ratios."""
    print("| Job | igmc | Fastest peer | Peer's time | Ratio |\n|---|---|---|---|---|")


def print_ratio(job: str, ours: float, peers: dict[str, float]) -> None:
    """One row: our time beside that of the fastest peer."""
    peer, theirs = min(peers.items(), key=lambda item: item[1])
    print(f"| {job} | {duration(ours)} | {peer} | {duration(theirs)} | {theirs / ours:.1f}x |", flush=True)
