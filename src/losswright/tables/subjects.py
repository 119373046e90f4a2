"""Which column names repeated subjects, such as patients, and is no ordinary category such as a town."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from losswright.reading.limits import MAX_LEVELS
from losswright.reading.series import TEXT_KINDS, as_numbers
from losswright.tables import spellings
from losswright.tables.resemblance import Rows, intraclass_correlation, neighbour_agreement, sums_by_code
from losswright.tables.scaler import Scaler

_SUBJECT_NAME = re.compile(
    r"\b(patient|subject|subj|participant|respondent|person|individual|customer|client|user|student|employee"
    r"|speaker|donor|animal|molecule|compound) ?(id|uuid|no|nr|num|number|code|key|name)?$"
)
_CATEGORY_NAME = re.compile(
    r"\b(town|city|region|state|country|county|district|zip|postcode|postal|store|shop|branch|department"
    r"|type|category|class|brand|hour|day|weekday|week|month|quarter|year|age|count) ?(id|no|code|name)?$"
)
_ID_NAME = re.compile(r"\b(id|uuid|guid|item)$|^id\b")
_MOST_CANDIDATES = 8
_SAMPLED_SUBJECTS, _SAMPLED_ROWS = 30, 12
_CONSTANT = 0.98


@dataclass(frozen=True, eq=False)
class Subject:
    """A column whose values repeat, and the evidence that they name subjects."""

    name: str
    codes: np.ndarray  # each row's subject; a row that names none is a subject of its own
    count: int
    label_share: float  # how much of the target's variance the rows of a subject have in common
    is_named: bool  # its name says so
    is_id: bool  # its name ends in "id" or the like
    has_codes: bool  # its values are such as P017 or 17, and neither words nor amounts
    is_sparse: bool  # they are numbers with large gaps between them, as measurements are
    is_text: bool
    is_feature: bool

    @property
    def has_one_label(self) -> bool:
        return self.label_share >= _CONSTANT


def find_subject(columns: Mapping[str, pd.Series], rows: Rows) -> Subject | None:
    """The best of the typed `columns` to group the rows by, if any names subjects."""
    candidates = [_candidate(name, columns[name], rows) for name in sorted(columns)]
    ranked = sorted(filter(None, candidates), key=_rank)
    found = [each for each in ranked[-_MOST_CANDIDATES:] if _names_subjects(each, rows)]
    if not found:
        return None
    best = found[-1]
    # Of a patient and that patient's visits, only the coarser column keeps every related row together.
    coarser = [each for each in found if _contains(each, best) and each.is_named >= best.is_named]
    return coarser[-1] if coarser else best


def _rank(column: Subject) -> tuple[float, ...]:
    """The plainest signs first. A number may be only an attribute of the subject, such as a height."""
    are_codes = column.has_codes and not column.is_sparse
    return (
        column.is_named,
        column.is_id,
        are_codes,
        round(column.label_share, 1),
        column.is_text,
        column.count,
    )


def _contains(outer: Subject, inner: Subject) -> bool:
    is_nested = len(np.unique(inner.codes * len(inner.codes) + outer.codes)) == inner.codes.max() + 1
    return is_nested and outer.has_codes and not outer.is_sparse and 1.5 * outer.count <= inner.count


def _candidate(name: str, values: pd.Series, rows: Rows) -> Subject | None:
    """The cheap evidence on a column, or None if that already rules it out."""
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    is_named, is_id = bool(_SUBJECT_NAME.search(words)), bool(_ID_NAME.search(words))
    kind = rows.encoder.layout.forms[name].kind
    is_feature, is_text = name in rows.columns, kind in TEXT_KINDS
    if is_feature and _CATEGORY_NAME.search(words):
        return None
    if not (is_text or (kind == "number" and _could_be_codes(as_numbers(values), rows))):
        return None
    if values.nunique() > 0.975 * len(values):
        return None
    codes, levels = _sorted_codes(values, is_text)
    sizes = np.bincount(codes + 1)[1:]
    repeated = np.flatnonzero(np.append(sizes, 0)[codes] > 1)
    fewest, least_share = (3, 0.05) if is_named else (5, 0.2 if is_id else 0.5)
    if (sizes > 1).sum() < fewest or len(repeated) < least_share * len(codes) or sizes.max() > len(codes) / 2:
        return None

    share = 0.0
    if rows.y is not None:
        share = intraclass_correlation(rows.outcomes[repeated], codes[repeated])
        if rows.is_classification and share >= _CONSTANT and len(levels) <= rows.y.max() + 1:
            return None  # the classes under other names
    has_codes, is_sparse = True, False
    if is_text:
        has_codes = bool(pd.Series(levels[:1000]).str.contains(r"\d").mean() > 0.8)
    elif not (is_named or is_id):
        is_sparse = len(levels) < 0.8 * (levels[-1] - levels[0] + 1)
        has_codes = rows.y is None or not _follows_order(rows.outcomes[codes >= 0], codes[codes >= 0])
        if is_sparse and (np.median(levels) < 100 or share < (0.2 if has_codes else _CONSTANT)):
            return None  # a measurement
    codes = np.where(codes < 0, len(levels) + np.cumsum(codes < 0) - 1, codes)
    return Subject(
        name, codes, len(levels), share, is_named, is_id, has_codes, is_sparse, is_text, is_feature
    )


def _could_be_codes(numbers: np.ndarray, rows: Rows) -> bool:
    sample = numbers[rows.shuffled[:500]]
    return not (
        (sample < 0).mean() > 0.2 or (sample > np.floor(sample)).any() or (np.abs(numbers) > 2.0**64).any()
    )


def _sorted_codes(values: pd.Series, is_text: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each row's index into the sorted distinct values, or -1, and those values."""
    if not is_text:
        codes, numbers = pd.factorize(values, sort=True)
        return codes, np.asarray(numbers, dtype=np.float64)
    codes, written = spellings.factorize(values)
    levels, position = np.unique(np.array(written, dtype=object), return_inverse=True)
    return np.append(position, -1)[codes], levels


