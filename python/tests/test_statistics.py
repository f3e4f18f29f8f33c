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


def test_experiments_are_the_commands_from_names_arrays_and_files(command):
    rows = np.arange(30)
    frame = pd.DataFrame(
        {"a": np.exp(SAMPLE), "b": 1 + rows % 4, "user": rows // 2, "n": rows % 3, "arm": rows // 10}
    )
    frame.to_csv("data.csv", index=False)
    shared = ["estimate", "data.csv", "--cluster=user", "--count=n", "--json"]
    theirs = json.loads(command(*shared, "--paired", "--column=a", "--column=b"))
    for ours in (
        igmc.estimate(frame.drop(columns="arm"), paired=True, cluster="user", count="n"),
        igmc.estimate(frame[["a", "b"]], paired=True, cluster=frame["user"], count=rows % 3),
        igmc.estimate("data.csv", column=["a", "b"], paired=True, cluster="user", count="n"),
    ):
        assert ours.summary == theirs and ours.difference.mean == theirs["difference"]["mean"]

    theirs = json.loads(command(*shared, "--ratio=a,b", "--by=arm", "--control=1", "--lower-is-better"))
    ours = igmc.estimate_groups(
        frame, "arm", ratio=("a", "b"), cluster="user", count="n", control=1, lower_is_better=True
    )
    assert ours.summary["comparisons"] == theirs["comparisons"] and list(ours.comparisons) == ["0", "2"]
    assert ours.probability_best == {group["name"]: group["probability_best"] for group in theirs["groups"]}


def test_a_variant_has_draws_of_its_difference_and_lift():
    test = pickle.loads(pickle.dumps(igmc.estimate_groups(counts={"new": (60, 500), "control": (50, 500)})))
    new, control, variant = test["new"].draws, test[test.control].draws, test.comparisons["new"]
    np.testing.assert_array_equal(test.difference.draws, new - control)
    np.testing.assert_allclose(variant.lift.draws, new / control - 1, atol=1e-12)
    assert variant.expected_loss == pytest.approx(np.maximum(control - new, 0).mean())


def test_a_function_may_interpolate_or_correct_for_its_rows():
    for function in (np.median, lambda x: np.quantile(x, 0.9), lambda x: x.std(ddof=1)):
        low, high = igmc.estimate(SAMPLE, statistic=function, chains=200).interval()
        assert low < function(SAMPLE) < high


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
        (lambda: igmc.estimate(np.arange(100), statistic=np.sum), ValueError, "number of rows"),
        (lambda: igmc.estimate(SAMPLE, statistic=stats.sem), ValueError, "number of rows"),
        (lambda: igmc.estimate(SAMPLE, cluster=[1, 2]), ValueError, "2"),
        (lambda: igmc.estimate(SAMPLE, Urn(), cluster=np.arange(30)), ValueError, "cluster"),
        (lambda: igmc.estimate(counts=(1, 3), paired=True), ValueError, "summary counts"),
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
