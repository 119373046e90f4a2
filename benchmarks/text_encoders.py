"""Which pretrained text encoder to recommend: a tuned logistic regression on each one's vectors.

python -m benchmarks.text_encoders --data FOLDER

It uses samples of training rows only, so that the test rows of other benchmarks have chosen nothing.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score

from benchmarks.harness import publish
from losswright.encoders import Checkpoint, encode_texts

ENCODERS = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "intfloat/e5-small-v2",
    "ibm-granite/granite-embedding-small-english-r2",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)
SAMPLES = {"sentiment": ("crowd/polarity_items.csv.gz", 1500), "topic": ("text/noisy_agnews.csv.gz", 800)}


def accuracy(vectors: np.ndarray, labels: pd.Series) -> str:
    vectors = (vectors - vectors.mean(0)) / vectors.std(0).mean()
    tuned = GridSearchCV(LogisticRegression(max_iter=500), {"C": [0.001, 0.003, 0.01, 0.03]}, cv=3)
    scores = 100 * cross_val_score(tuned, vectors, labels, cv=5)
    return f"{scores.mean():.1f} ± {scores.std(ddof=1) / np.sqrt(len(scores)):.1f}"


def main(data: Path) -> None:
    samples = {
        task: pd.read_csv(data / file).query("split == 'train'").sample(size, random_state=0)
        for task, (file, size) in SAMPLES.items()
    }
    rows, seconds = [], []
    for name in ENCODERS:
        checkpoint = Checkpoint.find(name)
        encode_texts(["Loading is not timed."], checkpoint)
        start = time.process_time()
        vectors = {
            task: encode_texts(each["text"].tolist(), checkpoint).vectors for task, each in samples.items()
        }
        seconds.append(time.process_time() - start)
        scores = {
            f"{task}, % right": accuracy(vectors[task], each["target"]) for task, each in samples.items()
        }
        rows.append({"encoder": name, **scores, "time to encode": f"{seconds[-1] / seconds[0]:.1f}x"})
    publish("text_encoders", rows, ["transformers", "sentence-transformers"], "--data FOLDER")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["LOSSWRIGHT_CACHE"] = cache
        main(parser.parse_args().data)
