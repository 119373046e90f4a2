"""The Deep CCA reproduction, on made-up views whose link is not linear."""

import json

import numpy as np

from reproduce import dcca


def images(rng, rows):
    """The right half shows how far the left half's shade is from grey, which no linear map can tell."""
    shade = rng.uniform(-1, 1, (rows, 1, 1))
    halves = [level + 0.02 * rng.normal(size=(rows, 2, 2)) for level in ((shade + 1) / 2, abs(shade))]
    return (255 * np.concatenate(halves, 2).clip(0, 1)).astype(np.uint8), (3 * abs(shade)).astype(int).ravel()


def write_data(folder):
    rng = np.random.default_rng(0)
    (x_train, y_train), (x_test, y_test) = images(rng, 400), images(rng, 200)
    digits = np.arange(150) % 3
    names = ("fou", "fac", "kar", "pix", "zer", "mor")
    views = {name: np.eye(3)[digits] + 0.1 * rng.normal(size=(150, 3)) for name in names}
    (folder / "images").mkdir()
    (folder / "multiview").mkdir()
    np.savez(folder / "images/mnist.npz", x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
    np.savez(folder / "multiview/mfeat.npz", target=digits, **views)


def test_deep_cca_finds_what_linear_cca_cannot(tmp_path, monkeypatch):
    write_data(tmp_path)
    plans = {
        "halves": dcca.Plan("mnist", 1, (32,), 100, 100, 10, ("DCCALoss", "cca-zoo")),
        "six views": dcca.Plan("mfeat", 2, (8,), 40, 5, 2),
    }
    monkeypatch.setattr(dcca, "plans", lambda size: plans)
    dcca.main(["--data", str(tmp_path), "--out", str(tmp_path / "out"), "--quick"])

    halves, six = json.loads((tmp_path / "out/results.json").read_text())["experiments"].values()
    assert halves["linear CCA"]["correlation"]["mean"] < 0.3
    for loss in plans["halves"].losses:
        assert halves[loss]["correlation"]["mean"] > 0.9
        assert 0 < halves[loss]["seconds_in_loss"]["mean"] < halves[loss]["seconds"]["mean"]
    assert list(six) == ["linear CCA", *dcca.LOSSES]
    assert six["linear CCA"]["cross_view_accuracy"]["mean"] > 0.95
    assert (tmp_path / "out/correlations.png").stat().st_size > 0
