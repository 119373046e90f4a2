"""Small seeded tables that tests share."""

import numpy as np
import pandas as pd

from losswright.options import CompareOptions
from losswright.studies.compare import plan_for
from losswright.tables import prepare
from losswright.training.fit import Fits
from losswright.training.trials import Fitted

QUICK = {"folds": 3, "repeats": 1, "epochs": 8, "hidden": (8,), "learning_rates": [0.03], "jobs": 1}
ALONE = {**QUICK, "references": False}


def rows(task, count=120, seed=0, noise=0.3):
    """Four features, of which the first two decide the label."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, 4))
    signal = X[:, 0] + 0.5 * X[:, 1] + noise * random.normal(size=count)
    if task == "regression":
        return X, 1000 + 50 * signal
    levels = np.digitize(signal, [-0.9, 0, 0.9])
    return X, np.array([2, 3, 5, 6])[levels] if task == "ordinal" else np.array([*"abcc"])[levels]


def table(task="classification", count=120, seed=0):
    """The same with a text column, gaps, and the label in ``label``."""
    X, y = rows(task, count, seed)
    frame = pd.DataFrame(X.round(3), columns=["height", "width", "depth", "mass"])
    frame["colour"] = np.random.default_rng(seed).choice(["red", "green", "1"], count)
    frame.loc[::11, "depth"] = np.nan
    return frame.assign(label=y)


def views(count=300, seed=0):
    """Two views that share one factor, the second through its square."""
    random = np.random.default_rng(seed)
    shared = random.normal(size=(count, 1))
    first = np.hstack([shared, random.normal(size=(count, 2))])
    return first, np.hstack(
        [shared**2 + 0.05 * random.normal(size=(count, 1)), random.normal(size=(count, 1))]
    )


def plan(X, y, cv=None, task=None, group=None, time=None, source=None, trusted=(), **options):
    """What compare would train."""
    dataset = prepare(X, target=y, task=task, group=group, time=time, source=source, trusted=trusted)
    return plan_for(dataset, CompareOptions(**options), cv)


def fits(plan):
    """As if the plan's first recipe had been trained, and every split had chosen one rate."""
    chosen = [Fitted({}, None, None, None, {"learning_rate": 0.01})] * len(plan.splits.splits)
    return Fits(plan, {plan.recipes[0].name: chosen}, len(chosen), {}, [])
