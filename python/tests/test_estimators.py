import io
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import igmc

SMALL = {"net": "dense:16", "members": 2, "epochs": 60}


def table(rows=150, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=rows),
            "colour": rng.choice(["red", "green", "blue"], rows).astype(object),
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
        }
    )
    price = (2 * frame["size"] + (frame["colour"] == "red") + rng.normal(0, 0.2, rows)).rename("price")
    frame.loc[::11, "size"], frame.loc[::13, "colour"] = np.nan, None
    return frame, price


def matrix(rows=120):
    X = np.random.default_rng(1).integers(-9, 10, (rows, 3)).astype(float)
    return X, X @ [1.0, -2.0, 0.5] + np.random.default_rng(2).normal(size=rows)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [igmc.Regressor, igmc.Classifier])
def test_scikit_learns_own_checks(kind):
    reason = "minibatches of weighted rows are not minibatches of repeated ones"
    expected = {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}
    results = check_estimator(kind(**SMALL), expected_failed_checks=expected, on_fail=None)
    assert {one["check_name"]: repr(one["exception"]) for one in results if one["status"] == "failed"} == {}
    assert sum(one["status"] == "passed" for one in results) > 50


@pytest.mark.parametrize("kind", [igmc.Regressor, igmc.Classifier])
def test_python_and_the_command_agree_and_share_files(kind, command):
    frame, price = table()
    y = price if kind is igmc.Regressor else pd.Series(np.where(price > 0, "high", "Low"), name="price")
    frame.assign(price=y).to_csv("data.csv", index=False)
    flags = [f"--{name}={value}" for name, value in SMALL.items()]
    command("fit", "data.csv", "--target=price", "--seed=7", "-o", "command.igmc", *flags)
    model = kind(**SMALL, random_state=7).fit(frame, y)
    model.save("python.igmc")

    ours = model.predict_uncertainty(frame).to_pandas()
    pd.testing.assert_frame_equal(igmc.load("command.igmc").predict_uncertainty(frame).to_pandas(), ours)
    printed = command("predict", "command.igmc", "data.csv")
    assert command("predict", "python.igmc", "data.csv") == printed
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), ours, rtol=1e-12)
    assert igmc.load("python.igmc").get_params() == model.get_params()


def test_evaluate_is_the_commands(command):
    (frame, price), (new, truth) = table(), table(seed=1)
    model = igmc.Regressor(**SMALL).fit(frame, price)
    model.save("model.igmc")
    new.assign(price=truth).to_csv("new.csv", index=False)
    theirs = json.loads(command("evaluate", "model.igmc", "new.csv", "--json"))
    for ours in (model.evaluate(new, truth), model.predict_uncertainty(new).metrics(truth)):
        assert all(ours[key] == pytest.approx(theirs[key]) for key in ("rows", "nll", "rmse", "coverage"))


