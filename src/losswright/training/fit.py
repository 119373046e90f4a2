"""The one ``fit``: a plan's models are trained on its splits, and what all of them finished is kept."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import torch

from losswright.metrics import Labels
from losswright.phrases import counted
from losswright.recipes import Recipe, State, TrainedNetwork
from losswright.running.workers import Workers
from losswright.saved.ensemble import Ensemble
from losswright.saved.model import Model
from losswright.tables.scaler import Scaler
from losswright.training.plan import Plan
from losswright.training.trials import Fitted, out_of_fold

_TRUSTED_ROWS_TO_CALIBRATE_BY = 20


@dataclass(frozen=True)
class Fits:
    """What each model made of the first ``count`` splits, and why any other model has nothing."""

    plan: Plan
    fitted: dict[str, list[Fitted]]
    count: int
    skipped: dict[str, str]
    cut_short: list[str]

    @property
    def kept(self) -> int:
        """How many splits' networks were kept: those of the first repeat."""
        return min(self.count, self.plan.splits.first_repeat)

    @property
    def recipes(self) -> list[Recipe]:
        return [recipe for recipe in self.plan.recipes if recipe.name in self.fitted]

    @property
    def saw_every_row(self) -> bool:
        """Whether each row was among the training rows of some network that was kept."""
        trained_on = np.concatenate([split.train for split in self.plan.splits.splits[: self.kept]])
        return bool(np.bincount(trained_on, minlength=len(self.plan.dataset.y)).all())

    @property
    def notes(self) -> list[str]:
        notes, planned = [], len(self.plan.splits.splits)
        if self.count < planned:
            notes.append(f"The time limit allowed {self.count} of {planned} splits, the same for all.")
        if cut := ", ".join(self.cut_short):
            notes.append(f"The time limit stopped {cut} early, after an equal share of time for each stack.")
        for name, own in self.fitted.items():
            if diverged := sum(one.diverged for one in own):
                notes.append(
                    f"{counted(diverged, 'network')} of {name} diverged; only their earlier epochs counted."
                )
        return notes

    @property
    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """The test rows of the kept splits, end to end, and the split of each."""
        tests = [split.test for split in self.plan.splits.splits[: self.kept]]
        return np.concatenate(tests), np.repeat(np.arange(self.kept), list(map(len, tests)))

    def model(self, name: str, tested: "Fits | None" = None) -> Model:
        """The kept networks of one recipe, averaged. Its intervals come from the errors of ``tested``, or its own."""
        ensemble = self.ensemble(name, self.fitted[name][: self.kept])
        return Model(self.plan.dataset.inputs, ensemble, self.plan.options, (tested or self)._intervals(name))

    def _intervals(self, name: str) -> State:
        dataset, rows = self.plan.dataset, self.held_out[0]
        # Many networks' hold-outs overlap, and an error must not be learned from its own copy.
        used = np.sort(np.unique(rows, return_index=True)[1])
        if len(trusted := used[dataset.is_trusted[rows[used]]]) >= _TRUSTED_ROWS_TO_CALIBRATE_BY:
            used = trusted
        predicted = Labels(*(part[..., used] for part in out_of_fold(self.fitted[name][: self.kept]).labels))
        rows, seed = rows[used], self.plan.options.seed
        weights = np.ones(len(rows)) if dataset.weights is None else dataset.weights[rows]
        return dataset.target.fit_intervals(dataset.features, rows, predicted, dataset.y[rows], weights, seed)

    def ensemble(self, name: str, fitted: list[Fitted]) -> Ensemble:
        """Those networks of one recipe, without what only training needs."""
        plan, references = self.plan, {reference.name: reference for reference in self.plan.references}
        recipe = next((recipe for recipe in plan.recipes if recipe.name == name), Recipe(name=name))
        network = references[name].network(plan.dataset) if name in references else plan.network(recipe)
        weights = {key: torch.stack([one.weights[key] for one in fitted]) for key in fitted[0].weights}
        needed = [key for key in fitted[0].state if key not in recipe.training_only]
        state = {key: torch.stack([one.state[key] for one in fitted]) for key in needed}
        scalers = tuple(Scaler.from_dict(one.scaler) if one.scaler else None for one in fitted)
        return Ensemble(recipe.saved, network, plan.dataset.target, weights, state, scalers)

    def diagnostics(self, recipe: Recipe) -> dict[str, pd.DataFrame]:
        """What a recipe learned about the data, with sources by name and rows by their place in the table."""
        dataset, kept = self.plan.dataset, self.fitted[recipe.name][: self.kept]
        networks = [
            TrainedNetwork(one.state, one.watched, s.train)
            for one, s in zip(kept, self.plan.splits.splits, strict=False)
        ]
        tables = {
            name: pd.DataFrame(found) for name, found in recipe.diagnostics(networks, dataset.sources).items()
        }
        for table in tables.values():
            if "source" in table:
                table["source"] = np.array(dataset.source_names, dtype=object)[table["source"]]
            if "row" in table:
                table.insert(1, "label", dataset.target.decode(dataset.given_labels[table["row"]]))
                table["row"] = dataset.rows[table["row"]]
        return tables


def fit(plan: Plan, workers: Workers, deadline: float = math.inf) -> Fits:
    """Train everything that the plan names. By a ``deadline``, all models get through the same splits."""
    count = len(plan.splits.splits)
    if deadline == math.inf:
        outcomes = workers.run(jobs := plan.jobs())
    else:
        ends = [*(end for end in (2, 5, *range(10, count, 10)) if end < count), count]
        first, *blocks = (plan.jobs(range(*block)) for block in pairwise([0, *ends]))
        jobs = [job for block in (first, *blocks) for job in block]
        outcomes = workers.run_until(deadline, first, jobs[len(first) :])

    fitted: dict[str, list[Fitted]] = {job.name: [] for job in jobs}
    skipped, late, cut_short = dict[str, str](), set[str](), dict[str, None]()
    for job, outcome in zip(jobs, outcomes, strict=True):
        if outcome.error is not None:
            skipped.setdefault(job.name, outcome.error)
        elif not outcome.results:
            late.add(job.name)
        elif job.name not in late:
            fitted[job.name] += [Fitted(**result) for result in outcome.results]
            cut_short |= {job.name: None} if outcome.cut_short else {}
    count = min((len(own) for name, own in fitted.items() if name not in skipped), default=0)
    fitted = {name: own[:count] for name, own in fitted.items() if name not in skipped}
    return Fits(plan, fitted, count, skipped, [name for name in cut_short if name in fitted])
