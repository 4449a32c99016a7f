"""The possible published times of a page, and their features."""

import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta, timezone
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from shardcrawl.crawler.extract.date.written import Clock, Written, day_of, find_dates, parse_date
from shardcrawl.crawler.extract.model import Published
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.page.outline import Line, Piece
from shardcrawl.crawler.extract.page.places import FAR_LINES, Places
from shardcrawl.crawler.extract.page.roles import roles_of
from shardcrawl.crawler.extract.ranking import Option, holding, scale
from shardcrawl.crawler.extract.text import DATE, has_cjk
from shardcrawl.crawler.extract.urls import path_and_query

MAX_OF_A_KIND = 4

_DATED_KEY = re.compile(r"^(?!.*(?:expir|video|image)).*(?:date|time$|published|created|issued|modified)")
_MODIFIED_KEY = re.compile("modif|updat|revis|review", re.IGNORECASE)
_PUBLISHED = re.compile(
    r"publi|pub[_-]?(?:date|time)|post|creat|issued|written|asked|started|veröffentlicht|erstellt|geschrieben"
    r"|pubblicato|[发發][布表佈]|时间|時間|日期|投稿|公開",
    re.IGNORECASE,
)
_MODIFIED = re.compile(
    r"(?:updat|modif|edit(?:ed)?\b|revis|reviewed|lastmod|aktualis|geändert|bearbeitet|mis à jour|actualiza"
    r"|atualiza|aggiorna|bijgewerkt|обновл|更新|修改|编辑于|最后编辑|編輯於)\w*\W*(?:on|at|am|le|el|date|time)?\W*$",
    re.IGNORECASE,
)
_OF_ANOTHER_EVENT = re.compile(
    r"join|regist|since|last|active|today is|expire|注册|最后|今天是|截止", re.IGNORECASE
)
_LIKE_VERSION = re.compile(r"[1-9]\d?\.[1-9]\d?\.\d\d")
_BEFORE_DAY = re.compile(r"(?:^|[\t|·•,:(/–-]|\b(?:am|vom|den|dnia|dne|le|el|il|on))\s?$", re.IGNORECASE)
_WEEKDAY = re.compile(r"星期|周[一二三四五六日]|农历")
_IN_URL = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-/_]?([01]\d)[-/_]?([0-3]\d)(?!\d)|/((?:19|20)\d\d)/(\d\d?)/(\d\d?)/"
)
_IN_SCRIPT = re.compile(
    rb"(?:ublish(?:ed)?_?(?:[aA]t|[dD]ate|[tT]ime|[oO]n)?|ub_?(?:[dD]ate|[tT]ime))"
    rb"(?:\\?[\"']|&quot;)?\s?[:=]\s?(?:\\?[\"']|&quot;)?"
    rb"([\dA-Z][\w :.,+/-]{7,34})"
)
_MACHINE_READ = ("datetime", "content", "title", "data-time", "data-timestamp", "data-date")
_DATED_ELEMENTS = "[datetime],[itemprop~=datePublished],abbr[title],[data-time],[data-timestamp]"
_AGREEING = scale("other mentions of its day", 1, 2, 4)
_EARLIER = scale("dates shown before it", 1, 2, 4)
_LINE_LENGTH = scale("length of its line", 25, 50, 100, 200)


class Mention(NamedTuple):
    value: Published
    source: str
    features: list[str]
    piece: Piece | None = None
    is_modified: bool = False  # The page calls it the time of a change, so it is never the answer.
    is_published: bool = False  # The metadata names it as the published time.


def local_clock(document: Document, title: str, clock: Clock) -> Clock:
    """The clock by which this page's dates are read. Chinese, Japanese and Korean each have one zone."""
    language = document.language
    zone = clock.zone
    if zone is None and (has_cjk(title) or language.startswith(("zh", "ja", "ko"))):
        is_east = language.startswith(("ja", "ko")) or re.search("[\u3040-\u30ff\uac00-\ud7af]", title)
        zone = timezone(timedelta(hours=9 if is_east else 8))
    return Clock(clock.now, zone, day_first=language not in ("", "en", "en-us"))


