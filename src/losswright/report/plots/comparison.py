"""Plots of a study from ``compare``."""

from collections import defaultdict

import numpy as np

from losswright.errors import InputError
from losswright.report import intervals, matrices
from losswright.report.colours import INK, MARKERS, MUTED, REFERENCE, WARNING, Look, looks, shade
from losswright.report.plots import canvas, charts
from losswright.report.plots.canvas import Plot, styled
from losswright.report.plots.charts import LABEL_WIDTH, Series, floats
from losswright.report.plots.studies import HasResults, parts
from losswright.report.spelling import Scale, direction, shortened, spaced

_NAMED_LINES, _DRAWN_LINES = 5, 195
_LEVELS = {"label-noise": "share of labels replaced", "input-noise": "noise, in standard deviations"}


@styled()
def differences(study: HasResults) -> Plot:
    """Each loss's difference from the baseline with its 95% interval, then the references'."""
    summary, details = parts(study, "compare")
    losses, references = intervals.differences(summary)
    look, axis = looks(summary, details), intervals.Axis.around(losses.values())
    rows = [(name, look[name], each) for name, each in losses.items()]
    rows += [(f"({name})", REFERENCE, each) for name, each in references.items()]
    figure, axes = canvas.blank(canvas.height_for(len(rows) + 2))
    factor = 100 if Scale.of_metric(summary).percent else 1
    axes.axvline(0, color=MUTED, lw=0.8)
    for row, (name, (colour, _), (middle, low, high)) in enumerate(rows):
        axes.plot(factor * floats([low, high]), [row, row], color=colour, lw=2.5, label=name)
        if middle is not None:
            marker = "<" if middle < axis.start else ">" if middle > axis.end else "o"
            axes.plot(factor * axis.clamp(middle), row, marker, color=colour, markersize=7, clip_on=False)
    axes.set(xlim=factor * floats(axis), ylim=(len(rows) - 0.4, -0.6))
    names = [shortened(name, 24) for name, _, _ in rows]
    canvas.named(axes.yaxis, range(len(rows)), names)
    axes.tick_params(axis="y", pad=8)
    canvas.numbered(axes.xaxis)
    axes.spines["left"].set_visible(False)
    unit = "points of " * (factor > 1) + summary["metric"]
    title = f"difference from {shortened(summary['baseline'], 24)}, with its 95% interval"
    canvas.frame(axes, f"{unit}; {direction(summary)}", title, canvas.room_for(names) + 4)
    return figure


@styled()
def importance(study: HasResults, most: int = 10) -> Plot:
    """How much worse the saved model scores when a column is shuffled, for the ``most`` important columns."""
    summary, _ = parts(study, "compare")
    if not (shown := [each for each in summary["importance"] if each["importance"] is not None][:most]):
        raise InputError(
            "This study measured no importance: it has no columns, or an earlier release made it."
        )
    factor, rows = 100 if Scale.of_metric(summary).percent else 1, range(len(shown))
    middle, low, high = (
        factor * floats([each[key] for each in shown]) for key in ("importance", "low", "high")
    )
    figure, axes = canvas.blank(canvas.height_for(len(shown) + 2))
    axes.barh(rows, middle, height=0.66, color=shade(0.55))
    axes.hlines(rows, low, high, color=INK, lw=1)
    axes.axvline(0, color=MUTED, lw=0.8)
    axes.set_ylim(len(shown) - 0.4, -0.6)
    names = [shortened(each["column"], 24) for each in shown]
    canvas.named(axes.yaxis, rows, names)
    canvas.numbered(axes.xaxis)
    axes.spines["left"].set_visible(False)
    unit = "points of " * (factor > 1) + summary["metric"]
    canvas.frame(axes, unit, "how much worse with this column shuffled", canvas.room_for(names) + 4)
    return figure


@styled()
def learning_curves(study: HasResults) -> Plot:
    """The mean score on the hold-out after each epoch. It also serves a study from ``correlate``."""
    summary, details = parts(study)
    look, compared = looks(summary, details), summary["kind"] == "compare"
    series = [Series(name, look[name], np.arange(len(y)) + 1, y) for name, y in details["curves"].items()]
    figure, axes = charts.lines(series)
    if limits := _settled_range(series, 1 if summary.get("higher_is_better", True) else -1):
        axes.set_ylim(limits)
    canvas.numbered(axes.xaxis, whole=True)
    score = f"{summary['metric']}; {direction(summary)}" if compared else "total correlation"
    charts.keyed(axes, series, "epoch", f"hold-out {score}", compared and Scale.of_metric(summary).percent)
    return figure


@styled()
def confusion(study: HasResults) -> Plot:
    """The recommended loss's out-of-fold predictions by true class, shaded by their share of that class."""
    _, details = parts(study, "compare")
    if "confusion" not in details:
        raise InputError("A regression has no confusion matrix. Use predicted_against_true.")
    return charts.heatmap(matrices.confusion(details), "predicted", "true")


