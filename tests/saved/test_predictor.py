import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import losswright as lw
from losswright.networks import ARCHITECTURES
from tests import made_up

SMALL = {"epochs": 2, "hidden": (6,), "learning_rates": (0.03,), "networks": 2}
KINDS = {"classification": lw.NeuralClassifier, "ordinal": lw.NeuralOrdinal, "regression": lw.NeuralRegressor}


def fitted(task, **options):
    frame = made_up.table(task)
    return KINDS[task](**SMALL | options).fit(frame.drop(columns="label"), frame["label"])


def assert_exports(model, X):
    module, features = model.to_torch(), model.encode(X)
    torch.export.save(
        torch.export.export(module, (features[:3],), dynamic_shapes=({0: torch.export.Dim("rows")},)),
        file := io.BytesIO(),
    )
    file.seek(0)
    expected = getattr(model, "predict_proba", model.predict)(X)
    for each in module, torch.export.load(file).module():
        np.testing.assert_allclose(each(features), expected, rtol=1e-6)
        np.testing.assert_allclose(each(features[:1]), expected[:1], rtol=1e-5)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        *(("classification", {"network": name}) for name in ARCHITECTURES),
        *(("ordinal", {"loss": loss}) for loss in ("mse", "corn", "hl-gauss", "label-diversity")),
        ("regression", {"loss": "mse"}),
        ("regression", {"loss": "label-diversity", "metric": "mae"}),
    ],
    ids=str,
)
def test_an_export_predicts_the_same_for_any_number_of_rows(task, options):
    rows = made_up.table(count=30, seed=1)
    rows.loc[2, "height"], rows.loc[3, "colour"] = 1e300, "mauve"
    assert_exports(fitted(task, **options), rows)


def test_probabilities_follow_the_classes_where_the_levels_have_another_order():
    X, y = made_up.rows("ordinal")
    order = ["poor", "fair", "good", "best"]
    assert_exports(lw.NeuralOrdinal(order=order, loss="ce", **SMALL).fit(X, np.take(order, y % 4)), X)


def test_a_backbone_is_exported_with_its_buffers_and_without_dropout(tmp_path):
    def backbone():
        return nn.Sequential(nn.Embedding(9, 3), nn.Flatten(), nn.BatchNorm1d(12), nn.Dropout())

    X = np.random.default_rng(0).integers(9, size=(60, 4))
    lw.NeuralClassifier(backbone=backbone, **SMALL).fit(X, X[:, 0] > 4).save(tmp_path / "m")
    assert_exports(lw.load_model(tmp_path / "m", backbone=backbone), X)


def test_a_released_model_is_exported():
    folder = Path(__file__).parents[1] / "released" / "format-1"
    assert_exports(lw.Study.load(folder / "study").model, pd.read_csv(folder / "rows.csv"))


def test_the_module_is_a_copy_and_runs_in_float32():
    model, rows = fitted("regression"), made_up.table(count=30)
    expected, module = model.predict(rows), model.to_torch()
    np.testing.assert_allclose(model.to_torch().float()(model.encode(rows).float()), expected, rtol=1e-4)
    for buffer in module.buffers():
        buffer.zero_()
    np.testing.assert_array_equal(model.predict(rows), expected)
