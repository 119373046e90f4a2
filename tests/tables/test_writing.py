import csv
import io

import pandas as pd
import pytest

from losswright.tables import write_csv


def written(frame):
    write_csv(frame, stream := io.StringIO())
    return list(csv.reader(io.StringIO(stream.getvalue(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+cmd", "-2+3", "@SUM(A1)", " =1", "\t=1"])
@pytest.mark.parametrize("dtype", ["str", object, "category", "string[pyarrow]"])
def test_formulas_stay_text_in_cells_and_headers(text, dtype):
    frame = pd.DataFrame({text: pd.Series([text], dtype=dtype)})
    assert written(frame) == [[f"'{text}"]] * 2
    assert frame.iloc[0, 0] == text


def test_a_line_break_cannot_start_a_formula():
    assert written(pd.DataFrame({"a": ["x\r=1"]})) == [["a"], ["x\n=1"]]


def test_everything_else_is_unchanged(tmp_path):
    frame = pd.DataFrame({"x": [-1.5, None], "-1": ["-3", "a, é=b"], "mixed": [-2, None]}, index=[7, 7])
    write_csv(frame, path := tmp_path / "out.csv")
    assert path.read_bytes().decode() == 'x,-1,mixed\n-1.5,-3,-2.0\n,"a, é=b",\n'
