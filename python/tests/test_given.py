"""`igmc fit --given`."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest


def fit(table, *words):
    """Its exit status and what it says."""
    table.to_csv("held.csv", index=False)
    line = [sys.executable, "-m", "igmc", "fit", "held.csv", "--target", "y", "-o", "m.igmc", *words]
    done = subprocess.run(line, capture_output=True, text=True)
    return done.returncode, done.stderr


def predicted(command, *words):
    return pd.read_csv(io.StringIO(command("predict", "m.igmc", "held.csv", *words)))


def drawn(names):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(len(names)), 1500)
    return np.array(names)[(rng.random((1500, 1)) > chances.cumsum(axis=1)).sum(axis=1)], chances


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        (["p_dog", "p_Cat", "p_eel"], []),
        (["dog", "cat", "eel"], []),
        (["a", "b", "c"], ["--classes", "dog,cat,eel"]),
    ],
)
def test_columns_are_matched_to_their_classes(command, columns, words):
    y, chances = drawn(["dog", "cat", "eel"])
    table = pd.DataFrame(chances.round(2), columns=columns).assign(y=y, x=np.arange(1500) % 7)
    assert fit(table, "--given", ",".join(columns), *words)[0] == 0
    result = predicted(command, "--per-class").rename(columns=str.lower)
    np.testing.assert_allclose(result[["p_dog", "p_cat", "p_eel"]], chances, atol=0.08)
    assert "epistemic_var" not in result and {"set", "novelty"} <= set(result)


@pytest.mark.parametrize(("name", "place", "noted"), [("score", 1, True), ("p_no", 0, False)])
def test_one_column_serves_two_classes_with_no_other_input(command, name, place, noted):
    y, chances = drawn(["no", "yes"])
    status, said = fit(pd.DataFrame({name: chances[:, place], "y": y}), "--given", name)
    assert status == 0 and ("probability of" in said) == noted
    np.testing.assert_allclose(
        predicted(command, "--positive", "yes")["probability"], chances[:, 1], atol=0.06
    )


def test_a_few_whole_values_are_numbers_if_one_column_predicts_them(command):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"guess": rng.uniform(3, 7, 400)})
    assert fit(table.assign(y=(table["guess"] + rng.normal(0, 0.5, 400)).round()), "--given", "guess")[0] == 0
    np.testing.assert_allclose(predicted(command)["prediction"], table["guess"], rtol=1e-5)


@pytest.mark.parametrize(
    ("change", "words", "message"),
    [
        (lambda table: table, ["a,b"], "a column for each class"),
        (lambda table: table, ["a,y"], "both the target"),
        (lambda table: table, ["a,b,c", "--method", "vi"], "do not apply"),
        (lambda table: table, ["a,b,c", "--classes", "x,y,z"], "that the model lacks"),
        (lambda table: table.assign(b=-table["b"]), ["a,b,c"], "from 0 to 1"),
        (lambda table: table.assign(b=table["b"] / 2), ["a,b,c"], "sum to"),
        (lambda table: table.assign(b=table["b"].where(table.index != 3)), ["a,b,c"], "missing"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(change, words, message):
    y, chances = drawn(list("abc"))
    status, said = fit(change(pd.DataFrame(chances, columns=list("abc")).assign(y=y)), "--given", *words)
    assert status != 0 and message in said, said
