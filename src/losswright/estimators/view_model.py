"""A Deep CCA model that takes raw rows of any of its views."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd
import torch

from losswright.engine import Weights, infer, one_thread
from losswright.errors import InputError
from losswright.estimators.model import is_array, named_like
from losswright.estimators.model_file import Groups, write_model
from losswright.estimators.view_fitting import ViewSetup
from losswright.losses.linear_cca import CCAProjection
from losswright.options import TrainingOptions
from losswright.phrases import listed, quoted
from losswright.reading.frames import fold, matching_names, suggestion
from losswright.recipes import State
from losswright.tables import Encoder, Scaler


@dataclass(frozen=True)
class View:
    """One group of columns, and how they become numbers."""

    name: str
    columns: tuple[str, ...]
    encoder: Encoder


def encode_views(frames: dict[str, pd.DataFrame], select: bool) -> tuple[list[View], np.ndarray]:
    """The views, and their numbers side by side."""
    if len(frames) < 2:
        raise InputError("Two or more views are needed: give one table a view, or name each with --view.")
    if len({len(frame) for frame in frames.values()}) > 1:
        sizes = ", ".join(f"{quoted(name)} has {len(frame):,}" for name, frame in frames.items())
        raise InputError(f"Every view needs one row for each item, in the same order, but {sizes}.")
    views = [
        View(name, tuple(frame.columns), Encoder.fit(frame, select=select)) for name, frame in frames.items()
    ]
    for view in views:
        if not view.encoder.width:
            raise InputError(
                f"The view {quoted(view.name)} has no column to learn from: {view.encoder.dropped}."
            )
    return views, np.hstack([view.encoder.transform(frames[view.name]) for view in views])


def split_views(frame: pd.DataFrame, views: Sequence[Any]) -> dict[str, pd.DataFrame]:
    """Each view's columns, from names, patterns such as ``gene_*``, or positions from 0."""
    frames, used = {}, set[str]()
    for number, view in enumerate(views, start=1):
        whole = not isinstance(view, str) or matching_names(frame.columns, view)
        items = view.split(",") if not whole else [view] if isinstance(view, str | int | slice) else view
        columns = list(dict.fromkeys(name for item in items for name in _matches(list(frame.columns), item)))
        if shared := [name for name in columns if name in used]:
            raise InputError(
                f"Two views hold {listed(shared)}, which would correlate with itself. Narrow --view."
            )
        used.update(columns)
        name = view.strip("*?_-. ") if isinstance(view, str) and "," not in view else ""
        frames[name if name and name not in frames else f"view{number}"] = frame[columns]
    return frames


def _matches(names: list[str], item: str | int | slice) -> list[str]:
    if isinstance(item, slice):
        return names[item]
    if not isinstance(item, str):
        if not -len(names) <= item < len(names):
            raise InputError(f"A view names the column at position {item}, but there are {len(names)}.")
        return [names[item]]
    found = matching_names(names, item) or [name for name in names if fnmatchcase(fold(name), fold(item))]
    if not found:
        raise InputError(f"--view {quoted(item)} matches no column. {suggestion(names, item.strip('*'))}")
    return found


@dataclass(frozen=True)
class ViewModel:
    """Each view's encoder and tower, and the projection that aligns their outputs."""

    views: Sequence[View]
    setup: ViewSetup
    scaler: dict[str, list[float]]
    weights: Weights
    projection: State
    columns: tuple[str, ...] = ()  # of the one table that held all views, if there was one

    def embed(self, view: int, X: Any) -> np.ndarray:
        """One view's raw rows in the shared space, ``(rows, components)``."""
        own, start = self.views[view], sum(self.setup.widths[:view])
        scaler = Scaler.from_dict(
            {key: values[start : start + own.encoder.width] for key, values in self.scaler.items()}
        )
        is_whole_table = self.columns and set(own.columns) < set(getattr(X, "columns", ()))
        frame = X if is_whole_table else named_like(X, own.columns)
        inputs = torch.from_numpy(scaler.transform(own.encoder.transform(frame))).double()
        weights = {name: weight[None].double() for name, weight in self.weights.items()}
        with one_thread():
            outputs = infer(self.setup.network.towers[view], weights, inputs, torch.arange(len(inputs))[None])
            return CCAProjection.from_state_dict(self.projection).project(outputs[0], view).numpy()

    def table(self, frames: dict[int, Any]) -> pd.DataFrame:
        """The given views' embeddings side by side, as ``NAME_1``, ``NAME_2`` and so on."""
        embedded = np.hstack([self.embed(view, X) for view, X in frames.items()])
        return pd.DataFrame(embedded, columns=self.column_names(list(frames)))

    def column_names(self, views: Sequence[int]) -> list[str]:
        return [f"{self.views[view].name}_{n + 1}" for view in views for n in range(self.setup.components)]

    def views_in(self, frame: pd.DataFrame, name: str) -> list[int]:
        """The views that a table holds. Views with the same column names are told apart by the file's ``name``."""
        held = {fold(column) for column in frame.columns}
        needs = [{fold(column.name) for column in view.encoder.columns} for view in self.views]
        found = [view for view, need in enumerate(needs) if need <= held]
        if is_array(frame) and not self.columns:
            found = [n for n, view in enumerate(self.views) if len(view.columns) == len(held)]
            needs = [held] * len(needs)
            if not found:
                widths = ", ".join(str(len(view.columns)) for view in self.views)
                raise InputError(f"The matrix has {len(held)} columns, but the views have {widths}.")
        if not found:
            lacking = min((need - held for need in needs), key=len)
            raise InputError(f"The table holds no whole view. The nearest lacks {listed(sorted(lacking))}.")
        if len(set().union(*(needs[view] for view in found))) < sum(len(needs[view]) for view in found):
            exact = [view for view in found if len(self.views[view].columns) == len(held)]
            found = [view for view in found if self.views[view].name == name] or exact
            if len(found) != 1:
                raise InputError(
                    f"Name the file after the view that it holds: {listed(v.name for v in self.views)}."
                )
        return found

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file."""
        views = [{"name": v.name, "columns": v.columns, "encoder": v.encoder.to_dict()} for v in self.views]
        description = {
            "kind": "views",
            "views": views,
            "setup": asdict(self.setup),
            "scaler": self.scaler,
            "columns": self.columns,
        }
        write_model(path, description, {"weights": self.weights, "projection": self.projection})

    @staticmethod
    def restore(description: dict[str, Any], groups: Groups) -> "ViewModel":
        """The model that a file describes."""
        views = [
            View(v["name"], tuple(v["columns"]), Encoder.from_dict(v["encoder"]))
            for v in description["views"]
        ]
        setup = ViewSetup(**description["setup"])
        setup = replace(setup, options=TrainingOptions(**description["setup"]["options"]))
        return ViewModel(
            views,
            setup,
            description["scaler"],
            groups["weights"],
            groups["projection"],
            tuple(description["columns"]),
        )
