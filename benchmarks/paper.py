"""Reproduces Figure 1 and Tables 1 to 3 of Zhang (2023) as pictures."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from harness import ROOT, igmc, read_idx
from mnist import ANGLES, LETTERS, SMALL, Mnist, arguments_with_work, table
from scipy import stats

ROWS, SUCCESSES, MEAN = 50, 15, 2.0
DEPTH, PAPER_DEPTH = 10, 100
TABLES = {
    "digits": (slice(0, 10), [str(digit) for digit in range(10)]),
    "rotations": (slice(10, 18), [f"{angle}°" for angle in ANGLES]),
    "letters": (slice(18, 26), list(LETTERS)),
}


def figure_1(work: Path, out: Path) -> None:
    """Algorithm 1 with the paper's plug-in Φ, beside the Bayesian posterior."""
    quantiles = stats.expon.ppf((np.arange(ROWS) + 0.5) / ROWS)
    cases = [
        ("(a) bernoulli", np.arange(ROWS) < SUCCESSES, stats.beta(SUCCESSES, ROWS - SUCCESSES)),
        ("(b) exponential", MEAN * quantiles / quantiles.mean(), stats.invgamma(ROWS, scale=ROWS * MEAN)),
    ]
    figure, panels = plt.subplots(2, 3, figsize=(10, 5.6), sharex="row", sharey=True, layout="constrained")
    for (title, sample, bayes), row in zip(cases, panels, strict=True):
        pd.DataFrame({"x": sample.astype(float)}).to_csv(work / "sample.csv", index=False)
        for size, panel in zip([10, 100, 1000], row, strict=True):
            distances = []
            for seed in range(3):
                settings = [
                    "--family",
                    title[4:],
                    "--prior",
                    0,
                    "--chains",
                    size,
                    "--depth",
                    size,
                    "--seed",
                    seed,
                ]
                igmc("estimate", work / "sample.csv", *settings, "--draws", work / "draws.csv")
                draws = pd.read_csv(work / "draws.csv").iloc[:, -1]
                panel.ecdf(draws, label=f"seed {seed}", linewidth=1.2)
                distances.append(stats.kstest(draws, bayes.cdf).statistic)
            grid = np.linspace(*bayes.ppf([0.0005, 0.9995]), 200)
            panel.plot(grid, bayes.cdf(grid), "k--", label="Bayesian", linewidth=1.2)
            panel.set(title=f"{title[:4]}{title[4:].capitalize()}, N = H = {size}", xlabel="μ")
            print(
                f"{title}, N = H = {size}: the largest gap between the CDFs averages {np.mean(distances):.2f}"
            )
        row[0].set_ylabel("Posterior CDF")
    panels[0, 0].legend(loc="lower right")
    figure.savefig(out / "figure-1.png", dpi=90)


def cells(result: pd.DataFrame, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Query × class p, and the 4σ² that `depth` labels of the closed form's urn show, floor included."""
    p, share = result.filter(regex=r"^p_").to_numpy(), result.epistemic_share.to_numpy()[:, None]
    return p, 4 * p * (1 - p) * (share + (1 - share) / depth)


def draw_table(
    path: Path, images: np.ndarray, names: list[str], blocks: dict[str, tuple[np.ndarray, ...]]
) -> None:
    """The images over one block of `p [4σ²]` cells for each source."""
    layout = {"figsize": (1.05 * len(names) + 0.5, 1 + 2.3 * len(blocks)), "layout": "constrained"}
    figure, (top, *panels) = plt.subplots(1 + len(blocks), height_ratios=[0.36] + [1] * len(blocks), **layout)
    for place, (image, name) in enumerate(zip(images, names, strict=True)):
        inset = top.inset_axes((place / len(names), 0, 1 / len(names), 1))
        inset.imshow(image, cmap="gray_r")
        inset.set_title(name, fontsize=10)
        inset.axis("off")
    top.axis("off")
    for panel, (title, (p, spread)) in zip(panels, blocks.items(), strict=True):
        panel.imshow(p.T, cmap="Blues", vmin=0, vmax=2.6, aspect="auto")
        for (query, label), value in np.ndenumerate(p):
            style = {"va": "center", "fontsize": 8.5, "alpha": 1 if value >= 0.0005 else 0.3}
            panel.text(query - 0.03, label, f"{100 * value:.1f}", ha="right", **style)
            panel.text(query, label, f"[{spread[query, label]:.2f}]", color="firebrick", **style)
        panel.set(xticks=[], yticks=range(10), ylabel="Label")
        panel.set_title(title, fontsize=10, loc="left")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = arguments_with_work(__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "docs" / "paper", help="where the pictures go")
    parser.add_argument("--alongside", type=Path, help="an idx file of more images to share the retrainings")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    mnist = Mnist(options.data, options.work)
    figure_1(options.work, options.out)

    images = mnist.paper_images()
    queries, chains = mnist.save("paper-images", images), 4 if options.quick else options.chains
    full = table("predict", mnist.model(SMALL if options.quick else 60000), queries, "--per-class")
    small = table("predict", mnist.model(SMALL), queries, "--per-class")
    rows = "6,000" if options.quick else "60,000"
    blocks = {
        f"Closed form, {rows} images, H = {PAPER_DEPTH}": cells(full, PAPER_DEPTH),
        f"Closed form, 6,000 images, H = {DEPTH}": cells(small, DEPTH),
    }
    if chains:
        shared = np.concatenate([images, read_idx(options.alongside)]) if options.alongside else images
        draws = mnist.chains(shared, chains, DEPTH)[1]
        blocks[f"Real retraining, 6,000 images, N = {chains}, H = {DEPTH}"] = draws.mean(1), 4 * draws.var(1)
    for name, (part, names) in TABLES.items():
        shown = {title: tuple(array[part] for array in block) for title, block in blocks.items()}
        draw_table(options.out / f"{name}.png", images[part], names, shown)
        for title, (p, spread) in shown.items():
            doubtful = p.max(1) < 0.995
            shares = spread[doubtful].sum(1) / (4 * p * (1 - p))[doubtful].sum(1)
            print(
                f"{name}; {title}: the share averages {shares.mean():.2f} over {len(shares)} doubtful images"
            )


if __name__ == "__main__":
    main()
