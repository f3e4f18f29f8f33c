import copy
import pickle

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import igmc


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Handwritten(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 5, 3, padding="same"), nn.Conv2d(5, 4, 2, bias=False)
        self.hidden, self.last = nn.Linear(24, 7), nn.Linear(7, 3)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.first(x)), 2)
        x = torch.tanh(self.second(x))
        x = F.dropout(self.hidden(x.view(x.size(0), -1)).relu(), 0.5, self.training)
        return F.log_softmax(self.last(x), dim=1)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.last = nn.Linear(8, 3)
        self.body = nn.Sequential(nn.Flatten(), nn.Linear(144, 8), nn.BatchNorm1d(8), nn.Dropout(0.3))

    def forward(self, x):
        x = self.body(x)
        return self.last(x + x.sin())


class Transposing(nn.Module):
    """Made of known layers, in an order that the engine would get wrong."""

    def __init__(self):
        super().__init__()
        self.last = nn.Linear(144, 3)

    def forward(self, x):
        return self.last(x[:, [2, 0, 1]].flatten(1))


class Reversed(nn.Module):
    """Passes for a step that only picks values."""

    def forward(self, x):
        return x[:, [7, 6, 5, 4, 3, 2, 1, 0]]


def pooled():
    layers = (
        nn.Conv2d(3, 4, 3, 1, 1),
        nn.SiLU(),
        nn.AvgPool2d(2),
        nn.Flatten(),
        nn.Linear(48, 3),
        nn.Softmax(1),
    )
    return nn.Sequential(*layers)


def images(rows=80):
    return torch.randn(rows, 3, 8, 6)


def state(module):
    return pickle.dumps(
        [
            (name, part.training, len(part._forward_hooks), len(part._forward_pre_hooks))
            for name, part in module.named_modules()
        ]
        + [value.tolist() for value in module.state_dict().values()]
    )


@pytest.mark.parametrize(
    ("make", "layers"), [(Handwritten, "all"), (pooled, "all"), (Residual, "last"), (Transposing, "last")]
)
def test_the_module_and_its_probabilities_are_unchanged(make, layers):
    module, X = make(), images()
    next(module.children()).eval()
    before, random_state = state(module), torch.get_rng_state()
    model = igmc.from_torch(module, TensorDataset(X, torch.arange(80) % 3), classes=["a", "b", "c"])
    prediction = model.predict_uncertainty(X)
    assert state(module) == before and torch.equal(torch.get_rng_state(), random_state)
    assert model.layers == layers and set(prediction["prediction"]) <= {"a", "b", "c"}
    outputs = module.eval()(X).detach()
    np.testing.assert_allclose(prediction.mean, outputs if make is pooled else outputs.softmax(1), atol=1e-5)
    again = pickle.loads(pickle.dumps(model)).predict_uncertainty(DataLoader(X, batch_size=7))
    np.testing.assert_allclose(again["epistemic_share"], prediction["epistemic_share"], rtol=1e-3)


def test_a_whole_network_is_a_model_file_and_validation_adds_sets():
    module, X, held_out = Handwritten().eval(), images(), images(200)
    model = igmc.from_torch(module, X, (held_out, torch.arange(200) % 3))
    model.save("model.igmc")
    ours, loaded = model.predict_uncertainty(X), igmc.load("model.igmc").predict_uncertainty(X.numpy())
    assert ours.to_pandas().equals(loaded.to_pandas()) and "set" in ours.columns()
    assert ours["prediction"].tolist() == module(X).argmax(1).tolist()


def test_one_logit_behaves_as_zero_and_itself():
    one, two, X = nn.Linear(4, 1), nn.Linear(4, 2), torch.randn(50, 4)
    two.weight.data, two.bias.data = F.pad(one.weight.data, (0, 0, 1, 0)), F.pad(one.bias.data, (1, 0))
    expected = igmc.from_torch(two, X).predict_uncertainty(X).to_pandas()
    for module in (one, nn.Sequential(one, nn.Sigmoid())):
        assert (
            igmc.from_torch(module, (X, (X[:, 0] > 0).float()))
            .predict_uncertainty(X)
            .to_pandas()
            .equals(expected)
        )
    np.testing.assert_allclose(igmc.ensemble([one, one], X).mean, two(X).softmax(1).detach(), atol=1e-6)


def test_thousands_of_classes_need_no_dense_jacobian():
    module, X = nn.Linear(128, 3100), torch.randn(100, 128)
    prediction = igmc.from_torch(module, X).predict_uncertainty(X[:5])
    assert prediction.mean.shape == (5, 3100) and (prediction["epistemic_share"] > 0).all()


