"""Plots for your own training loop. They read tensors without importing torch."""

from typing import Any

import numpy as np

from losswright.errors import InputError
from losswright.report.colours import shade
from losswright.report.plots import canvas, charts
from losswright.report.plots.canvas import Plot, styled
from losswright.report.spelling import Scale, shortened

_GRAM_ROWS = 500
_MOST_SOURCES = 30
_UNJUDGED = "#c9ced6"


@styled()
def feature_gram(features: Any, labels: Any) -> Plot:
    """The inner products of the rows' features, sorted by label: Covariance Loss makes blocks of them.

    Args:
        features: ``(rows, ...)``, such as the last hidden layer's. Of many rows, an even 500 are drawn.
        labels: ``(rows,)``, classes or numbers.
    """
    features, labels = _array(features), _array(labels)
    if features.ndim < 2 or labels.shape != features.shape[:1] or not len(labels):
        raise InputError(
            f"features must be (rows, F) and labels (rows,), got {features.shape} and {labels.shape}. "
            "Pass one label a row, and at least one row."
        )
    rows = np.argsort(labels, kind="stable")[charts.evenly(len(labels), _GRAM_ROWS)]
    flat = features[rows].reshape(len(rows), -1).astype(float)
    if not np.isfinite(flat).all():
        raise InputError("features holds NaN or infinity. Has the network diverged?")
    gram = flat @ flat.T
    low, high = np.quantile(gram, [0.01, 0.99])
    figure, axes = canvas.blank()
    axes.imshow(gram, charts.SHADES, vmin=low, vmax=high, aspect="auto", interpolation="none")
    _, starts, counts = np.unique(labels[rows], return_index=True, return_counts=True)
    ticks = starts + (counts - 1) / 2 if len(starts) <= charts.MOST_NAMED else charts.evenly(len(rows), 6)
    names = [
        f"{each:.4g}" if isinstance(each, float) else each
        for each in labels[rows][ticks.astype(int)].tolist()
    ]
    charts.label_square(axes, ticks, names, "label", "inner products of features")
    scale = Scale.fitting([high - low])
    charts.shade_key(axes, scale(low), scale(high))
    return figure


@styled()
def lap_weights(criterion: Any) -> Plot:
    """The present weight of each source of a ``LAPLoss`` or ``LossAdaptedPlasticity``: the 30 lowest."""
    if not callable(getattr(criterion, "report", None)):
        raise InputError(
            f"criterion must be a LAPLoss or a LossAdaptedPlasticity, got {type(criterion).__name__}. "
            "For a study, use source_weights."
        )
    sources = sorted(criterion.report(), key=lambda each: each["weight"])
    if not sources:
        raise InputError("criterion has seen no source yet. Train for a few steps first.")
    shown = sources[:_MOST_SOURCES]
    figure, axes = canvas.blank(canvas.height_for(len(shown) + 1))
    colours = [shade(0.8) if each["judged"] else _UNJUDGED for each in shown]
    weights = [each["weight"] for each in shown]
    bars = axes.barh(range(len(shown)), weights, 0.7, color=colours)
    axes.bar_label(bars, [f"{weight:.2f}" for weight in weights], padding=3, size=8)
    axes.set(xlim=(0, 1), ylim=(len(shown) - 0.4, -0.6))
    names = [shortened(each["source"], 24) for each in shown]
    canvas.named(axes.yaxis, range(len(shown)), names)
    title = "source" if shown == sources else f"the lowest {len(shown)} of {len(sources):,} sources"
    unjudged = " (grey: not yet judged)" * (_UNJUDGED in colours)
    canvas.frame(axes, "weight" + unjudged, title, canvas.room_for(names), right=30)
    return figure


@styled()
def label_bins(criterion: Any) -> Plot:
    """How each head of a ``LabelDiversityLoss``, or of ``Bins``, cuts the target's range."""
    bins = getattr(criterion, "bins", criterion)
    if not hasattr(bins, "edges"):
        raise InputError(f"criterion must be a LabelDiversityLoss or Bins, got {type(criterion).__name__}.")
    edges = _array(bins.edges)
    known = np.concatenate([_array(each).ravel() for each in (bins.edges, bins.levels, bins.limits)])
    low, high = known[np.isfinite(known)].min(), known[np.isfinite(known)].max()
    margin = (high - low) / 25 or 0.5
    figure, axes = canvas.blank(canvas.height_for(min(len(edges), 16) + 1))
    for head, borders in enumerate(edges, 1):
        cuts = np.concatenate([[low - margin], np.unique(borders[np.isfinite(borders)]), [high + margin]])
        spans = list(zip(cuts[:-1], np.diff(cuts), strict=True))
        axes.broken_barh(spans, (head - 0.4, 0.8), facecolors=[shade(0.25), shade(0.8)])
    axes.set(xlim=(low - margin, high + margin), ylim=(len(edges) + 0.6, 0.4))
    axes.spines["left"].set_visible(False)
    canvas.numbered(axes.xaxis)
    canvas.frame(
        axes, "target", "the bins of each head", canvas.room_for(canvas.numbered(axes.yaxis, whole=True))
    )
    return figure


def _array(values: Any) -> np.ndarray:
    if not hasattr(values, "detach"):
        return np.asarray(values)
    tensor = values.detach().cpu()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()
