"""The options that say how a file is read. Standard library only, since `--help` loads them."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What `read_table` should take as given. Whatever is left unset is worked out from the file."""

    sheet: str | None = field(
        default=None, metadata={"help": "The workbook's sheet, by name or by number from 1."}
    )
    separator: str | None = field(
        default=None, metadata={"help": "The character between cells, or 'tab', 'space' or 'none'."}
    )
    quote: str | None = field(
        default=None, metadata={"help": "The character around cells that hold a separator, or 'none'."}
    )
    encoding: str | None = field(
        default=None, metadata={"help": "The text encoding, such as utf-8 or cp1252."}
    )
    header: bool | None = field(default=None, metadata={"help": "Whether a row names the columns."})
    skip_rows: int | None = field(
        default=None, metadata={"help": "How many rows stand above the table, blank ones included."}
    )
    skip_uneven_rows: bool = field(
        default=False, metadata={"help": "Leave out rows that have too many or too few cells."}
    )
    decimal: str | None = field(
        default=None, metadata={"help": "The decimal mark, '.' or ',', for numbers such as 1,234."}
    )
    day_first: bool | None = field(
        default=None, metadata={"help": "Whether 01/02/2024 is the first of February."}
    )
    missing: tuple[str, ...] = field(
        default=(), metadata={"help": "A further word or number that means 'no value', such as -999."}
    )
    text: tuple[str, ...] = field(
        default=(), metadata={"help": "A column to keep as written, as categories, whatever it looks like."}
    )
