"""The data sets, each as training, validation and test rows of ordered classes."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor


class Rows(NamedTuple):
    x: Tensor
    y: Tensor


class Split(NamedTuple):
    train: Rows
    validation: Rows
    test: Rows


class DataSet(NamedTuple):
    """A file, how to split it for a seed, and how to train on it at the default size."""

    file: str
    load: Callable[[Path, int], Split]
    epochs: int
    batch_size: int
    seeds: int


def knees(file: Path, seed: int) -> Split:
    """The official split, in which no patient is shared."""
    arrays = np.load(file)
    return Split(
        *(
            Rows(
                torch.tensor(arrays[f"x_{part}"]).unsqueeze(1) / 64 - 2,
                torch.tensor(arrays[f"y_{part}"]).float(),
            )
            for part in ("train", "val", "test")
        )
    )


def rotated_digits(file: Path, seed: int) -> Split:
    """5,000 training, 1,000 validation and 5,000 test digits, turned by whole angles up to 45 degrees."""
    arrays, generator = np.load(file), torch.Generator().manual_seed(seed)

    def rotate(images: np.ndarray, count: int) -> Rows:
        chosen = torch.from_numpy(images)[torch.randperm(len(images), generator=generator)[:count]]
        angles = torch.randint(-45, 46, (len(chosen),), generator=generator).float()
        cos, sin, zero = angles.deg2rad().cos(), angles.deg2rad().sin(), torch.zeros(len(chosen))
        turns = torch.stack([cos, -sin, zero, sin, cos, zero], 1).view(-1, 2, 3)
        upright = chosen.unsqueeze(1) / 255
        grid = F.affine_grid(turns, list(upright.shape), align_corners=False)
        return Rows(F.grid_sample(upright, grid, align_corners=False), angles)

    x, y = rotate(arrays["x_train"], 6000)
    cut = len(y) // 6
    return Split(Rows(x[cut:], y[cut:]), Rows(x[:cut], y[:cut]), rotate(arrays["x_test"], 5000))


def table(file: Path, seed: int) -> Split:
    return _at_random(pd.read_csv(file), seed)


def wine(file: Path, seed: int) -> Split:
    """Repeated rows are dropped, since they would leak between the parts."""
    return _at_random(pd.read_csv(file, sep=";").drop_duplicates(), seed)


def fireman(file: Path, seed: int) -> Split:
    """The CORN authors' split."""
    parts = pd.read_csv(file.with_name("fireman_split.csv"))["split"]
    return _standardised(
        pd.read_csv(file), [np.flatnonzero(parts == name) for name in ("train", "valid", "test")]
    )


def _at_random(frame: pd.DataFrame, seed: int) -> Split:
    order = np.random.default_rng(seed).permutation(len(frame))
    return _standardised(frame, np.split(order, [int(0.6 * len(frame)), int(0.8 * len(frame))]))


def _standardised(frame: pd.DataFrame, parts: list[np.ndarray]) -> Split:
    x = torch.tensor(pd.get_dummies(frame.iloc[:, :-1]).to_numpy(np.float32))
    y = torch.tensor(frame.iloc[:, -1].to_numpy(np.float32))
    x = (x - x[parts[0]].mean(0)) / x[parts[0]].std(0).clamp(min=1e-8)
    return Split(*(Rows(x[rows], y[rows]) for rows in parts))


DATA_SETS = {
    "knees": DataSet("ordinal/knee_kl_32.npz", knees, epochs=10, batch_size=64, seeds=3),
    "digits": DataSet("images/mnist.npz", rotated_digits, epochs=12, batch_size=64, seeds=3),
    "wine": DataSet("ordinal/winequality-red.csv", wine, epochs=30, batch_size=64, seeds=5),
    "cement": DataSet("ordinal/cement_strength.csv", table, epochs=80, batch_size=64, seeds=5),
    "esl": DataSet("ordinal/esl.csv", table, epochs=60, batch_size=64, seeds=5),
    "era": DataSet("ordinal/era.csv", table, epochs=30, batch_size=64, seeds=5),
    "abalone": DataSet("ordinal/abalone.csv", table, epochs=30, batch_size=128, seeds=5),
    "fireman": DataSet("ordinal/fireman.csv.gz", fireman, epochs=10, batch_size=256, seeds=3),
}
