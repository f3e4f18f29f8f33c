"""Put intervals on a regression, and find the rows to distrust. It needs pandas."""

import numpy as np
import pandas as pd

import igmc

rng = np.random.default_rng(0)


def flats(count: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Simulated flats, and their rents. Larger flats vary more."""
    area, district = rng.uniform(25, 120, count), rng.choice(["centre", "docks", "hills"], count)
    rent = 200 + area * np.where(district == "centre", 14, 9) + rng.normal(0, area)
    return pd.DataFrame({"area": area, "district": district}), rent


model = igmc.Regressor().fit(*flats(600))

new, rent = flats(400)
print(f"95% intervals cover {model.evaluate(new, rent)['coverage']:.0%} of new rents")

# Two rows unlike any in training: a far larger flat, and a district that was never seen.
new.loc[400], new.loc[401] = (400.0, "docks"), (60.0, "airport")
prediction = model.predict_uncertainty(new)
table = new.join(prediction.to_pandas()[["prediction", "lower", "upper", "epistemic_share", "novelty"]])
print("Distrust these first:")
print(table.iloc[prediction.ranking("novelty")[:4]].round(2).to_string())
