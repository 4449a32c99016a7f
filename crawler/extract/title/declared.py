"""The titles and site names that a page declares in <title>, meta tags and JSON-LD."""

import re
import unicodedata
from functools import lru_cache
from itertools import islice

from shardcrawl.crawler.extract.page.document import Document, types_of
from shardcrawl.crawler.extract.text import fold, has_cjk, plain, tidy, unescape, width
from shardcrawl.pipelines.hosts import bare_host

MAX_TITLE_CHARS = 2000

_META_TITLES = ("og:title", "articletitle", "citation_title", "twitter:title", "dc.title", "parsely-title")
_META_SITE_NAMES = ("og:site_name", "application-name", "sitename")
_SEPARATOR = re.compile(r"\s+(?:[-–—―~·•»«›‹/>]+|::?)\s+|\s*[|｜丨]+\s*")
_CJK_SEPARATOR = re.compile(
    rf"{_SEPARATOR.pattern}|\s*(?:(?<![A-Za-z0-9])(?:_+|-+|[–－]|(?<!—)—(?!—))|(?:_+|-+)(?![A-Za-z0-9]))\s*"
    r"|(?:[\s：]|——)(?=[^\s：—_|-]{2,10}(?:[网網]站?|政府|新聞\w{0,5})$)"
)
_SITE_WORD = re.compile(
    r"(?:网|網|网站|频道|論壇|论坛|社区|博客|政府|门户|日报|在线|首页|官网|专栏|新闻|中心"
    r"|大学|学院|医院|协会|学会|委员会|有限公司)$|^powered by",
    re.I,
)
_TITLE_PARTS = re.compile(rf"{_SEPARATOR.pattern}|: ")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_PLAIN_ORIGIN = re.compile(r"[\w.:/-]{1,300}")
_ENGINE_SUFFIX = re.compile(r"\s*[-–—]?\s*Powered by \S.{0,40}$", re.IGNORECASE)


@lru_cache(maxsize=8)
def _segments(title: str) -> tuple[tuple[int, int], ...]:
    """The spans between separators."""
    spans, start = [], 0
    for match in islice((_CJK_SEPARATOR if has_cjk(title) else _SEPARATOR).finditer(title), 12):
        spans.append((start, match.start()))
        start = match.end()
    return tuple(span for span in [*spans, (start, len(title))] if span[0] < span[1])


@lru_cache(maxsize=64)
def _pairs(folded: str) -> set[str]:
    step = 2 if has_cjk(folded) else 4
    return {folded[i : i + step] for i in range(len(folded) - step + 1)}


def in_slug(folded: str, slug: str) -> bool:
    return len(folded) > 8 and len(folded) * 2 > len(slug) and folded in slug


@lru_cache(maxsize=1024)
def _host_names(host: str) -> frozenset[str]:
    labels = host.split(".")
    tails = {fold("".join(labels[i:])) for i in range(len(labels) - 1)}
    return frozenset(
        tails | {fold("www" + host)} | {fold(label) for label in labels[-3:-1] if len(label) > 3}
    )


def looks_like_site(text: str) -> bool:
    """Whether a part of a title has the form of a site's or a body's name."""
    return width(text) < 40 and _SITE_WORD.search(text) is not None


def _as_in_hosts(folded: str) -> set[str]:
    """The ASCII spellings of a name: küste is kueste or kuste."""
    spellings = (folded, folded.translate(_UMLAUTS))
    return {unicodedata.normalize("NFKD", each).encode("ascii", "ignore").decode() for each in spellings}


def title_suffixes(document: Document, title: str) -> set[str]:
    """The folded parts of <title> around the headline."""
    return {fold(document.title[start:end]) for start, end in _segments(document.title)} - {fold(title), ""}


def site_names(document: Document) -> set[str]:
    """The folded names by which the site calls itself."""
    names = [document.first(name) for name in _META_SITE_NAMES if name in document.meta]
    for thing in document.objects:
        owner = thing if "WebSite" in types_of(thing) else thing.get("publisher")
        if isinstance(owner, dict) and isinstance(owner.get("name"), str):
            names.append(unescape(owner["name"][:200]))
    if not names and len(_segments(document.title)) > 1:
        # Which end of <title> is the site's name? The link to the home page tells.
        origin = document.url[: document.url.find("/", 8)]
        home = (
            document.tree.css_first(f'a:is([href="/"],[rel=home],[href="{origin}/"],[href="{origin}"])')
            if _PLAIN_ORIGIN.fullmatch(origin)
            else None
        )
        names += [home.text()[:200]] if home is not None else []
    hosts = _host_names(bare_host(document.url))
    if not document.title.isascii() and not has_cjk(document.title):
        parts = (fold(part) for part in _TITLE_PARTS.split(document.title, 12) if len(part) < 50)
        names += [part for part in parts if not part.isascii() and _as_in_hosts(part) & hosts]
    return {*map(fold, names), *hosts} - {""}


