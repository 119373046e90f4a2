"""Several targets of one task in one model, each of which may lack a label in any row."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from losswright.errors import InputError
from losswright.metrics import Labels, Metric, Prediction, Scored
from losswright.phrases import counted, quoted
from losswright.tables.targets.base import Example, Head, Part, State, Target
from losswright.tables.targets.blocks import Block, blocks_of

COLUMNS = (
    "target.columns"  # in a block's state: (targets, width), which of the network's outputs are each target's
)
_MOST_NOTES, _MOST_PLOTS = 5, 8


@dataclass(frozen=True)
class Several(Target):
    """``y`` is ``(rows, targets)``, with NaN for a gap, and ``Labels`` are ``(members, targets, rows)``.

    Each of the ``parts`` does its own work, on the rows that have its label. Their predictions lie side by side,
    and a score is the mean of theirs.
    """

    parts: tuple[Target, ...] = ()

    @property
    def task(self) -> str:  # type: ignore[override]
        return self.parts[0].task

    @property
    def has_distances(self) -> bool:  # type: ignore[override]
        return self.parts[0].has_distances

    @property
    def metric_names(self) -> tuple[str, ...]:  # type: ignore[override]
        """Numbers may differ in their units, so by default each is scored against its own variance."""
        names = self.parts[0].metric_names
        return names if self.parts[0].labels else ("r2", *names)

    @cached_property
    def metrics(self) -> list[Metric]:
        return [replace(own, score=partial(self._mean_score, own)) for own in self.parts[0].metrics]

    @cached_property
    def blocks(self) -> list[Block]:
        return blocks_of(self.parts)

    @property
    def example(self) -> Example:  # type: ignore[override]
        own = self.parts[0].example
        labels = [
            re.sub("256,?", f"256, {block.size}", own.labels.format(outputs=block.kind.outputs))
            for block in self.blocks
        ]
        joined = labels[0] if len(labels) == 1 else f"torch.cat([{', '.join(labels)}], 1)"
        return own._replace(
            meaning=f"{own.meaning}, a column for each target and NaN for a gap",
            labels=joined + ".float()" * bool(self.parts[0].labels),
        )

    def with_metric(self, name: str | None) -> Self:
        chosen = super().with_metric(name)
        return replace(chosen, parts=tuple(part.with_metric(chosen.metric.name) for part in self.parts))

    def each(self, y: np.ndarray) -> list[Part]:
        known = [np.flatnonzero(~np.isnan(column)) for column in y.T]
        return [
            Part(part, rows, column[rows].astype(np.int64) if part.labels else column[rows])
            for part, rows, column in zip(self.parts, known, y.T, strict=True)
        ]

    def split(self, prediction: Prediction) -> Iterator[Prediction]:
        """Each target's own prediction."""
        predictions, labels, spread, interval = prediction
        for n, own in enumerate(predictions.split([part.outputs for part in self.parts], 1)):
            yield Prediction(
                own,
                Labels(labels.classes[:, n], labels.values[:, n]),
                None if spread is None else spread[n],
                None if interval is None else interval[:, n],
            )

    def joined(self, states: Sequence[State]) -> State:
        stacked = (block.stacked(states[block.targets]) for block in self.blocks)
        return {name: tensor for state in stacked for name, tensor in state.items()}

    # Labels

    def encode(self, labels: Any) -> np.ndarray:
        return self._columns(labels, lambda part, own: part.encode(own))

    def decode(self, y: Any) -> np.ndarray:
        labels = np.full(np.shape(y), None)
        for n, (part, rows, own) in enumerate(self.each(np.asarray(y, dtype=np.float64))):
            labels[rows, n] = part.decode(own)
        return labels

    def label_table(self, y: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(self.decode(y), columns=[f"label_{part.name}" for part in self.parts])

    def as_labels(self, y: Tensor) -> Labels:
        y = y.mT
        values = [block.kind.as_labels(block.typed(y[:, block.targets])).values for block in self.blocks]
        return Labels(y, torch.cat(values, 1).to(y.dtype))

    def test_labels(self, labels: Any) -> Labels:
        classes = self._columns(labels, lambda part, own: part.test_labels(own).classes[0].numpy())
        values = self._columns(labels, lambda part, own: part.test_labels(own).values[0].numpy())
        return Labels(torch.from_numpy(classes.T)[None], torch.from_numpy(values.T).nan_to_num(0)[None])

    def review(self, y: np.ndarray, weights: np.ndarray | None = None) -> list[str]:
        notes = [
            note if quoted(part.name) in note else f"In {quoted(part.name)}: {note}"
            for part, rows, own in self.each(y)
            for note in part.review(own, _of_rows(weights, rows))
        ]
        more = len(notes) - _MOST_NOTES
        return notes[:_MOST_NOTES] + [f"The other targets have {counted(more, 'such note')}."] * (more > 0)

    def corrupted(self, y: np.ndarray, others: np.ndarray, random: np.random.Generator) -> np.ndarray:
        wrong = y.copy()
        for n, ((part, rows, own), usual) in enumerate(zip(self.each(y), self.each(others), strict=True)):
            wrong[rows, n] = part.corrupted(own, usual.y, random)
        return wrong

    # Training

    @property
    def outputs(self) -> int:
        return self.blocks[-1].outputs.stop

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Each row goes by the rarest of its targets' strata, since chance would spread that one worst."""
        strata, rarest, taken = np.zeros(len(y), np.int64), np.full(len(y), len(y) + 1), 0
        for part, rows, own in self.each(y):
            counts = np.bincount(codes := part.strata(own))
            is_rarer = counts[codes] < rarest[rows]
            strata[rows[is_rarer]], rarest[rows[is_rarer]] = taken + codes[is_rarer], counts[codes[is_rarer]]
            taken += len(counts)
        return np.unique(strata, return_inverse=True)[1]

    def clipped(self, y: np.ndarray, train: np.ndarray) -> np.ndarray:
        clipped, is_train = y.copy(), np.bincount(train, minlength=len(y)) > 0
        for n, (part, rows, own) in enumerate(self.each(y)):
            if not is_train[rows].any():
                raise InputError(
                    f"A split has no label of {quoted(part.name)} to train on: its {counted(len(rows), 'label')} "
                    "are too few, too late or in too few groups. Leave that target out, with --drop."
                )
            clipped[rows, n] = part.clipped(own, np.flatnonzero(is_train[rows]))
        return clipped

    def start(self, y: np.ndarray, weights: np.ndarray | None = None) -> State:
        return self.joined([part.start(own, _of_rows(weights, rows)) for part, rows, own in self.each(y)])

    def for_training(self, y: np.ndarray, state: State) -> np.ndarray:
        labels, parts = np.full(y.shape, np.nan, np.float32), self.each(y)
        for block in self.blocks:
            stacked = block.own(state)
            for n, (part, rows, own) in enumerate(parts[block.targets]):
                own_state = {name: tensor[n] for name, tensor in stacked.items()}
                labels[rows, block.targets.start + n] = part.for_training(own, own_state)
        return labels

    def merit(self, scored: Scored, score: Tensor, state: State) -> Tensor:
        if self.metric.name != "r2" or self.parts[0].labels:
            return super().merit(scored, score, state)
        # The variance of a few held-out labels may be nearly 0, and would let one target choose for all.
        (block,) = self.blocks
        own = self._scored(block, scored)
        errors = (own.truth.values - own.predicted.values) / block.kind.spread_unit(block.state(state))[
            :, None
        ]  # type: ignore[index]
        total, weight = (
            block.unfolded(part.sum(1)).sum(1) for part in (errors**2 * own.weights, own.weights)
        )
        return -total / weight

    def tie_break(self, scored: Scored) -> Tensor:
        errors = self._by_target(lambda block: block.kind.tie_break(self._scored(block, scored)))
        return errors.nanmean(1) + super().tie_break(scored)

    # Predicting

    def scores(self, head: Head, outputs: Tensor, state: State) -> Tensor:
        def scores(block: Block) -> Tensor:
            return block.kind.scores(head, _outputs(block, outputs, state), block.state(state))

        return self._side_by_side(scores)

    def calibrate(self, scores: Tensor, y: Tensor, weights: Tensor, state: State, rounds: int = 16) -> State:
        found = {}
        for block in self.blocks:
            labels, before = block.labels(y.mT), block.state(state)
            own = _known_weights(block, labels, weights)
            after = block.kind.calibrate(block.predictions(scores), block.typed(labels), own, before, rounds)
            # A target with no label among these rows keeps what it had.
            for name, tensor in after.items():
                found[block.key(name)] = block.unfolded(tensor.where(own.any(1), before[name]))
        return found

    def predict(self, scores: Tensor, state: State) -> Tensor:
        return self._side_by_side(
            lambda block: block.kind.predict(block.predictions(scores), block.state(state))
        )

    def average(self, predictions: Tensor) -> Tensor:
        parts = zip(self.parts, predictions.split([part.outputs for part in self.parts], 1), strict=True)
        return torch.cat([part.average(own) for part, own in parts], 1)

    def spread(self, head: Head, outputs: Tensor, state: State) -> Tensor | None:
        spreads = []
        for block in self.blocks:
            folded, own = _outputs(block, outputs, state), block.state(state)
            for n in range(block.size):
                of_one = {name: tensor[n :: block.size] for name, tensor in own.items()}
                if (spread := block.kind.spread(head, folded[n :: block.size], of_one)) is None:
                    return None
                spreads.append(spread)
        return torch.stack(spreads, 1)

    def decide(self, predictions: Tensor, state: State) -> Labels:
        found = [
            map(block.unfolded, block.kind.decide(block.predictions(predictions), block.state(state)))
            for block in self.blocks
        ]
        return Labels(*(torch.cat(same, 1) for same in zip(*found, strict=True)))

    def fit_intervals(
        self,
        features: np.ndarray,
        rows: np.ndarray,
        predicted: Labels,
        y: np.ndarray,
        weights: np.ndarray,
        seed: int,
    ) -> State:
        fitted: State = {}
        for n, (part, known, own) in enumerate(self.each(y)):
            if len(known):
                labels = Labels(*(each[:, n, known] for each in predicted))
                found = part.fit_intervals(features, rows[known], labels, own, weights[known], seed)
                fitted |= {f"{n}.{name}": tensor for name, tensor in found.items()}
        return fitted

    def with_intervals(self, prediction: Prediction, features: np.ndarray, fitted: State) -> Prediction:
        """A target of which no label was held out has no interval."""
        intervals = np.full((len(features), len(self.parts), 2), np.nan)
        for n, (part, own) in enumerate(zip(self.parts, self.split(prediction), strict=True)):
            if state := {key.partition(".")[2]: fitted[key] for key in fitted if key.startswith(f"{n}.")}:
                intervals[:, n] = part.with_intervals(own, features, state).interval
        return prediction._replace(interval=intervals)

    def table(self, prediction: Prediction) -> pd.DataFrame:
        """Each target's columns, with its name after their first word."""
        tables = []
        for part, own in zip(self.parts, self.split(prediction), strict=True):
            table = part.table(own)
            names = [name.partition("_") for name in table]
            tables.append(table.set_axis([f"{what}_{part.name}{_}{rest}" for what, _, rest in names], axis=1))
        return pd.concat(tables, axis=1)

    def predicted_labels(self, prediction: Prediction) -> np.ndarray:
        parts = zip(self.parts, self.split(prediction), strict=True)
        return pd.DataFrame({n: part.predicted_labels(own) for n, (part, own) in enumerate(parts)}).to_numpy()

    def difference(self, *runs: np.ndarray) -> float:
        return self.parts[0].difference(*(run.ravel() for run in runs))

    def against_truth(self, y: np.ndarray, predicted: Labels) -> dict[str, Any]:
        return {
            "targets": [
                {"target": part.name}
                | part.against_truth(own, Labels(*(each[:, n, rows] for each in predicted)))
                for n, (part, rows, own) in enumerate(self.each(y))
                if len(rows)
            ][:_MOST_PLOTS]
        }

    def constant(self, y: np.ndarray, weights: np.ndarray | None = None) -> Tensor:
        return torch.cat([part.constant(own, _of_rows(weights, rows)) for part, rows, own in self.each(y)], 1)

    # Scores

    def own_scores(self, metric: Metric, scored: Scored) -> Tensor:
        """One of the parts' metrics, ``(members, targets)``. It is NaN where no row has the label."""
        return self._by_target(lambda block: metric.score(self._scored(block, scored)))

    def _mean_score(self, metric: Metric, scored: Scored) -> Tensor:
        return self.own_scores(metric, scored).nanmean(1)

    def _scored(self, block: Block, scored: Scored) -> Scored:
        classes, values, *predicted = map(block.labels, (*scored.truth, *scored.predicted))
        weights, predictions = (
            _known_weights(block, classes, scored.weights),
            block.predictions(scored.predictions),
        )
        classes = block.typed(classes)
        if block.kind.labels:  # one more class, never predicted, stands for those that training lacked
            classes = classes.where(classes >= 0, block.kind.outputs)
            classes, predictions = classes.clamp(max=block.kind.outputs), F.pad(predictions, (0, 0, 0, 1))
        return Scored(Labels(classes, values), Labels(*predicted), predictions, weights)

    def _by_target(self, function: Callable[[Block], Tensor]) -> Tensor:
        return torch.cat([block.unfolded(function(block)) for block in self.blocks], 1)

    def _side_by_side(self, function: Callable[[Block], Tensor]) -> Tensor:
        return torch.cat([block.unfolded(function(block)).flatten(1, 2) for block in self.blocks], 1)

    def _columns(self, labels: Any, read: Callable[[Target, pd.Series], np.ndarray]) -> np.ndarray:
        """What ``read`` makes of each target's labels, with NaN in the gaps."""
        frame = pd.DataFrame(labels)
        found = np.full(frame.shape, np.nan)
        for n, (part, (_, column)) in enumerate(zip(self.parts, frame.items(), strict=True)):
            if (known := column.notna().to_numpy()).any():
                found[known, n] = read(part, column[known].infer_objects())
        return found


def _outputs(block: Block, outputs: Tensor, state: State) -> Tensor:
    """The networks' outputs, with a member for each target of the block."""
    columns = state[block.key(COLUMNS)][0]
    return outputs.mT.index_select(1, columns.flatten()).unflatten(1, columns.shape).flatten(0, 1).mT


def _known_weights(block: Block, labels: Tensor, weights: Tensor) -> Tensor:
    return weights.repeat_interleave(block.size, 0) * ~labels.isnan()


def _of_rows(weights: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if weights is None else weights[rows] / weights[rows].mean()
