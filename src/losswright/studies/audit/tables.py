"""An audit's three tables: labels, sources and review."""

import numpy as np
import pandas as pd

from losswright.labels import Findings, choose_for_review
from losswright.reading.frames import distinct_names, fold
from losswright.reading.series import kind_of
from losswright.studies.audit.evidence import AuditData
from losswright.tables.verified import DOUBTED, RANDOM, item_keys

_MOST_SHOWN_COLUMNS = 30
_LONGEST_CELL = 30_000  # Excel's cells end at 32,767 characters
_REVIEW_COLUMNS = ("item", "given", "label", "verified", "picked", "key")


def labels_table(evidence: AuditData, findings: Findings) -> pd.DataFrame:
    """One row an item, in the evidence's order."""
    is_verified = np.zeros(len(evidence.ids), bool)
    is_verified[evidence.checked.verified.item] = True
    columns = {"item": evidence.ids, "given": _decoded(evidence, findings.given)}
    columns |= {"label": _decoded(evidence, findings.label), **findings.certainty, "doubt": findings.doubt}
    table = pd.DataFrame(columns | {"flagged": findings.flagged, "checked": is_verified})
    # Where there is neither a vote nor a feature, the best estimate would only be the commonest label.
    unknown = (evidence.votes.voters == 0) & ~is_verified
    unknown[evidence.unlabelled] = False
    for name in ("label", *findings.certainty) if unknown.any() else ():
        table[name] = (
            table[name].astype(object if name == "label" and evidence.target.labels else float).mask(unknown)
        )
    return table


def sources_table(evidence: AuditData, findings: Findings) -> pd.DataFrame:
    """One row a source, by name. Unsigned labels all count as one source's."""
    votes, names = evidence.votes, evidence.source_names
    labels = votes.by_source().round().astype(int)
    return pd.DataFrame({"source": [*names] or None, "labels": labels, **findings.sources}).head(len(names))


def review_table(evidence: AuditData, findings: Findings, labels: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The items to check next, by their numbers. Those of earlier reviews follow, so the last file holds all rounds."""
    checked = evidence.checked.rows
    items, is_random = choose_for_review(findings.doubt, checked["item"].to_numpy(), seed)
    earlier = checked[checked["in_file"]]
    rows = np.concatenate([items, earlier["item"]])
    own = labels.iloc[rows]
    picked = [
        *np.where(is_random, RANDOM, DOUBTED).tolist(),
        *earlier["picked"].where(earlier["picked"].isin([RANDOM, DOUBTED]), None),
    ]
    table = pd.concat([own[["item"]], content(evidence, rows), own[["given", "label"]]], axis=1)
    verified = own["label"].astype(object).where(own["checked"], None)
    return table.assign(verified=verified, picked=picked, key=item_keys(own["item"]))


def content(evidence: AuditData, rows: np.ndarray) -> pd.DataFrame:
    """What a person needs to judge those items: texts and pictures first, and no vectors."""
    frame = evidence.items.frame.iloc[rows]
    first = list(evidence.dataset.content) if evidence.dataset else []
    names = [name for name in dict.fromkeys([*first, *frame]) if kind_of(frame[name]) != "vector"]
    frame = pd.DataFrame(
        {name: _plain(frame[name]) for name in names[:_MOST_SHOWN_COLUMNS]}, index=frame.index
    )
    renamed = [f"{name} (input)" if fold(name) in _REVIEW_COLUMNS else name for name in frame]
    return frame.set_axis(distinct_names(renamed), axis=1)


def _plain(values: pd.Series) -> pd.Series:
    if values.dtype.kind in "iufb":
        return values
    return values.astype(object).map(lambda cell: str(cell)[:_LONGEST_CELL], na_action="ignore")


def _decoded(evidence: AuditData, y: np.ndarray) -> np.ndarray:
    if not evidence.target.labels or (y >= 0).all():
        return evidence.target.decode(y)
    return np.where(y < 0, None, evidence.target.decode(y).astype(object))  # type: ignore[call-overload]
