"""A data set as networks train on it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from losswright.metrics import Labels
from losswright.tables.encoder import Encoder
from losswright.tables.inputs import Inputs
from losswright.tables.targets import Target


class FinalTest(NamedTuple):
    """Separate rows, which choose nothing."""

    features: np.ndarray
    y: np.ndarray  # -1 for a class that training lacked
    values: np.ndarray  # the labels as a metric's numbers
    notes: list[str]
    weights: np.ndarray | None = None
    near_copies: np.ndarray | None = None  # as a data set's, for its rows and then these


@dataclass(frozen=True, eq=False)
class Dataset:
    """The labelled rows of a table, as numbers that are not yet scaled. Every array has an entry for each row."""

    features: np.ndarray
    inputs: Inputs
    target: Target
    y: np.ndarray  # the labels that are scored against
    rows: np.ndarray  # positions in the table
    total: int  # the table's rows, with a label or not
    notes: tuple[str, ...] = ()
    weights: np.ndarray | None = None  # of the rows, in training, validation and scores
    class_weights: tuple[float, ...] = ()  # one a class, and already part of the rows' weights
    soft_targets: np.ndarray | None = None  # (rows, classes), in place of y for the recipes that take them
    items: np.ndarray | None = None  # which item each row is a label of, where the user has said
    given: np.ndarray | None = None  # the labels to train on, where ``y`` holds better ones
    consensus: np.ndarray | None = None  # of the votes on each row's item: (rows, classes), or numbers
    confidence: np.ndarray | None = None  # how much each entry of ``y`` counts in validation and scores
    verified: np.ndarray | None = None  # the rows whose label someone has checked, if those alone are scored
    sources: np.ndarray | None = None  # indices into source_names
    source_names: tuple[str, ...] = ()
    trusted: tuple[bool, ...] = ()  # one a source
    groups: np.ndarray | None = None
    time: np.ndarray | None = None
    source_column: str | None = None
    group_column: str | None = None
    time_column: str | None = None
    weight_column: str | None = None
    found: tuple[str, ...] = ()  # "group" and "time", where the user did not name them
    giveaways: tuple[str, ...] = ()  # features that each tell the target almost without error
    content: dict[str, np.ndarray] = field(default_factory=dict)  # see `Encoder.content`
    near_copies: np.ndarray | None = None  # the same code for rows that have one text or picture, or nearly
    test: FinalTest | None = None

    @property
    def encoder(self) -> Encoder | None:
        return self.inputs.encoder

    @cached_property
    def is_trusted(self) -> np.ndarray:
        """The rows that are scored: the verified ones, or else those of the trusted sources, or else all."""
        if self.verified is not None:
            return self.verified
        return np.array(self.trusted)[self.sources] if any(self.trusted) else np.ones(len(self.y), dtype=bool)

    @cached_property
    def scoring_weights(self) -> np.ndarray:
        return self.is_trusted * self.validation_weights

    @cached_property
    def validation_weights(self) -> np.ndarray:
        factors = [factor for factor in (self.weights, self.confidence) if factor is not None]
        return np.prod([np.ones(len(self.y)), *factors], axis=0)

    @property
    def given_labels(self) -> np.ndarray:
        return self.y if self.given is None else self.given

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        """Those rows' weights, with a mean of 1."""
        return None if self.weights is None else self.weights[rows] / self.weights[rows].mean()

    def truth(self, rows: np.ndarray) -> Labels:
        """Those rows' labels, as a metric reads them for a stack of one."""
        return self.target.as_labels(torch.from_numpy(self.y[rows])[None])
