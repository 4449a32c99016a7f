"""What the reply to a GET proves about a stored post."""

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from selectolax.lexbor import LexborHTMLParser


class Finding(Enum):
    ALIVE = "alive"
    FAILED = "failed"
    UNKNOWN = "unknown"  # The site is down, busy or blocking us.


class Verdict(NamedTuple):
    finding: Finding
    cause: str = ""


@dataclass(frozen=True, slots=True)
class Reply:
    url: str  # After redirects.
    status: int
    html: str | None  # None for a body that is not text, such as a PDF.
    dead_if: bool = False  # The site's rule of that name matches.
    blocked_if: bool = False


_THING = r"(?:page|post|article|story|entry|content|video|topic|thread|item|file|document|url|resource)"
_CHINESE_THING = "(?:[页頁]面|网页|網頁|文章|[内內]容|[帖贴]子|主[题題]|博文|微博|日志|视频|回答|链接|资源)"
_GONE = re.compile(
    r"^\W*(?:(?:http )?error\W*)?(?:404|410)\b(?!\W*(?:[a-z]+ ){4})"
    r"|^\W*(?:not found|nothing found|gone)\W*(?:$|[|–-])"
    rf"|\b(?:404|410)\W*(?:error|not found|gone)|\bno such {_THING}\b"
    rf"|\b{_THING}\b(?: (?:that )?you(?:['’]re| are| were)? (?:looking for|requested))?"
    r"(?: (?:is|was|has|had|been|may have))* (?:not found|deleted|removed|taken down|expired"
    r"|no longer (?:available|exists?)|(?:does not|doesn['’]t) exist"
    r"|(?:could ?n[o'’]t|can ?n?[o'’]t) be found)"
    rf"|\b(?:could ?n[o'’]t|can ?n?[o'’]t) find (?:the|that|this) {_THING}\b"
    rf"|{_CHINESE_THING}[^，。！,.!]{{0,10}}(?:不存在|[删刪]除|未找到|找不到|没有找到|没找到|不见了"
    r"|走丢|已失效|已下[线架])"
    rf"|(?:找不到|未找到|没有找到|无法找到)[^，。！,.!]{{0,8}}{_CHINESE_THING}|此内容因违规无法查看"
    r"|\bdomain (?:name )?(?:is|may be) for sale|\bbuy this domain|域名(?:正在)?(?:出售|转让)",
    re.IGNORECASE,
)
_TURNED_AWAY = re.compile(
    r"captcha|just a moment|attention required|access denied|are you (?:a )?(?:human|robot)"
    r"|verify(?:ing)? (?:that )?you are (?:a )?human|checking your browser|unusual traffic|too many requests"
    r"|rate limit|\bmaintenance\b|temporarily (?:unavailable|down)|service unavailable|try again later"
    r"|server error|bad gateway|database (?:connection|error)|enable javascript"
    r"|\b(?:log|sign) ?in (?:to (?:continue|view|see|read|access)|required)"
    r"|please (?:log|sign) ?in|^\W*(?:log|sign) ?in\W*(?:$|[|–-])"
    r"|验证码|驗證碼|[安人][全机]验证|访问验证|环境异常|频繁"
    r"|请先?登[录陆]|登[录陆]后|维护|維護|繁忙|稍[后候]再?重?试|拒绝访问",
    re.IGNORECASE,
)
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

    headings, text = _read(reply.html)
    wanted = _fold(title) or title
    if any(_is_headline(wanted, heading) for heading in headings):
        return Verdict(Finding.ALIVE)
    # Wording that the title itself holds proves nothing: the post may be about missing pages.
    if not (_GONE.search(title) or _TURNED_AWAY.search(title)) and (said := _judge_notice(*headings)):
        return said
    # This comes before the search of the text: a home page may well still list the title.
    if redirected := _judge_redirect(url, reply.url):
        return redirected
    if _is_distinct(wanted) and wanted in _fold(text):
        return Verdict(Finding.ALIVE)
    if len(text) < _NOTICE_CHARACTERS and (said := _judge_notice(text)):
        return said
    if not text:
        return Verdict(Finding.UNKNOWN, "the page has no text")
    if _address(url).path != _address(reply.url).path:
        return Verdict(Finding.UNKNOWN, "redirect to a page with another title")
    return Verdict(Finding.ALIVE)  # The address still gives a page. Headlines get edited.


def _judge_notice(*texts: str) -> Verdict | None:
    if any(map(_TURNED_AWAY.search, texts)):
        return Verdict(Finding.UNKNOWN, "a block, login or maintenance page")
    if any(map(_GONE.search, texts)):
        return Verdict(Finding.FAILED, "the page says that the post is gone")
    return None


class _Address(NamedTuple):
    path: str  # With no last slash or index file, so a home page has "".
    query: frozenset[tuple[str, str]]


def _address(url: str) -> _Address:
    parts = urlsplit(url)
    path = _INDEX_FILE.sub("", unquote(parts.path).lower())
    return _Address(
        path, frozenset(pair for pair in parse_qsl(parts.query) if not pair[0].startswith("utm_"))
    )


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


def _read(html: str) -> tuple[list[str], str]:
    """What the page calls itself, and its visible text."""
    tree = LexborHTMLParser(html)
    headings = [node.text() for node in (*tree.css("head > title")[:1], *tree.css("h1")[:2])]
    headings += [node.attributes.get("content") or "" for node in tree.css('meta[property="og:title"]')[:1]]
    tree.strip_tags(_FURNITURE)
    text = tree.body.text(separator=" ") if tree.body else ""
    return [" ".join(heading[:2000].split()) for heading in headings], " ".join(text.split())


def _fold(text: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def _is_distinct(wanted: str) -> bool:
    """Too long to turn up by chance: about eight letters, or three Chinese characters."""
    return len(wanted.encode()) >= 8


def _is_headline(wanted: str, heading: str) -> bool:
    """The heading is the title, perhaps beside the site's name. A short title must be a whole part of it."""
    if _is_distinct(wanted):
        return wanted in _fold(heading)
    return wanted in map(_fold, (heading, *re.split(r" [-–—·:]+ |[|_｜]", heading)))
