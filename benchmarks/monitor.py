"""The CPU time, over all threads, to monitor a million rows, beside NannyML's and Evidently's."""

import json
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from harness import ROOT, arguments, duration, print_headings, print_row

import igmc


def cpu_seconds(work: Callable[[igmc.Data], object], rows: igmc.Data) -> float:
    start = time.process_time()
    work(rows)
    return time.process_time() - start


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="a Python that has nannyml and evidently")
    parser.add_argument("--tables", nargs="+", default=["adult", "california"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    index = pd.read_csv(options.data / "suite/index.csv", index_col="name")
    print_headings("Table", "Predicting", "Monitoring", "Beyond predicting", "NannyML", "Evidently", "Ratio")
    for name in options.tables:
        train, test = (
            pd.read_csv(options.data / f"suite/{name}.{part}.csv.gz") for part in ("train", "test")
        )
        y = train.pop(index.target[name])
        batch = test[train.columns].sample(
            100_000 if options.quick else 1_000_000, replace=True, random_state=0
        )
        estimator = igmc.Classifier if index.task[name] == "classification" else igmc.Regressor
        # The work beyond predicting is the same for any learner, and is measured best beside a quick one.
        model = estimator(learners=["linear"]).fit(train, y)
        with tempfile.TemporaryDirectory() as folder:
            train.to_csv(Path(folder, "reference.csv"), index=False)
            batch.to_csv(Path(folder, "batches.csv"), index=False)
            rows = igmc.read(Path(folder, "batches.csv"))
            predicting, monitoring = (
                cpu_seconds(work, rows) for work in (model.predict_uncertainty, model.monitor)
            )
            words = [options.peers, ROOT / "benchmarks/monitor_peers.py", "seconds", folder]
            peers = json.loads(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout)
        ours = monitoring - predicting
        times = map(duration, [predicting, monitoring, ours, *peers.values()])
        print_row(name, *times, f"{min(peers.values()) / ours:.1f}x")
