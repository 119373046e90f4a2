"""A table to try ``audit`` on, with no download."""

import numpy as np
import pandas as pd

# Each simulated taster's accuracy. The last one also takes most wines of the second cultivar for the third.
_TASTERS = {
    "taster 1": 0.92,
    "taster 2": 0.88,
    "taster 3": 0.85,
    "taster 4": 0.8,
    "taster 5": 0.45,
    "taster 6": 0.9,
}
ROLES = {"target": "cultivar", "source": "taster", "item": "wine"}


def tasted_wines() -> pd.DataFrame:
    """scikit-learn's wine table, with each wine's cultivar as two or three simulated tasters gave it."""
    from sklearn.datasets import load_wine

    wines, random = load_wine(as_frame=True), np.random.default_rng(0)
    turns = random.random((len(wines.data), len(_TASTERS))).argsort(1)
    wine, taster = np.nonzero(turns < random.integers(2, 4, (len(turns), 1)))
    truth = wines.target.to_numpy()[wine]
    slips = random.random(len(wine)) > np.array([*_TASTERS.values()])[taster]
    said = (truth + slips * random.integers(1, 3, len(wine))) % 3
    said[(taster == len(_TASTERS) - 1) & (truth == 1) & (random.random(len(wine)) < 0.8)] = 2
    labels = {"wine": wine + 1, "taster": np.array([*_TASTERS])[taster], "cultivar": np.array([*"ABC"])[said]}
    return wines.data.iloc[wine].reset_index(drop=True).assign(**labels)
