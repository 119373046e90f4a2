import json

import numpy as np
import pandas as pd
import pytest

from losswright.errors import InputError
from losswright.reading.label_studio import read_json
from losswright.tables.annotations import gather

LONG = pd.DataFrame(
    {
        "song": ["b", "a", "b", "a", "c"],
        "who": ["ann", "ann", "bob", "bob", "bob"],
        "genre": ["pop", "rock", "pop", "jazz", None],
        "tempo": [90, 120, 90, 120, 70],
        "seconds": [3.1, 8.0, 2.2, 5.5, 1.0],
    }
)
ROLES = {"target": "genre", "source": "who", "item": "song"}


def votes(found):
    rows = found.labels.frame.assign(item=found.ids.to_numpy()[found.item]).dropna()
    return sorted(map(tuple, rows.to_numpy().tolist()))


def test_what_differs_between_an_items_labels_is_no_feature():
    found = gather(LONG, **ROLES)
    assert found.ids.tolist() == ["b", "a", "c"] and found.rank.tolist() == [1, 0, 2]
    assert found.items.frame.to_dict("list") == {"tempo": [90, 120, 70]}
    assert "'seconds'" in found.notes[-1]


def test_one_column_a_rater_gives_the_same_votes():
    wide = LONG.pivot(index="song", columns="who", values="genre").reset_index()
    assert votes(gather(wide, raters="ann,bob", item="song")) == votes(gather(LONG, **ROLES))


def test_one_raters_column_as_the_target_leaves_the_others_out():
    found = gather({"size": [1, 2], "rater_1": ["a", "b"], "rater_2": ["b", "b"]}, target="rater_1")
    assert list(found.items.frame) == ["size"] and "--raters 'rater_*'" in found.notes[-1]


def test_items_that_are_missing_or_unlabelled_are_kept_and_told():
    found = gather(LONG, **ROLES, items=pd.DataFrame({"song": ["z", "a", "c"], "key": [1, 2, 3]}))
    assert found.ids.tolist() == ["b", "a", "c", "z"] and found.described.tolist() == [
        False,
        True,
        True,
        True,
    ]
    np.testing.assert_array_equal(found.items.frame["key"], [np.nan, 2, 3, 1])
    assert "lacks 1 labelled item: 'b'" in found.notes[-1]


def test_ids_are_kept_as_written(tmp_path):
    (tmp_path / "votes.csv").write_text("id,y\n1.1,a\n1.10,b\n1.1,a\n")
    assert gather(tmp_path / "votes.csv", target="y", item="id").ids.tolist() == ["1.1", "1.10"]


def test_label_studios_json():
    def annotation(who, choice, **more):
        result = [{"from_name": "mood", "value": {"choices": [choice]}}]
        return {"id": who, "completed_by": who, "result": result, **more}

    tasks = [
        {"id": 7, "data": {"text": "fine"}, "annotations": [annotation(1, "good"), annotation(2, "bad")]},
        {"id": 8, "data": {"text": "skipped"}, "annotations": [annotation(1, "bad", was_cancelled=True)]},
        {"id": 9, "data": {"text": "new"}, "annotations": []},
    ]
    found = gather(read_json("tasks.json", json.dumps(tasks)), target="mood")
    assert votes(found) == [("bad", 2, 7), ("good", 1, 7)]
    assert found.items.frame.to_dict("list") == {"text": ["fine", "skipped", "new"]}


def test_a_mechanical_turk_batch():
    batch = {
        "HITId": ["h1", "h1", "h2"],
        "AssignmentId": ["a1", "a2", "a3"],
        "WorkerId": ["w1", "w2", "w2"],
        "AssignmentStatus": ["Approved", "Rejected", "Submitted"],
        "Reward": [0.1, 0.1, 0.2],
        "Input.text": ["one", "one", "two"],
        "Answer.mood": ["good", "bad", "bad"],
    }
    found = gather(batch, target="Answer.mood")
    assert votes(found) == [("bad", "w2", "h2"), ("good", "w1", "h1")] and list(found.items.frame) == ["text"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"raters": "x*"}, "matches no column"),
        ({"raters": "who"}, "use --target"),
        ({"raters": "who,genre", "target": "genre"}, "pass it alone"),
        ({"target": "genre", "items": LONG}, "--items needs --item"),
        ({**ROLES, "items": LONG}, "several different rows"),
        ({**ROLES, "items": {"song": ["q"]}}, "None of the labelled items"),
        ({**ROLES, "item": [None, "a", "b", "a", "c"]}, "empty for 1 label, first in data row 1"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(InputError, match=message):
        gather(LONG, **given)
