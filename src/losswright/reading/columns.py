"""Typing: a column of text becomes numbers, dates, times or booleans, or stays text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from losswright.errors import InputError
from losswright.phrases import counted, listed, quoted
from losswright.reading import dates, measures, numbers
from losswright.reading.context import Context
from losswright.reading.gaps import MISSING, are_placeholders, spreadsheet_errors
from losswright.reading.label_forms import label_form
from losswright.reading.layout import Form

_FEW_VALUES = 20
TEXT = pd.StringDtype("pyarrow", na_value=np.nan)  # pandas 3 calls it "str"
_STYLES = {"number": numbers.MARKS, "date": dates.ORDERS}
_OPTIONS = {"number": "--decimal . or --decimal ,", "date": "--day-first or --no-day-first"}


@dataclass
class _Parsed:
    """A column's values in each of two styles, until the style is settled."""

    form: Form
    values: Sequence[np.ndarray | pd.Series]
    cells: "_Cells | None" = None  # set while `values` are those of the distinct cells


class _Cells:
    """A column's distinct cells. Whatever is slow is done on these."""

    def __init__(self, column: pa.Array) -> None:
        encoded = column.dictionary_encode()
        self.distinct: pa.Array = encoded.dictionary
        self.codes: np.ndarray = encoded.indices.fill_null(-1).to_numpy()

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1)[1:]

    @cached_property
    def is_value(self) -> np.ndarray:
        return ~are_placeholders(self.distinct)

    def first(self, chosen: np.ndarray) -> tuple[int, str]:
        """The position and the text of the first cell among the chosen distinct ones."""
        code = int(chosen.argmax())
        return int((self.codes == code).argmax()), self.distinct[code].as_py()

    def spread(self, values: np.ndarray) -> pd.Series:
        return pd.Series(pd.api.extensions.take(values, self.codes, allow_fill=True), copy=False)


def type_columns(
    columns: dict[str, pa.Array], known: Mapping[str, Form], context: Context
) -> tuple[dict[str, pd.Series], dict[str, Form]]:
    """Type columns of trimmed text, each as its `known` form if it has one. Empties `columns` to save memory.

    An ambiguous value is settled by the rest of its column, then by the user's options, then by the
    other columns, then by the known form.
    """
    given = dict(known)
    for target in context.targets:
        if target in columns and target not in known and (form := label_form(target, columns, context)):
            given[target] = form
    candidates = {}
    for name in list(columns):
        errors = _usual_errors(name, columns[name], known.get(name), context)
        candidates[name] = parsed = _parse(name, columns.pop(name), given.get(name), errors, context)
        parsed.form = parsed.form._replace(blanks=(*parsed.form.blanks, *errors))
    shown = {parsed.form[:2] for parsed in candidates.values()}
    typed, forms = {}, {}
    for name, parsed in candidates.items():
        kind, style = parsed.form[:2]
        if kind in _STYLES and not style:
            elsewhere = [other for other in _STYLES[kind] if (kind, other) in shown]
            style = context.styles.get(kind) or (elsewhere[0] if len(elsewhere) == 1 else "")
            if not style and name in known:
                style = _style_as_in_training(name, parsed, known[name], context)
        typed[name], style = _settle(name, parsed, style, context, ("number", ",") in shown)
        if parsed.form.unit and name not in known:
            context.notes.append(f"Read {quoted(name)} as numbers in {quoted(parsed.form.unit)}.")
        forms[name] = parsed.form._replace(style=style)
        if kind == "number":
            typed[name] = without_codes(typed[name], context.missing, style)
    return typed, forms


