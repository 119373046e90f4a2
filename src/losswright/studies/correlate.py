"""The study behind ``correlate``: networks beside linear CCA and chance, on held-out rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.metrics import component_correlations, retrieval_recall
from losswright.options import CorrelateOptions
from losswright.phrases import counted
from losswright.progress import Progress
from losswright.reading import Table
from losswright.recipes import choose_recipes
from losswright.running.folder import Folder
from losswright.saved.model import Model
from losswright.studies.details import learning_curve
from losswright.studies.results import Results, plain, provenance
from losswright.studies.snippet import linear_snippet, views_snippet
from losswright.studies.statistics import PairedScores
from losswright.studies.verdict import decide_views
from losswright.tables.dataset import Dataset
from losswright.training.fit import Fits, fit
from losswright.training.plan import Plan
from losswright.training.references import LinearCCA
from losswright.training.splits import cross_validation

_TEST_ROWS_A_FOLD = 4
_CANDIDATES = 1000


def plan_for(dataset: Dataset, options: CorrelateOptions) -> Plan:
    enough = len(dataset.y) >= options.folds * _TEST_ROWS_A_FOLD
    splits = cross_validation(dataset, options.seed, options.folds, repeats=1) if enough else None
    if splits is None or min(len(split.test) for split in splits.splits) < _TEST_ROWS_A_FOLD:
        raise InputError(
            f"Too few rows or groups: each of {options.folds} folds needs {_TEST_ROWS_A_FOLD} rows to correlate."
        )
    recipes = choose_recipes(options.losses, dataset.target.task, has_sources=False)
    return Plan.of(dataset, splits, options, recipes, [LinearCCA()])


def conduct(
    plan: Plan,
    views: Sequence[Table],
    options: CorrelateOptions,
    folder: Folder | None,
    progress: Progress,
    command: str,
) -> tuple[Results, Model]:
    """The results, and the winner's model. Each fold finds its own space, so that is one more, of all rows."""
    dataset, components = plan.dataset, plan.dataset.target.outputs
    progress.note(f"Training {counted(sum(job.networks for job in plan.jobs()) * len(views), 'network')}.")
    with plan.workers(options, folder, progress) as workers:
        fits = fit(plan, workers)
        failures = {name: f"{name} could not be trained. {reason}" for name, reason in fits.skipped.items()}
        if LinearCCA.name in failures:
            raise InputError(failures[LinearCCA.name])
        losses = [recipe.name for recipe in fits.recipes]
        candidates = min(_CANDIDATES, *(len(split.test) for split in plan.splits.splits))
        top = max(1, min(10, candidates // 3))
        records = _records(fits, candidates, top)
        totals = {
            name: np.array([each["total_correlation"] for each in own]) for name, own in records.items()
        }
        scores = PairedScores(totals, 1 / (fits.count - 1), 1, (-components, components))
        recommended, verdict = decide_views(scores, losses, LinearCCA.name, components)
        final = fit(plan.on_all_rows([recommended], networks=1), workers)

    model, (saved,) = final.model(recommended), final.fitted[recommended]
    names = model.inputs.names  # type: ignore[attr-defined]
    widths = [len(view.encoder.columns) for view in model.inputs.views if view.encoder]
    summary = {
        "kind": "correlate",
        "rows": len(dataset.y),
        "views": [{"name": name, "columns": width} for name, width in zip(names, widths, strict=True)],
        "components": components,
        "recall_at": top,
        "candidates": candidates,
        "results": [
            {"model": name, **{key: np.mean([each[key] for each in own], 0) for key in own[0]}}
            | {"low": scores.level(name).low, "high": scores.level(name).high}
            for name, own in records.items()
        ],
        "recommended": recommended,
        "verdict": verdict,
        "splits": {"count": fits.count, "description": f"{fits.count}-fold cross-validation"},
        "notes": [*plan.notes, *fits.notes, *failures.values()],
        "snippet": views_snippet(plan, final.recipes[0], saved.setting, saved.epoch)
        if final.recipes
        else linear_snippet(plan, saved.setting["ridge"]),
        **provenance(plan.options, command),
    }
    by_fold = [
        {"model": name, "fold": n + 1, **each} for name in fits.fitted for n, each in enumerate(records[name])
    ]
    tables = {
        "scores": pd.DataFrame(by_fold).drop(columns="correlations"),
        "embeddings": model.table(views).iloc[dataset.rows].reindex(range(dataset.total)),
    }
    first, second = fits.fitted[recommended][0].predictions[:2, 0, :_CANDIDATES].numpy()
    scatter = {"model": recommended, "views": names[:2], "first": first, "second": second}
    curves = {loss: learning_curve(fits.fitted[loss]) for loss in losses}
    details = {"tables": list(tables), "curves": curves, "scatter": scatter}
    return Results(plain(summary), plain(details), tables), model


def _records(fits: Fits, candidates: int, top: int) -> dict[str, list[dict[str, Any]]]:
    """Each model's scores on each fold, and what chance gives."""
    random = np.random.default_rng([fits.plan.options.seed, 2])

    def record(embedded: np.ndarray) -> dict[str, Any]:
        correlations = component_correlations(*embedded)
        among = embedded[:, random.permutation(embedded.shape[1])[:candidates]]
        recalls = {
            "recall_at_1": retrieval_recall(*among, top=1),
            "recall_at_k": retrieval_recall(*among, top=top),
        }
        return {"total_correlation": correlations.sum(), **recalls, "correlations": correlations}

    chance = {"total_correlation": 0.0, "recall_at_1": 1 / candidates, "recall_at_k": top / candidates}
    records = {name: [record(one.predictions.mT.numpy()) for one in own] for name, own in fits.fitted.items()}
    return records | {
        "chance": [chance | {"correlations": np.zeros(fits.plan.dataset.target.outputs)}] * fits.count
    }
