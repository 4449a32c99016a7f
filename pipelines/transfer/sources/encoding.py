"""Tells a text file's encoding, or says that it cannot."""

import codecs
import re
from typing import IO

from shardcrawl.pipelines.errors import ConfigError

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_SUPERSETS = {"gbk": "gb18030", "gb2312": "gb18030", "big5": "cp950", "utf-8-sig": "utf-8"}
_SAMPLE_BYTES = 1 << 17
_KANA = re.compile(r"[ぁ-ヶ]")


def named_encoding(name: str) -> str:
    """The codec for `--encoding`. Files called GBK or GB2312 often hold characters of their superset."""
    try:
        b"a".decode(name, "replace")
        codec = codecs.lookup(name).name
    except (LookupError, ValueError):
        raise ConfigError(f"Unknown encoding {name!r}. Give one such as utf-8, gbk or utf-16.") from None
    return _SUPERSETS.get(codec, codec)


def marked_encoding(head: bytes) -> str | None:
    """What a byte-order mark says, or the zero bytes that UTF-16 puts beside each ASCII character."""
    for bom, encoding in _BOMS:
        if head.startswith(bom):
            return encoding
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(len(head) / 50, 3 * min(even, odd), 2):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def guess_encoding(file: IO[bytes], name: str) -> str:
    """Judge by the first lines that are not ASCII, however far into the file they are."""
    sample = bytearray()
    while len(sample) < _SAMPLE_BYTES and (block := file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES)):
        if not block.isascii():
            sample += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
        elif sample and file.tell() > 256 * _SAMPLE_BYTES:
            break
    text = sample.decode("utf-8", "replace")
    damaged = text.count("\ufffd") - sample.count("\ufffd".encode())
    if damaged * 4 <= len(_beyond_ascii(text)):
        return "utf-8"
    if _is_western(sample.decode("cp1252", "replace")):
        return "cp1252"
    # Chinese is written almost wholly in the first level of GB2312, or of Big5.
    if _is_chinese(sample.decode("gb18030", "replace"), "gb2312", b"\xd8"):
        return "gb18030"
    if _is_chinese(sample.decode("cp950", "replace"), "big5", b"\xc7"):
        return "cp950"
    if _is_chinese(sample.decode("gb18030", "replace"), "big5", b"\xc7"):
        return "gb18030"
    raise ConfigError(
        f"{name} is not UTF-8, and its encoding is not plain to see. "
        "Name it, as in --encoding gbk, big5, shift_jis or cp1252."
    )


def _beyond_ascii(text: str) -> str:
    return re.sub(r"[\x00-\x7f]+", "", text)


def _is_western(text: str) -> bool:
    """Accents and typographic marks stand alone among ASCII. Other scripts come in runs."""
    runs = re.findall(r"[^\x00-\x7f]+", text)
    plain = sum(len(run) == 1 and run != "\ufffd" for run in runs)
    return plain >= 0.6 * len(runs) and sum(map(len, runs)) <= 1.5 * len(runs)


def _is_chinese(text: str, charset: str, rare_from: bytes) -> bool:
    wide = _beyond_ascii(text)
    common = sum(b"\xa1" <= character.encode(charset, "replace") < rare_from for character in wide)
    foreign = wide.count("\ufffd") * 20 + len(_KANA.findall(wide)) * 3
    return common - foreign >= 0.75 * len(wide)