def date_options(document: Document, places: Places, clock: Clock) -> list[Option[Published | None]]:
    """The first option is that the page does not say when it was published."""
    opening = places.opening(document.is_forum)
    mentions = declared_dates(document, clock)
    declared_days = {day_of(each.value) for each in mentions if not each.is_modified}
    shown = list(islice((each for line in opening for each in _in_line(places, line, clock)), MAX_OF_A_KIND))
    is_declared = any(each.is_published for each in mentions)
    if not is_declared and not any(day_of(each.value) in declared_days for each in shown):
        done = {line.number for line in opening}
        rest = (line for line in places.below(FAR_LINES) if line.number not in done and len(line.text) < 200)
        shown += islice((each for line in rest for each in _in_line(places, line, clock)), MAX_OF_A_KIND)
        shown += islice(_in_elements(document, places, clock), MAX_OF_A_KIND)
    mentions += sorted(shown, key=lambda each: each.piece.line if each.piece else 0)
    if not declared_days:
        mentions += _in_scripts(document, clock)
    options: list[Option[Published | None]] = [Option("", None, ["no date"])]
    for mention in mentions:
        if not mention.is_modified:
            features = [f"from {mention.source}", *mention.features, *_support(mention, mentions, places)]
            features += places.describe(mention.piece) if mention.piece else []
            features += holding({"opens the post": mention in shown[:1] and _is_near(mention, places)})
            value = most_exact(mention, mentions)
            options.append(Option(value.isoformat(), value, features))
    return options


def _is_near(mention: Mention, places: Places) -> bool:
    """Whether it stands in a short line, between the headline's neighbours and the text."""
    if mention.piece is None or places.headline is None:
        return False
    line = places.outline.lines[mention.piece.line]
    is_close = -3 <= line.number - places.headline.number <= 10
    return is_close and len(line.text) < 80 and line.prose_before - places.prose_above < 400


def most_exact(mention: Mention, mentions: list[Mention]) -> Published:
    """A page may show only the day and have the hour in its metadata, or the other way round."""
    day = day_of(mention.value)
    # A later time on the same day may be a comment's.
    shown = mention.piece or next((each.piece for each in mentions if each.piece), None)
    for other in [mention, *mentions]:
        is_same_event = other is mention or other.piece is None or other.piece is shown
        is_exact = isinstance(other.value, datetime) and other.value.date() == day
        if is_same_event and is_exact and not other.is_modified:
            return other.value
    return mention.value


def _support(mention: Mention, mentions: list[Mention], places: Places) -> list[str]:
    day = day_of(mention.value)
    others = [each for each in mentions if each is not mention]
    agreeing = [each for each in others if day_of(each.value) == day]
    rivals = [day_of(each.value) for each in others if not each.is_modified and day_of(each.value) != day]
    features = {
        "a modified time agrees" if each.is_modified else f"{each.source} agrees" for each in agreeing
    }
    facts = {
        "is the only day": not rivals,
        "is a day off another": any(abs((day - rival).days) == 1 for rival in rivals)
        and mention.piece is None,
        "is the earliest day": rivals and day < min(rivals),
        "another day opens the post": any(
            day_of(each.value) != day and not each.is_modified and _is_near(each, places) for each in others
        )
        and not any(each.piece for each in [mention, *agreeing]),
        "is the latest day": rivals and day > max(rivals),
        "the metadata has an earlier day": any(
            each.piece is None and day_of(each.value) < day for each in others
        ),
    }
    earlier = 0
    if mention.piece and places.headline:
        lines = {each.piece.line for each in others if each.piece}
        earlier = sum(places.headline.number < line < mention.piece.line for line in lines)
    return sorted(features) + holding(facts) + _AGREEING(len(agreeing)) + _EARLIER(earlier)


def declared_dates(document: Document, clock: Clock) -> list[Mention]:
    """Those in the metadata and the URL."""
    return [*_in_metadata(document, clock), *_in_url(document.url)]


def _in_metadata(document: Document, clock: Clock) -> Iterator[Mention]:
    fields = [
        ("JSON-LD", key, thing[key], ["of an article"] if thing in document.articles[:1] else [])
        for thing in document.articles[:2] + document.objects
        for key in ("datePublished", "dateCreated", "uploadDate", "dateModified")
        if isinstance(thing.get(key), str)
    ]
    fields += [("a meta tag", key, values[0], []) for key, values in document.meta.items() if _is_dated(key)]
    fields += [
        ("microdata", key, text, []) for key, text in document.microdata.items() if key.startswith("date")
    ]
    seen = set()
    for source, key, text, features in fields[: 4 * MAX_OF_A_KIND]:
        if (key, text) not in seen and (value := parse_date(text, clock)):
            seen.add((key, text))
            is_modified, is_published = bool(_MODIFIED_KEY.search(key)), bool(_PUBLISHED.search(key))
            features = [*features, f"named {key}", *holding({"is named published": is_published})]
            yield Mention(value, source, features, None, is_modified, is_published and not is_modified)


