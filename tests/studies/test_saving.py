import numpy as np
import pytest

import losswright as lw
from tests import made_up


@pytest.mark.parametrize("time", [None, np.arange(240)])
def test_the_loss_that_is_asked_for_is_saved_and_described(tmp_path, time):
    X, y = made_up.rows("regression", 240)
    options = made_up.ALONE | {"losses": ["hl-gauss"], "epochs": 2, "time": time}
    study = lw.compare(X, y, save="HL_Gauss", out=tmp_path, test=(X[:50] + 0.1, y[:50]), **options)
    assert (study.summary["recommended"], study.summary["saved"]) == ("mse", "hl-gauss")
    model, result = (
        lw.load_model(tmp_path),
        {each["loss"]: each for each in study.summary["results"]}["hl-gauss"],
    )
    assert model.loss == "hl-gauss"
    assert np.sqrt(np.mean((model.predict(X[:50] + 0.1) - y[:50]) ** 2)) == pytest.approx(result["test"])
    squares = (study.predictions["prediction"] - study.predictions["label"]) ** 2
    assert np.sqrt(squares.groupby(study.predictions["fold"]).mean()).mean() == pytest.approx(result["mean"])


def test_a_loss_that_is_not_compared_is_refused_before_training():
    with pytest.raises(lw.InputError, match=r"--save cb1 is none of .*: ce, gce"):
        lw.compare(*made_up.rows("classification"), losses=["gce"], save="cb1")


def test_a_loss_that_fails_leaves_the_recommended_model():
    broken = lw.Recipe(name="Broken", tasks=("classification",))
    study = lw.compare(*made_up.rows("classification"), losses=[broken], save=broken, **made_up.ALONE)
    assert study.summary["saved"] == study.model.loss == "ce"
    assert any("Broken could not be trained" in note for note in study.summary["notes"])
