"""Deep CCA as a scikit-learn transformer."""

import os
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from losswright.errors import InputError
from losswright.estimators.duplicates import related_rows
from losswright.estimators.fitting import Trial, seeds
from losswright.estimators.model import named_like
from losswright.estimators.neural import validated
from losswright.estimators.partition import Dealer
from losswright.estimators.view_fitting import ViewSetup, fit_towers
from losswright.estimators.view_model import ViewModel, encode_views, split_views
from losswright.metrics import total_correlation
from losswright.options import ViewOptions, check
from losswright.tables import as_frame

_FEWEST_ROWS = 5


@dataclass(kw_only=True, eq=False, repr=False)
class DeepCCA(TransformerMixin, BaseEstimator, ViewOptions):
    """Embeds two or more views of the same items in one space, where they correlate as much as they can.

    Give the views in one of three ways, and :meth:`transform` answers in kind:

    - ``fit(X, y)``, like scikit-learn's CCA: ``transform(X)`` embeds the first, ``transform(X, y)`` both.
    - ``fit([X1, X2, ...])``: ``transform`` takes and returns a list, with None for a view that you lack.
    - ``DeepCCA(views=["gene_*", "lipid_*"]).fit(table)``: ``transform`` gives the embeddings side by side.

    >>> X = np.random.default_rng(0).normal(size=(400, 3))
    >>> model = DeepCCA(n_components=1).fit(X[:300], X[:300, :1] ** 2)
    >>> model.score(X[300:], X[300:, :1] ** 2) > 0.9
    True
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train the towers, with a hold-out that picks the epoch and the learning rate."""
        check(self)
        columns: tuple[str, ...] = ()
        if _is_list_of_views(X):
            frames = {f"view{number}": _frame(view) for number, view in enumerate(X, start=1)}
        elif len(self.views):
            table = as_frame(validated(self, X, reset=True))
            frames, columns = split_views(table, self.views), tuple(table.columns)
        elif y is None:
            raise InputError(
                "DeepCCA requires y to be passed, but the target y is None. It is the second view."
            )
        else:
            frames = {"view1": as_frame(validated(self, X, reset=True)), "view2": _frame(y)}
        views, features = encode_views(frames, select=False)
        if len(features) < _FEWEST_ROWS:
            raise InputError(f"DeepCCA needs at least {_FEWEST_ROWS} rows, got {len(features)} samples.")
        dealer = Dealer.unlabelled(len(features), related_rows(features, None, None).units)
        splits = dealer.holdouts(np.arange(len(features)), 1, np.random.default_rng(self.seed))
        setup = ViewSetup.of(self, [view.encoder.width for view in views], splits)
        trial = Trial(splits[0], setup.recipe.candidates(setup.options), *seeds(self.seed, 0))
        (fitted,) = fit_towers(features, setup, [trial])
        self.model_ = ViewModel(views, setup, fitted.scaler or {}, fitted.weights, fitted.state, columns)
        return self

    def transform(self, X: Any, y: Any = None) -> Any:
        """The embeddings, ``(rows, n_components)`` for each view."""
        check_is_fitted(self)
        model = self.model_
        if _is_list_of_views(X):
            if len(X) != len(model.views):
                raise InputError(
                    f"Expected {len(model.views)} views, got {len(X)}. Pass None for one you lack."
                )
            return [None if view is None else model.embed(n, _frame(view)) for n, view in enumerate(X)]
        X = validated(self, X, reset=False)
        if len(self.views):
            table = named_like(X, model.columns)
            return np.hstack([model.embed(view, table) for view in range(len(model.views))])
        return model.embed(0, X) if y is None else (model.embed(0, X), model.embed(1, _frame(y)))

    def score(self, X: Any, y: Any = None) -> float:
        """The embeddings' total correlation on these rows, which should be held out."""
        embedded = self.transform(X, y)
        if isinstance(embedded, np.ndarray):
            if not len(self.views):
                raise InputError("A correlation needs the second view too: call score(X, y).")
            embedded = np.hsplit(embedded, len(self.views))
        return total_correlation(*(view for view in embedded if view is not None))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns of ``transform(X)``."""
        check_is_fitted(self)
        return np.array(self.model_.column_names(range(len(self.views) or 1)), dtype=object)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which ``load_model`` and ``losswright predict`` read."""
        check_is_fitted(self)
        self.model_.save(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.target_tags.required = not len(self.views)
        return tags


def as_transformer(model: ViewModel) -> DeepCCA:
    """The fitted transformer around a study's or a file's model."""
    views = [view.columns for view in model.views] if model.columns else ()
    transformer = DeepCCA(n_components=model.setup.components, views=views, **asdict(model.setup.options))
    transformer.model_ = model
    return transformer


def _is_list_of_views(X: Any) -> bool:
    return isinstance(X, list | tuple) and any(getattr(view, "ndim", 0) == 2 for view in X)


def _frame(view: Any) -> pd.DataFrame:
    return as_frame(
        view if hasattr(view, "iloc") or np.asarray(view).ndim != 1 else np.asarray(view)[:, None]
    )
