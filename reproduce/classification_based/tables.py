"""Cross-validation on one UCI table, and the tests across tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import wilcoxon

import losswright
from reproduce.common import Run, spread

SMALL = ("iris", "wine", "sonar", "ecoli", "iono", "derm", "balance", "bcw", "pima")
LARGE = ("ann", "musk2")


def cross_validate(run: Run, table: str, **options: Any) -> losswright.Study:
    """Stratified 10-fold cross-validation of every loss on the same splits."""
    file = run.data / "uci" / (f"{table}.csv.gz" if table == "musk2" else f"{table}.csv")
    fixed = {"task": "classification", "folds": 10, "references": False, "jobs": 1}
    study = losswright.compare(file, "target", network="mlp", device=run.device, **fixed, **options)
    if study.summary["skipped"]:
        raise RuntimeError(f"On {table}, some losses failed: {study.summary['skipped']}")
    return study


def accuracies(study: losswright.Study) -> dict[str, dict[str, float]]:
    """Each loss's accuracy in percent with its spread over the repeats, and its mean best epoch."""
    return {
        loss: spread(100 * own.groupby("repeat")["score"].mean()) | {"epoch": round(own["epoch"].mean(), 1)}
        for loss, own in study.scores.groupby("loss", sort=False)
    }


def mean_accuracies(results: Mapping[str, Mapping[str, Mapping[str, float]]]) -> pd.DataFrame:
    """A row for each table and a column for each loss."""
    return pd.DataFrame({table: pd.DataFrame(own).loc["mean"] for table, own in results.items()}).T


def across_tables(means: pd.DataFrame, pairs: Sequence[tuple[str, str]]) -> dict[str, object]:
    """Means and ranks, and a two-sided Wilcoxon test of each pair, adjusted by Holm over all the pairs."""
    gains = [(means[loss] - means[rival]).round(6) for loss, rival in pairs]
    p_values = [float(wilcoxon(gain).pvalue) if gain.any() else 1.0 for gain in gains]
    tests = [
        {"loss": loss, "rival": rival, "gain": round(gain.mean(), 3)}
        | {"wins": int((gain > 0).sum()), "defeats": int((gain < 0).sum())}
        | {"p": round(p, 4), "p_holm": round(adjusted, 4)}
        for (loss, rival), gain, p, adjusted in zip(pairs, gains, p_values, holm(p_values), strict=True)
    ]
    ranks = means.rank(axis=1, ascending=False)
    return {"mean": means.mean().round(3).to_dict(), "rank": ranks.mean().round(2).to_dict(), "tests": tests}


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return stepped.clip(max=1)[order.argsort()].tolist()
