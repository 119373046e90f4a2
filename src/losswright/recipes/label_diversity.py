"""Label diversity, and the two losses with one head of bins that it has to beat."""

from functools import lru_cache

import torch
from torch import Tensor

from losswright.losses.hl_gauss import hl_gauss_bins, hl_gauss_loss, hl_gauss_probabilities
from losswright.losses.label_diversity import (
    Bins,
    label_diversity_loss,
    label_diversity_mean,
    label_diversity_median,
    label_diversity_probabilities,
    label_diversity_spread,
)
from losswright.recipes.base import Batch, Problem, Recipe, Setting, State, Usage

_class_bins = lru_cache(maxsize=8)(Bins.for_classes)


class LabelDiversity(Recipe):
    name = "label-diversity"
    summary = "Classify into several differently cut sets of bins at once."
    tasks: tuple[str, ...] = ("ordinal", "regression")
    heads, bins = 21, 3  # in regression, by quantiles of each network's own training targets

    def width(self, problem: Problem) -> int:
        return self._bins(problem, torch.arange(2.0)).out_features

    def start(self, problem: Problem, target: Tensor) -> State:
        return self._bins(problem, target)._asdict()

    def loss(self, batch: Batch, state: State) -> Tensor:
        return label_diversity_loss(batch.outputs, _values(batch, state), _stored(state), reduction="none")

    def logits(self, outputs: Tensor, state: State) -> Tensor:
        return label_diversity_probabilities(outputs, _stored(state)).log()

    def value(self, outputs: Tensor, state: State, median: bool) -> Tensor:
        return (label_diversity_median if median else label_diversity_mean)(outputs, _stored(state))

    def spread(self, outputs: Tensor, state: State) -> Tensor | None:
        bins = _stored(state)
        return label_diversity_spread(outputs, bins).sqrt() if len(bins.values) > 1 else None

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        quantiles = f"LabelDiversityLoss.from_quantiles(y, heads={self.heads}, bins={self.bins})"
        criterion = "LabelDiversityLoss.for_classes(levels.tolist())" if problem.levels else quantiles
        return _usage(problem, "from losswright import LabelDiversityLoss", criterion)

    def _bins(self, problem: Problem, target: Tensor) -> Bins:
        if problem.levels:
            return _class_bins(problem.levels)
        return Bins.from_quantiles(target, heads=self.heads, bins=self.bins)


class OneHead(LabelDiversity):
    name = "rvc"
    summary = "Regression via classification: one set of bins."
    tasks: tuple[str, ...] = ("regression",)
    heads, bins = 1, 32


class HLGauss(OneHead):
    name = "hl-gauss"
    summary = "Cross-entropy against a Gaussian around the target."
    tasks = ("ordinal", "regression")

    def loss(self, batch: Batch, state: State) -> Tensor:
        return hl_gauss_loss(batch.outputs, _values(batch, state), _stored(state), reduction="none")

    def logits(self, outputs: Tensor, state: State) -> Tensor:
        return hl_gauss_probabilities(outputs, _stored(state)).clamp(min=1e-30).log()

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        imports = "from losswright import HLGaussLoss"
        if problem.levels:
            return _usage(problem, imports, "HLGaussLoss.for_classes(levels.tolist())")
        imports += "\nfrom losswright.functional import Bins, hl_gauss_bins"
        quantiles = f"Bins.from_quantiles(y, heads=1, bins={self.bins})"
        return _usage(problem, imports, f"HLGaussLoss(hl_gauss_bins({quantiles}))")

    def _bins(self, problem: Problem, target: Tensor) -> Bins:
        if problem.levels:
            return hl_gauss_bins(_class_bins(problem.levels, bins=len(problem.levels)))
        return hl_gauss_bins(super()._bins(problem, target))


def _stored(state: State) -> Bins:
    return Bins(*(state[name] for name in Bins._fields))


def _values(batch: Batch, state: State) -> Tensor:
    return state["levels"].gather(0, batch.target) if batch.problem.levels else batch.target


def _usage(problem: Problem, imports: str, criterion: str) -> Usage:
    levels = f"levels = torch.tensor({list(problem.levels)})\n" if problem.levels else ""
    return Usage(
        "criterion(outputs, levels[y[rows]])" if levels else "criterion(outputs, y[rows])",
        imports=imports,
        before_model=f"{levels}criterion = {criterion}",
        width="criterion.out_features",
        predict='criterion.predict(model(x), "median")' if levels else "criterion.predict(model(x))",
    )
