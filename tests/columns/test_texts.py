import itertools
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import losswright
from losswright.encoders import Checkpoint, encode_texts
from losswright.errors import InputError
from losswright.options import TrainingOptions
from losswright.saved.model_file import read_model
from losswright.tables import prepare
from losswright.tables.columns import Run
from losswright.tables.columns.free_text import FreeText, reads_like_prose
from losswright.tables.near_copies import near_copies
from losswright.training.splitter import Splitter
from tests.pretrained import TEXT_MODEL

THINGS = ["film", "novel", "hotel", "dinner", "concert", "camera", "garden", "journey", "museum", "lecture"]
VERDICTS = {"superb": "good", "awful": "bad", "a delight": "good", "a disaster": "bad"}
REVIEWS = pd.DataFrame(
    [(f"The {thing} was {verdict}", label) for thing in THINGS for verdict, label in VERDICTS.items()],
    columns=["review", "label"],
)


def prepared(frame, **options):
    options = TrainingOptions(text_encoder=TEXT_MODEL, **options)
    return prepare(frame, target="label", detect=True, options=options)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (REVIEWS["review"], True),
        ([f"One of five votes on item {n}" for n in range(150)] * 5, True),
        ([f"这部电影非常好看我很喜欢{n}" for n in range(20)], True),
        (["Good"] * 900 + [f"Came {n} days late, and broken" for n in range(50)], True),
        (["I agree with this in part", "I do not agree at all", "I have no view on this"] * 20, False),
        ([f"{first} {last}" for first, last in itertools.product(THINGS, THINGS)], False),
        ([f"A-{n} 17 B {n}" for n in range(50)], False),
        ([f"Head of {thing} sales" for thing in THINGS] * 30, False),
    ],
)
def test_free_text_is_told_from_categories_and_names(values, expected):
    assert reads_like_prose(pd.Series(values)) == expected


def test_a_study_of_texts_names_its_encoder_and_predicts_from_raw_text(tmp_path):
    REVIEWS.to_csv(tmp_path / "reviews.csv", index=False)
    quick = {"folds": 2, "repeats": 1, "epochs": 20, "losses": ["cb1"], "references": False, "jobs": 1}
    study = losswright.compare(
        tmp_path / "reviews.csv", target="label", text_encoder=TEXT_MODEL, out=tmp_path / "out", **quick
    )
    assert study.summary["features"]["text"] == ["review"]
    (column,) = read_model(tmp_path / "out")[0]["inputs"]["encoder"]["columns"]
    assert (column["encoder"], column["revision"]) == (TEXT_MODEL, Checkpoint.find(TEXT_MODEL).revision)
    assert str(tmp_path) not in json.dumps(read_model(tmp_path / "out")[0])
    model = losswright.load_model(tmp_path / "out")
    assert model.predict(["The play was superb", "The play was awful"]).tolist() == ["good", "bad"]


def test_texts_lie_beside_other_columns_and_long_ones_are_counted():
    frame = REVIEWS.assign(price=np.arange(40) / 7)
    frame.loc[[0, 1], "review"] = ["word " * 400, None]
    data = prepared(frame)
    assert "Cut short 1 of the 39 texts in 'review'" in " ".join(data.notes)
    assert np.isnan(data.features[1, :384]).all() and data.content["review"][1] is None
    assert_array_equal(data.features[:, 384], frame["price"])
    expected = encode_texts(frame["review"][2:].tolist(), Checkpoint.find(TEXT_MODEL)).vectors
    assert_array_equal(data.features[2:, :384], expected)


def test_options_settle_which_columns_are_text():
    frame = REVIEWS.assign(thing=np.repeat(THINGS, 4))
    assert prepared(frame).encoder.names("text") == ["review"]
    assert prepared(frame, free_text="THING").encoder.names("text") == ["review", "thing"]
    with pytest.raises(InputError, match="--free-text 'thin' is not a column"):
        prepared(frame, free_text="thin")
    with pytest.raises(InputError, match="no column of free text was found"):
        prepared(frame.astype("category"))


def test_copies_stay_together_whatever_their_other_columns():
    frame = pd.concat([REVIEWS, REVIEWS.assign(review=REVIEWS["review"].str.upper() + "!")])
    data = prepared(frame.assign(price=np.arange(80) / 7))
    groups = Splitter.of(data).groups
    assert_array_equal(groups[:40], groups[40:])
    assert len(set(groups)) == 40 and data.encoder.names("text") == ["review"]


def test_common_texts_and_chains_of_pairs_do_not_swallow_the_table():
    column, run = FreeText(), Run()
    column.name = "second"
    words = np.array([f"{n:x}" * 3 for n in range(16, 117)], dtype=object)
    comments = np.array(["No comment"] * 60 + [None] * 20 + [*words[:10]] * 2, dtype=object)
    assert len(set(near_copies([(column, comments)], run))) == 90
    first, second = np.repeat(words[:50], 2), np.roll(np.repeat(words[50:100], 2), 1)
    assert len(set(near_copies([(column, first), (column, second)], run))) == 50
    assert "link most rows together" in run.notes[0]
