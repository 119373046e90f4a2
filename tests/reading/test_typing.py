"""What a column's cells are taken for."""

from datetime import datetime, timedelta

import pandas as pd
import pytest

from losswright.errors import InputError

MEASURES = [f"{i}.5" for i in range(30)]


@pytest.fixture
def column(read):
    """The values of a column x with these cells, beside a column that has `beside` in every row."""

    def values(cells, beside="k", separator=";", **options):
        rows = "".join(f'"{cell}"{separator}"{beside}"\n' for cell in cells)
        frame = read(f"x{separator}other\n{rows}", **options)
        values.notes = " ".join(frame.notes)
        return [None if pd.isna(value) else value for value in frame["x"]]

    return values


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234", "7"], [1234.5, 1234, 7]),
        (["1.234,5", "1.234", "7"], [1234.5, 1234, 7]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1 234,5", "1\u202f234"], [1234.5, 1234]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["1.5", "2,5"], [1.5, 2.5]),
        (["$1,200.50", "-$3", "(4.00)", "5 USD"], [1200.5, -3, -4, 5]),
        (["12.5%", "7 %"], [0.125, 0.07]),
        (["\u22122", "+3", "4-", "1e3", "\uff15"], [-2, 3, -4, 1000, 5]),
        (["inf", "-Infinity", "1"], [float("inf"), -float("inf"), 1]),
        ([f"{cell} kg" for cell in MEASURES], list(map(float, MEASURES))),
        (["1", "?", "NA", "n/a", "-", "#DIV/0!", "None", "…", ""], [1] + [None] * 8),
        (["9007199254740993", ""], [9007199254740993, None]),
        (["TRUE", "false", "?"], [True, False, None]),
        (["01234", "98765"], ["01234", "98765"]),
        (["None", "Mild", "-", "NA", "Na"], ["None", "Mild", "-", None, "Na"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["36 months", "60 months"], ["36 months", "60 months"]),
        (["0", "1", "2", "3+"] * 3, ["0", "1", "2", "3+"] * 3),
        (["18.00.00", "07.30.00"], [timedelta(hours=18), timedelta(hours=7.5)]),
        (["12:15 AM", "1:00 pm"], [timedelta(minutes=15), timedelta(hours=13)]),
    ],
)
def test_values(column, cells, expected):
    assert column(cells) == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024/3/13"],
        ["01/02/2024", "13/03/2024"],
        ["2/1/24", "3/13/24"],
        ["01.02.2024", "13.03.2024"],
        ["1 Feb 2024", "March 13th, 2024"],
        ["01-Feb-24", "Wed, 13 Mar 2024"],
        ["2024-02-01T01:30:00+01:30", "2024-03-12 19:00-0500"],
        ["2024-02-01T00:00:00.000Z", "2024-03-13 12:00 AM"],
    ],
)
def test_dates(column, cells):
    assert column(cells) == [datetime(2024, 2, 1), datetime(2024, 3, 13)]


def test_an_ambiguous_number(column):
    with pytest.raises(InputError, match=r"table.csv, row 3, column 'x': '1,234' .*--decimal"):
        column(["7", "1,234"])
    assert column(["7", "1,234"], decimal=",") == column(["7", "1,234"], beside="0,5") == [7, 1.234]
    assert column(["7", "1,234"], decimal=".") == column(["7", "1,234"], beside="0.5") == [7, 1234]


def test_an_ambiguous_point(column):
    assert column(["7", "1.234"], separator=",") == [7, 1.234]
    assert column(["7.001", "1.234"]) == [7.001, 1.234]
    assert "--decimal" in column.notes
    for cells in (["7", "1.234"], ["0.5", "0,5", "1.234"]):
        with pytest.raises(InputError, match=r"'1\.234' can be read in two ways"):
            column(cells)


def test_an_ambiguous_date(column):
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(InputError, match=r"table.csv, row 3, column 'x': '01/02/2024' .*--day-first"):
        column(cells)
    assert column(cells, day_first=True)[1] == column(cells, beside="31/01/2024")[1] == datetime(2024, 2, 1)
    assert column(cells, day_first=False)[1] == datetime(2024, 1, 2)


def test_an_impossible_date_is_named(column):
    with pytest.raises(InputError, match="'2024-13-01' is not a date"):
        column(["2024-01-01"] * 6 + ["2024-13-01"])


def test_a_word_among_measurements_is_a_gap(column):
    assert column([*MEASURES, "refused"])[-2:] == [29.5, None]
    assert "row 32, column 'x': took 'refused' as missing" in column.notes


@pytest.mark.parametrize(("numbers", "word"), [(MEASURES, "<0.5"), (["1", "2", "3"] * 10, "other")])
def test_a_word_that_may_mean_something_is_asked_about(column, numbers, word):
    cells = [*numbers, word]
    with pytest.raises(InputError, match=f"table.csv, row 32, column 'x': '{word}' .*--missing.*--text"):
        column(cells)
    assert column(cells, missing=[word]) == [*map(float, numbers), None]
    assert column(cells, text=["X"]) == cells


def test_a_missing_code_is_matched_as_a_number(column):
    assert column(["-200", "-200,0", "2,5"], missing=["-200"]) == [None, None, 2.5]


def test_text_by_request_keeps_na(column):
    assert column(["NA", "EU", ""], text=["x"]) == ["NA", "EU", None]


def test_numbered_file_names_are_no_amounts_with_a_unit(read):
    names = [f"{number}.png" for number in range(30)]
    assert read("picture,y\n" + "".join(f"{name},1\n" for name in names))["picture"].tolist() == names
