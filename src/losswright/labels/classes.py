"""The audit of classes and of ordered levels."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from losswright.labels.confusion import Confusions, source_accuracy
from losswright.labels.findings import Findings, expected_count
from losswright.labels.mistakes import learn_mistakes
from losswright.labels.noise import fit_noise
from losswright.labels.verified import CORRECTIONS_ONLY, ENOUGH, Verified, are_corrections, count_from_sample
from losswright.labels.votes import Votes, plurality

# People err alike on hard items, and a model trained on their consensus errs with them. The votes cannot show by how
# much, so these are the values that calibrate real crowds. The count's interval allows for none of it, and for more.
CORRELATION = 0.25  # between two votes' errors
ECHO = 1.4  # what a crowd adds to the posterior's temperature, once features have learnt from it
LEARNT = 1.0  # what a lone label's temperature gains where a model can learn the labeller's mistakes from the content
SHARING_RANGE = 0.0, 2.0


def audit_classes(
    votes: Votes,
    n_classes: int,
    predictions: Sequence[np.ndarray] = (),
    verified: Verified | None = None,
    ordered: bool = False,
    legible: bool = False,
) -> Findings:
    """Each item's class, from its votes and its features.

    Args:
        predictions: each model's probabilities, ``(items, classes)``, made without training on the item. The models
            may be trained on the ``target`` of an earlier call, which at first has no predictions.
        legible: whether the features hold all that the labellers saw, as text and pictures do. A table's outcome may
            be partly chance, so there a label that the models did not expect is no sign of a mistake.

    >>> votes = Votes.of([0, 0, 0, 1, 1, 1], source=[0, 1, 2, 0, 1, 2], answer=[0, 0, 1, 1, 1, 1])
    >>> audit_classes(votes, n_classes=2).label
    array([0, 1])
    """
    verified = verified or Verified.nothing()
    tally, everyone = votes.tally(n_classes), np.arange(votes.n_items)
    given = plurality(tally)
    known = np.full(votes.n_items, -1)
    known[verified.item] = verified.answer
    evidence, log_prior, rate_range = _weigh(votes, tally, predictions, known, ordered)

    crowded = np.mean(votes.voters[given >= 0] > 1) if len(predictions) else 0
    alone = (1 - crowded) * (legible and len(predictions) > 0)

    def terms(sharing: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        temperature = 1 + min(sharing, 1) * ECHO * crowded
        worth = votes.discount(sharing * CORRELATION) / (1 + min(sharing, 1) * LEARNT * alone)
        return evidence * (worth / temperature), log_prior / temperature

    def posterior_at(sharing: float) -> np.ndarray:
        return softmax(np.add(*terms(sharing)), axis=0)

    def doubt_of(posterior: np.ndarray) -> np.ndarray:
        return np.where(given < 0, np.nan, 1 - posterior[given, everyone])

    def settled(posterior: np.ndarray) -> np.ndarray:
        return np.where(known < 0, posterior, np.arange(n_classes)[:, None] == known)

    posterior = posterior_at(1)
    checked = verified.only(given[verified.item] >= 0)
    wrong, sample = checked.answer != given[checked.item], checked.sample(doubt_of(posterior))
    corrections = are_corrections(wrong, doubt_of(posterior)[checked.item])
    learn = len(verified.item) >= ENOUGH and not corrections
    if learn:
        posterior = learn_mistakes(*terms(), tally, verified.item, verified.answer)
    prior_doubt, posterior = doubt_of(posterior)[checked.item], settled(posterior)
    doubt = doubt_of(posterior)

    counted = learn and sample.sum() >= ENOUGH
    if counted:
        count = count_from_sample(doubt, checked.item, wrong[sample], prior_doubt[sample])
    else:
        totals = [np.nansum(doubt_of(settled(posterior_at(each)))) for each in SHARING_RANGE]
        totals += [wrong.sum() + (np.nansum(doubt) - wrong.sum()) * factor for factor in rate_range]
        count = expected_count(doubt, min(totals), max(totals))
    return Findings(
        given=given,
        label=posterior.argmax(0),
        doubt=doubt,
        certainty={"confidence": posterior.max(0)},
        target=posterior.T,
        wrong=count,
        lower_bound=not counted,
        sources=source_accuracy(votes, posterior),
        notes=(CORRECTIONS_ONLY,) if corrections else (),
    )


def _weigh(
    votes: Votes, tally: np.ndarray, predictions: Sequence[np.ndarray], known: np.ndarray, ordered: bool
) -> tuple[np.ndarray, np.ndarray, tuple[float, float]]:
    """The votes' log-likelihood, the classes' log-prior, and the multiples of the error rate that also fit."""
    n_classes = len(tally)
    if not len(predictions):
        guess = (tally + 1e-6) / (tally + 1e-6).sum(0)
        evidence, log_prior = Confusions(votes, n_classes, ordered, None).fit(guess, None, known)
        return evidence, log_prior, (1, 1)
    noise = fit_noise(np.array([each.T for each in predictions], float), tally, ordered)
    evidence = np.log(noise.matrix) @ tally
    if votes.n_sources > 1:
        guess = softmax(evidence + noise.log_prior, axis=0)
        evidence, _ = Confusions(votes, n_classes, ordered, noise.matrix).fit(guess, noise.log_prior, known)
    return evidence, noise.log_prior, noise.rate_range()
