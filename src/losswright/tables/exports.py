"""What the tools that collect labels call their columns."""

import re
from dataclasses import dataclass, replace

import pandas as pd

from losswright.phrases import counted, listed
from losswright.reading.frames import distinct_names, matching_names
from losswright.reading.label_studio import unwrapped
from losswright.reading.layout import Table

_LABEL_STUDIO = ("annotation_id", "annotator", "lead_time", "created_at", "updated_at", "agreement", "id")
_RATER = re.compile(
    r"(?i)(.*(?:rater|annotator|coder|judge|reader|worker|labell?er|reviewer|grader)[\W_]*)\w{1,2}"
)


@dataclass(frozen=True)
class Export:
    """A table of labels, and the columns that its tool is known to write."""

    table: Table
    item: str | None = None
    source: str | None = None
    bookkeeping: tuple[str, ...] = ()  # columns that describe the labelling, and not the item


def recognise(table: Table) -> Export:
    frame = table.frame
    if {"annotation_id", "annotator"} <= {*frame}:
        return _noted(
            table, "Label Studio export", "id", "annotator", [name for name in frame if name in _LABEL_STUDIO]
        )
    if not {"HITId", "WorkerId", "AssignmentId"} <= {*frame}:
        return Export(table)
    if "AssignmentStatus" in frame and (rejected := frame["AssignmentStatus"] == "Rejected").any():
        answers = {name: frame[name].mask(rejected) for name in frame if name.startswith("Answer.")}
        note = f"Left out the answers of {counted(rejected.sum(), 'rejected assignment')}."
        table = replace(table, frame=frame.assign(**answers), notes=(*table.notes, note))
    # The inputs get their own names back, which are those of the file that new items will come in.
    short = distinct_names(name.removeprefix("Input.") for name in frame)
    names = dict(zip(frame, short, strict=True))
    forms = {names[name]: form for name, form in table.layout.forms.items()}
    table = replace(table, frame=table.frame.rename(columns=names), layout=replace(table.layout, forms=forms))
    others = [new for old, new in names.items() if not old.startswith("Input.")]
    return _noted(table, "Mechanical Turk batch", "HITId", "WorkerId", others)


def is_export(table: Table, target: object) -> bool:
    """Whether the table holds more of the labelling than one plain column of labels."""
    if not isinstance(target, str) or len(names := matching_names(table.frame.columns, target)) != 1:
        return False
    labels = table.frame[names[0]]
    return (
        bool(recognise(table).bookkeeping or rater_hint(table.frame, names[0])[0])
        or unwrapped(labels) is not labels
    )


def _noted(table: Table, tool: str, item: str, source: str, bookkeeping: list[str]) -> Export:
    note = f"Took the table as a {tool}: its record of who labelled what, and when, is no feature."
    table = replace(table, notes=(*table.notes, note))
    return Export(table, item if item in table.frame else None, source, tuple(bookkeeping))


def rater_hint(frame: pd.DataFrame, target: str) -> tuple[list[str], str]:
    """The columns that hold other raters' labels, if the target is one rater's, and a note that says so."""
    match = _RATER.fullmatch(target)
    others = [
        name
        for name in frame
        if match and name != target and (own := _RATER.fullmatch(name)) and own[1] == match[1]
    ]
    others = [name for name in others if frame[name].dropna().isin(frame[target]).mean() > 0.5]
    if not (match and others):
        return [], ""
    return others, (
        f"Left out {listed(others)}, which look like other raters' labels. To learn from them all, "
        f"pass --raters '{match[1]}*' in place of --target."
    )
