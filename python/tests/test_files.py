"""Files, checkpoints and the built-in learners give in Python what they give through the command."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from test_estimators import SMALL, matrix, table

import igmc

FLAGS = [f"--{name}={value}" for name, value in SMALL.items()]


def assert_printed(prediction, text):
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(text)), prediction.to_pandas(), rtol=1e-12)


def test_a_table_reads_alike_from_any_format():
    frame = table()[0]
    frame.to_csv("german.csv", sep=";", decimal=",", index=False, date_format="%d.%m.%Y", encoding="utf-16")
    cells = {name: [None if pd.isna(cell) else cell for cell in column] for name, column in frame.items()}
    pl.DataFrame(cells).write_parquet("table.parquet")
    for path in ["german.csv", Path("table.parquet")]:
        data = igmc.read(path)
        pd.testing.assert_frame_equal(data.to_pandas(), frame.astype({"sold": "datetime64[us]"}))
        assert len(data) == len(frame) and data.to_polars()["colour"].null_count() == 12
    with pytest.raises(ValueError, match="not images"):
        data.images()
    with pytest.raises(TypeError, match="unknown field `seperator`"):
        igmc.read("german.csv", seperator=";")
    with pytest.raises(FileNotFoundError, match="absent"):
        igmc.read("absent.csv")


@pytest.mark.filterwarnings("ignore:the model was trained on these rows")
def test_a_file_serves_as_x_with_the_commands_results(command):
    frame, price = table()
    frame.assign(price=price, shop=np.arange(len(frame)) // 5).to_csv("data.csv")
    command("fit", "data.csv", "--target=price", "--group=shop", "--ignore=sold", "-o", "model.igmc", *FLAGS)
    with pytest.warns(UserWarning, match="left out"):
        model = igmc.Regressor(**SMALL, ignore=["sold"]).fit("data.csv", "price", groups="shop")
    assert_printed(model.predict_uncertainty("data.csv"), command("predict", "model.igmc", "data.csv"))
    assert model.evaluate(igmc.read("data.csv")) == json.loads(
        command("evaluate", "model.igmc", "data.csv", "--json")
    )
    explained = command("explain", "model.igmc", "data.csv", "--row=3", "--json")
    assert model.explain("data.csv", row=3)[0] == json.loads(explained)
    audited = command("audit", "model.igmc", "data.csv", "--train=data.csv", "--retrainings=4", "--json")
    assert model.audit("data.csv", None, "data.csv", retrainings=4) == json.loads(audited)
    estimated = json.loads(command("estimate", "data.csv", "--column=price", "--by=colour", "--json"))
    assert (
        igmc.estimate_groups("data.csv", by="colour", column="price").summary["groups"] == estimated["groups"]
    )
    with pytest.raises(TypeError, match="must name its column"):
        model.fit("data.csv", price)


def test_compare_takes_files(command):
    for name, seed in [("train.csv", 0), ("test.csv", 1)]:
        frame, price = table(seed=seed)
        frame.assign(price=price).to_csv(name, index=False)
    ours = igmc.compare(igmc.Regressor(**SMALL), "train.csv", "price", test="test.csv", methods=["map"])
    theirs = command(
        "compare", "train.csv", "--target=price", "--test=test.csv", "--methods=map", "--json", *FLAGS
    )
    losses = [[entry["nll"] for entry in one["methods"]] for one in (ours.summary, json.loads(theirs))]
    assert losses[0] == losses[1]


def test_images_come_with_their_labels():
    pixels = np.random.default_rng(0).integers(0, 256, (80, 4, 5), dtype=np.uint8)
    labels = np.where(pixels[:, 1, 2] > 127, 7, 3)
    np.save("images.npy", pixels)
    np.save("labels.npy", labels)
    data = igmc.read("images.npy", "labels.npy")
    assert np.array_equal(data.images()[..., 0], pixels)
    assert np.array_equal(igmc.read("images.npy", transpose=True).images()[..., 0], pixels.mT)
    from_file, from_arrays = igmc.Classifier(**SMALL).fit(data), igmc.Classifier(**SMALL).fit(pixels, labels)
    assert from_file.classes_.tolist() == [3, 7]
    assert np.array_equal(from_file.predict_proba("images.npy"), from_arrays.predict_proba(pixels))


def test_a_model_retrains_as_the_command_does_and_shares_its_checkpoint(command):
    frame, price = table()
    frame.assign(price=price).to_csv("train.csv", index=False)
    frame[:2].to_csv("queries.csv", index=False)
    command("fit", "train.csv", "--target=price", "-o", "model.igmc", *FLAGS)
    words = ["retrain", "model.igmc", "queries.csv", "--train=train.csv", "--chains=6", "--depth=3"]
    model, settings = igmc.load("model.igmc"), {"chains": 6, "depth": 3, "checkpoint": "chains"}
    assert model.retrain("train.csv", None, "queries.csv", part=(1, 2), **settings) is None
    command(*words, "--checkpoint=chains", "--part=2/2")
    saved = {path: path.stat().st_mtime_ns for path in Path("chains").iterdir()}
    result = model.retrain("train.csv", None, "queries.csv", **settings)
    assert len(saved) == 12 and saved == {path: path.stat().st_mtime_ns for path in saved}
    assert_printed(pickle.loads(pickle.dumps(result)), command(*words))
    assert "Row 1" in result.plot().svg()
    with pytest.raises(ValueError, match="another model, learner"):
        model.retrain("train.csv", None, "queries.csv", learner="vae", **settings)
    with pytest.raises(ValueError, match="learner: unknown variant"):
        model.retrain("train.csv", None, "queries.csv", learner="forest")
    with pytest.raises(ValueError, match="needs a checkpoint"):
        model.retrain("train.csv", None, "queries.csv", part=(1, 2))


def test_a_deep_learner_retrains_on_arrays():
    X, y = matrix()
    result = (
        igmc.Regressor(**SMALL)
        .fit(X, y)
        .retrain(X, y, X[:2], learner="diffusion", chains=2, depth=2, together=True)
    )
    assert result.mean == pytest.approx(X[:2] @ [1.0, -2.0, 0.5], abs=3)


def test_a_stopped_run_of_any_learner_goes_on_from_its_checkpoint():
    X, y = matrix()
    trainings, most = [], [20]

    def train(X, y, seed):
        if len(trainings) == most[0]:
            raise KeyboardInterrupt
        trainings.append(seed)
        model = Ridge().fit(X, y)
        return lambda queries: (model.predict(queries), np.ones(len(queries)))

    def run(learner=train, targets=y, **more):
        return igmc.retrain(learner, X, targets, X[:1], chains=10, depth=3, **more).to_pandas()

    with pytest.raises(KeyboardInterrupt):
        run(checkpoint="chains")
    most[0] = -1
    resumed = run(checkpoint="chains")
    # Each call trains once to look at the noise; six chains were finished.
    assert len(trainings) == 20 + 1 + 4 * 3
    assert resumed.equals(run())
    assert run(Ridge(1.0), checkpoint="ridge").equals(run(Ridge(1.0), checkpoint="ridge"))
    for other in [{"learner": Ridge(2.0)}, {"learner": Ridge(1.0), "targets": y + 1}]:
        with pytest.raises(ValueError, match="a checkpoint from another"):
            run(**other, checkpoint="ridge")


@pytest.mark.parametrize("method", ["igmc", "ensemble"])
def test_a_prediction_survives_pickling(method):
    X, y = matrix()
    labels = np.where(y > 0, "up", "Down")
    for model in igmc.Regressor(method, **SMALL).fit(X, y), igmc.Classifier(method, **SMALL).fit(X, labels):
        prediction = model.predict_uncertainty(X)
        copy = pickle.loads(pickle.dumps(prediction))
        assert copy.to_pandas(0.8).equals(prediction.to_pandas(0.8))
        assert np.array_equal(copy.draws(5), prediction.draws(5))