def _site_set_off(title: str, sites: set[str]) -> str:
    """A colon is a separator only next to the site's name."""
    if ": " in title:
        for before, _, after in (title.partition(": "), title.rpartition(": ")):
            if fold(before) in sites or fold(after) in sites:
                return f"{before} | {after}"
    return title


class Declared:
    """One title from the metadata, cut into the headline and what was put around it."""

    def __init__(self, source: str, text: str, sites: set[str], slug: str) -> None:
        self.source = source
        self.repeated = False  # Another meta tag says the same.
        self.text = text = _site_set_off(_ENGINE_SUFFIX.sub("", text), sites)
        self.spans = _segments(text)
        self.parts = [fold(text[start:end]) for start, end in self.spans]
        self.folded = "".join(self.parts)
        self.core = self._core(sites, slug)
        self.folded_core = fold(self.core)

    def _core(self, sites: set[str], slug: str) -> str:
        text, spans = self.text, self.spans
        own = [i for i, part in enumerate(self.parts) if part and part not in sites]
        if not own:
            return text
        widths = {i: width(text[slice(*spans[i])]) for i in own}
        widths |= {i: widths[i] // 3 for i in own if looks_like_site(text[slice(*spans[i])])}
        # The headline comes first, unless another part is much longer or is spelled out in the URL.
        usual = own[-1] if " » " in text else own[0]
        main = max(own, key=lambda i: (in_slug(self.parts[i], slug), widths[i] * (2.2 if i == usual else 1)))
        first = last = main
        while first - 1 in own and self._joins(first - 1, first):
            first -= 1
        while last + 1 in own and self._joins(last, last + 1):
            if self.source == "<title>" and last + 2 == len(spans):
                break
            if has_cjk(text) and (widths[last + 1] < 24 or _SITE_WORD.search(text[slice(*spans[last + 1])])):
                break
            last += 1
        return text[spans[first][0] : spans[last][1]]

    def _joins(self, left: int, right: int) -> bool:
        """A dash may be the headline's own, unless the same dash also sets off the site's name."""
        between = self.text[self.spans[left][1] : self.spans[right][0]].strip()
        if between not in ("-", "–", "—", "/", "丨", "｜") and self.source != "JSON-LD":
            return False
        return self.source != "<title>" or right + 1 < len(self.spans)

    def agreement(self, folded: str) -> float:
        """From 0 to 1: how well a visible text matches."""
        if folded == self.folded_core:
            return 1.0
        if folded == self.folded:
            return 0.95
        if len(self.parts) == 2 and folded == self.parts[1]:  # Some sites put their own name first.
            return 0.45
        if folded in self.folded:
            if self.folded.startswith(folded) and any(
                folded == "".join(self.parts[:n]) for n in range(1, len(self.parts))
            ):
                return 1.0 if self.folded_core in folded or self.folded_core.startswith(folded) else 0.4
            if folded in self.parts:
                return 0.7 if len(folded) > len(self.folded_core) else 0.3
            return min(0.9, len(folded) / len(self.folded_core or folded) + 0.1) if len(folded) > 5 else 0.0
        if len(self.folded_core) > 5 and self.folded_core in folded:
            return 0.5 + 0.4 * len(self.folded_core) / len(folded)
        ours, theirs = _pairs(self.folded_core[:200]), _pairs(folded[:200])
        share = 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)
        return 0.8 * share if share > 0.2 else 0.0


def declared_titles(document: Document, sites: set[str], slug: str) -> list[Declared]:
    """The most trusted first."""
    texts = [(name, tidy(unescape(document.first(name)))) for name in _META_TITLES if name in document.meta]
    for article in document.articles[:1]:
        headline = article.get("headline") or article.get("name")
        if isinstance(headline, str):
            texts.insert(0, ("JSON-LD", plain(headline[:MAX_TITLE_CHARS])))
    texts.append(("<title>", document.title))
    declared: list[Declared] = []
    for index, (source, text) in enumerate(texts):
        is_meta = source in _META_TITLES
        if is_meta and declared and declared[-1].source in _META_TITLES and text == texts[index - 1][1] != "":
            declared[-1].repeated = True
        elif fold(text):
            declared.append(Declared(source, text, sites, slug))
    return declared
