"""Studies of pictures from raw input, each beside a tuned linear model on the same vectors.

python -m benchmarks.images --data FOLDER
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, make_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import losswright
from benchmarks import raw_inputs
from benchmarks.harness import publish
from losswright.tables import prepare, prepare_test

FOLDS = {"faces": 3, "knees": 3, "CIFAR-10N": 5}
STUDIES = {
    "faces": (raw_inputs.write_faces, "train.csv", "test.csv", "target", "regression"),
    "knees": (raw_inputs.write_knees, "train.csv", "test.csv", "target", "ordinal"),
    "CIFAR-10N": (raw_inputs.write_cifar10n, "train", "test", "label", "classification"),
}


def linear_scores(train: Path, test: Path, target: str, task: str, folds: int) -> tuple[float, float]:
    """Ridge or logistic regression: the best penalty's cross-validated score, and its score on the test rows."""
    data = prepare(train, target=target, task=task)
    held_out = prepare_test(test, data)

    def error(truth: np.ndarray, predicted: np.ndarray) -> float:
        predicted = predicted.clip(data.y.min(), data.y.max())
        return mean_absolute_error(truth, predicted.round() if task == "ordinal" else predicted)

    if task == "classification":
        model, grid, score = LogisticRegression(max_iter=300), {"C": np.logspace(-4, -1, 7)}, accuracy_score
    else:
        model, grid, score = Ridge(), {"alpha": np.logspace(1, 4, 7)}, error
    scorer = make_scorer(score, greater_is_better=score is accuracy_score)
    search = GridSearchCV(model, grid, scoring=scorer, cv=KFold(folds, shuffle=True, random_state=0))
    tuned = make_pipeline(StandardScaler(), search).fit(data.features, data.y)
    return abs(search.best_score_), score(held_out.y, tuned.predict(held_out.features))


def study(name: str, folder: Path) -> list[dict[str, str]]:
    """A row for each loss, best first, and one for the linear model."""
    _, train, test, target, task = STUDIES[name]
    options = {"task": task, "metric": None if task == "classification" else "mae", "references": False}
    summary = losswright.compare(
        folder / train, target=target, test=folder / test, folds=FOLDS[name], repeats=1, jobs=1, **options
    ).summary
    print(name, *summary["notes"], summary["verdict"], sep="\n", flush=True)

    def row(model: str, validated: float, tested: float, gain: str = "") -> dict[str, str]:
        scores = {"cross-validation": f"{validated:.3f}", "less the baseline": gain, "test": f"{tested:.3f}"}
        return {"data": f"{name}, {summary['metric']}", "model": model, **scores}

    def gain(result: dict[str, Any]) -> str:
        if result["loss"] == summary["baseline"]:
            return "baseline"
        return "{diff:+.3f} ({diff_low:+.3f} to {diff_high:+.3f}), p = {p_adjusted:.2g}".format(**result)

    rows = [row(each["loss"], each["mean"], each["test"], gain(each)) for each in summary["results"]]
    return [*rows, row("linear", *linear_scores(folder / train, folder / test, target, task, FOLDS[name]))]


def main(data: Path, folder: Path) -> None:
    rows = []
    for name, (write, *_) in STUDIES.items():
        write(data, folder / name)
        rows += study(name, folder / name)
    publish("images", rows, ["transformers", "scikit-learn"], "--data FOLDER")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args().data, Path(temporary))
