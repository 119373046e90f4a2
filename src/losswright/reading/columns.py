"""Typing: a column of text becomes numbers, dates, times or booleans, or stays text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from losswright.errors import InputError
from losswright.phrases import counted, listed, quoted
from losswright.reading import dates, numbers
from losswright.reading.layout import Form

MISSING = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N")
# These mean "no value" among numbers and dates, but may be real categories among words.
_PLACEHOLDER = (
    "(?i)^(?:[-\u2013\u2014.…?*_]+|-?nan|nat|n[./]?[ad][.]?|k[.]a[.]|(?-i:None)|null|missing|#[^ ]+[!?]|#nv)$"
)
_FEW_VALUES = 20
_STYLES = {"number": numbers.MARKS, "date": dates.ORDERS}
_OPTIONS = {"number": "--decimal . or --decimal ,", "date": "--day-first or --no-day-first"}


@dataclass
class Context:
    """What typing knows beyond the cells, and the notes that it leaves."""

    file: str = ""
    rows: np.ndarray | None = None  # each cell's row in the file
    missing: Sequence[str] = ()
    styles: Mapping[str, str] = field(default_factory=dict)  # by kind, as the user gave them
    favours_point: bool = True  # false where the separator suggests a country of decimal commas
    notes: list[str] = field(default_factory=list)

    def place(self, name: str, position: int) -> str:
        row = position + 1 if self.rows is None else self.rows[position]
        return f"{self.file + ', row' if self.file else 'Row'} {row}, column {quoted(name)}"


@dataclass
class _Draft:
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
    def real(self) -> np.ndarray:
        return ~are_placeholders(self.distinct)

    def first(self, chosen: np.ndarray) -> tuple[int, str]:
        """The position and the text of the first cell among the chosen distinct ones."""
        code = int(chosen.argmax())
        return int((self.codes == code).argmax()), self.distinct[code].as_py()

    def spread(self, values: np.ndarray) -> pd.Series:
        return pd.Series(pd.api.extensions.take(values, self.codes, allow_fill=True), copy=False)


def are_placeholders(cells: pa.Array) -> np.ndarray:
    return pc.match_substring_regex(cells, _PLACEHOLDER).to_numpy(zero_copy_only=False)


def type_columns(
    columns: dict[str, pa.Array], known: Mapping[str, Form], context: Context
) -> tuple[dict[str, pd.Series], dict[str, Form]]:
    """Type columns of trimmed text, each as its `known` form if it has one. Empties `columns` to save memory.

    An ambiguous value is settled by the rest of its column, then by the user's options, then by the
    other columns, then by the known form.
    """
    drafts = {name: _draft(name, columns.pop(name), known.get(name), context) for name in list(columns)}
    shown = {draft.form[:2] for draft in drafts.values()}
    typed, forms = {}, {}
    for name, draft in drafts.items():
        kind, style = draft.form[:2]
        if kind in _STYLES and not style:
            elsewhere = [other for other in _STYLES[kind] if (kind, other) in shown]
            before = known[name].style if name in known else ""
            style = context.styles.get(kind) or (elsewhere[0] if len(elsewhere) == 1 else before)
        typed[name], style = _settle(name, draft, style, context, ("number", ",") in shown)
        if draft.form.unit and name not in known:
            context.notes.append(f"Read {quoted(name)} as numbers in {quoted(draft.form.unit)}.")
        forms[name] = draft.form._replace(style=style)
        if kind == "number":
            typed[name] = without_codes(typed[name], context.missing, style)
    return typed, forms


def _draft(name: str, column: pa.Array, known: Form | None, context: Context) -> _Draft:
    kind = known.kind if known else None
    markers = (
        *(("",) if kind == "verbatim" else MISSING),
        *context.missing,
        *(known.blanks if known else ()),
    )
    is_missing = pc.is_in(column, pa.array(markers, column.type))
    if pc.any(is_missing).as_py():
        column = pc.if_else(is_missing, None, column)
    if kind in ("text", "verbatim"):
        return _text(column, kind)
    if kind is None and _are_codes(column):
        context.notes.append(f"Read {quoted(name)} as codes, not amounts, for its leading zeros or length.")
        return _text(column)
    if kind in (None, "number") and (quick := numbers.plain(column)):
        return _Draft(Form("number", quick[1], known.unit if known else ""), [_series(quick[0])])
    cells = _Cells(column)
    draft = _read_as(known, cells) if known else _best_reading(cells)
    if draft is None or not _accepts_words(name, draft, cells, context, required=known is not None):
        return _text(column)
    if draft.form.kind in _STYLES:
        first, second = (pd.notna(values) for values in draft.values)
        alone = [(first & ~second).any(), (second & ~first).any()]
        if sum(alone) == 1:
            draft.form = draft.form._replace(style=_STYLES[draft.form.kind][alone.index(True)])
    return draft


def _text(column: pa.Array, kind: str = "text") -> _Draft:
    series = pd.Series(pd.array(column, dtype="str"))
    return _Draft(Form(kind), [series.astype("category") if kind == "verbatim" else series])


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


def _read_as(form: Form, cells: _Cells) -> _Draft:
    texts = cells.distinct
    if form.kind == "number":
        bare = numbers.without_unit(texts, form.unit) if form.unit else texts
        return _Draft(Form("number", "", form.unit), numbers.readings(bare), cells)
    if form.kind == "date":
        return _Draft(Form("date"), dates.readings(texts), cells)
    if form.kind == "time":
        return _Draft(Form("time"), [dates.times(texts)], cells)
    words = pa.array(["false", "true", "0", "1", "0.0", "1.0", "no", "yes"], texts.type)
    truth = pc.index_in(pc.utf8_lower(texts), words).to_numpy(zero_copy_only=False) % 2
    usual = [texts[int((cells.counts * (truth == value)).argmax())].as_py() for value in (0, 1) if len(texts)]
    return _Draft(Form("boolean", "/".join(usual) if len(set(usual)) == 2 else ""), [truth], cells)


def _best_reading(cells: _Cells) -> _Draft | None:
    real = cells.distinct.filter(cells.real)
    if not len(real):
        return None
    if len(real) < _FEW_VALUES and set(pc.utf8_lower(real).to_pylist()) <= {"true", "false"}:
        return _read_as(Form("boolean"), cells)
    sample = real[:200]
    if not pc.any(pc.match_substring_regex(sample, r"\d")).as_py():
        return None
    if dates.look_dated(sample).mean() > 0.5:
        forms = [Form("date"), Form("time")]
    else:
        forms = [Form("number", unit=numbers.unit_of(sample))]
    return max((_read_as(form, cells) for form in forms), key=lambda draft: _understood(draft).sum())


def _understood(draft: _Draft) -> np.ndarray:
    return np.any([pd.notna(values) for values in draft.values], axis=0)


def _accepts_words(name: str, draft: _Draft, cells: _Cells, context: Context, *, required: bool) -> bool:
    """Whether the column keeps the draft's type, given the cells that are not of that type."""
    understood = _understood(draft)
    odd = cells.real & ~understood
    if not odd.any():
        return True
    kind = draft.form.kind
    position, word = cells.first(odd)
    words, good, bad = cells.distinct.filter(odd), cells.counts[understood].sum(), cells.counts[odd].sum()
    is_measured = understood.sum() > _FEW_VALUES
    if not required:
        if is_measured and len(words) <= 3 and not pc.any(pc.match_substring_regex(words, r"\d")).as_py():
            context.notes.append(
                f"{context.place(name, position)}: took {listed(words.to_pylist())} as missing among "
                f"{kind}s ({counted(bad, 'cell')}); --text keeps the column as text."
            )
            draft.form = draft.form._replace(blanks=tuple(words.to_pylist()))
            return True
        are_levels = not is_measured and cells.counts[odd].min() >= 3
        are_rare = good >= 4 and bad <= (good if is_measured and len(words) <= 3 else max(1, 0.05 * good))
        if are_levels or not are_rare or len(words) > _FEW_VALUES:
            if good > bad:
                context.notes.append(f"Read {quoted(name)} as text: it mixes {kind}s with {quoted(word)}.")
            return False
    if context.file:
        as_gap, as_text = f"Pass --missing {quoted(word)}", f"pass --text {quoted(name)}"
    else:
        as_gap, as_text = "Replace it with NaN", "give it pandas' category dtype"
    otherwise = "correct it" if required else f"{as_text} if the column holds categories"
    raise InputError(
        f"{context.place(name, position)}: {quoted(word)} is not a {kind}, unlike the rest of the column. "
        f"{as_gap} if it means no value, or {otherwise}."
    )


