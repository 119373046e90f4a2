"""scikit-learn estimators: a few networks, each with its own hold-out, averaged."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data
from torch import nn

from losswright.errors import InputError
from losswright.estimators.diagnostics import diagnose
from losswright.estimators.duplicates import related_rows
from losswright.estimators.ensemble import Ensemble, Prediction
from losswright.estimators.fitting import Trial, fit_stack, seeds, trials_a_stack
from losswright.estimators.model import Model, predicted_labels, prediction_table
from losswright.estimators.partition import Dealer
from losswright.estimators.readout import Readout
from losswright.estimators.setup import Sample, Setup, network_inputs, trusted_sources
from losswright.metrics import find_metric
from losswright.options import SupervisedOptions, check, option
from losswright.recipes import Recipe, find_recipe
from losswright.tables import Encoder, Target, as_frame

_LEVELS_ALWAYS_ALLOWED = 40


@dataclass(kw_only=True, eq=False, repr=False)
class _Neural(BaseEstimator, SupervisedOptions):
    loss: str | Recipe = option("ce", "The name of a loss, or your own Recipe.")
    networks: int = option(5, "How many networks are averaged. Each has another hold-out.", least=1)
    backbone: Callable[[], nn.Module] | None = option(None, "Makes your own network, up to its last layer.")

    _task: ClassVar[str]

    def fit(self, X: Any, y: Any, sources: Any = None, groups: Any = None) -> Self:
        """Train. ``sources`` says who gave each label; rows of one of ``groups`` share a side of a hold-out."""
        check(self)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        encoder, columns = None, ()
        if self.backbone is None or hasattr(X, "columns"):
            frame = as_frame(validated(self, X, reset=True))
            encoder, columns = Encoder.fit(frame, select=False), tuple(frame.columns)
            if not encoder.width:
                raise InputError(f"No column is left to learn from: {encoder.dropped}.")
        features = network_inputs(X) if encoder is None else encoder.transform(frame)
        check_consistent_length(features, y, sources, groups)
        target, encoded = self._target(y)
        codes, names = _codes(sources)
        trusted = trusted_sources(names, self.trusted)
        sample = Sample(features, encoded, codes, trusted, is_table=encoder is not None)
        recipe = find_recipe(self.loss, self._task, sources is not None)

        units = related_rows(features, encoder, _codes(groups)[0]).units
        dealer, rows = Dealer.of(encoded, sample.scored, units, None), np.arange(len(encoded))
        splits = dealer.holdouts(rows, self.networks, np.random.default_rng(self.seed))
        readout = Readout(self._task, target.values, find_metric(self.metric, self._task))
        setup = Setup.of(self, readout, sample, splits, self.backbone)
        candidates = recipe.candidates(setup.options)
        trials = [Trial(split, candidates, *seeds(self.seed, n)) for n, split in enumerate(splits)]
        size = trials_a_stack(sample, setup, recipe, len(candidates))
        stacks = [trials[start : start + size] for start in range(0, len(trials), size)]
        fitted = [one for stack in stacks for one in fit_stack(sample, setup, recipe, stack)]

        self.settings_ = [{**one.setting, "epoch": one.epoch} for one in fitted]
        self.diagnostics_ = diagnose(recipe, fitted, splits, sample, names)
        ensemble = Ensemble.of(fitted, sample, setup, recipe)
        return self._adopt(Model(encoder, columns, target, ensemble, setup.options))

    def predict(self, X: Any) -> np.ndarray:
        """Labels as they were given to ``fit``, by the decoder that suits ``metric``."""
        prediction = self._predict(X)
        return predicted_labels(self.model_.target, self.model_.ensemble.readout, prediction)

    def predict_table(self, X: Any) -> pd.DataFrame:
        """What ``losswright predict`` writes: the prediction, class probabilities and the heads' spread."""
        prediction = self._predict(X)
        return prediction_table(self.model_.target, self.model_.ensemble.readout, prediction)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which ``load_model`` and ``losswright predict`` read."""
        check_is_fitted(self)
        self.model_.save(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def _target(self, y: Any) -> tuple[Target, np.ndarray]:
        raise NotImplementedError

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        if model.target.labels:
            # Sorted even where the levels have another order: scikit-learn's scorers rely on it.
            levels = model.target.decode(np.arange(len(model.target.labels)))
            self._sorted = np.argsort(levels if levels.dtype.kind != "O" else levels.astype(str))
            self.classes_ = levels[self._sorted]
        return self

    def _predict(self, X: Any) -> Prediction:
        check_is_fitted(self)
        return self.model_.predict(X if self.model_.encoder is None else validated(self, X, reset=False))


class _Classes(ClassifierMixin, _Neural):
    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, one column for each of ``classes_``."""
        return self._predict(X).forecast[0].T.numpy()[:, self._sorted]


