import numpy as np
import pandas as pd
import pytest

from losswright.tables import read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as table.csv, and read it."""

    def save_and_read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return save_and_read


@pytest.fixture
def table():
    """Sixty rows with two measurements, a category and a label that the first measurement hints at."""
    random = np.random.default_rng(0)
    size = random.normal(size=60).round(2)
    return pd.DataFrame(
        {
            "size": size,
            "mass": random.uniform(1, 90, 60).round(1),
            "colour": random.choice(["red", "green", "blue"], 60),
            "label": np.where(size + random.normal(size=60) > 0, "yes", "no"),
        }
    )
