import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import igmc

SAMPLE = np.random.default_rng(0).normal(3, 2, 30)


class Urn:
    def __init__(self):
        self.values = []

    def absorb(self, value):
        self.values.append(value)

    def draw(self, rng):
        return self.values[int(rng.random() * len(self.values))]


def test_estimate_is_the_commands(command):
    frame = pd.DataFrame({"x": SAMPLE, "side": ["left", "right"] * 15})
    frame.to_csv("data.csv", index=False)
    theirs = json.loads(
        command("estimate", "data.csv", "--column=x", "--statistic=median", "--seed=3", "--json")
    )
    assert igmc.estimate(frame["x"], statistic="median", seed=3).summary == theirs
    theirs = json.loads(command("estimate", "data.csv", "--by=side", "--json"))
    for ours in (igmc.estimate_groups(frame, "side"), igmc.estimate_groups(SAMPLE, frame["side"])):
        assert ours.summary["difference"] == theirs["difference"]


def test_counts_give_the_beta_posterior():
    result, exact = pickle.loads(pickle.dumps(igmc.estimate(counts=(3, 20)))), stats.beta(3.5, 17.5)
    assert stats.kstest(result.draws, exact.cdf).pvalue > 0.001
    assert result.interval(0.9) == pytest.approx(exact.interval(0.9), abs=0.01)
    assert "<svg" in result.plot()._repr_svg_()


def test_a_python_urn_has_the_urns_variance():
    chains, depth, rows, urn = 800, 60, len(SAMPLE), Urn()
    result = igmc.estimate(SAMPLE, urn, chains=chains, depth=depth)
    variance = SAMPLE.var() / (rows + 1) * depth / (rows + depth)
    assert result.mean == pytest.approx(SAMPLE.mean(), abs=4 * np.sqrt(variance / chains))
    assert result.sd**2 == pytest.approx(variance, rel=4 * np.sqrt(2 / chains))
    assert urn.values == [] and result.summary["family"] == "Urn"
    np.testing.assert_array_equal(
        igmc.estimate(SAMPLE, urn, chains=chains, depth=depth, threads=2).draws, result.draws
    )


def test_a_python_statistic_of_two_columns():
    pairs = np.c_[SAMPLE, 2 * SAMPLE]
    result = igmc.estimate(pairs, statistic=lambda rows: rows[:, 1].sum() / rows[:, 0].sum(), chains=20)
    assert result.draws == pytest.approx(2)


def normal_mean(theta, batch):
    residuals = SAMPLE[batch] - theta[0]
    return -0.5 * residuals @ residuals, [residuals.sum()]


@pytest.mark.parametrize(
    ("method", "settings"), [(igmc.sgld, {"steps": 5000, "sampler": "corrected"}), (igmc.vi, {})]
)
def test_a_python_density_gives_the_conjugate_posterior(method, settings):
    fit = method(normal_mean, [0.0], rows=30, log_prior=lambda t: (-5 * t[0] ** 2, -10 * t), **settings)
    assert fit.mean[0] == pytest.approx(SAMPLE.sum() / 40, abs=0.1 / np.sqrt(40))
    assert fit.sd[0] == pytest.approx(1 / np.sqrt(40), rel=0.07)


def test_measures_match_scipy_in_any_layout():
    draws = np.asfortranarray(np.random.default_rng(0).dirichlet([1, 2, 3], (5, 4, 2)))
    parts, mean = igmc.decompose(draws), draws.mean(axis=0)
    np.testing.assert_allclose(parts["epistemic_var"], draws.var(axis=0).sum(axis=-1))
    information = stats.entropy(mean, axis=-1) - stats.entropy(draws, axis=-1).mean(axis=0)
    np.testing.assert_allclose(parts["mutual_information"], information)
    np.testing.assert_allclose(igmc.kl_divergence(draws, mean), stats.entropy(draws, mean[None], axis=-1))
    np.testing.assert_allclose(
        igmc.Prediction.from_probabilities(draws[:, :, 0])["entropy"], parts["entropy"][:, 0]
    )
    assert igmc.kl_divergence(stats.norm(1).logpdf, stats.norm().logpdf) == pytest.approx(0.5)


def test_members_split_into_noise_and_disagreement():
    prediction = igmc.Prediction.from_normals([[0.0, 5.0], [2.0, 5.0]], [[1.0, 1.0], [3.0, 1.0]])
    assert [prediction[0][name] for name in ("aleatoric_var", "epistemic_var", "total_var")] == [2, 1, 3]
    assert set(prediction.draws(100)[:, 0]) == {0, 2}


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: igmc.estimate([]), ValueError, "no rows"),
        (lambda: igmc.estimate([1.0, np.inf, 2.0]), ValueError, "inf"),
        (lambda: igmc.estimate(SAMPLE, chain=5), TypeError, "chain.*chains"),
        (lambda: igmc.estimate(SAMPLE, level=np.nan), ValueError, "level"),
        (lambda: igmc.estimate(SAMPLE, family=3), TypeError, "absorb and draw"),
        (lambda: igmc.estimate(counts=(5, 3)), ValueError, "5"),
        (lambda: igmc.estimate(counts=(-1, 3)), ValueError, "successes"),
        (lambda: igmc.decompose([[[2.0, 3.0]]] * 2), ValueError, "sum"),
        (lambda: igmc.decompose(0.5), ValueError, "draw"),
        (lambda: igmc.sgld(lambda theta: 0.0, [0.0]), TypeError, "gradient"),
        (lambda: igmc.vi(lambda theta: (0.0, [1, 2]), [0.0]), ValueError, "2 values for 1"),
        (lambda: igmc.Prediction.from_probabilities(np.zeros((0, 2, 2))), ValueError, "draw"),
        (lambda: igmc.Prediction.from_normals([[0.0]], -1), ValueError, "variance"),
        (lambda: igmc.Prediction.from_normals([[0.0]], 1).metrics([1, 2]), ValueError, "2"),
    ],
)
def test_bad_input_names_its_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()
