import json
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from losswright.errors import InputError
from losswright.reading import limits
from losswright.tables import Encoder, as_frame


def test_matches_pandas_dummies(table):
    encoder = Encoder.fit(table)
    assert (encoder.numeric, encoder.categorical, encoder.width) == (["size", "mass"], ["colour", "label"], 7)
    assert_array_equal(encoder.transform(table), pd.get_dummies(table).to_numpy(float))


def test_columns_in_any_order_and_case_with_extras(table):
    encoder = Encoder.fit(table)
    other = table.iloc[:, ::-1].rename(columns=str.upper).assign(extra="x")
    assert_array_equal(encoder.transform(other), encoder.transform(table))
    assert_array_equal(encoder.transform(table.to_numpy()), encoder.transform(table))
    with pytest.raises(InputError, match=r"lacks 'mass'.*Did you mean 'mas'"):
        encoder.transform(table.rename(columns={"mass": "mas"}))


def test_an_array_and_its_dataframe_are_interchangeable():
    matrix = np.random.default_rng(0).normal(size=(9, 3))
    assert_array_equal(Encoder.fit(matrix).transform(pd.DataFrame(matrix)), matrix)
    assert_array_equal(Encoder.fit(pd.DataFrame(matrix)).transform(matrix.tolist()), matrix)


def test_categories_match_however_they_are_written():
    encoder = Encoder.fit({"code": ["1", "2", "x", None] * 3})
    for values in (["1.0", " 2", "?", "9"], [1.0, 2.0, np.nan, 9.0], pd.array([1, 2, None, 9])):
        assert_array_equal(
            encoder.transform({"code": values}), [[0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0], [0] * 4]
        )


def test_pandas_types():
    frame = pd.DataFrame(
        {
            "nullable": pd.array([1, None, 3], "Int8"),
            "truth": pd.array([True, None, False]),
            "objects": pd.Series([1.5, None, Decimal("2")], dtype=object),
            "text": ["1.5", "?", "2"],
            "arrow": pd.array([1.5, None, 2], "float64[pyarrow]"),
            "infinite": [1, np.inf, 2],
            "day": [date(1970, 1, 2), None, date(1970, 1, 3)],
            "zoned": pd.to_datetime(["1970-01-02 01:00+01:00", None, "1970-01-03 01:00+01:00"]),
        }
    )
    before = frame.copy()
    expected = [[1, 1, 1.5, 1.5, 1.5, 1, 1, 1], [np.nan] * 8, [3, 0, 2, 2, 2, 2, 2, 2]]
    assert_array_equal(Encoder.fit(frame).transform(frame), expected)
    pd.testing.assert_frame_equal(frame, before)


def test_a_stray_word_in_a_dataframe_gets_a_remedy_in_pandas():
    with pytest.raises(InputError, match=r"Row 21, column 'n': '3b' .*NaN.*category"):
        Encoder.fit({"n": [1, 2] * 10 + ["3b"]})


def test_dates_become_a_trend_and_their_cycles():
    encoder = Encoder.fit({"day": pd.date_range("2020-01-01", periods=800)})
    first, week_later = encoder.transform({"day": ["2021-03-01", "8 March 2021"]})
    assert (encoder.width, week_later[0] - first[0]) == (5, 7)
    assert_allclose(first[1:3], week_later[1:3], atol=1e-9)


def test_what_is_left_out_and_why(table):
    count = np.arange(60)
    frame = table.assign(
        row=count + 1,
        PatientID=count * 37 % 1009,
        key=[f"k{i}" for i in count],
        remark=[f"seen on visit {i // 2 + i % 5}, {i}" for i in count],
        one=1.0,
        site=["Anvers"] * 59 + ["ANVERS"],
        nothing=np.nan,
        year=1950 + count,
        paid=count * 37 % 1009,
        ticked=np.where(count % 2, 1, np.nan),
    )
    assert Encoder.fit(frame).dropped == {
        **dict.fromkeys(["row", "PatientID", "key"], "row id"),
        "one": "constant",
        "site": "constant",
        "nothing": "empty",
    }
    assert set(Encoder.fit(frame, select=False).dropped) == {"key", "site", "nothing"}
    assert Encoder.fit(frame).names("text") == ["remark"]
    assert Encoder.fit(frame[["ticked"]]).transform(frame)[:2].tolist() == [[1, 0], [0, 1]]


def test_a_category_with_100_000_levels_stays_narrow():
    levels = [f"c{i}" for i in range(100_000)] * 2 + ["c7"] * 50
    encoder = Encoder.fit({"shop": levels})
    assert encoder.width == limits.MAX_LEVELS + 15
    common, rarer, cut = encoder.transform({"shop": ["c7", encoder.columns[0].rarer[4], "c99999"]})
    assert (common[:100].sum(), rarer.nonzero()[0].tolist(), cut.sum()) == (1, [100, 102], 0)
    assert "32,867 commonest of the 100,000" in encoder.notes[0]


def test_the_encoded_size_is_checked_first(table, monkeypatch):
    encoder = Encoder.fit(table)
    monkeypatch.setattr(limits, "MAX_COLUMNS", 6)
    with pytest.raises(InputError, match="encoded table has 7 columns"):
        encoder.transform(table)


def test_json_round_trip(table):
    encoder = Encoder.fit(table.assign(day=pd.date_range("2020-01-01", periods=60), one=1))
    assert Encoder.from_dict(json.loads(json.dumps(encoder.to_dict(), sort_keys=True))) == encoder


def test_as_frame():
    assert list(as_frame(np.ones((1, 2)))) == ["1", "2"]
    assert list(as_frame(pd.DataFrame([[1, 2, 3, 4]], columns=[0, "a", "a", ("b", 1)]))) == [
        "0",
        "a",
        "a.1",
        "b 1",
    ]
    assert as_frame([[1.5, "a"], [2, "b"]])["1"].dtype == float
    assert as_frame([{"a": 1}, {"a": 2}])["a"].tolist() == [1, 2]
    for bad, message in (
        ([1, 2], "2D"),
        ([[1, 2], [3]], "equal length"),
        (np.ones((2, 2), complex), "Complex"),
    ):
        with pytest.raises(InputError, match=message):
            as_frame(bad)
