"""Everything that is settled before the first network trains."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from uuid import uuid4

from torch import nn

from losswright.engine import find_device, stack_size, step_seconds
from losswright.networks import Network, build_network, settled
from losswright.options import INCIDENTAL, RunOptions, TrainingOptions
from losswright.progress import Progress
from losswright.recipes import Problem, Recipe, serving
from losswright.running.folder import Folder, fingerprint
from losswright.running.jobs import Job, even_parts
from losswright.running.workers import Workers
from losswright.tables.dataset import Dataset
from losswright.training.references import Reference
from losswright.training.splits import Splits, holdouts
from losswright.training.trials import Setup, Trial, fit_trials, seeds

_STEP_OVERHEAD_SECONDS = 2e-4
_SPLITS_A_REFERENCE_JOB = 10
_TABLE_FLOATS = 2**26
_ROWS_TO_CHOOSE_BY = 5000


@dataclass(frozen=True)
class Plan:
    """Which models to train on which splits. Nothing is of use without the first recipe."""

    dataset: Dataset
    splits: Splits
    options: TrainingOptions  # with every default settled
    recipes: Sequence[Recipe]
    references: Sequence[Reference] = ()
    backbone: Callable[[], nn.Module] | None = None
    name: str = "folds"  # tells its jobs from those of a study's other plans

    @staticmethod
    def of(
        dataset: Dataset,
        splits: Splits,
        options: TrainingOptions,
        recipes: Sequence[Recipe],
        references: Sequence[Reference] = (),
        backbone: Callable[[], nn.Module] | None = None,
    ) -> "Plan":
        find_device(options.device)
        rows = [len(split.train) for split in splits.splits]
        own = settled(options, dataset.inputs, max(rows), backbone)
        target, own.batch_size = dataset.target.sized(rows, own.batch_size)
        recipes = [serving(recipe, target) for recipe in recipes]
        plan = Plan(replace(dataset, target=target), splits, own, recipes, references, backbone)
        plan.network(recipes[0]).check()
        return plan

    @property
    def problem(self) -> Problem:
        steps = math.ceil(
            max(len(split.train) for split in self.splits.splits) / (self.options.batch_size or 1)
        )
        return Problem(
            self.dataset.target, len(self.dataset.y), self.dataset.trusted, self.options.epochs or 1, steps
        )

    @property
    def notes(self) -> list[str]:
        return [*self.dataset.notes, *filter(None, [self.splits.splitter.note])]

    def network(self, recipe: Recipe) -> Network:
        inputs, usual = self.dataset.inputs, self.dataset.target.outputs
        return build_network(self.options, inputs, recipe.width(self.problem), self.backbone, usual)

    def on_all_rows(self, models: Collection[str], networks: int) -> "Plan":
        """The plan that trains those models for use, with no row kept back to test on."""
        return replace(
            self,
            splits=holdouts(self.splits.splitter, networks, self.options.seed),
            recipes=[recipe for recipe in self.recipes if recipe.name in models],
            references=[reference for reference in self.references if reference.name in models],
            name="final",
        )

    def identity(self, options: Any) -> str:
        """The same for two studies only if they give the same results."""
        if (
            self.backbone
            or not isinstance(self.options.network, str)
            or not all(r.identity for r in self.recipes)
        ):
            return uuid4().hex  # the user's own code may have changed in ways that no hash can see
        # Arrays among the options are in the data set, and their repr would be cut short.
        apart = (*INCIDENTAL, "losses", "test", "time")
        settings = repr({name: value for name, value in vars(options).items() if name not in apart})
        arrays = replace(self.dataset, inputs=self.dataset.inputs.to_dict(), notes=())  # type: ignore[arg-type]
        return fingerprint(arrays, self.splits, settings, [recipe.identity for recipe in self.recipes])

    def workers(
        self,
        options: RunOptions,
        folder: Folder | None = None,
        progress: Progress | None = None,
        times: float = 1,
    ) -> AbstractContextManager[Workers]:
        """Workers for so many ``times`` this plan's work. One process is enough to keep a card busy."""
        seconds = times * sum(job.seconds for job in self.jobs()) if self.options.device == "cpu" else 0
        return Workers.started(self.dataset, options, seconds, folder, progress or Progress())

    def trials(self, numbers: range) -> list[Trial]:
        """One for each of those splits, as yet without candidates."""
        splits, kept = self.splits.splits, self.splits.first_repeat
        return [Trial(splits[n], (), *seeds(self.options.seed, n), keep=n < kept) for n in numbers]

    def jobs(self, numbers: range | None = None) -> list[Job]:
        """Every model on those splits. Which networks share a stack never depends on the number of workers."""
        numbers = numbers or range(len(self.splits.splits))
        trials, jobs = self.trials(numbers), []
        for position, recipe in enumerate(self.recipes):
            candidates = recipe.candidates(self.options)
            own = [replace(trial, candidates=candidates) for trial in trials]
            stacks = self.stacks(f"{self.name}{position}-{numbers.start}", recipe, own)
            jobs += [replace(job, required=not position) for job in stacks]
        for reference in self.references:
            seconds = reference.seconds(self.dataset)
            for start, part in even_parts(trials, max(1, min(_SPLITS_A_REFERENCE_JOB, int(3 / seconds)))):
                run = partial(reference.fit_trials, trials=part, seed=self.options.seed)
                key = f"{self.name}-{reference.name}-{numbers.start}-{start}"
                jobs.append(Job(key, reference.name, run, 0, seconds * len(part)))
        return jobs

    def stacks(self, key: str, recipe: Recipe, trials: Sequence[Trial]) -> list[Job]:
        """The trials in stacks of even size that fit the cache, and whose copies of the table fit the memory."""
        network, options = self.network(recipe), self.options
        # In cross-validation, one split's hold-out holds the test rows of others, so each must choose alone.
        setup = Setup(
            recipe, network, self.problem, options, network.steadies_choice and not self.splits.has_tests
        )
        candidates, batch_size = len(trials[0].candidates), options.batch_size or 1
        size = stack_size(setup.network, batch_size, options.device) // candidates
        if setup.pooled:
            size = _ROWS_TO_CHOOSE_BY // len(trials[0].split.holdout)
        epochs = setup.problem.epochs
        steps = setup.problem.steps * min(epochs, 3 * (options.patience or epochs))
        each = min(step_seconds(setup.network, batch_size), 0.01) * candidates
        return [
            Job(
                f"{key}-{start}",
                recipe.name,
                partial(fit_trials, setup=setup, trials=part),
                candidates * len(part),
                steps * (_STEP_OVERHEAD_SECONDS + each * len(part)),
            )
            for start, part in even_parts(
                trials, max(1, min(size, _TABLE_FLOATS // self.dataset.features.size))
            )
        ]
