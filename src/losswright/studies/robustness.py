"""Does a loss hold up when one thing varies? After Rimer and Martinez, with label and input noise added.

A *run* is one network on each of the study's first few folds, with the setting that that fold's own hold-out
chose, and its predictions are those of the folds' test rows together. All losses get the same runs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from losswright.metrics import Prediction, Scored
from losswright.recipes import Recipe
from losswright.running.jobs import Job
from losswright.running.workers import Workers
from losswright.training.fit import Fits
from losswright.training.plan import Plan
from losswright.training.trials import Fitted, Trial, end_to_end, out_of_fold, seeds

_RUNS = 10
_RUNS_A_LEVEL = 3
_TEST_ROWS, _MOST_FOLDS = 200, 5
_SAMPLE_PARTS = 4
_WIDTHS = (2, 4, 8, 32, 128)
_LABEL_NOISE = (0.1, 0.2, 0.3, 0.4)
_INPUT_NOISE = (0.1, 0.25, 0.5, 1.0)


class Variation(NamedTuple):
    """What varies, its level if it has levels, and the replicate."""

    varied: str
    level: float | None
    replicate: int


class Measured(NamedTuple):
    run: Variation
    score: float
    epoch: float
    predictions: np.ndarray


class Robustness(NamedTuple):
    """A row for each loss and axis, a row for each of their levels, and notes."""

    table: list[dict[str, Any]]
    curves: list[dict[str, Any]]
    notes: list[str]


def network_count(plan: Plan) -> int:
    """How many networks the robustness study trains."""
    return len(_runs(plan)) * _fold_count(plan, plan.splits.first_repeat) * len(plan.recipes)


def study_robustness(fits: Fits, workers: Workers, deadline: float) -> Robustness:
    """The runs of every loss that the main study could train."""
    jobs = [
        replace(job, deadline=deadline) for recipe in fits.recipes for job in robustness_jobs(fits, recipe)
    ]
    outcomes, found = workers.run(jobs), Robustness([], [], [])
    if not all(outcome.results or outcome.error for outcome in outcomes):
        return found._replace(notes=["The time limit left no room for the robustness study."])
    for recipe in fits.recipes:
        own = [outcome for job, outcome in zip(jobs, outcomes, strict=True) if job.name == recipe.name]
        if errors := [outcome.error for outcome in own if outcome.error]:
            found.notes.append(f"The robustness study of {recipe.name} failed. {errors[0]}")
            continue
        fitted = [Fitted(**result) for outcome in own for result in outcome.results]
        if diverged := sum(one.diverged for one in fitted):
            found.notes.append(f"In the robustness study, {diverged} of {recipe.name}'s networks diverged.")
        for varied, group in groupby(_measure(fits, recipe, fitted), lambda each: each.run.varied):
            axis, names = list(group), {"varied": varied, "loss": recipe.name}
            difference = fits.plan.dataset.target.difference(*(each.predictions for each in axis))
            found.table.append(names | _spread(axis) | {"cod": difference})
            for level, runs in groupby(axis, lambda each: each.run.level):
                if level is not None:
                    found.curves.append(names | {"level": level} | _spread(list(runs)))
    return found


def robustness_jobs(fits: Fits, recipe: Recipe) -> list[Job]:
    """Runs of one width share stacks."""
    plan, folds, jobs = fits.plan, _fold_count(fits.plan, fits.kept), list[Job]()

    def hidden(run: Variation) -> Sequence[int]:
        usual = plan.options.hidden or ()
        return (int(run.level or 0),) * len(usual) if run.varied == "hidden-units" else usual

    for units, runs in groupby(_runs(plan), hidden):
        trials = [_trial(fits, recipe, run, fold) for run in runs for fold in range(folds)]
        key = f"robustness{plan.recipes.index(recipe)}-{folds}-{len(jobs)}"
        jobs += replace(plan, options=replace(plan.options, hidden=units)).stacks(key, recipe, trials)
    return jobs


def _trial(fits: Fits, recipe: Recipe, run: Variation, fold: int) -> Trial:
    plan, (varied, level, replicate) = fits.plan, run
    split, setting = plan.splits.splits[fold], fits.fitted[recipe.name][fold].setting
    fixed, fresh = seeds(plan.options.seed, fold), seeds(plan.options.seed, fold, 1 + replicate)
    trial, random = Trial(split, [setting], *fixed), np.random.default_rng(fresh)
    if varied == "initial-weights":
        return replace(trial, weights_seed=fresh[0])
    if varied == "order":
        return replace(trial, order_seed=fresh[1])
    if varied == "sample":
        kept = split.train[~plan.splits.splitter.one_part(split.train, _SAMPLE_PARTS, random)]
        return replace(trial, split=split._replace(train=kept if len(kept) else split.train))
    trial = replace(trial, weights_seed=fresh[0], order_seed=fresh[1])
    if varied == "learning-rate":
        return replace(trial, candidates=[{**setting, "learning_rate": level or 0}])
    if varied == "label-noise":  # in the hold-out too
        y, rows = plan.dataset.y.copy(), np.concatenate(split[:2])
        hit = random.permutation(rows)[: round((level or 0) * len(rows))]
        y[hit] = plan.dataset.target.corrupted(y[hit], y[rows], random)
        return replace(trial, y=y)
    return trial


def _measure(fits: Fits, recipe: Recipe, fitted: list[Fitted]) -> Iterator[Measured]:
    plan, dataset, folds = fits.plan, fits.plan.dataset, _fold_count(fits.plan, fits.kept)
    networks = {run: fitted[n * folds : (n + 1) * folds] for n, run in enumerate(_runs(plan))}
    rows = np.concatenate([split.test for split in plan.splits.splits[:folds]])

    def measured(run: Variation, own: list[Fitted], prediction: Prediction) -> Measured:
        scored = Scored.under_each(dataset.scoring_weights[None, rows], dataset.truth(rows), prediction)
        epoch = float(np.mean([one.epoch for one in own]))
        return Measured(
            run, float(dataset.target.metric.score(scored)), epoch, prediction.labels.values[0].numpy()
        )

    def on_noise(one: Fitted, fold: int, level: float, replicate: int) -> Prediction:
        train, _, test = plan.splits.splits[fold]
        random = np.random.default_rng([plan.options.seed, fold, replicate])
        unit = 1 if dataset.inputs.is_standardised else dataset.features[train].std()
        noise = level * unit * random.standard_normal(dataset.features[test].shape)
        for column, span in dataset.inputs.blocks:
            noise[:, span] *= column.noise_unit
        return fits.ensemble(recipe.name, [one]).predict(dataset.features[test], noise.astype(np.float32))

    for run, own in networks.items():
        yield measured(run, own, out_of_fold(own))
    # Noisy inputs need no training: the networks of the first axis meet them at test time.
    for level in () if dataset.inputs.integers else _INPUT_NOISE:
        for replicate in range(_RUNS_A_LEVEL):
            own = networks[Variation("initial-weights", None, replicate)]
            noisy = [on_noise(one, fold, level, replicate) for fold, one in enumerate(own)]
            yield measured(Variation("input-noise", level, replicate), own, end_to_end(noisy))


def _runs(plan: Plan) -> list[Variation]:
    rates = plan.options.learning_rates or ()
    levels = {
        "learning-rate": [float(f"{rate:.2g}") for rate in np.geomspace(min(rates) / 3, max(rates) * 3, 5)],
        "label-noise": _LABEL_NOISE,
        "hidden-units": () if plan.backbone or not plan.options.hidden else _WIDTHS,
    }
    runs = [
        Variation(varied, None, n) for varied in ("initial-weights", "order", "sample") for n in range(_RUNS)
    ]
    return runs + [
        Variation(v, level, n) for v in levels for level in levels[v] for n in range(_RUNS_A_LEVEL)
    ]


def _fold_count(plan: Plan, available: int) -> int:
    """Enough folds to test on a few hundred rows."""
    tested = np.cumsum(
        [plan.dataset.is_trusted[split.test].sum() for split in plan.splits.splits[:available]]
    )
    return min(available, _MOST_FOLDS, int(np.searchsorted(tested, _TEST_ROWS)) + 1)


def _spread(runs: list[Measured]) -> dict[str, Any]:
    scores = [each.score for each in runs]
    epoch = float(np.mean([each.epoch for each in runs]))
    return {"mean": float(np.mean(scores)), "std": float(np.std(scores, ddof=1)), "epoch": epoch}
