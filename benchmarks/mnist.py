"""The images, models and chains that paper.py and fidelity.py share. Slow results are kept on disk."""

import argparse
import io
from pathlib import Path

import numpy as np
import pandas as pd
from harness import ROOT, arguments, igmc, read_idx
from scipy import ndimage

# The first test image of each digit. The paper's 4, 7 and 9 are doubtful, so ours are the first that a
# network trained on 6,000 images gives less than even odds.
DIGITS = [3, 2, 1, 18, 33, 8, 11, 551, 61, 92]
ANGLES = range(0, 240, 30)
LETTERS = "stuvwxyz"
SMALL = 6000


def arguments_with_work(description: str | None) -> argparse.ArgumentParser:
    """The usual options, the work folder and the number of chains."""
    parser = arguments(description)
    parser.add_argument(
        "--work", type=Path, default=ROOT / "target" / "work", help="keeps models and chains between runs"
    )
    parser.add_argument("--chains", type=int, default=32, help="how many chains to run on 6,000 images")
    return parser


def table(*words: object) -> pd.DataFrame:
    """The CSV that the command prints."""
    return pd.read_csv(io.StringIO(igmc(*words)))


class Mnist:
    """MNIST and its outsiders under `data`."""

    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work
        work.mkdir(parents=True, exist_ok=True)

    def save(self, name: str, array: np.ndarray) -> Path:
        """Writes an array for the command to read."""
        np.save(self.work / f"{name}.npy", np.ascontiguousarray(array))
        return self.work / f"{name}.npy"

    def test_images(self) -> np.ndarray:
        return read_idx(self.data / "mnist" / "t10k-images-idx3-ubyte.gz")

    def letters(self) -> tuple[np.ndarray, np.ndarray]:
        """EMNIST letters, turned upright, and their places in the alphabet from 1."""
        folder = self.data / "emnist-letters"
        images, labels = (read_idx(min(folder.glob(f"*{part}-idx*.gz"))) for part in ("images", "labels"))
        return images.transpose(0, 2, 1), labels

    def training(self, rows: int) -> tuple[Path, Path]:
        """The first training images and their labels."""
        images = read_idx(self.data / "mnist" / "train-images-idx3-ubyte.gz")[:rows]
        labels = read_idx(self.data / "mnist" / "train-labels-idx1-ubyte.gz")[:rows]
        return self.save(f"images-{rows}", images), self.save(f"labels-{rows}", labels)

    def model(self, rows: int, seed: int = 0, members: int = 1) -> Path:
        """The paper's network, trained on the first `rows` images."""
        path = self.work / f"paper-{rows}-seed{seed}-members{members}.igmc"
        if not path.exists():
            images, labels = self.training(rows)
            settings = ["--preset", "paper", "--seed", seed, "--members", members]
            igmc("fit", images, "--labels", labels, *settings, "-o", path)
        return path

    def paper_images(self) -> np.ndarray:
        """Ten digits, the first 4 of the test set at eight angles, and eight letters."""
        test, (letters, labels) = self.test_images(), self.letters()
        turned = [ndimage.rotate(test[4], angle, reshape=False, order=1) for angle in ANGLES]
        firsts = [np.argmax(labels == ord(letter) - ord("a") + 1) for letter in LETTERS]
        return np.concatenate([test[DIGITS], turned, letters[firsts]])

    def chains(self, queries: np.ndarray, chains: int, depth: int) -> tuple[pd.DataFrame, np.ndarray]:
        """Algorithm 2 on the first 6,000 images: its columns, and query × chain × class frequencies."""
        name = f"chains-{len(queries)}x{chains}x{depth}"
        result, draws = self.work / f"{name}.csv", self.work / f"{name}-draws.csv"
        if not result.exists():
            images, labels = self.training(SMALL)
            inputs = [self.model(SMALL), self.save(name, queries), "--train", images, "--labels", labels]
            size = ["--chains", chains, "--depth", depth, "--together", "--checkpoint", self.work / name]
            igmc("retrain", *inputs, *size, "--per-class", "--draws", draws, "-o", result)
        frequencies = pd.read_csv(draws).filter(like="p_").to_numpy()
        return pd.read_csv(result), frequencies.reshape(len(queries), chains, -1)
