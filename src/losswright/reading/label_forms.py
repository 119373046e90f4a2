"""Labels that would be lost or merged if their column were typed like any other."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from losswright.phrases import quoted
from losswright.reading import numbers
from losswright.reading.context import Context
from losswright.reading.gaps import MISSING, are_gaps
from losswright.reading.layout import Form
from losswright.reading.limits import MAX_CLASSES

_FEW_CLASSES = 20
_ABBREVIATION = re.compile(r"(?!(YES|NO|TRUE|FALSE)$)[A-Z][A-Z\d_&/-]{1,4}")


def label_form(name: str, columns: Mapping[str, pa.Array], context: Context) -> Form | None:
    """The form of the target, if NA or None is one of its classes, or 01 is not 1."""
    counts = pc.value_counts(columns[name])
    if len(counts) > MAX_CLASSES:
        return None
    found = dict(zip(*(part.to_pylist() for part in counts.flatten()), strict=True))
    written = pa.array([text for text in found if text not in context.missing], pa.string())
    labels = written.filter(~are_gaps(written))
    words, gaps = labels.to_pylist(), set(written.to_pylist()) - set(labels.to_pylist())
    if not words:
        return None
    others = [column for other, column in columns.items() if other != name]
    if _are_numbers(labels).all():
        are_few = len(words) <= _FEW_CLASSES
        has_none = "None" in gaps and found["None"] >= 3 and are_few and all(map(str.isdigit, words))
        has_none = has_none and not _marks_gaps("None", others)
        has_zeros = are_few and any(re.fullmatch(r"0\d+", word) for word in words)
        if has_none:
            context.notes.append(_class_note("None", name))
        if has_none or has_zeros or numbers.differ_by_zeros(labels):
            return Form("text", blanks=tuple(sorted(gaps - {*MISSING, *["None"] * has_none})))
    elif "NA" in gaps:
        # Among abbreviations such as EU and APAC it is one more. Among other words it is how R writes a gap.
        abbreviations = sum(map(bool, map(_ABBREVIATION.fullmatch, words)))
        if context.has_nulls or (2 * abbreviations > len(words) and not _marks_gaps("NA", others)):
            context.notes.append(_class_note("NA", name))
            return Form("text", classes=("NA",))
        context.notes.append(
            f"Took 'NA' in {quoted(name)} as no label. If it is a class, pass --text {quoted(name)}."
        )
    return None


def _are_numbers(cells: pa.Array) -> np.ndarray:
    return ~np.isnan(np.fmin(*numbers.readings(cells)))


def _marks_gaps(word: str, columns: Iterable[pa.Array]) -> bool:
    """Whether the word stands among the numbers of some column, which shows that the file writes gaps so."""
    holding = (column for column in columns if pc.any(pc.equal(column, word)).as_py())
    samples = (column[:1000].unique() for column in holding)
    return any(_are_numbers(sample).mean() >= 0.5 for sample in samples)


def _class_note(word: str, name: str) -> str:
    return f"Took {quoted(word)} in {quoted(name)} as a class. If it means no label, pass --missing {word}."
