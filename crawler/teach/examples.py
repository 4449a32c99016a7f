"""Learns one field of a site's rule from one page, and tries it on others. It uses no network or store."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

from shardcrawl.crawler.download.single import Fetched
from shardcrawl.crawler.extract import Item, Page, explain, read
from shardcrawl.crawler.extract.article import clock_for
from shardcrawl.crawler.extract.byline.names import split_names
from shardcrawl.crawler.extract.date.written import day_of, find_dates, parse_date
from shardcrawl.crawler.extract.encoding import decode
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.questions import Questions
from shardcrawl.crawler.extract.ranking import Ranking, shipped_model
from shardcrawl.crawler.extract.rules import SiteRule, ruled
from shardcrawl.crawler.extract.text import fold, tidy
from shardcrawl.crawler.teach.conditions import conditions
from shardcrawl.crawler.teach.selectors import Span, guesses
from shardcrawl.pipelines.errors import ConfigError

FIELDS = ("title", "author", "published", "not_a_post")
MAX_TEXT_CHARS = 500
MAX_TRIED = 400  # Selectors.
MAX_COMPARED = 40  # Of those that fit the taught page.
# What it is worth, against a selector's cost, to give a value on all other pages, and another on each.
COVERAGE_WORTH = 3.0
VARIETY_WORTH = 1.0

_KEYS = {"title": ("title",), "author": ("author", "byline"), "published": ("published",)}


class Example(NamedTuple):
    fetched: Fetched
    fetched_at: datetime | None = None

    @property
    def url(self) -> str:
        return self.fetched.request.url

    def read(self, rule: SiteRule) -> Page:
        body, headers = self.fetched.body, self.fetched.headers
        return read(body, self.url, headers, rule, fetched_at=self.fetched_at, drawn=self.fetched.rendered)

    def item(self, rule: SiteRule) -> Item | None:
        """What a crawl would store."""
        return next(iter(self.read(rule).items), None)


class Preview(NamedTuple):
    url: str
    before: Item | None  # None if the page gives no row.
    after: Item | None


@dataclass(frozen=True)
class Lesson:
    url: str  # Of the taught page.
    key: str  # Of the rule.
    value: str
    previews: list[Preview]  # The taught page first.
    trusted: bool = False  # Its site may have a private address.

    def applied_to(self, rule: SiteRule) -> SiteRule:
        return _with(rule, self.key, self.value)

    def as_json(self) -> dict[str, Any]:
        previews = [
            {
                "url": url,
                "before": before and explain.item_json(before),
                "after": after and explain.item_json(after),
            }
            for url, before, after in self.previews
        ]
        return {"key": self.key, "value": self.value, "previews": previews}


@dataclass(frozen=True)
class Examples:
    """Pages of one site. The first is the one to be corrected. It may be kept, and shared by threads."""

    pages: tuple[Example, ...]
    rule: SiteRule
    trusted: bool = False

    @property
    def url(self) -> str:
        return self.pages[0].url

    def choices(self) -> dict[str, list[str]]:
        """For each field, the likeliest values on the page."""
        asked = _Parsed(self.pages[0], self.rule).asked
        rankings: dict[str, Ranking[Any]] = {
            "title": asked.title,
            "author": asked.authors,
            "published": asked.date,
        }
        return {field: [each.text for each in ranking] for field, ranking in rankings.items()}

    def learn(self, field: str, text: str = "") -> Lesson:
        """`text` is the field's right value. Raises `ConfigError` if no rule can give it."""
        if field not in FIELDS:
            raise ConfigError(f"{field[:40]!r} cannot be taught. The fields are {', '.join(FIELDS)}.")
        if len(text) > MAX_TEXT_CHARS:
            raise ConfigError(f"The text is over {MAX_TEXT_CHARS} characters long. Give only the value.")
        if field != "not_a_post" and not tidy(text):
            raise ConfigError("Pick a value, or type it as it stands on the page.")
        if self.rule.item:
            raise ConfigError("This site's rule reads posts from its listings, by `item`. Edit that rule.")
        before = [page.item(self.rule) for page in self.pages]
        taught, *others = (_Parsed(page, self.rule) for page in self.pages)
        if field == "not_a_post":
            key, value = (
                "listing_if",
                _condition(taught, [page for page, item in zip(others, before[1:], strict=True) if item]),
            )
        else:
            key, value = _selector(field, tidy(text), taught, others)
        rule = _with(self.rule, key, value)
        previews = [
            Preview(page.url, item, page.item(rule)) for page, item in zip(self.pages, before, strict=True)
        ]
        return Lesson(self.url, key, value, previews, self.trusted)


