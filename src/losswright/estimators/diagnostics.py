"""What a loss learned about the data, as tidy tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from losswright.estimators.fitting import Fitted
from losswright.estimators.partition import Split
from losswright.estimators.setup import Sample
from losswright.recipes import Recipe, Run


def diagnose(
    recipe: Recipe, fitted: Sequence[Fitted], splits: Sequence[Split], sample: Sample, sources: Sequence[str]
) -> dict[str, pd.DataFrame]:
    """The recipe's tables, with sources by name."""
    runs = [Run(one.state, one.watched, split.train) for one, split in zip(fitted, splits, strict=True)]
    tables = {
        name: pd.DataFrame(columns) for name, columns in recipe.diagnostics(runs, sample.sources).items()
    }
    for table in tables.values():
        if "source" in table:
            table["source"] = np.array(sources, dtype=object)[table["source"]]
    return tables
