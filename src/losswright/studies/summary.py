"""What ``compare`` found, as the summary, the figures behind the report, and the saved tables."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from losswright.metrics import Labels, Prediction
from losswright.studies import details
from losswright.studies.each_target import each_target, unscored_notes
from losswright.studies.results import Results, plain, provenance
from losswright.studies.robustness import Robustness
from losswright.studies.scored_labels import scored_against
from losswright.studies.snippet import snippet
from losswright.studies.testing import Tested
from losswright.studies.verdict import Verdict
from losswright.tables.columns import KIND_NAMES
from losswright.training.fit import Fits
from losswright.training.importance import HeldOut, importance
from losswright.training.trials import Fitted, out_of_fold


class Conclusions(NamedTuple):
    fits: Fits
    scores: dict[str, pd.DataFrame]  # for each model that is shown, every metric on each split
    verdict: Verdict
    saved: str  # the loss whose model is saved
    doubts: list[str]
    tested: dict[str, Tested]
    robustness: Robustness | None
    notes: list[str]


def summarise(findings: Conclusions, command: str) -> Results:
    fits, scores, verdict, saved, doubts, tested, robustness, notes = findings
    plan, dataset, target = fits.plan, fits.plan.dataset, fits.plan.dataset.target
    recipes = {recipe.name: recipe for recipe in fits.recipes}

    def other_scores(name: str) -> dict[str, Any]:
        on_test = {"test": tested[name].score if name in tested else None} if dataset.test else {}
        return {"metrics": scores[name].mean().to_dict()} | on_test

    results = {
        name: row | _training(fits.fitted[name]) | other_scores(name)
        for row in verdict.results
        for name in [row["loss"]]
    }
    diagnostics = {name: table for recipe in fits.recipes for name, table in fits.diagnostics(recipe).items()}
    diagnostics |= {
        name: table.assign(row=table["row"] + 1) for name, table in diagnostics.items() if "row" in table
    }
    histories = {name: diagnostics.pop(name) for name in list(diagnostics) if "epoch" in diagnostics[name]}
    best, encoder = results[verdict.recommended], dataset.encoder
    labels, caveats = scored_against(dataset)
    summary = {
        "kind": "compare",
        "target": target.name,
        "task": target.task,
        "metric": target.metric.name,
        "higher_is_better": target.metric.sign > 0,
        "rows": len(dataset.y),
        "scored_against": labels,
        "weighted": dataset.weights is not None,
        "features": {
            **{kind: encoder.names(kind) if encoder else [] for kind in KIND_NAMES},
            "dropped": encoder.dropped if encoder else {},
        },
        "importance": importance(HeldOut.of(fits, saved), encoder.spans, plan.options.seed)
        if encoder
        else [],
        "results": list(results.values()),
        "references": [row | other_scores(row["model"]) for row in verdict.references],
        "baseline": plan.recipes[0].name,
        "recommended": verdict.recommended,
        "saved": saved,
        "doubts": doubts,
        "verdict": " ".join([*doubts, verdict.text, *caveats]),
        "skipped": [{"loss": name, "reason": reason} for name, reason in fits.skipped.items()],
        **each_target(fits, saved, [name for name in fits.fitted if name not in recipes], tested.get(saved)),
        **diagnostics,
        **({"robustness": robustness.table} if robustness else {}),
        "splits": {"count": fits.count, "description": plan.splits.description},
        "notes": [*notes, *unscored_notes(fits)],
        "snippet": snippet(plan, recipes[verdict.recommended], best["setting"], best["epoch"]),
        **provenance(plan.options, command),
    }

    predictions = {name: out_of_fold(fits.fitted[name][: fits.kept]) for name in recipes}
    rows, split = fits.held_out
    shown, is_trusted = predictions[saved], dataset.is_trusted[rows]
    tables = {"scores": _scores(fits, scores), "predictions": _predictions(fits, shown, rows, split + 1)}
    figures = {
        "tables": list(tables),
        "losses": list(recipes),
        "curves": {name: details.learning_curve(fits.fitted[name]) for name in recipes},
        "has_distances": target.has_distances,
        "disagreement": details.disagreement(predictions, target),
        **target.against_truth(
            dataset.y[rows[is_trusted]], Labels(*(part[..., is_trusted] for part in shown.labels))
        ),
        "robustness_curves": robustness.curves if robustness else [],
        "diagnostics": list(diagnostics),
        "histories": {name: details.thinned(table) for name, table in histories.items()},
        "captions": {name: c._asdict() for recipe in fits.recipes for name, c in recipe.captions.items()},
    }
    return Results(plain(summary), plain(figures), tables)


def _training(fitted: list[Fitted]) -> dict[str, Any]:
    """The setting that won most splits, and its usual best epoch."""
    ((setting, _),) = Counter(tuple(one.setting.items()) for one in fitted).most_common(1)
    epoch = round(np.median([one.epoch for one in fitted if one.setting == dict(setting)]))
    return {"setting": dict(setting), "epoch": epoch, "diverged": sum(one.diverged for one in fitted)}


def _scores(fits: Fits, scores: dict[str, pd.DataFrame]) -> pd.DataFrame:
    repeats, metric = fits.plan.splits.repeats, fits.plan.dataset.target.metric.name
    return pd.DataFrame(
        {"loss": name, "repeat": repeats[n] + 1, "fold": n - repeats.index(repeats[n]) + 1}
        | {"score": score, **one.scores, "epoch": one.epoch or None, **one.setting}
        for name, table in scores.items()
        for n, (one, score) in enumerate(zip(fits.fitted[name], table[metric], strict=True))
    ).astype({"epoch": "Int64"})


def _predictions(fits: Fits, prediction: Prediction, rows: np.ndarray, fold: np.ndarray) -> pd.DataFrame:
    dataset = fits.plan.dataset
    places = pd.DataFrame({"row": dataset.rows[rows] + 1, "fold": fold})
    columns = [
        places,
        dataset.target.label_table(dataset.given_labels[rows]),
        dataset.target.table(prediction),
    ]
    if dataset.given is not None:
        columns.insert(2, pd.DataFrame({"scored_label": dataset.target.decode(dataset.y[rows])}))
    return pd.concat(columns, axis=1).sort_values("row", ignore_index=True)
