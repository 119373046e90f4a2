"""What format 2 stored opens whole, with the same predictions. The samples are never regenerated."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import losswright as lw

SAMPLES = Path(__file__).parents[1] / "released" / "format-2"
ROWS = pd.read_csv(SAMPLES / "rows.csv")


def expected(name):
    return pd.read_csv(SAMPLES / f"{name}-predictions.csv")


@pytest.mark.parametrize("name", ["study", "audit", "mlp", "text", "vectors", "several-targets", "tags"])
def test_a_model_predicts_as_it_did(name):
    path = SAMPLES / name if (SAMPLES / name).is_dir() else SAMPLES / f"{name}.safetensors"
    written = lw.load_model(path).predict_table(ROWS).to_csv(index=False)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(written)), expected(name), atol=1e-6)


def test_views_are_embedded_as_they_were():
    np.testing.assert_allclose(
        lw.load_model(SAMPLES / "correlate").transform(ROWS), expected("correlate"), atol=1e-6
    )


@pytest.mark.parametrize("name", ["study", "audit", "correlate"])
def test_a_study_opens_whole_and_draws_its_report(name, tmp_path):
    study = lw.Study.load(SAMPLES / name)
    study.save(tmp_path)
    assert {path.name for path in tmp_path.glob("[!.]*")} == {
        "report.html",
        *(path.name for path in (SAMPLES / name).iterdir()),
    }
    assert lw.Study.load(tmp_path).summary == study.summary
