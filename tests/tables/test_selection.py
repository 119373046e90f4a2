"""Row ids are told by their values, whatever their names suggest."""

import numpy as np
import pandas as pd
import pytest

from losswright.tables import Encoder

RANDOM, ROWS = np.random.default_rng(0), 240


@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [
        ("price index", RANDOM.integers(90, 2_000, ROWS), False),
        ("Reynolds number", RANDOM.choice(5_000_000, ROWS, replace=False), False),
        ("Reynolds number", np.arange(1, ROWS + 1) * 500, False),
        ("NO", RANDOM.integers(0, 3_000, ROWS), False),
        ("humid", RANDOM.choice(9_000, ROWS, replace=False), False),
        ("NO", np.arange(ROWS) + 1, True),
        ("order number", 70_000 + RANDOM.choice(3 * ROWS, ROWS, replace=False), True),
        ("customer_id", RANDOM.choice(5_000_000, ROWS, replace=False), True),
        ("anything", RANDOM.permutation(ROWS), True),
    ],
)
def test_row_ids(name, values, is_id):
    assert Encoder.fit(pd.DataFrame({name: values})).dropped == ({name: "row id"} if is_id else {})
