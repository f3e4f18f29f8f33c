"""Tables that would give wrong numbers if they were taken at face value."""

import re

import numpy as np
import pandas as pd
import pytest

import igmc

LINEAR = {"learners": ["constant", "linear"]}
TREES = {"learners": ["constant", "trees"]}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def plane(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return X, X @ [1.0, 3.0] + rng.normal(0, 0.3, rows)


def notes(X, y, **settings):
    return " ".join(igmc.Regressor(learners=["constant"], **settings).fit(X, y).notes_)


def hashed(X, y, **settings):
    return igmc.Regressor(learners=["constant"], **settings).fit(X, y).facts_["data hash"]


@pytest.mark.parametrize(
    "code", [-3.4028235e38, 9.96921e36, 1e20, -9999, -999.25, 999, 9998, -32768, 2**31 - 1]
)
def test_a_code_of_no_data_in_an_input_is_a_blank(code):
    (X, y), (new, _) = plane(), plane(seed=1)
    X[7, 1], new[0, 1] = code, code
    model = igmc.Regressor(**LINEAR).fit(X, y)
    assert "row 8, column `x1`" in model.notes_[0] and "missing" in model.notes_[0]
    assert (
        model.facts_["data hash"] == hashed(np.where(code == X, np.nan, X), y) != hashed(X, y, missing="none")
    )
    prediction = model.predict_uncertainty(new)
    assert np.std(prediction.mean[1:] - new[1:] @ [1.0, 3.0]) < 0.1
    assert prediction.mean[0] == pytest.approx(new[0, 0], abs=0.7) and 2.5 < prediction.std[0] < 4


def test_a_value_that_could_be_real_is_learned():
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(0, 100, 200), 999)
    model = igmc.Regressor(**LINEAR).fit(x[:, None], 10 * x + rng.normal(size=201))
    assert model.notes_ == [] and model.predict([[999]]) == pytest.approx(9990, rel=0.05)
    luxury = np.arange(300) % 60 == 0
    X, price = np.c_[luxury, rng.normal(size=300)], np.where(luxury, 999, rng.normal(10, 2, 300))
    model = igmc.Regressor(**LINEAR).fit(X, price)
    assert model.predict([[1, 0]]) == pytest.approx(999, rel=0.1) and "learned 999" in model.notes_[0]
    # Among values of their own size, or of their own sign, codes are numbers.
    for values in (np.arange(-1200, 1200, 3), np.arange(-20, 100), 1e25 * rng.lognormal(size=100)):
        assert notes(np.c_[np.sin(values), values], values + 0.5) == ""


def test_a_target_that_cannot_be_real_is_missing_and_the_user_names_others():
    X, y = plane()
    y, marked = y + 20, np.arange(300) % 30 == 0
    without = hashed(X[~marked], y[~marked])
    for code in (-999, -99, -9, np.finfo("f4").max):
        assert hashed(X, np.where(marked, code, y)) == without
    assert hashed(X, np.where(marked, -1, y), missing=[-1]) == without != hashed(X, np.where(marked, -1, y))
    assert hashed(X, np.where(marked, -999, y), missing=["none"]) != without
    days = np.datetime64("2020-01-01") + np.arange(300)
    table = {"x": X[:, 0].astype(object), "day": days, "kind": np.where(X[:, 1] > 0, "a", "b")}
    marks = {"x": "<LOD", "day": np.datetime64("9999-12-31"), "kind": "Z"}
    gaps = {"x": None, "day": np.datetime64("NaT"), "kind": ""}
    coded, blank = ({key: np.where(marked, how[key], table[key]) for key in table} for how in (marks, gaps))
    model = igmc.Regressor(**LINEAR, missing=["<LOD", "z"]).fit(coded, y)
    model.save("model.igmc")
    expected = igmc.Regressor(**LINEAR).fit(blank, y).predict(blank)
    np.testing.assert_array_equal(igmc.load("model.igmc").predict(coded), expected)


def test_an_interval_allows_for_every_value_of_a_blank():
    (X, y), (new, truth) = plane(), plane(1000, seed=1)
    for table, second in [
        (pd.DataFrame(X), np.nan),
        (pd.DataFrame({0: X[:, 0], 1: np.sign(X[:, 1]).astype(str)}), None),
    ]:
        model = igmc.Regressor(**LINEAR).fit(table, y)
        blank = pd.DataFrame({0: new[:, 0], 1: second})
        prediction = model.predict_uncertainty(blank)
        np.testing.assert_allclose(prediction.mean, model.predict(blank))
        assert np.mean(prediction.std) == pytest.approx(np.hypot(3, 0.3), rel=0.15)
        assert 0.92 < prediction.metrics(truth)["coverage"] < 0.99 and prediction["novelty"].min() > 0.95
    classifier = igmc.Classifier(**LINEAR).fit(X, y > 0)
    # The label is then 1 with a chance of Φ(1/3).
    assert classifier.predict_proba([[1.0, np.nan], [1.0, 2.0]])[:, 1] == pytest.approx([0.63, 1], abs=0.07)


def people(count, visits, seed):
    rng = np.random.default_rng(seed)
    X, labels = rng.normal(size=(count, 5)).repeat(visits, axis=0), rng.integers(0, 2, count).repeat(visits)
    return X, np.tile(np.arange(visits), count), labels