def _settle(
    name: str, draft: _Draft, style: str, context: Context, has_commas: bool
) -> tuple[pd.Series, str]:
    kind, cells = draft.form.kind, draft.cells
    if cells is None:
        return draft.values[0], style
    if kind not in _STYLES:
        series = cells.spread(draft.values[0])
        return series.astype("boolean" if series.hasnans else bool) if kind == "boolean" else series, style
    first, second = draft.values
    ambiguous = pd.notna(first) & pd.notna(second) & (first != second)
    is_mixed = (pd.isna(first) & pd.notna(second)).any() and (pd.notna(first) & pd.isna(second)).any()
    if ambiguous.any() and (not style or (is_mixed and kind not in context.styles)):
        position, text = cells.first(ambiguous)
        has_commas = has_commas or pc.any(pc.match_substring(cells.distinct, ",")).as_py()
        # If every value has three digits after its point, they are decimals sooner than thousands.
        is_point = context.favours_point or ambiguous[cells.real].all()
        if kind != "number" or is_mixed or has_commas or not is_point:
            remedy = f"Pass {_OPTIONS[kind]} to say." if context.file else f"Convert it to {kind}s first."
            raise InputError(
                f"{context.place(name, position)}: {quoted(text)} can be read in two ways, and the rest "
                f"of the column does not settle which. {remedy}"
            )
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
