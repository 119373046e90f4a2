"""Which labels ``compare`` scores against. The given ones would reward a loss for learning their mistakes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from losswright.labels import Verified, Votes, audit_classes, audit_numbers
from losswright.phrases import counted
from losswright.tables.dataset import Dataset
from losswright.training.copies import copy_codes, repeats_are_natural

ENOUGH_VERIFIED = 50
_FEWEST_SHARED_ITEMS, _LEAST_SHARED_PART = 20, 0.1

_STATEMENTS = {
    "verified": "The ranking rests on the verified labels alone.",
    "trusted": "The ranking rests on the labels of the trusted sources alone.",
    "consensus": "The ranking rests on each item's consensus label, made from the votes alone and weighted by its "
    "confidence. Mistakes that the sources share stay hidden: --verified gives labels to rely on.",
    "given": "The ranking rests on the given labels, which may be wrong. That understates a loss that resists wrong "
    "labels: name reliable sources with --trusted, or pass checked labels with --verified.",
}


def with_scored_labels(dataset: Dataset, verified: Verified | None = None) -> Dataset:
    """The best labels at hand as ``y``: verified ones, or a trusted source's, or the consensus of the votes.

    Features have no part in the consensus, or a network would be scored against its own opinion.
    """
    if dataset.y.ndim > 1 or (item := _items(dataset)) is None:
        return dataset
    target, given = dataset.target, dataset.y
    votes = Votes.of(item, np.arange(len(item)) if dataset.sources is None else dataset.sources, given)
    voters = votes.voters[votes.voters > 0]
    is_crowd = (voters > 1).sum() >= max(_FEWEST_SHARED_ITEMS, _LEAST_SHARED_PART * len(voters))
    y, confidence, consensus = given, np.ones(len(item)), None
    if is_crowd and target.labels:
        consensus = audit_classes(votes, target.outputs, ordered=target.has_distances).target[item]
        y, confidence = consensus.argmax(1), consensus.max(1)
    elif is_crowd:
        y = consensus = audit_numbers(votes).label[item]
    if any(dataset.trusted):
        y, confidence = np.where(dataset.is_trusted, given, y), np.where(dataset.is_trusted, 1, confidence)
    elif is_crowd:
        confidence /= np.bincount(item)[item]  # an item counts once, however many labelled it

    scored, notes = None, list[str]()
    if verified is not None and len(verified.item):
        place = pd.Index(verified.item).get_indexer(item)
        known, answer = place >= 0, verified.answer[place]
        given, y = (np.where(known, answer, labels) for labels in (given, y))
        confidence = np.where(known, 1 / np.bincount(item)[item], confidence)
        if consensus is not None:
            consensus[known] = np.eye(target.outputs)[y[known]] if target.labels else y[known]
        # Items that were picked for being doubtful do not stand for the others.
        sample = np.isin(item, verified.item if verified.random is None else verified.item[verified.random])
        if (count := len(np.unique(item[sample]))) >= ENOUGH_VERIFIED:
            scored = sample
        else:
            notes.append(
                f"Trained on the verified labels, but {counted(count, 'randomly picked one')} are too few to "
                f"score on: that takes {ENOUGH_VERIFIED}."
            )
    elif not is_crowd:
        return dataset
    if dataset.class_weights:
        confidence *= np.take(dataset.class_weights, y) / np.take(dataset.class_weights, dataset.y)
    return replace(
        dataset,
        y=y,
        given=given,
        consensus=consensus,
        confidence=confidence,
        verified=scored,
        notes=(*dataset.notes, *notes),
    )


def scored_against(dataset: Dataset) -> tuple[str, list[str]]:
    """A word for the labels that were scored, and what the verdict should say of them."""
    if dataset.verified is not None:
        kind = "verified"
    else:
        kind = "trusted" if any(dataset.trusted) else "given" if dataset.consensus is None else "consensus"
    is_in_question = dataset.sources is not None or dataset.given is not None
    return kind, [_STATEMENTS[kind]] * is_in_question


def _items(dataset: Dataset) -> np.ndarray | None:
    """Each row's item. Where none is named, rows that differ in nothing but their source are one item's."""
    if dataset.items is not None or dataset.sources is None:
        return dataset.items
    copies = copy_codes(dataset, dataset.features, None)
    if dataset.groups is None and repeats_are_natural(dataset, copies):
        return None
    keys = [key for key in (copies, dataset.groups, dataset.time) if key is not None]
    return np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()
