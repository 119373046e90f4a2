import json

import numpy as np
import pandas as pd
import pytest

from reproduce.label_diversity.__main__ import HEADS, main
from reproduce.label_diversity.data import rotated_digits, wine
from reproduce.label_diversity.methods import METHODS


@pytest.fixture
def data(tmp_path):
    generator = np.random.default_rng(0)
    (tmp_path / "ordinal").mkdir()
    (tmp_path / "images").mkdir()
    grades = generator.integers(3, 8, 160)
    table = pd.DataFrame({"clue": grades + generator.normal(0, 0.1, 160), "target": grades})
    table.to_csv(tmp_path / "ordinal/esl.csv", index=False)
    bars = np.zeros((24, 16, 16), np.uint8)
    bars[:, 1:15, 7:9] = 255
    np.savez(tmp_path / "images/mnist.npz", x_train=bars, x_test=bars)
    knees = {f"x_{part}": bars for part in ("train", "val", "test")}
    labels = {f"y_{part}": np.arange(24, dtype=np.uint8) % 5 for part in ("train", "val", "test")}
    np.savez(tmp_path / "ordinal/knee_kl_32.npz", **knees, **labels)
    return tmp_path


def test_every_method_learns_an_easy_table_and_gets_its_scores(data):
    main(["--data", str(data), "--out", str(data / "out"), "--quick"])
    results = json.loads((data / "out/results.json").read_text())
    assert {name: list(methods) for name, methods in results["data"].items()} == {
        name: list(METHODS) for name in ("knees", "digits", "esl")
    }
    assert "fireman" in results["missing"]
    # Guessing the middle grade is off by 1.2.
    assert all(scores["mae"]["mean"] < 0.5 for scores in results["data"]["esl"].values())
    assert results["data"]["esl"]["one head"]["mae_minus_one_head"] == {"mean": 0, "std": 0}
    logits = [scores["logits"] for scores in results["heads"].values()]
    assert logits == [heads * logits[0] for heads in HEADS]
    assert {file.name for file in (data / "out").glob("*.png")} == {"heads.png", "methods.png"}


def test_digits_are_turned_by_their_label(data):
    images, angles = rotated_digits(data / "images/mnist.npz", 0).test
    down, right = np.mgrid[-7.5:8, -7.5:8]
    mixed, stretch = (
        (images[:, 0].numpy() * moment).sum((1, 2)) for moment in (2 * down * right, down**2 - right**2)
    )
    np.testing.assert_allclose(np.degrees(np.arctan2(mixed, stretch)) / 2, angles, atol=1)


def test_no_wine_is_in_two_parts(tmp_path):
    pd.DataFrame({"acid": np.arange(60) % 20, "quality": 5}).to_csv(
        tmp_path / "wine.csv", sep=";", index=False
    )
    values = [value for rows in wine(tmp_path / "wine.csv", 0) for value in rows.x.flatten().tolist()]
    assert len(values) == len(set(values)) == 20


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(SystemExit, match="none of the data sets"):
        main(["--data", str(tmp_path), "--out", str(tmp_path)])
