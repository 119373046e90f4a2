"""`prepare_labels`: items that may have several labels, as a data set with one row a label."""

from dataclasses import replace
from typing import Any

import numpy as np

from losswright.errors import InputError
from losswright.tables.annotations import Annotations
from losswright.tables.dataset import Dataset
from losswright.tables.labels import training_labels
from losswright.tables.preparing import prepare
from losswright.tables.roles import encode_sources, is_name, trusted_sources
from losswright.tables.target import fit_target
from losswright.tables.weights import class_weights, combined

_OF_EACH_ITEM = ("features", "weights", "groups", "time", "near_copies")


def prepare_labels(found: Annotations, *, trusted: Any, class_weight: Any, **options: Any) -> Dataset:
    """The items are prepared once each, so that their repeated rows do not pass for subjects or categories.

    The options are those of `prepare`. `rows` counts the labels, and `items` has each label's item.
    """
    for role in "group", "time", "weight":
        if not (options[role] is None or is_name(options[role]) or len(options[role]) == len(found.ids)):
            raise InputError(f"An item has several labels here, so --{role} must name a column of the items.")
    task, order, notes = options["task"], options["order"] or None, list(found.notes)
    labels, rows = training_labels(found.labels.frame[found.target], found.labels.layout, task, order, notes)
    described = found.described[found.item[rows]]
    labels, rows = labels[described].reset_index(drop=True), rows[described]
    first = labels.groupby(found.item[rows]).first().reindex(range(len(found.ids)))
    items = prepare(found.items, target=first, **options)

    place = np.searchsorted(items.rows, found.item[rows]).clip(max=len(items.rows) - 1)
    kept = items.rows[place] == found.item[rows]
    labels, rows, place = labels[kept], rows[kept], place[kept]
    # A class may be nobody's first label.
    target = fit_target(labels, task=items.target.task, order=order).with_metric(options["metric"])
    y, own = target.encode(labels), {name: getattr(items, name) for name in _OF_EACH_ITEM}
    own = {name: None if values is None else values[place] for name, values in own.items()}
    weights = np.ones(len(y)) if own["weights"] is None else own["weights"]
    of_classes = class_weights(class_weight, target, y, weights)
    own["weights"] = combined(weights, of_classes, y)
    if own["groups"] is None and len(y) > len(items.y):
        own["groups"] = place
    sources, names = None, tuple[str, ...]()
    if found.source is not None and (written := found.labels.frame[found.source].iloc[rows]).nunique() > 1:
        sources, names = encode_sources(written, notes)
    return replace(
        items, **own, target=target, y=y, rows=rows, total=len(found.item), items=found.item[rows],
        class_weights=of_classes, content={name: values[place] for name, values in items.content.items()},
        sources=sources, source_names=names, source_column=found.source, trusted=trusted_sources(names, trusted),
        notes=tuple(dict.fromkeys([*notes, *items.notes])),
    )  # fmt: skip
