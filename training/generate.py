"""Makes up labelled pages from the grammar in layouts.toml."""

import random
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from training.pages import LabelledPage

GRAMMAR = tomllib.loads(Path(__file__).with_name("layouts.toml").read_text(encoding="utf-8"))
SHARES = {"post": 12, "thread": 2, "listing": 5, "board": 0.6, "home": 0.6, "product": 1}
LANGUAGES = {"en": 4, "de": 1, "zh": 4}

_SLOT = re.compile(r"\{\{|\}\}|\{(\?\?|[?*~&]?)(\w+)\}")
_AUTHOR_SLOT = re.compile(r"\{(?:authors?|handle_of_author|&\w+)\}")
_DATE_SLOT = re.compile(r"\{(?:date|iso|iso_minute|url_day)\}")
_SYLLABLES = "an bel cor da el fin gar ho is jun ka lor mi nor os pe qui ra sol ti ul ven wa yo zan".split()  # noqa: SIM905
_CHARACTERS = (
    "海潮山川风云日月星光城乡道路桥港田野林木花草春秋冬夏工农商学建设进展改革服务安全生活文化科技创造环境保护"
)
_FAMILY_NAMES = "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗" * 2 + "冼蔺格仝"
_DATE_FORMATS = {
    "en": ["%B %d, %Y", "%d %b %Y", "%Y-%m-%d", "%b %d, %Y at %I:%M %p"],
    "de": ["%d.%m.%Y", "%d.%m.%Y, %H:%M Uhr"],
    "zh": ["%Y-%m-%d %H:%M", "%Y年%m月%d日 %H:%M", "%Y-%m-%d", "%Y/%m/%d %H:%M:%S", "%Y年%m月%d日"],
}


def generated_pages(count: int, seed: int) -> Iterator[LabelledPage]:
    for number in range(count):
        yield _Page(random.Random(f"{seed}/{number}")).made(number)


@dataclass
class _Subject:
    """What a part of a page is about: the page's own post, or a teaser, a comment or a reply."""

    title: str
    authors: list[str]
    handle: str
    moment: datetime
    path: str
    is_own: bool = False


