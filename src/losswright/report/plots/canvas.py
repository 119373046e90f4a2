"""Figures of fixed geometry. Margins come from counting letters, since a layout pass costs a second draw."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from losswright.report.colours import FAINT, INK, MUTED
from losswright.report.spelling import width

# In points. A figure this narrow stays legible when a phone shrinks it.
WIDTH, HEIGHT, LINE = 330, 220, 14
_LETTER, _TOP, _BOTTOM = 5.6, 22, 34
_STYLE: Any = {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": INK,
    "text.parse_math": False,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": "#aab2bd",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "lines.linewidth": 1.25,
    "lines.markersize": 5,
    "lines.markeredgewidth": 0,
    "svg.fonttype": "none",
}


@contextmanager
def styled() -> Iterator[None]:
    """Our style in place of the user's, for the time of a call. It also serves as a decorator."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        yield


class Plot(Figure):
    """A figure that a notebook shows without pyplot."""

    def svg(self, salt: str = "") -> str:
        """The figure as an ``<svg>`` element. Figures that share a page each need their own ``salt``."""
        text = io.StringIO()
        with styled(), warnings.catch_warnings():
            # Text stays text, so the browser's fonts draw what matplotlib's font lacks.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            matplotlib.rcParams["svg.hashsalt"] = salt
            self.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        return "<svg" + text.getvalue().partition("<svg")[2]

    def _repr_svg_(self) -> str:
        return self.svg()


def blank(height: float = HEIGHT) -> tuple[Plot, Axes]:
    """A figure with one pair of axes, to be placed by :func:`frame`."""
    figure = Plot(figsize=(WIDTH / 72, height / 72))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_title("", y=1)  # spares the search for a place for it
    axes.tick_params(length=0, pad=4, labelcolor=MUTED, labelsize=9)
    return figure, axes


def room_for(labels: Sequence[str]) -> float:
    """The width of the widest label, with its padding."""
    return 10 + _LETTER * max(map(width, labels), default=0)


def numbered(axis: Axis, percent: bool = False, whole: bool = False) -> list[str]:
    """Give an axis whose limits are final a few round ticks. Returns their labels."""

    def spell(value: float, _: Any = None) -> str:
        low, high = axis.get_view_interval()
        value = 0 if abs(value) < 1e-9 * abs(high - low) else value
        spelled = f"{100 * value:.10g}%" if percent else f"{value:,.10g}"
        return spelled.replace("-", "\N{MINUS SIGN}")

    axis.set_major_formatter(spell)
    for most in (5, 3, 2):
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=2 - whole))
        labels = [spell(tick) for tick in axis.get_majorticklocs()]
        if axis is axis.axes.yaxis or most * room_for(labels) < 0.6 * WIDTH:
            break
    return labels


def named(axis: Axis, positions: Any, labels: Sequence[str], **text: Any) -> None:
    """Ticks with users' text, which stays text even when the figure is drawn under other settings."""
    axis.set_ticks(positions, labels, parse_math=False, usetex=False, **text)


def frame(
    axes: Axes, x_label: str, y_label: str, left: float, right: float = 16, bottom: float = _BOTTOM
) -> None:
    """Place the axes within margins in points. The y label stands level above them, where it has room."""
    figure = axes.figure
    assert isinstance(figure, Plot)
    across, up = figure.get_size_inches() * 72
    wide, tall = across - left - right, up - bottom - _TOP
    axes.set_position((left / across, bottom / up, wide / across, tall / up))
    axes.set_xlabel(x_label, va="baseline")
    axes.xaxis.set_label_coords((left + wide / 2) / across, 5 / up, figure.transFigure)
    axes.set_ylabel(y_label, rotation=0, ha="left", va="baseline")
    axes.yaxis.set_label_coords(2 / across, 1 - 12 / up, figure.transFigure)


def height_for(rows: int, least: float = 0) -> float:
    """The height of a figure whose axes hold so many lines of text."""
    return max(least, rows * LINE + _TOP + _BOTTOM)


def square(
    axes: Axes, x_label: str, y_label: str, left: float, right: float, bottom: float = _BOTTOM
) -> None:
    """:func:`frame`, in a figure as tall as makes the axes square."""
    assert isinstance(axes.figure, Plot)
    axes.figure.set_figheight((WIDTH - left - right + bottom + _TOP) / 72)
    frame(axes, x_label, y_label, left, right, bottom)
