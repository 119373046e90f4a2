"""Estimators that learn from labels: a few networks, each with its own hold-out, averaged."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted
from torch import nn

from losswright.errors import InputError
from losswright.estimators.base import Estimator, in_python_terms
from losswright.estimators.model_selection import order_as_given
from losswright.estimators.several import as_several, mean_score, scored, sorted_classes, subset_accuracy
from losswright.metrics import Prediction, Scored
from losswright.options import SupervisedOptions, check, option
from losswright.reading.series import as_series
from losswright.recipes import Recipe, find_recipe
from losswright.saved.model import Model
from losswright.saved.predictor import Predictor
from losswright.tables import prepare
from losswright.tables.label_columns import test_values
from losswright.tables.targets import Classes, Levels, Number, Several, Target
from losswright.tables.weights import row_weights
from losswright.training.importance import HeldOut, importance

_LEVELS_ALWAYS_ALLOWED = 40


@dataclass(kw_only=True, eq=False, repr=False)
class _Neural(Estimator, SupervisedOptions):
    loss: str | Recipe = option("ce", "The name of a loss, or your own Recipe.")
    networks: int = option(5, "How many networks are averaged. Each has another hold-out.", least=1)
    backbone: Callable[[], nn.Module] | None = option(None, "Makes your own network, up to its last layer.")

    _kind: ClassVar[type[Target]]

    @in_python_terms()
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, sources: Any = None, groups: Any = None
    ) -> Self:
        """Train. Each row counts by its ``sample_weight``, and one of weight 0 is left out.

        ``y`` may have a column for each of several targets, with NaN for a missing label.
        ``sources`` says who gave each label, and rows of one of ``groups`` share a side of a hold-out.
        """
        check(self)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        as_array = self.backbone is not None and not hasattr(X, "columns")
        X = X if as_array else self._validated(X, reset=True)
        several = as_several(y)
        if several is None and (gaps := pd.isna(np.asarray(y, dtype=object)).sum()):
            raise InputError(
                f"Input y contains NaN or another missing label, {gaps} times. Leave those rows out."
            )
        if several is None:
            labels = self._target(y if isinstance(y, pd.Series) else column_or_1d(y, warn=True))
        else:
            labels = self._targets(several)
        dataset = prepare(
            X,
            **labels,
            task=self._kind.task,
            source=sources,
            group=groups,
            weight=None if sample_weight is None else as_series(sample_weight, "sample_weight"),
            metric=self.metric,
            trusted=self.trusted,
            as_array=as_array,
            select=False,
            options=self,
        )
        recipe = find_recipe(self.loss, self._kind.task, sources is not None)
        fits = self._fit(dataset, recipe, self.networks, self.backbone)
        self.settings_ = [{**one.setting, "epoch": one.epoch} for one in fits.fitted[recipe.name]]
        self.diagnostics_ = fits.diagnostics(fits.recipes[0])
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Labels as they were given to ``fit``, by the decoder that suits ``metric``."""
        prediction = self._predict(X)
        return self.model_.target.predicted_labels(prediction)

    def predict_table(self, X: Any) -> pd.DataFrame:
        """What ``losswright predict`` writes: the prediction with its 90% interval or its probabilities."""
        prediction = self._predict(X)
        return self.model_.target.table(prediction)

    @in_python_terms()
    def importance(self, X: Any, y: Any, sample_weight: Any = None) -> pd.DataFrame:
        """How much worse ``metric`` gets when each column is shuffled, with a 95% interval; the highest first.

        Give it rows that the model did not train on.
        """
        check_is_fitted(self)
        model, labels = self.model_, test_values(None, y, self.model_.target)
        rows = np.arange(len(labels))
        if model.inputs.encoder is None:
            raise InputError("This model takes arrays for a backbone, and they have no columns to shuffle.")
        features = model.inputs.transform(self._validated(X, reset=False))
        weights = as_series(np.ones(len(rows)) if sample_weight is None else sample_weight, "sample_weight")
        if not len(features) == len(rows) == len(weights):
            raise InputError("X, y and sample_weight must have the same number of rows.")
        rows, own = row_weights(weights, rows, [])
        truth = model.target.encode(labels.iloc[rows])
        held = HeldOut(features, rows, truth, own / own.max(), np.zeros_like(rows), [model.ensemble])
        return importance(held, model.inputs.encoder.spans, model.options.seed)

    @in_python_terms()
    def encode(self, X: Any) -> torch.Tensor:
        """Raw rows as the features that the module of :meth:`to_torch` takes, with NaN for a gap."""
        check_is_fitted(self)
        return torch.tensor(self.model_.inputs.transform(self._checked(X)))

    @in_python_terms()
    def to_torch(self) -> nn.Module:
        """A plain module from :meth:`encode`'s features to predictions, which ``torch.export`` takes.

        It gives what ``predict_proba`` does, or for a regression what ``predict`` does.
        """
        check_is_fitted(self)
        return Predictor(self.model_, getattr(self, "_sorted", None))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    @classmethod
    def _around(cls, model: Model, **own: Any) -> Self:
        recipe = model.ensemble.recipe
        estimator = cls(
            loss=recipe.name if recipe.identity and not vars(recipe) else recipe,
            metric=model.target.metric.name,
            networks=len(model.ensemble),
            backbone=getattr(model.ensemble.network, "make", None),
            **vars(model.options) | own,
        )
        estimator._describe_inputs(model.inputs.columns)
        return estimator._adopt(model)

    def _target(self, y: Any) -> dict[str, Any]:
        """The arguments of ``prepare`` for these labels, once they have passed scikit-learn's checks."""
        raise NotImplementedError

    def _targets(self, y: pd.DataFrame | pd.Series) -> dict[str, Any]:
        """The same for several columns, which must each pass, or for one of lists."""
        columns = [own.dropna().infer_objects() for _, own in y.items()] if y.ndim == 2 else []
        found = [self._target(column) for column in columns if len(column)]
        # Ordered categories stand in for ``order`` only if every column has the same.
        differ = len({str(own.get("order")) for own in found}) > 1
        arguments = found[0] if found else {"class_weight": getattr(self, "class_weight", None)}
        return arguments | {"target": y} | ({"order": None} if differ else {})

    @in_python_terms()
    def _scored(self, X: Any, y: Any, sample_weight: Any) -> Scored | None:
        """What ``score`` reads, if there are several targets."""
        check_is_fitted(self)
        target = self.model_.target
        return scored(target, self._predict(X), y, sample_weight) if isinstance(target, Several) else None

    @in_python_terms()
    def _predict(self, X: Any) -> Prediction:
        check_is_fitted(self)
        return self.model_.predict(self._checked(X))

    def _checked(self, X: Any) -> Any:
        return self._validated(X, reset=False) if self.model_.inputs.columns else X


