"""An audit's findings as results: the answer in words and figures, and what its report shows."""

import base64
import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from losswright.labels import Findings
from losswright.labels.findings import LEVEL
from losswright.labels.verified import ENOUGH
from losswright.options import TrainingOptions
from losswright.phrases import counted, listed
from losswright.studies.audit.evidence import AuditData
from losswright.studies.audit.tables import content, labels_table, review_table, sources_table
from losswright.studies.results import Results, plain, provenance

_ITEMS_SHOWN, _SOURCES_SHOWN, _MATRICES_SHOWN = 48, 500, 6
_LONGEST_TEXT, _THUMBNAIL = 600, 160
_MOST_CLASSES_IN_A_MATRIX = 20
_WORTH_A_ROUND = 0.1  # the share of a review's rows whose best label it should be expected to change
_NOISIER = 1.5  # times the typical label's error, from which a source of numbers stands out


def summarise(
    evidence: AuditData, findings: Findings, options: TrainingOptions, notes: list[str], command: str
) -> Results:
    votes, target = evidence.votes, evidence.target
    labels, sources = labels_table(evidence, findings), sources_table(evidence, findings)
    review = review_table(evidence, findings, labels, options.seed)
    weak = _weak(sources)
    summary: dict[str, Any] = {
        "kind": "audit",
        "verdict": "",
        "target": target.name,
        "task": target.task,
        "rows": len(labels),
        "labelled": np.count_nonzero(votes.voters),
        "labels": round(votes.weight.sum()),
        "sources": len(sources),
        "verified": len(evidence.checked.rows),
        "wrong_labels": {name: round(value) for name, value in findings.wrong._asdict().items()},
        "lower_bound": findings.lower_bound,
        "level": LEVEL,
        "tolerance": findings.tolerance,
        "flagged": findings.flagged.sum(),
        "weak_sources": sources["source"][weak].tolist(),
        "review": _prospect(findings, review),
        "has_model": evidence.dataset is not None,
        "splits": {"description": _method(evidence)},
        "notes": [*evidence.notes, *findings.notes, *notes],
        "snippet": None,
        **provenance(options, command),
    }
    summary["verdict"] = _verdict(summary)
    details = {
        "doubted": _doubted(evidence, findings, labels),
        **_mistakes(evidence, findings, sources, weak),
        "tables": ["labels", "sources"],
        "text_columns": [
            name for name in ("item", "given", "label") if pd.api.types.infer_dtype(labels[name]) == "string"
        ]
        + ["source"],
        "forms": {
            "review": {
                "columns": list(review),
                "data": review.astype(object).where(review.notna(), None).to_numpy(),
            }
        },
    }
    tables = {"labels": labels.iloc[evidence.input_order], "sources": sources, "review": review}
    return Results(
        plain(summary), plain(details), {name: table.reset_index(drop=True) for name, table in tables.items()}
    )


def _method(evidence: AuditData) -> str:
    used = {
        "the sources' agreement": evidence.votes.voters.max() > 1,
        "the features": evidence.dataset,
        counted(len(evidence.checked.rows), "verified label"): len(evidence.checked.rows),
    }
    return "judged by " + " and ".join(name for name, is_used in used.items() if is_used)


def _weak(sources: pd.DataFrame) -> pd.Index:
    """The sources that are clearly worse than the average label, those that do the most harm first."""
    if sources.empty:
        return sources.index
    if "accuracy" in sources:
        typical = np.average(sources["accuracy"], weights=sources["labels"])
        excess, is_clear = typical - sources["accuracy"], sources["high"] < typical
    else:
        error = np.hypot(sources["bias"], sources["noise"])
        typical = np.quantile(error, 0.5, weights=sources["labels"], method="inverted_cdf")
        excess, is_clear = error - typical, (error > _NOISIER * typical) & (sources["labels"] >= ENOUGH / 2)
    return (excess * sources["labels"])[is_clear].sort_values(ascending=False, kind="stable").index


def _prospect(findings: Findings, review: pd.DataFrame) -> dict[str, Any]:
    """What filling in the review can be expected to bring."""
    rows = review.index[review["verified"].isna()]
    doubt = findings.doubt[rows]
    changes = (
        1 - findings.certainty["confidence"][rows]
        if "confidence" in findings.certainty
        else np.minimum(doubt, 1 - doubt)
    ).sum()
    return {
        "items": len(rows),
        "expected_wrong": round(doubt.sum()),
        "expected_changes": round(changes),
        "worthwhile": bool(len(rows)) and bool(findings.lower_bound or changes >= _WORTH_A_ROUND * len(rows)),
    }


