"""A table written in a random dialect reads back as the same values."""

import csv
import gzip
import io
import random
from datetime import datetime, timedelta

import pandas as pd
import pytest

WORDS = ["red", "São Paulo", "München", "a, b", "x; y", 'say "hi"', "O'Neil", "two\nlines", "None"]
DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%m/%d/%Y %I:%M %p"]


def random_columns(draw, rows):
    makers = {
        "amount": lambda: round(draw.uniform(-90_000, 90_000), 2),
        "rate": lambda: round(draw.random(), 3),
        "count": lambda: draw.randint(0, 900),
        "place": lambda: draw.choice(WORDS),
        "member": lambda: draw.random() < 0.5,
        "day": lambda: datetime(2021, 1, 1) + timedelta(days=draw.randint(0, 700)),
    }
    kinds = ["amount", *draw.choices(list(makers), k=draw.randint(1, 6))]
    draw.shuffle(kinds)
    return {
        f"{kind} {letter}": [
            None if kind != "amount" and draw.random() < 0.08 else makers[kind]() for _ in range(rows)
        ]
        for kind, letter in zip(kinds, "abcdefg", strict=False)
    }


def written(draw, columns, has_header):
    separator = draw.choice(",;\t| ")
    decimal = draw.choice(".,")
    thousands = draw.choice(["", "", "." if decimal == "," else ",", "'", "\u00a0"])
    gap = draw.choice(["NA", "?", "null"] + [""] * 3 * (separator != " "))
    date_format = draw.choice(DATE_FORMATS)
    padding = draw.choice(["", "", " "]) * (separator != " ")

    def cell(value):
        if value is None:
            return gap
        if isinstance(value, float):
            return f"{value:,}".translate({ord(","): thousands, ord("."): decimal})
        return value.strftime(date_format) if isinstance(value, datetime) else str(value)

    rows = [[padding + cell(value) for value in row] for row in zip(*columns.values(), strict=True)]
    if draw.random() < 0.3:
        rows.insert(draw.randrange(len(rows)), [])
    if has_header:
        titles = draw.choice([[], [], [["Survey"], []], [["Survey"], ["Exported by the office"], []]])
        rows = [*titles, list(columns), *rows]
    if draw.random() < 0.2 and separator != " ":
        rows = [[*row, ""] for row in rows]
    stream = io.StringIO()
    quoting = draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = draw.choice(["\n", "\r\n"])
    csv.writer(stream, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(rows)
    raw = stream.getvalue().encode(draw.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(raw) if draw.random() < 0.2 else raw


@pytest.mark.parametrize("seed", range(150))
def test_random_dialect_reads_back(read, seed):
    draw = random.Random(seed)
    columns = random_columns(draw, rows=draw.randint(25, 60))
    has_header = draw.random() < 0.8
    frame = read(written(draw, columns, has_header))
    assert list(frame) == (list(columns) if has_header else [str(i + 1) for i in range(len(columns))])
    for name, expected in zip(frame, columns.values(), strict=True):
        assert [None if pd.isna(value) else value for value in frame[name]] == expected
