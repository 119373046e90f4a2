"""The unit of parallel work and of resuming."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from losswright.errors import InputError

Item = TypeVar("Item")


class Outcome(NamedTuple):
    """A job's results, as dicts of tensors and plain values. It has none if it failed or came too late."""

    results: Sequence[dict[str, Any]] = ()
    cut_short: bool = False
    error: str | None = None


@dataclass(frozen=True)
class Job:
    """A stack of one recipe, or some splits of a reference."""

    key: str
    name: str
    run: Callable[..., Outcome]  # takes the data that all jobs share, and deadline=
    networks: int
    seconds: float  # a rough guess
    required: bool = False  # if it fails, so does everything
    deadline: float = math.inf  # stopped then, as time.time(), and of no use
    allowance: float = math.inf  # stopped after so many seconds, and used as it is

    def attempt(self, data: object) -> Outcome:
        if time.time() > self.deadline:
            return Outcome()
        try:
            outcome = self.run(data, deadline=min(self.deadline, time.time() + self.allowance))
        except Exception as error:
            reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            if self.required:
                raise InputError(f"{self.name} could not be trained. {reason}") from error
            return Outcome(error=reason)
        return Outcome() if outcome.cut_short and self.deadline < math.inf else outcome


def even_parts(items: Sequence[Item], most: int) -> list[tuple[int, Sequence[Item]]]:
    """The fewest parts of at most that many items, each with its start."""
    parts = math.ceil(len(items) / most)
    edges = [len(items) * part // parts for part in range(parts + 1)]
    return [(start, items[start:stop]) for start, stop in pairwise(edges)]
