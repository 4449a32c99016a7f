"""The titles that a page declares in <title>, meta tags and JSON-LD."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from shardcrawl.crawler.extract.page.document import MAX_METADATA_CHARS, Document
from shardcrawl.crawler.extract.page.site_names import SEPARATOR, SiteNames
from shardcrawl.crawler.extract.ranking import holding
from shardcrawl.crawler.extract.text import fold, has_cjk, plain, tidy, unescape, width

MAX_PARTS = 7

_CJK_SEPARATOR = re.compile(
    rf"{SEPARATOR.pattern}|\s*(?:(?<![A-Za-z0-9])(?:_+|-+|[–－]|(?<!—)—(?!—))|(?:_+|-+)(?![A-Za-z0-9]))\s*"
    r"|(?:[\s：]|——)(?=[^\s：—_|-]{2,10}(?:[网網]站?|政府|新聞\w{0,5})$)|(?<=[网網])\s"
)
_SITE_WORD = re.compile(
    r"(?:[网網]站?|频道|論壇|论坛|社区|博客|政府|门户|日报|在线|首页|官网|专栏|新闻|中心|大学|学院|医院|协会|学会"
    r"|委员会|有限公司|\b(?:blog|forums?|community|news|magazine|documentation)|\w\.(?:com|org|net))$"
    r"|^powered by",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Declared:
    """A title in the metadata, or what is left of one when parts are cut off its ends."""

    text: str
    sources: list[str]
    cuts: list[str]  # The features of how it was cut.


def looks_like_site(text: str) -> bool:
    """Whether a text has the form of the name of a site, a section or a public body."""
    return len(text) < 40 and width(text) < 50 and _SITE_WORD.search(text) is not None


def declared_titles(document: Document, sites: SiteNames) -> dict[str, Declared]:
    """By folded text."""
    found: dict[str, Declared] = {}
    cuts_of: dict[str, list[tuple[str, list[str]]]] = {}
    for source, whole in [*social_titles(document), ("<title>", document.title)]:
        if whole not in cuts_of:
            cuts_of[whole] = list(_cuts(whole, sites))
        for text, features in cuts_of[whole]:
            declared = found.setdefault(fold(text) or text, Declared(text, [], []))
            declared.sources += [source] * (source not in declared.sources)
            declared.cuts += [feature for feature in features if feature not in declared.cuts]
    return found


def social_titles(document: Document) -> list[tuple[str, str]]:
    """The source and the text of each title that a page declares besides its <title>."""
    titles = []
    for article in document.articles[:1]:
        headline = article.get("headline") or article.get("name")
        if isinstance(headline, str):
            titles.append(("JSON-LD", plain(headline[:MAX_METADATA_CHARS])))
    titles += [
        (
            "a headline's meta tag",
            document.first("articletitle", "citation_title", "dc.title", "parsely-title"),
        ),
        ("og:title", document.first("og:title", "twitter:title")),
    ]
    return [(source, tidy(unescape(text))) for source, text in titles if text]


def _spans(title: str, sites: SiteNames) -> list[tuple[int, int]]:
    separator = _CJK_SEPARATOR if has_cjk(title) else SEPARATOR
    gaps = [match.span() for match in islice(separator.finditer(title), MAX_PARTS - 1)]
    if not gaps and ": " in title:  # A colon is a separator only next to the site's name.
        colons = {title.find(": "), title.rfind(": ")}
        gaps = sorted((at, at + 2) for at in colons if title[:at] in sites or title[at + 2 :] in sites)
    edges = [0, *(edge for gap in gaps for edge in gap), len(title)]
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]


def _cuts(title: str, sites: SiteNames) -> Iterator[tuple[str, list[str]]]:
    """Each single part of a title, and each run of parts that reaches one of its ends."""
    spans = _spans(title, sites)
    parts = [title[start:end] for start, end in spans]
    if len(parts) <= 1:
        yield from ((part, ["is a whole title of one part"]) for part in parts)
        return
    is_site = [part in sites or looks_like_site(part) for part in parts]
    widths = [0 if site else width(part) for part, site in zip(parts, is_site, strict=True)]
    count = len(parts)
    runs = {run for at in range(count) for run in ((at, at + 1), (0, at + 1), (at, count))}
    for first, end in sorted(runs):
        inner = {title[spans[at][1] : spans[at + 1][0]].strip() for at in range(first, end - 1)}
        after = title[spans[end - 1][1] : spans[end][0]].strip() if end < count else None
        yield (
            title[spans[first][0] : spans[end - 1][1]],
            holding(
                {
                    "opens a title of several parts": first == 0,
                    "ends a title of several parts": end == count,
                    "ends a path of sections": first == count - 1 and " » " in title,
                    "is the whole of a title of several parts": end - first == count,
                    "holds the widest part": max(widths) in widths[first:end],
                    "holds by far the widest part": sum(widths[first:end]) > 0.7 * sum(widths),
                    "holds several parts": inner,
                    "holds a bar or an underscore": inner & {"|", "_", "»", "::"},
                    "holds the separator that also follows it": after in inner,
                    "holds a part like a site's name": any(is_site[first:end]),
                    "a site's name is cut off": any(is_site[:first] + is_site[end:]),
                    "only a site's name is cut off": end - first < count
                    and all(is_site[:first] + is_site[end:]),
                }
            ),
        )
