import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import distributed
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import ExtraTreeRegressor

import igmc

X = np.random.default_rng(0).normal(size=(12, 2))
LABELS = np.array(["no", "yes", "no"] * 4)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


def test_a_learner_that_counts_labels_is_a_polya_urn():
    # Of an urn of 12, the limit has the epistemic share 1/13 whatever the depth.
    result = igmc.retrain(DummyClassifier(), X, LABELS, X[:1], chains=300, depth=8)
    assert result["epistemic_share"][0] == pytest.approx(1 / 13, abs=4 * result["epistemic_share_se"][0])
    assert result["prediction"][0] == "no" and result.chain_means.shape == (1, 300, 2)
    assert "novelty" not in result.columns()


def test_a_regressor_without_a_spread_draws_from_out_of_fold_residuals():
    rng = np.random.default_rng(0)
    inputs, y = rng.normal(size=(400, 1)), rng.normal(0, 3, 400)
    # A tree fits its own rows exactly, and errs on others by the difference of two noises.
    result = igmc.retrain(ExtraTreeRegressor(), inputs, y, [[0.0]], chains=2, depth=2)
    assert result["total_var"][0] > 0.7 * 18


def test_frames_and_pytorch_functions_are_learners():
    frame = pd.DataFrame({"size": X[:, 0], "colour": ["red", "blue"] * 6})
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["colour"])), LogisticRegression())
    settings = {"chains": 3, "depth": 2, "together": True}
    expected = igmc.retrain(pipeline, frame, LABELS, frame[3:5], **settings).mean
    polars = pl.DataFrame(frame.to_dict("list"))
    np.testing.assert_allclose(igmc.retrain(pipeline, polars, LABELS, polars[3:5], **settings).mean, expected)

    def train(inputs, y, seed):
        weights = torch.linalg.lstsq(inputs, torch.tensor(y)[:, None]).solution
        return lambda queries: (queries @ weights, torch.full((len(queries),), 1e-3))

    result = igmc.retrain(train, torch.tensor(X), X @ [1.0, 2.0], torch.tensor(X[:2]), **settings)
    np.testing.assert_allclose(result.mean, X[:2] @ [1.0, 2.0], atol=0.01)


def test_pools_give_the_local_result():
    def run(executor):
        return igmc.retrain(
            DummyRegressor(), X, X[:, 0], X[:2], chains=6, depth=3, executor=executor
        ).to_pandas()

    with ThreadPoolExecutor(2) as threads:
        assert run(threads).equals(run(None))

    def fit(executor):
        return (
            igmc.Regressor(members=3, epochs=20).fit(X, X[:, 0], X[:, 1] ** 2, executor=executor).predict(X)
        )

    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        np.testing.assert_array_equal(fit(processes), fit(None))


def test_dask_trains_members_to_the_local_result(client):
    local, remote = (
        igmc.Classifier(members=4, epochs=20)
        .fit(X, LABELS, executor=executor)
        .predict_uncertainty(X)
        .to_pandas()
        for executor in (None, client.get_executor())
    )
    assert remote.equals(local)


def test_dask_gives_the_local_result_though_a_worker_dies_and_unpacks_the_data_once_each(client, tmp_path):
    home = os.getpid()

    class Learner:
        calls = 0

        def __setstate__(self, _):
            with open(tmp_path / "unpacked", "a") as log:
                print(os.getpid(), file=log)

        def __getstate__(self):
            return True

        def __call__(self, _, y, seed):
            self.calls += 1
            if self.calls == 10 and os.getpid() != home:
                try:
                    (tmp_path / "died").touch(exist_ok=False)
                    os._exit(1)
                except FileExistsError:
                    pass
            share = np.random.default_rng(seed).beta((y == "yes").sum(), (y == "no").sum())
            return lambda queries: np.tile([1 - share, share], (len(queries), 1))

    local, remote = (
        igmc.retrain(Learner(), X, LABELS, X[:2], chains=20, depth=4, executor=executor)
        for executor in (None, client.get_executor())
    )
    assert (tmp_path / "died").exists()
    assert remote.to_pandas().equals(local.to_pandas()) and (remote.chain_means == local.chain_means).all()
    workers = (tmp_path / "unpacked").read_text().split()
    assert len(workers) == len(set(workers)) >= 2


def test_an_exception_on_a_worker_comes_back(client):
    with pytest.raises(ZeroDivisionError):
        igmc.retrain(lambda *_: 1 / 0, X, LABELS, X[:1], executor=client.get_executor())
    with pytest.raises(TypeError, match="get_executor"):
        igmc.retrain(DummyClassifier(), X, LABELS, X[:1], executor=client)


def test_the_audit_takes_only_the_training_data():
    inputs = np.random.default_rng(0).normal(size=(60, 2))
    y = inputs[:, 0] + np.random.default_rng(1).normal(0, 0.3, 60)
    model = igmc.Regressor(net="linear", members=2).fit(inputs, y)
    assert model.audit(inputs, y, [[3.0, 3.0]], retrainings=8)["predicted_response"] > 0
    with pytest.raises(ValueError, match="not the data"):
        model.audit(inputs, y + 1, [[3.0, 3.0]])


def test_a_bad_learner_is_refused():
    for learner, error, words in [
        (lambda *_: None, TypeError, "must return a function"),
        (lambda *_: lambda queries: np.ones((len(queries), 3)), ValueError, r"\(1, 2\)"),
        (lambda *_: lambda queries: np.ones((len(queries), 2)), ValueError, "sum"),
        ("forest", TypeError, "estimator"),
    ]:
        with pytest.raises(error, match=words):
            igmc.retrain(learner, X, LABELS, X[:1])


def test_a_checkpoint_sees_the_settings_that_a_function_captured():
    def learner(chance):
        return lambda X, y, seed: lambda queries: np.tile([chance, 1 - chance], (len(queries), 1))

    igmc.retrain(learner(0.2), X, LABELS, X[:1], chains=2, depth=2, checkpoint="chains")
    with pytest.raises(ValueError, match="chains"):
        igmc.retrain(learner(0.9), X, LABELS, X[:1], chains=2, depth=2, checkpoint="chains")
