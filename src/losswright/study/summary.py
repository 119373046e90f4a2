"""From what the networks did to the study's answer: the summary, its tables and the model."""

from collections import Counter
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from losswright.estimators.diagnostics import diagnose
from losswright.estimators.ensemble import Ensemble, Prediction
from losswright.estimators.fitting import Fitted
from losswright.estimators.model import Model, prediction_table
from losswright.metrics import Labels, Scored
from losswright.recipes import Recipe
from losswright.recipes.snippet import snippet
from losswright.study import details
from losswright.study.evidence import gather_evidence
from losswright.study.plan import Plan
from losswright.study.pooling import out_of_fold, split_scores
from losswright.study.results import FORMAT, Results, plain, versions
from losswright.study.run import Findings
from losswright.study.verdict import decide

_UNTRUSTED = (
    " Scores are against labels that may be wrong, which understates a loss that resists them: "
    "name reliable sources with --trusted."
)


class TestSet(NamedTuple):
    """Separate rows, which choose nothing. A class that training lacked has the index -1."""

    features: np.ndarray
    y: np.ndarray
    values: np.ndarray


def conclude(
    plan: Plan, findings: Findings, columns: tuple[str, ...], test: TestSet | None, command: str
) -> tuple[Results, Model]:
    """The results, and the recommended loss's networks from the first repeat."""
    dataset, setup, fitted = plan.dataset, plan.setup, findings.fitted
    recipes = {recipe.name: recipe for recipe in plan.recipes if recipe.name in fitted}
    references = [name for name in plan.references if name in fitted]
    scores, pooling_notes = split_scores(plan, fitted)
    evidence, notes = gather_evidence(plan, fitted, scores)
    verdict = decide(evidence, list(recipes), references, setup.readout.metric)

    folds = min(findings.splits, plan.splits.first_repeat)

    def ensemble(name: str) -> Ensemble:
        return Ensemble.of(fitted[name][:folds], plan.sample, setup, recipes[name])

    for result in verdict.results:
        result |= _training(fitted[result["loss"]]) | {"metrics": scores[result["loss"]].mean().to_dict()}
        if test is not None:
            result["test"] = _test_score(ensemble(result["loss"]), test)
    best = next(result for result in verdict.results if result["loss"] == verdict.recommended)
    tested = np.concatenate([split.test for split in plan.splits.splits[:folds]])
    predictions = {name: out_of_fold(plan, fitted[name], range(folds)) for name in recipes}
    diagnostics = _diagnostics(plan, recipes, fitted, folds)
    histories = {name: diagnostics.pop(name) for name in list(diagnostics) if "epoch" in diagnostics[name]}

    encoder, untrusted = dataset.encoder, dataset.sources is not None and not any(plan.sample.trusted)
    levels = {name: evidence.level(name) for name in references}
    inputs = plan.sample.features[0].size
    code = snippet(
        recipes[best["loss"]], setup.problem, best["setting"], setup.options, inputs, best["epoch"]
    )
    summary = {
        "format": FORMAT,
        "kind": "compare",
        "target": dataset.target.name,
        "task": dataset.target.task,
        "metric": setup.readout.metric.name,
        "higher_is_better": setup.readout.metric.sign > 0,
        "rows": len(dataset.y),
        "features": {
            "numeric": encoder.numeric if encoder else [],
            "categorical": encoder.categorical if encoder else [],
            "dropped": encoder.dropped if encoder else {},
        },
        "results": verdict.results,
        "references": [{"model": n, "mean": e.mean, "low": e.low, "high": e.high} for n, e in levels.items()],
        "baseline": plan.recipes[0].name,
        "recommended": verdict.recommended,
        "verdict": verdict.text + _UNTRUSTED * untrusted,
        "skipped": [{"loss": name, "reason": reason} for name, reason in findings.skipped.items()],
        **diagnostics,
        **({"robustness": findings.robustness} if plan.options.robustness else {}),
        "splits": {"count": findings.splits, "description": plan.splits.description},
        "notes": [*plan.notes, *findings.notes, *pooling_notes, *notes],
        "snippet": code and "# An MLP stands in for your backbone.\n" * bool(setup.backbone) + code,
        "settings": asdict(setup.options),
        "versions": versions(),
        "command": command,
    }
    believed = plan.sample.scored[tested]
    shown = predictions[verdict.recommended]
    labels = Labels(*(part[:, torch.from_numpy(believed)] for part in shown.labels))
    tables = {
        "scores": _scores(plan, fitted, scores),
        "predictions": _predictions(plan, shown, tested, folds),
    }
    figures = {
        "tables": list(tables),
        "losses": list(recipes),
        "curves": {name: details.learning_curve(fitted[name]) for name in recipes},
        "disagreement": details.disagreement(predictions, dataset.target.task),
        **details.against_truth(dataset.target, dataset.y[tested[believed]], shown._replace(labels=labels)),
        "robustness_curves": findings.robustness_curves,
        "diagnostics": list(diagnostics),
        "histories": {name: details.thinned(table) for name, table in histories.items()},
    }
    model = Model(encoder, columns, dataset.target, ensemble(verdict.recommended), setup.options)
    return Results(plain(summary), plain(figures), tables), model


