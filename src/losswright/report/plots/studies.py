"""What the plots need of a study."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from losswright.errors import InputError


class HasResults(Protocol):
    @property
    def summary(self) -> Mapping[str, Any]: ...

    @property
    def details(self) -> Mapping[str, Any]: ...


class Saved(NamedTuple):
    """The least that counts as a study."""

    summary: Mapping[str, Any]
    details: Mapping[str, Any]


def parts(study: HasResults, kind: str | None = None) -> Saved:
    """The summary and the details of a study, which must be of that kind."""
    if not (hasattr(study, "summary") and hasattr(study, "details")):
        raise InputError(
            f"This plot needs a study, got {type(study).__name__}. "
            "Pass what compare or correlate returned, or Study.load(folder)."
        )
    if kind not in (None, found := study.summary["kind"]):
        raise InputError(f"This plot needs a study from {kind}, got one from {found}.")
    return Saved(study.summary, study.details)
