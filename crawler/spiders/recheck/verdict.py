"""What the reply to a GET proves about a stored post."""

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from shardcrawl.crawler.extract.kind.wording import GONE, TURNED_AWAY
from shardcrawl.crawler.extract.model import Wall
from shardcrawl.crawler.extract.page import markup


class Finding(Enum):
    ALIVE = "alive"
    FAILED = "failed"
    UNKNOWN = "unknown"  # The site is down, busy or blocking us.


class Verdict(NamedTuple):
    finding: Finding
    cause: str = ""


@dataclass(frozen=True)
class Reply:
    url: str  # After redirects.
    status: int
    html: str | None  # None for a body that is not text, such as a PDF.
    dead_if: bool = False  # The site's rule of that name matches.
    blocked_if: bool = False
    headline: str = ""  # As the crawl would store it.
    wall: Wall | None = None
    is_shell: bool = False  # No browser has drawn it.

    @cached_property
    def words(self) -> tuple[list[str], str]:
        """What the page calls itself, and its visible text."""
        html = (self.html or "").encode(errors="replace")
        tree = markup.parse(html[: markup.full_end(html)])
        headings = [node.text() for node in (*tree.css("head > title")[:1], *tree.css("h1")[:2])]
        headings += [
            node.attributes.get("content") or "" for node in tree.css('meta[property="og:title"]')[:1]
        ]
        tree.strip_tags(_FURNITURE)
        text = tree.body.text(separator=" ") if tree.body else ""
        return [" ".join(heading[:2000].split()) for heading in headings], " ".join(text.split())

    def shows(self, text: str) -> bool:
        return fold(text) in fold(self.words[1])


_GATE_PATH = re.compile(
    r"log[io]n|sign-?_?in|passport|\bo?auth\b|\bsso\b|captcha|challenge|verify|consent|maint"
)
_ERROR_PATH = re.compile(r"/(?:error[-_/]?)?(?:404|410|not[-_]?found)(?:\.\w+)?$")
_INDEX_FILE = re.compile(r"/(?:(?:index|default|home)(?:\.\w+)?)?$")
_SECTION = re.compile(r"\D+|20\d\d|[01]\d")  # A name, a year or a month, but not a post's number.
_LANGUAGE_HOME = re.compile(r"/[a-z]{2}(?:[-_][a-z]{2,4})?")
_FURNITURE = ["script", "style", "noscript", "template", "svg", "nav", "aside", "footer", "title"]
_NOTICE_CHARACTERS = 600  # A page with more text than this is judged by its headings alone.


def judge(url: str, title: str, reply: Reply) -> Verdict:
    """Judge the post stored with `url` and `title`. In doubt, the finding is UNKNOWN."""
    if reply.blocked_if:
        return Verdict(Finding.UNKNOWN, "the page matches blocked_if")
    if reply.status in (404, 410):
        if reply.url != url and _GATE_PATH.search(_address(reply.url).path.replace(_address(url).path, "")):
            return Verdict(Finding.UNKNOWN, "redirect to a login or check page")
        return Verdict(Finding.FAILED, f"HTTP {reply.status}")
    if reply.dead_if and reply.status < 500 and reply.status not in (408, 429):
        return Verdict(Finding.FAILED, "the page matches dead_if")
    if reply.status not in (200, 203, 206):
        return Verdict(Finding.UNKNOWN, f"HTTP {reply.status}")
    if reply.html is None:
        return _judge_redirect(url, reply.url) or Verdict(Finding.ALIVE)

    wanted = fold(title) or title
    if reply.headline and _is_headline(wanted, reply.headline):
        return Verdict(Finding.ALIVE)
    headings, text = reply.words
    if any(_is_headline(wanted, heading) for heading in headings):
        return Verdict(Finding.ALIVE)
    # Wording that the title itself holds proves nothing: the post may be about missing pages.
    if not (GONE.search(title) or TURNED_AWAY.search(title)) and (said := _judge_notice(*headings)):
        return said
    # This comes before the search of the text: a home page may well still list the title.
    if redirected := _judge_redirect(url, reply.url):
        return redirected
    if _is_distinct(wanted) and wanted in fold(text):
        return Verdict(Finding.ALIVE)
    if len(text) < _NOTICE_CHARACTERS and (said := _judge_notice(text)):
        return said
    if reply.wall:
        return Verdict(Finding.UNKNOWN, f"it shows {reply.wall}")
    if reply.is_shell:
        return Verdict(Finding.UNKNOWN, "it needs a browser")
    if not text:
        return Verdict(Finding.UNKNOWN, "the page has no text")
    if _address(url).path != _address(reply.url).path:
        return Verdict(Finding.UNKNOWN, "redirect to a page with another title")
    return Verdict(Finding.ALIVE)  # The address still gives a page. Headlines get edited.


def _judge_notice(*texts: str) -> Verdict | None:
    if any(map(TURNED_AWAY.search, texts)):
        return Verdict(Finding.UNKNOWN, "a block, login or maintenance page")
    if any(map(GONE.search, texts)):
        return Verdict(Finding.FAILED, "the page says that the post is gone")
    return None


class _Address(NamedTuple):
    path: str  # With no last slash or index file, so a home page has "".
    query: frozenset[tuple[str, str]]


def _address(url: str) -> _Address:
    parts = urlsplit(re.sub(r"/[^/#]*#!?/", "/", url, count=1))  # A hash route is the rest of the path.
    path = _INDEX_FILE.sub("", unquote(parts.path).lower())
    return _Address(
        path, frozenset(pair for pair in parse_qsl(parts.query) if not pair[0].startswith("utm_"))
    )


def is_same_address(url: str, other_url: str) -> bool:
    """Whether the two differ at most in scheme, host, index file or tracking parameters."""
    return _address(url) == _address(other_url)


def _judge_redirect(url: str, final_url: str) -> Verdict | None:
    asked, got = _address(url), _address(final_url)
    if asked.path == got.path and (asked.query <= got.query or asked.query & got.query):
        return None
    if _ERROR_PATH.search(got.path) and not _ERROR_PATH.search(asked.path):
        return Verdict(Finding.FAILED, "redirect to an error page")
    # A gate carries the way back in its address.
    way_back = asked.path and any(asked.path in value.lower() for _, value in got.query)
    if way_back or (_GATE_PATH.search(final_url.lower()) and not _GATE_PATH.search(url.lower())):
        return Verdict(Finding.UNKNOWN, "redirect to a login or check page")
    if got.query and not asked.query & got.query and any(value.isdigit() for _, value in got.query):
        return None  # An address such as /?p=7 may be the post's new one.
    if (asked.path or asked.query) and (not got.path or _LANGUAGE_HOME.fullmatch(got.path)):
        return Verdict(Finding.FAILED, "redirect to the home page")
    if asked.path.startswith(f"{got.path}/") and _SECTION.fullmatch(got.path.rpartition("/")[2]):
        return Verdict(Finding.FAILED, "redirect to a listing above the post")
    return None


def fold(text: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def _is_distinct(wanted: str) -> bool:
    """Too long to turn up by chance: about eight letters, or three Chinese characters."""
    return len(wanted.encode()) >= 8


def _is_headline(wanted: str, heading: str) -> bool:
    """The heading is the title, perhaps beside the site's name. A short title must be a whole part of it."""
    if _is_distinct(wanted):
        return wanted in fold(heading)
    return wanted in map(fold, (heading, *re.split(r" [-–—·:]+ |[|_｜]", heading)))
