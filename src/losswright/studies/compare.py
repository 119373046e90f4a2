"""The study behind ``compare``: cross-validate, decide, then train what is to be saved."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from torch import nn

from losswright.errors import InputError
from losswright.options import CompareOptions
from losswright.phrases import counted
from losswright.progress import Progress
from losswright.recipes import Recipe, choose_recipes
from losswright.running.folder import Folder
from losswright.running.workers import Workers
from losswright.saved.model import Model
from losswright.studies import robustness
from losswright.studies.doubts import find_doubts
from losswright.studies.paired import paired_scores
from losswright.studies.pooling import split_scores
from losswright.studies.results import Results
from losswright.studies.summary import Conclusions, summarise
from losswright.studies.testing import score_on
from losswright.studies.verdict import decide
from losswright.tables.dataset import Dataset
from losswright.training.fit import Fits, fit
from losswright.training.plan import Plan
from losswright.training.references import BoostedTrees, Dummy, Linear
from losswright.training.splits import cross_validation
from losswright.training.trials import Fitted

_REFERENCES = (Linear(), BoostedTrees())
_FINAL_NETWORKS = 5
_FINAL_SHARE_OF_TIME = 0.25


def plan_for(
    dataset: Dataset, options: CompareOptions, cv: Any = None, backbone: Callable[[], nn.Module] | None = None
) -> Plan:
    recipes = choose_recipes(
        options.losses, dataset.target.task, dataset.sources is not None, dataset.consensus is not None
    )
    if taken := {recipe.name for recipe in recipes} & {each.name for each in (Dummy, *_REFERENCES)}:
        raise InputError(f"{taken.pop()} is the name of a reference. Give your loss another.")
    _asked_for(options.save, recipes)
    splits = cross_validation(dataset, options.seed, options.folds, options.repeats, cv)
    return Plan.of(dataset, splits, options, recipes, _REFERENCES if options.references else (), backbone)


def conduct(
    plan: Plan, options: CompareOptions, folder: Folder | None, progress: Progress, command: str
) -> tuple[Results, Model]:
    """The results, and the model to save."""
    limit = math.inf if options.time_limit is None else options.time_limit
    deadline, test = time.time() + limit, plan.dataset.test
    networks = sum(job.networks for job in plan.jobs())
    more = robustness.network_count(plan) if options.robustness else 0
    progress.note(
        f"Training {counted(networks, 'network')}: {len(plan.recipes)} losses x {len(plan.splits.splits)} splits "
        f"x {counted(len(plan.options.learning_rates or ()), 'candidate')}"
        + f", then {more:,} more for robustness" * bool(more)
        + "."
    )
    with plan.workers(options, folder, progress, times=1 + more / networks) as workers:
        fits = _with_dummy(fit(plan, workers, deadline))
        losses = [recipe.name for recipe in fits.recipes]
        references = [name for name in fits.fitted if name not in losses and options.references]
        tables, pooling_notes = split_scores(fits)
        scores, pairing_notes = paired_scores(fits, tables)
        verdict = decide(scores, losses, references, plan.dataset.target.metric)
        saved, saving_notes = _to_save(options, fits, verdict.recommended)
        last_call = max(deadline, time.time() + _FINAL_SHARE_OF_TIME * limit)
        final, final_notes = _on_all_rows(fits, saved, workers, last_call)
        varied = robustness.study_robustness(fits, workers, deadline) if options.robustness else None

    tested = {name: score_on(test, final, name) for name in final.fitted} if test else {}
    doubts = find_doubts(plan, scores, saved, tested.get(saved))
    notes = [
        *plan.notes,
        *fits.notes,
        *saving_notes,
        *final_notes,
        *(varied.notes if varied else ()),
        *pooling_notes,
        *pairing_notes,
    ]
    findings = Conclusions(
        fits,
        {name: tables[name] for name in losses + references},
        verdict,
        saved,
        doubts,
        tested,
        varied,
        notes,
    )
    return summarise(findings, command), final.model(saved, tested=fits)


def _asked_for(save: str | Recipe | None, recipes: Sequence[Recipe]) -> str | None:
    """The name of the loss that ``--save`` means."""
    if save is None:
        return None
    names, given = [recipe.name for recipe in recipes], str(getattr(save, "name", save))
    for name in given, given.strip().lower().replace("_", "-"):
        if name in names:
            return name
    raise InputError(f"--save {given} is none of the losses that are compared: {', '.join(names)}.")


def _to_save(options: CompareOptions, fits: Fits, recommended: str) -> tuple[str, list[str]]:
    """A loss that failed must not cost the user the whole study."""
    asked = _asked_for(options.save, fits.plan.recipes) or recommended
    if asked in fits.fitted:
        return asked, []
    return recommended, [f"{asked} could not be trained, so the saved model is that of {recommended}."]


def _with_dummy(fits: Fits) -> Fits:
    """A constant guess costs nothing, and every verdict is held against it. It comes first of the references."""
    outcome = Dummy().fit_trials(fits.plan.dataset, fits.plan.trials(range(fits.count)), seed=0)
    losses = {recipe.name: fits.fitted[recipe.name] for recipe in fits.recipes}
    return replace(
        fits, fitted=losses | {Dummy.name: [Fitted(**result) for result in outcome.results]} | fits.fitted
    )


def _on_all_rows(fits: Fits, saved: str, workers: Workers, deadline: float) -> tuple[Fits, list[str]]:
    """The models to save and to test: the folds' own if they trained on every row, and otherwise new ones."""
    if fits.saw_every_row:
        return fits, []
    needed = fits.fitted if fits.plan.dataset.test else [saved]
    final = fit(fits.plan.on_all_rows(needed, _FINAL_NETWORKS), workers, deadline)
    if saved in final.fitted and saved not in final.cut_short:
        return _with_dummy(final), []
    reason = final.skipped.get(saved, "The time limit left no room.")
    return fits, [f"The saved model is that of the splits, and has not learned from every row. {reason}"]
