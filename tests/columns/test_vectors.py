import gzip
import json

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import losswright
from losswright.errors import InputError
from losswright.tables import Encoder, prepare, read_table

VECTORS = np.random.default_rng(0).normal(size=(20, 3)).round(4)
FRAME = pd.DataFrame({"size": np.arange(20) / 8, "vector": VECTORS.tolist(), "label": ["a", "b"] * 10})
WRITERS = {
    "a.parquet": FRAME.to_parquet,
    "a.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "lines.json.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "quoted.jsonl": lambda path: path.write_bytes(
        FRAME.assign(vector=VECTORS.astype(str).tolist())
        .to_json(orient="records", lines=True)
        .replace("\n", "\r")
        .encode()
    ),
    "a.csv": lambda path: FRAME.to_csv(path, index=False),
    "numpy.csv": lambda path: FRAME.assign(vector=list(VECTORS)).to_csv(path, index=False),
    "a.npz": lambda path: np.savez(
        path, size=FRAME["size"], vector=VECTORS, label=list(FRAME["label"]), classes=["a", "b"]
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_features(tmp_path, name):
    WRITERS[name](tmp_path / name)
    data, expected = prepare(tmp_path / name, target="label", detect=True), np.c_[FRAME["size"], VECTORS]
    assert data.encoder.names("vector") == ["vector"] and data.target.labels == ("a", "b")
    assert_array_equal(data.features, expected)
    restored = Encoder.from_dict(json.loads(json.dumps(data.encoder.to_dict())))
    assert_array_equal(restored.transform(FRAME), expected)
    assert_array_equal(Encoder.fit(FRAME.drop(columns="label")).transform(tmp_path / name), expected)


def test_an_estimator_takes_a_column_of_tensors():
    frame = pd.DataFrame({"vector": pd.Series(list(torch.tensor(VECTORS)), dtype=object)})
    model = losswright.NeuralClassifier(networks=1, epochs=2).fit(frame, FRAME["label"])
    assert_allclose(model.predict_proba(frame), model.predict_proba(FRAME))


def test_gaps_and_wrong_lengths():
    encoder = Encoder.fit(FRAME[["vector"]])
    found = encoder.transform({"vector": [None, [], [1, None, np.inf]]})
    assert_array_equal(found, [[np.nan] * 3, [np.nan] * 3, [1, np.nan, np.nan]])
    for cell, message in (
        ([1.0, 2.0], "has 2 numbers"),
        ("[1 ... 3]", "left out"),
        ("many", "is not a list"),
    ):
        with pytest.raises(InputError, match=f"Row 2 of 'vector' .*{message}"):
            encoder.transform({"vector": [[1.0, 2.0, 3.0], cell]})


def test_other_lists_are_no_vectors():
    frame = FRAME.assign(
        visits=[[1] * (row % 5 + 1) for row in range(20)],
        tags=[["x"], ["y"]] * 10,
        band=["(18, 25)", "(25, 40)"] * 10,
    )
    encoder = prepare(frame, target="label", detect=True).encoder
    assert encoder.dropped == {"visits": "lists of unequal length"} and encoder.categorical == [
        "tags",
        "band",
    ]


def test_json_lines_as_programs_write_them(tmp_path):
    lines = ['{"a": 1, "user": {"name": "x\u2028y"}}', "", '{"a": null, "text": "cut \\ud83d"}']
    (tmp_path / "a.jsonl").write_bytes(gzip.compress("\r\n".join(lines).encode("utf-8-sig")))
    assert read_table(tmp_path / "a.jsonl").astype(object).fillna("").to_dict("list") == {
        "a": [1, ""],
        "user.name": ["x\u2028y", ""],
        "text": ["", "cut ?"],
    }
    for broken, message in (('{"a": 2', "line 2: Expecting"), ("[2]", "line 2: it is not an object")):
        (tmp_path / "a.jsonl").write_text('{"a": 1}\n' + broken)
        with pytest.raises(InputError, match=message):
            read_table(tmp_path / "a.jsonl")


def test_the_target_picks_the_arrays_and_objects_are_never_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", x=VECTORS, y=np.arange(20) % 2, more=np.ones((50, 3)))
    assert list(read_table(tmp_path / "a.npz", target="y")) == ["x", "y"]
    np.savez(tmp_path / "a.npz", x=np.array([{}], dtype=object))
    with pytest.raises(InputError, match="not as objects"):
        read_table(tmp_path / "a.npz")
    (tmp_path / "a.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:50])
    with pytest.raises(InputError, match=r"Cannot read a\.npz"):
        read_table(tmp_path / "a.npz")