@dataclass(kw_only=True, eq=False, repr=False)
class _Classifier(ClassifierMixin, _Neural):
    class_weight: Mapping[Any, float] | str | None = option(None, 'A weight for each class, or "balanced".')

    def predict_proba(self, X: Any) -> Any:
        """Calibrated probabilities, one column for each of ``classes_``; a list of those for a 2-D ``y``."""
        predictions = self._predict(X).predictions[0].T.numpy()
        if isinstance(self.classes_, list):
            return np.hsplit(predictions[:, self._sorted], np.cumsum(list(map(len, self.classes_)))[:-1])
        return predictions[:, self._sorted]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. With several targets, a row counts if all its labels are predicted right."""
        several = self._scored(X, y, sample_weight)
        return super().score(X, y, sample_weight) if several is None else subset_accuracy(several)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _adopt(self, model: Model) -> Self:
        self.classes_, self._sorted = sorted_classes(model.target)
        return super()._adopt(model)


class NeuralClassifier(_Classifier):
    """Networks that predict classes. It takes arrays and DataFrames, with text columns and gaps.

    >>> X, y = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]] * 4, ["low"] * 3 + ["high"] * 3
    >>> NeuralClassifier(loss="cb1").fit(X, y * 4).predict([[0.15], [5.15]]).tolist()
    ['low', 'high']
    """

    _kind = Classes

    def _target(self, y: Any) -> dict[str, Any]:
        check_classification_targets(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        return {"target": y, "class_weight": self.class_weight}


@dataclass(kw_only=True, eq=False, repr=False)
class NeuralOrdinal(_Classifier):
    """Networks that predict ordered levels: numbers with any start and gaps, or words in a given ``order``."""

    loss: str | Recipe = option("label-diversity", "The name of a loss, or your own Recipe.")
    order: Sequence[Any] = option((), "The levels, lowest first. Words need it.")

    _kind = Levels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean absolute error, so that ``GridSearchCV`` counts a near miss as better than a far one."""
        if several := self._scored(X, y, sample_weight):
            return -mean_score(self.model_.target, "mae", several)
        predicted, truth = self._predict(X).labels, self.model_.target.test_labels(as_series(y, "y"))
        return -float(np.average((predicted.values - truth.values)[0].abs().numpy(), weights=sample_weight))

    @classmethod
    def _around(cls, model: Model, **own: Any) -> Self:
        return super()._around(model, order=model.target.labels)

    def _target(self, y: Any) -> dict[str, Any]:
        if np.asarray(y).dtype.kind == "f":
            check_array(y, ensure_2d=False, input_name="y")
        if (levels := len(pd.unique(y))) > max(_LEVELS_ALWAYS_ALLOWED, len(y) / 3):
            raise InputError(
                f"y looks continuous, with {levels} levels in {len(y)} rows: use NeuralRegressor."
            )
        ordered = getattr(y.dtype, "ordered", False) and not len(self.order)
        order = y.cat.categories if ordered else order_as_given(self.order)
        return {"target": y, "order": order if len(order) else None, "class_weight": self.class_weight}


@dataclass(kw_only=True, eq=False, repr=False)
class NeuralRegressor(RegressorMixin, _Neural):
    """Networks that predict a number, in the target's own units."""

    loss: str | Recipe = option("mse", "The name of a loss, or your own Recipe.")

    _kind = Number

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets if there are several."""
        if several := self._scored(X, y, sample_weight):
            return mean_score(self.model_.target, "r2", several)
        return super().score(X, y, sample_weight)

    def _target(self, y: Any) -> dict[str, Any]:
        if np.asarray(y).dtype.kind == "f":
            check_array(y, ensure_2d=False, input_name="y")
        return {"target": y}
