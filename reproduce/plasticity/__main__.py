"""Plain training, a robust loss, both LAP rules and an oracle, on images, house prices and annotators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.stats import spearmanr

from reproduce.common import Run, parse, spread
from reproduce.plasticity import images, tables
from reproduce.plasticity.figures import RULES, draw_annotators, draw_weights
from reproduce.plasticity.training import CORRUPT_SOURCES, Outcome, Schedule, Task, train_over_seeds

Outcomes = dict[str, list[Outcome]]
MANY_LABELS = 25


@dataclass(frozen=True)
class Size:
    seeds: int
    music_seeds: int
    schedule: Schedule
    image_rows: int | None
    test_rows: int | None
    fixed_features: bool


SIZES = {
    "quick": Size(1, 2, Schedule(steps=300, batch_size=64, haste=10), 1400, 500, True),
    "default": Size(3, 10, Schedule(steps=900, batch_size=128, haste=3), 7000, 3000, True),
    "full": Size(5, 20, Schedule(steps=10_000, batch_size=128, haste=1), None, None, False),
}


def compete(tasks: Sequence[Task], size: Size, run: Run) -> Outcomes:
    robust = "absolute error" if tasks[0].train[1].is_floating_point() else "GCE"
    methods = ["plain", robust, *RULES] + ["clean only"] * bool(tasks[0].corrupt.any())
    return {method: train_over_seeds(tasks, method, size.schedule, run.device) for method in methods}


def summarise(title: str, outcomes: Outcomes) -> dict[str, dict]:
    """Test scores at the chosen and at the last step, the paired gain over plain, and the final weights."""
    summary = {}
    for method, runs in outcomes.items():
        gains = [ours.chosen - plain.chosen for ours, plain in zip(runs, outcomes["plain"], strict=True)]
        summary[method] = {
            "chosen": spread([run.chosen for run in runs]),
            "last": spread([run.test[-1] for run in runs]),
            "minus_plain": spread(gains),
        }
        if method in RULES:
            summary[method]["weights"] = " ".join(f"{weight:.2f}" for weight in final_weights(runs))
    print(
        title,
        *(f"{name} {row['chosen']['mean']:.3g}" for name, row in summary.items()),
        sep=" | ",
        flush=True,
    )
    return summary


def final_weights(runs: Sequence[Outcome]) -> np.ndarray:
    return np.mean([run.weights[-1] for run in runs], axis=0)


def annotators(size: Size, run: Run) -> dict[str, dict]:
    music, seeds = tables.Music(run.data / "sources"), range(size.music_seeds)
    outcomes = compete([music.task(seed) for seed in seeds], size, run)
    truth = [music.task(seed, truth=True) for seed in seeds]
    outcomes["true labels"] = train_over_seeds(truth, "plain", size.schedule, run.device)
    summary, weights = summarise("music", outcomes), {rule: final_weights(outcomes[rule]) for rule in RULES}
    for rule in RULES:
        for name, among in ("all", music.rows > 0), ("many_labels", music.rows >= MANY_LABELS):
            varied = np.ptp(weights[rule][among]) > 0
            rank = round(spearmanr(weights[rule][among], music.accuracy[among])[0], 3) if varied else None
            summary[rule][f"rank_correlation_{name}"] = rank
    draw_annotators(music, weights, run.out / "annotators.png")
    return summary


def main(argv: Sequence[str] | None = None) -> None:
    run = parse("plasticity", __doc__, argv)
    size = SIZES[run.size]
    load = partial(images.load, rows=size.image_rows, test_rows=size.test_rows, small=size.fixed_features)
    houses = tables.housing(run.data / "ordinal/california_housing.csv.gz")
    experiments: dict[str, tuple[Callable[[str, int], Task], Sequence[str]]] = {
        "mnist": (load(run.data / "images/mnist.npz").task, images.CONDITIONS),
        "cifar10": (load(run.data / "images/cifar10_subset.npz").task, images.CONDITIONS),
        "housing": (partial(tables.housing_task, *houses), tables.CONDITIONS),
    }
    results: dict[str, dict] = {"music": annotators(size, run)}
    first_seed = {}
    for name, (task, conditions) in experiments.items():
        for condition in conditions:
            outcomes = compete([task(condition, seed) for seed in range(size.seeds)], size, run)
            results.setdefault(name, {})[condition] = summarise(f"{name}, {condition}", outcomes)
            first_seed[name, condition] = {rule: outcomes[rule][0] for rule in RULES}
    panels = {
        "MNIST, label shuffle": (first_seed["mnist", "label shuffle"], CORRUPT_SOURCES),
        "MNIST, own classes": (first_seed["mnist", "clean, own classes"], 0),
        "MNIST, other scanner": (first_seed["mnist", "clean, other scanner"], 0),
        "Housing, own prices": (first_seed["housing", "clean, own prices"], 0),
    }
    draw_weights(panels, size.schedule.steps, run.out / "weights.png")
    run.save(results)


if __name__ == "__main__":
    main()
