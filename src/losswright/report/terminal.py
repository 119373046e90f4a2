"""A study's answer in the terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from losswright.report import audit
from losswright.report.diagnostics import diagnostics
from losswright.report.opening import opening, without_doubts
from losswright.report.records import table
from losswright.report.spelling import Scale, direction, showable
from losswright.report.targets import target_records

_ROWS_SHOWN, _TARGETS_SHOWN = 10, 30


def print_summary(summary: Mapping[str, Any], details: Mapping[str, Any]) -> None:
    """Any reasons for doubt, the model, the ranked table, what else was measured, and last the verdict."""
    for doubt in summary.get("doubts", ()):
        print(showable(doubt), end="\n\n")
    if summary["kind"] == "correlate":
        _print_views(summary)
    elif summary["kind"] == "audit":
        _print_audit(summary, details)
    else:
        _print_model(summary, details)
        _print_comparison(summary, details)
    print(showable(without_doubts(summary)))


def _print_audit(summary: Mapping[str, Any], details: Mapping[str, Any]) -> None:
    for title, (header, rows), total, text_columns in (
        ("Sources, the most harmful first", audit.source_rows(details), summary["sources"], 1),
        ("The most doubted items", audit.item_rows(details), 0, 4),
    ):
        if rows:
            shown = f" ({_ROWS_SHOWN} of {total:,})" * (total > _ROWS_SHOWN)
            _print_table(title + shown, header, rows[:_ROWS_SHOWN], text_columns)


def _print_views(summary: Mapping[str, Any]) -> None:
    scale = Scale(3)
    rows = [
        [each["model"], scale.bare(each["total_correlation"]), _interval(each, scale)]
        + [scale.bare(each[name]) for name in ("recall_at_1", "recall_at_k")]
        for each in summary["results"]
    ]
    header = ["model", "total correlation", "95% interval", "recall@1", f"recall@{summary['recall_at']}"]
    _print_table(f"{_title(summary)}; recall among {summary['candidates']:,} rows", header, rows)


def _print_model(summary: Mapping[str, Any], details: Mapping[str, Any]) -> None:
    headline, reliance, header, rows = opening(summary, details)
    _print_table(headline, header, [[name, *figures] for name, figures in rows.items()])
    if records := target_records(summary):
        _print_records("Each target", records, most=_TARGETS_SHOWN)
    if reliance:
        print(showable(reliance), end="\n\n")


def _print_comparison(summary: Mapping[str, Any], details: Mapping[str, Any]) -> None:
    results, tested = summary["results"], "test" in summary["results"][0]
    scale, rows = Scale.fitting(result["mean"] for result in results).finer(), []
    for each in [*results, *summary["references"]]:
        name = (
            each["loss"] + " *" * (each["loss"] == summary["recommended"])
            if "loss" in each
            else f"({each['model']})"
        )
        row = [name, scale.bare(each["mean"]), _interval(each, scale), "", "", ""]
        if each.get("loss") != summary["baseline"]:
            p = f"{each['p_adjusted']:.3f}" if "loss" in each else ""
            row[3:] = scale.bare(each["diff"], "+"), _interval(each, scale, "diff_", "+"), p
        rows.append(row + [scale.bare(each.get("test"))] * tested)
    header = ["loss", summary["metric"], "95% interval", f"vs {summary['baseline']}", "95% interval", "p"]
    _print_table(f"{_title(summary)}; {direction(summary)}", header + ["test"] * tested, rows)

    for diagnostic in diagnostics(summary, details):
        if diagnostic["records"] and diagnostic["name"] in details["diagnostics"]:
            _print_records(diagnostic["title"], diagnostic["records"])
    if robustness := summary.get("robustness"):
        axes = list(dict.fromkeys(each["varied"] for each in robustness))
        ordered = sorted(robustness, key=lambda each: axes.index(each["varied"]))
        _print_records("Robustness", ordered, most=len(ordered))
    for skipped in summary["skipped"]:
        print(showable(f"Left out {skipped['loss']}: {skipped['reason']}"))


def print_losses(losses: Iterable[tuple[str, Sequence[str], str]]) -> None:
    """Each loss's name, tasks and summary."""
    rows = [[name, ", ".join(tasks) if len(tasks) < 3 else "any", summary] for name, tasks, summary in losses]
    _print_table("Losses", ["name", "tasks", "what it is"], rows, text_columns=3)


def _print_records(title: str, records: Sequence[Mapping[str, Any]], most: int = _ROWS_SHOWN) -> None:
    shown = f" ({most} of {len(records):,})" if len(records) > most else ""
    cells = table(records[:most])
    _print_table(title + shown, cells.header, cells.rows + cells.folded)


def _print_table(title: str, header: list[str], rows: list[list[str]], text_columns: int = 1) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    ruled = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        justify = "left" if position < text_columns else "right"
        ruled.add_column(Text(showable(name)), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        ruled.add_row(*(Text(showable(cell).replace("\N{MINUS SIGN}", "-")) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 200
    console.print(Text(showable(title), style="bold"), ruled, "", sep="\n")


def _title(summary: Mapping[str, Any]) -> str:
    return f"{summary['rows']:,} rows, {summary['splits']['description']}"


def _interval(record: Mapping[str, Any], scale: Scale, prefix: str = "", sign: str = "") -> str:
    return " to ".join(scale.bare(record[f"{prefix}{end}"], sign) for end in ("low", "high"))
