"""Models that are no networks, on the same rows: does a network earn its keep at all?"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from threadpoolctl import threadpool_limits
from torch import Tensor

from losswright.errors import InputError
from losswright.metrics import total_correlation
from losswright.networks import Identity, Network
from losswright.recipes import State
from losswright.running.jobs import Outcome
from losswright.tables.dataset import Dataset
from losswright.tables.scaler import Scaler
from losswright.tables.targets import Views
from losswright.torch_modes import one_thread
from losswright.training.linear_models import columns_and_ngrams, text_scores, tuned_linear
from losswright.training.splitter import Split
from losswright.training.trials import Trial, tested

_MOST_INPUTS_TIMES_TREES = 20_000
_RIDGES = (1e-4, 1e-2, 0.1, 1.0, 10.0)


class Reference:
    """Like a network, it learns from a split's training rows and is calibrated on its hold-out."""

    name: str

    def seconds(self, dataset: Dataset) -> float:
        """A rough guess for one split."""
        return 0.001

    def network(self, dataset: Dataset) -> Network:
        """What a model file holds in place of a network, for a reference that can be saved."""
        raise NotImplementedError

    def fit(
        self, dataset: Dataset, split: Split, asked: np.ndarray, seed: int
    ) -> tuple[Tensor, dict[str, Any]]:
        """Predictions for the ``asked`` features as a stack of one, and ``state`` and other fields of ``Fitted``."""
        raise NotImplementedError

    def fit_trials(
        self, dataset: Dataset, trials: Sequence[Trial], seed: int, deadline: float = 0
    ) -> Outcome:
        """scikit-learn cannot be stopped midway, so a reference that has begun outlasts the ``deadline``."""
        tests, most = [trial.split.test for trial in trials], max(len(trial.split.test) for trial in trials)
        predictions, kept = [], []
        for trial, test in zip(trials, tests, strict=True):
            more = [dataset.test.features] if dataset.test and trial.keep else []
            asked = np.concatenate([dataset.features[np.resize(test, most)], *more])
            found, fields = self.fit(dataset, trial.split, asked, seed)
            predictions.append(found[..., :most])
            kept.append(fields | {"on_test_set": found[0, ..., most:].clone()})
        state = {name: torch.stack([own["state"][name] for own in kept]) for name in kept[0]["state"]}
        results = tested(dataset, torch.cat(predictions), state, tests)
        return Outcome([result | own for result, own in zip(results, kept, strict=True)])


class Dummy(Reference):
    name = "dummy"

    def fit(
        self, dataset: Dataset, split: Split, asked: np.ndarray, seed: int
    ) -> tuple[Tensor, dict[str, Any]]:
        target, weights = dataset.target, dataset.weights_of(split.train)
        y = target.clipped(dataset.y, split.train)[split.train]
        return target.constant(y, weights).expand(1, -1, len(asked)), {"state": target.start(y, weights)}


class _FromScikitLearn(Reference):
    """It regresses on a target that has distances, and classifies any other."""

    def estimator(self, classify: bool, train: tuple, holdout: tuple, seed: int) -> Any:
        """A fitted estimator, given the inputs, the labels and the weights of both parts."""
        raise NotImplementedError

    def with_text(
        self, columns: Sequence, texts: Sequence, y: np.ndarray, weights: Any, classify: bool
    ) -> list:
        """Each part's inputs, from its other columns and its TF-IDF. The first part is the one to learn from."""
        raise NotImplementedError

    def fit(
        self, dataset: Dataset, split: Split, asked: np.ndarray, seed: int
    ) -> tuple[Tensor, dict[str, Any]]:
        """One model for each target, on the rows that have its label."""
        found = []
        for target, rows, y in dataset.target.each(dataset.target.clipped(dataset.y, split.train)):
            train, holdout = (part[np.isin(part, rows)] for part in split[:2])
            labels = np.zeros(len(dataset.y), y.dtype)
            labels[rows] = y
            own = replace(dataset, target=target, y=labels), Split(train, holdout, split.test), asked, seed
            can_learn = np.ptp(labels[train]) > 0 and len(holdout) > 0
            predictions, fields = self._fit_one(*own) if can_learn else Dummy().fit(*own)
            found.append((predictions.double(), fields["state"]))
        parts, states = zip(*found, strict=True)
        return torch.cat(parts, 1), {"state": dataset.target.joined(states)}

    def _fit_one(
        self, dataset: Dataset, split: Split, asked: np.ndarray, seed: int
    ) -> tuple[Tensor, dict[str, Any]]:
        import sklearn.ensemble  # noqa: F401  (threads are limited only in the libraries that are already loaded)

        (train, holdout, _), target = split, dataset.target
        y, classify = dataset.y, not target.has_distances
        features, asked = (x.reshape(len(x), -1) for x in (dataset.features, asked))
        scaler = dataset.inputs.scaler(features, train) or Scaler.fit(features[train])
        # scikit-learn would round large targets to float32.
        offset = 0 if classify else target.amounts(y[train]).mean()
        known = holdout[np.isin(y[holdout], y[train])] if classify else holdout
        labels = [(target.amounts(y[rows]) - offset, dataset.weights_of(rows)) for rows in (train, known)]
        parts = features[train], features[known], np.concatenate([features[holdout], asked])
        columns, texts = zip(*(columns_and_ngrams(scaler, part) for part in parts), strict=True)
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="sklearn")
            *seen, inputs = (
                self.with_text(columns, texts, *labels[0], classify) if scaler.vocabularies else columns
            )
            fitting, stopping = ((own, *rest) for own, rest in zip(seen, labels, strict=True))
            model = self.estimator(classify, fitting, stopping, seed)
            if classify:
                scores = np.zeros((target.outputs, inputs.shape[0]))
                scores[model.classes_] = model.predict_proba(inputs).T
                scores = np.log(scores + 1e-9)
            else:
                scores = target.scores_from_amounts(model.predict(inputs).astype(np.float64) + offset)
        on_holdout, on_asked = torch.from_numpy(scores)[None].split([len(holdout), len(asked)], dim=2)
        state, own = _stack_of_one(target.start(y[train], fitting[2])), dataset.weights_of(holdout)
        weights = torch.ones(1, len(holdout)) if own is None else torch.from_numpy(own)[None]
        state |= target.calibrate(on_holdout, torch.from_numpy(y[holdout])[None], weights, state)
        return target.predict(on_asked, state), {"state": {name: tensor[0] for name, tensor in state.items()}}


