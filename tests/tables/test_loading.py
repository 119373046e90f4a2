import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from losswright.errors import InputError
from losswright.tables import as_table, prepare, read_table


def test_a_path_a_read_frame_and_a_table_are_prepared_alike(tmp_path, table):
    table.to_csv(path := tmp_path / "table.csv", sep=";", decimal=",", index=False)
    frame = read_table(path)
    expected = prepare(path, target="label")
    assert "decimal comma" in " ".join(expected.notes)
    for given in (frame, as_table(path), frame[:60].copy(), pickle.loads(pickle.dumps(frame))):
        dataset = prepare(given, target="label")
        assert (dataset.notes, dataset.encoder) == (expected.notes, expected.encoder)
    assert frame.attrs == {} and type(as_table(frame).frame) is pd.DataFrame


def test_a_saved_matrix(tmp_path):
    np.save(path := tmp_path / "matrix.npy", np.eye(2))
    assert as_table(path).frame.to_dict("list") == {"1": [1, 0], "2": [0, 1]}


def test_empty_rows_can_stay_in_place(tmp_path):
    (path := tmp_path / "view.csv").write_text("a,b\n1,2\n,\n3,4\n")
    assert as_table(path, keep_empty_rows=True).frame["a"].fillna(0).tolist() == [1, 0, 3]


def test_keep_overrides_whatever_leaves_a_column_out(table):
    frame = table.assign(id=range(60), key=[f"k{i}" for i in range(60)], one=1, nothing=None)
    dataset = prepare(frame, target="label", group="colour", keep=["ID", "key", "one", "nothing", "colour"])
    assert list(dataset.encoder.spans) == [name for name in frame if name != "label"]
    for clash in ({"keep": "label"}, {"keep": "id", "drop": "id"}):
        with pytest.raises(InputError, match="--keep names"):
            prepare(frame, target="label", **clash)


def test_the_scaler_loads_without_pandas():
    code = "import sys; from losswright.tables import Scaler; print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
