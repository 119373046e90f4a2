"""CIFAR-10: accuracy against the batch size."""

import math
from dataclasses import asdict, dataclass, replace

from matplotlib.figure import Figure

from reproduce.common import Run, spread
from reproduce.covariance.classifying import PENALTIES, Classifying, accuracy
from reproduce.covariance.training import Schedule, contenders, train, tune


@dataclass(frozen=True)
class Size:
    width: int
    batches: tuple[int, ...]
    fewest_updates: int
    schedule: Schedule


BATCHES = (16, 64, 256, 1000)
SIZES = {
    "quick": Size(8, (64, 256), 0, Schedule(epochs=3, batch=64, rate=3e-3, candidates=1, seeds=3)),
    "default": Size(16, BATCHES, 120, Schedule(epochs=12, batch=64, rate=3e-3, candidates=3, seeds=3)),
    "full": Size(64, BATCHES, 1000, Schedule(epochs=100, batch=64, rate=3e-3, candidates=3, seeds=5)),
}


def reproduce(run: Run, size: Size) -> dict[str, object]:
    problem = Classifying(run.data / "images" / "cifar10_subset.npz", None, size.width, run.device)
    figure = Figure(figsize=(5, 3.4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="batch size", ylabel="test accuracy (%)")
    results = {}
    for loss, candidates in contenders(size.schedule, PENALTIES).items():
        tuned, search = tune(problem, candidates, size.schedule)
        scores = {}
        for batch in size.batches:
            # A large batch makes few updates, so it gets a higher rate and, if need be, more epochs.
            rate = tuned[0].setting.rate * math.sqrt(batch / size.schedule.batch)
            epochs = max(size.schedule.epochs, math.ceil(size.fewest_updates * batch / problem.rows))
            setting = replace(tuned[0].setting, rate=rate)
            schedule = replace(size.schedule, batch=batch, epochs=epochs)
            runs = [train(problem, setting, schedule, seed) for seed in range(schedule.seeds)]
            scores[batch] = spread([accuracy(trained.model, problem.test) for trained in runs])
        results[loss] = {**search, "accuracy": scores}
        mean, std = ([score[part] for score in scores.values()] for part in ("mean", "std"))
        axes.errorbar(size.batches, mean, std, label=loss, marker=".", capsize=3)
    axes.set_xticks(size.batches, map(str, size.batches))
    axes.minorticks_off()
    axes.legend()
    figure.savefig(run.out / "accuracy.png", dpi=80)
    return {"setup": asdict(size), **results}