@lru_cache(maxsize=1024)
def _is_dated(key: str) -> bool:
    return _DATED_KEY.match(key) is not None


def _in_url(url: str) -> Iterator[Mention]:
    if match := _IN_URL.search(path_and_query(url)[0][:500]):
        try:
            yield Mention(date(*(int(part) for part in match.groups() if part)), "the URL", [])
        except ValueError:
            return  # The digits were a post's number.


def _in_scripts(document: Document, clock: Clock) -> Iterator[Mention]:
    values = [parse_date(match[1].decode(), clock) for match in islice(_IN_SCRIPT.finditer(document.html), 3)]
    days = {day_of(value) for value in values if value}
    for value in islice(filter(None, values), 1):
        yield Mention(value, "a script", holding({"the script has other days too": len(days) > 1}))


def _in_elements(document: Document, places: Places, clock: Clock) -> Iterator[Mention]:
    """Times in attributes, as in <time datetime="…">. The text may be relative, or lack the year."""
    first_line = places.headline.number - 8 if places.headline else 0
    for node in document.tree.css(_DATED_ELEMENTS)[:20]:
        pieces = places.outline.pieces_from(node, 1) or places.outline.pieces[-1:]
        if pieces and pieces[0].line >= first_line and (value := _in_attributes(node.attributes, clock)):
            line = places.outline.lines[pieces[0].line]
            piece = Piece(pieces[0].text, node, pieces[0].link, pieces[0].line)
            yield _shown(places, piece, value, "an attribute", line.text.find(piece.text))


def _in_attributes(attributes: dict[str, str | None], clock: Clock) -> Published | None:
    values = (parse_date(text, clock) for name in _MACHINE_READ if (text := attributes.get(name)))
    return next(filter(None, values), None)


def _in_line(places: Places, line: Line, clock: Clock) -> Iterator[Mention]:
    if not DATE.search(line.text[:200]):
        return
    for written in find_dates(line.text, clock)[:3]:
        piece = line.pieces[line.text.count("\t", 0, written.start + 1)]
        is_relative = written.form in ("ago", "named day", "no year")
        if is_relative and (line.prose or _is_everyday_word(written, piece)):
            continue
        if _is_version(written, line):
            continue
        exact = _in_attributes(piece.node.attributes, clock)
        if exact and (is_relative or day_of(exact) == day_of(written.value)):
            yield _shown(places, piece, exact, "the text", written.start)
        else:
            yield _shown(places, piece, written.value, "the text", written.start)


def _is_version(written: Written, line: Line) -> bool:
    """As in "Linux 2.6.11" or "section 6.5.10". A date of that form follows no word, or one for dates."""
    if not _LIKE_VERSION.fullmatch(line.text, written.start, written.end):
        return False
    before = line.text[: written.start][-20:]
    return not (_BEFORE_DAY.search(before) or _PUBLISHED.search(before))


def _is_everyday_word(written: Written, piece: Piece) -> bool:
    """As in "Subscribe today". A date of that form stands alone, or has an hour or a label."""
    if written.form != "named day" or ":" in piece.text or _PUBLISHED.search(piece.text):
        return False
    return len(piece.text.strip(" ,|·•")) > written.end - written.start


def _shown(places: Places, piece: Piece, value: Published, source: str, start: int) -> Mention:
    lines = places.outline.lines
    line = lines[piece.line]
    before = line.text[:start][-30:]
    if (
        not before
        and piece.line
        and not DATE.search(above := lines[piece.line - 1].text[:40])
        and len(above) < 25
    ):
        before = above
    roles = roles_of(piece.node)
    is_modified = bool(_MODIFIED.search(before)) or ("modified" in roles and "published" not in roles)
    facts = {
        "follows a word for published": _PUBLISHED.search(before),
        "follows a word for another event": _OF_ANOTHER_EVENT.search(before),
        "is in a sentence": line.prose and len(line.text) > 30,
        "is in a link": piece.link is not None,
        "is beside a long link": any(
            each.link is not None and len(each.text) > 30 for each in line.pieces[:5]
        ),
        "has a time of day": ":" in line.text[start : start + 30],
        "has a Chinese weekday": _WEEKDAY.search(line.text),
        "is in a dateline": "来源" in line.text or "作者" in line.text or "by" in line.text.lower().split(),
    }
    return Mention(value, source, holding(facts) + _LINE_LENGTH(len(line.text)), piece, is_modified)
