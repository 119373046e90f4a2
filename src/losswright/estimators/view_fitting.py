"""Fitting Deep CCA's towers as a stack, and linear CCA as their reference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from losswright.engine import MLP, Member, Table, Towers, Weights, infer, one_thread, train
from losswright.errors import InputError
from losswright.estimators.fitting import Fitted, Trial, best_candidates
from losswright.estimators.partition import Split
from losswright.estimators.setup import schedule, settled
from losswright.losses.dcca import fit_cca
from losswright.options import TrainingOptions, ViewOptions
from losswright.recipes import State
from losswright.recipes.dcca import DCCA
from losswright.tables import Scaler

_ROWS_A_COMPONENT = 10
_USUAL_COMPONENTS, _USUAL_BATCH = 10, 256
_ROWS_TO_ALIGN_BY = 1000
_RIDGES = (1e-4, 1e-2, 0.1, 1.0, 10.0)


@dataclass(frozen=True)
class ViewSetup:
    """What all networks of one fit or study share. The views lie side by side in one matrix."""

    options: TrainingOptions
    steps: int
    widths: tuple[int, ...]
    components: int

    @staticmethod
    def of(options: ViewOptions, widths: Sequence[int], splits: Sequence[Split]) -> "ViewSetup":
        rows = [len(split.train) for split in splits]
        usual = min(_USUAL_COMPONENTS, *widths, max(1, min(rows) // _ROWS_A_COMPONENT))
        components = options.n_components or usual
        batch_size = min(options.batch_size or max(_USUAL_BATCH, _ROWS_A_COMPONENT * components), *rows)
        if batch_size <= components + 1:
            raise InputError(
                f"Batches of {batch_size} rows make {components} components correlate perfectly, whatever the "
                "data. Give more rows, a larger --batch-size or fewer --components."
            )
        own, steps = settled(options, rows, batch_size)
        return ViewSetup(own, steps, tuple(widths), components)

    @property
    def network(self) -> Towers:
        hidden, activation = self.options.hidden, self.options.activation
        towers = [
            ((width, *hidden, self.components), activation, f"{n}.") for n, width in enumerate(self.widths)
        ]
        return Towers(tuple(MLP(*tower) for tower in towers))

    @property
    def recipe(self) -> DCCA:
        return DCCA(views=len(self.widths))


def fit_towers(
    features: np.ndarray, setup: ViewSetup, trials: Sequence[Trial], deadline: float = math.inf
) -> list[Fitted]:
    """Each trial's best towers. Its state aligns them; its forecast is the test rows' ``(views, rows, k)``."""
    network, device, views = setup.network, setup.options.device, len(setup.widths)
    scalers = [Scaler.fit(features[trial.split.train]) for trial in trials]
    inputs = torch.from_numpy(np.concatenate([scaler.transform(features) for scaler in scalers])).to(device)
    aligning = min(_ROWS_TO_ALIGN_BY, *(len(trial.split.train) for trial in trials))
    members = []
    for copy, trial in enumerate(trials):
        own, holdout, _ = (rows + copy * len(features) for rows in trial.split)
        judged = np.concatenate(
            [np.random.default_rng(trial.order_seed).permutation(own)[:aligning], holdout]
        )
        seeds = trial.weights_seed, trial.order_seed
        members += [Member(own, judged, *seeds, setting["learning_rate"]) for setting in trial.candidates]

    def judge(outputs: Tensor, rows: Tensor, real: Tensor, state: State) -> tuple[Tensor, State]:
        # The loss of the hold-out itself would flatter: it aligns the views on the very rows that it scores.
        counts = real.sum(1).long().tolist()
        parts = [(own[:aligning], own[aligning:count]) for own, count in zip(outputs, counts, strict=True)]
        scores = outputs.new_tensor([_held_out(*(part.chunk(views, 1) for part in pair)) for pair in parts])
        return scores, {"score": scores}

    plan = schedule(setup.options, setup.steps, deadline)
    trained, fitted = train(network, setup.recipe, judge, Table(inputs, {}), members, plan), []
    for copy, (best, outcome) in enumerate(best_candidates(trained, trials, setup.recipe)):
        weights: Weights = {name: tensor[best : best + 1] for name, tensor in trained.weights.items()}
        rows = torch.arange(len(features), device=device)[None] + copy * len(features)
        with one_thread():
            embedded = infer(network, weights, inputs, rows)[0].cpu().double().chunk(views, 1)
            aligned = _aligned(embedded, trials[copy].split, setup.components, DCCA.epsilon)
        weights = {name: tensor[0].cpu() for name, tensor in weights.items()}
        fitted.append(replace(outcome, **aligned, weights=weights, scaler=scalers[copy].to_dict()))
    return fitted


def fit_linear(
    features: np.ndarray, setup: ViewSetup, trials: Sequence[Trial], deadline: float = math.inf
) -> list[Fitted]:
    """Linear CCA, with the ridge that each hold-out picks."""
    fitted, components = [], min(setup.components, sorted(setup.widths)[-2])
    for trial in trials:
        own, holdout, _ = trial.split
        views = (
            torch.from_numpy(Scaler.fit(features[own]).transform(features)).double().split(setup.widths, 1)
        )
        seen, unseen = [[view[rows] for view in views] for rows in (own, holdout)]
        with one_thread():
            ridge = _RIDGES[int(np.argmax([_held_out(seen, unseen, components, ridge) for ridge in _RIDGES]))]
            fitted.append(
                Fitted({}, **_aligned(views, trial.split, components, ridge), setting={"ridge": ridge})
            )
    return fitted


def _held_out(
    seen: Sequence[Tensor],
    unseen: Sequence[Tensor],
    components: int | None = None,
    ridge: float = DCCA.epsilon,
) -> float:
    if not all(view.isfinite().all() for view in (*seen, *unseen)):
        return math.nan
    if len(unseen[0]) < 2:
        return 0.0
    return float(fit_cca(*seen, k=components, epsilon=ridge).correlations(*unseen).sum())


def _aligned(views: Sequence[Tensor], split: Split, components: int, ridge: float) -> dict:
    known = np.concatenate([split.train, split.holdout])
    projection = fit_cca(*(view[known] for view in views), k=components, epsilon=ridge)
    return {
        "forecast": torch.stack(projection(*(view[split.test] for view in views))),
        "state": dict(projection.state_dict()),
    }
