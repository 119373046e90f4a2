"""What all the estimators share."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import nn

from losswright.errors import InputError
from losswright.options import CompareOptions, CorrelateOptions, RunOptions, TrainingOptions, flag, option
from losswright.reading.frames import is_one_column, numbered
from losswright.recipes import Recipe
from losswright.saved.model import Model
from losswright.tables.dataset import Dataset
from losswright.torch_modes import default_modes
from losswright.training.fit import Fits, fit
from losswright.training.plan import Plan
from losswright.training.splits import holdouts
from losswright.training.splitter import Splitter

_KEYWORDS = {
    flag(spec.name): spec.name for kind in (CompareOptions, CorrelateOptions) for spec in fields(kind)
}
_KEYWORDS |= {
    "--source": "sources",
    "--group": "groups",
    "--jobs": "n_jobs",
    "--losses": "loss",
    "--target": "y",
    "--weight": "sample_weight",
}
_KEYWORDS |= {"--networks": "networks", "--text": "pandas' category dtype"}
_CHANGE_OF_TASK = re.compile(r"(set|pass) --task( \w+)?")


@contextmanager
def in_python_terms() -> Iterator[None]:
    """Errors name an estimator's keywords, not the command's flags."""
    try:
        with default_modes():
            yield
    except InputError as error:
        message = _CHANGE_OF_TASK.sub("use another estimator", str(error))
        error.args = (re.sub(r"--[a-z-]+", lambda found: _KEYWORDS.get(found[0], found[0]), message),)
        raise


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(BaseEstimator, TrainingOptions):
    random_state: Any = option(0, "scikit-learn's name for seed. None gives another result each time.")
    n_jobs: int | None = option(None, "Worker processes; -1 is one a core. The result is the same.")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which ``load_model`` and ``losswright predict`` read."""
        check_is_fitted(self)
        self.model_.save(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _fit(
        self, dataset: Dataset, recipe: Recipe, networks: int, backbone: Callable[[], nn.Module] | None = None
    ) -> Fits:
        """Train so many networks, each with another hold-out."""
        options = replace(self, seed=self._seed())
        splits = holdouts(Splitter.of(dataset), networks, options.seed)
        plan = Plan.of(dataset, splits, options, [recipe], backbone=backbone)
        with plan.workers(RunOptions(jobs=joblib.effective_n_jobs(self.n_jobs))) as workers:
            fits = fit(plan, workers)
        self.notes_ = [*plan.notes, *fits.notes]
        self._adopt(fits.model(recipe.name))
        return fits

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        return self

    def _describe_inputs(self, columns: tuple[str, ...]) -> None:
        """What scikit-learn notes in ``fit``, for a model that was loaded."""
        if columns:
            self.n_features_in_ = len(columns)
        if list(columns) not in (numbered(len(columns)), numbered(len(columns), start=0)):
            self.feature_names_in_ = np.array(columns, dtype=object)

    def _validated(self, X: Any, reset: bool) -> Any:
        """Frames go by their columns' names, in any order; arrays get scikit-learn's checks."""
        if is_one_column(X) or (isinstance(X, pd.Series) and X.dtype.kind == "O"):
            X = np.fromiter(X, dtype=object)[:, None]
            if not reset and len(names := getattr(self, "feature_names_in_", ())) == 1:
                return pd.DataFrame(X, columns=names)
        if hasattr(X, "columns"):
            return validate_data(self, X, skip_check_array=True) if reset else X
        if isinstance(X, list) and X and isinstance(X[0], dict):
            return X
        X = np.array(X, dtype=object) if isinstance(X, list) else X
        return validate_data(
            self, X, reset=reset, dtype=None, ensure_all_finite=False, ensure_min_samples=1 + reset
        )

    def _seed(self) -> int:
        if self.random_state == 0:
            return self.seed
        if self.seed:
            raise InputError("Give seed or random_state, not both.")
        if isinstance(self.random_state, int | np.integer) and self.random_state > 0:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))