def _parse(
    name: str, column: pa.Array, known: Form | None, blanks: Sequence[str], context: Context
) -> _Parsed:
    kind = known.kind if known else None
    usual = [word for word in MISSING if not (known and word in known.classes)]
    markers = (
        *([""] if kind == "verbatim" else usual),
        *context.missing,
        *blanks,
        *(known.blanks if known else ()),
    )
    is_missing = pc.is_in(column, pa.array(markers, column.type))
    if pc.any(is_missing).as_py():
        column = pc.if_else(is_missing, None, column)
    if known and kind in ("text", "verbatim", "vector"):
        return _text(column, known)
    if kind is None and _are_codes(column):
        context.notes.append(f"Read {quoted(name)} as codes, not amounts, for its leading zeros or length.")
        return _text(column)
    if kind in (None, "number") and (quick := numbers.plain(column)):
        return _Parsed(Form("number", quick[1], known.unit if known else "", symbol=""), [_series(quick[0])])
    cells = _Cells(column)
    parsed = _read_as(known, cells) if known else _best_reading(cells)
    if parsed is None or not _accepts_words(name, parsed, cells, context, required=known is not None):
        return _text(column)
    if parsed.form.kind == "number":
        parsed.form = parsed.form._replace(symbol=_only_symbol(name, parsed, cells, context))
        if others := measures.other_units(cells.distinct, parsed.form.unit):
            context.notes.append(
                f"Converted {quoted(name)} from {listed(others)} to {quoted(parsed.form.unit)}."
            )
    if parsed.form.kind in _STYLES:
        first, second = (pd.notna(values) for values in parsed.values)
        alone = [(first & ~second).any(), (second & ~first).any()]
        if sum(alone) == 1:
            parsed.form = parsed.form._replace(style=_STYLES[parsed.form.kind][alone.index(True)])
    return parsed


def _text(column: pa.Array, form: Form | None = None) -> _Parsed:
    form, series = form or Form("text"), pd.Series(pd.array(column, dtype=TEXT))
    return _Parsed(form, [series.astype("category") if form.kind == "verbatim" else series])


def _usual_errors(name: str, column: pa.Array, known: Form | None, context: Context) -> Sequence[str]:
    """The spreadsheet errors that are common in a training column, and will be gaps in later files too.

    A later column that is mostly other errors is refused, since the model would be left to guess.
    """
    excused = (*context.missing, *(known.blanks if known else ()))
    errors = [error for error in spreadsheet_errors(column) if error not in excused]
    if not errors or (known and known.kind == "verbatim"):
        return ()
    rows = pc.indices_nonzero(pc.is_in(column, pa.array(errors, column.type)))
    if known is None:
        return errors if 4 * len(rows) > len(column) else ()
    if 2 * len(rows) > len(column) and context.is_needed:
        raise InputError(
            f"{context.place(name, rows[0].as_py())}: {quoted(errors[0])} is a spreadsheet's error, as in "
            f"{len(rows):,} of the column's {counted(len(column), 'row')}. Repair the formula, or empty "
            "these cells if they have no value."
        )
    return ()


def _only_symbol(name: str, parsed: _Parsed, cells: _Cells, context: Context) -> str:
    """The column's percent sign or currency. Bare numbers may stand beside a currency, but only 0 beside %."""
    symbols, values = numbers.symbols(cells.distinct), np.fmin(*parsed.values)
    marked = (symbols != "") & ~np.isnan(values)
    if not marked.any():
        return ""
    symbol = str(symbols[marked.argmax()])
    others = (symbols != symbol) & (marked | ((symbol == "%") & (np.abs(values) > 0)))
    if others.any():
        position, text = cells.first(others)
        raise InputError(
            f"{context.place(name, position)}: {quoted(text)} is not in the same unit as "
            f"{quoted(cells.first(marked)[1])}. Convert the column to one unit, or {context.as_text(name)}."
        )
    return symbol


