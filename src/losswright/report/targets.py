"""The table of a study's several targets, each in its own units."""

from collections.abc import Mapping
from typing import Any

from losswright.report.spelling import Scale

_REFERENCES = {"dummy": "constant guess", "boosted-trees": "boosted trees"}


def target_records(summary: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A row for each target: the saved model's score, then the others' in the same metric."""
    metric, records = "rmse" if summary["metric"] == "r2" else summary["metric"], []
    for each in summary.get("targets", ()):
        others = {shown: each["references"].get(name) for name, shown in _REFERENCES.items()}
        scored = {metric: each["metrics"], **others, "test file": each.get("test")}
        scores = {name: own[metric] for name, own in scored.items() if own}
        scale = Scale.fitting(scores.values()) if metric in ("rmse", "mae") else Scale(3)
        records.append(
            {"target": each["target"], "rows": each["rows"]}
            | ({"r2": Scale(3)(each["metrics"]["r2"])} if metric == "rmse" else {})
            | {name: scale(score) for name, score in scores.items()}
        )
    return records
