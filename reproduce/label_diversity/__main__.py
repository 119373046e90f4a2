"""Squared error, one head, the binning schemes, CORN and HL-Gauss on ordered labels."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from reproduce.common import Run, parse, spread
from reproduce.label_diversity import figures
from reproduce.label_diversity.data import DATA_SETS, DataSet, Rows, Split
from reproduce.label_diversity.methods import METHODS, random
from reproduce.label_diversity.training import Budget, evaluate

HEADS = (1, 3, 10, 30, 100)

Runs = list[dict[str, float]]


def main(argv: Sequence[str] | None = None) -> None:
    run = parse("label_diversity", __doc__, argv)
    found = {name: data for name, data in DATA_SETS.items() if (run.data / data.file).exists()}
    if not found:
        raise SystemExit(
            f"{run.data} holds none of the data sets: see docs/reproductions/label_diversity.md."
        )
    results: dict = {"missing": sorted(DATA_SETS.keys() - found.keys()), "data": {}}
    for name, data in found.items():
        runs = _compare(run, data, METHODS)
        results["data"][name] = {method: _summary(own, runs) for method, own in runs.items()}
        for method, summary in results["data"][name].items():
            print("{:8} {:18} MAE {mean:.3f} ± {std:.3f}".format(name, method, **summary["mae"]), flush=True)
        if name == "digits":
            others = {heads: partial(random, heads=heads) for heads in HEADS if heads != 30}
            sweep = {30: runs["random"], **_compare(run, data, others)}
            results["heads"] = {heads: _summary(sweep[heads], {}) for heads in HEADS}
            figures.against_heads(results["heads"], results["data"][name], run.out / "heads.png")
    figures.against_one_head(results["data"], run.out / "methods.png")
    run.save(results)


def _compare(run: Run, data: DataSet, methods: Mapping[object, Callable]) -> dict[object, Runs]:
    """Every method's scores for each seed. A seed fixes the split, the hidden weights and the batches."""
    budget, seeds = {
        "quick": (Budget([1e-2], data.epochs // 4, data.batch_size, 32), 2),
        "default": (Budget([3e-3, 1.2e-2], data.epochs, data.batch_size, 64), data.seeds),
        "full": (Budget([3e-4, 1e-3, 3e-3, 1e-2], 3 * data.epochs, data.batch_size, 256), 10),
    }[run.size]
    runs: dict[object, Runs] = {name: [] for name in methods}
    for seed in range(seeds):
        parts = data.load(run.data / data.file, seed)
        split = Split(*(Rows(x.to(run.device), y.to(run.device)) for x, y in parts))
        for name, build in methods.items():
            runs[name].append(evaluate(build, split, budget, seed))
    return runs


def _summary(own: Runs, runs: Mapping[object, Runs]) -> dict[str, object]:
    scores = set.intersection(*map(set, own)) - {"rate", "logits"}
    summary: dict[str, object] = {
        "logits": own[0]["logits"],
        "rates": " ".join(str(one["rate"]) for one in own),
    }
    summary |= {score: spread([one[score] for one in own]) for score in sorted(scores)}
    for rival in sorted(runs.keys() & {"one head", "squared error"}):
        gaps = [ours["mae"] - theirs["mae"] for ours, theirs in zip(own, runs[rival], strict=True)]
        summary[f"mae_minus_{rival}".replace(" ", "_")] = spread(gaps)
    return summary


if __name__ == "__main__":
    main()
