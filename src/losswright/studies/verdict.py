"""Which loss to train with, and how sure that is, in plain words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from losswright.metrics import Metric
from losswright.studies.statistics import LEVEL, Estimate, PairedScores, holm

_IN_POINTS = ("accuracy", "balanced-accuracy")
_REFERENCE_NAMES = {"dummy": "a constant guess", "linear": "a linear model", "boosted-trees": "boosted trees"}


class Verdict(NamedTuple):
    """The losses from best to worst, the references, the loss to train with, and why."""

    results: list[dict[str, Any]]
    references: list[dict[str, Any]]
    recommended: str
    text: str


def decide(scores: PairedScores, losses: Sequence[str], references: Sequence[str], metric: Metric) -> Verdict:
    """Recommend the best loss that clearly beats the baseline, which comes first; or else the baseline."""
    baseline, *others = losses
    gains = {loss: scores.gain(loss, baseline) for loss in losses}
    adjusted = dict(zip(others, holm([gains[loss].p for loss in others]), strict=True))
    ranked = sorted(losses, key=lambda loss: -gains[loss].mean)
    winners = [loss for loss in ranked if adjusted.get(loss, 1) < LEVEL]
    recommended = winners[0] if winners else baseline

    if winners:
        sentences = [
            f"Train with {recommended}: it beats {baseline} by {_gain(gains[recommended], metric)}, "
            f"{_p(adjusted[recommended])} after adjusting for {len(others)} comparison{'s' * (len(others) > 1)}."
        ]
        sentences += _runners_up(winners)
    elif others:
        sentences = _undecided(baseline, ranked[0], {loss: gains[loss] for loss in others}, metric)
    else:
        sentences = [f"Only {baseline} was scored, so there is nothing to compare it with."]

    opening = _reference_that_wins(scores, ranked, references, metric)
    results = [
        {"loss": loss, **_row(scores, loss, baseline), "p_adjusted": adjusted.get(loss, 1.0)}
        for loss in ranked
    ]
    compared = [{"model": model, **_row(scores, model, baseline)} for model in references]
    return Verdict(results, compared, recommended, " ".join([*opening, *sentences]))


def decide_views(
    scores: PairedScores, losses: Sequence[str], linear: str, components: int
) -> tuple[str, str]:
    """The best loss that clearly beats linear CCA on held-out total correlation, or else that; and the reason."""
    gains = {loss: scores.gain(loss, linear) for loss in losses}
    adjusted = dict(zip(losses, holm([gain.p for gain in gains.values()]), strict=True))
    ranked = sorted(losses, key=lambda loss: -gains[loss].mean)
    winners = [loss for loss in ranked if adjusted[loss] < LEVEL]
    best = (winners or ranked)[0]
    found = (
        f"On held-out rows {best} reaches a total correlation of {scores.level(best).mean:.2f} out of "
        f"{components}, and linear CCA {scores.level(linear).mean:.2f} "
        f"(95% interval of the difference {gains[best].low:.2f} to {gains[best].high:.2f})."
    )
    if min(holm([scores.level(model).p for model in (linear, *losses)])) >= LEVEL:
        return linear, f"Neither the networks nor linear CCA are clearly above chance. {found}"
    if winners:
        return best, " ".join([f"Use {best}: it clearly beats linear CCA.", *_runners_up(winners), found])
    if all(gain.p > 1 - LEVEL for gain in gains.values()):
        return linear, f"Linear CCA clearly beats every network on these views. {found}"
    return linear, f"No network is clearly better than linear CCA on these views. {found}"


def _runners_up(winners: Sequence[str]) -> list[str]:
    others = winners[1:]
    return [f"So {'do' if others[1:] else 'does'} {', '.join(others)}, by less."] * bool(others)


def _undecided(baseline: str, best: str, gains: dict[str, Estimate], metric: Metric) -> list[str]:
    sentences = [f"No loss is clearly better than {baseline}, so keep it."]
    if best == baseline:
        sentences.append("It also has the best estimate.")
    else:
        sentences.append(f"The best estimate is {best}, ahead by {_gain(gains[best], metric)}.")
    unseen = float(np.median([gain.detectable(len(gains)) for gain in gains.values()]))
    limit = f": this table could miss a gain below about {_amount(unseen, metric)}" if unseen > 0 else ""
    return [*sentences, f"That does not make them equal{limit}."]


def _reference_that_wins(
    scores: PairedScores, ranked: Sequence[str], references: Sequence[str], metric: Metric
) -> list[str]:
    # Beating all networks is one claim, as sure as its weakest part, so only the references multiply.
    weakest = [max(scores.gain(model, loss).p for loss in ranked) for model in references]
    winners = [model for model, p in zip(references, holm(weakest), strict=True) if p < LEVEL]
    if not winners:
        return []
    best = max(winners, key=lambda model: scores.gain(model, ranked[0]).mean)
    lead = _gain(scores.gain(best, ranked[0]), metric)
    return [f"Every network here is clearly beaten by {_REFERENCE_NAMES[best]}, the best of them by {lead}."]


def _row(scores: PairedScores, model: str, baseline: str) -> dict[str, Any]:
    level, gain = scores.level(model), scores.gain(model, baseline)
    diff_low, diff_high = sorted(scores.sign * bound + 0.0 for bound in (gain.low, gain.high))
    score = {"mean": level.mean, "low": level.low, "high": level.high}
    diff = {"diff": scores.sign * gain.mean + 0.0, "diff_low": diff_low, "diff_high": diff_high}
    return score | diff


def _gain(gain: Estimate, metric: Metric) -> str:
    """The lead, and the interval of the difference with the signs that the ranked table gives it."""
    low, high = sorted(metric.sign * bound + 0.0 for bound in (gain.low, gain.high))
    interval = " to ".join("+" * (bound >= 0) + _number(bound, metric) for bound in (low, high))
    return f"{_amount(gain.mean, metric)} (95% interval of the difference {interval})"


def _amount(value: float, metric: Metric) -> str:
    return f"{_number(value, metric)} {'points of' if metric.name in _IN_POINTS else 'in'} {metric.name}"


def _number(value: float, metric: Metric) -> str:
    if metric.name in _IN_POINTS:
        return f"{100 * value:.{2 if abs(value) < 0.001 else 1}f}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"
