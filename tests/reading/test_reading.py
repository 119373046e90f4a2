"""Formats, headers and the rows around a table."""

import gzip
import subprocess
import sys
from datetime import date, datetime, time
from decimal import Decimal

import openpyxl
import pandas as pd
import pytest

from losswright.errors import InputError
from losswright.reading import limits
from losswright.tables import Encoder, find_column, read_table

PLAIN = "size,city,label\n1.5,München,yes\n2.25,Zürich,no\n-3,München,yes\n4,Zürich,no\n"
VALUES = {
    "size": [1.5, 2.25, -3, 4],
    "city": ["München", "Zürich"] * 2,
    "label": ["yes", "no"] * 2,
}
HEADER, ROWS = PLAIN.split("\n", 1)
SAME = {
    "plain": PLAIN,
    "tabs": PLAIN.replace(",", "\t"),
    "tabs and spaces": PLAIN.replace(",", "\t "),
    "pipes": PLAIN.replace(",", " | "),
    "aligned": "  " + PLAIN.replace(",", "    ").replace("\n", " \n  "),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "single quotes": PLAIN.replace("München", "'München'").replace("Zürich", "'Zürich'"),
    "space before quotes": PLAIN.replace("München", ' "München"'),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.encode("utf-16"),
    "windows": PLAIN.encode("cp1252"),
    "gzip": gzip.compress(PLAIN.encode()),
    "title": "Survey, 2024\n\n" + PLAIN,
    "padded title": "Survey,,\nExported:,2024-01-31,\n,,\n" + PLAIN,
    "separator line": "sep=,\n" + PLAIN,
    "comments": "# made by hand\n" + PLAIN + "# checked\n",
    "commented header": "# " + PLAIN,
    "group names": "Measures,,Outcome\n" + PLAIN,
    "units": f"{HEADER}\ncm,,\n{ROWS}",
    "empty rows": PLAIN.replace("no\n", "no\n\n,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in PLAIN.splitlines()),
    "re-saved": PLAIN.replace(",", ";").replace("\n", ";;,,,\n"),
    "total": PLAIN + "Total,,4\n",
    "footnote": PLAIN + "\nSource: the office\n",
    "joined files": PLAIN.replace("-3", f"{HEADER}\n-3"),
}


def notes(frame):
    return " ".join(frame.notes)


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_table(read, form):
    assert read(SAME[form]).to_dict("list") == VALUES


def test_notes_say_how_the_file_was_read(read):
    said = notes(read(("Survey\n" + SAME["decimal commas"] + ";;\n").encode("cp1252")))
    for fact in ("4 rows", "semicolon", "cp1252", "'Survey'", "1 empty row", "decimal comma"):
        assert fact in said


def test_a_late_accent_decides_the_encoding(read):
    assert read("n,city\n" + "1,Rome\n" * 40_000 + "2,Köln\n")["city"].iloc[-1] == "Köln"


def test_options_replace_the_guesses(read):
    raw = "one\ntwo\n1:Łódź\n2:Kraków\n".encode("cp1250")
    frame = read(raw, encoding="cp1250", separator=":", skip_rows=2, header=False)
    assert frame.to_dict("list") == {"1": [1, 2], "2": ["Łódź", "Kraków"]}
    assert list(read("7,3\n1,2\n5,6\n", header=True)) == ["7", "3"]


@pytest.mark.parametrize(
    "text",
    [ROWS, "1,2,3\n2,1,3\n1,1,2\n3,2,1\n", "a,x\nb,y\na,y\nb,x\n", "?,5,a\n1,6,b\n2,7,a\n3,8,b\n"],
)
def test_without_a_header_columns_are_numbered(read, text):
    frame = read(text)
    assert (len(frame), list(frame)[:2]) == (4, ["1", "2"])


@pytest.mark.parametrize(
    "names", ["0,1,2", "2019,2020,2021", "0,1,target", "weight,1990,2005", "x1,x2,x3", ",a,b"]
)
def test_numbers_can_be_names(read, names):
    frame = read(names + "\n" + "".join(f"0.{i}5,3.{i},{i % 2}\n" for i in range(9)))
    assert (len(frame), list(frame)[1:]) == (9, names.split(",")[1:])


def test_a_header_above_text_only(read):
    assert list(read("colour,shape\n" + "red,round\nblue,square\n" * 4)) == ["colour", "shape"]


def test_an_unnamed_index_beside_text(read):
    frame = read(pd.DataFrame({"colour": ["red", "blue"] * 4, "shape": list("abcdefgh")}).to_csv())
    assert (list(frame), len(frame)) == (["1", "colour", "shape"], 8)


def test_a_column_of_mixed_codes_does_not_move_the_header(read):
    rows = [f"{'PC 17' if i % 4 == 0 else ''}{i}59,{i % 7}\n" for i in range(40)]
    frame = read("ticket,age\n\n" + "".join(rows))
    assert (frame.shape, frame["ticket"][0]) == ((40, 2), "PC 17059")


def test_row_names_as_r_writes_them(read):
    frame = read('"a" "b"\n"1" 0.5 7\n"2" 0.25 8\n"3" 1.5 9\n')
    assert frame[["a", "b"]].to_dict("list") == {"a": [0.5, 0.25, 1.5], "b": [7, 8, 9]}


def test_cells_with_many_lines(read):
    frame = read("text,n\n" + '"one\ntwo\nthree\nfour",1\n' * 20)
    assert frame.shape == (20, 2)


def test_repeated_names_are_kept_apart(read):
    frame = read("a,a,a.1,b\n1,2,3,4\n")
    assert frame.to_dict("list") == {"a": [1], "a.2": [2], "a.1": [3], "b": [4]}
    assert "'a.2'" in notes(frame)


def test_a_header_of_several_rows_is_refused_with_the_way_out(read):
    text = "Rents\nMonth;Prices;Rent;\n;Index;Index;Change\n;;;Percent\n" + "May;117,4;109,3;+3,0\n" * 9
    with pytest.raises(InputError, match=r"spans several rows \(2 to 4\).*--skip-rows 4 --no-header"):
        read(text)
    assert read(text, skip_rows=4, header=False).iloc[0].tolist() == ["May", 117.4, 109.3, 3.0]


def test_a_row_with_too_many_cells(read):
    text = "Title\n\n" + PLAIN + "5,Frankfurt,Oder,yes\n"
    with pytest.raises(InputError, match=r"table.csv, row 8: .*column 4 holds 'yes'.*--skip-uneven-rows"):
        read(text)
    assert read(text, skip_uneven_rows=True).to_dict("list") == VALUES


def test_short_rows_are_filled_up_unless_spaces_separate(read):
    frame = read(PLAIN + "5,Bern\n6,Bern\n")
    assert frame["label"].isna().sum() == 2
    assert "2 rows with too few cells, from row 6" in notes(frame)
    with pytest.raises(InputError, match="row 6"):
        read((PLAIN + "5,yes\n").replace(",", " "))


@pytest.mark.parametrize("row", ['5,"Bern,yes\n', '5,Bern,"yes\n'])
def test_an_open_quote_does_not_swallow_rows(read, row):
    with pytest.raises(InputError, match=r"row 6, .*not closed.*--quote none"):
        read(PLAIN + row + ROWS)
    assert len(read(PLAIN + row + ROWS, quote="none")) == 9


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("Data")
    for row in (
        ["Survey"],
        [],
        [None, "mass", "day", "member", "typed"],
        [None, 1.234, datetime(2024, 2, 1), True, "1,5"],
        [None, 2.345, datetime(2024, 3, 1, 8, 30), False, "2,25"],
    ):
        sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    for options in ({}, {"sheet": "data "}, {"sheet": "2"}):
        assert read_table(path, **options).to_dict("list") == {
            "mass": [1.234, 2.345],
            "day": [datetime(2024, 2, 1), datetime(2024, 3, 1, 8, 30)],
            "member": [True, False],
            "typed": [1.5, 2.25],
        }
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read_table(path, sheet="Dta")


def test_parquet(tmp_path):
    stored = pd.DataFrame({"size": [1.5, -9], "typed": ["1", "?"], "kind": pd.Categorical(["1", "2"])})
    stored.rename_axis("key").to_parquet(path := tmp_path / "table.parquet")
    frame = read_table(path, missing=["-9"]).fillna({"size": 0, "typed": 0})
    assert frame.to_dict("list") == {"key": [0, 1], "size": [1.5, 0], "typed": [1, 0], "kind": ["1", "2"]}


def test_parquet_types_can_all_be_encoded(tmp_path):
    stored = {
        "price": [Decimal("1.234"), Decimal("2.500")],
        "day": [date(1970, 1, 2), date(1970, 1, 3)],
        "clock": [time(6), time(12)],
        "tags": [["a"], ["a", "b"]],
        "raw": [b"x", b"y"],
    }
    pd.DataFrame(stored).to_parquet(path := tmp_path / "table.parquet")
    encoder = Encoder.fit(read_table(path))
    assert encoder.transform(read_table(path, like=encoder))[0].tolist() == [1.234, 1, 0.25, 0, 1, 1, 0]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("\n \n,,\n", {}, "is empty"),
        ("a,b\n", {}, "a header but no rows"),
        (bytes(range(256)) * 9, {}, "not text"),
        (gzip.compress(PLAIN.encode())[:-9], {}, "Cannot read"),
        (b"PK\x03\x04 cut short", {}, "not a workbook"),
        (b"PAR1 cut short PAR1", {}, "damaged Parquet"),
        (PLAIN, {"encoding": "ascii"}, "cannot be read as ascii"),
        (PLAIN, {"encoding": "klingon"}, "--encoding"),
        (PLAIN, {"separator": "::"}, "one ASCII character"),
        (PLAIN, {"separator": '"', "quote": '"'}, "must differ"),
        (PLAIN, {"decimal": "point"}, "--decimal takes"),
        (PLAIN, {"skip_rows": 9}, "empty below --skip-rows"),
        (PLAIN, {"text": ["sitty"]}, "Did you mean 'city'"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_refusals(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            read_table(path)


@pytest.mark.parametrize("form", ["plain", "title"])
@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_limits(read, monkeypatch, form, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=r"limit (is|of) 2\b"):
        read(SAME[form])


def test_the_limit_on_bytes_counts_them_unpacked(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        read(gzip.compress((PLAIN + ROWS * 100).encode()))


def test_find_column():
    frame = pd.DataFrame(columns=["Sale Price", "a", "A"])
    assert [find_column(frame, name) for name in (" sale  price ", "a", "A")] == ["Sale Price", "a", "A"]
    with pytest.raises(InputError, match=r"--group 'saleprize' is not a column. Did you mean 'Sale Price'"):
        find_column(frame, "saleprize", "--group")
    with pytest.raises(InputError, match="could mean 'a', 'A'"):
        find_column(frame, "a ")


def test_no_heavy_library_is_loaded():
    code = "import sys, losswright.tables; print({'torch', 'sklearn', 'scipy.stats'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
