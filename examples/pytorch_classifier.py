"""Add uncertainty to a trained PyTorch classifier. It needs PyTorch, scikit-learn and pandas."""

import torch
from sklearn.datasets import load_digits
from torch import nn

import igmc

# The classifier: plain PyTorch, trained on the digits 0 to 6 only.
torch.manual_seed(0)
digits = load_digits()
order = torch.randperm(len(digits.target))
images = torch.tensor(digits.images, dtype=torch.float32)[order, None] / 16
labels = torch.tensor(digits.target)[order]
known, strangers = labels < 7, images[labels >= 7]
train, validation, test = zip(
    *(part[known].tensor_split([800, 1000]) for part in (images, labels)), strict=True
)

module = nn.Sequential(nn.Conv2d(1, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(144, 7))
optimiser = torch.optim.Adam(module.parameters(), 0.01)
for _ in range(15):
    for batch in torch.randperm(800).split(50):
        optimiser.zero_grad()
        nn.functional.cross_entropy(module(train[0][batch]), train[1][batch]).backward()
        optimiser.step()

# The uncertainty: one call, with no retraining.
model = igmc.from_torch(module, train, validation)
familiar, unfamiliar = model.predict_uncertainty(test), model.predict_uncertainty(strangers)

print(familiar.to_pandas()[["prediction", "probability", "lower", "upper", "novelty", "set"]].head().round(3))
print(f"Accuracy: {familiar.metrics(test[1])['accuracy']:.3f}")
print(
    f"AUROC against 7, 8 and 9: {igmc.separation(familiar.strangeness, unfamiliar.strangeness)['auroc']:.3f}"
)
