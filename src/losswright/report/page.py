"""The report as one offline HTML page, without scripts."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import count
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from losswright.report import audit, colours, intervals, matrices, plots, records, spelling
from losswright.report.diagnostics import diagnostics
from losswright.report.opening import opening, without_doubts
from losswright.report.plots.canvas import Plot
from losswright.report.plots.comparison import history
from losswright.report.plots.studies import Saved
from losswright.report.spelling import Scale
from losswright.report.targets import target_records

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_GROUP_ID = re.compile(r'<g id="[^"]*"')


def render_page(summary: Mapping[str, Any], details: Mapping[str, Any]) -> str:
    """The page for a study's summary and details. The same results give the same bytes."""
    numbers = count()

    def drawn(figure: Plot) -> Markup:
        # matplotlib numbers each figure's groups from 1, and a page may hold an id only once.
        return Markup(_GROUP_ID.sub("<g", figure.svg(salt=str(next(numbers)))))

    headline, *rest = _SENTENCE_END.split(without_doubts(summary), maxsplit=1)
    figures = {"compare": _comparison, "correlate": _correlation, "audit": _audit}[summary["kind"]]
    return (
        _templates()
        .get_template(f"{summary['kind']}.html")
        .render(
            summary=summary,
            details=details,
            headline=headline,
            explanation="".join(rest),
            drawn=drawn,
            **figures(summary, details),
        )
    )


def _comparison(summary: Mapping[str, Any], details: Mapping[str, Any]) -> dict[str, Any]:
    losses, references = intervals.differences(summary)
    return _plotted(summary, details) | {
        "scale": Scale.of_metric(summary),
        "opening": opening(summary, details),
        "differences": losses,
        "reference_differences": references,
        "axis": intervals.Axis.around(losses.values()),
        "diagnostics": diagnostics(summary, details),
    }


def _correlation(summary: Mapping[str, Any], details: Mapping[str, Any]) -> dict[str, Any]:
    totals = intervals.total_correlations(summary)
    axis = intervals.Axis.around(totals.values())
    return _plotted(summary, details) | {"scale": Scale(2), "totals": totals, "axis": axis}


def _audit(summary: Mapping[str, Any], details: Mapping[str, Any]) -> dict[str, Any]:
    return {"sources": audit.source_rows(details)}


def _plotted(summary: Mapping[str, Any], details: Mapping[str, Any]) -> dict[str, Any]:
    return {"study": Saved(summary, details), "looks": colours.looks(summary, details)}


def _shown(value: Any) -> Any:
    return (
        value
        if isinstance(value, Markup)
        else spelling.showable(spelling.MISSING if value is None else value)
    )


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("losswright.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(plots=plots, history=history, matrices=matrices, colours=colours, Scale=Scale)
    templates.globals.update(Saved=Saved, target_records=target_records)
    templates.filters.update(
        shortened=spelling.shortened,
        spaced=spelling.spaced,
        width=spelling.width,
        direction=spelling.direction,
        spelled=records.spelled,
        table=records.table,
        grouped=lambda number: Scale(0)(number),
    )
    return templates
