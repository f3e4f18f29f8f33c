"""Answer JSON records with JSON, as the handler of a web service would."""

import json

import numpy as np

import igmc

# Once, ahead of time: fit to simulated customers, who leave more often when new and on a monthly plan.
rng = np.random.default_rng(0)
months, plan = rng.integers(1, 72, 2000), rng.choice(["monthly", "yearly"], 2000)
leaves = rng.logistic(size=2000) < 1.5 - 0.08 * months - 2 * (plan == "yearly")
igmc.Classifier().fit({"months": months, "plan": plan}, np.where(leaves, "leaves", "stays")).save(
    "churn.igmc"
)

# When the service starts.
model = igmc.load("churn.igmc")


def answer(body: str) -> str:
    """A JSON list of records in, and a JSON list of answers out."""
    try:
        records = json.loads(body)
        columns = model.predict_uncertainty(records).columns()
        answers = {name: columns[name].tolist() for name in ("prediction", "probability", "novelty")}
        answers |= {"decision": model.decide(records, max_error=0.05).tolist(), "why": model.why(records)}
    except (TypeError, ValueError) as error:
        return json.dumps({"error": str(error)})
    return json.dumps([dict(zip(answers, row, strict=True)) for row in zip(*answers.values(), strict=True)])


REQUEST = """[
    {"months": 50, "plan": "yearly"},
    {"months": 18, "plan": "monthly"},
    {"months": 2400, "plan": "monthly"}
]"""
print(answer(REQUEST))
