"""Studies of earlier formats, brought to the present one as they are read."""

from typing import Any

from losswright.recipes import BUILT_IN

Saved = dict[str, Any]

_COLUMNS_IN_FORMAT_1 = {
    "sources": {"source", "rows", "weight", "judged"},
    "doubted_rows": {"row", "label", "confidence"},
    "source_weights": {"source", "epoch", "weight"},
}


def _from_format_1(summary: Saved, details: Saved) -> tuple[Saved, Saved]:
    summary = summary | {"format": 2}
    if summary["kind"] != "compare":
        return summary, details | {"scatter": details["scatter"] | {"model": "deep-cca"}}
    base = next(each["mean"] for each in summary["results"] if each["loss"] == summary["baseline"])
    references = [
        each
        | {
            "diff": None if None in (each["mean"], base) else each["mean"] - base,
            "diff_low": None,
            "diff_high": None,
        }
        for each in summary["references"]
    ]
    # A user's own recipe may have given a built-in table's name to other columns.
    rows = {name: summary[name] for name in details["diagnostics"]} | {
        n: [h] for n, h in details["histories"].items()
    }
    captions = {
        name: caption._asdict()
        for name, caption in {**BUILT_IN["lap"].captions, **BUILT_IN["cb3"].captions}.items()
        if name in rows and all(_COLUMNS_IN_FORMAT_1[name] <= row.keys() for row in rows[name])
    }
    details = details | {"captions": captions, "has_distances": summary["task"] != "classification"}
    model = {"saved": summary["recommended"], "importance": [], "weighted": False}
    return summary | {"references": references, "doubts": [], "scored_against": None} | model, details


# The first takes format 1 to format 2, and so on.
MIGRATIONS = (_from_format_1,)
