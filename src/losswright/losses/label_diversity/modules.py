"""Label diversity as a Module."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn

from losswright.losses._conventions import Reduction, keeping_precision, require
from losswright.losses._probabilities import holds_probabilities, require_probabilities
from losswright.losses.label_diversity.bins import Bins, Numbers
from losswright.losses.label_diversity.functions import (
    ROUNDS,
    bins_holding,
    cross_entropies,
    expected_loss,
    is_valid,
    label_diversity_mean,
    label_diversity_median,
    label_diversity_probabilities,
    label_diversity_spread,
    nan_unless,
    reduce_targets,
)

_AS_PUBLISHED: dict[str, Any] = {"rounds": 1}


class BinnedLoss(nn.Module, ABC):
    """What losses over :class:`Bins` share: the bins, the check of targets, and decoding.

    The bins follow the Module's device and are in its ``state_dict``, but they are not buffers. Weight
    averaging does arithmetic on those, which would turn open ends into NaN and move borders by rounding.
    """

    weight: Tensor | None
    _has_classes = False

    def __init__(
        self,
        bins: Bins,
        *,
        clamp: bool = False,
        weight: Tensor | None = None,
        ignore_index: float | None = None,
        reduction: Reduction = "mean",
    ) -> None:
        super().__init__()
        self.clamp, self.ignore_index, self.reduction = clamp, ignore_index, reduction
        self.register_buffer("weight", weight)
        for name, tensor in bins._asdict().items():
            setattr(self, name, tensor.clone())

    @property
    def bins(self) -> Bins:
        """The bins, as the pure functions take them."""
        return Bins(*(getattr(self, name) for name in Bins._fields))

    @property
    def out_features(self) -> int:
        """How many logits the network must give."""
        return self.bins.out_features

    def forward(self, input: Tensor, target: Tensor, classes: Numbers | None = None) -> Tensor:
        """The loss against values, or the expected loss against probabilities.

        ``classes`` says what each column of probabilities stands for: by default the loss's own classes.
        """
        bins = self.bins
        if not holds_probabilities(input, target):
            losses = self._cross_entropies(input, target, bins)
            self._require_in_range("target", target, bins, self.ignore_index)
            return reduce_targets(losses, target, bins, self.weight, self.ignore_index, self.reduction)
        values = _as_values(classes, bins)
        if values is not None:
            self._require_in_range("classes", values, bins, None)
        elif not self._has_classes:
            raise ValueError(
                f"target of shape {tuple(target.shape)} looks like probabilities, but these bins were not "
                "built for classes, so its columns stand for no values. Pass one value a row, or pass "
                "classes= with each column's value (loss.bins.levels for those of predict_proba)."
            )
        require_probabilities(target)
        spread_of = partial(self._spread_over_bins, bins=bins)
        return expected_loss(input, target, bins, spread_of, values, self.clamp, self.weight, self.reduction)

    def predict(self, input: Tensor, decoder: Literal["mean", "median", "mode"] = "mean") -> Tensor:
        """Values in the target's units: the mean suits RMSE, the median MAE and the mode accuracy."""
        bins = self.bins.to(input.device)
        if decoder == "mean":
            return label_diversity_mean(input, bins)
        if decoder == "median":
            return label_diversity_median(input, bins)
        if decoder == "mode":
            chance, index = self.predict_proba(input).max(1)
            return nan_unless(chance.isfinite(), bins.levels.to(chance.dtype)[index])
        raise ValueError(f"decoder must be 'mean', 'median' or 'mode', got {decoder!r}.")

    def predict_proba(self, input: Tensor, classes: Numbers | None = None) -> Tensor:
        """A probability for each of ``classes``, by default those that the loss was built for."""
        bins = self.bins.to(input.device)
        return self._probabilities(input, bins, _as_values(classes, bins))

    def extra_repr(self) -> str:
        return f"heads={len(self.bins.values)}, out_features={self.out_features}"

    @abstractmethod
    def _probabilities(self, input: Tensor, bins: Bins, classes: Tensor | None) -> Tensor: ...

    @abstractmethod
    def _cross_entropies(self, input: Tensor, target: Tensor, bins: Bins) -> Tensor: ...

    @abstractmethod
    def _spread_over_bins(self, classes: Tensor, bins: Bins) -> Tensor: ...

    def _require_in_range(self, name: str, values: Tensor, bins: Bins, ignore_index: float | None) -> None:
        require(
            is_valid(values, bins, self.clamp, ignore_index),
            f"{name} must be finite and within the bins' range (the loss's .limits): widen the bins, "
            "pass clamp=True, or set ignore_index.",
            values,
        )

    @classmethod
    def _over_classes(cls, bins: Bins, options: dict[str, Any]) -> Self:
        """Classes ignore -100, as in torch. A continuous target may well be -100, so it does not."""
        loss = cls(bins, **{"ignore_index": -100 if bins.limits[0] > -100 else None, **options})
        loss._has_classes = True
        return loss

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        device = fn(self.bins.slots).device
        for name, tensor in self.bins.to(device)._asdict().items():
            setattr(self, name, tensor)
        return super()._apply(keeping_precision(fn), recurse)

    @contextmanager
    def _bins_as_buffers(self) -> Iterator[None]:
        """Lets torch save and load the bins, with its own checks and messages."""
        self._buffers.update(self.bins._asdict())
        for name in Bins._fields:
            vars(self).pop(name, None)
        try:
            yield
        finally:
            for name in Bins._fields:
                setattr(self, name, self._buffers.pop(name))

    def _save_to_state_dict(self, *args: Any, **kwargs: Any) -> None:
        with self._bins_as_buffers():
            super()._save_to_state_dict(*args, **kwargs)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        with self._bins_as_buffers():
            super()._load_from_state_dict(*args, **kwargs)


