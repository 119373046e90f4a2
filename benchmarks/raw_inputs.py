"""The text and image data sets as a user would hold them: CSV files and folders of pictures."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

# Samples, so that one processor core encodes all of the pictures within ten minutes.
CIFAR_ROWS = {"train": 2000, "test": 500}
FACE_ROWS = {"train": 2400, "test": 600}
KNEE_ROWS = {"train": 800, "test": 300}


def write_sst5(data: Path, out: Path) -> None:
    table = pd.read_csv(data / "text/sst5.csv.gz")
    _write_parts(out, table[["text", "target"]], table["split"] == "test")


def write_noisy_agnews(data: Path, out: Path) -> None:
    table = pd.read_csv(data / "text/noisy_agnews.csv.gz")
    is_test = table["split"] == "test"
    table["target"] = table["target"].where(is_test, table["noisy_label"]).astype(int)
    _write_parts(out, table[["text", "target"]], is_test)


def write_cifar10n(data: Path, out: Path) -> None:
    """The first pictures, each in the folder that its first annotator chose. Test labels are clean."""
    stored, clean = np.load(data / "crowd/cifar10n_images.npz"), np.load(data / "images/cifar10_subset.npz")
    jpeg, offsets, classes = stored["jpeg"], stored["offsets"], stored["classes"]
    labels = np.load(data / "crowd/cifar10n_labels.npz")["labels"][:, 0]
    for row in range(CIFAR_ROWS["train"]):
        path = _made(out / "train" / classes[labels[row]] / f"{row:05}.jpg")
        path.write_bytes(jpeg[offsets[row] : offsets[row + 1]].tobytes())
    rows = _sample(len(clean["y_test"]), CIFAR_ROWS["test"])
    for row, pixels, label in zip(rows, clean["x_test"][rows], clean["y_test"][rows], strict=True):
        # The training pictures are JPEG at Pillow's default quality, so these are too.
        Image.fromarray(pixels).save(_made(out / "test" / clean["classes"][label] / f"{row:05}.jpg"))


def write_faces(data: Path, out: Path) -> None:
    stored = np.load(data / "images/utkface_32.npz")
    rows = np.arange(sum(FACE_ROWS.values()))  # the file is in random order
    is_test = rows >= FACE_ROWS["train"]
    _write_parts(out, _with_pictures(out, stored["x"][rows], stored["age"][rows]), is_test)


def write_knees(data: Path, out: Path) -> None:
    stored = np.load(data / "ordinal/knee_kl_32.npz")
    rows = {part: _sample(len(stored[f"y_{part}"]), size) for part, size in KNEE_ROWS.items()}
    pixels, grades = (
        np.concatenate([stored[f"{name}_{part}"][rows[part]] for part in rows]) for name in "xy"
    )
    _write_parts(out, _with_pictures(out, pixels, grades), np.arange(len(grades)) >= KNEE_ROWS["train"])


def _sample(rows: int, size: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


def _with_pictures(out: Path, pixels: np.ndarray, target: np.ndarray) -> pd.DataFrame:
    names = [f"pictures/{row:05}.png" for row in range(len(pixels))]
    for name, picture in zip(names, pixels, strict=True):
        Image.fromarray(picture).save(_made(out / name))
    return pd.DataFrame({"image": names, "target": target})


def _write_parts(out: Path, table: pd.DataFrame, is_test: np.ndarray | pd.Series) -> None:
    table[~is_test].to_csv(_made(out / "train.csv"), index=False)
    table[is_test].to_csv(out / "test.csv", index=False)


def _made(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
