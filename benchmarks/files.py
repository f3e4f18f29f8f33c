"""Every reader beside its format's fastest library, and the time and memory of `predict` on long files."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import harness
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pyarrow.parquet
from harness import BUILD, duration, read_idx
from PIL import Image

import igmc

Reader = Callable[[Path], Any]
Case = tuple[str, Path, dict[str, Reader]]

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


#: Each format's writer, and its peers.
TABLES: dict[str, tuple[Callable[[pl.DataFrame, Path], object], dict[str, Reader]]] = {
    "csv": (
        pl.DataFrame.write_csv,
        {"pandas": pd.read_csv, "pyarrow": pyarrow.csv.read_csv, "Polars": pl.read_csv},
    ),
    "parquet": (
        pl.DataFrame.write_parquet,
        {"pyarrow": pyarrow.parquet.read_table, "Polars": pl.read_parquet},
    ),
    "xlsx": (pl.DataFrame.write_excel, {"Polars, fastexcel": pl.read_excel}),
    "npy": (lambda frame, path: np.save(path, frame.to_numpy(order="c")), {"NumPy": np.load}),
}


def tables(data: Path, folder: Path, scale: int) -> Iterator[Case]:
    random, concrete = (
        np.random.default_rng(0),
        pl.read_csv(data / "uci/concrete.csv", infer_schema_length=None),
    )
    for kind, (write, peers) in TABLES.items():
        # Writing a workbook is slow.
        rows = 1_000_000 // scale // (50 if kind == "xlsx" else 1)
        frames = {
            "short numbers": [concrete[:1], concrete, concrete.sample(rows, with_replacement=True, seed=0)],
            "full doubles": [pl.DataFrame(random.normal(size=(rows // 1000, 2000)))],
        }
        for content, frame in ((content, frame) for content, some in frames.items() for frame in some):
            write(frame, path := folder / f"table.{kind}")
            ours = np.stack(list(igmc.read(path).columns().values()), axis=1)
            np.testing.assert_allclose(ours, frame.to_numpy(), rtol=1e-14)
            yield f"{kind}, {frame.height:,} × {frame.width:,} {content}", path, peers


def pictures(decode: Callable[[Path], np.ndarray], folder: Path) -> np.ndarray:
    """Both libraries release the GIL, so each core takes its share of the files."""
    paths, cores = sorted(folder.iterdir()), os.cpu_count() or 1
    with ThreadPoolExecutor(cores) as pool:
        shares = pool.map(lambda share: [decode(path) for path in share], np.array_split(paths, cores))
        return np.stack([picture for share in shares for picture in share])


def with_opencv(path: Path, photograph: bool) -> np.ndarray:
    if not photograph:
        return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    return cv2.resize(
        cv2.imread(str(path), cv2.IMREAD_REDUCED_COLOR_8), (64, 48), interpolation=cv2.INTER_AREA
    )


def with_pillow(path: Path, photograph: bool) -> np.ndarray:
    with Image.open(path) as picture:
        if not photograph:
            return np.asarray(picture)
        picture.draft("RGB", (64, 48))
        return np.asarray(picture.resize((64, 48), Image.Resampling.BILINEAR))


def images(data: Path, folder: Path, scale: int) -> Iterator[Case]:
    for part, count in [("t10k", 10_000), ("train", 60_000)]:
        path = data / f"mnist/{part}-images-idx3-ubyte.gz"
        yield f"idx, gzipped, {count:,} digits", path, {"gzip and NumPy": read_idx}
    np.save(folder / "digits.npy", digits := read_idx(path))
    yield f"npy, {count:,} digits", folder / "digits.npy", {"NumPy": np.load}
    for kind, count in [("png", 100), ("png", 10_000 // scale), ("jpg", 200 // scale)]:
        (path := folder / f"{kind}{count}").mkdir()
        for number in range(count):
            # A photograph's stand-in has a sheet of 20 × 15 digits in each colour.
            sheets = (
                digits[number * 100 :][:900].reshape(3, 15, 20, 28, 28).transpose(1, 3, 2, 4, 0)
                if kind == "jpg"
                else None
            )
            picture = (
                Image.fromarray(digits[number])
                if sheets is None
                else Image.fromarray(sheets.reshape(420, 560, 3)).resize((1024, 768))
            )
            picture.save(path / f"{number:05}.{kind}")
        decoders = {"OpenCV": with_opencv, "Pillow": with_pillow}
        peers = {
            name: partial(pictures, partial(one, photograph=kind == "jpg")) for name, one in decoders.items()
        }
        yield f"{count:,} " + ("JPEGs of 1024×768, to 64×48" if kind == "jpg" else "PNG digits"), path, peers


def least_work(path: Path, model: Path) -> list[object]:
    """The command that reads all of a file and does little else."""
    data = igmc.read(path)
    names = list(data.columns())
    if names in ([], ["file"]):
        igmc.Classifier("map", net="linear", epochs=1).fit(data.images()[:10], np.arange(10) % 2).save(model)
        return ["predict", model, path, "-o", os.devnull]
    family = (
        ["--family=poisson", "--column", names[7]]
        if len(data) == 1
        else ["--family=normal", "--column", names[0]]
    )
    return ["estimate", path, *family, "--chains=100"]


def time_reading(data: Path, folder: Path, scale: int) -> None:
    harness.print_matrix_header()
    for cases in tables, images:
        for job, path, peers in cases(data, folder, scale):
            rust, command = (
                harness.library("read", path=path)["seconds"],
                least_work(path, folder / "model.igmc"),
            )
            others = {name: partial(read, path) for name, read in peers.items()}
            harness.print_matrix_row(job, rust, command, partial(igmc.read, path), others)


def time_streaming(data: Path, folder: Path, rows: int) -> None:
    """`predict` with the smallest model, so that reading and writing are most of the work."""
    source, model = data / "uci/concrete.csv", folder / "model.igmc"
    harness.igmc(
        "fit", source, "--target", "compressive_strength", "--net", "linear", "--members", 1, "-o", model
    )
    print("\n| Rows that `predict` streams | Time | Peak memory |\n|---|---|---|")
    for count in (rows // 10, rows):
        table = resampled(source, count, folder / "long.csv")
        command = [BUILD / "igmc", "predict", model, table, "--quiet", "-o", os.devnull]
        start = time.perf_counter()
        kibibytes = int(subprocess.check_output([sys.executable, "-S", "-c", PEAK_MEMORY, *command]))
        seconds = time.perf_counter() - start
        print(f"| {count:,} | {duration(seconds)} | {kibibytes * 1024 / 1e6:.0f} MB |", flush=True)


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--only", choices=["reading", "streaming"], help="run one of the two parts")
    options = parser.parse_args()
    scale = 10 if options.quick else 1
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.only != "streaming":
            time_reading(options.data, folder, scale)
        if options.only != "reading":
            time_streaming(options.data, folder, 10_000_000 // scale)


if __name__ == "__main__":
    main()
