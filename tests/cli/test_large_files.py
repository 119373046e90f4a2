"""A file that is read in pieces gives what it gives when read whole."""

import gzip
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import losswright as lw
from losswright.api import predict
from losswright.reading import stretches
from losswright.reading_options import ReadOptions

ROWS = 900


def table(count=ROWS, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "name": [f"customer {n}" for n in range(count)],
            "amount": random.uniform(1, 900, count).round(2),
            "visits": random.integers(1, 50, count),
            "day": [f"{d:02}/{m:02}/2020" for d, m in random.integers(1, 13, (count, 2))],
            "city": random.choice(["Paris", "Rome", "Oslo"], count),
        }
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("model"), table(100, seed=1)
    frame.loc[0, "day"] = "12/25/2020"
    model = lw.NeuralRegressor(epochs=2, hidden=(4,), learning_rates=[0.03], networks=1)
    model.fit(frame.drop(columns="name"), frame["amount"]).save(folder / "m")
    return folder / "m"


def edited(column, rows, value, **options):
    frame = table().astype({column: object})
    frame.loc[rows, column] = value
    return frame.to_csv(index=False, **options)


def inserted(line, at):
    lines = table().to_csv(index=False).splitlines(keepends=True)
    return "".join([*lines[:at], line, *lines[at:]])


def as_parquet():
    frame = table().assign(visits=table()["visits"].astype(str), vector=list(np.ones((ROWS, 3))))
    frame.loc[ROWS - 1, ["name", "amount"]] = "Total", frame["amount"][:-1].sum()
    return frame.set_index("name").to_parquet()


def one_long_text():
    names = pa.DictionaryArray.from_arrays(np.zeros(ROWS, np.int32), ["x" * 200_000])
    parquet.write_table(pa.table({"name": names}), file := io.BytesIO(), store_schema=False)
    return file.getvalue()


PLAIN = table().to_csv(index=False)
READABLE = {
    "plain": PLAIN,
    "gzip": gzip.compress(PLAIN.encode()),
    "parquet": as_parquet(),
    "utf-16": PLAIN.encode("utf-16"),
    "a late accent in a legacy encoding": edited("city", 850, "Zürich à côté").encode("cp1252"),
    "a title, semicolons and decimal commas": "\ufeffExport\r\n\r\n"
    + table().to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
    "no header": table().drop(columns="name").to_csv(index=False, header=False),
    "one late day that comes before its month": edited("day", 777, "25/12/2020"),
    "line breaks in cells": edited("name", slice(None), 'two\n"lines"'),
    "an inch mark": inserted('a 5" pipe,1.5,2,01/01/2020,Rome\n', 400),
    "a long run of empty rows": inserted(",,,,\n" * 2500, 400),
    "a repeated header": inserted("name,amount,visits,day,city\n", 600),
    "a stretch of huge values": edited("amount", slice(600, 850), 1e7),
    "a stretch of errors": edited("amount", slice(600, 850), "#DIV/0!"),
    "a footnote": PLAIN + "\nSource: the sales team\n",
    "a total": PLAIN + f"Total,{table()['amount'].sum():.2f},,,\n",
    "a customer named Total": PLAIN + "Total,12.5,,,\n",
}
REFUSED = {
    "a word": edited("amount", 800, "plenty"),
    "a long row": inserted("x,1,2,01/01/2020,Rome,extra\n", 700),
    "an open quote": inserted('"x,1,2,01/01/2020,Rome\n', 700),
    "two currencies": edited("amount", [10, 800], ["$5", "€5"]),
    "two orders of day and month": edited("day", [10, 800], ["25/12/2020", "12/25/2020"]),
    "another unit": table().assign(amount=table()["amount"] * 1e4).to_csv(index=False),
    "a text that would fill the memory": one_long_text(),
    "an absent column": table().drop(columns="visits").to_csv(index=False),
}


@pytest.fixture
def predicted(model, tmp_path, monkeypatch):
    def predicted(content, in_pieces, out=None):
        (path := tmp_path / "new.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        monkeypatch.setattr(stretches, "STRETCH_BYTES", 8000 if in_pieces else 10**7)
        monkeypatch.setattr(stretches, "_START_BYTES", 8000)
        notes = predict.predict_file(model, path, ReadOptions(), out or (text := io.StringIO()))
        return None if out else pd.read_csv(io.StringIO(text.getvalue())), notes

    return predicted


@pytest.mark.parametrize("case", READABLE)
def test_the_rows_are_the_same(predicted, case, monkeypatch):
    sizes, write = [], predict.write_csv
    expected, _ = predicted(READABLE[case], in_pieces=False)
    monkeypatch.setattr(
        predict, "write_csv", lambda rows, *rest: sizes.append(len(rows)) or write(rows, *rest)
    )
    pd.testing.assert_frame_equal(predicted(READABLE[case], in_pieces=True)[0], expected, rtol=1e-9)
    assert len(sizes) > 1


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_the_same_place_and_nothing_is_written(predicted, case, tmp_path):
    messages = []
    for in_pieces in False, True:
        with pytest.raises(lw.InputError) as refusal:
            predicted(REFUSED[case], in_pieces, tmp_path / "out.csv")
        messages.append(str(refusal.value)[:16])
        assert [path.name for path in tmp_path.iterdir()] == ["new.csv"]
    assert messages[0] == messages[1]


def test_standard_output_gets_nothing_of_a_file_that_is_refused_late(predicted):
    with pytest.raises(lw.InputError, match="row 802"):
        predicted(edited("amount", [5, 800], ["?", "plenty"]), True, text := io.StringIO())
    assert text.getvalue() == ""


def test_notes_cover_the_whole_file_and_do_not_repeat(predicted):
    _, notes = predicted("Export\n" + edited("city", [5, 500, 880], "Bern"), in_pieces=True)
    assert notes[0].startswith("Read 900 rows and 5 columns")
    assert [sum(word in note for note in notes) for word in ("Export", "Bern", "2 later parts")] == [1, 1, 1]
