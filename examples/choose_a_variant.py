"""Decide among three variants of a page from their conversions."""

import igmc

# (conversions, visitors)
test = igmc.estimate_groups(counts={"control": (120, 2400), "B": (150, 2450), "C": (131, 2380)})
for name, rate in test.items():
    low, high = rate.interval(0.95)
    print(f"{name} converts {rate.mean:.2%} of visitors (95% interval {low:.2%} to {high:.2%})")

for name, variant in test.comparisons.items():
    low, high = variant.lift.interval(0.95)
    print(f"{name} lifts the control's rate by {low:+.0%} to {high:+.0%}")

# What each choice costs if it is the wrong one, averaged over the posterior.
choice = min(test.expected_loss, key=test.expected_loss.get)
print(f"Choose {choice}: it is the best with probability {test.probability_best[choice]:.2f},")
print(f"and expects to lose {10_000 * test.expected_loss[choice]:.1f} conversions in 10,000 visitors")

test.plot().save("variants.svg")
