import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import igmc

DRAWS = 600


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Around(nn.Module):
    """`step(layer, x)` on rows of 24 numbers, and then a linear layer."""

    def __init__(self, layer, step):
        super().__init__()
        self.layer, self.step, self.last = layer, step, nn.Linear(24, 1)

    def forward(self, x):
        return self.last(self.step(self.layer, x).reshape(len(x), 24))


def shaped(layer, *shape):
    return Around(layer, lambda layer, x: layer(x.reshape(len(x), *shape)))


def steps_first(layer, step):
    return Around(layer, lambda layer, x: step(layer, x.reshape(-1, 6, 4).transpose(0, 1)).transpose(0, 1))


def attend(layer, x):
    x = x.reshape(-1, 1, 6, 4)
    return F.scaled_dot_product_attention(x, x, x, dropout_p=0.4 * layer.training)


class RunningScale(nn.Module):
    """A norm layer of the user's own."""

    def __init__(self):
        super().__init__()
        self.register_buffer("size", torch.ones(()))

    def forward(self, x):
        if self.training:
            self.size = 5 * x.std()
        return x / self.size


KINDS = {
    "plain": lambda: shaped(nn.Dropout(0.3, inplace=True), 24),
    "1d": lambda: shaped(nn.Dropout1d(0.3), 4, 6),
    "2d": lambda: shaped(nn.Dropout2d(0.3), 4, 2, 3),
    "2d on flat input": lambda: shaped(nn.Dropout2d(0.3), 24),
    "3d": lambda: shaped(nn.Dropout3d(0.3), 3, 2, 2, 2),
    "alpha": lambda: shaped(nn.AlphaDropout(0.3), 24),
    "feature alpha": lambda: shaped(nn.FeatureAlphaDropout(0.3), 4, 6),
    "function": lambda: Around(nn.Identity(), lambda layer, x: F.dropout(x, 0.3, layer.training)),
    "transformer": lambda: steps_first(nn.TransformerEncoderLayer(4, 2, 8, 0.3), lambda layer, x: layer(x)),
    "fused": lambda: shaped(nn.TransformerEncoderLayer(4, 2, 8, 0.3, batch_first=True), 6, 4),
    "attention": lambda: steps_first(nn.MultiheadAttention(4, 2, 0.4), lambda layer, x: layer(x, x, x)[0]),
    "dot product": lambda: Around(nn.Identity(), attend),
    "lstm": lambda: steps_first(nn.LSTM(4, 4, 2, dropout=0.4), lambda layer, x: layer(x)[0]),
    "gru": lambda: steps_first(nn.GRU(4, 4, 2, dropout=0.4), lambda layer, x: layer(x)[0]),
    "norms": lambda: shaped(nn.Sequential(nn.Dropout(0.3), nn.BatchNorm1d(24), RunningScale()), 24),
}


@pytest.mark.filterwarnings("ignore:dropout2d")
@pytest.mark.parametrize("kind", KINDS)
def test_dropout_is_the_modules_own_in_training_mode(kind):
    module, X = KINDS[kind]().eval(), 1 + torch.randn(3, 24)
    before, original, random_state = copy.deepcopy(module.state_dict()), X.clone(), torch.get_rng_state()
    prediction = igmc.mc_dropout(module, X, DRAWS, noise_variance=1.0)
    assert torch.equal(X, original) and torch.equal(torch.get_rng_state(), random_state)
    assert all(torch.equal(value, before[name]) for name, value in module.state_dict().items())
    assert not any(part.training for part in module.modules())

    for part in module.modules():
        part.training = not isinstance(part, nn.BatchNorm1d | RunningScale)
    own = module(X.repeat(20 * DRAWS, 1)).detach().reshape(-1, 3).double()
    squares = (own - own.mean(0)).square()
    for ours, draws in (prediction.mean, own), (prediction["epistemic_var"], squares):
        assert (np.abs(ours - draws.mean(0).numpy()) < 4.5 * draws.std(0).numpy() / np.sqrt(DRAWS)).all()