class LabelDiversityLoss(BinnedLoss):
    """Cross-entropy over several differently cut sets of bins: see :func:`label_diversity_loss`.

    Takes one ascending list of centres a head, or :class:`Bins`. The other constructors are those of
    :class:`Bins`, and take these options too. A target that is NaN or out of range is an error.
    ``rounds`` is that of :func:`label_diversity_probabilities`: by default 16 for :meth:`for_classes`,
    :meth:`from_quantiles` and ``Bins``, and the paper's 1 for the paper's schemes.

    >>> loss = LabelDiversityLoss.for_classes([1, 2, 3, 4, 5])
    >>> logits = torch.zeros(2, loss.out_features)
    >>> loss(logits, torch.tensor([1, 5]))
    tensor(1.0986)
    >>> loss.predict(logits, "median"), loss.predict_proba(logits).shape
    (tensor([3., 3.]), torch.Size([2, 5]))
    """

    def __init__(
        self,
        centres: Iterable[Numbers] | Bins,
        *,
        rounds: int | None = None,
        clamp: bool = False,
        weight: Tensor | None = None,
        ignore_index: float | None = None,
        reduction: Reduction = "mean",
    ) -> None:
        bins = centres if isinstance(centres, Bins) else Bins.from_centres(centres)
        super().__init__(bins, clamp=clamp, weight=weight, ignore_index=ignore_index, reduction=reduction)
        self.rounds = rounds if rounds is not None else ROUNDS if isinstance(centres, Bins) else 1

    @classmethod
    def for_classes(
        cls,
        classes: Numbers,
        *,
        heads: int | None = None,
        bins: int | None = None,
        seed: int = 0,
        **options: Any,
    ) -> Self:
        """For ordered classes: see :meth:`Bins.for_classes`."""
        return cls._over_classes(Bins.for_classes(classes, heads=heads, bins=bins, seed=seed), options)

    @classmethod
    def one_against_sides(cls, num_classes: int, **options: Any) -> Self:
        """For the classes ``0..num_classes - 1``: see :meth:`Bins.one_against_sides`."""
        return cls._over_classes(Bins.one_against_sides(num_classes), _AS_PUBLISHED | options)

    @classmethod
    def from_quantiles(cls, targets: Numbers, *, heads: int = 21, bins: int = 3, **options: Any) -> Self:
        """For a continuous target, skewed or not: see :meth:`Bins.from_quantiles`."""
        return cls(Bins.from_quantiles(targets, heads=heads, bins=bins), **options)

    @classmethod
    def from_edges(cls, edges: Iterable[Numbers], **options: Any) -> Self:
        """For brackets of your own: see :meth:`Bins.from_edges`."""
        return cls(Bins.from_edges(edges), **_AS_PUBLISHED | options)

    @classmethod
    def random(
        cls, low: float, high: float, *, heads: int = 30, bins: int = 10, seed: int = 0, **options: Any
    ) -> Self:
        """The paper's random bins: see :meth:`Bins.random`."""
        return cls(Bins.random(low, high, heads=heads, bins=bins, seed=seed), **_AS_PUBLISHED | options)

    @classmethod
    def equal_width(cls, low: float, high: float, *, heads: int = 5, bins: int = 8, **options: Any) -> Self:
        """The paper's overlapping bins of one width: see :meth:`Bins.equal_width`."""
        return cls(Bins.equal_width(low, high, heads=heads, bins=bins), **_AS_PUBLISHED | options)

    def spread(self, input: Tensor) -> Tensor:
        """How much the heads disagree: see :func:`label_diversity_spread`."""
        return label_diversity_spread(input, self.bins.to(input.device))

    def _probabilities(self, input: Tensor, bins: Bins, classes: Tensor | None) -> Tensor:
        return label_diversity_probabilities(input, bins, classes, rounds=self.rounds)

    def _cross_entropies(self, input: Tensor, target: Tensor, bins: Bins) -> Tensor:
        return cross_entropies(input, target, bins)

    def _spread_over_bins(self, classes: Tensor, bins: Bins) -> Tensor:
        return bins_holding(classes, bins)


def _as_values(classes: Numbers | None, bins: Bins) -> Tensor | None:
    levels = bins.levels
    return None if classes is None else torch.as_tensor(classes, dtype=levels.dtype, device=levels.device)