def _style_as_in_training(name: str, parsed: _Parsed, known: Form, context: Context) -> str:
    """The style for a file that does not show its own. 20.000 is 20,000 if training had amounts of that size."""
    if known.kind != "number" or parsed.cells is None:
        return known.style
    point, comma = parsed.values
    ambiguous = np.abs(point - comma) > 0
    if not ambiguous.any():
        return known.style
    if known.magnitudes:
        smallest, _, largest = known.magnitudes
        sizes = [np.median(np.abs(values[ambiguous])) for values in parsed.values]
        fits = [smallest / 10 <= size <= largest * 10 for size in sizes]
        if sum(fits) == 1:
            if (mark := numbers.MARKS[fits.index(True)]) != (known.style or "."):
                position, text = parsed.cells.first(ambiguous)
                context.notes.append(
                    f"{context.place(name, position)}: took {quoted(mark)} for the decimal mark, since "
                    f"{quoted(text)} is then of the size that training had; --decimal overrides that."
                )
            return mark
    # Under another separator the file may come from another country, and have its decimal mark.
    is_foreign = (context.separator, known.style or ".") in ((";", "."), (",", ","))
    if is_foreign and context.training_separator not in (None, context.separator):
        raise _ambiguity(name, parsed.cells, ambiguous, "number", context)
    return known.style


def _ambiguity(name: str, cells: _Cells, ambiguous: np.ndarray, kind: str, context: Context) -> InputError:
    position, text = cells.first(ambiguous)
    remedy = f"Pass {_OPTIONS[kind]} to say." if context.file else f"Convert it to {kind}s first."
    return InputError(
        f"{context.place(name, position)}: {quoted(text)} can be read in two ways, and the rest "
        f"of the column does not settle which. {remedy}"
    )


def _series(values: pa.Array) -> pd.Series:
    if values.null_count and pa.types.is_integer(values.type) and (pc.max(values).as_py() or 0) > 2**53:
        return values.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return pd.Series(values.to_numpy(zero_copy_only=False, writable=True), copy=False)


def _are_codes(column: pa.Array) -> bool:
    """Whether these are digits that a number would spoil: postcodes, "01" to "05", or very long keys."""
    head = column[:20].drop_null().to_pylist()
    if not head or not all(map(str.isdigit, head)):
        return False
    lengths = pc.binary_length(column)
    padded = pc.and_(pc.starts_with(column, "0"), pc.greater(lengths, 1))
    is_long = min(map(len, head)) > 18 and pc.all(pc.equal(lengths, len(head[0]))).as_py()
    if not (is_long or pc.any(padded).as_py()) or not pc.all(pc.ascii_is_decimal(column)).as_py():
        return False
    shortest, longest = pc.min_max(lengths).as_py().values()
    return shortest == longest and (shortest >= 5 or len(column.unique()) <= _FEW_VALUES)


def _read_as(form: Form, cells: _Cells) -> _Parsed:
    texts = cells.distinct
    if form.kind == "number":
        return _Parsed(Form("number", "", form.unit), measures.readings(texts, form.unit), cells)
    if form.kind == "date":
        return _Parsed(Form("date"), dates.readings(texts), cells)
    if form.kind == "time":
        return _Parsed(Form("time"), [dates.times(texts)], cells)
    words = pa.array(["false", "true", "0", "1", "0.0", "1.0", "no", "yes"], texts.type)
    truth = pc.index_in(pc.utf8_lower(texts), words).to_numpy(zero_copy_only=False) % 2
    usual = [texts[int((cells.counts * (truth == value)).argmax())].as_py() for value in (0, 1) if len(texts)]
    return _Parsed(Form("boolean", "/".join(usual) if len(set(usual)) == 2 else ""), [truth], cells)


def _best_reading(cells: _Cells) -> _Parsed | None:
    values = cells.distinct.filter(cells.is_value)
    if not len(values):
        return None
    if len(values) < _FEW_VALUES and set(pc.utf8_lower(values).to_pylist()) <= {"true", "false"}:
        return _read_as(Form("boolean"), cells)
    sample = values[:200]
    if not pc.any(pc.match_substring_regex(sample, r"\d")).as_py():
        return None
    if dates.look_dated(sample).mean() > 0.5:
        forms = [Form("date"), Form("time")]
    else:
        forms = [Form("number", unit=measures.unit_of(sample))]
    return max((_read_as(form, cells) for form in forms), key=lambda parsed: _understood(parsed).sum())


def _understood(parsed: _Parsed) -> np.ndarray:
    return np.any([pd.notna(values) for values in parsed.values], axis=0)