class _Parsed:
    def __init__(self, page: Example, rule: SiteRule) -> None:
        text = decode(page.fetched.body, page.fetched.headers.content_type).text
        self.document = Document(text.encode(errors="replace"), page.url, whole=True)
        self.source = ruled.Source(text, document=self.document)
        clock = clock_for(page.fetched_at, rule.zone)
        self.asked = Questions(self.document, clock, shipped_model(), thorough=True)

    def value(self, key: str, selector: str) -> tuple[str, ...]:
        """What one selector gives here: a title, names or a day, or else nothing."""
        url = self.document.url
        item = ruled.own_item(_with(SiteRule([url]), key, selector), self.source, url, self.asked.clock)
        day = day_of(item.published_at).isoformat() if item.published_at else ""
        return tuple(filter(None, (item.title, *item.authors, day)))


def _with(rule: SiteRule, key: str, value: str) -> SiteRule:
    changes: dict[str, Any] = {key: value}
    if key == "listing_if":
        changes = {key: list(dict.fromkeys([*rule.listing_if, value]))}
    elif key in _KEYS["author"]:
        changes = dict.fromkeys(_KEYS["author"]) | changes
    return replace(rule, **changes)


def _condition(taught: _Parsed, posts: list[_Parsed]) -> str:
    """A condition that is not evident needs posts at hand, to show that it spares them."""
    return next(
        text
        for text, is_evident in conditions(taught.document)
        if is_evident or (posts and not any(post.source.meets([text]) for post in posts))
    )


def _selector(field: str, text: str, taught: _Parsed, others: list[_Parsed]) -> tuple[str, str]:
    """The key and the selector that give `text` on the taught page, and do best on the others."""
    for wanted, find in _readings(field, text, taught):
        tried = guesses(taught.document, taught.asked.places, find)[:MAX_TRIED]
        fitting = [
            (key, guess)
            for guess in tried
            for key in _KEYS[field]
            if _loosely(taught.value(key, guess.selector)) == _loosely(wanted)
        ]
        if fitting:
            key, guess = max(
                fitting[:MAX_COMPARED],
                key=lambda each: _worth(each[0], each[1].selector, others) - each[1].cost,
            )
            return key, guess.selector
    raise ConfigError(f"No part of the page gives {text!r}. Type it as it stands there, without any label.")


def _readings(
    field: str, text: str, taught: _Parsed
) -> Iterator[tuple[tuple[str, ...], Callable[[str], Span | None]]]:
    """What the user may mean by `text`, each with the way to find it in a text of the page."""
    if field == "published":
        clock = taught.asked.clock
        published_at = parse_date(text, clock)
        if published_at is None:
            raise ConfigError(f"{text!r} is no date that can be read. Type it like 2024-05-01.")
        day = day_of(published_at)

        def find_day(within: str) -> Span | None:
            start = max(0, within.find(day.isoformat()))  # JSON-LD may be longer than `find_dates` reads.
            same_day = (each for each in find_dates(within[start:], clock) if day_of(each.value) == day)
            return next(((start + each.start, start + each.end) for each in same_day), None)

        yield (day.isoformat(),), find_day
        return
    readings: list[tuple[str, ...]] = [(text,)]
    if field == "author":
        # Semicolons are taken at their word. Otherwise the text may be a byline, or one odd name.
        readings = [tuple(filter(None, map(tidy, text.split(";"))))]
        if ";" not in text:
            readings.insert(0, tuple(split_names(text)))
    for wanted in filter(None, readings):
        yield wanted, _finder(wanted[0])


def _finder(wanted: str) -> Callable[[str], Span | None]:
    """Case, spaces and the kind of quotes or dashes may differ from the page's."""
    parts = (
        re.escape(part) if part.isalnum() else r"\W{0,6}" for part in re.findall(r"[^\W_]+|[\W_]+", wanted)
    )
    pattern = re.compile(re.escape(wanted) + (f"|{''.join(parts)}" if fold(wanted) else ""), re.IGNORECASE)
    return lambda within: match.span() if (match := pattern.search(within)) else None


def _loosely(values: tuple[str, ...]) -> list[str]:
    return [fold(value) or value for value in values]


def _worth(key: str, selector: str, others: list[_Parsed]) -> float:
    """A selector for the site's name, or for a sidebar's latest post, gives the same on every page."""
    values = [value for page in others if (value := page.value(key, selector))]
    if key == "author":  # A whole byline is no name.
        values = [names for names in values if all(split_names(name) in ([name], []) for name in names)]
    return (COVERAGE_WORTH * len(values) + VARIETY_WORTH * len(set(values))) / max(1, len(others))
