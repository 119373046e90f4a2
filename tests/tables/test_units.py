"""A column keeps its meaning: another unit is converted where that is certain, and is otherwise refused."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from losswright.errors import InputError
from losswright.tables import Encoder, prepare, prepare_test, read_table

USUAL = {"rate": "5%", "weight": "70 kg", "amount": "$20,000", "age": "40", "town": "Ayr", "memo": ""}


@pytest.fixture(scope="module")
def loans(tmp_path_factory):
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("training") / "loans.csv"
    pd.DataFrame(
        {
            "rate": [f"{rate:.1f}%" for rate in random.uniform(1, 20, 80)],
            "weight": [f"{weight:.1f} kg" for weight in random.uniform(50, 120, 80)],
            "amount": [f"${amount:,}" for amount in random.integers(5_000, 2_000_000, 80)],
            "age": random.integers(18, 80, 80),
            "town": random.choice(["Ayr", "Bath"], 80),
            "memo": "",
            "y": random.uniform(100, 900, 80).round(2),
        }
    ).to_csv(path, index=False)
    return prepare(read_table(path), target="y")


@pytest.fixture(params=["csv", "parquet", "frame"])
def encoded(request, loans, tmp_path):
    """The first row's features, where every row has these cells. The encoder has been through JSON."""
    encoder = Encoder.from_dict(json.loads(json.dumps(loans.encoder.to_dict())))

    def encode(rows=6, **cells):
        table = pd.DataFrame([USUAL | cells] * rows)
        if request.param != "frame":
            getattr(table, f"to_{request.param}")(tmp_path / "new", index=False)
            table = read_table(tmp_path / "new", like=encoder)
        return encoder.transform(table)[0]

    return encode


@pytest.mark.parametrize(
    "cells",
    [
        {"rate": 0.05},
        {"weight": "70000 g"},
        {"weight": "154.3236lb"},
        {"weight": 70},
        {"amount": "20000 USD"},
        {"amount": "20.000"},
        {"memo": "now in use"},
        {"memo": "#REF!"},
    ],
    ids=str,
)
def test_the_same_value_written_in_another_way(encoded, cells):
    assert_allclose(encoded(**cells), [0.05, 70, 20_000, 40, 1, 0], rtol=1e-6)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"rate": 5}, "percent sign"),
        ({"rate": 5, "rows": 1}, "percent sign"),
        ({"age": "40%"}, "bare numbers"),
        ({"amount": "¥20,000"}, "in ¥"),
        ({"amount": "20,000 SEK"}, "in SEK"),
        ({"amount": "$20"}, "around 20"),
        ({"age": 14_600}, "around 14600"),
        ({"weight": "11 st"}, "not a number in 'kg'"),
        ({"weight": "70 m"}, "not a number in 'kg'"),
        ({"rate": "#DIV/0!"}, "spreadsheet's error"),
        ({"town": "#N/A"}, "spreadsheet's error"),
    ],
    ids=str,
)
def test_another_meaning_is_refused_by_name(encoded, cells, cause):
    with pytest.raises(InputError, match=f"'{next(iter(cells))}'.*{cause}"):
        encoded(**cells)


def test_one_extreme_row_is_no_change_of_unit(encoded):
    assert encoded(rows=1, age=14_600)[3] == 14_600


def test_cents_for_dollars_in_a_column_of_wide_range():
    amounts = np.random.default_rng(0).lognormal(3, 1, (2, 500))
    encoder = Encoder.fit(pd.DataFrame({"price": amounts[0]}))
    assert len(encoder.transform(pd.DataFrame({"price": 3 * amounts[1]}))) == 500
    with pytest.raises(InputError, match="'price' has values around"):
        encoder.transform(pd.DataFrame({"price": 100 * amounts[1]}))


def test_a_test_table_whose_target_is_in_another_unit(loans):
    with pytest.raises(InputError, match="'y' has values around"):
        prepare_test(pd.DataFrame([USUAL | {"y": 45_000}] * 6), loans)


def test_a_row_of_units_that_differs_from_training(read):
    rows = [f"{n * 7 % 30}.5,{n * 11 % 40}.5,{'ab'[n % 2]}" for n in range(30)]
    encoder = prepare(read("\n".join(["depth,heat,y", "m,C,", *rows])), target="y").encoder
    assert len(read("depth,heat\nm,C\n1.5,2.5", like=encoder)) == 1
    with pytest.raises(InputError, match="'depth' is in 'ft'"):
        read("depth,heat\nft,C\n1.5,2.5", like=encoder)


def test_a_decimal_mark_that_sizes_do_not_settle(read):
    rows = [f"{1.5**n:.2f},{n % 7},{'ab'[n % 2]}" for n in range(30)]
    encoder = prepare(read("\n".join(["size,count,y", *rows])), target="y").encoder
    assert read("size,count\n20.000,3", like=encoder)["size"][0] == 20
    with pytest.raises(InputError, match=r"'size'.*--decimal"):
        read("size;count\n20.000;3", like=encoder)


@pytest.mark.parametrize("as_frame", [False, True])
def test_errors_that_were_usual_in_training_stay_gaps(read, as_frame):
    frame = pd.DataFrame({"lookup": ["#N/A", "#N/A", "1.5", "#N/A", "2.5"] * 6, "y": ["a", "b"] * 15})
    table = frame if as_frame else read(frame.to_csv(index=False))
    encoder = prepare(table, target="y").encoder
    assert np.isnan(encoder.transform(read("lookup\n#N/A\n#N/A", like=encoder))).all()


@pytest.mark.parametrize(
    "cells",
    [("63%", "33"), ("0.2", "5%"), ("$5", "€7"), ("5 $", "7%"), ("12 SEK", "9 NOK"), ("₺5", "₪7")],
    ids=str,
)
def test_a_column_of_mixed_signs_is_refused(read, cells):
    with pytest.raises(InputError, match=r"column 'x'.*not in the same unit"):
        read("x,other\n" + "".join(f"{cell},k\n" for cell in cells * 10))


def test_what_may_be_mixed(read):
    frame = read("share,price\n5%,$3\n0,4\n7%,5 USD\n")
    assert frame.to_numpy().tolist() == [[0.05, 3], [0, 4], [0.07, 5]]
    weights = [f"{n}.5 kg" for n in range(12)] + [f"{n}00 g" for n in range(1, 9)]
    frame = read("weight,other\n" + "".join(f"{weight},k\n" for weight in weights))
    assert_allclose(frame["weight"], [*np.arange(12) + 0.5, *np.arange(1, 9) / 10])
    assert "Converted 'weight' from 'g' to 'kg'." in frame.notes


@pytest.mark.parametrize("later", [1e9, "word", pd.Timestamp("2024-01-01")])
@pytest.mark.parametrize("select", [True, False])
def test_a_column_that_was_empty_in_training_is_ignored(table, select, later):
    labels = table.pop("label")
    data = prepare(table.assign(spare=np.nan), target=labels, select=select)
    assert_allclose(data.inputs.transform(table.assign(spare=later)), data.features)
