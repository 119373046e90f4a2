"""An audit's sources and doubted items, spelled for the page and the terminal alike."""

from collections.abc import Mapping
from typing import Any

from losswright.report.records import spelled
from losswright.report.spelling import Scale, shortened

_PERCENT = Scale(0, percent=True)


def source_rows(details: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    """A header, and one row a source. Those to talk to come first."""
    sources = details["sources"]
    if sources and "bias" in sources[0]:
        scale = Scale.fitting(each["noise"] for each in sources)
        header, figures = (
            ["bias", "noise"],
            [[scale.signed(each["bias"]), scale(each["noise"])] for each in sources],
        )
    else:
        header = ["accuracy", "90% interval", "commonest mistake"]
        figures = [
            [
                _PERCENT(each["accuracy"]),
                f"{_PERCENT.bare(each['low'])} to {_PERCENT(each['high'])}",
                mistake(each["mistake"]),
            ]
            for each in sources
        ]
    rows = [
        [shortened(each["source"], 40), f"{each['labels']:,}", *own]
        for each, own in zip(sources, figures, strict=True)
    ]
    return ["source", "labels", *header], rows


def item_rows(details: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    """A header, and one row a doubted item."""
    has_text = any(each["texts"] for each in details["doubted"])
    rows = [
        [shortened(each["item"], 24), *(shortened(spelled(each[name]), 24) for name in ("given", "label"))]
        + [" ".join(each["texts"])[:60].replace("\n", " ")] * has_text
        + [_PERCENT(min(each["doubt"], 0.99))]
        for each in details["doubted"]
    ]
    return ["item", "given", "best", *["text"] * has_text, "doubt"], rows


def mistake(found: list[Any] | None) -> str:
    """
    >>> mistake(["cat", "dog", 12])
    'cat as dog (12)'
    """
    return f"{shortened(found[0], 24)} as {shortened(found[1], 24)} ({found[2]:,})" if found else ""