class BoostedTrees(_FromScikitLearn):
    name = "boosted-trees"

    def seconds(self, dataset: Dataset) -> float:
        return (0.05 + 2e-7 * dataset.features.size) * self._trees_a_round(dataset)

    def fit(
        self, dataset: Dataset, split: Split, asked: np.ndarray, seed: int
    ) -> tuple[Tensor, dict[str, Any]]:
        ngrams = sum(column.width for column, _ in dataset.inputs.blocks if column.holds == "ngrams")
        if (dataset.features[0].size - ngrams) * self._trees_a_round(dataset) > _MOST_INPUTS_TIMES_TREES:
            raise InputError(
                "With this many inputs and classes, trees would take far longer than all the networks."
            )
        return super().fit(dataset, split, asked, seed)

    def estimator(self, classify: bool, train: tuple, holdout: tuple, seed: int) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        kind = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
        leaf = min(20, max(2, len(train[0]) // 10))
        model = kind(max_iter=300, min_samples_leaf=leaf, early_stopping=True, random_state=seed)
        return model.fit(*train, X_val=holdout[0], y_val=holdout[1], sample_weight_val=holdout[2])

    def with_text(
        self, columns: Sequence, texts: Sequence, y: np.ndarray, weights: Any, classify: bool
    ) -> list:
        return list(map(np.hstack, zip(columns, text_scores(texts, y, weights, classify), strict=True)))

    @staticmethod
    def _trees_a_round(dataset: Dataset) -> int:
        targets = [part.target for part in dataset.target.each(dataset.y[:0])]
        return sum(1 if each.has_distances or each.outputs == 2 else each.outputs for each in targets)


class Linear(_FromScikitLearn):
    name = "linear"

    def seconds(self, dataset: Dataset) -> float:
        return BoostedTrees().seconds(dataset) / 20

    def estimator(self, classify: bool, train: tuple, holdout: tuple, seed: int) -> Any:
        return tuned_linear(classify, train, holdout)

    def with_text(
        self, columns: Sequence, texts: Sequence, y: np.ndarray, weights: Any, classify: bool
    ) -> list:
        return [sparse.hstack(part, format="csr") for part in zip(columns, texts, strict=True)]


class LinearCCA(Reference):
    """With the ridge that the hold-out picks."""

    name = "linear-cca"

    def network(self, dataset: Dataset) -> Network:
        return Identity(dataset.features.shape[1])

    def fit(
        self, dataset: Dataset, split: Split, asked: np.ndarray, seed: int
    ) -> tuple[Tensor, dict[str, Any]]:
        (train, holdout, _), target = split, dataset.target
        assert isinstance(target, Views)
        scaler = Scaler.fit(dataset.features[train])
        scaled, asked_scaled = (
            torch.from_numpy(scaler.transform(x)).double() for x in (dataset.features, asked)
        )

        def embedded(rows: Tensor, aligned_by: np.ndarray, ridge: float) -> tuple[Tensor, State]:
            state = target.aligned(scaled[aligned_by].split(target.widths, 1), ridge)
            return target.predict(rows.T[None], _stack_of_one(state)), state

        with one_thread():
            ridge = max(
                _RIDGES, key=lambda r: total_correlation(*embedded(scaled[holdout], train, r)[0][0].mT)
            )
            predictions, state = embedded(asked_scaled, target.calibration_rows(train, holdout), ridge)
        return predictions, {"state": state, "setting": {"ridge": ridge}, "scaler": scaler.to_dict()}


def _stack_of_one(state: State) -> State:
    return {name: tensor[None] for name, tensor in state.items()}