@pytest.mark.parametrize("moved", [0, 1e-6, 1e-3])
def test_near_copies_share_a_fold(moved):
    def inputs(X, visit):
        return X + np.random.default_rng(2).normal(0, moved, X.shape) if moved else np.c_[X, visit]

    (new, later, truth), figures = people(300, 2, 9), []
    # Sixty coin flips can show a pattern by chance, so the figures are averages over tables.
    for X, visit, labels in (people(60, 6, seed) for seed in range(6)):
        model = igmc.Classifier(**TREES).fit(inputs(X, visit), labels)
        assert "near copies of 60" in model.notes_[0] and "`groups`" in model.notes_[0]
        prediction = model.predict_uncertainty(inputs(new, later))
        figures.append([prediction.mean.max(axis=1).mean(), prediction.metrics(truth)["coverage"]])
    sureness, coverage = np.mean(figures, axis=0)
    assert sureness < 0.65 and coverage > 0.9


def test_rows_that_only_resemble_each_other_are_no_copies():
    (X, visit, labels), rng = people(60, 6, 0), np.random.default_rng(1)
    x, levels = rng.normal(size=2000), rng.integers(0, 4, (400, 3))
    shops = rng.normal(size=(12, 4)).repeat(40, axis=0)
    diseases = rng.integers(0, 2, (40, 30)).repeat(15, axis=0) ^ (rng.random((600, 30)) < 0.02)
    tables = {
        "symptoms": (np.c_[diseases, x[:600]], np.arange(600) // 15),
        "an experiment": (np.c_[X, visit], labels + visit),
        "a curve": (np.c_[x, 2 * x, x**2], np.sin(x)),
        "a grid": (np.c_[levels, x[:400]], levels @ [1, 4, 16] + x[400:800]),
        "shops": (np.c_[shops, x[:480]], shops[:, 0] + 0.1 * x[:480]),
    }
    assert [name for name, table in tables.items() if "copies" in notes(*table)] == []
    assert "near copies of 60" in notes(np.c_[X, visit, rng.normal(size=360)], labels + 0.1 * x[:360])


def test_counts_give_what_the_repeated_rows_give(command):
    rng = np.random.default_rng(0)
    dose = np.arange(20.0)
    hits = rng.binomial(100, 1 / (1 + np.exp(2 - dose / 8)))
    table = pd.DataFrame({"dose": np.tile(dose, 2), "y": np.repeat([1, 0], 20), "n": np.r_[hits, 100 - hits]})
    table.loc[3, "n"] = 0
    rows = table.loc[table.index.repeat(table["n"])]
    counted = igmc.Classifier(**LINEAR).fit(table[["dose"]], table["y"], counts=table["n"])
    repeated = igmc.Classifier(**LINEAR).fit(rows[["dose"]], rows["y"])
    ours = counted.predict_uncertainty([[5.0]]).columns(positive=1)
    assert ours == repeated.predict_uncertainty([[5.0]]).columns(positive=1)
    assert ours["lower"] < 0.202 < ours["upper"] < ours["lower"] + 0.1
    table.to_csv("counts.csv", index=False)
    command("fit", "counts.csv", "--target=y", "--count=n", "--learners=constant,linear", "-o", "model.igmc")
    assert igmc.load("model.igmc").facts_["data hash"] == counted.facts_["data hash"]
    assert igmc.load("model.igmc").evaluate("counts.csv")["rows"] == len(rows)
    for count, words in [(0.5, "whole number"), (-1, "whole number"), (10**9, "limit")]:
        with pytest.raises(ValueError, match=words):
            counted.fit(table[["dose"]], table["y"], counts=np.full(40, count))


def test_a_set_can_be_split_into_its_labels():
    labels = ["a|b", "b\\", "c"]
    prediction = igmc.Classifier(**LINEAR).fit(plane()[0], labels * 100).predict_uncertainty([[0, 0]])
    parts = re.findall(r"(?:\\.|[^|\\])+", prediction["set"][0])
    assert [re.sub(r"\\(.)", r"\1", part) for part in parts] == labels


def test_a_setting_with_no_use_gets_a_note():
    X, y = plane(60)
    model = igmc.Regressor("map", members=3, sampler="plain", net="linear", epochs=5).fit(X, y)
    assert [note.split()[0] for note in model.notes_] == ["`sampler`", "`members`"]
    assert notes(X, y, members=3) == ""


def test_thousands_of_codes_that_recur_are_a_category():
    codes = np.arange(40_000) % 4000
    model = igmc.Regressor(learners=["constant"]).fit(
        {"shop": np.char.add("s", codes.astype(str))}, np.sin(codes)
    )
    assert "categories" in model.facts_["inputs"]


def test_six_groups_serve_eight_members():
    (X, y), (new, truth) = plane(), plane(seed=1)
    model = igmc.Regressor(**LINEAR, members=8).fit(X, y, groups=np.arange(300) % 6)
    assert 0.9 < model.predict_uncertainty(new).metrics(truth)["coverage"] < 0.99
    with pytest.warns(UserWarning, match="trained on these rows"):
        model.evaluate(X, y)
    assert igmc.Regressor(**LINEAR, n_jobs=1).fit(X, y).predict_uncertainty(X)[:5]._threads == 1


def test_whole_numbers_in_training_do_not_settle_a_later_point(tmp_path):
    rows = np.arange(40)
    pd.DataFrame({"amount": 500 * rows, "age": rows % 7, "y": np.sin(rows)}).to_csv("old.csv", index=False)
    (tmp_path / "new.csv").write_text("amount;age\n6.361;3\n")
    with pytest.raises(ValueError, match="ambiguous"):
        igmc.Regressor(**LINEAR).fit("old.csv", "y").predict("new.csv")
