"""Fitting one stack: every candidate of several trials at once, and each trial's best by its hold-out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from losswright.engine import (
    Member,
    Table,
    Trained,
    Weights,
    infer,
    one_thread,
    padded,
    stack_size,
    take,
    train,
)
from losswright.errors import InputError
from losswright.estimators.partition import Split
from losswright.estimators.readout import CENTRE, SCALE, Readout
from losswright.estimators.setup import Sample, Setup, schedule
from losswright.metrics import Labels, metrics_for
from losswright.recipes import Recipe, Setting, State
from losswright.tables import Scaler

_ROUGHNESS_WEIGHT = 1e-3
_TABLE_FLOATS = 2**26


@dataclass(frozen=True)
class Trial:
    """One network to come out of the stack: the best of ``candidates`` on one split."""

    split: Split
    candidates: Sequence[Setting]
    weights_seed: int
    order_seed: int
    keep: bool = True  # the network itself, not only its scores and forecast
    y: np.ndarray | None = None  # labels to train and choose by, in place of the sample's


@dataclass(frozen=True)
class Fitted:
    """What came of a trial, as plain data that loads without pickle. A reference fills in the first two."""

    scores: dict[str, float]  # on the test rows whose labels are believed
    forecast: Tensor  # (classes or 1, test rows)
    setting: dict[str, float] = field(default_factory=dict)
    epoch: int = 0
    curve: list[float] = field(default_factory=list)  # the hold-out's score after each epoch
    diverged: int = 0  # candidates whose outputs stopped being finite
    cut_short: bool = False
    weights: Weights = field(default_factory=dict)
    state: State = field(default_factory=dict)
    scaler: dict[str, list[float]] | None = None
    watched: Tensor | None = None


def seeds(*identity: int) -> tuple[int, int]:
    """The seeds of a member's weights and batches. No loss is part of them, so comparisons are paired."""
    weights, order = np.random.SeedSequence(identity).generate_state(2)
    return int(weights), int(order)


