"""Small helpers for the text of pages."""

import html
import re
from functools import lru_cache

# A quick sign of a date: 2024-05-17, 17.05.24, May 17, 2024, 5月17日, 3 days ago, 昨天 10:00.
# The search stops at each character of the first set, so a word is matched from one of its rarer letters.
DATE = re.compile(
    r"[\d昨前今刚半YyGguT](?:(?<=\d)(?:\d\d\d ?[-/.年년] ?\d|[-/.] ?\d\d?[-/.] ?\d\d|月\d|\d-\d\d \d"
    r"|\d?:\d\d"
    r"|(?:\D{1,16}|\D{0,3} )(?:19|20)\d\d\b| ?个?(?:天|小时|小時|分钟|分鐘|秒)前| (?:Stunde|Minute|Tag"
    r"|heure|jour|hora|día))"
    r"|(?<=[昨前今])天|(?<=刚)刚|(?<=半)小时前|(?<= ag)o\b|(?<=[YyGg])ester[dn]|(?<=[Hh]eu)te\b|(?<=T)oday\b)"
)
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u2060\ufeff\ud800-\uf8ff]"
)
_ENTITY = re.compile(r"&#?\w{1,10};")
_TAG = re.compile(r"</?[a-zA-Z][^<>]*+>")
_NOT_WORD = re.compile(r"[\W_]+")
_ASCII_MARKS = bytes(code for code in range(128) if not chr(code).isalnum())
_CJK = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f]")


def tidy(text: str) -> str:
    """Single spaces, and no control characters, soft hyphens or icon-font glyphs."""
    text = " ".join(text.split())
    return text if text.isprintable() else " ".join(_INVISIBLE.sub("", text).split())


def unescape(text: str) -> str:
    """Decodes entities, but only those that end in a semicolon: a careless URL holds `&copy=1`."""
    return _ENTITY.sub(lambda match: html.unescape(match[0]), text) if "&" in text else text


def plain(markup: str) -> str:
    """The text of a snippet of HTML."""
    return tidy(unescape(_TAG.sub("", markup)))


@lru_cache(maxsize=512)
def fold(text: str) -> str:
    """Letters and digits alone, in one case: the form in which texts are compared."""
    if text.isascii():
        return text.lower().encode().translate(None, _ASCII_MARKS).decode()
    return _NOT_WORD.sub("", text.casefold())


def has_cjk(text: str) -> bool:
    return not text.isascii() and _CJK.search(text) is not None


def width(text: str) -> int:
    """The length in Latin letters. A Chinese character says about as much as three."""
    # UTF-8 has three bytes for such a character. Counting them is far quicker than a search.
    return len(text) if text.isascii() else len(text.encode(errors="replace"))
