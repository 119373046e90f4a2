"""A file to predict on gives one row for each of its data rows, in order, and none for anything else."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from losswright.options import TrainingOptions
from losswright.tables import prepare, read_table
from losswright.tables.loading import as_table
from losswright.tables.view_dataset import prepare_views

HEADER = "name,city,age,income"
ROWS = ["Ann,Paris,30,1500", "Bo,New York,41,8500", "Cy,Paris,50,1200"]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("training") / "people.csv"
    frame = pd.DataFrame(
        {
            "name": [f"P{n}" for n in range(90)],
            "city": random.choice(["Paris", "New York", "Total"], 90),
            "age": random.integers(18, 80, 90).astype(object),
            "income": random.integers(900, 9000, 90).astype(object),
            "y": random.choice(["no", "yes"], 90),
        }
    )
    frame.loc[40:42, ["age", "income"]] = "unknown"
    frame.to_csv(path, index=False)
    return prepare(read_table(path), target="y").encoder


def incomes(encoder, frame):
    return encoder.transform(frame)[:, encoder.spans["income"].start]


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["Ann", "Ann Lee", "Total", "Sum", "#12", "#blessed", ""]),
            st.sampled_from(["Paris", "New York", "Total"]),
            st.sampled_from(["30", "61", "unknown", "NA", ""]),
            st.sampled_from(["1500", "8200", "unknown", "?", ""]),
            st.sampled_from([4, 4, 4, 3, 2]),
        ),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(["\n", "\n\n"]),
)
def test_no_row_is_taken_for_a_title_units_or_a_total(read, encoder, rows, line_end):
    written = [row[:length] for *row, length in rows]
    frame = read(line_end.join([HEADER, *map(",".join, written)]), like=encoder)
    expected = [float(row[3]) if len(row) == 4 and row[3].isdigit() else np.nan for row in written]
    assert_array_equal(incomes(encoder, frame), expected)


@pytest.mark.parametrize("last", ["Total,Rome,33,4000", "Di Rossi,,,", "Di Rossi", "Di Rossi,Rome", ",,,"])
def test_a_last_row_that_training_knows_nothing_of(read, encoder, last):
    assert len(read("\n".join([HEADER, *ROWS, last]), like=encoder)) == 4


def test_a_category_named_total_stays_even_if_it_adds_up(read, encoder):
    frame = read("city,age,income\nParis,20,1000\nNew York,30,2000\nTotal,50,3000", like=encoder)
    assert incomes(encoder, frame).tolist() == [1000, 2000, 3000]


@pytest.mark.parametrize(
    "lines",
    [
        ["Customers in May", "", HEADER, *ROWS],
        [HEADER, ",,[years],[EUR]", *ROWS],
        [HEADER, *ROWS, "Sum,,121,11200"],
        [HEADER, *ROWS, "", "Source: our own survey"],
        [HEADER, ROWS[0], "# checked up to here", ROWS[1], HEADER, ROWS[2]],
    ],
)
def test_what_is_no_data_gets_no_prediction(read, encoder, lines):
    assert incomes(encoder, read("\n".join(lines), like=encoder)).tolist() == [1500, 8500, 1200]


def test_the_first_row_of_a_file_without_a_header(read):
    rows = [f"{'ab'[n % 2]},{n * 7 % 50}.5,{n * 3 % 40},{'xy'[n % 3 == 0]}" for n in range(60)]
    rows[30] = "a,unknown,unknown,x"
    encoder = prepare(read("\n".join(rows)), target="4").encoder
    assert len(read("a,unknown,unknown\nb,3.5,4\na,7.5,9", like=encoder)) == 3


@pytest.mark.parametrize(
    "lines",
    [["[deleted],", "Fine,", "Dull,"], ["Fine,", ",", "Note: too long,", "Total,"], ["#blessed day", "Dull"]],
)
def test_texts_beside_an_empty_target_are_all_data(read, lines):
    encoder = prepare(read("review,y\n" + "good,a\nbad,b\n" * 6), target="y").encoder
    assert len(read("\n".join(["review,y", *lines]), like=encoder, separator=",")) == len(lines)


def test_files_that_are_paired_by_position_keep_their_empty_rows(tmp_path):
    values = np.random.default_rng(0).normal(size=(40, 2)).round(3)
    for name, empty in (("a", [0, 39]), ("b", [20, 21])):
        frame = pd.DataFrame(values, columns=[f"{name}1", f"{name}2"])
        frame.drop(index=empty).reindex(frame.index).to_csv(tmp_path / name, index=False)
    tables = {name: as_table(tmp_path / name, keep_empty_rows=True) for name in "ab"}
    data, _ = prepare_views(tables, (), None, select=True, options=TrainingOptions())
    assert_array_equal(data.features, np.tile(np.delete(values, [0, 20, 21, 39], axis=0), 2))
