import numpy as np
import pandas as pd
import pytest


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
