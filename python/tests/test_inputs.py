"""What scikit-learn's users pass, and what they must be told."""

import json
import os

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from test_estimators import SMALL, matrix

import igmc


def fitted(X, y, *, settings=(), **roles):
    return igmc.Regressor(**SMALL, **dict(settings)).fit(X, y, **roles)


def test_columns_with_names_are_matched_by_name():
    X, y = matrix()
    numbered, named = pd.DataFrame(X), pa.table(dict(zip("abc", X.T, strict=True)))
    expected = fitted(X, y).predict(X)
    np.testing.assert_array_equal(fitted(numbered[[2, 1, 0]], y).predict(numbered), expected)
    np.testing.assert_array_equal(fitted(numbered, y).predict(numbered[[2, 0, 1]]), expected)
    np.testing.assert_array_equal(
        fitted(numbered[[2, 0]], y).predict(numbered), fitted(X[:, [2, 0]], y).predict(X[:, [2, 0]])
    )
    model, turned = fitted(named, y), named.select(["c", "a", "b"])
    records = turned.to_pandas().to_records(index=False)
    for form in (turned, turned.to_batches()[0], turned.to_pydict(), turned.to_pylist(), records, numbered):
        np.testing.assert_array_equal(model.predict(form), expected)
    np.testing.assert_array_equal(model.predict(turned.to_pylist()[3]), expected[3:4])


@pytest.mark.parametrize("form", [np.array, list, lambda codes: pd.Series(codes, dtype="UInt64"), pl.Series])
def test_long_whole_numbers_stay_apart(form):
    X, y = matrix()
    codes = [2**60 + row % 3 for row in range(120)]
    short = [code - 2**60 for code in codes]
    assert fitted(X, y, groups=form(codes)).facts_ == fitted(X, y, groups=short).facts_
    classifier = igmc.Classifier(net="linear").fit({"code": form(codes)}, form(codes))
    assert classifier.predict({"code": form(codes)}).tolist() == codes
    assert classifier.predict_uncertainty({"code": codes}).metrics(form(codes))["accuracy"] == 1


def test_labels_that_are_equal_are_one_class():
    X = np.random.default_rng(0).normal(0, 1.2, (300, 1))
    y = np.round(X[:, 0] / 2).clip(-1, 1)
    assert len(set(map(str, y))) == 4
    for labels in (y, y.astype(object)):
        model = igmc.Classifier(net="linear").fit(X, labels)
        assert model.classes_.tolist() == [-1, 0, 1] and model.score(X, y) > 0.9
    words = np.where(y > 0, "Up", "Down")
    prediction = igmc.Classifier(net="linear").fit(X, words).predict_uncertainty(X)
    assert prediction.metrics(np.char.lower(words)) == prediction.metrics(words)


def test_evaluate_takes_groups_as_the_command_does(command):
    X, y = matrix(240)
    frame = pd.DataFrame(X, columns=list("abc")).assign(shop=np.arange(240) // 10, y=y)
    frame["y"] += 5 * np.sin(frame["shop"])
    train, test, inputs = frame[:120], frame[120:], list("abc")
    model = fitted(train[inputs], train["y"], groups=train["shop"].to_numpy())
    fitted(train[[*inputs, "shop"]], train["y"], groups="shop").save("model.igmc")
    test.to_csv("test.csv", index=False)
    theirs = json.loads(command("evaluate", "model.igmc", "test.csv", "--json"))
    assert model.evaluate(test[inputs], test["y"], groups=test["shop"]) == theirs
    with pytest.warns(UserWarning, match="assume independent rows"):
        assert model.evaluate(test[inputs], test["y"]) != theirs
    with pytest.warns(UserWarning, match="trained on these rows"):
        model.evaluate(train[inputs], train["y"], groups=train["shop"])


def test_notes_come_as_warnings_from_the_callers_line():
    X, y = matrix()
    frame = pd.DataFrame(X, columns=list("abc")).assign(id=np.arange(120))
    with pytest.warns(UserWarning) as caught:
        report = igmc.compare(igmc.Regressor(**SMALL), frame, y, test=(frame, y), methods=["map"])
    said = [str(warning.message) for warning in caught]
    assert "left out `id`" in said[0] and "trained on these rows" in said[-1]
    assert report.notes[: len(said)] == said and len(report.notes) > len(said)
    assert {warning.filename for warning in caught} == {__file__}
    frame.assign(y=y, plan="£5").to_csv("old.csv", index=False, encoding="cp1252")
    with pytest.warns(UserWarning, match="was read as windows-125"):
        fitted(X, y).predict(igmc.read("old.csv").to_pandas()[list("abc")].to_numpy())
    with pytest.warns(UserWarning, match="improper"):
        assert not igmc.vi(
            lambda theta: (-0.5 * theta.sum() ** 2, -theta.sum() * np.ones(2)), [0, 0], steps=200
        ).settled


def test_ignored_columns_count_among_those_that_the_fit_saw():
    X, y = matrix()
    expected = fitted(X[:, ::2], y).predict(X[:, ::2])
    model = fitted(X, y, settings={"ignore": ["x1"]})
    model.save("model.igmc")
    named = fitted(pd.DataFrame(X, columns=list("abc")), y, settings={"ignore": ["b"]})
    assert named.feature_names_in_.tolist() == list("abc")
    for one in (model, igmc.load("model.igmc"), named):
        assert one.n_features_in_ == 3
        for form in (X, X.astype(object), X[:, ::2]):
            np.testing.assert_array_equal(one.predict(form), expected)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_target_may_have_the_name_of_a_text_column_with_gaps():
    X, y = matrix()
    frame = pd.DataFrame({"a": X[:, 0], "kind": pd.array(["u", "v", pd.NA] * 40, dtype="string")})
    for kind, target in [(igmc.Regressor, y), (igmc.Classifier, np.where(y > 0, "u", "v"))]:
        assert "kind" in kind(**SMALL).fit(frame, pd.Series(target, name="kind")).facts_["inputs"]


def test_arguments_are_taken_as_scikit_learn_takes_them():
    X, y = matrix()
    expected = fitted(X, y).predict(X)
    for model in (
        fitted(X, y, sample_weight=2.5),
        fitted(X, y, settings={"n_jobs": -2}),
        fitted(X, y, settings={"n_jobs": np.int64(-1 - 2 * os.cpu_count())}),
    ):
        np.testing.assert_array_equal(model.predict(X), expected)
    for sparse in (scipy.sparse.csr_matrix, scipy.sparse.coo_array, scipy.sparse.dok_array):
        np.testing.assert_array_equal(fitted(sparse(X), y).predict(sparse(X)), expected)
    for generator in (np.random.RandomState, np.random.default_rng):
        seeds = [
            fitted(X, y, settings={"random_state": generator(seed)}).facts_["seed"] for seed in (0, 0, 1)
        ]
        assert seeds[0] == seeds[1] != seeds[2]
    times = pd.date_range("2024-03-25", periods=120, freq="6h", tz="Europe/Paris")
    hashes = {
        fitted(X, y, times=form).facts_["data hash"]
        for form in (times, pd.Series(times), times.tz_convert(None))
    }
    assert len(hashes) == 1
