"""Simulated problems whose true mean and noise are known."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

Signal = Callable[[np.ndarray], np.ndarray]
SIGNALS = ["none", "linear", "smooth", "rules"]
TASKS = ["numbers", "two classes", "five classes"]


def signal(kind: str, random: np.random.Generator) -> Signal:
    """A random function of the first five inputs, with a deviation of about 1."""
    weights, order, cuts = random.normal(size=5), random.permutation(5), random.uniform(-0.7, 0.7, 5)
    pace = random.uniform(0.8, 1.6)

    def function(x: np.ndarray) -> np.ndarray:
        a, b, c, d, e = x[:, order].T
        if kind == "linear":
            return x[:, :5] @ weights / np.linalg.norm(weights)
        if kind == "smooth":
            return 0.9 * np.sin(pace * a + cuts[0]) + 0.5 * b * np.tanh(c) + 0.3 * (d * d - 1) + 0.4 * e
        if kind == "rules":
            return (
                1.6 * ((a > cuts[0]) & (b > cuts[1]))
                - 1.2 * (c > cuts[2])
                + 0.8 * ((d > cuts[3]) ^ (e > cuts[4]))
            )
        return np.zeros(len(x))

    return function


@dataclass
class Problem:
    """Training rows with the target `y`, and test rows with their true expectations and noise."""

    kind: str
    task: str
    train: pd.DataFrame
    test: pd.DataFrame
    #: Row × output.
    expectations: np.ndarray
    #: Per row, summed over the outputs.
    noise: np.ndarray


def problem(kind: str, task: str, rows: int, seed: int, test_rows: int = 1500) -> Problem:
    random = np.random.default_rng(seed)
    columns, uneven, varying = random.choice([5, 10, 20, 50]), random.random() < 0.5, random.random() < 0.5
    count, strength = rows + test_rows, random.uniform(0.7, 2.5)
    x = random.normal(size=(count, columns)) if uneven else random.uniform(-1.73, 1.73, (count, columns))
    if uneven:
        x = 0.8 * x + 1.5 * (random.random((count, 1)) < 0.15) * random.choice([-1, 1], columns)
    scale = np.exp(0.4 * np.tanh(x[:, 0]) * varying)
    if task == "numbers":
        expectations, noise = strength * signal(kind, random)(x)[:, None], scale**2
        y = random.normal(expectations[:, 0], scale)
    else:
        logits = np.stack([signal(kind, random)(x) for _ in range(2 if task == "two classes" else 5)], axis=1)
        expectations = np.exp(strength * logits / scale[:, None])
        expectations /= expectations.sum(axis=1, keepdims=True)
        noise = 1 - (expectations**2).sum(axis=1)
        y = (random.random((count, 1)) > expectations.cumsum(axis=1)[:, :-1]).sum(axis=1)
    frame = pd.DataFrame(x.round(4)).add_prefix("v").assign(y=y)
    return Problem(kind, task, frame[:rows], frame[rows:], expectations[rows:], noise[rows:])


def problems(count: int, seed: int) -> Iterator[Problem]:
    """Every kind and task in turn, from 100 to 5,000 rows."""
    sizes = [100, 500, 2000, 250, 1000, 100, 500, 5000, 250]
    cases = itertools.cycle(itertools.product(sizes, SIGNALS, TASKS))
    for number, (rows, kind, task) in enumerate(itertools.islice(cases, count)):
        yield problem(kind, task, rows, 1000 * seed + number)
