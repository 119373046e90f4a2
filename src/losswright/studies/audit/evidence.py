"""All that an audit goes by, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.labels import Findings, Verified, Votes, audit_classes, audit_numbers
from losswright.options import AuditOptions
from losswright.phrases import counted, listed, quoted
from losswright.progress import Progress
from losswright.reading.frames import matching_names
from losswright.reading.layout import Table
from losswright.reading.limits import MIN_ROWS
from losswright.tables import advice, spellings
from losswright.tables.annotations import Annotations
from losswright.tables.columns import Run
from losswright.tables.dataset import Dataset
from losswright.tables.features import NoFeatures
from losswright.tables.labels import training_labels
from losswright.tables.preparing import prepare
from losswright.tables.roles import encode_sources, is_name
from losswright.tables.tag_lists import as_tag_lists, holds_lists
from losswright.tables.target import fit_target
from losswright.tables.targets import Target
from losswright.tables.verified import Checked, read_verified, verified_columns


@dataclass(frozen=True, eq=False)
class AuditData:
    """Items are numbered in an order that does not depend on that of the rows."""

    ids: pd.Series
    input_order: np.ndarray  # the items, as the input has them
    items: Table  # what describes each
    target: Target
    votes: Votes
    source_names: tuple[str, ...]  # none if nobody said who gave each label
    checked: Checked
    dataset: Dataset | None  # the labelled items that have features; its `rows` are their numbers
    unlabelled: np.ndarray  # the other items that have features
    unlabelled_features: np.ndarray
    notes: tuple[str, ...]

    @property
    def is_legible(self) -> bool:
        """Whether the features hold what the labellers saw, and not only measurements."""
        encoder = self.dataset and self.dataset.encoder
        return bool(encoder and any(map(encoder.names, ("text", "image", "vector"))))

    def findings(self, predictions: Sequence[np.ndarray], verified: Verified | None = None) -> Findings:
        if not self.target.labels:
            return audit_numbers(self.votes, predictions, verified)
        return audit_classes(
            self.votes, self.target.outputs, predictions, verified, self.target.has_distances, self.is_legible
        )


def collect(found: Annotations, verified: Any, options: AuditOptions, progress: Progress) -> AuditData:
    found, input_order = _sorted(found), found.rank
    notes = list(found.notes)
    if holds_lists(as_tag_lists(found.labels.frame[found.target], [])):
        raise InputError(
            f"{quoted(found.target)} holds several tags an item. Audit one tag at a time, as yes or no."
        )
    labels, rows = training_labels(
        found.labels.frame[found.target], found.labels.layout, options.task, options.order or None, notes
    )
    item = found.item[rows]
    source, source_names = _sources(found, rows, notes)
    target = fit_target(labels, task=options.task, order=options.order)
    left_out = [*verified_columns(verified, found), *options.drop]
    try:
        dataset, obstacle = _features(found, labels, item, source, left_out, options, progress, notes), ""
    except NoFeatures as reason:
        dataset, obstacle = None, f" {reason}"
        notes.append(f"{reason} The labels are judged by their agreement alone.")

    if dataset and (dataset.target.labels == target.labels or len(labels) == len(dataset.y)):
        target = dataset.target  # the features have a say in whether numbers are classes
    if len(target.labels) == 1:
        raise InputError(f"Every label is {quoted(target.labels[0])}: there is nothing to audit.")
    notes += [advice.describe_task(target, guessed=options.task is None), *target.notes]
    votes = Votes.of(item, source, target.encode(labels), len(found.ids))
    if dataset is None and votes.voters.max() < 2:
        raise InputError(
            "Each item has one label and no features, so there is nothing to check a label against. Give the items' "
            "features, or name the column that tells the labels of one item with --item." + obstacle
        )

    checked = read_verified(verified, found, target, votes)

    unlabelled = np.flatnonzero(found.described & (votes.voters == 0) & bool(dataset))
    features = np.empty((0, *dataset.features.shape[1:]) if dataset else 0)
    if dataset and dataset.encoder and len(unlabelled):
        others = Table(found.items.frame.iloc[unlabelled], found.items.layout)
        features = dataset.encoder.transform(others, Run(options.device, progress))
    shown = found.items.frame.drop(
        columns=[own for name in left_out for own in matching_names(found.items.frame, name)]
    )
    return AuditData(
        found.ids, input_order, replace(found.items, frame=shown), target, votes, source_names, checked,
        dataset and replace(dataset, target=target), unlabelled, features, (*notes, *checked.notes),
    )  # fmt: skip


def _sorted(found: Annotations) -> Annotations:
    order = np.argsort(found.rank)
    items = replace(found.items, frame=found.items.frame.iloc[order].reset_index(drop=True))
    ids, described = found.ids.iloc[order].reset_index(drop=True), found.described[order]
    return replace(
        found,
        item=found.rank[found.item],
        items=items,
        ids=ids,
        described=described,
        rank=np.arange(len(order)),
    )


def _sources(found: Annotations, rows: np.ndarray, notes: list[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each label's source. Unsigned labels of one item are taken to come from different people."""
    if found.source is None:
        return np.arange(len(rows)) * (np.bincount(found.item[rows]).max() > 1), ()
    names = found.labels.frame[found.source].iloc[rows]
    if names.nunique(dropna=False) > 1:
        return encode_sources(names, notes)
    return np.zeros(len(rows), np.intp), ()


def _features(
    found: Annotations,
    labels: pd.Series,
    item: np.ndarray,
    source: np.ndarray,
    left_out: list[str],
    options: AuditOptions,
    progress: Progress,
    notes: list[str],
) -> Dataset | None:
    """The labelled items as a data set. Until their labels are mended, each has that of its first source."""
    if not found.items.frame.shape[1]:
        return None
    codes, written = spellings.factorize(labels)
    order = np.lexsort((np.argsort(np.argsort(written))[codes], source * (found.source is not None), item))
    rows, first = np.unique(item[order], return_index=True)
    rows, first = rows[found.described[rows]], order[first][found.described[rows]]
    if len(rows) < MIN_ROWS or labels.iloc[first].nunique() < 2:
        raise NoFeatures(
            f"The {counted(len(rows), 'labelled item')} are too few, or too alike, to learn from."
        )
    group = options.group
    if group is not None and not is_name(group):
        raise InputError("group must name a column of the items.")
    dataset = prepare(
        Table(found.items.frame.iloc[rows], found.items.layout), target=labels.iloc[first].rename(found.target),
        task=options.task, order=options.order or None, group=group, time="none", drop=left_out, keep=options.keep,
        detect=True, options=options, progress=progress,
    )  # fmt: skip
    told = {advice.describe_task(dataset.target, guessed=options.task is None), *dataset.target.notes}
    notes += [note for note in dataset.notes if note not in {*told, *dataset.target.review(dataset.y)}]
    if dataset.giveaways:
        notes.append(
            f"{listed(dataset.giveaways)} alone tells the label. If it was derived from the label, it hides the "
            "mistakes: leave it out with --drop."
        )
    return replace(dataset, rows=rows, total=len(found.ids))
