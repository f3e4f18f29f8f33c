"""Reading a numeric CSV beside pandas, and the time and memory of `predict` as its input grows."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from harness import BUILD, arguments, best_seconds, duration, example, igmc, print_header, print_ratio

# Linux counts a parent's memory in its child's peak, so a small process stands between them.
PEAK_MEMORY = (
    "import os, subprocess, sys; _, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0);"
    "print(usage.ru_maxrss); sys.exit(status != 0)"
)


def resampled(source: Path, rows: int, path: Path) -> Path:
    """Writes rows of `source` in a random order, since a processor learns a short cycle of them by heart."""
    header, *lines = source.read_bytes().splitlines(keepends=True)
    length = min(rows, 100_000)
    block = b"".join(lines[index] for index in np.random.default_rng(0).integers(len(lines), size=length))
    with path.open("wb") as file:
        file.writelines([header] + [block] * (rows // length))
    return path


def time_reading(job: str, path: Path, repeats: int) -> None:
    threads = os.cpu_count() or 1
    pa.set_cpu_count(threads)
    peers: dict[str, Callable[[], object]] = {
        "pandas.read_csv": partial(pd.read_csv, path),
        "pandas.read_csv, dtype given": partial(pd.read_csv, path, dtype=np.float64, na_filter=False),
    }
    threaded: dict[str, Callable[[], object]] = {
        "pandas.read_csv, pyarrow engine": partial(pd.read_csv, path, engine="pyarrow"),
        "polars.read_csv": partial(pl.read_csv, path, infer_schema_length=2000),
    }
    one, every = (example("bench_files", path, count, repeats) for count in (1, threads))
    np.testing.assert_allclose(every["sum"], pd.read_csv(path, engine="pyarrow").to_numpy().sum(), rtol=1e-9)
    times = {name: best_seconds(read, repeats) for name, read in peers.items()}
    print_ratio(f"{job}, 1 thread", one["seconds"], times)
    for name, read in threaded.items():
        print_ratio(f"{job}, {threads} threads", every["seconds"], {name: best_seconds(read, repeats)})


def time_streaming(data: Path, folder: Path, rows: int) -> None:
    """`predict` with the smallest model, so that reading and writing are most of the work."""
    source, model = data / "uci/concrete.csv", folder / "model.igmc"
    igmc("fit", source, "--target", "compressive_strength", "--net", "linear", "--members", 1, "-o", model)
    print("\n| Rows that `predict` streams | Time | Peak memory |\n|---|---|---|")
    for count in (rows // 10, rows):
        table = resampled(source, count, folder / "long.csv")
        command = [BUILD / "igmc", "predict", model, table, "--quiet", "-o", os.devnull]
        start = time.perf_counter()
        kibibytes = int(subprocess.check_output([sys.executable, "-S", "-c", PEAK_MEMORY, *command]))
        seconds = time.perf_counter() - start
        print(f"| {count:,} | {duration(seconds)} | {kibibytes * 1024 / 1e6:.0f} MB |", flush=True)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["reading", "streaming"], help="run one of the two parts")
    options = parser.parse_args()
    scale, repeats = (10, 2) if options.quick else (1, 3)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.only != "streaming":
            print_header()
            rows = 1_000_000 // scale
            short = resampled(options.data / "uci/concrete.csv", rows, folder / "short.csv")
            time_reading(f"Read {rows:,} × 9 short numbers", short, repeats)
            rows = 50_000 // scale
            pl.DataFrame(np.random.default_rng(0).normal(size=(rows, 50))).write_csv(folder / "full.csv")
            time_reading(f"Read {rows:,} × 50 full doubles", folder / "full.csv", repeats)
        if options.only != "reading":
            time_streaming(options.data, folder, 10_000_000 // scale)


if __name__ == "__main__":
    main()
