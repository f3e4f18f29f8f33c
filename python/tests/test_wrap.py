import json
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import igmc

# Honest rows must give no warning.
pytestmark = pytest.mark.filterwarnings("error:the model")


def numbers(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.uniform(-1, 1, rows), "b": rng.uniform(0, 1, rows)})
    return X, (10 + 3 * X["a"] + (0.1 + X["b"]) * rng.normal(size=rows)).to_numpy()


def labels(rows, seed, names=("no", "yes")):
    """X, y and the true probabilities."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    odds = np.exp(np.outer(1.5 * X["a"] - 1, np.arange(len(names))))
    chances = odds / odds.sum(axis=1, keepdims=True)
    return X, np.array(names)[(rng.random((rows, 1)) > chances.cumsum(axis=1)).sum(axis=1)], chances


def truth(X):
    return 10 + 3 * X["a"].to_numpy()


def test_a_function_gets_its_true_intervals_and_keeps_its_prediction():
    model, (X, y) = igmc.wrap(truth, *numbers(3000, 0)), numbers(4000, 1)
    prediction = pickle.loads(pickle.dumps(model)).predict_uncertainty(X[["b", "a"]])
    assert (prediction["prediction"] == truth(X)).all() and (model.predict(X) == truth(X)).all()
    assert "epistemic_share" not in prediction.columns() and model.epistemic_share_ is None
    widths = (prediction["upper"] - prediction["lower"]) / (2 * stats.norm.ppf(0.975) * (0.1 + X["b"]))
    assert np.abs(np.log(widths)).mean() < 0.12
    assert model.evaluate(X, y)["coverage"] == pytest.approx(
        0.95, abs=4 * np.sqrt(0.0475 * (1 / 3000 + 1 / 4000))
    )
    far = model.predict_uncertainty(pd.DataFrame({"a": [6.0], "b": [0.5]}))
    assert far["novelty"][0] > 0.99 and far.std[0] > 3 * y.std()
    assert "<svg" in model.report(X, y).html


def test_a_wrapped_model_watches_a_batch_and_is_updated():
    model, (X, y) = igmc.wrap(truth, *numbers(1000, 0)), numbers(2000, 1)
    assert not model.monitor(X)["drifted"]
    assert model.monitor(X.assign(b=X["b"] / 2))["columns"][0]["name"] == "b"
    assert model.evaluate(X, y + 3)["coverage"] < 0.2
    assert 0.92 < model.update(X[:500], y[:500] + 3).evaluate(X[500:], y[500:] + 3)["coverage"] < 0.98
    assert (model.predict(X) == truth(X)).all()


def test_a_biased_model_keeps_its_prediction_but_not_its_interval():
    model, (X, y) = igmc.wrap(lambda X: truth(X) + 5, *numbers(1000, 0)), numbers(2000, 1)
    prediction = model.predict_uncertainty(X)
    assert (prediction["prediction"] == truth(X) + 5).all()
    assert 0.92 < np.mean((prediction["lower"] <= y) & (y <= prediction["upper"])) < 0.98


@pytest.mark.parametrize(
    ("estimator", "excess"),
    [
        (LogisticRegression(class_weight={"no": 1, "yes": 20}), 0.01),
        (make_pipeline(StandardScaler(), RidgeClassifier()), 0.01),
        (RandomForestClassifier(5, random_state=0), 0.13),
        (DecisionTreeClassifier(random_state=0), 0.17),
    ],
)
def test_tilted_scores_and_exact_zeros_are_calibrated(estimator, excess):
    model = igmc.wrap(estimator.fit(*labels(500, 0)[:2]), *labels(2000, 1)[:2])
    X, y, chances = labels(4000, 2)
    assert model.classes_.tolist() == ["no", "yes"]
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, chances) + excess
    assert "set" in model.predict_uncertainty(X).columns()


def test_a_function_may_give_probabilities_or_labels_in_any_order():
    X, y, chances = labels(1500, 0, ("c", "a", "b"))
    ordered = igmc.wrap(lambda _: chances[:, [1, 2, 0]], X, y).predict_proba(X)
    named = igmc.wrap(lambda _: chances, X, y, classes=["c", "a", "b"]).predict_proba(X)
    np.testing.assert_allclose(named, ordered, atol=1e-3)
    np.testing.assert_allclose(named, chances[:, [1, 2, 0]], atol=0.08)
    guesses = np.array(["c", "a", "b"])[chances.argmax(axis=1)]
    blunt = igmc.wrap(lambda _: guesses, X, y).predict_proba(X)
    assert blunt.max(axis=1).mean() == pytest.approx(np.mean(guesses == y), abs=0.02)


def test_a_class_that_only_one_side_knows():
    X, y, _ = labels(900, 0, ("a", "b", "c"))
    fitted, held = LogisticRegression().fit(X[:400], y[:400]), np.arange(400, 900)
    assert igmc.wrap(fitted, X.iloc[held[y[held] != "b"]], y[held[y[held] != "b"]]).classes_.tolist() == list(
        "abc"
    )
    with pytest.warns(UserWarning, match="1 row with a class that the model lacks"):
        igmc.wrap(fitted, X[400:], [*y[400:-1], "d"])


def boosters(library, X, y, classes):
    """Its scikit-learn model and its native one, each with what it predicts by itself."""
    module = pytest.importorskip(library)
    if library == "lightgbm":
        model = (module.LGBMClassifier if classes else module.LGBMRegressor)(
            n_estimators=30, verbose=-1, n_jobs=1
        )
        return model.fit(X, y), model.booster_
    if library == "xgboost":
        model = (module.XGBClassifier if classes else module.XGBRegressor)(n_estimators=30, n_jobs=1)
        return model.fit(X, y), model.get_booster()
    options = {"iterations": 30, "verbose": False, "thread_count": 1, "allow_writing_files": False}
    model = (module.CatBoostClassifier if classes else module.CatBoostRegressor)(**options).fit(X, y)
    model.save_model("model.cbm")
    return model, module.CatBoost().load_model("model.cbm")


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_a_native_booster_is_its_estimator(library, classes):
    X, y = labels(900, 0, range(classes))[:2] if classes else numbers(900, 0)
    fitted = boosters(library, X[:500], y[:500], classes)
    ours, native = (pickle.loads(pickle.dumps(igmc.wrap(one, X[500:], y[500:]))) for one in fitted)
    swapped = X[["b", "a"]].assign(extra=1)
    np.testing.assert_allclose(
        native.predict_uncertainty(swapped).mean, ours.predict_uncertainty(X).mean, atol=1e-3
    )
    if not classes:
        assert (native.predict(swapped) == fitted[0].predict(X)).all()
        with pytest.warns(UserWarning, match="trained on these rows"):
            igmc.wrap(fitted[1], X[:500], y[:500])


@pytest.mark.parametrize(
    ("estimator", "rows"),
    [
        (LinearRegression(), 600),
        (DecisionTreeRegressor(), 200),
        (make_pipeline(StandardScaler(), RandomForestRegressor(10, random_state=0)), 600),
        (RandomForestClassifier(30, random_state=0), 400),
    ],
)
def test_training_rows_get_a_warning_and_others_do_not(estimator, rows):
    X, y = labels(1200, 0)[:2] if hasattr(estimator, "predict_proba") else numbers(1200, 0)
    estimator.fit(X[:600], y[:600])
    with pytest.warns(UserWarning, match="trained on these rows"):
        igmc.wrap(estimator, X[:rows], y[:rows])
    assert not any("trained" in note for note in igmc.wrap(estimator, X[600:], y[600:]).notes_)


def test_text_sparse_rows_and_images_are_taken_as_the_model_takes_them():
    rng = np.random.default_rng(0)
    words = rng.integers(900, size=(400, 12))
    texts, y = [" ".join(f"w{word}" for word in row) for row in words], words.min(axis=1) < 50
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts[:200], y[:200])
    counts = pipeline[0].transform(texts)
    by_text = igmc.wrap(pipeline, texts[200:], y[200:]).predict_proba(texts[200:])
    np.testing.assert_allclose(
        igmc.wrap(pipeline[1], counts[200:], y[200:]).predict_proba(counts[200:]), by_text, atol=0.05
    )
    images = rng.normal(size=(300, 6, 6))
    model = igmc.wrap(
        lambda X: X.mean(axis=(1, 2)), images, images.mean(axis=(1, 2)) + rng.normal(0, 0.1, 300)
    )
    assert (model.predict_uncertainty(5 * images[:5])["novelty"] > 0.99).all()


def test_the_command_gives_what_wrap_gives(command):
    (X, y), (new, _) = numbers(400, 0), numbers(5, 1)
    X.assign(y=y, predicted=truth(X)).to_csv("held.csv", index=False)
    new.assign(predicted=truth(new)).to_csv("new.csv", index=False)
    command("fit", "held.csv", "--target", "y", "--given", "predicted", "-o", "given.igmc")
    (model := igmc.wrap(truth, X, y)).save("wrapped.igmc")
    for file in "given.igmc", "wrapped.igmc":
        command("predict", file, "new.csv", "-o", "out.csv")
        np.testing.assert_allclose(
            pd.read_csv("out.csv")["upper"], model.predict_uncertainty(new)["upper"], 1e-4
        )
        np.testing.assert_allclose(igmc.load(file).predict(pd.read_csv("new.csv")), truth(new))
    assert json.loads(command("evaluate", "given.igmc", "held.csv", "--json"))["coverage"] > 0.9


def test_what_cannot_be_wrapped_is_refused():
    X, y = numbers(50, 0)
    for call, error, words in [
        (lambda: igmc.wrap(LinearRegression(), X, y), ValueError, "not fitted"),
        (lambda: igmc.wrap("model", X, y), TypeError, "fitted model or a function"),
        (lambda: igmc.wrap(truth, X, y[:9]), ValueError, "each row needs"),
        (lambda: igmc.wrap(lambda X: truth(X)[:3], X, y), ValueError, "each of the 50 rows"),
        (lambda: igmc.wrap(lambda X: truth(X) * np.nan, X, y), ValueError, "missing"),
        (
            lambda: igmc.wrap(lambda X: np.ones((50, 2)), X, y > 10, classes=[0, 1, 2]),
            ValueError,
            "3 classes",
        ),
        (lambda: igmc.wrap(truth, X, y, method="vi"), ValueError, "do not apply"),
        (lambda: igmc.wrap(truth, X, y).predict(X[["a"]]), ValueError, "lacks the columns b"),
        (lambda: igmc.wrap(truth, X, y).explain(X), ValueError, "another model's"),
        (lambda: igmc.wrap(truth, X, y).audit(X, y, X), ValueError, "elsewhere|igmc"),
        (lambda: igmc.wrap(truth, X, y).fit(X, y), TypeError, "never trained"),
        (
            lambda: igmc.Regressor(learner=LogisticRegression()).fit(X, y > 10),
            TypeError,
            "must be a regressor",
        ),
        (lambda: igmc.Regressor(learner=LinearRegression()).fit(X, y).save("m"), ValueError, "pickle"),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_least_squares_as_a_learner_has_its_share_and_forecast():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3300, 30))
    y = X.sum(axis=1) + rng.normal(size=3300)
    model = igmc.Regressor(learner=LinearRegression()).fit(X[:300], y[:300])
    # The true share is 31/300 for all the rows, and 31/225 for those of a member.
    assert 0.08 < model.epistemic_share_ < 0.22
    assert model.more_data_[0]["factor"] == 2 and 0.02 < model.more_data_[0]["fall"] < 0.14
    assert 0.92 < model.evaluate(X[300:], y[300:])["coverage"] < 0.98
    near, far = model.predict_uncertainty(np.array([X[0], 20 * X[0]]))["epistemic_share"]
    assert near < 0.4 < 0.9 < far and not model.monitor(X[300:])["drifted"]


def test_a_learner_gives_the_same_on_an_executor_and_never_sees_the_target():
    X, y, _ = labels(300, 0, ("b", "a", "c"))
    frame = X.assign(y=y, shop=np.arange(300) // 10, note="text")
    estimator = igmc.Classifier(learner=RandomForestClassifier(5, min_samples_leaf=10), ignore="note")
    options = {"groups": "shop", "sample_weight": np.arange(1, 301)}
    with warnings.catch_warnings(), ThreadPoolExecutor(2) as executor:
        warnings.simplefilter("ignore")
        local = clone(estimator).fit(frame, frame["y"], **options)
        remote = clone(estimator).fit(frame, frame["y"], **options, executor=executor)
    columns = pickle.loads(pickle.dumps(local)).predict_uncertainty(X).to_pandas()
    assert (
        columns.equals(remote.predict_uncertainty(X).to_pandas()) and (columns["epistemic_share"] > 0).all()
    )
    assert 0.55 < local.score(X, y) < 0.85 and not hasattr(estimator.learner, "estimators_")
