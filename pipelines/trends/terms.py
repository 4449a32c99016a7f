"""Splits a title into the terms that are counted."""

import re
import unicodedata
from importlib import resources

LONGEST_TERM = 40  # Characters. Longer runs are hashes and addresses, not words.

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# `\w` leaves out combining marks, which would cut Hindi, Thai and Arabic words to pieces.
_MARKS = "".join(mark for mark in map(chr, range(0x300, 0x1E00)) if unicodedata.category(mark)[0] == "M")
_PART = rf"[^\W_{_HAN}]+(?:[{_MARKS}]+[^\W_{_HAN}]*)*"
_RUNS = re.compile(rf"([{_HAN}]+)|({_PART}(?:[-.'_]{_PART})*(?:\+\+|#(?!\w))?)")
_LETTER = re.compile(r"[^\W\d_]")

STOP_WORDS = frozenset(
    word
    for line in resources.files(__package__).joinpath("stop_words.txt").read_text("utf-8").splitlines()
    for word in line.partition("#")[0].split()
)


def fold(text: str) -> str:
    """One spelling for upper and lower case, and for full-width and plain letters."""
    return unicodedata.normalize("NFKC", text).lower().replace("’", "'")


def terms(title: str) -> set[str]:
    """The distinct words of `title` in lower case, without stop words, numbers and lone letters."""
    found: set[str] = set()
    for chinese, word in _RUNS.findall(fold(title)):
        if chinese:
            import rjieba  # Its dictionary is large, and only Chinese titles need it.

            found.update(rjieba.cut(chinese))
        else:
            word = word.removesuffix("'s")
            if 1 < len(word) <= LONGEST_TERM and _LETTER.search(word):
                found.add(word)
    return found - STOP_WORDS
