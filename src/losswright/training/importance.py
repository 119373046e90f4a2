"""What a model relies on: how far its score on held-out rows falls when one column is shuffled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from losswright.metrics import Labels, Prediction, Scored, bootstrap
from losswright.running.jobs import even_parts
from losswright.saved.ensemble import Ensemble
from losswright.training.fit import Fits
from losswright.training.trials import end_to_end

# The work is bounded whatever the table's size. Wide rows cost more, so fewer of them are predicted in all.
_NUMBERS_IN_ALL, _ROWS_IN_ALL = 40_000_000, (8000, 40_000)
_ROWS_A_COLUMN = 400, 3000
_ROWS_A_RARE_STRATUM = 20
_BLOCKS, _ROWS_TO_SCREEN_BY = 100, 16
_NUMBERS_AT_ONCE = 2**22
_RESAMPLES = 100


@dataclass(frozen=True)
class HeldOut:
    """Labelled rows, each with a model that did not train on it."""

    features: np.ndarray  # of the whole table
    rows: np.ndarray  # positions in it. The other arrays have an entry for each
    y: np.ndarray
    weights: np.ndarray
    model: np.ndarray  # an index into ``models``
    models: Sequence[Ensemble]

    @staticmethod
    def of(fits: Fits, name: str) -> "HeldOut":
        """The scored rows of the first repeat, each with the network of its own split."""
        dataset, (rows, split) = fits.plan.dataset, fits.held_out
        scored = dataset.is_trusted[rows]
        models = [fits.ensemble(name, [one]) for one in fits.fitted[name][: fits.kept]]
        rows, split = rows[scored], split[scored]
        return HeldOut(dataset.features, rows, dataset.y[rows], dataset.scoring_weights[rows], split, models)


def importance(held: HeldOut, spans: dict[str, slice], seed: int) -> pd.DataFrame:
    """Each column's ``importance`` in the metric's units, with its 95% interval, the highest first.

    Of very many columns, only those that move the predictions most are measured. The others get NaN.
    """
    random, target = np.random.default_rng([seed, 4]), held.models[0].target
    columns = {name: np.arange(span.start, span.stop) for name, span in spans.items()}
    budget = int(np.clip(_NUMBERS_IN_ALL / held.features.shape[1], *_ROWS_IN_ALL))
    names = _screened(held, columns, budget // _ROWS_A_COLUMN[0], random)
    count = int(np.clip(budget / len(names), *_ROWS_A_COLUMN))
    sample, weights = _stratified(target.strata(held.y), count, random)
    weights, truth = weights * held.weights[sample], target.as_labels(torch.from_numpy(held.y[sample])[None])
    predictions = list(_shuffled(held, sample, [columns[name] for name in names], random))
    scores = [float(target.metric.score(Scored.under_each(weights[None], truth, p))) for p in predictions]
    same_row = np.unique(sample, return_inverse=True)[1]
    resampled = bootstrap(target.metric, truth, predictions, same_row, weights, seed, _RESAMPLES)
    loss = target.metric.sign * (scores[0] - np.array(scores[1:])) + 0.0
    reach = 1.96 * (resampled[1:] - resampled[0]).std(1) if resampled.size else np.nan
    found = pd.DataFrame({"importance": loss, "low": loss - reach, "high": loss + reach}, index=names)
    found = found.reindex(list(spans)).rename_axis("column").reset_index()
    return found.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _screened(
    held: HeldOut, columns: dict[str, np.ndarray], most: int, random: np.random.Generator
) -> list[str]:
    """Shuffle whole blocks of columns on a few rows, and keep those that matter most, until ``most`` remain."""
    names = np.array(list(columns), dtype=object)
    while len(names) > most:
        blocks = np.array_split(names, min(len(names), _BLOCKS))
        sample = np.sort(random.choice(len(held.rows), _ROWS_TO_SCREEN_BY))
        places = [np.concatenate([columns[name] for name in block]) for block in blocks]
        plain, *shuffled = (each.predictions for each in _shuffled(held, sample, places, random))
        order = np.argsort([-float((each - plain).abs().mean()) for each in shuffled], kind="stable")
        names = np.concatenate([blocks[n] for n in order])[: max(most, len(names) // 4)]
    return names.tolist()


def _stratified(strata: np.ndarray, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """About ``count`` rows in order, and how many each stands for. A small table's rows come several times."""
    sizes = np.bincount(strata)
    least = min(_ROWS_A_RARE_STRATUM, -(-count // len(sizes)))
    taken = np.maximum(np.ceil(sizes * count / len(strata)), np.minimum(sizes, least)).astype(int)
    drawn = [np.resize(random.permutation(np.flatnonzero(strata == n)), own) for n, own in enumerate(taken)]
    sample = np.sort(np.concatenate(drawn))
    return sample, sizes[strata[sample]] / taken[strata[sample]]


def _shuffled(
    held: HeldOut, sample: np.ndarray, columns: Sequence[np.ndarray], random: np.random.Generator
) -> Iterator[Prediction]:
    """The predictions for the rows as they are, then with each set of columns taken from other rows."""
    others = random.choice(held.rows, len(sample), p=held.weights / held.weights.sum())
    own, donors, model = held.features[held.rows[sample]], held.features[others], held.model[sample]
    for _, batch in even_parts([np.arange(0), *columns], max(1, _NUMBERS_AT_ONCE // own.size)):
        # Rows lead, and the sample is in the models' order, so each model's share is one stretch.
        copies = np.repeat(own[:, None], len(batch), axis=1)
        for number, places in enumerate(batch):
            copies[:, number, places] = donors[:, places]
        predictions, labels, *_ = end_to_end(
            [held.models[n].predict(copies[model == n].reshape(-1, own.shape[1])) for n in np.unique(model)]
        )
        for number in range(len(batch)):
            part = np.s_[..., number :: len(batch)]
            yield Prediction(predictions[part], Labels(*(each[part] for each in labels)))
