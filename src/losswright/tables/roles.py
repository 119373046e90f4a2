"""The columns that have a role of their own: the target, the source, the group and the time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.phrases import counted, listed, quoted
from losswright.reading.context import Context
from losswright.reading.frames import find_column, fold
from losswright.reading.limits import check_size
from losswright.reading.series import TEXT_KINDS, as_numbers, as_series, kind_of, type_series
from losswright.tables import spellings


def find_roles(
    frame: pd.DataFrame | None, given: Mapping[str, Any], targets: Sequence[str] = ()
) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """The values of each role that is `given`, and the name of its column where the table has one."""
    roles = {
        role: role_values(frame, value, role)
        for role, value in given.items()
        if value is not None and not (role in ("group", "time") and is_turned_off(value, frame))
    }
    if "target" not in roles:
        raise InputError("Name the column to predict with --target.")
    total = len(roles["target"] if frame is None else frame)
    check_size("The table", total, 1)
    for role, values in roles.items():
        if len(values) != total:
            raise InputError(f"The {role} has {counted(len(values), 'value')} for {counted(total, 'row')}.")
    named = {role: str(roles[role].name) for role in roles if is_name(given[role])}
    if frame is not None:
        named |= {
            role: name for role in roles.keys() - named for name in _copies_of(roles[role], role, frame)[:1]
        }
    if twice := [
        role for role in named if role != "target" and named[role] in (named.get("target"), *targets)
    ]:
        raise InputError(f"--{twice[0]} and --target both name {quoted(named[twice[0]])}.")
    return roles, named


def is_turned_off(value: Any, frame: pd.DataFrame | None) -> bool:
    """Whether a group or a time is the word "none", and no column has that very name."""
    return isinstance(value, str) and fold(value) == "none" and (frame is None or value not in frame)


def is_name(value: Any) -> bool:
    return isinstance(value, str | int)


def role_values(frame: pd.DataFrame | None, value: Any, role: str) -> pd.Series:
    if not is_name(value):
        return as_series(value, role)
    if frame is None:
        raise InputError(f"There is no table to find {quoted(value)} in. Pass the {role} as one value a row.")
    return as_series(frame[find_column(frame, value, f"--{role}")], role)


def encode_sources(values: pd.Series, notes: list[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    codes, names = _codes(values, notes)
    if (gaps := codes < 0).any():
        notes.append(f"Counted {counted(gaps.sum(), 'row')} with no source as the source '(missing)'.")
        codes[gaps], names = len(names), [*names, "(missing)"]
    if len(names) < 2:
        raise InputError(
            f"--source {quoted(values.name)} has one value only, so there are no sources to weigh."
        )
    return codes, tuple(names)


def trusted_sources(names: Sequence[str], trusted: Any) -> tuple[bool, ...]:
    """Which of the sources the user vouched for."""
    given = [spellings.spell(name) for name in ([trusted] if np.isscalar(trusted) else trusted)]
    wanted = [part.strip() for name in given for part in ([name] if name in names else name.split(","))]
    for name in wanted:
        if not names:
            raise InputError("--trusted needs --source, the column that says where each label came from.")
        if name not in names:
            shown = ", ".join(names[:10]) + ", ..." * (len(names) > 10)
            raise InputError(f"--trusted names {name!r}, which is no source. The sources are {shown}.")
    return tuple(name in wanted for name in names)


def encode_groups(values: pd.Series, notes: list[str]) -> np.ndarray:
    codes, names = _codes(values, notes)
    if (gaps := codes < 0).any():
        notes.append(f"Made a group of each row that has none ({gaps.sum():,}).")
        codes[gaps] = len(names) + np.arange(gaps.sum())
    if codes.max() == 0:
        raise InputError(f"--group {quoted(values.name)} has one value only, so no group can be held out.")
    return codes


def encode_times(values: pd.Series) -> np.ndarray:
    name = str(values.name)
    values = values.astype(object).infer_objects() if kind_of(values) == "verbatim" else values
    typed, forms = type_series({name: values}, {}, Context())
    if forms[name].kind in TEXT_KINDS:
        # Periods such as 2024-Q1 or 2024W07 sort as text if the year leads and the width is fixed.
        text = typed[name]
        if not text.dropna().str.fullmatch(r"\d{4}\D{0,2}\d+|\d+").all() or text.str.len().nunique() > 1:
            raise InputError(
                f"--time {quoted(name)} must hold dates or numbers, not {listed(text.dropna()[:1])}."
            )
        typed[name] = text.rank(method="dense")
    times = as_numbers(typed[name])
    if gaps := int((~np.isfinite(times)).sum()):
        raise InputError(
            f"--time {quoted(name)} has no value in {counted(gaps, 'row')}. Fill or remove them."
        )
    if times.min() == times.max():
        raise InputError(f"--time {quoted(name)} has one value only, so there are no later rows to test on.")
    return times


def _copies_of(values: pd.Series, role: str, frame: pd.DataFrame) -> list[str]:
    """Columns that these values were taken from. Left among the features, they would leak."""
    by_values = role in ("source", "group")
    names = [name for name in frame.columns if by_values or name == values.name]
    first = values.iloc[:50].to_numpy(object)
    head = frame[names].iloc[:50].to_numpy(object)
    likely = [
        name for name, own in zip(names, head.T, strict=True) if pd.Series(own).equals(pd.Series(first))
    ]
    return [name for name in likely if frame[name].astype(object).equals(values.astype(object))]


def _codes(values: pd.Series, notes: list[str]) -> tuple[np.ndarray, list[str]]:
    """Each row's index into the sorted names, or -1. Stray spellings join the usual one."""
    codes, written = spellings.factorize(values)
    merged = spellings.strays(spellings.tally(codes, written)) if kind_of(values) == "text" else {}
    if merged:
        notes.append(spellings.merging_note(values.name, merged))
    names = sorted(set(written) - set(merged), key=float if kind_of(values) == "number" else None)
    index = {name: position for position, name in enumerate(names)}
    return np.array([*(index[merged.get(text, text)] for text in written), -1])[codes], names
