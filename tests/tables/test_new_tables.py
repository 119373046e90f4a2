"""A file to predict on or to score is read as the training file was."""

import json
from datetime import datetime

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from losswright.errors import InputError
from losswright.tables import Encoder, prepare, prepare_test

ROWS = [
    f"{'yes' if i % 3 else 'no'};{i * 7 % 30},5;{['1', '2', 'x'][i % 3]};{i % 28 + 1}/02/2024"
    for i in range(30)
]
TRAINING = "label;size;code;day\n" + "\n".join(ROWS)


@pytest.fixture
def trained(read):
    """The encoder of a training file, as it comes back from JSON."""

    def encoder(text, target="label", **options):
        fitted = prepare(read(text, **options), target=target).encoder
        return Encoder.from_dict(json.loads(json.dumps(fitted.to_dict())))

    return encoder


def test_one_row_is_settled_as_in_training(read, trained):
    frame = read("DAY\tcode\tSize\n01/03/2024\t2\t1,234\n", like=trained(TRAINING))
    assert frame.iloc[0].tolist() == [datetime(2024, 3, 1), "2", 1.234]


def test_a_file_that_settles_itself_overrules_training(read, trained):
    frame = read("size,code,day\n1.234,1.0,01/03/2024\n0.5,x,01/31/2024\n", like=trained(TRAINING))
    assert frame.iloc[0].tolist() == [1.234, "1.0", datetime(2024, 1, 3)]


def test_rows_with_no_values_are_kept(read, trained):
    encoder = trained(TRAINING)
    frame = read("size,code,day\n,,\n1,x,\n\n,,\n,,\n\n", like=encoder)
    assert_array_equal(encoder.transform(frame)[:, 0], [np.nan, 1, np.nan, np.nan])
    assert np.isnan(encoder.transform(read("size,code,day\n,,\n", like=encoder))[0, 0])


def test_empty_rows_are_spacing_if_they_were_in_training(read, trained):
    padded = TRAINING + "\n;;;\n;;;\n"
    assert len(read(padded, like=trained(padded))) == 30


def test_one_column(read, trained):
    encoder = trained("body size;label\n" + "".join(f"{i % 9},5;{i % 2}\n" for i in range(20)))
    frame = read('body size\n1,5\n\n2,5\n""\n', like=encoder)
    assert_array_equal(encoder.transform(frame), [[1.5], [np.nan], [2.5], [np.nan]])


@pytest.mark.parametrize("row", ["no;3,5;x;2/02/2024", "3,5;x;2/02/2024", ";3,5;x;2/02/2024"])
def test_without_a_header_with_or_without_the_target(read, trained, row):
    encoder = trained("\n".join(ROWS), target="1")
    assert encoder.transform(read(row, like=encoder))[0, :4].tolist() == [3.5, 0, 0, 1]


def test_without_a_header_a_first_row_with_no_values_is_kept(read, trained):
    assert len(read(";;\n3,5;x;\n", like=trained("\n".join(ROWS), target="1"))) == 2


def test_a_model_of_numbered_columns_takes_named_ones_by_position(read):
    encoder = Encoder.fit(np.eye(3))
    for header in ("", "a,b,c\n", "1,2,3\n"):
        assert encoder.transform(read(header + "0.5,6,7\n8,9,1\n", like=encoder)).tolist() == [
            [0.5, 6, 7],
            [8, 9, 1],
        ]


def test_without_a_header_the_width_must_fit(read, trained):
    with pytest.raises(InputError, match="2 columns and none of the training table's names"):
        read("3,5;x\n4,5;x\n", like=trained("\n".join(ROWS), target="1"))


def test_what_the_model_does_not_use_cannot_stop_the_reading(read, trained):
    frame = read(
        "size;code;day;extra\n1;x;;01/02/2024\n2;x;;1,234\n" + "3;x;;1,234\n" * 9, like=trained(TRAINING)
    )
    assert frame["size"].tolist()[:2] == [1, 2]


def test_a_word_in_a_column_of_numbers_is_named(read, trained):
    with pytest.raises(InputError, match="row 2, column 'size': 'big' is not a number"):
        read("size;code;day\nbig;x;\n", like=trained(TRAINING))


def test_what_meant_no_value_in_training_still_does(read, trained):
    encoder = trained(TRAINING + "\nno;refused;x;", missing=["-9"])
    assert read("size;code;day\nrefused;x;\n-9,0;x;\n", like=encoder)["size"].isna().all()


def test_unseen_categories_are_pointed_out(read, trained):
    said = read("size;code;day\n1;y;\n2;X;\n", like=trained(TRAINING)).notes[-1]
    assert "'code' has 1 row in categories that the model does not know" in said


def test_the_training_encoding_is_tried_again(read, trained):
    encoder = trained(TRAINING.replace("x", "Łódź").encode("cp1250"), encoding="cp1250")
    for encoding in ("cp1250", "utf-8"):
        assert read("size;code;day\n1;Łódź;\n".encode(encoding), like=encoder)["code"][0] == "Łódź"


def test_a_test_file(read):
    dataset = prepare(read(TRAINING), target="label")
    text = "Label,size,code,day\nYes.,1,x,\n,2,x,\nmaybe,3,x,\nno,4,x,\n"
    features, y, _, notes, *_ = prepare_test(read(text, like=dataset), dataset)
    assert (features[:, 0].tolist(), y.tolist()) == ([1, 3, 4], [1, -1, 0])
    assert "1 row with no label" in " ".join(notes) and "'maybe'" in notes[-1]
    assert prepare_test(read(text, like=dataset), dataset, ["no"] * 4)[1].tolist() == [0] * 4
    with pytest.raises(InputError, match="none of those in training"):
        prepare_test(read(text, like=dataset), dataset, [0, 1, 0, 1])


def test_a_test_file_of_amounts(read):
    dataset = prepare(read(TRAINING), target="size", task="regression")
    frame = read("label;size;code;day\nno;1,234;x;\nno;?;x;\n", like=dataset)
    assert prepare_test(frame, dataset)[1].tolist() == [1.234]
