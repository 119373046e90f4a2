from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from sklearn.base import clone
from torch import nn

import losswright as lw
from losswright.recipes import Huber
from losswright.saved.model_file import FORMAT
from tests import made_up

RELEASED = Path(__file__).parents[1] / "released" / "format-1"
SMALL = {"epochs": np.int64(4), "hidden": (6,), "learning_rates": (0.03,), "networks": 2}
KINDS = {"classification": lw.NeuralClassifier, "ordinal": lw.NeuralOrdinal, "regression": lw.NeuralRegressor}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    frame, path = made_up.table(), tmp_path_factory.mktemp("model") / "model.safetensors"
    lw.NeuralClassifier(**SMALL).fit(frame.drop(columns="label"), frame["label"]).save(path)
    return path


@pytest.mark.parametrize(
    ("task", "loss"),
    [
        ("classification", "cb3"),
        *(("ordinal", loss) for loss in ("mse", "corn", "hl-gauss", "label-diversity")),
        *(("regression", loss) for loss in ("huber", "label-diversity")),
    ],
)
def test_a_loaded_model_predicts_the_same(tmp_path, task, loss):
    frame = made_up.table(task)
    model = KINDS[task](loss=loss, **SMALL).fit(frame.drop(columns="label"), frame["label"])
    model.save(tmp_path / "m")
    table = lw.load_model(tmp_path / "m").predict_table(frame)
    pd.testing.assert_frame_equal(table, model.predict_table(frame), check_exact=True)
    assert ("spread" in table) == (loss == "label-diversity")
    assert "state/leads" not in load_file(tmp_path / "m")


def test_raw_rows_in_any_order_with_extras_unseen_categories_and_other_spellings(saved):
    model, frame = lw.load_model(saved), made_up.table(count=30, seed=1)
    expected = model.predict_proba(frame)
    messy = frame[frame.columns[::-1]].assign(extra="x", colour=frame["colour"].replace("1", "1.0"))
    np.testing.assert_array_equal(model.predict_proba(messy), expected)
    np.testing.assert_allclose(model.predict_proba(frame.assign(colour="mauve")).sum(1), np.ones(30))
    with pytest.raises(lw.InputError, match="width"):
        model.predict(frame.drop(columns="width"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[:-9],
        lambda b: b"",
        lambda b: b[:-1] + bytes([b[-1] ^ 1]),
        lambda b: b.replace(b"height", b"weight"),
    ],
)
def test_a_damaged_file_is_named(saved, tmp_path, damage):
    (tmp_path / "bad").write_bytes(damage(saved.read_bytes()))
    with pytest.raises(lw.InputError, match="bad is damaged"):
        lw.load_model(tmp_path / "bad")


def test_a_newer_or_foreign_file_is_named(saved, tmp_path):
    with safe_open(saved, "pt") as file:
        save_file(
            load_file(saved), tmp_path / "newer", file.metadata() | {"losswright_format": str(FORMAT + 1)}
        )
    save_file(load_file(saved), tmp_path / "foreign")
    with pytest.raises(lw.InputError, match=f"format {FORMAT + 1}, newer"):
        lw.load_model(tmp_path / "newer")
    with pytest.raises(lw.InputError, match="no losswright model"):
        lw.load_model(tmp_path / "foreign")


def test_a_model_on_the_users_own_network_asks_for_it(tmp_path):
    X, y = made_up.rows("classification")
    model = lw.NeuralClassifier(backbone=lambda: nn.Linear(4, 5), **SMALL).fit(X, y)
    model.save(tmp_path / "m")
    loaded = lw.load_model(tmp_path / "m", backbone=lambda: nn.Linear(4, 5))
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    for backbone in None, lambda: nn.Linear(4, 6):
        with pytest.raises(lw.InputError, match="backbone"):
            lw.load_model(tmp_path / "m", backbone=backbone)


def test_a_released_study_opens_and_its_model_predicts_as_it_did(tmp_path):
    study = lw.Study.load(RELEASED / "study")
    expected = pd.read_csv(RELEASED / "study-predictions.csv")
    pd.testing.assert_frame_equal(
        study.model.predict_table(pd.read_csv(RELEASED / "rows.csv")), expected, atol=1e-6
    )
    study.save(tmp_path)
    assert study.summary["recommended"] in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("name", ["label-diversity", "deep-cca"])
def test_a_released_model_predicts_as_it_did(name):
    model, rows = lw.load_model(RELEASED / f"{name}.safetensors"), pd.read_csv(RELEASED / "rows.csv")
    found = model.transform(rows) if name == "deep-cca" else model.predict_table(rows)
    np.testing.assert_allclose(found, pd.read_csv(RELEASED / f"{name}-predictions.csv"), atol=1e-6)


class Shifted(Huber):
    """It keeps a built-in's name, counts its steps by assignment, and decodes by a product with its state."""

    def start(self, problem, target):
        return {"steps": torch.zeros(()), "mix": torch.ones(1)}

    def loss(self, batch, state):
        state["steps"] = state["steps"] + 1
        return super().loss(batch, state)

    def value(self, outputs, state, median):
        return outputs @ state["mix"] + 1


def test_the_users_own_decoder_is_asked_for_not_lost(tmp_path):
    X, y = made_up.rows("regression")
    model = lw.NeuralRegressor(loss=Shifted(), **SMALL).fit(X, y)
    assert model.model_.ensemble.state["steps"].tolist() == [4 * each["epoch"] for each in model.settings_]
    model.save(tmp_path / "m")
    with pytest.raises(lw.InputError, match="loss=recipe"):
        lw.load_model(tmp_path / "m")
    np.testing.assert_array_equal(lw.load_model(tmp_path / "m", loss=Shifted()).predict(X), model.predict(X))


def test_a_loaded_model_can_be_cloned_and_fitted_again(saved):
    X, y = made_up.rows("classification")
    assert clone(lw.load_model(saved)).fit(X, y).classes_.tolist() == ["a", "b", "c"]


def test_a_loaded_deep_cca_takes_its_views_as_it_did(tmp_path):
    first, second = (
        pd.DataFrame(view).add_prefix(name) for view, name in zip(made_up.views(), "ab", strict=True)
    )
    model = lw.DeepCCA(epochs=2).fit(first, second)
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(
        lw.load_model(tmp_path / "m").transform(first, second), model.transform(first, second)
    )
