"""Training one stack: every candidate of several trials at once, and each trial's best by its hold-out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from losswright.engine import ROW_WEIGHTS, Member, Schedule, Tensors, Trained, Validation, train
from losswright.errors import InputError
from losswright.metrics import Labels, Prediction
from losswright.networks import Network, Weights, infer, padded, take
from losswright.options import TrainingOptions
from losswright.recipes import Problem, Recipe, Setting, State
from losswright.running.jobs import Outcome
from losswright.tables.dataset import Dataset
from losswright.torch_modes import one_thread
from losswright.training.splitter import Split

_ROWS_TO_TRUST_A_SCORE = 100  # on a hold-out of this size, the smooth error counts as much as the score


@dataclass(frozen=True)
class Trial:
    """One network to come out of the stack: the best of ``candidates`` on one split."""

    split: Split
    candidates: Sequence[Setting]
    weights_seed: int
    order_seed: int
    keep: bool = True  # the network itself, not only its scores and predictions
    y: np.ndarray | None = None  # labels to train and choose by, in place of the data set's


@dataclass(frozen=True)
class Fitted:
    """What came of a trial, as plain data that loads without pickle."""

    scores: dict[str, float]  # on the trusted test rows
    predictions: Tensor  # (outputs, test rows)
    classes: Tensor  # with ``values``, the labels that follow from the predictions
    values: Tensor
    setting: dict[str, float] = field(default_factory=dict)
    epoch: int = 0
    curve: list[float] = field(default_factory=list)  # the hold-out's score after each epoch
    diverged: int = 0  # candidates whose outputs stopped being finite
    weights: Weights = field(default_factory=dict)
    state: State = field(default_factory=dict)
    scaler: dict[str, Any] | None = None
    watched: Tensor | None = None
    on_test_set: Tensor | None = None  # a reference's predictions for the data set's separate test rows


class Setup(NamedTuple):
    """What the trials of a stack share."""

    recipe: Recipe
    network: Network
    problem: Problem
    options: TrainingOptions
    pooled: bool = False  # whether they choose one epoch and candidate, by their mean merit

    def schedule(self, deadline: float = math.inf) -> Schedule:
        options = self.options
        return Schedule(
            self.problem.epochs,
            self.problem.steps,
            options.batch_size or 1,
            options.patience,
            options.momentum if options.optimizer == "sgd" else None,
            deadline,
            options.beta2 or 0.0,
            options.schedule == "cosine",
            options.averaging or 0.0,
            options.seed,
        )


def seeds(*identity: int) -> tuple[int, int]:
    """The seeds of a member's weights and batches. No loss is part of them, so comparisons are paired."""
    weights, order = np.random.SeedSequence(identity).generate_state(2)
    return int(weights), int(order)


def fit_trials(
    dataset: Dataset, setup: Setup, trials: Sequence[Trial], deadline: float = math.inf
) -> Outcome:
    """Train the trials' candidates, keep each trial's best, calibrate it and predict the test rows."""
    recipe, network, target = setup.recipe, setup.network, dataset.target
    with one_thread(), torch.no_grad():
        copies = _ScaledCopies(dataset, setup, trials)
        trained = train(
            network, recipe, copies.validate, copies.tensors, copies.members, setup.schedule(deadline)
        )
        best, reports = _best_candidates(trained, trials)
        weights, state = (
            {name: t[best] for name, t in part.items()} for part in (trained.weights, trained.state)
        )

        def scores_on(rows: Tensor) -> Tensor:
            return target.scores(recipe, infer(network, weights, copies.tensors.inputs, rows), state)

        rows, mask = copies.padded([target.calibration_rows(*trial.split[:2]) for trial in trials])
        state |= target.calibrate(
            scores_on(rows), take(copies.y, rows), mask * take(copies.weights, rows), state
        )
        tests = [trial.split.test for trial in trials]
        predictions = target.predict(scores_on(copies.padded(tests)[0]), state).cpu()
        weights, state = ({name: tensor.cpu() for name, tensor in part.items()} for part in (weights, state))
        results = tested(dataset, predictions, state, tests)

    for n, (trial, result, scaler) in enumerate(zip(trials, results, copies.scalers, strict=True)):
        result |= reports[n]
        if trial.keep:  # as copies, since a view would take the whole stack's memory along to the caller
            result["weights"] = {name: tensor[n].clone() for name, tensor in weights.items()}
            result["state"] = {name: tensor[n].clone() for name, tensor in state.items()}
            result["scaler"] = scaler and scaler.to_dict()
            if "watched" in trained.history:
                result["watched"] = trained.history["watched"][best[n], : len(result["curve"])].cpu().clone()
    return Outcome(results, trained.cut_short)


