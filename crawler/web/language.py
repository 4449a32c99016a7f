"""English and Chinese.

The English text of a page is the key into `zh.json`. Causes and errors arrive from the library as finished
English, so the keys of `zh_messages.json` are patterns, in which `{}` stands for any text.
"""

import json
import re
from dataclasses import dataclass
from importlib import resources

from starlette.requests import Request

COOKIE = "shardcrawl_lang"
CHINESE: dict[str, str] = json.loads(resources.files(__package__).joinpath("zh.json").read_bytes())
MESSAGES: dict[str, str] = json.loads(resources.files(__package__).joinpath("zh_messages.json").read_bytes())

_ACCEPTED = re.compile(r"\b(en|zh)\b[^,;]*(?:; ?q=([01](?:\.\d*)?))?")
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z`])")
_LONGEST_SENTENCE = 500
# The pattern with the most fixed words is tried first.
_PATTERNS = [
    (re.compile("(.+?)".join(map(re.escape, english.split("{}")))), MESSAGES[english])
    for english in sorted(MESSAGES, key=len, reverse=True)
]
_UNITS = {"en": ((10**9, "B"), (10**6, "M"), (10**3, "k")), "zh": ((10**8, "亿"), (10**4, "万"))}


@dataclass(frozen=True)
class Language:
    code: str

    @classmethod
    def of(cls, request: Request) -> "Language":
        """`?lang=`, then the last such choice, then the browser's preference."""
        for chosen in (request.query_params.get("lang"), request.cookies.get(COOKIE)):
            if chosen in ("en", "zh"):
                return cls(chosen)
        accepted = _ACCEPTED.findall(request.headers.get("accept-language", "").lower())
        return cls(max(accepted, key=lambda pair: float(pair[1] or 1))[0] if accepted else "en")

    def say(self, text: str, **values: object) -> str:
        """`text` may be "one|many", chosen by the value `n`."""
        if self.code == "zh":
            text = CHINESE.get(text, text)
        text = text.split("|")[0 if values.get("n") == 1 else -1]
        shown = {name: f"{value:,}" if type(value) is int else value for name, value in values.items()}
        return text.format_map(shown) if values else text

    def explain(self, message: object) -> str:
        """A cause or an error of the library. A sentence that has no translation stays in English."""
        if self.code == "en":
            return str(message)
        return " ".join(map(_in_chinese, _SENTENCE_END.split(str(message)))).replace("。 ", "。")

    def short(self, number: float) -> str:
        """12500 as `12.5k`, or `1.25万`."""
        for size, unit in _UNITS[self.code]:
            if number >= size:
                return f"{round(number / size, 2):g}{unit}"
        return f"{round(number, 2):g}"

    def duration(self, seconds: float) -> str:
        if seconds < 60:
            return self.say("{n} s", n=f"{seconds:.2g}" if seconds < 10 else round(seconds))
        if seconds < 6000:
            return self.say("{n} min", n=round(seconds / 60))
        if seconds < 48 * 3600:
            return self.say("{n} h", n=round(seconds / 3600))
        return self.say("{n} d", n=round(seconds / 86400))


def _in_chinese(sentence: str) -> str:
    if len(sentence) <= _LONGEST_SENTENCE:
        for pattern, chinese in _PATTERNS:
            if match := pattern.fullmatch(sentence):
                return chinese.format(*map(_in_chinese, match.groups()))
    return sentence
