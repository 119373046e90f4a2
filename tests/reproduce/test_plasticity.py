import json

import numpy as np
import pandas as pd
import pytest
import torch

from reproduce.plasticity import __main__ as script
from reproduce.plasticity import images, training
from reproduce.plasticity.training import Outcome, Schedule


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    for name in "images", "ordinal", "sources":
        (folder / name).mkdir()
    for name, shape in ("mnist", (16, 16)), ("cifar10_subset", (16, 16, 3)):
        patterns, y = random.integers(200, size=(10, *shape)), random.integers(10, size=900)
        x = (patterns[y] + random.integers(50, size=(900, *shape))).astype(np.uint8)
        np.savez(
            folder / f"images/{name}.npz", x_train=x[:700], y_train=y[:700], x_test=x[700:], y_test=y[700:]
        )

    columns = ["totalRooms", "totalBedrooms", "population", "households", "medianIncome"]
    houses = pd.DataFrame(random.uniform(1, 5, (600, 5)), columns=columns)
    houses.assign(target=1e5 * houses["medianIncome"]).to_csv(
        folder / "ordinal/california_housing.csv.gz", index=False
    )

    genres, y = np.array(["blues", "jazz", "rock"]), random.integers(3, size=200)
    songs = (
        pd.DataFrame(4 * np.eye(3)[y] + random.normal(size=(200, 3)))
        .assign(target=genres[y])
        .rename_axis("id")
    )
    songs[:140].to_csv(folder / "sources/music_train.csv.gz")
    songs[140:].to_csv(folder / "sources/music_test.csv")
    song, annotator = np.indices((140, 4)).reshape(2, -1)
    label = np.where(annotator == 0, (y[song] + 1) % 3, y[song])
    labels = {"id": song, "annotator": annotator, "label": genres[label], "target": genres[y[song]]}
    pd.DataFrame(labels).to_csv(folder / "sources/music_annotations.csv", index=False)
    return folder


def test_script_finds_the_wrong_sources(data, tmp_path, monkeypatch):
    monkeypatch.setitem(script.SIZES, "quick", script.Size(1, 1, Schedule(130, 32, 60), None, None, True))
    monkeypatch.setattr(training, "LEARNING_RATES", [3e-3])
    monkeypatch.setattr(training, "CHECKPOINTS", 2)
    monkeypatch.setattr(images, "CONDITIONS", ["label shuffle", "clean, own classes", "clean, other scanner"])
    monkeypatch.setattr(script.tables, "CONDITIONS", ["clean, own prices"])
    script.main(["--data", str(data), "--out", str(tmp_path), "--quick"])

    results = json.loads((tmp_path / "results.json").read_text())
    shuffled = results["mnist"]["label shuffle"]
    assert list(shuffled) == ["plain", "GCE", "published", "safe", "clean only"]
    assert shuffled["clean only"]["chosen"]["mean"] > 90
    weights = np.array(shuffled["safe"]["weights"].split(), dtype=float)
    assert weights[:4].max() < 0.5 < weights[4:].min()
    assert results["music"]["safe"]["rank_correlation_all"] > 0.7
    assert set(results["housing"]["clean, own prices"]["safe"]["weights"].split()) == {"1.00"}
    assert {file.name for file in tmp_path.glob("*.png")} == {"weights.png", "annotators.png"}


@pytest.mark.parametrize("condition", images.CORRUPTIONS)
def test_a_corruption_touches_the_training_rows_of_four_sources_alone(data, condition):
    pictures = images.load(data / "images/cifar10_subset.npz", None, None, small=False)
    spoilt, clean = pictures.task(condition, 0), pictures.task("none", 0)
    changed = (spoilt.train[0] != clean.train[0]).flatten(1).any(1) | (spoilt.train[1] != clean.train[1])
    assert (
        set(spoilt.sources[changed].tolist()) == set(spoilt.sources[spoilt.corrupt].tolist()) == {0, 1, 2, 3}
    )
    torch.testing.assert_close((spoilt.validation, spoilt.test), (clean.validation, clean.test))


def test_the_full_sizes_network_trains(data):
    task = images.load(data / "images/mnist.npz", 140, 20, small=False).task("none", 0)
    outcome = training.train(task, "safe", 3e-3, Schedule(75, 8, 1), 0, "cpu")
    assert outcome.chosen > 30


def test_validation_alone_chooses_the_checkpoint():
    assert Outcome(True, validation=[3, 1, 2], test=[0, 9, 5]).chosen == 9
    assert Outcome(False, validation=[3, 1, 2], test=[0, 9, 5]).chosen == 0