def _follows_order(outcomes: np.ndarray, codes: np.ndarray) -> bool:
    """Whether neighbouring numbers have similar labels, as they do for an amount and not for a code."""
    means = sums_by_code(outcomes - outcomes.mean(0), codes) / np.bincount(codes)[:, None]
    means -= means.mean(0)
    return bool(np.square(np.diff(means, axis=0)).sum() < 1.4 * np.square(means).sum())


def _names_subjects(column: Subject, rows: Rows) -> bool:
    is_category = column.is_feature and column.count <= MAX_LEVELS
    if column.is_named and (column.has_codes or column.count > 20):
        return True
    if not column.is_feature and (column.is_id or _shares_labels(column, rows)):
        return True
    if column.is_sparse and len(pd.unique(rows.hashes)) <= 1.1 * (column.codes.max() + 1):
        return False  # a measurement in rows that were copied whole
    # With few values, a count or a category may well decide the label.
    if column.has_codes and column.has_one_label and column.count >= 12 and rows.y is not None:
        return not is_category or column.count >= 2 * len(np.unique(rows.y)) or _likeness(column, rows) >= 0.3
    likeness = _likeness(column, rows)
    evidence = likeness + column.label_share
    if column.count < 12:
        # A few categories are told apart easily, and often do say much about the target.
        is_plain = likeness >= (0.3 if column.has_one_label else 0.7)
        return is_plain and evidence >= (0.95 if column.has_codes or column.is_named else 1.6)
    if column.has_codes and len(column.codes) < 4 * column.count and _shares_labels(column, rows):
        return likeness >= 0.15  # an ordinary category has more than two or three rows
    # Words, and numbers whose order matters, are more often categories, so they need more evidence.
    is_likely = column.has_codes or column.is_named or not column.is_feature
    return likeness >= 0.3 and evidence >= (0.95 if is_likely else 1.3 if column.has_one_label else 1.6)


def _shares_labels(column: Subject, rows: Rows) -> bool:
    return rows.y is not None and intraclass_correlation(rows.outcomes, column.codes, significant=True) >= 0.2


def _likeness(column: Subject, rows: Rows) -> float:
    """How well the other features tell which subject a row is of."""
    sizes = np.bincount(column.codes)
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(sizes > 1))[:_SAMPLED_SUBJECTS]
    sample = rows.shuffled[np.isin(column.codes[rows.shuffled], chosen)]
    # Copies of a row share every value, so they count only where each subject is one row, copied.
    distinct = sample[~pd.Series(rows.feature_hashes[sample]).duplicated().to_numpy()]
    sample = distinct if len(distinct) > 1.2 * len(chosen) else sample
    sample = pd.Series(sample).groupby(column.codes[sample]).head(_SAMPLED_ROWS).to_numpy()
    codes, features = column.codes[sample], rows.features[sample]
    points = Scaler.fit(features).transform(features).astype(np.float64)
    is_used = np.ones(points.shape[1], dtype=bool)
    is_used[rows.encoder.spans.get(column.name, slice(0))] = False
    # A town has its fixed attributes too, such as its population. Only measurements set subjects apart.
    by_code = np.argsort(codes, kind="stable")
    varies = np.diff(points[by_code], axis=0)[np.diff(codes[by_code]) == 0].any(0) & is_used
    if column.is_feature and len(column.codes) >= 10 * column.count and varies.any():
        is_used = varies
    # A category that changes within a subject, such as the rater of an item, can drown the measurements.
    is_number = np.repeat(
        [not each.levels for each in rows.encoder.columns], [each.width for each in rows.encoder.columns]
    )
    choices = [inputs for inputs in (is_used, is_used & is_number) if inputs.any()]
    return max((neighbour_agreement(points[:, inputs], codes) for inputs in choices), default=0.0)