class NeuralClassifier(_Classes):
    """Networks that predict classes. It takes arrays and DataFrames, with text columns and gaps.

    >>> X, y = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]] * 4, ["low"] * 3 + ["high"] * 3
    >>> NeuralClassifier(loss="cb1").fit(X, y * 4).predict([[0.15], [5.15]]).tolist()
    ['low', 'high']
    """

    _task = "classification"

    def _target(self, y: Any) -> tuple[Target, np.ndarray]:
        if gaps := pd.isna(np.asarray(y, dtype=object)).sum():
            raise InputError(
                f"Input y contains NaN or another missing label, {gaps} times. Leave those rows out."
            )
        name, y = (
            _name(y),
            check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y"),
        )
        check_classification_targets(y)
        classes, encoded = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"y has one class only, {classes[0]!r}: there is nothing to learn.")
        values = tuple(map(float, range(len(classes))))
        return Target(name, self._task, "as asked", tuple(classes.tolist()), values), encoded


@dataclass(kw_only=True, eq=False, repr=False)
class NeuralOrdinal(_Classes):
    """Networks that predict ordered levels: numbers with any start and gaps, or words in a given ``order``."""

    loss: str | Recipe = option("label-diversity", "The name of a loss, or your own Recipe.")
    order: Sequence[Any] = option((), "The levels, lowest first. Words need it.")

    _task = "ordinal"

    def score(self, X: Any, y: Any) -> float:
        """Minus the mean absolute error, so that ``GridSearchCV`` counts a near miss as better than a far one."""
        guess, target = self._predict(X).labels.values[0].numpy(), self.model_.target
        numbered = np.asarray(y).dtype.kind in "iuf" and tuple(target.labels) == target.values
        truth = np.asarray(y).ravel() if numbered else np.array(target.values)[target.encode(y)]
        return -float(np.abs(guess - truth).mean())

    def _target(self, y: Any) -> tuple[Target, np.ndarray]:
        if not isinstance(y, pd.Series):
            y = column_or_1d(y, warn=True)
        ordered = getattr(y.dtype, "ordered", False) and not len(self.order)
        target = Target.fit(y, task=self._task, order=y.cat.categories if ordered else self.order)
        if len(target.labels) > max(_LEVELS_ALWAYS_ALLOWED, len(y) / 3):
            raise InputError(
                f"y looks continuous, with {len(target.labels)} levels in {len(y)} rows: use NeuralRegressor."
            )
        if len(target.labels) < 2:
            raise InputError(f"y has one class only, {target.labels[0]!r}: there is nothing to learn.")
        return target, target.encode(y)


@dataclass(kw_only=True, eq=False, repr=False)
class NeuralRegressor(RegressorMixin, _Neural):
    """Networks that predict a number, in the target's own units."""

    loss: str | Recipe = option("mse", "The name of a loss, or your own Recipe.")

    _task = "regression"

    def _target(self, y: Any) -> tuple[Target, np.ndarray]:
        values = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=np.float64, input_name="y")
        return Target(_name(y), self._task, "as asked"), values


def validated(estimator: BaseEstimator, X: Any, reset: bool) -> Any:
    """Frames go by their columns' names, in any order; arrays get scikit-learn's checks."""
    if hasattr(X, "columns"):
        return validate_data(estimator, X, skip_check_array=True) if reset else X
    if isinstance(X, list) and X and isinstance(X[0], dict):
        return X
    X = np.array(X, dtype=object) if isinstance(X, list) else X
    least = 2 if reset else 1
    return validate_data(
        estimator, X, reset=reset, dtype=None, ensure_all_finite=False, ensure_min_samples=least
    )


def as_estimator(model: Model) -> NeuralClassifier | NeuralOrdinal | NeuralRegressor:
    """The fitted estimator around a study's or a file's model."""
    ensemble, target = model.ensemble, model.target
    kind = next(
        kind for kind in (NeuralClassifier, NeuralOrdinal, NeuralRegressor) if kind._task == target.task
    )
    recipe = ensemble.recipe
    own: dict[str, Any] = {"order": target.labels} if kind is NeuralOrdinal else {}
    estimator = kind(
        loss=recipe.name if recipe.identity and not vars(recipe) else recipe,
        metric=ensemble.readout.metric.name,
        networks=len(ensemble),
        backbone=getattr(ensemble.network, "make", None),
        **asdict(model.options) | own,
    )
    if model.encoder is not None:
        estimator.n_features_in_ = len(model.columns)
    return estimator._adopt(model)


def _name(y: Any) -> str:
    return str(getattr(y, "name", None) or "target")


def _codes(values: Any) -> tuple[np.ndarray | None, list[str]]:
    if values is None:
        return None, []
    codes, names = pd.factorize(pd.Series(np.asarray(values).ravel()), sort=True, use_na_sentinel=False)
    return codes, [str(name) for name in names]