def trials_a_stack(sample: Sample, setup: Setup, recipe: Recipe, candidates: int) -> int:
    """As many trials as fit the cache, and whose scaled copies of the table fit the memory."""
    assert setup.options.batch_size is not None
    members = stack_size(
        setup.network(recipe, sample.features), setup.options.batch_size, setup.options.device
    )
    return max(1, min(members // candidates, _TABLE_FLOATS // sample.features.size))


def fit_stack(
    sample: Sample, setup: Setup, recipe: Recipe, trials: Sequence[Trial], deadline: float = math.inf
) -> list[Fitted]:
    """Train the trials' candidates, keep each trial's best, calibrate it and forecast the test rows."""
    with one_thread(), torch.no_grad():
        network, readout = setup.network(recipe, sample.features), setup.readout
        copies = _Copies(sample, setup, recipe, trials)
        members = [member for copy, trial in enumerate(trials) for member in copies.members(copy, trial)]
        judge = _Judge(recipe, readout, copies.truth)
        plan = schedule(setup.options, setup.problem.steps, deadline)
        trained = train(network, recipe, judge, copies.table, members, plan)

        best, outcomes = (list(part) for part in zip(*best_candidates(trained, trials, recipe), strict=True))
        weights = {name: tensor[best] for name, tensor in trained.weights.items()}
        state = {name: tensor[best] for name, tensor in trained.state.items()}

        def scores_on(parts: list[np.ndarray]) -> tuple[Tensor, Tensor, Tensor]:
            rows, real = padded([copies.rows(n, part) for n, part in enumerate(parts)], copies.device)
            return (
                readout.scores(recipe, infer(network, weights, copies.table.inputs, rows), state),
                rows,
                real,
            )

        scores, rows, real = scores_on([trial.split.holdout for trial in trials])
        readout.calibrate(scores, judge.truth_of(rows), real, state, rounds=12)
        tests = [trial.split.test for trial in trials]
        forecasts = readout.forecast(scores_on(tests)[0], state).cpu()
        weights, state = ({name: tensor.cpu() for name, tensor in part.items()} for part in (weights, state))
        test_scores = score_tests(sample, readout, forecasts, state, tests)

    fitted = []
    for n, (trial, scaler, outcome) in enumerate(zip(trials, copies.scalers, outcomes, strict=True)):
        kept: dict[str, Any] = {}
        if trial.keep:  # as copies, since a view would take the whole stack's memory along to the caller
            kept = {
                "weights": {name: tensor[n].clone() for name, tensor in weights.items()},
                "state": {name: tensor[n].clone() for name, tensor in state.items()},
                "scaler": scaler and scaler.to_dict(),
            }
            if "watched" in trained.history:
                kept["watched"] = trained.history["watched"][best[n], : len(outcome.curve)].cpu().clone()
        fitted.append(
            replace(outcome, scores=test_scores[n], forecast=forecasts[n, :, : len(tests[n])].clone(), **kept)
        )
    return fitted


def best_candidates(
    trained: Trained, trials: Sequence[Trial], recipe: Recipe
) -> Iterator[tuple[int, Fitted]]:
    """For each trial, the member with the most merit, and how its training went."""
    merit, diverged, curves = (
        trained.merit.tolist(),
        trained.diverged.tolist(),
        trained.history["score"].tolist(),
    )
    epochs, lasts, start = trained.best_epoch.tolist(), trained.last_epoch.tolist(), 0
    for trial in trials:
        own = range(start, start := start + len(trial.candidates))
        best = max(own, key=merit.__getitem__)
        if not epochs[best]:
            raise InputError(
                f"Every {recipe.name} network of a split diverged in its first epoch. Lower --learning-rates."
            )
        choice = dict(trial.candidates[own.index(best)]), epochs[best], curves[best][: lasts[best]]
        yield (
            best,
            Fitted({}, torch.empty(0), *choice, sum(diverged[member] for member in own), trained.cut_short),
        )


def score_tests(
    sample: Sample, readout: Readout, forecasts: Tensor, state: State, tests: Sequence[np.ndarray]
) -> list[dict[str, float]]:
    """Every metric of the task, for each member's forecast of its own test rows."""
    rows, real = padded(tests)
    truth, believed = (torch.from_numpy(column[rows.numpy()]) for column in (sample.y, sample.scored))
    scored = readout.scored(forecasts.double(), state, readout.labels(truth), real.double() * believed)
    scores = {name: metric.score(scored).tolist() for name, metric in metrics_for(readout.task).items()}
    return [dict(zip(scores, values, strict=True)) for values in zip(*scores.values(), strict=True)]


class _Copies:
    """One copy of the sample a trial, end to end, each scaled by that trial's training rows alone."""

    def __init__(self, sample: Sample, setup: Setup, recipe: Recipe, trials: Sequence[Trial]) -> None:
        self.recipe, self.problem, self.device = recipe, setup.problem, torch.device(setup.options.device)
        features = sample.features
        self.scalers = tuple(Scaler.fit(features[t.split.train]) if sample.is_table else None for t in trials)
        labels = [setup.readout.tamed(sample.y if t.y is None else t.y, t.split.train) for t in trials]
        self.states = [setup.readout.start(y[t.split.train]) for y, t in zip(labels, trials, strict=True)]
        self.targets = [
            ((y - float(state[CENTRE])) / float(state[SCALE])).astype(np.float32) if CENTRE in state else y
            for y, state in zip(labels, self.states, strict=True)
        ]
        columns = {
            "target": self.targets,
            "rows": [np.arange(len(features))] * len(trials),
            "sources": [sample.sources] * len(trials),
        }
        inputs = self._joined([features if s is None else s.transform(features) for s in self.scalers])
        self.table = Table(inputs, {name: self._joined(columns[name]) for name in recipe.columns})
        self.truth = setup.readout.labels(self._joined(labels))

    def rows(self, copy: int, rows: np.ndarray) -> np.ndarray:
        return rows + copy * self.problem.rows

    def members(self, copy: int, trial: Trial) -> list[Member]:
        train, holdout, _ = trial.split
        state = (
            self.recipe.start(self.problem, torch.from_numpy(self.targets[copy][train])) | self.states[copy]
        )
        members = []
        for candidate in trial.candidates:
            own = dict(candidate)
            pace = own.pop("learning_rate"), own.pop("weight_decay", 0.0)
            rows = self.rows(copy, train), self.rows(copy, holdout)
            setting = {name: torch.tensor(float(value)) for name, value in own.items()}
            members.append(Member(*rows, trial.weights_seed, trial.order_seed, *pace, state | setting))
        return members

    def _joined(self, parts: list) -> Tensor:
        return torch.from_numpy(np.concatenate(parts)).to(self.device)


@dataclass
class _Judge:
    """Rates each member on its hold-out, after calibrating it there."""

    recipe: Recipe
    readout: Readout
    truth: Labels

    def truth_of(self, rows: Tensor) -> Labels:
        classes = take(self.truth.classes, rows)
        same = self.truth.values is self.truth.classes
        return Labels(classes, classes if same else take(self.truth.values, rows))

    def __call__(self, outputs: Tensor, rows: Tensor, real: Tensor, state: State) -> tuple[Tensor, State]:
        readout, truth = self.readout, self.truth_of(rows)
        scores = readout.scores(self.recipe, outputs, state)
        # The temperature drifts slowly, so one round an epoch keeps up with it.
        readout.calibrate(scores, truth, real, state, rounds=1)
        scored = readout.scored(readout.forecast(scores, state), state, truth, real)
        kept = {"score": readout.metric.score(scored)}
        if type(self.recipe).watch is not Recipe.watch:
            kept["watched"] = cast(Tensor, torch.vmap(self.recipe.watch)(state))
        # A hold-out of one class has no ROC AUC. Only the roughness is NaN through divergence alone.
        merit = readout.metric.sign * kept["score"].double().nan_to_num(0)
        return merit - _ROUGHNESS_WEIGHT * readout.roughness(scored), kept
