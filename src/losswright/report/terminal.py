"""A study's answer in the terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_ROWS_SHOWN = 10


def printable(text: object) -> str:
    """The text with its control characters spelled out, so that it cannot steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in str(text))


def print_summary(summary: Mapping[str, Any]) -> None:
    """The ranked table, what else was measured, and last the verdict."""
    (_print_views if summary["kind"] == "correlate" else _print_comparison)(summary)
    print(printable(summary["verdict"]))


def _print_views(summary: Mapping[str, Any]) -> None:
    rows = [
        [each["model"], _number(each["total_correlation"]), _interval(each)]
        + [_number(each[name]) for name in ("recall_at_1", "recall_at_k")]
        for each in summary["results"]
    ]
    header = ["model", "total correlation", "95% interval", "recall@1", f"recall@{summary['recall_at']}"]
    title = f"{summary['rows']:,} rows, {summary['splits']['description']}"
    _print_table(f"{title}; recall among {summary['candidates']:,} rows", header, rows)


def _print_comparison(summary: Mapping[str, Any]) -> None:
    metric, tested = summary["metric"], "test" in summary["results"][0]
    rows = []
    for result in summary["results"]:
        compared = result["loss"] != summary["baseline"]
        difference = [
            _signed(result["diff"]),
            _interval(result, "diff_", _signed),
            f"{result['p_adjusted']:.3f}",
        ]
        name = result["loss"] + " *" * (result["loss"] == summary["recommended"])
        row = [name, _number(result["mean"]), _interval(result), *(difference if compared else ["", "", ""])]
        rows.append(row + [_number(result.get("test"))] * tested)
    rows += [[f"({each['model']})", _number(each["mean"]), _interval(each)] for each in summary["references"]]
    header = ["loss", metric, "95% interval", f"vs {summary['baseline']}", "95% interval", "p"] + [
        "test"
    ] * tested
    better = "higher" if summary["higher_is_better"] else "lower"
    _print_table(
        f"{summary['rows']:,} rows, {summary['splits']['description']}; {better} is better", header, rows
    )

    if sources := summary.get("sources"):
        _print_records("The least reliable sources", sorted(sources, key=lambda each: each["weight"]))
    if doubted := summary.get("doubted_rows"):
        _print_records("Labels worth a second look", doubted)
    if robustness := summary.get("robustness"):
        axes = list(dict.fromkeys(each["varied"] for each in robustness))
        ordered = sorted(robustness, key=lambda each: axes.index(each["varied"]))
        _print_records("Robustness", ordered, most=len(ordered))
    for skipped in summary["skipped"]:
        print(printable(f"Left out {skipped['loss']}: {skipped['reason']}"))


def print_losses(losses: Iterable[tuple[str, Sequence[str], str]]) -> None:
    """Each loss's name, tasks and summary."""
    rows = [[name, ", ".join(tasks) if len(tasks) < 3 else "any", summary] for name, tasks, summary in losses]
    _print_table("Losses", ["name", "tasks", "what it is"], rows, text_columns=3)


def _print_records(title: str, records: Sequence[Mapping[str, Any]], most: int = _ROWS_SHOWN) -> None:
    shown = f" ({most} of {len(records):,})" if len(records) > most else ""
    rows = [[_cell(value) for value in record.values()] for record in records[:most]]
    _print_table(title + shown, list(records[0]), rows)


def _print_table(title: str, header: list[str], rows: list[list[str]], text_columns: int = 1) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        justify = "left" if position < text_columns else "right"
        table.add_column(Text(printable(name)), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 200
    console.print(Text(printable(title), style="bold"), table, "", sep="\n")


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return _number(value) if isinstance(value, float) or value is None else str(value)


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    size = abs(value)
    if size >= 1e9 or 1e-14 < size < 1e-4:
        return f"{value:.2e}"
    return f"{value:,.{0 if size >= 1000 else 2 if size >= 10 else 4}f}"


def _signed(value: float | None) -> str:
    return "+" * (value is not None and value >= 0) + _number(value)


def _interval(record: Mapping[str, Any], prefix: str = "", spell: Any = _number) -> str:
    return f"{spell(record[f'{prefix}low'])} to {spell(record[f'{prefix}high'])}"
