import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import losswright as lw
from losswright.recipes import DCCA, Batch, EckartYoung, InfoNCE, Problem
from losswright.tables.targets import Views
from tests import made_up
from tests.pretrained import saved, scene, tiny_vision_model

QUICK = {"folds": 3, "learning_rates": [0.01], "epochs": 60, "jobs": 1}
LOSSES = ("deep-cca", "eckart-young", "infonce")


def by_model(study):
    return {result["model"]: result for result in study.summary["results"]}


def test_three_views_with_a_bent_link(tmp_path):
    first, second = made_up.views()
    third = np.abs(first[:, :1])
    study = lw.correlate(first, second, third, n_components=1, out=tmp_path, **QUICK)
    results = by_model(study)
    totals = {loss: results[loss]["total_correlation"] for loss in LOSSES}
    assert min(totals.values()) > 0.85 > 0.6 > results["linear-cca"]["total_correlation"]
    assert study.summary["recommended"] == max(totals, key=totals.get) == study.model.loss
    embedded = np.hstack(lw.load_model(tmp_path).transform([first, second, third]))
    np.testing.assert_allclose(pd.read_csv(tmp_path / "embeddings.csv"), embedded)
    names = {}
    exec(study.summary["snippet"], names)
    assert [embedding.shape[1] for embedding in names["embeddings"]] == [1, 1, 1]


@pytest.mark.parametrize("recipe", [DCCA(), EckartYoung(), InfoNCE()], ids=LOSSES)
def test_a_recipes_loss_is_that_of_its_lines_of_pytorch(recipe):
    problem = Problem(Views("views", names=("a", "b", "c"), components=2), 30, (), 1, 1)
    outputs, usage = torch.randn(30, 6, generator=torch.Generator().manual_seed(0)), recipe.usage(problem, {})
    names = {"torch": torch, "F": torch.nn.functional, "outputs": outputs.split(2, 1)}
    exec(f"{usage.imports}\n{usage.before_model}\nloss = {usage.loss}", names)
    torch.testing.assert_close(recipe.loss(Batch(outputs, problem=problem), {}).mean(), names["loss"])


def test_pictures_and_their_captions_go_straight_in(tmp_path):
    random = np.random.default_rng(0)
    colours, things = random.choice(["red", "green", "blue"], 60), ["door", "boat", "scarf", "wall", "kite"]
    places = [
        "by the sea",
        "in an old town",
        "under a bridge",
        "at the market",
        "on a farm",
        "near the school",
    ]
    table = pd.DataFrame(
        {
            "picture": [f"{n}.png" for n in range(60)],
            "caption": [f"A {colour} {things[n % 5]} {places[n // 10]}" for n, colour in enumerate(colours)],
        }
    )
    for n, colour in enumerate(colours):
        saved(Image.blend(scene(n), Image.new("RGB", (96, 64), colour), 0.6), tmp_path / f"{n}.png")
    table.to_csv(tmp_path / "photos.csv", index=False)
    options = {"image_encoder": str(tiny_vision_model(tmp_path / "model")), **QUICK, "epochs": 20}
    study = lw.correlate(tmp_path / "photos.csv", views=["picture", "caption"], n_components=2, **options)
    assert by_model(study)[study.summary["recommended"]]["total_correlation"] > 1.2
    assert study.tables["embeddings"].shape == (60, 4)


def test_unrelated_views_with_more_columns_than_rows_stay_at_chance():
    first, second = np.random.default_rng(0).normal(size=(2, 60, 100))
    study = lw.correlate(first, second, **QUICK | {"epochs": 10, "folds": 5})
    assert study.summary["verdict"].startswith("Neither")
    names = {}
    exec(study.summary["snippet"], names)
    assert "DCCALoss" not in names and names["embeddings"][0].shape[1] == study.summary["components"]
    assert all(result["low"] <= 0 <= result["high"] for result in study.summary["results"])


def test_mistakes_name_their_cause():
    first, second = made_up.views(60)
    frame = pd.DataFrame(np.hstack([first, second]), columns=["a_1", "a_2", "a_3", "b_1", "b_2"])
    ids = [f"item{n}" for n in range(60)]
    for tables, options, message in [
        ([frame], {}, "Two or more views"),
        ([frame], {"views": ["a_*", "c_*"]}, "matches no column"),
        ([frame], {"views": ["a_*", "*_1"]}, "Two views hold 'a_1'"),
        ([first, second], {"losses": ["ce"]}, "Choose from deep-cca, eckart-young, infonce\\."),
        ([first, second[:50]], {}, "one row for each item"),
        ([first[:12], second[:12]], {}, "Too few rows"),
        ([first, second], {"n_components": 50}, "correlate perfectly"),
        ([frame.assign(id=ids), frame.assign(id=ids[::-1])], {}, "different orders"),
    ]:
        with pytest.raises(lw.InputError, match=message):
            lw.correlate(*tables, **options)
