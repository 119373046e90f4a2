"""Labels stay as written, and a code for no label is none."""

import numpy as np
import pandas as pd
import pytest

from losswright.tables import prepare, prepare_test, read_table


def table_of(labels, times=12):
    """Each label several times, beside a feature that rises with its place in the list."""
    places = np.repeat(np.arange(len(labels)), times)
    noise = np.random.default_rng(0).normal(0, 0.3, len(places))
    return pd.DataFrame({"x": (places + noise).round(3), "y": [labels[place] for place in places]})


@pytest.fixture
def saved(tmp_path):
    def save(frame):
        frame.to_csv(tmp_path / "labels.csv", index=False)
        return tmp_path / "labels.csv"

    return save


@pytest.mark.parametrize("as_file", [True, False])
@pytest.mark.parametrize(
    "labels",
    [
        ["APAC", "EU", "LATAM", "NA"],
        ["EMEA", "NA", "Other", "US"],
        ["1", "2", "3", "None"],
        ["Mild", "None", "Severe"],
        ["001", "01", "1", "2"],
        ["01", "02", "10"],
        ["+", "-"],
    ],
    ids=str,
)
def test_classes_as_written(saved, labels, as_file):
    table = saved(table_of(labels)) if as_file else table_of(labels)
    data = prepare(table, target="y")
    assert data.target.decode(data.y).tolist() == table_of(labels)["y"].tolist()
    assert prepare_test(table, data).y.tolist() == data.y.tolist()


@pytest.mark.parametrize("labels", [["no", "yes"], ["FEMALE", "MALE"], ["NO", "YES"], ["F", "M"]], ids=str)
def test_na_among_ordinary_words_is_no_label_unless_asked(saved, labels):
    path = saved(table_of([*labels, "NA"]))
    assert prepare(path, target="y").target.labels == tuple(labels)
    assert "NA" in prepare(read_table(path, text=["y"]), target="y").target.labels


@pytest.mark.parametrize("labels", [["ALL", "AML", "NA"], ["1", "2", "None"]], ids=str)
def test_a_word_that_marks_gaps_among_a_files_numbers_is_no_class(saved, labels):
    frame = table_of(labels).astype(object)
    frame.loc[3, "x"] = labels[-1]
    assert list(map(str, prepare(saved(frame), target="y").target.labels)) == labels[:2]


@pytest.mark.parametrize("code", [-100, -200, -999, -9, 999])
def test_a_lone_code_among_ratings_is_no_label(saved, code):
    path = saved(table_of([1, 2, 3, 4, 5, code]))
    data = prepare(path, target="y")
    assert (data.target.task, data.target.labels, len(data.y)) == ("ordinal", (1, 2, 3, 4, 5), 60)
    assert len(prepare_test(path, data).y) == 60


def test_a_code_among_measurements_that_are_never_negative():
    data = prepare(table_of([*np.linspace(2, 1400, 50), -200, -200], times=1), target="y")
    assert len(data.y) == 50 and data.y.min() == 2


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ([-200, 0, 200], {}),
        ([-100, 1], {}),
        (list(range(-100, 100, 10)), {}),
        ([1, 2, 3, 999], {"task": "classification"}),
        ([-100, 1, 2, 3], {"order": "-100,1,2,3"}),
    ],
    ids=str,
)
def test_a_number_that_only_looks_like_a_code_is_a_label(labels, options):
    frame = table_of(labels)
    data = prepare(frame, target="y", **options)
    assert len(data.y) == len(prepare_test(frame, data).y) == len(frame)


@pytest.mark.parametrize("write", [str, lambda number: number], ids=["text", "objects"])
@pytest.mark.parametrize(
    ("numbers", "task"), [([1, 2, 3, 4, 5], "ordinal"), (np.linspace(0.1, 9, 12).tolist(), "regression")]
)
def test_a_question_mark_in_a_frame_leaves_the_task_alone(numbers, task, write):
    frame = table_of(list(map(write, numbers))).astype({"y": object})
    frame.loc[0, "y"] = "?"
    data = prepare(frame, target="y")
    assert (data.target.task, len(data.y)) == (task, len(frame) - 1)
    assert len(prepare_test(frame, data).y) == len(frame) - 1


def test_na_is_a_class_in_a_format_that_has_nulls(tmp_path):
    table_of(["Asia", "Europe", "NA", None]).to_parquet(tmp_path / "labels.parquet")
    assert prepare(tmp_path / "labels.parquet", target="y").target.labels == ("Asia", "Europe", "NA")
