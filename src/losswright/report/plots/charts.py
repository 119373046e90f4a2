"""The few kinds of chart that the plots are made of."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from losswright.report.colours import Look, shade
from losswright.report.matrices import Matrix
from losswright.report.plots import canvas
from losswright.report.plots.canvas import Plot
from losswright.report.spelling import shortened

NAME_WIDTH, LABEL_WIDTH = 16, 50
MOST_NAMED = 12
SHADES = LinearSegmentedColormap.from_list("shades", [shade(0), shade(1)])


class Series(NamedTuple):
    """One line. ``spread`` is drawn as a band on both sides."""

    name: str
    look: Look
    x: Any
    y: Any
    spread: Any = None


def floats(values: Any) -> np.ndarray:
    """Numbers with NaN for None."""
    return np.array(values, dtype=float)


def evenly(count: int, most: int) -> np.ndarray:
    """At most so many of the positions below ``count``, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def lines(series: Sequence[Series], mark_all: bool = False) -> tuple[Plot, Axes]:
    """Lines with a marker at each point, or only at the last. Finish with :func:`keyed`."""
    figure, axes = canvas.blank(canvas.height_for(len(series), canvas.HEIGHT))
    # The first series, the baseline, lies on top.
    for name, (colour, marker), x, y, spread in reversed(series):
        y = floats(y)
        marked = None if mark_all else np.flatnonzero(np.isfinite(y))[-1:].tolist()
        axes.plot(x, y, color=colour, marker=marker, markevery=marked, label=name)
        if spread is not None:
            band = y - floats(spread), y + floats(spread)
            axes.fill_between(x, *band, color=colour, alpha=min(0.12, 0.45 / len(series)), lw=0)
    axes.grid(axis="y")
    axes.spines["left"].set_visible(False)
    return figure, axes


def keyed(axes: Axes, series: Sequence[Series], x_label: str, y_label: str, percent: bool = False) -> None:
    """Frame the lines, and name them on the right in the order in which they end."""
    names = [shortened(each.name, NAME_WIDTH) for each in series]
    right = canvas.room_for(names) + 18
    canvas.frame(axes, x_label, y_label, canvas.room_for(canvas.numbered(axes.yaxis, percent)), right)
    figure = axes.get_figure()
    assert isinstance(figure, Plot)
    ends = [next((y for y in floats(each.y)[::-1] if np.isfinite(y)), -np.inf) for each in series]
    for row, position in enumerate(np.argsort(-floats(ends), kind="stable")):
        (colour, marker), drop = series[position].look, -canvas.LINE * (row + 0.5)
        mark, text = (offset_copy(axes.transAxes, figure, x, drop, "points") for x in (14, 22))
        figure.add_artist(Line2D([1], [1], color=colour, marker=marker, markersize=6.5, transform=mark))
        figure.text(1, 1, names[position], transform=text, va="center", size=9)


def dots(x: Any, y: Any, colour: str) -> tuple[Plot, Axes]:
    """A scatter plot whose dots fade and shrink as they crowd."""
    figure, axes = canvas.blank(1.25 * canvas.HEIGHT)
    alpha = float(np.clip(12 / np.sqrt(len(x) + 1), 0.25, 0.8))
    axes.plot(floats(x), floats(y), "o", color=colour, markersize=2.8 + 3 * alpha, alpha=alpha)
    return figure, axes


def label_square(
    axes: Axes, positions: Any, labels: Sequence[str], x_label: str, y_label: str, right: float = 56
) -> None:
    """Name the rows and the columns of an image. By default there is room for :func:`shade_key`."""
    names = [shortened(label, NAME_WIDTH) for label in labels]
    left = canvas.room_for(names)
    level = len(names) * (left - 6) < canvas.WIDTH - left - right
    upright = {"rotation": 90, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    canvas.named(axes.yaxis, positions, names)
    canvas.named(axes.xaxis, positions, names, **({} if level else upright))
    axes.spines[:].set_visible(False)
    canvas.square(axes, x_label, y_label, left, right, bottom=34 if level else left + 16)


def shade_key(axes: Axes, palest: str, darkest: str) -> None:
    """A bar of the shades beside an image. It costs a fraction of a colorbar, which has axes of its own."""
    ramp = np.linspace(1, 0, 32)[:, None]
    place: Any = {"transform": axes.transAxes, "clip_on": False}
    limits = axes.axis()
    axes.imshow(ramp, SHADES, aspect="auto", interpolation="none", extent=(1.03, 1.06, 0.6, 1), **place)
    axes.axis(limits)
    axes.text(1.08, 1, darkest, va="top", size=8, **place)
    axes.text(1.08, 0.6, palest, va="bottom", size=8, **place)


def heatmap(matrix: Matrix, x_label: str, y_label: str) -> Plot:
    """Shaded cells, with their numbers if these fit. Of many labels, some are named."""
    figure, axes = canvas.blank()
    count = len(matrix.labels)
    # Beyond a screen's pixels, each pixel shows the darkest of its cells, or the diagonal would vanish.
    starts = np.arange(0, count, -(-count // 250))
    shades = np.maximum.reduceat(np.maximum.reduceat(matrix.tints, starts, 0), starts, 1)
    extent = (-0.5, count - 0.5, count - 0.5, -0.5)
    axes.imshow(shades, SHADES, vmin=0, vmax=1, aspect="auto", interpolation="none", extent=extent)
    named = range(0, count, -(-count // MOST_NAMED))
    labels = [matrix.labels[position] for position in named]
    if not matrix.is_small:
        label_square(axes, named, labels, x_label, y_label)
        shade_key(axes, "0", matrix.darkest)
        return figure
    label_square(axes, named, labels, x_label, y_label, right=10)
    cells = np.array([[matrix.spell(value) for value in row] for row in matrix.values])
    room = axes.get_position().width * canvas.WIDTH / count
    size = min(9, 1.4 * room / max(1, *map(len, cells.flat)))
    for (row, column), text in np.ndenumerate(cells):
        axes.text(column, row, text, ha="center", va="center", size=size)
    return figure