def test_dropout_follows_the_seed_and_takes_one_row_through_batch_norm():
    module, row = KINDS["norms"](), torch.randn(1, 24)
    first, same, other = (igmc.mc_dropout(module, row, seed=seed).mean for seed in (1, 1, 2))
    assert (first == same).all() and (first != other).all()
    assert all(part.training for part in module.modules())


def test_compiled_modules_drop_as_their_originals():
    module, X = nn.Sequential(nn.Dropout(0.3), nn.BatchNorm1d(4), nn.Linear(4, 3)), torch.randn(5, 4)
    in_place = copy.deepcopy(module)
    in_place.compile()
    for compiled in torch.compile(module), nn.Sequential(torch.compile(module)), in_place:
        np.testing.assert_allclose(igmc.mc_dropout(compiled, X).mean, igmc.mc_dropout(module, X).mean, 1e-5)


class Ending(nn.Module):
    def __init__(self, body, end):
        super().__init__()
        self.body, self.end = body, end

    def forward(self, x):
        return self.end(self.body(x))


@pytest.mark.parametrize(
    ("outputs", "end"),
    [
        (3, lambda z: (z, z.softmax(1))),
        (3, lambda z: (z.softmax(1), z)),
        (3, lambda z: (z, z.log_softmax(1))),
        (3, lambda z: {"logits": z, "features": 2 * z}),
        (1, lambda z: (z, z.sigmoid())),
        (1, torch.sigmoid),
    ],
)
def test_logits_and_probabilities_are_one_classifier(outputs, end):
    body, X = nn.Sequential(nn.Linear(4, 16), nn.Dropout(0.2), nn.Linear(16, outputs)), 5 * torch.randn(20, 4)
    ended = Ending(body, end)
    np.testing.assert_allclose(igmc.mc_dropout(ended, X).mean, igmc.mc_dropout(body, X).mean, atol=1e-6)
    np.testing.assert_allclose(igmc.ensemble([ended, body], X)["epistemic_var"], 0, atol=1e-10)


def test_a_mean_and_a_variance_are_a_regressor():
    body, X = nn.Linear(4, 2), torch.randn(6, 4)
    mean, deviation = body(X)[:, 0].detach(), body(X)[:, 1].detach().exp()
    for end in (
        lambda z: (z[:, 0], (2 * z[:, 1]).exp()),
        lambda z: torch.distributions.Normal(z[:, 0], z[:, 1].exp()),
    ):
        prediction = igmc.ensemble([Ending(body, end)] * 2, X)
        np.testing.assert_allclose([prediction.mean, prediction.std], [mean, deviation], 1e-5)
    with pytest.raises(ValueError, match="neither"):
        igmc.ensemble([Ending(body, lambda z: (z[:, 0], z[:, 1] - 9))] * 2, X)


def test_ensembles_and_augmentation():
    modules, X = [nn.Linear(4, 3) for _ in range(4)], torch.randn(6, 4)
    draws = torch.stack([module(X).softmax(1) for module in modules]).detach()
    np.testing.assert_allclose(
        igmc.ensemble(modules, X)["epistemic_var"], draws.var(0, correction=0).sum(1), rtol=1e-4
    )
    original, random_state = X.clone(), torch.get_rng_state()
    first, second = (igmc.augmented(modules[0], X, lambda x: x.add_(torch.randn_like(x))) for _ in range(2))
    assert (first.mean == second.mean).all() and (first["epistemic_var"] > 0).all()
    assert torch.equal(X, original) and torch.equal(torch.get_rng_state(), random_state)


def test_draws_that_cannot_differ_are_refused():
    X, linear = torch.randn(20, 4), nn.Linear(4, 3)
    for call, words in [
        (lambda: igmc.mc_dropout(linear, X), "no dropout"),
        (lambda: igmc.mc_dropout(nn.Sequential(nn.Dropout(0), linear), X), "no dropout"),
        (lambda: igmc.ensemble([linear], X), "at least 2"),
        (lambda: igmc.ensemble([linear, linear], (X, torch.randn(20, 3))), "noise_variance"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
