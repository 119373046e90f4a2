"""Coverage and width of the 90% intervals on new rows, beside MAPIE's."""

import warnings

import numpy as np
import pandas as pd
from mapie.regression import ConformalizedQuantileRegressor, CrossConformalRegressor
from sklearn.ensemble import HistGradientBoostingRegressor

import losswright as lw
from benchmarks.harness import publish
from benchmarks.quality import data_folder

MOST_TRAINING_ROWS, MOST_TEST_ROWS = 3000, 3000
# The intervals were developed on the first two. The others chose nothing.
SHUFFLED = [
    *("tables/insurance.csv.gz", "ordinal/abalone.csv"),
    *("ordinal/concrete.csv", "ordinal/california_housing.csv.gz", "tables/diamonds.csv.gz"),
]


def ours(train, test, time):
    study = lw.compare(
        train, target="target", task="regression", time=time or "none", group="none", losses=["mse"],
        folds=5, repeats=1, references=False, jobs=1,
    )  # fmt: skip
    return study.model.predict_table(test)[["low", "high"]].to_numpy()


def cross_conformal(X, y, new):
    """CV+ around boosted trees. Its intervals have nearly one width."""
    model = CrossConformalRegressor(HistGradientBoostingRegressor(random_state=0), 0.9, cv=5, random_state=0)
    return model.fit_conformalize(X, y).predict_interval(new)[1][..., 0]


def quantile_conformal(X, y, new):
    """Quantile regression by boosted trees, conformalised on the last quarter of the rows."""
    cut = 3 * len(y) // 4
    trees = HistGradientBoostingRegressor(loss="quantile", quantile=0.5, random_state=0)
    model = ConformalizedQuantileRegressor(trees, 0.9).fit(X[:cut], y[:cut]).conformalize(X[cut:], y[cut:])
    return model.predict_interval(new)[1][..., 0]


def cases(data):
    """Each table's name, its training and test rows, and its column of times."""
    for path in SHUFFLED:
        frame = pd.read_csv(data / path).sample(frac=1, random_state=0)
        cut = min(MOST_TRAINING_ROWS, 2 * len(frame) // 3)
        yield path.split("/")[1].split(".")[0], frame[:cut], frame[cut : cut + MOST_TEST_ROWS], None
    # Its rows are consecutive hours. Every fifth keeps the study short, and still holds every hour of the day.
    bikes = pd.read_csv(data / "tables/bike_sharing.csv.gz").rename_axis("hours").reset_index()[::5]
    yield "bike_sharing, later rows", *_in_order(bikes), "hours"
    air = pd.DataFrame(lw.read_table(data / "wild/AirQualityUCI.csv", missing=["-200"]))
    air = air.rename(columns={"CO(GT)": "target"}).dropna(subset="target")[::2]
    yield "air_quality, later rows", *_in_order(air.filter(regex="^(Date|PT08|T$|RH|AH|target)")), "Date"


def _in_order(frame):
    return frame[: 4 * len(frame) // 5], frame[4 * len(frame) // 5 :]


def figures(ends, y):
    """The interval score is the width plus twenty times any miss: lower is better, and it cannot be gamed."""
    low, high = ends.T
    miss = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return {
        "coverage": f"{(miss == 0).mean():.1%}",
        "mean width": f"{(high - low).mean():.4g}",
        "interval score": f"{(high - low + 20 * miss).mean():.4g}",
    }


def main():
    rows = []
    for name, train, test, time in cases(data_folder(__doc__)):
        X = pd.get_dummies(pd.concat([train, test]).drop(columns=["target", *filter(None, [time])]))
        (X, new), y = np.split(X.to_numpy(float), [len(train)]), train["target"].to_numpy(float)
        with warnings.catch_warnings(action="ignore"):
            found = {
                "losswright": ours(train, test, time),
                "MAPIE, CV+": cross_conformal(X, y, new),
                "MAPIE, quantiles": quantile_conformal(X, y, new),
            }
        for method, ends in found.items():
            own = figures(ends, test["target"].to_numpy(float))
            rows.append({"table": name, "test rows": len(test), "method": method, **own})
    publish("intervals", rows, ["mapie", "scikit-learn"], "--data DATA")


if __name__ == "__main__":
    main()
