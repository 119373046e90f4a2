import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler

from losswright.tables import Scaler


def scaled(matrix):
    return Scaler.fit(matrix).transform(matrix)


@pytest.mark.parametrize("rows", [2, 12, 300, 9000])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_ordinary_columns_are_standardised(rows, gaps):
    random = np.random.default_rng(rows)
    matrix = random.normal([0, 1e9, -5, 0], [1, 10, 1e-3, 1e30], (rows, 4))
    matrix[2:][random.random((rows - 2, 4)) < gaps] = np.nan
    assert scaled(matrix).dtype == np.float32
    assert_allclose(scaled(matrix), np.nan_to_num(StandardScaler().fit_transform(matrix)), atol=1e-5)


@pytest.mark.parametrize("rows", [6, 30, 2000])
@pytest.mark.parametrize("absurd", [1e6, 1e30, -1e300, 1.7e308])
@pytest.mark.parametrize("kind", ["normal", "sparse"])
def test_one_absurd_value_changes_nothing_for_the_others(rows, absurd, kind):
    clean = np.random.default_rng(0).normal(size=(rows, 1))
    if kind == "sparse":
        clean = np.zeros((rows, 1))
        clean[:2] = 1
    result = scaled(np.vstack([clean, [[absurd]]]))
    assert_allclose(result[:-1], scaled(clean), atol=1e-5)
    assert result[-1, 0] == 12 * np.sign(absurd)


def test_a_rare_category_stays_small():
    matrix = np.zeros((5000, 2))
    matrix[0], matrix[1, 1] = 1, np.nan
    assert_allclose(scaled(matrix)[0], 4, atol=0.01)


def test_constant_and_empty_columns_give_zero():
    scaler = Scaler.fit(np.tile([0, 1, 0.1, 1e300, np.nan, np.inf], (77, 1)))
    for value in (0, 5, -1.7e308, np.inf, np.nan):
        assert not scaler.transform(np.full((1, 6), value)).any()


def test_extreme_magnitudes_survive_json():
    matrix = np.random.default_rng(0).normal(size=(50, 1)) * [1, 1e-200, 1e300]
    scaler = Scaler.from_dict(json.loads(json.dumps(Scaler.fit(matrix).to_dict(), allow_nan=False)))
    assert_allclose(scaler.transform(matrix), np.tile(scaled(matrix[:, :1]), 3), atol=1e-6)


def test_the_input_is_left_alone():
    matrix = np.array([[3.0], [np.inf], [1.0], [np.nan]])
    scaled(matrix)
    assert_array_equal(matrix, [[3], [np.inf], [1], [np.nan]])