def test_a_report_shows_in_a_notebook_and_keeps_labels_as_text(tmp_path):
    X, y = matrix()
    labels = np.where(y > 0, "<script>", "b")
    model = igmc.Classifier(**SMALL).fit(X[:80], labels[:80])
    report = model.report(X[80:], labels[80:], ood={"far": X + 100})
    assert report.summary["ood"][0]["data"] == "far"
    assert "<script>" not in report.html and report._repr_html_().startswith("<iframe")
    assert report.plots and all("<svg" in plot._repr_svg_() for plot in report.plots.values())
    report.save("report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == report.html
    summary, figure = model.explain(X, row=3)
    assert summary["row"] == 3 and "<svg" in figure.svg()


def test_layout_and_dtype_do_not_matter():
    X, y = matrix()
    expected = igmc.Regressor(**SMALL).fit(X, y).predict(X)
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    backwards = X[::-1, ::-1].copy()[::-1, ::-1]
    forms = [np.asfortranarray(X), X.astype(np.int8), X.astype(">f4"), X.astype(object), X.tolist()]
    for form in [*forms, unaligned, backwards, pd.DataFrame(X)]:
        np.testing.assert_array_equal(igmc.Regressor(**SMALL).fit(form, y).predict(form), expected)


def test_frames_of_any_kind_agree_and_match_columns_by_name():
    frame, price = table()
    model = igmc.Regressor(**SMALL).fit(frame, price)
    polars = pl.DataFrame(
        {
            "size": frame["size"].to_numpy(),
            "colour": frame["colour"].to_numpy(object, na_value=None).tolist(),
        },
        nan_to_null=True,
    )
    polars = polars.with_columns(sold=frame["sold"].to_numpy().astype("datetime64[D]"))
    typed = frame.astype({"size": "Float64", "colour": "category"})
    for form in (polars, polars.cast({"colour": pl.Categorical}), typed, frame.convert_dtypes()):
        np.testing.assert_array_equal(
            igmc.Regressor(**SMALL).fit(form, price).predict(form), model.predict(frame)
        )
    np.testing.assert_array_equal(model.predict(frame.iloc[:, ::-1].assign(extra=1)), model.predict(frame))
    assert model.predict_uncertainty(polars).to_polars().columns == list(
        model.predict_uncertainty(frame).columns()
    )
    with pytest.raises(ValueError, match="colour"):
        model.predict(frame.drop(columns="colour"))


def test_an_input_called_y_is_still_an_input():
    X, y = matrix()
    model = igmc.Regressor(**SMALL).fit(pd.DataFrame(X, columns=["x", "y", "z"]), y)
    np.testing.assert_array_equal(model.predict(X), igmc.Regressor(**SMALL).fit(X, y).predict(X))


def test_a_column_and_a_vector_of_targets_agree():
    X, y = matrix()
    first, second = (
        igmc.Regressor(**SMALL).fit(X, form).predict(X, return_std=True) for form in (y, y[:, None])
    )
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("classes", [["A", "NA", "a"], ["10", "2", "x"], [-1, 2, 10], [False, True]])
def test_classes_keep_their_type_and_order(classes):
    codes = np.arange(90) % len(classes)
    X, y = codes[:, None] + np.random.default_rng(0).normal(0, 0.05, (90, 1)), np.array(classes)[codes]
    fitted = igmc.Classifier(net="dense:16", members=2, epochs=300).fit(X, y)
    fitted.save("model.igmc")
    for model in (fitted, igmc.load("model.igmc"), pickle.loads(pickle.dumps(fitted))):
        assert model.classes_.tolist() == classes
        assert (model.predict_proba(X).argmax(axis=1) == codes).all()
        prediction = model.predict_uncertainty(X)
        assert (prediction["prediction"] == y).all() and prediction.metrics(y)["accuracy"] == 1
        assert prediction.columns(positive=classes[0])["probability"] == pytest.approx(prediction.mean[:, 0])


def test_weights_and_groups_reach_the_fit():
    X, y = matrix()
    kept = np.arange(120) % 2
    weighted = igmc.Regressor(**SMALL).fit(X, np.where(kept, y, 1000), sample_weight=kept)
    unweighted = igmc.Regressor(**SMALL).fit(X[1::2], y[1::2])
    np.testing.assert_array_equal(weighted.predict(X), unweighted.predict(X))
    with pytest.raises(ValueError, match="same group"):
        igmc.Regressor(**SMALL).fit(X, y, groups=["one"] * 120)


def test_grid_search_over_a_pipeline():
    X, y = matrix()
    pipeline = make_pipeline(StandardScaler(), igmc.Regressor(net="linear", members=2))
    search = GridSearchCV(pipeline, {"regressor__epochs": [1, 200]}, cv=2).fit(X, y)
    assert search.best_params_ == {"regressor__epochs": 200} and search.best_score_ > 0.95


@pytest.mark.parametrize("method", ["igmc", "ensemble", "dropout", "vi", "sgld", "laplace", "map"])
def test_every_method_fits_and_only_map_lacks_an_epistemic_part(method):
    X, y = matrix()
    prediction = igmc.Regressor(method, epochs=100).fit(X, y).predict_uncertainty(X)
    assert ("epistemic_var" in prediction.columns()) == (method != "map")
    assert np.corrcoef(prediction.mean, y)[0, 1] > 0.9


def test_images_with_channels_first_or_last():
    images = np.random.default_rng(0).integers(0, 128, (60, 8, 8, 3), dtype=np.uint8)
    labels = np.arange(60) % 2
    images[labels == 1, :4] += 100
    model = igmc.Classifier(members=2, epochs=10).fit(images, labels)
    assert model.score(images, labels) == 1
    np.testing.assert_array_equal(
        model.predict_proba(images.transpose(0, 3, 1, 2)), model.predict_proba(images)
    )


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"method": "magic"}, ValueError, "method: .*magic.*laplace"),
        ({"members": -1}, ValueError, "members"),
        ({"epochs": "many"}, TypeError, "epochs"),
        ({"net": "dense"}, ValueError, "not a layer"),
        ({"n_jobs": 0}, ValueError, "threads"),
        ({"categorical": ["nowhere"]}, ValueError, "nowhere"),
    ],
)
def test_a_bad_setting_is_named(settings, error, words):
    with pytest.raises(error, match=words):
        igmc.Regressor(**settings).fit(*matrix())


