"""NannyML and Evidently, for monitor.py and monitor_quality.py.

They pin older libraries than the other peers, so this runs in an environment of its own:
`pip install nannyml evidently "pandas<3"`. It prints JSON.
"""

import json
import os
import sys
import time
import warnings
from pathlib import Path

# Otherwise NannyML asks the cloud's metadata service where it runs, and reports each call to its makers.
os.environ["NML_DISABLE_USAGE_LOGGING"] = os.environ["DO_NOT_TRACK"] = "1"
warnings.simplefilter("ignore")

import nannyml  # noqa: E402
import pandas as pd  # noqa: E402


def estimate(reference: pd.DataFrame, batches: pd.DataFrame, rows: int) -> list[float]:
    """The error rate by CBPE, or the RMSE by DLE, of each batch."""
    common = {"y_true": "truth", "y_pred": "prediction", "chunk_size": rows}
    chances = {int(name[1:]): name for name in reference if name[0] == "p" and name[1:].isdigit()}
    if chances:
        kind, chances = ("binary", "p1") if len(chances) == 2 else ("multiclass", chances)
        metric = "accuracy"
        tool = nannyml.CBPE(
            y_pred_proba=chances, metrics=[metric], problem_type=f"classification_{kind}", **common
        )
    else:
        metric, inputs = "rmse", [name for name in reference if name[0] == "x"]
        tool = nannyml.DLE(
            feature_column_names=inputs, metrics=[metric], hyperparameters={"verbose": -1}, **common
        )
    values = tool.fit(reference).estimate(batches).filter(period="analysis").to_df()[metric, "value"]
    return (1 - values if chances else values).tolist()


def seconds(reference: pd.DataFrame, batch: pd.DataFrame) -> dict[str, float]:
    """CPU time of each tool's default test of each column, in memory. NannyML's fit is not timed."""
    from evidently import Report
    from evidently.presets import DataDriftPreset

    tool = nannyml.UnivariateDriftCalculator(column_names=list(batch), chunk_number=1).fit(reference)
    jobs = {
        "NannyML": lambda: tool.calculate(batch),
        "Evidently": lambda: Report([DataDriftPreset()]).run(current_data=batch, reference_data=reference),
    }
    times = {}
    for name, job in jobs.items():
        start = time.process_time()
        job()
        times[name] = time.process_time() - start
    return times


if __name__ == "__main__":
    job, folder = sys.argv[1], Path(sys.argv[2])
    tables = [pd.read_csv(folder / name) for name in ("reference.csv", "batches.csv")]
    print(json.dumps(estimate(*tables, int(sys.argv[3])) if job == "estimate" else seconds(*tables)))
