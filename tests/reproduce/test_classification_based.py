import json

import numpy as np
import pandas as pd
import pytest

from reproduce.classification_based import classical, defaults, labels
from reproduce.classification_based.__main__ import main
from reproduce.classification_based.classical import Training
from reproduce.classification_based.tables import across_tables, holm


@pytest.fixture
def reproduce(tmp_path, monkeypatch):
    """Runs a part on two made-up tables: one whose classes lie far apart, and one of random labels."""
    random, target = np.random.default_rng(0), np.arange(40) % 2
    (tmp_path / "uci").mkdir()
    for file, gap in ("iris.csv", 4), ("musk2.csv.gz", 0):
        features = pd.DataFrame(random.normal(size=(40, 3)) + gap * target[:, None], columns=list("abc"))
        features.assign(target=target).to_csv(tmp_path / "uci" / file, index=False)

    def run(part, size):
        name = part.__name__.rpartition(".")[2]
        monkeypatch.setitem(part.SIZES, "quick", size)
        main(["--data", str(tmp_path), "--out", str(tmp_path), "--quick", "--part", name])
        return json.loads((tmp_path / name / "results.json").read_text())

    return run


def test_classical_protocol_learns_only_what_can_be_learned(reproduce, tmp_path):
    size = classical.Size(("iris", "musk2"), ("iris",), Training(3, 2, 1), Training(2, 2, 8))
    results = reproduce(classical, size)
    easy, hopeless = results["accuracy"].values()
    assert list(easy) == ["ce", "ce-wd", "sse", "cb1-0", "cb1", "cb2", "cb3"]
    for loss in set(easy) - {"cb1-0"}:
        assert easy[loss]["mean"] > 90 and hopeless[loss]["mean"] < 75
        assert results["across"]["mean"][loss] == pytest.approx(
            (easy[loss]["mean"] + hopeless[loss]["mean"]) / 2, abs=1e-3
        )
    robustness = results["robustness"]
    assert {"initial-weights", "order", "sample", "learning-rate", "hidden-units"} <= set(robustness)
    assert robustness["order"]["cb3"]["mean"] > 90
    assert robustness["order"]["ce"]["cod"] < robustness["label-noise"]["ce"]["cod"]
    assert {file.name for file in tmp_path.glob("classical/*.png")} == {"accuracy.png", "robustness.png"}


def test_defaults_set_each_loss_against_cross_entropy(reproduce):
    across = reproduce(defaults, defaults.Size(("iris",), 1))["across"]
    assert min(across["mean"].values()) > 90
    assert [(test["loss"], test["rival"]) for test in across["tests"]] == [(f"cb{n}", "ce") for n in "321"]


def test_flipped_digits_are_found_and_scored_against_their_true_labels(reproduce):
    cb3 = reproduce(labels, labels.Size(seeds=1, epochs=4))["losses"]["cb3"]
    assert cb3["roc_auc"]["mean"] > 0.9
    assert cb3["holdout"]["mean"] < 85 < cb3["test"]["mean"]


def test_a_loss_that_wins_on_all_eight_tables_has_the_exact_p_value():
    means = pd.DataFrame({"ce": 80.0, "tied": 80.0, "better": 81.0 + np.arange(8)})
    across = across_tables(means, [("better", "ce"), ("tied", "ce")])
    better, tied = across["tests"]
    assert (better["gain"], better["wins"], better["defeats"]) == (4.5, 8, 0)
    assert (better["p"], better["p_holm"]) == pytest.approx((2 / 2**8, 4 / 2**8), abs=1e-4)
    assert tied["p_holm"] == 1
    assert across["rank"] == {"ce": 2.5, "tied": 2.5, "better": 1}


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.7, 0.03]) == pytest.approx([0.09, 0.04, 0.7, 0.09])
