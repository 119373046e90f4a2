"""A text's words, pairs of words and runs of four characters, as hashes. Nothing here is fitted to data."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from zlib import crc32

import numpy as np

# Each sort of n-gram has its own range, the most telling first. float32 holds them all exactly, and 0 is none.
WORDS, PAIRS, CHARACTERS, _END = 1, 2**22, 2**23, 2**24
MOST_CHARACTERS = 100_000
_RUN, _SYLLABLE = 4, 3
# Thai, Lao, Burmese and Khmer put spaces only between phrases, and a whole phrase seldom comes again.
_PHRASE = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")


class _Spacing(dict[int, str]):
    """For `str.translate`: punctuation, symbols and East Asian characters each become a word.

    `\\w` would not do: it breaks Indic words at their vowels, and takes a Chinese sentence for one word.
    """

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if category in ("Cf", "Cs"):  # soft hyphens, direction marks and the like
            return self.setdefault(code, "")
        is_word = category[0] in "PS" or unicodedata.east_asian_width(character) == "W"
        return self.setdefault(code, f" {character} " if is_word else character)


_SPACING = _Spacing({ord("\N{RIGHT SINGLE QUOTATION MARK}"): " ' ", ord("\N{ZERO WIDTH SPACE}"): " "})


def words(text: str) -> list[str]:
    """
    >>> words("Don't BUY it! 很好")
    ['don', "'", 't', 'buy', 'it', '!', '很', '好']
    """
    return unicodedata.normalize("NFKC", text[:MOST_CHARACTERS]).casefold().translate(_SPACING).split()


def count_ngrams(texts: Iterable[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each text, the hashes of its n-grams in rising order, and how often each occurs."""
    of_word = lru_cache(maxsize=2**16)(_of_word)
    for text in map(words, texts):
        pairs = pairwise(word for word in text if not _PHRASE.match(word))
        hashes = [_hashed(f"{first} {second}", PAIRS, CHARACTERS) for first, second in pairs]
        for word in text:
            hashes += of_word(word)
        yield np.unique(hashes, return_counts=True)


def _of_word(word: str) -> list[int]:
    whole = _runs(word, _SYLLABLE) if _PHRASE.match(word) else [word]
    runs = [_hashed(run, CHARACTERS, _END) for run in _runs(f" {word} ", _RUN)]
    return [_hashed(each, WORDS, PAIRS) for each in whole] + runs


def _runs(text: str, length: int) -> list[str]:
    return [text[start : start + length] for start in range(max(1, len(text) - length + 1))]


def _hashed(ngram: str, start: int, stop: int) -> int:
    return start + crc32(ngram.encode()) % (stop - start)
