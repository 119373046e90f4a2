"""Studies of raw text, by n-grams and by a pretrained encoder, each beside a tuned linear model."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_union
from sklearn.preprocessing import StandardScaler

import losswright
from benchmarks import raw_inputs
from benchmarks.harness import publish
from losswright.encoders import Checkpoint, encode_texts

FOLDS = 5
# Its writer, its encoder, and the losses to set against the baseline.
DATA_SETS = {
    "SST-5": (
        raw_inputs.write_sst5,
        "intfloat/e5-small-v2",
        {"task": "ordinal", "losses": ["mse", "corn", "label-diversity"]},
    ),
    "noisy AG News": (
        raw_inputs.write_noisy_agnews,
        "sentence-transformers/all-MiniLM-L6-v2",
        {"task": "classification", "losses": ["gce", "cb1"]},
    ),
}


def linear_probabilities(train: pd.DataFrame, test: pd.DataFrame, encoder: str | None) -> np.ndarray:
    """Logistic regression, with C chosen on a fifth of the training rows and then fitted to all of them."""
    if encoder:
        inputs = [
            encode_texts(part["text"].tolist(), Checkpoint.find(encoder)).vectors for part in (train, test)
        ]
        features, choices = StandardScaler(), (0.0003, 0.001, 0.003, 0.01, 0.03)
    else:
        inputs, choices = [train["text"], test["text"]], (0.5, 1, 2, 4)
        shared = {"sublinear_tf": True, "min_df": 2, "dtype": np.float32}
        features = make_union(
            TfidfVectorizer(ngram_range=(1, 2), **shared),
            TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), **shared),
        )
    x, y = features.fit_transform(inputs[0]), train["target"]
    fitting, held, y_fitting, y_held = train_test_split(x, y, test_size=0.2, stratify=y, random_state=0)
    model = LogisticRegression(max_iter=300, warm_start=True)
    losses = [
        log_loss(y_held, model.set_params(C=c).fit(fitting, y_fitting).predict_proba(held)) for c in choices
    ]
    return (
        model.set_params(C=choices[np.argmin(losses)]).fit(x, y).predict_proba(features.transform(inputs[1]))
    )


def measure(name: str, folder: Path, encoder: str | None, options: dict) -> dict[str, str]:
    train, test = (pd.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
    probabilities, labels = linear_probabilities(train, test, encoder), np.unique(train["target"])
    if options["task"] == "ordinal":
        median = labels[(probabilities.cumsum(1) < 0.5).sum(1)]
        linear = np.abs(median - test["target"]).mean()
    else:
        linear = (labels[probabilities.argmax(1)] == test["target"]).mean()
    start = time.process_time()
    summary = losswright.compare(
        folder / "train.csv", target="target", test=folder / "test.csv", text_encoder=encoder,
        folds=FOLDS, references=False, jobs=1, **options,
    ).summary  # fmt: skip
    results = {row["loss"]: row for row in summary["results"]}
    print(name, encoder, results, summary["verdict"], summary["notes"], sep="\n", flush=True)
    best = summary["results"][0]["loss"]
    return {
        "data": f"{name}, {summary['metric']}",
        "features": encoder.split("/")[1] if encoder else "n-grams",
        "linear model": f"{linear:.3f}",
        "baseline loss": f"{results[summary['baseline']]['test']:.3f}",
        "first in cross-validation": f"{results[best]['test']:.3f} ({best})",
        "recommended": summary["recommended"],
        "processor seconds": f"{time.process_time() - start:.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.text", description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="a folder with text/sst5.csv.gz and the like"
    )
    data, rows = parser.parse_args().data, []
    for name, (write, encoder, options) in DATA_SETS.items():
        with tempfile.TemporaryDirectory() as folder:
            write(data, Path(folder))
            for own in (None, encoder):
                rows.append(measure(name, Path(folder), own, options))
                print(rows[-1], flush=True)
    publish("text", rows, ["scikit-learn", "sentence-transformers"], "--data FOLDER")


if __name__ == "__main__":
    main()