def _accepts_words(name: str, parsed: _Parsed, cells: _Cells, context: Context, *, required: bool) -> bool:
    """Whether the column keeps its parsed type, given the cells that are not of that type."""
    understood = _understood(parsed)
    odd = cells.is_value & ~understood
    if not odd.any():
        return True
    kind = parsed.form.kind
    position, word = cells.first(odd)
    words, good, bad = cells.distinct.filter(odd), cells.counts[understood].sum(), cells.counts[odd].sum()
    is_measured = understood.sum() > _FEW_VALUES
    if not required:
        if is_measured and len(words) <= 3 and not pc.any(pc.match_substring_regex(words, r"\d")).as_py():
            context.notes.append(
                f"{context.place(name, position)}: took {listed(words.to_pylist())} as missing among "
                f"{kind}s ({counted(bad, 'cell')}); --text keeps the column as text."
            )
            parsed.form = parsed.form._replace(blanks=tuple(words.to_pylist()))
            return True
        are_levels = not is_measured and cells.counts[odd].min() >= 3
        are_rare = good >= 4 and bad <= (good if is_measured and len(words) <= 3 else max(1, 0.05 * good))
        if are_levels or not are_rare or len(words) > _FEW_VALUES:
            if good > bad:
                context.notes.append(f"Read {quoted(name)} as text: it mixes {kind}s with {quoted(word)}.")
            return False
    as_gap = f"Pass --missing {quoted(word)}" if context.file else "Replace it with NaN"
    otherwise = "correct it" if required else context.as_text(name)
    kind += f" in {quoted(parsed.form.unit)}" if parsed.form.unit else ""
    raise InputError(
        f"{context.place(name, position)}: {quoted(word)} is not a {kind}, unlike the rest of the column. "
        f"{as_gap} if it means no value, or {otherwise}."
    )


def _settle(
    name: str, parsed: _Parsed, style: str, context: Context, has_commas: bool
) -> tuple[pd.Series, str]:
    kind, cells = parsed.form.kind, parsed.cells
    if cells is None:
        return parsed.values[0], style
    if kind not in _STYLES:
        series = cells.spread(parsed.values[0])
        return series.astype("boolean" if series.hasnans else bool) if kind == "boolean" else series, style
    first, second = parsed.values
    ambiguous = pd.notna(first) & pd.notna(second) & (first != second)
    is_mixed = (pd.isna(first) & pd.notna(second)).any() and (pd.notna(first) & pd.isna(second)).any()
    if ambiguous.any() and (not style or (is_mixed and kind not in context.styles)):
        position, text = cells.first(ambiguous)
        has_commas = has_commas or pc.any(pc.match_substring(cells.distinct, ",")).as_py()
        # If every value has three digits after its point, they are decimals sooner than thousands.
        is_point = context.favours_point or ambiguous[cells.is_value].all()
        if kind != "number" or is_mixed or has_commas or not is_point:
            raise _ambiguity(name, cells, ambiguous, kind, context)
        style = "."
        if not context.favours_point:
            context.notes.append(
                f"{context.place(name, position)}: took the point in {quoted(text)} for the decimal mark. "
                "If it marks thousands, pass --decimal ,"
            )
    if style == _STYLES[kind][1]:
        first, second = second, first
    values = np.where(pd.notna(first), first, second)
    is_whole = kind == "number" and (np.abs(values) < 2**53).all() and (values == values.round()).all()
    if is_whole and not pc.any(pc.match_substring(cells.distinct, style or ".")).as_py():
        values = values.astype(np.int64)
    return cells.spread(values), style


def without_codes(values: pd.Series, missing: Sequence[str], style: str) -> pd.Series:
    """Blank out the numbers that the user calls missing, so that -200 also covers "-200,0"."""
    if not missing:
        return values
    point, comma = numbers.readings(pa.array(missing, pa.string()))
    codes = np.where(np.isnan(point) | ((style == ",") & ~np.isnan(comma)), comma, point)
    return values.mask(values.isin(codes))
