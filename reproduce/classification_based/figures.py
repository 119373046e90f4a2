"""Accuracy against cross-entropy, and accuracy as one thing varies."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

COLOURS = {
    "ce": "#000000",
    "ce-wd": "#999999",
    "sse": "#E69F00",
    "cb1-0": "#CC79A7",
    "cb1": "#56B4E9",
    "cb2": "#009E73",
    "cb3": "#D55E00",
}
# At margin 0 CB1 lies so far below that the others could not be told apart.
DRAWN = [loss for loss in COLOURS if loss != "cb1-0"]


def draw_gains(results: Mapping[str, Mapping[str, Mapping[str, float]]]) -> Figure:
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(results))
    for offset, loss in zip(np.linspace(-0.3, 0.3, len(DRAWN)), DRAWN, strict=True):
        gains = [own[loss]["mean"] - own["ce"]["mean"] for own in results.values()]
        spreads = [own[loss]["std"] for own in results.values()]
        axes.errorbar(places + offset, gains, spreads, fmt="o", ms=4, color=COLOURS[loss], label=loss)
    axes.axhline(0, color="grey", linewidth=0.5)
    axes.set_xticks(places, list(results))
    axes.set_ylabel("accuracy minus ce's, points\n(± standard deviation over repeats)")
    figure.legend(loc="outside upper center", ncols=len(DRAWN), frameon=False)
    return figure


def draw_robustness(curves: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(12, 3.4), layout="constrained")
    groups = curves.groupby("varied", sort=False)
    for axes, (varied, rows) in zip(figure.subplots(1, len(groups)), groups, strict=True):
        means = 100 * rows.pivot_table("mean", "level", "loss")
        for loss in DRAWN:
            axes.plot(means[loss].to_numpy(), "o-", ms=3, color=COLOURS[loss], label=loss)
        axes.set_xticks(range(len(means)), [f"{level:g}" for level in means.index])
        axes.set_xlabel(varied.replace("-", " "))
    figure.axes[0].set_ylabel("accuracy, %")
    figure.legend(handles=figure.axes[0].lines, loc="outside upper center", ncols=len(DRAWN), frameon=False)
    return figure
