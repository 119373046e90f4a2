"""What the benchmarks of prediction quality share: the data's folder, and scikit-learn on a study's splits."""

import argparse
import warnings
from pathlib import Path

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from losswright.options import CompareOptions
from losswright.studies.compare import plan_for
from losswright.tables import prepare


def data_folder(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="see docs/reproductions.md")
    return parser.parse_args().data


def peer_predictions(model, frame, target, task=None, with_holdout=True, **options):
    """The truth and a scikit-learn model's prediction on each split that ``compare`` makes of the table.

    By default the peer trains on the hold-out's rows too, since it has no use for them.
    """
    dataset = prepare(frame, target=target, task=task)
    X, y = (
        dataset.features,
        np.array(dataset.target.values)[dataset.y] if dataset.target.labels else dataset.y,
    )
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), model)
    with warnings.catch_warnings(action="ignore"):
        for train, holdout, test in plan_for(dataset, CompareOptions(**options)).splits.splits:
            rows = np.concatenate([train, holdout]) if with_holdout else train
            yield y[test], pipeline.fit(X[rows], y[rows]).predict(X[test])


def means(study):
    """Each loss's and reference's mean score."""
    return study.scores.groupby("loss")["score"].mean()
