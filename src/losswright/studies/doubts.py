"""Reasons not to take a study's scores at face value. The verdict opens with them."""

import math

import numpy as np

from losswright.phrases import listed
from losswright.studies.statistics import LEVEL, PairedScores
from losswright.studies.testing import Tested
from losswright.training.copies import copy_codes, repeats_are_natural
from losswright.training.plan import Plan
from losswright.training.references import Dummy

_REPEATED_SHARE = 0.05
_STANDARD_ERRORS, _SHARE_OF_ERROR = 3, 0.15


def find_doubts(plan: Plan, scores: PairedScores, loss: str, tested: Tested | None) -> list[str]:
    """For the recommended ``loss``, the gravest first."""
    found = (
        _repeats_in_splits(plan),
        _repeats_in_test_set(plan),
        _giveaways(plan),
        _no_better_than_constant(scores, loss),
        tested and _test_score_differs(plan, scores, loss, tested),
    )
    return [doubt for doubt in found if doubt]


def _repeats_in_splits(plan: Plan) -> str | None:
    if (copies := plan.splits.splitter.copies) is None:
        return None
    rows, splits = _with_labels(copies, plan.dataset.y), plan.splits.splits[: plan.splits.first_repeat]
    repeated = np.concatenate([np.isin(rows[test], rows[train]) for train, _, test in splits])
    return _repeats(repeated, "the test rows", "Remove the copies, or name what repeats with --group.")


def _repeats_in_test_set(plan: Plan) -> str | None:
    dataset, size = plan.dataset, len(plan.dataset.y)
    if dataset.test is None:
        return None
    copies = copy_codes(
        dataset, np.concatenate([dataset.features, dataset.test.features]), dataset.test.near_copies
    )
    if repeats_are_natural(dataset, copies):
        return None
    rows = _with_labels(copies, np.concatenate([dataset.y, dataset.test.y]))
    return _repeats(
        np.isin(rows[size:], rows[:size]), "the rows of --test", "Remove them from one of the tables."
    )


def _with_labels(copies: np.ndarray, y: np.ndarray) -> np.ndarray:
    return copies * len(y) + np.unique(np.nan_to_num(y, nan=np.inf), return_inverse=True, axis=0)[1].ravel()


def _repeats(repeated: np.ndarray, rows: str, remedy: str) -> str | None:
    if repeated.mean() < _REPEATED_SHARE:
        return None
    return (
        f"Doubt these scores: {repeated.mean():.0%} of {rows} repeat training rows, label and all, "
        f"which flatters a model that memorises. {remedy}"
    )


def _giveaways(plan: Plan) -> str | None:
    if not (names := plan.dataset.giveaways):
        return None
    return (
        f"Doubt these scores: {'each of ' * (len(names) > 1)}{listed(names)} gives the target away on its own. "
        "If it is not known at the time of prediction, leave it out with --drop."
    )


def _no_better_than_constant(scores: PairedScores, loss: str) -> str | None:
    gain = scores.gain(loss, Dummy.name)
    if gain.p < LEVEL or gain.low > 0:  # a few equal gains, as of a perfect model, pass no test
        return None
    return (
        "The model is not clearly better than a constant guess: "
        "the features may say little, or the splits be too few."
    )


def _test_score_differs(plan: Plan, scores: PairedScores, loss: str, tested: Tested) -> str | None:
    """The gap must be beyond chance, and large beside the errors that the model makes."""
    metric, expected = plan.dataset.target.metric, scores.level(loss)
    gap, perfect = abs(tested.score - expected.mean), metric.bounds[metric.sign > 0]
    error = max(abs(perfect - tested.score), abs(perfect - expected.mean))
    if not gap > max(_STANDARD_ERRORS * math.hypot(expected.error, tested.error), _SHARE_OF_ERROR * error):
        return None
    is_better = metric.sign * (tested.score - expected.mean) > 0
    cause = (
        "the test labels are cleaner, or the saved model gains from its extra rows"
        if is_better
        else "the splits leak"
    )
    return (
        f"Doubt these scores: {metric.name} is {tested.score:.3g} on the rows of --test, far from the "
        f"{expected.mean:.3g} of cross-validation. The two tables differ, or {cause}."
    )
