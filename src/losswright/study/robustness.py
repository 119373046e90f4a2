"""Does a loss hold up when one thing varies? After Rimer and Martinez, with label and input noise added.

A *run* is one network on each of the study's first few folds, with the setting that that fold's own hold-out
chose, and its predictions are those of the folds' test rows together. All losses get the same runs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from losswright.estimators.ensemble import Ensemble
from losswright.estimators.fitting import Fitted, Trial, seeds
from losswright.estimators.readout import SHARES
from losswright.metrics import classifier_output_difference, prediction_gap
from losswright.recipes import Recipe
from losswright.study.plan import Plan
from losswright.study.workers import Outcome, Task

_RUNS = 10
_RUNS_A_LEVEL = 3
_TEST_ROWS, _MOST_FOLDS = 200, 5
_SAMPLE_PARTS = 4
_WIDTHS = (2, 4, 8, 32, 128)
_LABEL_NOISE = (0.1, 0.2, 0.3, 0.4)
_INPUT_NOISE = (0.1, 0.25, 0.5, 1.0)


class Run(NamedTuple):
    """What varies, its level if it has levels, and the replicate."""

    varied: str
    level: float | None
    replicate: int


class Measured(NamedTuple):
    run: Run
    score: float
    epoch: float
    predictions: np.ndarray


def network_count(plan: Plan) -> int:
    """How many networks the robustness study trains."""
    return len(_runs(plan)) * _fold_count(plan, plan.splits.first_repeat) * len(plan.recipes)


class Robustness:
    """The runs of every loss that the main study could train."""

    def __init__(self, plan: Plan, fitted: dict[str, list[Fitted]], splits: int) -> None:
        self.plan, self.chosen = plan, fitted
        self.recipes = [recipe for recipe in plan.recipes if recipe.name in fitted]
        self.splits = plan.splits.splits[: _fold_count(plan, min(splits, plan.splits.first_repeat))]
        self.runs = _runs(plan)
        self._tasks: list[Task] = []

    def tasks(self, deadline: float) -> list[Task]:
        """Runs of one width share stacks."""
        plan = self.plan
        for recipe in self.recipes:
            for hidden, runs in groupby(self.runs, self._hidden):
                setup = replace(plan.setup, options=replace(plan.setup.options, hidden=hidden))
                trials = [self._trial(recipe, run, fold) for run in runs for fold in range(len(self.splits))]
                key = f"robustness{plan.recipes.index(recipe)}-{len(self.splits)}-{len(self._tasks)}"
                self._tasks += plan.stacks(key, setup, recipe, trials)
        return [replace(task, deadline=deadline) for task in self._tasks]

    def summarise(self, outcomes: list[Outcome]) -> tuple[list[dict], list[dict], list[str]]:
        """A row for each loss and axis, a row for each of their levels, and notes."""
        if any(outcome is None for outcome in outcomes):
            return [], [], ["The time limit left no room for the robustness study."]
        table, curves, notes = [], [], []
        for recipe in self.recipes:
            own = [o for task, o in zip(self._tasks, outcomes, strict=True) if task.name == recipe.name]
            if failures := [outcome for outcome in own if isinstance(outcome, str)]:
                notes.append(f"The robustness study of {recipe.name} failed. {failures[0]}")
                continue
            fitted = [one for stack in own if isinstance(stack, list) for one in stack]
            if diverged := sum(one.diverged for one in fitted):
                notes.append(f"In the robustness study, {diverged} of {recipe.name}'s networks diverged.")
            for varied, group in groupby(self._measure(recipe, fitted), lambda each: each.run.varied):
                axis, names = list(group), {"varied": varied, "loss": recipe.name}
                table.append(names | _spread(axis) | {"cod": self._difference(axis)})
                for level, runs in groupby(axis, lambda each: each.run.level):
                    if level is not None:
                        curves.append(names | {"level": level} | _spread(list(runs)))
        return table, curves, notes

    def _hidden(self, run: Run) -> Sequence[int]:
        hidden = self.plan.setup.options.hidden
        return (int(run.level or 0),) * len(hidden) if run.varied == "hidden-units" else hidden

    def _trial(self, recipe: Recipe, run: Run, fold: int) -> Trial:
        plan, (varied, level, replicate) = self.plan, run
        split, setting = self.splits[fold], self.chosen[recipe.name][fold].setting
        fixed, fresh = seeds(plan.options.seed, fold), seeds(plan.options.seed, fold, 1 + replicate)
        trial, random = Trial(split, [setting], *fixed), np.random.default_rng(fresh)
        if varied == "initial-weights":
            return replace(trial, weights_seed=fresh[0])
        if varied == "order":
            return replace(trial, order_seed=fresh[1])
        if varied == "sample":
            kept = split.train[~plan.dealer.one_part(split.train, _SAMPLE_PARTS, random)]
            return replace(trial, split=split._replace(train=kept if len(kept) else split.train))
        trial = replace(trial, weights_seed=fresh[0], order_seed=fresh[1])
        if varied == "learning-rate":
            return replace(trial, candidates=[{**setting, "learning_rate": level or 0}])
        if varied == "label-noise":
            return replace(trial, y=self._noisy_labels(np.concatenate(split[:2]), level or 0, random))
        return trial

    def _noisy_labels(self, rows: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
        """Some training rows, the hold-out's too, get another class, or another training row's number."""
        y, classes = self.plan.sample.y.copy(), len(self.plan.setup.readout.levels)
        hit = random.permutation(rows)[: round(share * len(rows))]
        others = (y[hit] + random.integers(1, classes, len(hit))) % classes if classes else None
        y[hit] = random.choice(y[rows], len(hit)) if others is None else others
        return y

    def _measure(self, recipe: Recipe, fitted: list[Fitted]) -> Iterator[Measured]:
        folds = len(self.splits)
        networks = {run: fitted[n * folds : (n + 1) * folds] for n, run in enumerate(self.runs)}
        for run, own in networks.items():
            yield self._scored(run, own, [one.forecast for one in own])
        if self.plan.sample.features.dtype.kind != "f":
            return
        # Noisy inputs need no training: the networks of the first axis meet them at test time.
        for level in _INPUT_NOISE:
            for replicate in range(_RUNS_A_LEVEL):
                own = networks[Run("initial-weights", None, replicate)]
                noisy = [self._on_noise(recipe, one, fold, level, replicate) for fold, one in enumerate(own)]
                yield self._scored(Run("input-noise", level, replicate), own, noisy)

    def _on_noise(self, recipe: Recipe, fitted: Fitted, fold: int, level: float, replicate: int) -> Tensor:
        sample, split = self.plan.sample, self.splits[fold]
        features = sample.features[split.test]
        noise = np.random.default_rng([self.plan.options.seed, fold, replicate]).standard_normal(
            features.shape
        )
        noise *= level * (1 if sample.is_table else sample.features[split.train].std())
        alone = Ensemble.of([fitted], sample, self.plan.setup, recipe)
        return alone.forecasts(alone.outputs(features, noise.astype(np.float32)))[0]

    def _scored(self, run: Run, fitted: list[Fitted], forecasts: list[Tensor]) -> Measured:
        sample, readout = self.plan.sample, self.plan.setup.readout
        rows = np.concatenate([split.test for split in self.splits])
        truth, believed = (torch.from_numpy(column[rows])[None] for column in (sample.y, sample.scored))
        shares = {SHARES: fitted[0].state[SHARES][None]} if readout.levels else {}
        scored = readout.scored(
            torch.cat(forecasts, 1)[None].double(), shares, readout.labels(truth), believed.double()
        )
        epoch = float(np.mean([one.epoch for one in fitted]))
        return Measured(run, float(readout.metric.score(scored)), epoch, scored.guess.values[0].numpy())

    def _difference(self, axis: list[Measured]) -> float:
        classes = self.plan.setup.readout.task == "classification"
        return (classifier_output_difference if classes else prediction_gap)(
            [each.predictions for each in axis]
        )


def _runs(plan: Plan) -> list[Run]:
    rates = plan.setup.options.learning_rates
    levels = {
        "learning-rate": [float(f"{rate:.2g}") for rate in np.geomspace(min(rates) / 3, max(rates) * 3, 5)],
        "label-noise": _LABEL_NOISE,
        "hidden-units": () if plan.setup.backbone else _WIDTHS,
    }
    runs = [Run(varied, None, n) for varied in ("initial-weights", "order", "sample") for n in range(_RUNS)]
    return runs + [Run(v, level, n) for v in levels for level in levels[v] for n in range(_RUNS_A_LEVEL)]


def _fold_count(plan: Plan, available: int) -> int:
    """Enough folds to test on a few hundred rows."""
    tested = np.cumsum([plan.sample.scored[split.test].sum() for split in plan.splits.splits[:available]])
    return min(available, _MOST_FOLDS, int(np.searchsorted(tested, _TEST_ROWS)) + 1)


def _spread(runs: list[Measured]) -> dict[str, Any]:
    scores = [each.score for each in runs]
    epoch = float(np.mean([each.epoch for each in runs]))
    return {"mean": float(np.mean(scores)), "std": float(np.std(scores, ddof=1)), "epoch": epoch}
