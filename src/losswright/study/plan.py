"""Everything that is settled before the first network trains."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any
from uuid import uuid4

import numpy as np
from torch import nn

from losswright.engine import step_seconds
from losswright.errors import InputError
from losswright.estimators.duplicates import Related, related_rows
from losswright.estimators.fitting import Trial, fit_stack, seeds, trials_a_stack
from losswright.estimators.partition import Dealer
from losswright.estimators.readout import Readout
from losswright.estimators.setup import Sample, Setup, trusted_sources
from losswright.metrics import find_metric
from losswright.options import CompareOptions
from losswright.recipes import Recipe, choose_recipes
from losswright.study.folder import fingerprint, settings_that_matter
from losswright.study.references import REFERENCES, fit_reference
from losswright.study.splits import Splits, make_splits
from losswright.study.workers import Task, even_parts, worker_count
from losswright.tables import Dataset

_STEP_OVERHEAD_SECONDS = 2e-4
_BOOSTING_OVERHEAD_SECONDS = 0.05
_MAJORITY_THAT_MISLEADS = 0.75
_SPLITS_A_REFERENCE_TASK = 10


@dataclass(frozen=True)
class Plan:
    """The data, the splits and the models of one study. The first recipe is the baseline."""

    options: CompareOptions
    dataset: Dataset
    sample: Sample
    dealer: Dealer
    splits: Splits
    setup: Setup
    recipes: list[Recipe]
    references: tuple[str, ...]
    notes: list[str]

    @staticmethod
    def of(
        dataset: Dataset,
        features: np.ndarray,
        options: CompareOptions,
        cv: Any = None,
        backbone: Callable[[], nn.Module] | None = None,
    ) -> "Plan":
        task, y = dataset.target.task, dataset.y
        readout = Readout(task, dataset.target.values, find_metric(options.metric, task))
        recipes = choose_recipes(options.losses, task, dataset.sources is not None)
        trusted = trusted_sources(dataset.source_names, options.trusted)
        sample = Sample(features, y, dataset.sources, trusted, is_table=dataset.encoder is not None)
        if taken := [recipe.name for recipe in recipes if recipe.name in REFERENCES]:
            raise InputError(f"{taken[0]} is the name of a reference. Give your loss another.")
        units, repeats = _related(dataset, features)
        dealer = Dealer.of(y, sample.scored, units, dataset.time)
        splits = make_splits(dealer, options, cv, dataset)
        setup = Setup.of(options, readout, sample, splits.splits, backbone)
        setup.network(recipes[0], features).initial([0])  # so that a faulty backbone is named before training

        if cv is not None and any(len(dealer.apart(s.test, s.train)) < len(s.test) for s in splits.splits):
            repeats = (
                "Rows with identical features lie on both sides of cv's splits, which flatters the scores."
            )
        notes = [*dataset.notes, *filter(None, [repeats, _imbalance(sample, readout)])]
        references = REFERENCES if options.references else ()
        return Plan(options, dataset, sample, dealer, splits, setup, recipes, references, notes)

    def identity(self, *more: object) -> str:
        """The same for two plans only if they give the same results."""
        if self.setup.backbone or not all(recipe.identity for recipe in self.recipes):
            return uuid4().hex  # the user's own code may have changed in ways that no hash can see
        losses = [str(recipe.identity) for recipe in self.recipes]
        # Arrays among the options count as data: their repr would be cut short.
        settings = settings_that_matter(replace(self.options, losses=losses, test=None, time=None))
        data = self.dataset
        names = data.target.to_dict(), data.encoder and data.encoder.to_dict(), data.source_names, data.rows
        return fingerprint(self.sample, self.splits, settings, names, more)

    def tasks(self, deadline: float = math.inf) -> list[Task]:
        """Every model on every split. Which networks share a stack never depends on the number of workers."""
        if self.options.time_limit is None:
            return self._tasks_for(range(len(self.splits.splits)))
        # Under a time limit all models get through a few splits before any goes further.
        count, limit = len(self.splits.splits), self.options.time_limit
        ends = [*(end for end in (2, 5, *range(10, count, 10)) if end < count), count]
        first, *later = (self._tasks_for(range(*block)) for block in pairwise([0, *ends]))
        allowance = limit * min(1, worker_count(self.options) / len(first))
        return [
            *(replace(task, allowance=allowance) for task in first),
            *(replace(task, deadline=deadline) for block in later for task in block),
        ]

    def stacks(self, key: str, setup: Setup, recipe: Recipe, trials: Sequence[Trial]) -> list[Task]:
        """The trials in stacks of even size that fit the cache."""
        size = trials_a_stack(self.sample, setup, recipe, len(trials[0].candidates))
        options, network = setup.options, setup.network(recipe, self.sample.features)
        steps = setup.problem.steps * min(options.epochs, 3 * (options.patience or options.epochs))
        each = min(step_seconds(network, options.batch_size or 1), 0.01) * len(trials[0].candidates)
        fit = partial(fit_stack, setup=setup, recipe=recipe)
        return [
            Task(
                f"{key}-{start}", recipe.name, fit, part, steps * (_STEP_OVERHEAD_SECONDS + each * len(part))
            )
            for start, part in even_parts(trials, size)
        ]

    def _tasks_for(self, numbers: range) -> list[Task]:
        def trials(candidates: Sequence[Any]) -> list[Trial]:
            first, seed = self.splits.first_repeat, self.options.seed
            return [
                Trial(self.splits.splits[n], candidates, *seeds(seed, n), keep=n < first) for n in numbers
            ]

        tasks = []
        for position, recipe in enumerate(self.recipes):
            own = trials(recipe.candidates(self.setup.options))
            tasks += self.stacks(f"loss{position}-{numbers.start}", self.setup, recipe, own)
        classes = len(self.setup.readout.levels) if self.setup.readout.task == "classification" else 1
        trees = (_BOOSTING_OVERHEAD_SECONDS + 2e-7 * self.sample.features.size) * (
            classes if classes > 2 else 1
        )
        for name, seconds in zip(self.references, (0.001, trees / 20, trees), strict=False):
            size = max(1, min(_SPLITS_A_REFERENCE_TASK, int(3 / seconds)))
            fit = partial(fit_reference, setup=self.setup, name=name)
            for start, part in even_parts(trials(()), size):
                tasks.append(Task(f"{name}-{numbers.start}-{start}", name, fit, part, seconds * len(part)))
        return tasks


def _related(dataset: Dataset, features: np.ndarray) -> Related:
    if dataset.time is None:
        return related_rows(features, dataset.encoder, dataset.groups)
    # A row that recurs later is no leak: the past will be at hand when the model is used, too.
    note = "With both --time and --group, a split trains on no earlier row of the groups that it tests."
    return Related(dataset.groups, None if dataset.groups is None else note)


def _imbalance(sample: Sample, readout: Readout) -> str | None:
    if readout.metric.name != "accuracy":
        return None
    majority = np.bincount(sample.y[sample.scored]).max() / sample.scored.sum()
    if majority < _MAJORITY_THAT_MISLEADS:
        return None
    return (
        f"The classes are imbalanced: always guessing the commonest scores {majority:.1%}, so accuracy is a "
        "poor guide. Consider --metric balanced-accuracy or macro-f1."
    )