@styled()
def predicted_against_true(study: HasResults) -> Plot:
    """The saved loss's out-of-fold predictions of a regression's target."""
    summary, details = parts(study, "compare")
    if "scatter" not in details:
        raise InputError("This study's target has classes or levels. Use confusion.")
    colour = looks(summary, details)[summary["saved"]].colour
    figure, axes = charts.dots(details["scatter"]["true"], details["scatter"]["predicted"], colour)
    limits = min(axes.axis()), max(axes.axis())
    axes.plot(limits, limits, color=REFERENCE.colour, lw=1, ls="--")
    axes.set(xlim=limits, ylim=limits)
    canvas.numbered(axes.xaxis)
    target = shortened(summary["target"], LABEL_WIDTH - 14)
    canvas.frame(axes, f"true {target}", f"predicted {target}", canvas.room_for(canvas.numbered(axes.yaxis)))
    return figure


@styled()
def disagreement(study: HasResults) -> Plot:
    """How far each pair of losses differs in its out-of-fold predictions."""
    _, details = parts(study, "compare")
    title = "mean gap between predictions" if details["has_distances"] else "% of rows predicted differently"
    return charts.heatmap(matrices.disagreement(details), "", title)


@styled()
def robustness(study: HasResults, varied: str = "label-noise") -> Plot:
    """Each loss's mean score as one thing varies, with a band of one standard deviation.

    ``varied`` is ``"learning-rate"``, ``"hidden-units"``, ``"label-noise"`` or ``"input-noise"``.
    """
    summary, details = parts(study, "compare")
    known = list(dict.fromkeys(point["varied"] for point in details["robustness_curves"]))
    if not known:
        raise InputError("This study has no robustness curves. Run compare with robustness=True.")
    if varied not in known:
        raise InputError(f"varied must be one of {', '.join(known)}; got {varied!r}.")
    points = [point for point in details["robustness_curves"] if point["varied"] == varied]
    series = [
        Series(name, look, *floats(own).T)
        for name, look in looks(summary, details).items()
        if (own := [(each["level"], each["mean"], each["std"]) for each in points if each["loss"] == name])
    ]
    figure, axes = charts.lines(series, mark_all=True)
    levels = sorted({point["level"] for point in points} - {None})
    if levels and 0 < 5 * levels[0] < levels[-1]:
        axes.set_xscale("log")
        axes.minorticks_off()
    canvas.named(axes.xaxis, levels, [f"{level:g}" for level in levels])
    score, percent = f"{summary['metric']}; {direction(summary)}", Scale.of_metric(summary).percent
    charts.keyed(axes, series, _LEVELS.get(varied, spaced(varied)), score, percent)
    return figure


def source_weights(study: HasResults) -> Plot:
    """Each source's weight over training. The lowest five are named; at most 200 are drawn."""
    if "source_weights" not in parts(study, "compare").details["histories"]:
        raise InputError("This study weighed no sources. Give compare a source column.")
    return history(study, "source_weights")


@styled()
def history(study: HasResults, name: str) -> Plot:
    """A recipe's table over epochs as the lines that its caption asks for. Those that fell lowest are named."""
    _, details = parts(study, "compare")
    table, (line, value), paths = (
        details["histories"][name],
        details["captions"][name]["lines"],
        defaultdict(list),
    )
    for key, *point in zip(table[line], table["epoch"], table[value], strict=True):
        paths[key].append(point)
    tracks = {key: floats(path).T for key, path in paths.items()}
    ranked = sorted(tracks, key=lambda key: np.nan_to_num(tracks[key][1, -1], nan=np.inf))
    top = max((np.nan_to_num(track[1], nan=-np.inf).max() for track in tracks.values()), default=0)
    lowered = [key for key in ranked[:_NAMED_LINES] if tracks[key][1, -1] < top - 0.005 * abs(top)]
    series = [Series(key, Look(WARNING, MARKERS[n]), *tracks[key]) for n, key in enumerate(lowered)]
    figure, axes = charts.lines(series)
    if others := ranked[len(lowered) :]:
        # One path with gaps draws far faster than a line a source.
        gap = np.full((2, 1), np.nan)
        drawn = [np.hstack([tracks[others[n]], gap]) for n in charts.evenly(len(others), _DRAWN_LINES)]
        axes.plot(*np.hstack(drawn), color=REFERENCE.colour, lw=0.7, alpha=0.6, zorder=1.8, label="others")
        series.append(Series(f"{len(others):,} other{'s' * (len(others) > 1)}", REFERENCE, [0], [np.inf]))
    axes.set_ylim(min(-0.03, axes.get_ylim()[0]), max(1.03, axes.get_ylim()[1]))
    canvas.numbered(axes.xaxis, whole=True)
    charts.keyed(axes, series, "epoch", f"{spaced(value)} of each {spaced(line)}")
    return figure


def _settled_range(curves: list[Series], sign: int) -> tuple[float, float] | None:
    """The scores that tell curves apart. The first epochs, or one wild curve, would flatten them."""
    gains = [sign * y[np.isfinite(y)] for each in curves if np.isfinite(y := floats(each.y)).any()]
    if not gains:
        return None
    best = max(each.max() for each in gains)
    reaches = sorted(best - each[len(each) // 10 :].min() for each in gains)
    reach = min(reaches[-1], 6 * reaches[(len(reaches) - 1) // 2] or np.inf)
    low, high = sorted([sign * (best - 1.25 * reach), sign * (best + 0.08 * reach)])
    return (low, high) if low < high else None