@pytest.mark.parametrize("layers", ["all", "gradients", "last"])
def test_a_linear_regressor_gets_the_variances_of_least_squares(layers):
    noise, X = torch.tensor([0.1, 10.0]), torch.randn(4400, 3)
    y = (
        50
        + 30 * X @ torch.tensor([[1.0, 2.0], [0.0, -1.0], [1.0, 0.5]]) * noise
        + noise * torch.randn(4400, 2)
    )
    design, module = F.pad(X[:400], (0, 1), value=1).double(), nn.Linear(3, 2)
    solution = torch.linalg.lstsq(design, y[:400].double()).solution.float()
    module.weight.data, module.bias.data = solution[:3].T, solution[3]
    model = igmc.from_torch(module, (X[:400], y[:400]), (X[400:2400], y[400:2400]), layers=layers)
    prediction = model.predict_uncertainty(X[2400:])
    np.testing.assert_allclose(prediction.mean, module(X[2400:]).detach(), atol=1e-3)
    queries = F.pad(X[2400:], (0, 1), value=1).double()
    leverage = ((queries @ torch.linalg.inv(design.T @ design)) * queries).sum(1)
    for target in range(2):
        lower, upper, truth = (
            prediction[f"lower_y{target}"],
            prediction[f"upper_y{target}"],
            y[2400:, target].numpy(),
        )
        # The noise and the coverage are each measured on 2,000 rows.
        assert np.mean((lower <= truth) & (truth <= upper)) == pytest.approx(
            0.95, abs=4 * np.sqrt(2 * 0.0475 / 2000)
        )
        ratios = prediction[f"epistemic_var_y{target}"] / (leverage * noise[target] ** 2).numpy()
        # The few rows that lie apart from the training data have their doubt besides.
        assert np.quantile(ratios, [0, 0.95]) == pytest.approx([1, 1], rel=4 * np.sqrt(2 / 2000))


def test_what_cannot_work_is_refused():
    X, linear = torch.randn(20, 4), nn.Linear(4, 3)
    diverged = copy.deepcopy(linear)
    diverged.bias.data[0] = torch.nan
    for call, words in [
        (lambda: igmc.from_torch(linear, X, layers="last").predict_uncertainty(X / 0), "finite"),
        (lambda: igmc.from_torch(Residual(), images(), layers="all"), "batchnorm1d"),
        (lambda: igmc.from_torch(linear, (X, torch.randn(20, 3))), "validation"),
        (lambda: igmc.from_torch(linear, X, (X, torch.arange(20))), "0 to 2"),
        (lambda: igmc.from_torch(linear, (X, (X[:, :3] > 0).float())), "multi-label"),
        (lambda: igmc.from_torch(nn.Linear(4, 1), (X, torch.arange(20))), "task='regression'"),
        (lambda: igmc.from_torch(linear, X[:0]), "no rows"),
        (lambda: igmc.from_torch(diverged, X), "not finite"),
        (lambda: igmc.from_torch(linear, X).predict_uncertainty(X[0]), "shaped"),
        (lambda: igmc.from_torch(linear, X).predict_uncertainty(X / 0), "finite"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


def test_a_regressor_is_not_silently_misread():
    module, X = nn.Sequential(nn.Linear(1, 1), nn.ReLU()), torch.randn(100, 1)
    module[0].weight.data, module[0].bias.data = torch.ones(1, 1), torch.full((1,), 5.0)
    data = (X, X + 5 + 0.1 * torch.randn(100, 1))
    with pytest.warns(UserWarning, match="logit"):
        igmc.from_torch(module[0], X)
    assert igmc.from_torch(module, data, data).predict(torch.tensor([[-8.0], [1.0]])).tolist() == [0, 6]


@pytest.mark.parametrize("hidden", [nn.Sigmoid(), Reversed()])
def test_an_offset_hides_no_wrong_import(hidden):
    module, X = nn.Sequential(nn.Linear(2, 8), hidden, nn.Linear(8, 1)), 3 * torch.randn(200, 2)
    module[2].bias.data += 10_000
    own = module(X).detach()
    data = (X, own + 0.1 * torch.randn(200, 1))
    model = igmc.from_torch(module, data, data)
    assert model.layers != "all"
    np.testing.assert_allclose(model.predict_uncertainty(X)["prediction"], own[:, 0], rtol=0, atol=0.005)
    module[1] = nn.SiLU()
    assert igmc.from_torch(module, data, data).layers == "all"


def test_a_mode_comes_back_through_the_modules_own_train():
    class Merging(nn.Linear):
        merged = False

        def train(self, mode=True):
            self.merged = not mode
            return super().train(mode)

    module = nn.Sequential(Merging(4, 4), nn.Dropout(0.1), Merging(4, 3).eval())
    igmc.from_torch(module, torch.randn(30, 4))
    igmc.mc_dropout(module, torch.randn(30, 4))
    assert [(part.training, part.merged) for part in module[::2]] == [(True, False), (False, True)]
