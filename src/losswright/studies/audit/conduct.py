"""From the evidence to the findings, and to a model of the mended labels."""

from dataclasses import replace

import numpy as np

from losswright.labels import Findings
from losswright.options import INCIDENTAL, AuditOptions
from losswright.phrases import counted
from losswright.progress import Progress
from losswright.recipes import choose_recipes
from losswright.running.folder import Folder, fingerprint
from losswright.running.workers import Workers
from losswright.saved.model import Model
from losswright.studies.audit.evidence import AuditData
from losswright.studies.audit.out_of_fold import FOLDS, prediction_jobs
from losswright.tables.dataset import Dataset
from losswright.training.fit import fit
from losswright.training.plan import Plan
from losswright.training.splits import holdouts
from losswright.training.splitter import Splitter

_NETWORKS = 5
_ROUNDS = 3


def plan_for(evidence: AuditData, options: AuditOptions) -> Plan | None:
    """The networks to train at the end. It is made first, so that a bad option is refused before any work."""
    if evidence.dataset is None:
        return None
    dataset = _with_labels(evidence, evidence.findings([]))
    baseline = choose_recipes([], dataset.target.task, has_sources=False)[0]
    splits = holdouts(Splitter.of(dataset), _NETWORKS, options.seed)
    return replace(Plan.of(dataset, splits, options, [baseline]), name="final")


def identity(evidence: AuditData, plan: Plan | None, options: AuditOptions) -> str:
    """The same for two audits only if they give the same results."""
    settings = {name: value for name, value in vars(options).items() if name not in INCIDENTAL}
    data = replace(
        evidence, dataset=None, notes=(), items=replace(evidence.items, frame=evidence.items.frame.head(0))
    )
    return fingerprint(data, plan.identity(options) if plan else repr(settings))


def conduct(
    evidence: AuditData, plan: Plan | None, options: AuditOptions, folder: Folder | None, progress: Progress
) -> tuple[Findings, Model | None, list[str]]:
    """The findings, the model, and notes on its training."""
    if plan is None:
        return evidence.findings([], evidence.checked.verified), None, []
    progress.note(
        f"Predicting {counted(len(plan.dataset.y), 'label')} from the other items, then training on the mended labels."
    )
    with plan.workers(options, folder, progress) as workers:
        findings = evidence.findings(_predictions(evidence, plan, workers), evidence.checked.verified)
        mended = replace(_with_labels(evidence, findings), target=plan.dataset.target)
        fits = fit(replace(plan, dataset=mended), replace(workers, data=mended))
    return findings, fits.model(plan.recipes[0].name), fits.notes


def _predictions(evidence: AuditData, plan: Plan, workers: Workers) -> list[np.ndarray]:
    """Each model's prediction of every item. With several votes an item, models and consensus improve in turn."""
    dataset, votes, verified = plan.dataset, evidence.votes, evidence.checked.verified
    random = np.random.default_rng(plan.options.seed)
    fold = np.unique(
        plan.splits.splitter.partition(np.arange(len(dataset.y)), FOLDS, random), return_inverse=True
    )[1]
    is_crowd, classes = np.mean(votes.voters[dataset.rows] > 1) > 0.5, len(dataset.target.labels)
    predictions: list[np.ndarray] = []
    # A lone label that a model had mended would teach the next model that model's own mistakes.
    for turn in range(_ROUNDS if is_crowd else 1):
        if is_crowd or not classes:
            targets = evidence.findings(predictions).target.copy()
        else:
            targets = (votes.tally(classes) / np.maximum(votes.voters, 1)).T
        targets[verified.item] = np.eye(classes)[verified.answer] if classes else verified.answer
        jobs = prediction_jobs(
            dataset, targets[dataset.rows], fold, evidence.unlabelled_features, f"prediction{turn}"
        )
        # An item without features is predicted to be like the average.
        predictions = [np.broadcast_to(targets[dataset.rows].mean(0), targets.shape).copy() for _ in jobs]
        for own, outcome in zip(predictions, workers.run(jobs), strict=True):
            own[np.concatenate([dataset.rows, evidence.unlabelled])] = outcome.results[0][
                "predictions"
            ].numpy()
    return predictions


def _with_labels(evidence: AuditData, findings: Findings) -> Dataset:
    dataset = evidence.dataset
    assert dataset is not None
    if evidence.target.labels:
        return replace(dataset, y=findings.label[dataset.rows], soft_targets=findings.target[dataset.rows])
    return replace(dataset, y=findings.target[dataset.rows])
