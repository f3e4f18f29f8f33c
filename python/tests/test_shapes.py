"""Numbers of any shape, their totals, and the choice of rows to label, through Python and the command."""

import io

import numpy as np
import pandas as pd
import pytest

import igmc

ROWS = 1500


def claims(seed):
    """Half are 0, and the rest are gamma with a mean of 200 exp(x / 2)."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=ROWS), "region": rng.choice(["north", "south"], ROWS)})
    return X, (rng.random(ROWS) < 0.5) * rng.gamma(2, 100 * np.exp(X["x"] / 2))


@pytest.fixture(scope="module")
def model():
    return igmc.Regressor(learners=["linear", "trees"]).fit(*claims(0))


def test_quantiles_cdf_and_samples_describe_one_distribution(model):
    X, y = claims(1)
    prediction = model.predict_uncertainty(X)
    assert prediction["lower"].min() == 0
    # The rate is estimated on one sample and measured on another.
    assert prediction.cdf(0).mean() == pytest.approx(0.5, abs=4 * np.sqrt(0.25 / ROWS))
    high = prediction.quantile(0.9)
    assert np.mean(y <= high) == pytest.approx(0.9, abs=4 * np.sqrt(2 * 0.09 / ROWS))
    assert prediction.cdf(high) == pytest.approx(0.9, abs=1e-4)
    draws = prediction.sample(400, 0)
    assert np.mean(draws <= high) == pytest.approx(0.9, abs=4 * np.sqrt(0.09 / draws.size))
    error = np.sqrt(prediction["total_var"].mean() / draws.size)
    assert draws.mean() == pytest.approx(prediction.mean.mean(), abs=4 * error)
    scored = igmc.Prediction.from_samples(draws).metrics(y)["crps"]
    assert scored == pytest.approx(prediction.metrics(y)["crps"], rel=0.02)


def test_the_command_gives_the_same_quantiles_and_totals(model, command):
    X, _ = claims(1)
    model.save("claims.igmc")
    X.to_csv("new.csv", index=False)
    prediction = model.predict_uncertainty(X)

    def table(*words):
        return pd.read_csv(io.StringIO(command("predict", "claims.igmc", "new.csv", *words)))

    rows = table("--quantiles", 0.9, "--above", 500)
    assert rows["q_0.9"].to_numpy() == pytest.approx(prediction.quantile(0.9), rel=1e-4)
    assert rows["above_500"].to_numpy() == pytest.approx(1 - prediction.cdf(500), abs=1e-5)
    sums, ours = table("--total", "--by", "region"), pd.DataFrame(prediction.total(X["region"]))
    columns = ["total", "lower", "upper"]
    assert sums.sort_values("region")[columns].to_numpy() == pytest.approx(
        ours.sort_values("region")[columns].to_numpy(), rel=1e-4
    )
    assert list(table("--top", 10)["row"]) == list(model.to_label(X, 10))


def test_a_total_has_the_noise_of_the_new_rows_and_of_the_training_rows(model):
    X, _ = claims(1)
    total = model.predict_uncertainty(X).total()
    # A row's variance is half of the gamma's second moment, 1.5 m², less the square of m / 2.
    deviation = np.sqrt(2 * np.sum(0.5 * (200 * np.exp(X["x"] / 2)) ** 2))
    assert (total["upper"] - total["lower"])[0] == pytest.approx(2 * 1.96 * deviation, rel=0.3)


def test_given_bounds_hold_and_are_checked():
    X, y = claims(0)
    share = 50 + 10 * np.tanh(X["x"]) + np.minimum(y / 100, 3)
    bounded = igmc.Regressor(learners=["linear"], bounds=(35, 65)).fit(X, share)
    far = bounded.predict_uncertainty(X.assign(x=20 * X["x"]))
    assert (far["lower"].min(), far["upper"].max()) == (35, 65)
    with pytest.raises(ValueError, match="bounds"):
        igmc.Regressor(learners=["linear"], bounds=(45, 65)).fit(X, share)


def test_coin_flips_are_noise_that_more_rows_would_not_remove():
    rng = np.random.default_rng(0)
    fitted = igmc.Classifier().fit(rng.normal(size=(500, 50)), rng.integers(2, size=500))
    assert sum(fitted.learners_.values()) == pytest.approx(1)
    assert fitted.epistemic_share_ < 0.05
    assert [step["factor"] for step in fitted.more_data_] == [2, 4, 10]
    assert fitted.more_data_[1]["fall"] < 0.05