def test_bad_data_and_files_are_refused(tmp_path):
    X, y = matrix()
    with pytest.raises(ValueError, match="119 labels for 120 rows"):
        igmc.Regressor(**SMALL).fit(X, y[1:])
    with pytest.raises(ValueError, match="inf"):
        igmc.Regressor(**SMALL).fit(X, y).predict([[0, np.inf, 0]])
    with pytest.raises(FileNotFoundError):
        igmc.load("absent.igmc")
    (tmp_path / "model.igmc").write_bytes(pickle.dumps(X))
    with pytest.raises(ValueError, match="not an igmc model"):
        igmc.load("model.igmc")


def test_results_join_a_shuffled_frame_on_its_own_rows():
    X = pd.DataFrame({"a": np.linspace(0, 1, 60)}).sample(frac=1, random_state=0)
    prediction = igmc.Regressor(net="linear").fit(X, 10 * X["a"].to_numpy()).predict_uncertainty(X)
    joined = X.join(prediction.to_pandas())
    np.testing.assert_allclose(joined["prediction"], 10 * joined["a"], atol=0.5)
    assert prediction[[5, 2]].to_pandas().index.tolist() == X.index[[5, 2]].tolist()


def test_an_input_is_left_out_for_being_the_target_and_not_for_its_name():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"sales": rng.normal(size=200).cumsum(), "noise": rng.normal(size=200)})
    past, following = X[:-1], X["sales"].shift(-1)[:-1]
    assert igmc.Regressor(net="linear").fit(past, following).score(past, following) > 0.8
    assert igmc.Regressor(net="linear").fit(X, X["sales"]).facts_["inputs"] == "noise"


def test_targets_are_matched_by_name():
    X = np.random.default_rng(0).normal(size=(80, 2))
    y = pd.DataFrame({"p": X[:, 0], "q": 100 * X[:, 1]})
    model = igmc.Regressor(**SMALL).fit(X, y)
    assert model.evaluate(X, y[["q", "p"]]) == model.evaluate(X, y)


def test_labels_keep_their_spaces_and_exact_categories_stay_apart():
    X = pd.DataFrame({"version": pd.Categorical(["1.1", "1.10"] * 30)})
    labels = [" <=50K", " >50K"] * 30
    assert igmc.Classifier(net="linear", exact_labels=True).fit(X, labels).predict(X).tolist() == labels
    numbered = np.arange(60)[:, None] % 2
    assert igmc.Classifier(net="linear").fit(numbered, labels).predict(numbered).tolist() == labels
