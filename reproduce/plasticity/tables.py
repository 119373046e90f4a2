"""California housing with made-up faults, and music genres with real annotators."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from reproduce.plasticity.training import CORRUPT_SOURCES, SOURCES, Task, mlp, standardised

# Targets are in hundreds of thousands of dollars, as in the paper.
FAULTS = {
    "random values": lambda y: y.min() + (y.max() - y.min()) * torch.rand_like(y),
    "shuffled values": lambda y: y[torch.randperm(len(y))],
    "added noise": lambda y: y + 2 * torch.randn_like(y),
}
CONDITIONS = ("none", *FAULTS, "clean, own regions", "clean, own prices", "clean, other instruments")
# An oracle that knew the true genres would drop annotators who are right less often than this.
RELIABLE = 0.6


def housing(file: Path) -> tuple[Tensor, Tensor]:
    table = pd.read_csv(file).dropna()
    counts = ["totalRooms", "totalBedrooms", "population", "households"]
    table[counts] = np.log1p(table[counts])
    values = table.pop("target") / 1e5
    return torch.tensor(table.to_numpy(np.float32)), torch.tensor(values.to_numpy(np.float32))


def housing_task(x: Tensor, y: Tensor, condition: str, seed: int) -> Task:
    """A tenth of the rows validate and a fifth test. Other instruments are scored on their own kind."""
    torch.manual_seed(seed)
    held, test, rows = torch.randperm(len(x)).tensor_split([len(x) // 10, 3 * len(x) // 10])
    x_train, x_held, x_test = standardised(x[rows], x[rows], x[held], x[test])
    y_train, sources = y[rows], torch.arange(len(rows)) % SOURCES
    order = {"clean, own regions": x_train[:, 0], "clean, own prices": y_train}.get(condition)
    if order is not None:
        sources = order.argsort().argsort() * SOURCES // len(rows)
    corrupt = (sources < CORRUPT_SOURCES) & (condition in FAULTS)
    if condition in FAULTS:
        y_train[corrupt] = FAULTS[condition](y_train[corrupt])
    if condition == "clean, other instruments":
        parts = x_train[sources == 0], x_held, x_test
        x_train[sources == 0], x_held, x_test = (part + 1.5 + 0.3 * torch.randn_like(part) for part in parts)
    network = mlp(x.shape[1], 64, 1)
    return Task((x_train, y_train), sources, corrupt, (x_held, y[held]), (x_test, y[test]), network)


class Music:
    """Each training row is one annotator's label for one song."""

    def __init__(self, folder: Path) -> None:
        self.songs = pd.read_csv(folder / "music_train.csv.gz", index_col="id")
        self.test = pd.read_csv(folder / "music_test.csv", index_col="id")
        self.labels = pd.read_csv(folder / "music_annotations.csv")
        self.labels["annotator"] = pd.factorize(self.labels["annotator"], sort=True)[0]
        self.genres = pd.Index(sorted(self.songs["target"].unique()))
        right = (self.labels["label"] == self.labels["target"]).groupby(self.labels["annotator"])
        self.accuracy, self.rows = right.mean().to_numpy(), right.size().to_numpy()

    def task(self, seed: int, truth: bool = False) -> Task:
        """A seventh of the songs validate, by the annotators' labels: a user has no others."""
        held = self.labels["id"].isin(self.songs.sample(frac=1 / 7, random_state=seed).index)
        train, validation, column = self.labels[~held], self.labels[held], "target" if truth else "label"
        tables = self.songs.loc[train["id"]], self.songs.loc[validation["id"]], self.test
        features = [torch.tensor(table.drop(columns="target").to_numpy(np.float32)) for table in tables]
        names = train[column], validation[column], self.test["target"]
        labels = [torch.tensor(self.genres.get_indexer(genres)) for genres in names]
        fit, choose, score = zip(standardised(features[0], *features), labels, strict=True)
        sources = torch.tensor(train["annotator"].to_numpy())
        corrupt = torch.tensor(self.accuracy < RELIABLE)[sources]
        network = mlp(features[0].shape[1], 64, len(self.genres))
        return Task(fit, sources, corrupt, choose, score, network, len(self.rows))