def _training(fitted: list[Fitted]) -> dict[str, Any]:
    """The setting that won most splits, and its usual best epoch."""
    ((setting, _),) = Counter(tuple(one.setting.items()) for one in fitted).most_common(1)
    epoch = round(np.median([one.epoch for one in fitted if one.setting == dict(setting)]))
    return {
        "setting": dict(setting),
        "epoch": epoch,
        "diverged": sum(o.diverged for o in fitted),
    }


def _test_score(ensemble: Ensemble, test: TestSet) -> float:
    forecast, guess, _ = ensemble.predict(test.features)
    classes = torch.tensor(test.y)[None]
    if ensemble.readout.task == "classification":
        # Unseen classes become one more, which is never predicted.
        classes = classes.where(classes >= 0, forecast.shape[1])
        forecast = torch.nn.functional.pad(forecast, (0, 0, 0, 1))
    truth = Labels(classes, torch.tensor(test.values)[None])
    return float(
        ensemble.readout.metric.score(Scored(truth, guess, forecast, torch.ones_like(forecast[:, 0])))
    )


def _diagnostics(
    plan: Plan, recipes: dict[str, Recipe], fitted: dict[str, list[Fitted]], folds: int
) -> dict[str, pd.DataFrame]:
    dataset, tables = plan.dataset, dict[str, pd.DataFrame]()
    for name, recipe in recipes.items():
        splits = plan.splits.splits[:folds]
        tables |= diagnose(recipe, fitted[name][:folds], splits, plan.sample, dataset.source_names)
    for table in tables.values():
        if "row" in table:
            table.insert(1, "label", dataset.target.decode(dataset.y[table["row"]]))
            table["row"] = dataset.rows[table["row"]] + 1
    return tables


def _scores(plan: Plan, fitted: dict[str, list[Fitted]], scores: dict[str, pd.DataFrame]) -> pd.DataFrame:
    repeats, metric = plan.splits.repeats, plan.setup.readout.metric.name
    return pd.DataFrame(
        {"loss": name, "repeat": repeats[n] + 1, "fold": n - repeats.index(repeats[n]) + 1}
        | {"score": score, **one.scores, "epoch": one.epoch or None, **one.setting}
        for name, own in fitted.items()
        for n, (one, score) in enumerate(zip(own, scores[name][metric], strict=True))
    ).astype({"epoch": "Int64"})


def _predictions(plan: Plan, prediction: Prediction, tested: np.ndarray, folds: int) -> pd.DataFrame:
    dataset = plan.dataset
    table = prediction_table(dataset.target, plan.setup.readout, prediction)
    fold = np.repeat(np.arange(folds) + 1, [len(split.test) for split in plan.splits.splits[:folds]])
    known = {"row": dataset.rows[tested] + 1, "fold": fold, "label": dataset.target.decode(dataset.y[tested])}
    return pd.concat([pd.DataFrame(known), table], axis=1).sort_values("row", ignore_index=True)
