"""Tells posts from listings, errors and logins."""

import re
from typing import NamedTuple

from shardcrawl.crawler.extract.found import Found
from shardcrawl.crawler.extract.kind.wording import is_error_headline
from shardcrawl.crawler.extract.model import PageKind
from shardcrawl.crawler.extract.page.document import Document, types_of
from shardcrawl.crawler.extract.page.layout import Line
from shardcrawl.crawler.extract.text import DATE, width
from shardcrawl.crawler.extract.urls import path_and_query

_LOGIN = re.compile(
    r"(?:(?:user|member|please) )?(?:log ?[io]n|sign ?(?:in|up)|register|create (?:an )?account"
    r"|anmeld\w+|connexion)"
    r"(?:$|\W+(?:to|or|with|required)\b|\s*[^\w\s])|.{0,6}(?:登[录陆入錄]|注册)$",
    re.IGNORECASE,
)
_LISTING_TITLE = re.compile(
    r"(?:(?:all|latest|recent|older|blog|our) )?(?:posts|articles|news|stories|entries|archives?"
    r"|tags|categories|authors"
    r"|topics|blog|home(?: ?page)?|index|forums?|search|site ?map|archiv|startseite"
    r"|members)(?:\W+page \d+.*)?$"
    r"|(?:category|tag|author|archives?|month|year|day|topic|kategorie|schlagwort|(?:\w+ )?archives)\s?[:：]"
    r"|(?:posts|articles|entries) (?:by|tagged|in|from|filed)\b|search results|(?:results"
    r"|archives?) for\b|index of /"
    r"|.{1,40} (?:archives|tag|category)$|(?:分类|标签|作者|归档|类别|月度归档|分類|標籤)(?:目录"
    r"|归档)?\s?[:：]"
    r"|(?:首页|主页|归档|标签|分类|文章列表|全部文章|所有文章|站点地图|网站地图|搜索)$|.{0,40}(?:搜索结果|下的文章|的个人(?:资料|空间|主页))$",
    re.IGNORECASE,
)
_HOME = re.compile(
    r"/(?:(?:[a-z]{2}(?:[-_][a-z]{2})?|blog|news|forums?|bbs)/?)?(?:(?:index|default|home|forum|portal)\.\w+)?"
)
_LISTING_URL = re.compile(
    r"/(?:tags?|categor(?:y|ies)|kategorie|schlagwort|authors?|autor|label|series|users?|members?|profile)"
    r"(?:/[^/]+){0,2}(?:/page/\d+)?/?(?:\?|$)"
    r"|/(?:archives?|search|tags|categories|authors)\d*(?:\.\w+|/)?(?:\?|$)|/(?:19|20)\d\d/(?:\d\d?/){0,2}(?:\?|$)"
    r"|/(?:19|20)\d\d/\d\d?$|/(?:viewforum|forumdisplay|memberlist|search|list|space)\.(?:php|aspx?|jsp)"
    r"|/(?:forum-\d+-\d+|space-u\w+-[^/]+|list[_-][\d_-]+|index_\d+)\.s?html?|/forums/[^/]+\.\d+/(?:page-\d+)?$"
    r"|[?&](?:s|q|cat|tag|author|m|month|year|search|keyword|paged|category)=|[?&]mod=(?:forumdisplay|space|list|guide)"
)
_PAGED = re.compile(r"/(?:page[/-]?|index)\d+(?:/|\.html)?$|[?&](?:page|start|offset|pn)=\d")
_LATER_THREAD_PAGE = re.compile(
    r"[?&](?:page|pn)=(?!1(?:&|$))\d|[?&]start=[1-9]|/page[-/]?(?!1/?$)\d+/?$|thread-\d+-(?!1-)\d+-\d|[?&]authorid="
    r"|[?&]ordertype=1|topic=\d+\.[1-9]"
)
_POST_URL = re.compile(r"\d|[^/]+[-_][^/]+[-_][^/]|/(?:posts?|articles?|p|entry|story|blog)/[^/]|%")
_LISTING_CLASSES = frozenset(
    ("archive", "search-results", "search-no-results", "home-template", "tag-template")
)
_LISTING_CLASSES |= {"author-template", "pg_forumdisplay", "pg_index", "section-viewforum", "section-index"}
_POST_CLASSES = frozenset(("single-post", "post-template", "pg_viewthread", "section-viewtopic"))
_LISTING_TYPES = frozenset(("CollectionPage", "SearchResultsPage", "ProfilePage"))


class Verdict(NamedTuple):
    kind: PageKind
    why: str
    sure: bool = True


def classify(document: Document, found: Found, listed: bool) -> Verdict:
    """`listed` says that a feed named this page as an entry."""
    signed = bool(found.authors) and found.author_candidates[0].visible
    if not signed and len(found.title) < 100:
        if _LOGIN.match(found.title) and document.tree.css_first("input[type=password i]") is not None:
            return Verdict(PageKind.LOGIN, "it asks for a password")
        if is_error_headline(found.title) and not (listed and document.articles):
            return Verdict(PageKind.ERROR, "its headline is an error message")
    address = "?".join(path_and_query(document.url)).removesuffix("?").lower()[:2000]
    verdict = _by_engine(document, found, address)
    if verdict:
        return verdict
    # Some engines also publish feeds of their tags and sections.
    if listed and not (_HOME.fullmatch(address) or _LISTING_URL.search(address)):
        return Verdict(PageKind.POST, "a feed lists it")
    if not found.title:
        return Verdict(PageKind.OTHER, "it has no headline", sure=False)
    evidence = [*_declared(document, found, address), *_seen(found, signed)]
    total = sum(points for points, _ in evidence)
    reasons = [reason for points, reason in evidence if (points > 0) == (total > 0)]
    why = "; ".join(reasons) or "nothing marks it as a post"
    return Verdict(PageKind.POST if total > 0 else PageKind.LISTING, why, sure=abs(total) >= 3)


