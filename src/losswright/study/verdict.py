"""Which loss to train with, and how sure that is, in plain words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from losswright.metrics import Metric
from losswright.study.statistics import LEVEL, Estimate, Evidence, holm

_IN_POINTS = ("accuracy", "balanced-accuracy")
_REFERENCE_NAMES = {"dummy": "a constant guess", "linear": "a linear model", "boosted-trees": "boosted trees"}


class Verdict(NamedTuple):
    """The losses from best to worst, the one to train with, and why."""

    results: list[dict[str, Any]]
    recommended: str
    text: str


def decide(evidence: Evidence, losses: Sequence[str], references: Sequence[str], metric: Metric) -> Verdict:
    """Recommend the best loss that clearly beats the baseline, which comes first; or else the baseline."""
    baseline, *others = losses
    gains = {loss: evidence.gain(loss, baseline) for loss in losses}
    adjusted = dict(zip(others, holm([gains[loss].p for loss in others]), strict=True))
    ranked = sorted(losses, key=lambda loss: -gains[loss].mean)
    winners = [loss for loss in ranked if adjusted.get(loss, 1) < LEVEL]
    recommended = winners[0] if winners else baseline

    if winners:
        sentences = [
            f"Train with {recommended}: it beats {baseline} by {_gain(gains[recommended], metric)}, "
            f"{_p(adjusted[recommended])} after adjusting for {len(others)} comparison{'s' * (len(others) > 1)}."
        ]
        if winners[1:]:
            sentences.append(f"So {'does' if len(winners) == 2 else 'do'} {', '.join(winners[1:])}, by less.")
    elif others:
        sentences = _undecided(baseline, ranked[0], {loss: gains[loss] for loss in others}, metric)
    else:
        sentences = [f"Only {baseline} was scored, so there is nothing to compare it with."]

    opening = _reference_that_wins(evidence, ranked, references, metric)
    if "dummy" in references and all(evidence.gain(loss, "dummy").p >= LEVEL for loss in losses):
        sentences.append(
            "No network clearly beats a constant guess: the features may say little, or the splits be too few."
        )
    results = [_row(loss, evidence, gains[loss], adjusted.get(loss, 1.0)) for loss in ranked]
    return Verdict(results, recommended, " ".join([*opening, *sentences]))


def decide_views(evidence: Evidence, components: int) -> tuple[str, str]:
    """Deep CCA if it clearly beats linear CCA on held-out total correlation, and the reason."""
    deep, linear = evidence.level("deep-cca"), evidence.level("linear-cca")
    gain = evidence.gain("deep-cca", "linear-cca")
    found = (
        f"On held-out rows Deep CCA reaches a total correlation of {deep.mean:.2f} out of {components}, and "
        f"linear CCA {linear.mean:.2f} (95% interval of the difference {gain.low:.2f} to {gain.high:.2f})."
    )
    if min(holm([deep.p, linear.p])) >= LEVEL:
        return "linear-cca", f"Neither Deep CCA nor linear CCA is clearly above chance. {found}"
    if gain.p < LEVEL:
        return "deep-cca", f"Use Deep CCA: it clearly beats linear CCA. {found}"
    if gain.p > 1 - LEVEL:
        return "linear-cca", f"Linear CCA clearly beats Deep CCA on these views. {found}"
    return "linear-cca", f"Deep CCA is not clearly better than linear CCA on these views. {found}"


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
    evidence: Evidence, ranked: Sequence[str], references: Sequence[str], metric: Metric
) -> list[str]:
    # Beating all networks is one claim, as sure as its weakest part, so only the references multiply.
    weakest = [max(evidence.gain(model, loss).p for loss in ranked) for model in references]
    winners = [model for model, p in zip(references, holm(weakest), strict=True) if p < LEVEL]
    if not winners:
        return []
    best = max(winners, key=lambda model: evidence.gain(model, ranked[0]).mean)
    lead = _gain(evidence.gain(best, ranked[0]), metric)
    return [f"Every network here is clearly beaten by {_REFERENCE_NAMES[best]}, the best of them by {lead}."]


def _row(loss: str, evidence: Evidence, gain: Estimate, p_adjusted: float) -> dict[str, Any]:
    level = evidence.level(loss)
    diff_low, diff_high = sorted(evidence.sign * bound + 0.0 for bound in (gain.low, gain.high))
    score = {"mean": level.mean, "low": level.low, "high": level.high}
    diff = {"diff": evidence.sign * gain.mean + 0.0, "diff_low": diff_low, "diff_high": diff_high}
    return {"loss": loss, **score, **diff, "p_adjusted": p_adjusted}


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
