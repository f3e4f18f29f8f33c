"""How closely the closed form follows real retraining, and how well it tells outsiders from digits."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import duration, example, igmc, mnist_arguments, read_idx
from mnist import SMALL, Mnist, arguments_with_work, table

CLASSES = {"penguins": "species", "breast_cancer": "diagnosis", "digits": "digit"}
NUMBERS = {"tables/mcycle": "accel", "uci/concrete": "compressive_strength"}
Rows = Iterator[tuple[str, str]]


def spread(values: list[float]) -> str:
    """A mean over seeds, with its range."""
    return f"{np.mean(values):.4f} ({min(values):.4f} to {max(values):.4f})"


def chains() -> Rows:
    """Our chains against another implementation's. The paper's images share the trainings."""
    theirs = pd.read_csv(options.reference / "chains.csv")
    queries = np.concatenate(
        [mnist.paper_images(), read_idx(options.reference / "chains-queries-idx3-ubyte.gz")]
    )
    ours = (
        mnist.chains(queries, 4 if options.quick else options.chains, 10)[0].tail(len(theirs)).reset_index()
    )
    gaps = (ours.epistemic_share - theirs.epistemic_share) / np.hypot(
        ours.epistemic_share_se, theirs.standard_error
    )
    yield (
        "`retrain` against the reference, root mean square in standard errors",
        f"{np.sqrt((gaps**2).mean()):.2f}",
    )
    yield "Their mean shares", f"{ours.epistemic_share.mean():.3f} and {theirs.epistemic_share.mean():.3f}"


def shares() -> Rows:
    """The closed form against the reference's chains."""
    theirs = pd.read_csv(options.reference / "chains.csv").epistemic_share
    queries = options.reference / "chains-queries-idx3-ubyte.gz"
    ours = [table("predict", mnist.model(SMALL, seed), queries).epistemic_share for seed in seeds]
    yield (
        "Share against the reference, mean absolute error",
        spread([(one - theirs).abs().mean() for one in ours]),
    )
    yield "Mean share", spread([one.mean() for one in ours])


def response() -> Rows:
    """The probability of a label after it is added, on all of MNIST."""
    theirs = pd.read_csv(options.reference / "response.csv")
    queries = options.reference / "response-queries-idx3-ubyte.gz"
    labels = mnist.save("response-labels", theirs.label.to_numpy(np.uint8))
    # Members share nothing, so the mean of single networks is what an ensemble of them gives.
    members = range(1 if options.quick else options.members)
    ours = np.mean(
        [example("bench_retrain", "after", mnist.model(60000, seed), queries, labels) for seed in members], 0
    )
    for count, mine in zip([0, 1, 3, 10, 30], ours.T, strict=True):
        real = theirs[f"p_after_{count}"]
        figures = f"{(real - mine).abs().mean():.3f} ({mine.mean():.3f}, {real.mean():.3f})"
        yield f"After {count} labels: mean absolute error (our mean, the real mean)", figures


def outsiders() -> Rows:
    """AUROC of the test digits against letters and against clothes."""
    test = mnist_arguments(options.data, "t10k")
    letters = mnist.save("letters", mnist.letters()[0])
    others = ["--ood", letters, "--ood", options.data / "fashion-mnist" / "t10k-images-idx3-ubyte.gz"]
    results = [
        json.loads(igmc("evaluate", mnist.model(60000, seed), *test, *others, "--json")) for seed in seeds
    ]
    yield "Test accuracy", spread([result["accuracy"] for result in results])
    for place, name in enumerate(["EMNIST letters", "Fashion-MNIST"]):
        yield f"AUROC against {name}", spread([result["ood"][place]["auroc"] for result in results])


def fitted(name: str, target: str, seed: int = 0) -> tuple[Path, Path, pd.DataFrame]:
    """A default model, its training file, and the inputs of the fifth of the rows that it did not see."""
    rows = pd.read_csv(options.data / f"{name}.csv").dropna().sample(frac=1, random_state=0)
    train, model = (options.work / f"{Path(name).name}{end}" for end in ("-train.csv", f"-{seed}.igmc"))
    rows[len(rows) // 5 :].to_csv(train, index=False)
    if not model.exists():
        igmc("fit", train, "--target", target, "--seed", seed, "-o", model)
    return model, train, rows[: len(rows) // 5].drop(columns=target).reset_index(drop=True)


def saved(name: str, rows: pd.DataFrame) -> Path:
    rows.to_csv(options.work / f"{name}.csv", index=False)
    return options.work / f"{name}.csv"


def scrambled(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows unlike the data: each column is shuffled by itself."""
    generator = np.random.default_rng(0)
    return rows.apply(lambda column: generator.permutation(column.to_numpy())).astype(rows.dtypes)


def numbers() -> Rows:
    """The move after one added observation, at four unseen rows and four pushed away from the data."""
    for name, target in NUMBERS.items():
        model, train, unseen = fitted(name, target)
        far = unseen[4:8] + 2.5 * unseen.std() * np.sign(unseen[4:8] - unseen.mean()) / np.sqrt(
            unseen.shape[1]
        )
        errors = []
        for _, row in pd.concat([unseen[:4], far]).iterrows():
            query = saved("query", row.to_frame().T)
            found = json.loads(igmc("audit", model, query, "--train", train, "--retrainings", 4, "--json"))
            errors.append(abs(found["predicted_response"] / found["observed_response"] - 1))
        figures = f"{np.median(errors):.0%} ({np.median(errors[:4]):.0%}, {np.median(errors[4:]):.0%})"
        yield f"{Path(name).name}: median error of the move (inside, outside)", figures


def audits() -> Rows:
    """The audit's verdict on each table model, as it is and with its response scaled."""
    for name, target in ({f"tables/{name}": target for name, target in CLASSES.items()} | NUMBERS).items():
        model, train, unseen = fitted(name, target)
        queries = saved("candidates", pd.concat([unseen, scrambled(unseen)]))
        found = [
            json.loads(igmc("audit", model, queries, "--train", train, "--scale", scale, "--json"))
            for scale in (1, 4, 0.25)
        ]
        verdicts = ", ".join(one["verdict"] for one in found)
        yield (
            f"{Path(name).name}: matching factor; verdict at 1, 4 and ¼",
            f"{found[0]['matching_factor']:.2f}; {verdicts}",
        )


def speed() -> Rows:
    """A chain's step beside the training in it, on 500 images."""
    seconds = example("bench_retrain", "speed", mnist.model(500), *mnist.training(500))
    yield "A training; a chain's step", f"{duration(seconds['training'])}; {duration(seconds['step'])}"
    yield "Two threads against one", f"{seconds['step'] / seconds['step_on_two']:.2f}x"


if __name__ == "__main__":
    studies = {
        study.__name__: study for study in [chains, shares, response, outsiders, numbers, audits, speed]
    }
    parser = arguments_with_work(__doc__)
    parser.add_argument("--reference", type=Path, help="chains.csv, response.csv and their queries")
    parser.add_argument("--only", nargs="+", choices=studies, help="the studies to run")
    parser.add_argument("--seeds", type=int, default=5, help="how many seeds to average over")
    parser.add_argument("--members", type=int, default=8, help="how many networks the response averages")
    options = parser.parse_args()
    mnist, seeds = Mnist(options.data, options.work), range(1 if options.quick else options.seeds)
    print("| Measure | Result |\n|---|---|")
    for study in options.only or list(studies)[0 if options.reference else 3 :]:
        for measure, result in studies[study]():
            print(f"| {measure} | {result} |", flush=True)
