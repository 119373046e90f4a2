"""The ways to cut a target's range into heads of bins."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from losswright.losses._conventions import to_device

Numbers = Sequence[float] | Tensor


class Bins(NamedTuple):
    """Several heads of bins over one target, as plain tensors that ``vmap`` can stack.

    Attributes:
        edges: ``(heads, bins - 1)``, the borders between bins, padded with infinity in smaller heads.
            A target on a border belongs to the lower bin.
        values: ``(heads, bins)``, what each bin stands for in a mean.
        slots: ``(out_features,)``, each logit's position in the flattened ``values``.
        levels: the classes, or for a continuous target one value between each pair of neighbouring
            borders. They ascend, and a median or a mode is one of them.
        limits: the lowest and the highest target.
    """

    edges: Tensor
    values: Tensor
    slots: Tensor
    levels: Tensor
    limits: Tensor

    @property
    def out_features(self) -> int:
        """How many logits the network must give: all heads, one after the other."""
        return self.slots.shape[-1]

    def to(self, device: torch.device | str) -> "Bins":
        """The same bins on another device, in float32 if it has no float64."""
        return Bins(*(to_device(tensor, torch.device(device)) for tensor in self))

    def labels(self, target: Tensor) -> Tensor:
        """Each head's bin for each target, ``(heads, *target.shape)``."""
        # Borders are rounded as the target was, so that a target on a border stays on it.
        target = target.to(comparison_type(target, self.edges))
        edges = self.edges.to(target.dtype).view(*self.edges.shape, *[1] * target.ndim)
        # Counting in bytes is faster than a binary search, and than counting in wider integers.
        return (target > edges).sum(1, dtype=torch.uint8 if edges.shape[1] < 256 else torch.int32).long()

    @staticmethod
    def for_classes(
        classes: Numbers, *, heads: int | None = None, bins: int | None = None, seed: int = 0
    ) -> "Bins":
        """Heads that each merge neighbouring classes in another way. Classes may have any start and gaps.

        The borders between classes are dealt out at random, all equally often. ``bins=len(classes)``
        gives one head with one bin a class. By default a head has 3 bins, or a tenth of the classes, and
        there are up to 64 logits, or as many as it takes to tell all classes apart.

        >>> Bins.for_classes([1, 2, 3, 5], heads=3, bins=3).edges.sort(0).values.tolist()
        [[1.5, 2.5], [1.5, 4.0], [2.5, 4.0]]
        """
        levels = _classes(classes)
        borders = _midpoints(levels)
        if bins is None:
            bins = 2 if len(levels) <= 3 else min(max(3, len(levels) // 10), 16)
        _at_least(2, bins=bins)
        bins = min(bins, len(levels))
        fewest = math.ceil(len(borders) / (bins - 1))
        if heads is None:
            heads = max(fewest, min(64 // bins, math.comb(len(borders), bins - 1)))
        if heads < fewest:
            raise ValueError(
                f"heads must be at least {fewest} to tell {len(levels)} classes apart with {bins} bins each, "
                f"got {heads}. Raise heads or bins."
            )
        generator = torch.Generator().manual_seed(seed)
        uses, edges = torch.zeros(len(borders)), []
        for _ in range(heads):
            least_used = (uses + torch.rand(len(uses), generator=generator) / 2).argsort()[: bins - 1]
            uses[least_used] += 1
            edges.append(borders[least_used.sort().values])
        return _unbiased(edges, levels, levels)

    @staticmethod
    def one_against_sides(num_classes: int) -> "Bins":
        """For each class ``k`` from 0, a head with the bins below, at and above ``k``: ``3K - 2`` logits.

        >>> Bins.one_against_sides(5).out_features
        13
        """
        _at_least(2, num_classes=num_classes)
        levels = torch.arange(num_classes, dtype=torch.float64)
        borders = _midpoints(levels)
        return _unbiased([borders[max(k - 1, 0) : k + 1] for k in range(num_classes)], levels, levels)

    @staticmethod
    def from_quantiles(targets: Numbers, *, heads: int = 21, bins: int = 3) -> "Bins":
        """Bins that hold equal shares of ``targets``, each head shifted by ``1 / heads`` of a share.

        This suits skewed targets. The end bins are open, so later targets may lie beyond these. Tied
        quantiles leave empty bins, which do no harm: the shapes depend on ``heads`` and ``bins`` alone.

        >>> Bins.from_quantiles([1, 2, 4, 8, 100], heads=2, bins=3).edges.tolist()
        [[1.5, 6.0], [3.0, 54.0]]
        """
        _at_least(1, heads=heads)
        _at_least(2, bins=bins)
        sample = _numbers(targets, "targets").sort().values
        count = heads * (bins - 1) + 1
        levels = sample[(2 * torch.arange(count) + 1) * len(sample) // (2 * count)]
        edges = _midpoints(levels).view(bins - 1, heads).T.contiguous()
        limits = torch.tensor([-math.inf, math.inf], dtype=torch.float64)
        return _unbiased(list(edges), levels, sample)._replace(limits=limits)

    @staticmethod
    def from_centres(centres: Iterable[Numbers]) -> "Bins":
        """One ascending list of centres a head. A target belongs to the nearest, or the lower of two."""
        values = _heads(centres, "centres", least=2)
        return _assemble([_midpoints(head) for head in values], values, torch.cat(values))

    @staticmethod
    def from_edges(edges: Iterable[Numbers]) -> "Bins":
        """One ascending list of borders a head, both ends included. A bin stands for its middle."""
        heads = _heads(edges, "edges", least=3)
        return _assemble([head[1:-1] for head in heads], list(map(_midpoints, heads)), torch.cat(heads))

    @staticmethod
    def random(low: float, high: float, *, heads: int = 30, bins: int = 10, seed: int = 0) -> "Bins":
        """Centres drawn uniformly. Two of each head's repeat its outermost ones a whole range away.

        Without those two, predictions near the ends of the range would be pulled inwards.
        """
        _check_grid(low, high, heads, bins)
        generator = torch.Generator().manual_seed(seed)
        drawn = torch.rand(heads, bins - 2, generator=generator, dtype=torch.float64).sort().values
        return _over_range(torch.cat([drawn[:, -1:] - 1, drawn, drawn[:, :1] + 1], 1), low, high)

    @staticmethod
    def equal_width(low: float, high: float, *, heads: int = 5, bins: int = 8) -> "Bins":
        """One grid with a centre beyond each end of the range, shifted by ``1 / heads`` of a bin a head.

        >>> Bins.equal_width(0, 8, heads=2, bins=4).values.tolist()
        [[-3.0, 1.0, 5.0, 9.0], [-1.0, 3.0, 7.0, 11.0]]
        """
        _check_grid(low, high, heads, bins)
        shifts = (torch.arange(heads, dtype=torch.float64).unsqueeze(1) + 0.5) / heads
        return _over_range((torch.arange(-1, bins - 1) + shifts) / (bins - 2), low, high)


def comparison_type(target: Tensor, borders: Tensor) -> torch.dtype:
    """The type in which to compare: a floating-point target's own, but at least float32."""
    return torch.promote_types(target.dtype, torch.float32) if target.is_floating_point() else borders.dtype


def check_range(low: float, high: float) -> None:
    """Check the ends of a target's range."""
    if not -math.inf < low < high < math.inf:
        raise ValueError(f"low and high must be finite, with low below high, got {low} and {high}.")


def _assemble(edges: list[Tensor], values: list[Tensor], span: Tensor) -> Bins:
    """Pad the heads to one size. Targets may lie between the least and the greatest of ``span``."""
    low, high = span.aminmax()
    borders, centres = torch.cat(edges).unique(), torch.cat(values).unique()
    borders = borders[(borders >= low) & (borders < high)]
    middles = _midpoints(torch.cat([low[None], borders, high[None]]))
    levels = _means_between(borders, centres[(centres >= low) & (centres <= high)], middles)
    is_real = pad_sequence([torch.ones_like(head) for head in values], batch_first=True)
    return Bins(
        edges=pad_sequence(edges, batch_first=True, padding_value=math.inf),
        values=pad_sequence(values, batch_first=True),
        slots=is_real.flatten().nonzero().flatten(),
        levels=levels,
        limits=torch.stack([low, high]),
    )


def _over_range(fractions: Tensor, low: float, high: float) -> Bins:
    centres = list(low + (high - low) * fractions)
    limits = torch.tensor([low, high], dtype=torch.float64)
    return _assemble(list(map(_midpoints, centres)), centres, limits)


def _unbiased(edges: list[Tensor], levels: Tensor, sample: Tensor) -> Bins:
    """Bins whose values make the mean of perfect heads exact, at the ends of the range too.

    A bin's own mean would pull extreme targets inwards, so the means get the least change that mends this.
    """
    means = [_means_between(head, sample, torch.cat([head, head[-1:]])) for head in edges]
    bins = _assemble(edges, means, sample)._replace(levels=levels)
    goals = _means_between(_midpoints(levels), sample, levels).unique()
    chosen = torch.nn.functional.one_hot(bins.labels(goals).T, bins.values.shape[1])
    average = chosen.flatten(1).double() / len(edges)
    change = torch.linalg.pinv(average) @ (goals - average @ bins.values.flatten())
    return bins._replace(values=bins.values + change.view_as(bins.values))


def _means_between(borders: Tensor, points: Tensor, if_empty: Tensor) -> Tensor:
    return if_empty.scatter_reduce(0, torch.bucketize(points, borders), points, "mean", include_self=False)


def _midpoints(points: Tensor) -> Tensor:
    return (points[:-1] + points[1:]) / 2


def _numbers(values: Numbers, name: str) -> Tensor:
    try:
        numbers = (
            values.detach().cpu()
            if isinstance(values, Tensor)
            else torch.tensor(list(values), dtype=torch.float64)
        ).double()
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a list of numbers, got {values!r:.60}. Number text labels in their true order."
        ) from error
    if numbers.ndim != 1 or not len(numbers):
        raise ValueError(f"{name} must be a flat list that is not empty, got shape {tuple(numbers.shape)}.")
    if not numbers.isfinite().all():
        raise ValueError(f"{name} must be finite, got NaN or infinity. Drop the missing values.")
    return numbers


def _classes(classes: Numbers) -> Tensor:
    levels = _numbers(classes, "classes").unique()
    if len(levels) < 2:
        raise ValueError(f"classes must hold at least two different values, got {levels.tolist()}.")
    return levels


def _heads(lists: Iterable[Numbers], name: str, least: int) -> list[Tensor]:
    lists = list(lists)
    if not lists or not all(isinstance(head, Iterable) for head in lists):
        raise ValueError(
            f"{name} must hold one list a head, such as [[0, 2, 4], [1, 3, 4]], got {lists!r:.60}."
        )
    heads = [_numbers(head, f"each head of {name}") for head in lists]
    for head in heads:
        if len(head) < least or (head.diff() <= 0).any():
            raise ValueError(
                f"each head of {name} must hold at least {least} ascending values, got {head.tolist()}. "
                "Sort them and drop repeats."
            )
    return heads


def _check_grid(low: float, high: float, heads: int, bins: int) -> None:
    check_range(low, high)
    _at_least(1, heads=heads)
    _at_least(3, bins=bins)


def _at_least(least: int, **counts: int) -> None:
    for name, count in counts.items():
        if count < least:
            raise ValueError(f"{name} must be at least {least}, got {count}.")
