"""Plots of a study from ``correlate``."""

import numpy as np

from losswright.report.colours import looks
from losswright.report.plots import canvas, charts
from losswright.report.plots.canvas import Plot, styled
from losswright.report.plots.charts import LABEL_WIDTH, Series
from losswright.report.plots.studies import HasResults, parts
from losswright.report.spelling import shortened


@styled()
def canonical_correlations(study: HasResults) -> Plot:
    """Each model's correlation in each component, on held-out rows."""
    summary, details = parts(study, "correlate")
    look = looks(summary, details)
    series = [
        Series(each["model"], look[each["model"]], np.arange(len(found)) + 1, found)
        for each in summary["results"]
        if (found := each["correlations"])
    ]
    figure, axes = charts.lines(series, mark_all=summary["components"] <= 20)
    axes.set(xlim=(0.5, summary["components"] + 0.5), ylim=(min(-0.03, axes.get_ylim()[0]), 1.03))
    canvas.numbered(axes.xaxis, whole=True)
    charts.keyed(axes, series, "component", "correlation on held-out rows")
    return figure


@styled()
def first_component(study: HasResults) -> Plot:
    """The recommended model's first component of one view against that of another, on one fold's held-out rows."""
    summary, details = parts(study, "correlate")
    scatter = details["scatter"]
    colour = looks(summary, details)[scatter["model"]].colour
    figure, axes = charts.dots(scatter["first"], scatter["second"], colour)
    canvas.numbered(axes.xaxis)
    first, second = (shortened(view, LABEL_WIDTH - 6) for view in scatter["views"])
    canvas.frame(axes, first, second, canvas.room_for(canvas.numbered(axes.yaxis)))
    return figure
