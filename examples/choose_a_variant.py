"""Decide between two variants of a page from their conversions."""

import numpy as np

import igmc

test = igmc.estimate_groups(counts={"A": (120, 2400), "B": (150, 2450)})  # (conversions, visitors)
for name, rate in test.items():
    low, high = rate.interval(0.95)
    print(f"{name} converts {rate.mean:.2%} of visitors (95% interval {low:.2%} to {high:.2%})")

lift = test.difference  # B less A
print(f"B is better with probability {lift.probability_above(0):.2f}")

# What each choice costs if it is the wrong one, averaged over the posterior.
regret = {"A": np.maximum(lift.draws, 0).mean(), "B": np.maximum(-lift.draws, 0).mean()}
choice = min(regret, key=regret.get)
print(f"Choose {choice}: it expects to lose {10_000 * regret[choice]:.1f} conversions in 10,000 visitors")

test.plot().save("variants.svg")
