"""Modules that igmc's engine cannot run."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import igmc
from igmc._torch.gradients import Gradients


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def normed(outputs=1):
    return nn.Sequential(nn.Linear(1, 32), nn.LayerNorm(32), nn.GELU(), nn.Linear(32, outputs))


def trained(module, loss, steps=200):
    optimiser = torch.optim.Adam(module.parameters(), 0.02)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
    return module


def wave(rows, low=1.0, high=3.0):
    X = (low + (high - low) * torch.rand(rows, 1)) * torch.randn(rows, 1).sign()
    return X, (2 * X).cos() + 0.1 * torch.randn(rows, 1)


@pytest.mark.parametrize(("layers", "chosen"), [("auto", "gradients"), ("last", "last")])
def test_intervals_hold_in_a_gap_and_beyond_the_data(layers, chosen):
    module, (X, y) = normed(), wave(400)
    trained(module, lambda: F.mse_loss(module(X), y))
    model = pickle.loads(pickle.dumps(igmc.from_torch(module, (X, y), wave(400), layers=layers)))
    assert model.layers == chosen
    np.testing.assert_allclose(model.predict(X), module(X)[:, 0].detach(), atol=1e-6)
    assert 0.91 < model.evaluate(wave(2000))["coverage"] < 0.985
    for low, high in (0, 0.8), (3.3, 6):
        assert model.evaluate(*wave(300, low, high))["coverage"] > 0.8
    assert model.monitor(wave(300, 0, 2)[0])["drifted"] and not model.monitor(wave(300))["drifted"]
    X, y = wave(900)
    assert model.update(X[:300], y[:300] + 1).evaluate(X[300:], y[300:] + 1)["coverage"] > 0.9


class MeanAndVariance(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = normed(2)

    def forward(self, x):
        mean, spread = self.body(x).unbind(1)
        return mean, F.softplus(spread) + 1e-4


def test_a_module_may_give_its_own_variance():
    def rows(count):
        X = 2 * torch.rand(count, 1)
        return X, X[:, 0] + (0.05 + X[:, 0] ** 2 / 4) * torch.randn(count)

    module, (X, y) = MeanAndVariance(), rows(800)
    trained(module, lambda: F.gaussian_nll_loss(module(X)[0], y, module(X)[1]))
    prediction = igmc.from_torch(module, X, rows(800)).predict_uncertainty(torch.tensor([[0.4], [1.8]]))
    np.testing.assert_allclose(prediction.std, [0.09, 0.86], rtol=0.25)
    assert prediction["epistemic_var"][1] > 5 * prediction["epistemic_var"][0]


@pytest.mark.parametrize(
    "make", [normed, lambda _: nn.Sequential(nn.Linear(1, 4), nn.ReLU(), nn.Linear(4, 3))]
)
def test_a_compiled_module_is_its_original(make):
    module, X = make(3), torch.randn(60, 1)
    plain, compiled = (igmc.from_torch(one, X) for one in (module, torch.compile(module)))
    assert compiled.layers == plain.layers
    assert compiled.predict_uncertainty(X).to_pandas().equals(plain.predict_uncertainty(X).to_pandas())


class Recurrent(nn.Module):
    """It branches on a value, so it cannot be mapped over rows."""

    def __init__(self):
        super().__init__()
        self.memory, self.unused, self.last = nn.LSTM(2, 3), nn.Linear(1, 1), nn.Linear(3, 2)

    def forward(self, x):
        return self.last(self.memory(x.transpose(0, 1) if x.isfinite().all() else x)[0][-1])


@pytest.mark.parametrize(("module", "shape"), [(Recurrent(), (5, 4, 2)), (normed(2), (5, 1))])
def test_sketched_gradients_have_the_inner_products_of_real_ones(module, shape):
    X = torch.randn(shape)
    weights = [*module.requires_grad_().parameters()]
    each = (
        torch.autograd.grad(one, weights, retain_graph=True, materialize_grads=True)
        for one in module(X).flatten()
    )
    real = torch.stack([torch.cat([part.flatten() for part in parts]) for parts in each])
    with torch.no_grad():
        sketched = Gradients(module.requires_grad_(False), 0)(X, lambda outputs: outputs["first"], 2).flatten(
            0, 1
        )
    np.testing.assert_allclose(sketched @ sketched.T, real @ real.T, atol=1e-4)
    assert all(weight.grad is None and not weight.requires_grad for weight in weights)


def test_a_classifiers_gradients_agree_with_the_engine():
    module, X = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 6)), torch.randn(1500, 2)
    y = torch.multinomial((2 * X @ torch.randn(2, 6)).softmax(1), 1)[:, 0]
    trained(module, lambda: F.cross_entropy(module(X[:1000]), y[:1000]), 100)
    engine, gradients = (
        igmc.from_torch(module, X[:1000], layers=layers).predict_uncertainty(X[1000:])["epistemic_share"]
        for layers in ("all", "gradients")
    )
    assert np.corrcoef(np.log(engine), np.log(gradients))[0, 1] > 0.9
    assert 0.5 < np.median(gradients / engine) < 2


class Picking(nn.Module):
    """Scores every token and picks the last real one, as GPT-2 does. Its head sees one feature."""

    def __init__(self):
        super().__init__()
        self.words, self.mix = nn.Embedding(60, 16), nn.TransformerEncoderLayer(16, 2, 16, batch_first=True)
        self.narrow, self.score = nn.Linear(16, 1), nn.Linear(1, 2, bias=False)

    def forward(self, input_ids, attention_mask):
        states = self.mix(self.words(input_ids), src_key_padding_mask=attention_mask == 0)
        logits = self.score(self.narrow(states).tanh())
        return SimpleNamespace(logits=logits[torch.arange(len(logits)), attention_mask.sum(1) - 1])


def sentences(rows, low, high):
    mask = (torch.arange(20) < torch.randint(12, 21, (rows, 1))).long()
    return {"input_ids": torch.randint(low, high, (rows, 20)) * mask, "attention_mask": mask}


@pytest.mark.parametrize("validated", [False, True])
def test_early_layers_show_foreign_tokens_and_padding_does_not_count(validated):
    module, usual, foreign = Picking().eval(), sentences(100, 1, 50), sentences(50, 57, 60)
    held_out = sentences(200, 1, 50) | {"labels": torch.randint(2, (200,))} if validated else None
    model = igmc.from_torch(module, sentences(300, 1, 50), held_out)
    ours, theirs = model.predict_uncertainty(usual), model.predict_uncertainty(foreign)
    assert ours["prediction"].tolist() == module(**usual).logits.argmax(1).tolist()
    assert igmc.separation(ours["novelty"], theirs["novelty"])["auroc"] > 0.95
    padded = model.predict_uncertainty({name: F.pad(values, (0, 9)) for name, values in usual.items()})
    np.testing.assert_allclose(padded.strangeness, ours.strangeness, rtol=1e-2)


def test_a_head_that_is_not_linear_is_taken_too():
    module = nn.Sequential(nn.Conv2d(1, 4, 3), nn.GELU(), nn.Conv2d(4, 7, 4), nn.Flatten())
    X, y = torch.randn(200, 1, 6, 6), torch.arange(200) % 7
    model = igmc.from_torch(module, X[:100], (X[100:], y[100:]), classes=list("abcdefg"))
    usual, far = (model.predict_uncertainty(rows) for rows in (X, X + 9))
    assert model.predict(X).tolist() == ["abcdefg"[place] for place in module(X).argmax(1)]
    assert far["novelty"].min() > 0.98 and far["epistemic_share"].min() > usual["epistemic_share"].mean()
    assert model.report((X, y), ood={"far": X + 9}).summary["rows"] == 200
