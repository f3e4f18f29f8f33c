"""Deferral, reasons, monitoring and updates give in Python what the command gives."""

import json

import numpy as np
import pandas as pd
import pytest

import igmc


def customers(seed, count):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=count), "plan": rng.choice(["a", "b"], count)})
    return X, pd.Series(np.where(rng.logistic(size=count) < 3 * X["x"], "yes", "no"), name="y")


@pytest.fixture
def model():
    return igmc.Classifier(net="linear").fit(*customers(0, 1500))


def test_the_command_agrees(model, command):
    X, y = customers(1, 400)
    X.loc[:199, "plan"] = "c"
    model.save("model.igmc")
    X.assign(y=y).to_csv("batch.csv", index=False)
    ours, theirs = model.monitor(X, y), json.loads(command("monitor", "model.igmc", "batch.csv", "--json"))
    assert ours["drifted"] and ours["columns"] == theirs["columns"] and ours["columns"][0]["name"] == "plan"
    assert ours["observed"] == pytest.approx(theirs["observed"]) and model.monitor(X)["observed"] is None
    command("predict", "model.igmc", "batch.csv", "--max-error", 0.08, "--why", "-o", "out.csv")
    table = pd.read_csv("out.csv", keep_default_na=False)
    assert model.decide(X, 0.08).tolist() == table["decision"].tolist() and table["decision"].nunique() == 2
    assert [bool(why) for why in model.why(X)] == [bool(why) for why in table["why"]]


def test_by_is_a_column_or_a_value_for_each_row(model):
    X, y = customers(1, 400)
    weeks = np.arange(400) // 200 + 1
    X.loc[200:, "x"] *= 100
    report = model.monitor_report(X, by=weeks)
    assert [batch["drifted"] for batch in report.summary["batches"]] == [False, True]
    assert report.summary["observed"] is None and "batches" in report.plots
    assert (
        model.evaluate(X, y, by="plan")["groups"] == model.evaluate(X, y, by=X["plan"].to_numpy())["groups"]
    )
    with pytest.raises(ValueError, match="400 rows"):
        model.monitor(X, by=weeks[:10])


def test_an_impossible_error_warns_and_defers_all(model):
    with pytest.warns(UserWarning, match="no threshold can promise"):
        assert set(model.decide(customers(1, 50)[0], 1e-4)) == {"defer"}
    with pytest.raises(ValueError, match="max_error"):
        model.decide(customers(1, 50)[0], 5)


def test_an_update_follows_noisier_labels(model):
    X, y = customers(1, 4000)
    y = y.where(np.random.default_rng(0).random(4000) > 0.4, "yes")
    assert model.evaluate(X, y)["coverage"] < 0.85
    assert model.update(X[:300], y[:300]) is model
    assert model.evaluate(X[300:], y[300:])["coverage"] == pytest.approx(0.95, abs=0.03)
