"""What counts as a match: one definition of a token, for the index, for queries and for highlighting.

Text is folded first, so that case, width and Latin accents do not matter. A word of a script that has
spaces is one token, with its digits apart: `python3` is `python 3`. In a script that has none, each character
starts a token: itself and the next character, or itself alone at the end of a run.
So `数据库` is `数据 据库 库`. Any stretch of two or more
characters is then a phrase of pairs, and a single character is a prefix. No dictionary is involved, so a
name or a new word is found like any other.

A change to these rules needs a new `VERSION` in `folder.py`.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

# Thai and Lao, Myanmar, Khmer, the Han marks, kana, Han, Hangul, and the Han planes.
_UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u4dbf"
    "\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
)
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
_MAX_WORD = 64  # A longer word is cut into pieces of this length, in titles and queries alike.

_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
# Accents, the soft hyphen, invisible joiners and variation selectors.
_IGNORED = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d\u2060\ufe00-\ufe0f\ufeff]")
_QUOTED = re.compile(r'["“”]([^"“”]*)["“”]|([^"“”]+)')


class Clause(NamedTuple):
    """Tokens that must stand next to each other, in one field."""

    tokens: tuple[str, ...]
    open_end: bool  # The last token is a lone character, so it also matches any pair that it starts.


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare)


def any_case(name: str) -> str:
    """One spelling for upper and lower case, and for full-width and plain letters. Accents still matter."""
    return unicodedata.normalize("NFKC", name).casefold()


@cache
def _word() -> str:
    """The pattern of a word. `\\w` would not do: it leaves out the vowel signs of Indic scripts."""

    def is_letter(code: int) -> bool:
        character = chr(code)
        if unicodedata.category(character)[0] not in "LNM" or "0" <= character <= "9":
            return False
        return not _IS_UNSPACED.match(character)

    runs = (list(codes) for letter, codes in groupby(range(0x10000), is_letter) if letter)
    letters = "".join(f"{chr(run[0])}-{chr(run[-1])}" for run in runs)
    length = f"{{1,{_MAX_WORD}}}"
    return f"[cf]#|[cg]\\+\\+|[{letters}\U00010000-\U0001efff]{length}|[0-9]{length}|[{_EMOJI}]"


@cache
def _token_pattern() -> re.Pattern[str]:
    # The lookahead captures a pair while the match moves on by one character.
    return re.compile(f"(?=([{_UNSPACED}]{{1,2}}|{_word()}))(?:[{_UNSPACED}]|\\1)")


@cache
def _piece_pattern() -> re.Pattern[str]:
    # Letters and digits that touch stay one piece, so `python3` does not find "3 books on Python".
    return re.compile(f"[{_UNSPACED}]+|[{_EMOJI}]|(?:(?![{_EMOJI}])(?:{_word()}))+")


def tokens(text: str) -> list[str]:
    return _token_pattern().findall(fold(text))


def phrase(text: str) -> Clause | None:
    """The clause that matches all of `text` in its order. None if it holds no token."""
    found = tokens(text)
    if not found:
        return None
    if not _IS_UNSPACED.match(found[-1]):
        return Clause(tuple(found), open_end=False)
    if len(found) > 1 and len(found[-2]) == 2 and _IS_UNSPACED.match(found[-2]):
        return Clause(tuple(found[:-1]), open_end=False)  # The last pair covers the last character.
    return Clause(tuple(found), open_end=True)


def parse(query: str) -> list[Clause]:
    """The clauses of a query: each word, each unspaced run and each quoted phrase. All must match."""
    pieces: list[str] = []
    for quoted, plain in _QUOTED.findall(fold(query)):
        pieces += [quoted] if quoted else _piece_pattern().findall(plain)
    return list(dict.fromkeys(filter(None, map(phrase, pieces))))


def holds(text: str, clause: Clause) -> bool:
    """Whether the index would find `clause` in `text`."""
    return any(_spans([(token, 0) for token in tokens(text)], clause))


def highlight(text: str, clauses: Sequence[Clause]) -> list[tuple[str, bool]]:
    """`text` in pieces, each with whether a clause matches it. The pieces join up to `text`."""
    if not clauses:
        return [(text, False)] if text else []
    folded, origins = _fold_with_origins(text)
    found = [(match[1], match.start()) for match in _token_pattern().finditer(folded)]
    matched = [False] * len(text)
    for clause in clauses:
        for start, end in _spans(found, clause):
            first, last = origins[start][0], origins[end - 1][1]
            matched[first:last] = [True] * (last - first)
    pieces, start = [], 0
    for is_match, run in groupby(matched):
        end = start + len(list(run))
        pieces.append((text[start:end], is_match))
        start = end
    return pieces


def _spans(found: list[tuple[str, int]], clause: Clause) -> Iterator[tuple[int, int]]:
    *head, last = clause.tokens
    words = [token for token, _ in found]
    for index in range(len(head), len(found)):
        ends = words[index].startswith(last) if clause.open_end else words[index] == last
        if ends and words[index - len(head) : index] == head:
            yield found[index - len(head)][1], found[index][1] + len(last)


def _fold_with_origins(text: str) -> tuple[str, list[tuple[int, int]]]:
    """The folded text, and for each of its characters the span of `text` that it came from."""
    folded = "".join(map(_folded_alone, text))
    if len(folded) == len(text):
        return folded, list(pairwise(range(len(text) + 1)))
    # A mark folds together with the character before it, as the half-width ｶﾞ does to ガ.
    starts = [index for index, character in enumerate(text) if not index or not _is_mark(character)]
    spans = list(zip(starts, [*starts[1:], len(text)], strict=False))
    parts = [fold(text[start:end]) for start, end in spans]
    return "".join(parts), [span for span, part in zip(spans, parts, strict=True) for _ in part]


@lru_cache(maxsize=20_000)
def _folded_alone(character: str) -> str:
    """Empty unless it folds to just one character, whatever stands beside it."""
    folded = fold(character)
    return folded if len(folded) == 1 and not _is_mark(character) else ""


def _is_mark(character: str) -> bool:
    return bool(unicodedata.combining(unicodedata.normalize("NFKD", character)[0]))