class _Page:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.language = rng.choices(list(LANGUAGES), list(LANGUAGES.values()))[0]
        self.is_chinese = self.language == "zh"
        self.rules = GRAMMAR["any"] | GRAMMAR[self.language]
        self.kind = rng.choices(list(SHARES), list(SHARES.values()))[0]
        self.is_signed = self.kind == "thread" or rng.random() < 0.7
        self.is_dated = rng.random() < 0.7
        self.date_format = rng.choice(_DATE_FORMATS[self.language])
        self.moment = datetime(2015, 1, 1) + timedelta(minutes=rng.randrange(5_000_000))  # noqa: DTZ001
        self.site = self.words(2).title() + (rng.choice(["网", "的博客", "新闻网", "笔记"]) * self.is_chinese)
        if self.is_chinese and rng.random() < 0.15:
            self.site = self.words(1) + rng.choice(["大学", "大学物理学院", "市人民政府"])
        elif rng.random() < 0.15:  # A motto follows the name.
            self.site += f" - {self.words(4)}"
        self.section = self.words(1).title() + "频道" * self.is_chinese
        self.editor = self.person()
        self.credited: dict[str, None] = {}
        self.shows_date = self.has_text = False
        self.picked: dict[tuple[str, bool], Any] = {}

    def made(self, number: int) -> LabelledPage:
        own = self.subject(self.moment)
        own.is_own = True
        if self.rng.random() < 0.3:  # An account may be the only name that a writer has.
            own.authors = [own.handle]
        own.handle = own.authors[0] if self.kind != "thread" or len(own.authors) == 1 else own.handle
        own.authors = [own.handle] if self.kind == "thread" else own.authors
        own.path = self.expand(f"{{{self.kind}_path}}", own)
        html = f"<html lang={self.language}>" * (self.rng.random() < 0.5) + self.expand(
            f"{{{self.kind}}}", own
        )
        # A headline with no text, byline or date below it is an index or a stub.
        is_post = self.kind in ("post", "thread") and (self.has_text or self.credited or self.shows_date)
        host = (
            self.site.replace(" ", "").lower()
            if self.site.isascii() and "-" not in self.site and self.rng.random() < 0.4
            else "host"
        )
        label = {"file": f"made-{number}", "url": f"https://{host}.example{own.path}", "lang": self.language}
        label |= {"source": "generated", "encoding": "utf-8", "kind": "post" if is_post else "listing"}
        if self.kind in ("post", "thread", "board"):
            label["authors"] = list(self.credited)
        if self.kind in ("post", "thread"):
            label |= {"title": own.title, "date": self.moment.date().isoformat() if self.shows_date else ""}
        return LabelledPage(label, html.encode())

    def subject(self, moment: datetime) -> _Subject:
        count = self.rng.choice([1, 1, 1, 2, 3])
        title = self.words(self.rng.choice([1, 2, 3, 4, 5, 6, 7, 9])).capitalize()
        title += self.rng.choice(["", "", "", f" {self.rng.randrange(999)}"])
        if self.rng.random() < 0.02:  # A post may well be called "News".
            title = self.rng.choice([self.rules["known_section"][0], self.rules["archive"][0]])
        elif self.rng.random() < 0.08:
            title += ("：" if self.is_chinese else " - ") + self.words(3)
        return _Subject(
            title, [self.person() for _ in range(count)], self.handle(), moment, f"/p/{self.slug()}"
        )

    def expand(self, text: str, subject: _Subject) -> str:
        return _SLOT.sub(lambda slot: self.fill(slot, subject), text)

    def fill(self, slot: re.Match[str], subject: _Subject) -> str:
        how, name = slot[1], slot[2]
        if name is None:
            return slot[0][0]
        if how.startswith("?") and self.picked.setdefault((slot[0], True), self.rng.random()) > 0.5 ** len(
            how
        ):
            return ""
        if how in ("*", "~"):
            count = self.rng.randint(2, 6) if how == "*" else 1
            days = (0, 30) if name in ("comment", "message") else (-300, 300)
            moments = sorted(self.moment + timedelta(days=self.rng.uniform(*days)) for _ in range(count))
            return "".join(self.rule(name, self.subject(moment)) for moment in moments)
        if how == "&":
            alone = (_Subject(**vars(subject) | {"authors": [author]}) for author in subject.authors)
            return "".join(self.rule(name, each) for each in alone)
        return self.rule(name, subject) if name in self.rules else self.value(name, subject)

    def rule(self, name: str, subject: _Subject) -> str:
        """A page that is unsigned or undated takes no alternative that would sign or date it."""
        allowed = self.rules[name]
        if subject.is_own and name != "message":
            allowed = [text for text in allowed if self.is_signed or not _AUTHOR_SLOT.search(text)]
            allowed = [text for text in allowed if self.is_dated or not _DATE_SLOT.search(text)]
        key = (name, len(allowed) == len(self.rules[name]))
        return self.expand(self.picked.setdefault(key, self.rng.choice(allowed or [""])), subject)

    def value(self, name: str, subject: _Subject) -> str:
        credits = {
            "author": subject.authors[:1],
            "authors": subject.authors,
            "handle_of_author": [subject.handle],
        }
        if name == "co_author":
            credits[name] = [self.picked.setdefault((name, subject.is_own), self.person())]
        if name in credits:
            self.credited |= dict.fromkeys(credits[name] if subject.is_own else [])
            return self.rng.choice(["、", " "] if self.is_chinese else [", ", " and "]).join(credits[name])
        formats = {"date": self.date_format, "iso": "%Y-%m-%dT%H:%M:00+08:00", "iso_minute": "%Y-%m-%d %H:%M"}
        formats["url_day"] = "%Y/%m/%d"
        if name in formats:
            self.shows_date |= subject.is_own
            return subject.moment.strftime(formats[name])
        days_later = {"later": 40, "now": 400, "long_ago": -self.rng.randint(50, 900)}
        if name in days_later:
            return (self.moment + timedelta(days=days_later[name])).strftime(self.date_format)
        self.has_text |= subject.is_own and name in ("short", "text")
        values = {
            "later_iso": lambda: (self.moment + timedelta(days=40)).isoformat(),
            "year": lambda: subject.moment.strftime("%Y"),
            "month": lambda: subject.moment.strftime("%m"),
            "title": lambda: subject.title,
            "title_start": lambda: subject.title.split()[0][: 4 if self.is_chinese else None],
            "path": lambda: subject.path,
            "site": lambda: self.site,
            "own_section": lambda: self.section,
            "editor": lambda: self.editor,
            "other": self.person,
            "handle": self.handle,
            "initials": lambda: "".join(word[0] for word in subject.authors[0].split()),
            "word": lambda: self.words(1).title(),
            "place": lambda: self.words(self.rng.choice([1, 1, 2])).title(),
            "phrase": lambda: self.words(self.rng.randint(2, 7)).capitalize(),
            "sentence": self.sentence,
            "short": lambda: f"<p>{self.sentence()}</p>",
            "text": lambda: "".join(map(self.paragraph, range(self.rng.choice([1, 2, 4, 9])))),
            "slug": self.slug,
            "word_slug": self.latin_word,
            "number": lambda: str(self.rng.randrange(10 ** self.rng.randint(2, 6))),
            "digit": lambda: str(self.rng.randint(2, 9)),
        }
        return values[name]()

    def latin_word(self) -> str:
        return "".join(self.rng.choices(_SYLLABLES, k=self.rng.randint(2, 3)))

    def slug(self) -> str:
        return "-".join(self.latin_word() for _ in range(self.rng.randint(2, 4)))

    def words(self, count: int) -> str:
        if self.is_chinese:
            return "".join(self.rng.choices(_CHARACTERS, k=2 * count))
        return " ".join(self.latin_word() for _ in range(count))

    def sentence(self) -> str:
        first, second = self.words(self.rng.randint(1, 7)), self.words(self.rng.randint(1, 7))
        return f"{first}，{second}。" if self.is_chinese else f"{first.capitalize()} {second}. "

    def paragraph(self, _: int) -> str:
        return f"<p>{''.join(self.sentence() for _ in range(self.rng.randint(2, 6)))}</p>"

    def person(self) -> str:
        if self.is_chinese:
            return self.rng.choice(_FAMILY_NAMES) + "".join(
                self.rng.choices(_CHARACTERS, k=self.rng.randint(1, 2))
            )
        return f"{self.latin_word()} {self.latin_word()}".title()

    def handle(self) -> str:
        word = self.latin_word()
        numbered = f"{word.title()} {self.rng.randrange(99)}"
        return self.rng.choice(
            [word, f"{word}{self.rng.randrange(99)}", numbered, self.words(2).title(), word.title()]
        )
