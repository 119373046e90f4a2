"""One colour and one marker for each loss, in every table and plot."""

from collections.abc import Mapping
from typing import Any, NamedTuple

INK, MUTED, FAINT = "#1c2430", "#5b6675", "#e3e7ec"
# Sources have a hue that no loss has.
WARNING = "#d55e00"
# The baseline's ink, then Paul Tol's "muted" scheme, which is made for colour-blind readers.
_COLOURS = (
    INK,
    "#cc6677",
    "#44aa99",
    "#999933",
    "#aa4499",
    "#88ccee",
    "#117733",
    "#ddcc77",
    "#882255",
    "#332288",
)
# Their count shares no factor with the colours', so a pair comes round only after 70 losses.
MARKERS = "os^DvP<"
_PALEST, _DARKEST = (247, 250, 253), (23, 78, 140)


class Look(NamedTuple):
    colour: str
    marker: str


REFERENCE = Look("#8a94a1", "o")


def looks(summary: Mapping[str, Any], details: Mapping[str, Any]) -> dict[str, Look]:
    """The look of each loss, or of each model of ``correlate``. The ranking has no say in it."""
    if summary["kind"] == "correlate":
        models = sorted({result["model"] for result in summary["results"]} - {"chance"}, reverse=True)
        return {name: _look(position) for position, name in enumerate(models)} | {"chance": REFERENCE}
    return {name: _look(position) for position, name in enumerate(details["losses"])}


def shade(share: float) -> str:
    """The colour of a matrix's cell, from 0 to 1."""
    channels = (round(pale + share * (dark - pale)) for pale, dark in zip(_PALEST, _DARKEST, strict=True))
    return "#" + bytes(channels).hex()


def _look(position: int) -> Look:
    return Look(_COLOURS[position % len(_COLOURS)], MARKERS[position % len(MARKERS)])
