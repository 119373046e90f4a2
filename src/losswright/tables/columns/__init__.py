"""The kinds of column, one a file."""

from losswright.tables.columns.base import Column, Offer, Run
from losswright.tables.columns.categories import Categories
from losswright.tables.columns.ngram_text import NGramText
from losswright.tables.columns.numbers import Numbers
from losswright.tables.columns.pictures import Pictures
from losswright.tables.columns.pretrained_text import PretrainedText
from losswright.tables.columns.vectors import Vectors

__all__ = ["KINDS", "KIND_NAMES", "Column", "Offer", "Run"]

# Each is offered a column in turn, until one takes it or gives a reason to leave it out.
KINDS: tuple[type[Column], ...] = (Vectors, Pictures, PretrainedText, NGramText, Numbers, Categories)
KIND_NAMES = ("numeric", "categorical", "text", "image", "vector")