def _verdict(summary: dict[str, Any]) -> str:
    wrong, review, total = summary["wrong_labels"], summary["review"], summary["labelled"]
    what = (
        "labels"
        if summary["labels"] == total
        else "majority labels"
        if summary["tolerance"] is None
        else "mean labels"
    )
    fault = "wrong" if summary["tolerance"] is None else f"off by more than {summary['tolerance']:.3g}"
    share, interval = (
        f"{wrong['estimate'] / total:.1%}",
        f"{LEVEL:.0%} interval {wrong['low']:,} to {wrong['high']:,}",
    )
    if not summary["lower_bound"]:
        sentences = [f"About {wrong['estimate']:,} of {total:,} {what} are {fault} ({share}; {interval})."]
    else:
        sentences = [
            f"An estimated {wrong['estimate']:,} or more of {total:,} {what} are {fault} ({share}; {interval})."
            if summary["flagged"] or wrong["low"]
            else f"None of the {total:,} {what} is clearly {fault} (estimate {wrong['estimate']:,}; {interval}).",
            "This is a lower bound: a mistake that everyone makes shows only when someone checks a random sample.",
        ]
    if weak := summary["weak_sources"]:
        sentences.append(f"Talk to {listed(weak, 5)}, whose labels are clearly worse than the average.")
    elif summary["sources"]:
        sentences.append("No source is clearly worse than the average.")
    if not review["items"]:
        sentences.append("Every label has been verified.")
    elif summary["lower_bound"]:
        sentences.append(
            f"To measure the rest, fill in the {review['items']:,} rows of review.csv and pass it as --verified."
        )
    else:
        sentences.append(
            f"Another round is {'worth it' if review['worthwhile'] else 'hardly worth it'}: checking the "
            f"{review['items']:,} new rows of review.csv would change about {review['expected_changes']:,} "
            "of the mended labels."
        )
    return " ".join(sentences)


def _doubted(evidence: AuditData, findings: Findings, labels: pd.DataFrame) -> list[dict[str, Any]]:
    """The most doubted items that nobody has verified, with their content and their votes."""
    doubt = np.where(labels["checked"], 0, np.nan_to_num(findings.doubt))
    rows = np.argsort(-doubt, kind="stable")[:_ITEMS_SHOWN]
    rows, votes = rows[doubt[rows] > 0.2], evidence.votes
    encoder = evidence.dataset.encoder if evidence.dataset else None
    media = (
        encoder.content(replace(evidence.items, frame=evidence.items.frame.iloc[rows]))
        if encoder and len(rows)
        else {}
    )
    pictures = encoder.names("image") if encoder else []
    cells = content(evidence, rows).drop(columns=list(media), errors="ignore").iloc[:, :6]
    found = []
    for place, (row, record) in enumerate(zip(rows, labels.iloc[rows].to_dict("records"), strict=True)):
        own = {name: values[place] for name, values in media.items() if values[place]}
        answers = evidence.target.decode(votes.answer[slice(*np.searchsorted(votes.item, [row, row + 1]))])
        found.append(
            {name: record[name] for name in ("given", "label", "doubt")}
            | {
                "item": str(record["item"]),
                "texts": [
                    text[:_LONGEST_TEXT] + "…" * (len(text) > _LONGEST_TEXT)
                    for name, text in own.items()
                    if name not in pictures
                ],
                "pictures": [_thumbnail(path) for name, path in own.items() if name in pictures],
                "cells": {
                    name: values.iloc[place] for name, values in cells.items() if pd.notna(values.iloc[place])
                },
                "votes": [*pd.Series(answers).value_counts().head(6).items()] * (len(answers) > 1),
            }
        )
    return found


def _thumbnail(path: str) -> str:
    """A JPEG in base 64, so that the report needs no other file."""
    from losswright.encoders.pictures import load_picture

    picture, stored = load_picture(Path(path), _THUMBNAIL), io.BytesIO()
    picture.thumbnail((_THUMBNAIL, _THUMBNAIL))
    picture.save(stored, "JPEG", quality=85)
    return base64.b64encode(stored.getvalue()).decode()


def _mistakes(
    evidence: AuditData, findings: Findings, sources: pd.DataFrame, weak: pd.Index
) -> dict[str, Any]:
    """The sources, worst first, and which classes they confuse: how often each best label got each answer."""
    votes, names = evidence.votes, [str(label) for label in evidence.target.labels]
    rest = sources.drop(index=weak).sort_values("labels", ascending=False, kind="stable").index
    shown = sources.loc[[*weak, *rest][:_SOURCES_SHOWN]]
    if not names:
        return {"sources": shown}
    cast = pd.DataFrame({"source": votes.source, "true": findings.label[votes.item], "answer": votes.answer})
    wrong = cast[cast["true"] != cast["answer"]]
    commonest = (
        wrong.value_counts()
        .reset_index()
        .drop_duplicates("source")
        .set_index("source")
        .reindex(shown.index)
        .dropna()
        .astype(int)
    )
    shown = shown.assign(
        mistake=pd.Series(
            {row: [names[true], names[answer], count] for row, true, answer, count in commonest.itertuples()},
            dtype=object,
        )
    )

    def matrix(own: pd.DataFrame) -> dict[str, Any]:
        cells = np.bincount(own["true"] * len(names) + own["answer"], minlength=len(names) ** 2)
        return {"confusion": {"labels": names, "counts": cells.reshape(len(names), -1)}}

    pairs = wrong[["true", "answer"]].value_counts().head(10)
    found = {
        "sources": shown,
        "pairs": [[names[true], names[answer], count] for (true, answer), count in pairs.items()],
    }
    if len(names) > _MOST_CLASSES_IN_A_MATRIX:
        return found
    matrices = [
        {"source": sources["source"][row], **matrix(cast[cast["source"] == row])}
        for row in shown.index[:_MATRICES_SHOWN]
    ]
    return found | matrix(cast) | {"matrices": matrices}