def _by_engine(document: Document, found: Found, address: str) -> Verdict | None:
    """WordPress, Ghost, Discuz and phpBB name the kind of page in the body's class."""
    # The first poster on a thread's later page did not start it, and would make a second row.
    in_thread = found.author_candidates and "thread starter" in found.author_candidates[0].reasons
    if in_thread and _LATER_THREAD_PAGE.search(address):
        return Verdict(PageKind.LISTING, "it is a later page of a thread")
    body = document.tree.body
    classes = set((body.attrs.get("class") or "").split()) if body is not None else set()
    if "error404" in classes:
        return Verdict(PageKind.ERROR, "its body has the class error404")
    if marks := classes & _POST_CLASSES:
        return Verdict(PageKind.POST, f"its body has the class {min(marks)}")
    is_wordpress = any(words == ["https://api.w.org/"] for words, _, _ in document.relations)
    if marks := classes & (
        _LISTING_CLASSES | {"home", "blog", "attachment"} if is_wordpress else _LISTING_CLASSES
    ):
        return Verdict(PageKind.LISTING, f"its body has the class {min(marks)}")
    return None


def _declared(document: Document, found: Found, address: str) -> list[tuple[float, str]]:
    """Evidence from the URL and the metadata. Points above 0 speak for a post."""
    evidence: list[tuple[float, str]] = []
    if _HOME.fullmatch(address):
        evidence.append((-4.5, "its URL is a home page's"))
    elif _LISTING_URL.search(address):
        evidence.append((-4.5, "its URL is a listing's"))
    elif _PAGED.search(address):
        evidence.append((-1.4, "its URL has a page number"))
    elif _POST_URL.search(address):
        evidence.append((0.7, "its URL is like a post's"))
    if len(document.articles) in (1, 2) or "articletitle" in document.meta:
        evidence.append((2.5, "its metadata describes an article"))
    elif any(_LISTING_TYPES.intersection(types_of(each)) for each in document.objects):
        evidence.append((-4, "its JSON-LD describes a listing"))
    elif "columnname" in document.meta:  # Chinese government sites mark both kinds of page.
        evidence.append((-3, "its metadata describes a section"))
    kind = document.first("og:type").lower()
    if kind == "article":
        evidence.append((2.5 if "article:published_time" in document.meta else 1, "og:type is article"))
    elif kind in ("website", "blog", "profile"):
        evidence.append((-1, f"og:type is {kind}"))
    if _LISTING_TITLE.match(found.title[:200]):
        evidence.append((-3.2, "its headline is a listing's"))
    return evidence


def _seen(found: Found, signed: bool) -> list[tuple[float, str]]:
    """Evidence from the headline and what follows it."""
    evidence: list[tuple[float, str]] = []
    headline = found.title_candidates[0]
    if headline.names_site:
        evidence.append((-4, "its headline is the site's name"))
    if found.anchor is not None and found.anchor.leads_away:
        evidence.append((-7, "its headline links to another page"))
    prose, teasers, links, dated = _survey(found.opening)
    if signed and not (teasers and not prose and found.opening and found.opening[0].is_teaser):
        evidence.append((4, "it has a byline"))
    elif found.authors:
        evidence.append((1.5, "it names an author"))
    if prose:
        evidence.append((2.5 if prose > 400 else 1.2, "text follows the headline"))
    if prose <= 400:
        if teasers > 1 or (teasers and not prose):
            evidence.append((-2.5 if prose else -3.5, "other posts' headlines follow"))
        elif dated > 1:
            evidence.append((-2 if prose else -3, "a dated list of links follows"))
        elif links > 2:
            evidence.append((-1.2 if prose else -1.4, "a list of links follows"))
    return evidence


def _is_link(line: Line) -> bool:
    return line.linked * 3 > len(line.text)


def _survey(lines: list[Line]) -> tuple[int, int, int, int]:
    """The width of the text before any teaser, and the counts of teasers, links and dated links."""
    prose = teasers = links = dated = 0
    previous = ""
    for line in lines:
        if line.is_teaser:
            teasers += 1
        elif _is_link(line):
            links += 1
            beside = line.text.replace(line.links[0].text(strip=True), "")
            dated += bool(DATE.search(beside[:200]) or (len(previous) < 24 and DATE.search(previous)))
        elif not teasers and line.tag not in ("h1", "h2", "h3") and (links < 3 or len(line.text) > 80):
            size = width(line.text)
            prose += size if size > 30 or line.text.endswith((".", "。", "!", "！")) or line.tag == "p" else 0
        previous = "" if line.links else line.text
    return prose, teasers, links, dated