def tested(
    dataset: Dataset, predictions: Tensor, state: State, tests: Sequence[np.ndarray]
) -> list[dict[str, Any]]:
    """The first fields of each member's ``Fitted``, from its padded predictions of its own test rows."""
    rows, mask = padded(tests)
    y, weights = (torch.from_numpy(column[rows.numpy()]) for column in (dataset.y, dataset.scoring_weights))
    scored = dataset.target.scored(predictions.double(), state, y, mask * weights)
    scores = {metric.name: metric.score(scored).tolist() for metric in dataset.target.metrics}
    per_row = {"predictions": predictions, **scored.predicted._asdict()}
    return [
        {"scores": {name: own[n] for name, own in scores.items()}}
        | {name: tensor[n, ..., : len(test)].clone() for name, tensor in per_row.items()}
        for n, test in enumerate(tests)
    ]


def out_of_fold(fitted: Sequence[Fitted]) -> Prediction:
    """The predictions for the test rows of these splits, end to end."""
    return end_to_end(
        [Prediction(f.predictions[None].double(), Labels(f.classes[None], f.values[None])) for f in fitted]
    )


def end_to_end(parts: Sequence[Prediction]) -> Prediction:
    tensors = zip(*((part.predictions, *part.labels) for part in parts), strict=True)
    predictions, *labels = (torch.cat(same, dim=-1) for same in tensors)
    return Prediction(predictions, Labels(*labels))


def _best_candidates(trained: Trained, trials: Sequence[Trial]) -> tuple[list[int], list[dict[str, Any]]]:
    """For each trial, the member with the most merit, and how its training went."""
    merit, diverged, curves = (
        trained.merit.tolist(),
        trained.diverged.tolist(),
        trained.history["score"].tolist(),
    )
    epochs, lasts, start = trained.best_epoch.tolist(), trained.last_epoch.tolist(), 0
    members, reports = [], []
    for trial in trials:
        own = range(start, start := start + len(trial.candidates))
        members.append(best := max(own, key=merit.__getitem__))
        if not epochs[best]:
            raise InputError("Every network of a split diverged in its first epoch. Lower --learning-rates.")
        choice = {"setting": dict(trial.candidates[own.index(best)]), "epoch": epochs[best]}
        reports.append(
            choice | {"curve": curves[best][: lasts[best]], "diverged": sum(diverged[own.start : own.stop])}
        )
    return members, reports


