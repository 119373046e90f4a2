"""A simulated column of 2,000 shops, each of which adds its own amount to the target."""

import numpy as np
import pandas as pd

import losswright
from benchmarks.harness import publish
from benchmarks.tables import catboost, measure, ours

ROWS, SHOPS, NOISE = 8000, 2000, 0.5


def main():
    random = np.random.default_rng(0)
    popularity = 1 / np.arange(50, 50 + SHOPS)
    shop = random.choice(SHOPS, 2 * ROWS, p=popularity / popularity.sum())
    X = pd.DataFrame(random.normal(size=(2 * ROWS, 3)), columns=[*"abc"])
    y = X["a"] + X["b"] * X["c"] + random.normal(size=SHOPS)[shop] + NOISE * random.normal(size=2 * ROWS)
    X["shop"] = pd.Categorical([f"shop {number}" for number in shop])
    models = {
        "tabular": ours,
        "mlp, which reads the 100 commonest": lambda X, classes: losswright.NeuralRegressor(network="mlp"),
        "CatBoost": catboost,
    }
    parts = X[:ROWS], X[ROWS:], y[:ROWS], y[ROWS:]
    rows = [
        {f"{ROWS:,} training rows, noise of {NOISE}": name, "RMSE": f"{measure(make, 'shops', parts)[0]:.3f}"}
        for name, make in models.items()
    ]
    publish("categories", rows, ["catboost"])


if __name__ == "__main__":
    main()
