"""Deep CCA as a scikit-learn transformer."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from losswright.errors import InputError
from losswright.estimators.base import Estimator, in_python_terms
from losswright.estimators.model_selection import about_to_be_split
from losswright.metrics import total_correlation
from losswright.options import ViewOptions, check, option
from losswright.reading import Table
from losswright.recipes import BUILT_IN, Recipe, find_recipe
from losswright.saved.model import Model
from losswright.tables import as_table
from losswright.tables.inputs import named_like
from losswright.tables.targets import Views
from losswright.tables.view_dataset import prepare_views

_FEWEST_ROWS = 5
_ONE_TABLE = "Join the views into one table, and name each one's columns with views=."


@dataclass(kw_only=True, eq=False, repr=False)
class DeepCCA(TransformerMixin, Estimator, ViewOptions):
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

    loss: str | Recipe = option("deep-cca", "deep-cca, eckart-young, infonce, or your own Recipe.")

    _kind = Views

    @in_python_terms()
    def fit(self, X: Any, y: Any = None) -> Self:
        """Train the towers, with a hold-out that picks the epoch and the learning rate."""
        check(self)
        if not (is_list := _is_list_of_views(X)):
            if y is None and not len(self.views):
                raise InputError(
                    "DeepCCA requires y to be passed, but the target y is None. It is the second view."
                )
            X = [self._validated(X, reset=True), *([] if len(self.views) else [y])]
        tables = {f"view{number}": _table(view) for number, view in enumerate(X, start=1)}
        dataset, _ = prepare_views(
            tables, () if is_list else self.views, self.n_components, select=False, options=self
        )
        if len(dataset.y) < _FEWEST_ROWS:
            raise InputError(f"DeepCCA needs at least {_FEWEST_ROWS} rows, got {len(dataset.y)} samples.")
        self._fit(dataset, find_recipe(self.loss, Views.task, has_sources=False), networks=1)
        return self

    @in_python_terms()
    def transform(self, X: Any, y: Any = None) -> Any:
        """The embeddings, ``(rows, n_components)`` for each view."""
        check_is_fitted(self)
        if _is_list_of_views(X):
            if (
                getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
                != "default"
            ):
                raise InputError(
                    f"set_output makes one table, and a list of views gives several. {_ONE_TABLE}"
                )
            return self._embedded(X)
        embedded = self._embedded(self._views(X, y))
        return np.hstack(embedded) if len(self.views) else embedded[0] if y is None else tuple(embedded[:2])

    @in_python_terms()
    def score(self, X: Any, y: Any = None) -> float:
        """The embeddings' total correlation on these rows, which should be held out."""
        check_is_fitted(self)
        embedded = [
            view
            for view in self._embedded(X if _is_list_of_views(X) else self._views(X, y))
            if view is not None
        ]
        if len(embedded) < 2:
            raise InputError("A correlation needs the second view too: call score(X, y).")
        return total_correlation(*embedded)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns of ``transform(X)``."""
        check_is_fitted(self)
        target = self.model_.target
        return np.array(target.columns[: target.outputs * (len(self.views) or 1)], dtype=object)  # type: ignore[attr-defined]

    def __sklearn_tags__(self) -> Tags:
        # Model selection reads the tags before it splits, and fails with a list before it calls fit.
        if _is_list_of_views(X := about_to_be_split()) and len(X) < len(X[0]):
            raise InputError(f"scikit-learn would split this list into views, not into rows. {_ONE_TABLE}")
        tags = super().__sklearn_tags__()
        tags.target_tags.required = not len(self.views)
        return tags

    @classmethod
    def _around(cls, model: Model) -> Self:
        whole = model.inputs.columns
        views = [view.columns for view in model.inputs.views] if whole else ()
        transformer = cls(n_components=model.target.outputs, views=views, **vars(model.options))
        if (recipe := model.ensemble.recipe).tasks:  # linear CCA has no recipe
            transformer.loss = recipe.name if recipe.name in BUILT_IN else recipe
        transformer._describe_inputs(whole or model.inputs.views[0].columns)
        return transformer._adopt(model)

    def _views(self, X: Any, y: Any) -> list[Any]:
        X, inputs = self._validated(X, reset=False), self.model_.inputs
        if len(self.views):
            whole = named_like(X, inputs.columns)
            return [replace(whole, frame=whole.frame.filter(view.columns)) for view in inputs.views]
        return [X, y, *[None] * (len(inputs.views) - 2)]

    def _embedded(self, views: list[Any]) -> list[Any]:
        if len(views) != (count := len(self.model_.inputs.views)):
            raise InputError(f"Expected {count} views, got {len(views)}. Pass None for one you lack.")
        tables = [None if view is None else _table(view) for view in views]
        embedded = self.model_.predict(tables).predictions[0].mT.numpy()
        return [table and own[: len(table.frame)] for table, own in zip(tables, embedded, strict=True)]


def _is_list_of_views(X: Any) -> bool:
    return isinstance(X, list | tuple) and any(getattr(view, "ndim", 0) == 2 for view in X)


def _table(view: Any) -> Table:
    is_column = not isinstance(view, Table) and not hasattr(view, "iloc") and np.asarray(view).ndim == 1
    return as_table(np.asarray(view)[:, None] if is_column else view)