def _relative(weights: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Every row's weight, with a mean of 1 over the training rows."""
    return (weights / weights[train].mean()).astype(np.float32)


class _ScaledCopies:
    """One copy of the data set a trial, end to end, each scaled by that trial's training rows alone."""

    def __init__(self, dataset: Dataset, setup: Setup, trials: Sequence[Trial]) -> None:
        self.recipe, self.target, self.size = setup.recipe, dataset.target, len(dataset.y)
        self.pool, self.is_steadied = len(trials) if setup.pooled else 1, setup.network.steadies_choice
        self.device, self.members = torch.device(setup.options.device), list[Member]()
        self.scalers = [dataset.inputs.scaler(dataset.features, trial.split.train) for trial in trials]
        copies = [self._copy(number, trial, dataset, setup) for number, trial in enumerate(trials)]
        joined = {
            name: torch.from_numpy(np.concatenate([copy[name] for copy in copies])).to(self.device)
            for name in copies[0]
        }
        inputs, self.y, self.weights, self.is_held_out = map(
            joined.pop, ("inputs", "y", "weights", "is_held_out")
        )
        self.tensors = Tensors(inputs, joined, setup.problem)

    def padded(self, rows: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
        """Each trial's rows in its own copy, and their padding mask."""
        return padded([own + number * self.size for number, own in enumerate(rows)], self.device)

    def validate(self, outputs: Tensor, rows: Tensor, mask: Tensor, state: State) -> Validation:
        """Rate each member on its hold-out."""
        target, weights = self.target, mask * take(self.weights, rows) * take(self.is_held_out, rows)
        scores = target.scores(self.recipe, outputs, state)
        scored, calibration = target.validate(scores, take(self.y, rows), weights, state)
        history = {"score": target.metric.score(scored)}
        if type(self.recipe).watch is not Recipe.watch:
            history["watched"] = torch.vmap(self.recipe.watch)(state)  # type: ignore[assignment]
        merit = target.merit(scored, history["score"], state)
        if self.is_steadied:
            merit = merit - target.tie_break(scored) * _ROWS_TO_TRUST_A_SCORE / (self.pool * mask.sum(1))
        # With one merit, a candidate's members also leave the stack together, so this shape always holds.
        return Validation(merit.view(self.pool, -1).mean(0).repeat(self.pool), history, calibration)

    def _copy(self, number: int, trial: Trial, dataset: Dataset, setup: Setup) -> dict[str, np.ndarray]:
        """One trial's arrays. Its candidates join the members."""
        (train, holdout, _), target, scaler = trial.split, self.target, self.scalers[number]
        y = target.clipped(dataset.y if trial.y is None else trial.y, train)
        is_own = trial.y is not None
        given = y if is_own or dataset.given is None else target.clipped(dataset.given, train)
        state = target.start(y[train], dataset.weights_of(train))
        labels = consensus = target.for_training(given, state)
        if dataset.consensus is not None and not is_own:
            consensus = (
                dataset.consensus.astype(np.float32) if target.labels else target.for_training(y, state)
            )
        state = self.recipe.start(setup.problem, torch.from_numpy(labels[train])) | state
        validation, start = target.validation_rows(train, holdout, trial.order_seed), number * self.size
        member = partial(Member, train + start, validation + start, trial.weights_seed, trial.order_seed)
        for candidate in map(dict, trial.candidates):
            rate, decay = candidate.pop("learning_rate"), candidate.pop("weight_decay", 0.0)
            setting = {name: torch.tensor(float(value)) for name, value in candidate.items()}
            self.members.append(member(rate, decay + (setup.options.weight_decay or 0.0), state | setting))

        if self.recipe.soft_targets and dataset.soft_targets is not None and not is_own:
            labels = dataset.soft_targets.astype(np.float32)
        columns = {
            "target": labels,
            "consensus": consensus,
            "rows": np.arange(self.size),
            "sources": dataset.sources,
        }
        if dataset.confidence is not None:
            columns["confidence"] = _relative(dataset.confidence, train)
        arrays: dict[str, Any] = {name: columns[name] for name in self.recipe.columns}
        is_held_out, weights = np.zeros(self.size, bool), _relative(dataset.validation_weights, train)
        is_held_out[holdout] = True
        if dataset.weights is not None:
            arrays[ROW_WEIGHTS] = _relative(dataset.weights, train)
        inputs = dataset.features if scaler is None else scaler.transform(dataset.features)
        return arrays | {"inputs": inputs, "y": y, "weights": weights, "is_held_out": is_held_out}
