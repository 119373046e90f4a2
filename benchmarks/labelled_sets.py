"""Data sets whose true labels are known, in the form that ``audit`` and its peers take."""

import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import losswright
from benchmarks.raw_inputs import CIFAR_TRAINING_ROWS, _sample, write_cifar10n

VOTES = ["bluebird", "product", "cf", "zencrowd_all", "zencrowd_in", "dog", "adult", "relevance", "fact_eval"]
TABLES = {
    "phoneme": "tables/phoneme.csv.gz",
    "german_credit": "tables/german_credit.csv.gz",
    "derm": "uci/derm.csv",
    "cement_strength": "ordinal/cement_strength.csv",
    "spambase": "tables/spambase.csv.gz",
    "ann": "uci/ann.csv",
    "mfeat": "multiview/mfeat.npz",
    "telco_churn": "tables/telco_churn.csv.gz",
}
# The method's settings were chosen on these. The truth of the others chose nothing.
DEVELOPMENT = {*VOTES[:5], *list(TABLES)[:4], "music", "labelme", "news"}
TABLE_ROWS = 3000


@dataclass
class Labelled:
    """``votes`` has item, source and label. Items are the rows of ``features``, and ``truth`` is indexed by them."""

    votes: pd.DataFrame
    truth: pd.Series
    features: pd.DataFrame | None = None
    test: tuple | None = None


def votes_alone(data, name):
    votes = pd.read_csv(data / f"votes/{name}_annotations.csv.gz").rename(columns={"annotator": "source"})
    return Labelled(votes, pd.read_csv(data / f"votes/{name}_truth.csv.gz", index_col="item")["target"])


def music(data):
    songs = pd.read_csv(data / "sources/music_train.csv.gz")
    test = pd.read_csv(data / "sources/music_test.csv").drop(columns="id")
    votes = pd.read_csv(data / "sources/music_annotations.csv").rename(columns={"annotator": "source"})
    votes["item"] = pd.Index(songs.pop("id")).get_indexer(votes["id"])
    return Labelled(
        votes[["item", "source", "label"]], songs.pop("target"), songs, (test, test.pop("target"))
    )


def labelme(data):
    stored = np.load(data / "crowd/labelme.npz")
    test = _frame(stored["x_test"]), stored["y_test"]
    return Labelled(_crowd(data, "labelme"), pd.Series(stored["y_train"]), _frame(stored["x_train"]), test)


def polarity(data):
    items = pd.read_csv(data / "crowd/polarity_items.csv.gz")
    vectors, train = _text_vectors(tuple(items["text"])), (items["split"] == "train").to_numpy()
    votes = _crowd(data, "polarity")
    votes["item"] = pd.Index(items["item"][train]).get_indexer(votes["item"])
    truth = items["target"][train].reset_index(drop=True)
    return Labelled(votes, truth, _frame(vectors[train]), (_frame(vectors[~train]), items["target"][~train]))


def moviereviews(data):
    """The set has word counts and no text, so the features are their latent semantic analysis."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfTransformer

    stored = np.load(data / "crowd/moviereviews.npz")
    counts = sparse.csr_array(tuple(stored[f"train_{part}"] for part in ("counts", "indices", "indptr")))
    topics = TruncatedSVD(300, random_state=0).fit_transform(
        TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    )
    return Labelled(_crowd(data, "moviereviews"), pd.Series(stored["y_train"]), _frame(topics))


def news(data):
    table = pd.read_csv(data / "text/noisy_agnews.csv.gz")
    vectors, test = _text_vectors(tuple(table["text"])), (table["split"] == "test").to_numpy()
    rows = np.flatnonzero(~test)[_sample((~test).sum(), 5000)]
    labels, truth = (table[name].to_numpy()[rows].astype(int) for name in ("noisy_label", "target"))
    return alone(labels, truth, _frame(vectors[rows]), (_frame(vectors[test]), table["target"][test]))


def cifar10n(data):
    """The pictures that ``raw_inputs`` writes, with each one's first label."""
    stored = np.load(data / "crowd/cifar10n_labels.npz")
    rows = slice(CIFAR_TRAINING_ROWS)
    return alone(stored["labels"][rows, 0], stored["target"][rows], _frame(_picture_vectors(data)))


def planted(data, name, noise, rate=0.15):
    """A table with labels changed at ``random``, to the ``next`` class, or not at all: ``none``."""
    if name == "mfeat":
        stored = np.load(data / TABLES[name])
        table = _frame(np.hstack([stored["kar"], stored["mor"]])).assign(target=stored["target"])
    else:
        table = pd.read_csv(data / TABLES[name])
    table = table.iloc[_sample(len(table), min(len(table), TABLE_ROWS))].reset_index(drop=True)
    truth, classes = pd.factorize(table.pop("target"), sort=True)
    random = np.random.default_rng(0)
    shift = random.integers(1, len(classes), len(truth)) if noise == "random" else int(noise == "next")
    return alone((truth + shift * (random.random(len(truth)) < rate)) % len(classes), truth, table)


def alone(labels, truth, features, test=None):
    votes = pd.DataFrame({"item": np.arange(len(labels)), "source": 0, "label": labels})
    return Labelled(votes, pd.Series(truth), features, test)


def _crowd(data, name):
    return pd.read_csv(data / f"crowd/{name}_annotations.csv.gz").rename(columns={"annotator": "source"})


def _frame(matrix):
    return pd.DataFrame(matrix.astype(np.float32)).add_prefix("x")


@cache
def _text_vectors(texts):
    from losswright.encoders import Checkpoint, encode_texts

    return encode_texts(list(texts), Checkpoint.find("sentence-transformers/all-MiniLM-L6-v2")).vectors


def _picture_vectors(data):
    from losswright.encoders import Checkpoint, encode_images

    with tempfile.TemporaryDirectory() as folder:
        write_cifar10n(data, Path(folder))
        paths = sorted(Path(folder).glob("train/*/*.jpg"), key=lambda path: path.name)
        return encode_images(paths, Checkpoint.find("facebook/dinov2-small"))


def audited(labelled, is_vector=False, task="classification"):
    """Our audit, and its labels by item. The findings do not depend on the final networks, so those get one epoch."""
    items = as_vectors(labelled.features) if is_vector else labelled.features
    items = None if items is None else items.copy().reset_index(names="item")
    found = losswright.audit(
        labelled.votes, "label", sources="source", item="item", items=items, task=task, epochs=1, jobs=1
    )
    return found, found.tables["labels"].set_index("item").loc[labelled.truth.index]


def as_vectors(features):
    return pd.DataFrame({"vector": list(features.to_numpy())})


def shown(name):
    return name + " (development)" * (name in DEVELOPMENT)
