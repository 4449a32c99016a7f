"""The features that tell a post from a listing, a shop's page or a home page."""

import re
from itertools import islice

from shardcrawl.crawler.extract.page.document import Document, types_of
from shardcrawl.crawler.extract.page.outline import Line, href_of
from shardcrawl.crawler.extract.page.places import Places, is_teaser, leads_away
from shardcrawl.crawler.extract.ranking import holding, scale
from shardcrawl.crawler.extract.text import DATE, width
from shardcrawl.crawler.extract.urls import path_and_query

MAX_PARAGRAPHS = 60
MIN_SECTIONS = 6
SURVEYED_LINES = 100
SURVEYED_LINES_OF_ARTICLE = 20  # Enough where the metadata describes one.

HOME_URL = re.compile(
    r"/(?:(?:[a-z]{2}(?:[-_][a-z]{2})?|blog|news|forums?|bbs)/?)?(?:(?:index|default|home|forum|portal)\.\w+)?"
)
_LISTING_URL = re.compile(
    r"/(?:tags?|categor(?:y|ies)|kategorie|schlagwort|authors?|autor|label|series|users?|members?|profile)"
    r"(?:/[^/.]+){0,2}(?:/page/\d+)?/?(?:\?|$)"
    r"|/(?:archives?|search|tags|categories|authors)\d*(?:\.\w+|/)?(?:\?|$)|/(?:19|20)\d\d/(?:\d\d?/){0,2}(?:\?|$)"
    r"|/(?:19|20)\d\d/\d\d?$|/(?:viewforum|forumdisplay|memberlist|search|list|space)\.(?:php|aspx?|jsp)"
    r"|/(?:forum-\d+-\d+|space-u\w+-[^/]+|list[_-][\d_-]+|index_\d+)\.s?html?|/forums/[^/]+\.\d+/(?:page-\d+)?$"
    r"|/(?:tags?|categor(?:y|ies)|authors?)/[^/\d]+\d{0,2}\.html$"
    r"|[?&](?:s|q|cat|tag|author|m|month|year|search|keyword|paged|category)=|[?&]mod=(?:forumdisplay|space|list|guide)"
)
_URL_SHAPES = {
    "has a page number": re.compile(r"/(?:page[/-]?|index)\d+(?:/|\.html)?$|[?&](?:page|start|offset|pn)=\d"),
    "has a number": re.compile(r"\d"),
    "has a long number": re.compile(r"\d{4}"),
    "is a shop's": re.compile(r"/(?:collections?|products?|shop|store|item|goods|dp)[/.]"),
    "is below a folder of posts": re.compile(
        r"/(?:posts?|articles?|p|entry|story|blogs?|archives|news)/[^/]|[?&]p=\d"
    ),
    "is below a folder of listings": re.compile(
        r"/(?:c|browse|topics?|hub|genre|lists?|catalog\w*|directory)/"
    ),
    "is a thread's": re.compile(r"thread|(?:view|show)topic|/(?:t|topic)/.*\d|/questions/\d|[?&]tid="),
}
_LISTING_TITLE = re.compile(
    r"(?:(?:all|latest|recent|older|blog|our) )?(?:posts|articles|news|stories|entries|archives?|tags"
    r"|categories"
    r"|authors|topics|blog|home(?: ?page)?|index|forums?|search|site ?map|archiv|startseite|members)"
    r"(?:\W+page \d+.*)?$"
    r"|(?:category|tag|author|archives?|month|year|day|topic|kategorie|schlagwort|(?:\w+ )?archives)\s?[:：]"
    r"|(?:posts|articles|entries) (?:by|tagged|in|from|filed)\b|search results|(?:results|archives?) for\b"
    r"|index of /|.{1,40} (?:archives|tag|category)$|(?:page|list) \d+$"
    r"|(?:分类|标签|作者|归档|类别|月度归档|分類|標籤)(?:目录|归档)?\s?[:：]"
    r"|(?:首页|主页|归档|标签|分类|文章列表|全部文章|所有文章|站点地图|网站地图|搜索)$|.{0,40}(?:搜索结果|下的文章|的个人(?:资料|空间|主页))$",
    re.IGNORECASE,
)
# WordPress, Ghost, Discuz, phpBB and shops name the kind of page in the body's class.
_BODY_CLASSES = {
    "a post": "single-post single-format-standard post-template pg_viewthread section-viewtopic",
    "a listing": """archive category search-results search-no-results home home-template tag-template
        attachment author-template pg_forumdisplay pg_index section-viewforum section-index
        template-collection""",
    "a blog": "blog",
    "a product": "single-product template-product catalog-product-view",
}
_PRICE = re.compile(r"[$€£¥￥元](?:\s?\d|(?<=\d.)|(?<=\d .))")
_PHRASES = {
    "a cart": (
        "add to cart",
        "add to bag",
        "add to basket",
        "buy now",
        "sold out",
        "warenkorb",
        "购物车",
        "立即购买",
    ),
    "sorting": ("sort by", "filter\n", "filters\n", " results\n", " products\n", " items\n", "排序", "筛选"),
    "a pager": ("load more", "next page", "older posts", "older entries", "下一页", "加载更多", "尾页"),
    "what posts have": (
        "leave a reply",
        "leave a comment",
        "min read",
        "share this",
        "责任编辑",
        "上一篇",
        "发表评论",
    ),
}
_READ_MORE = (
    "read more",
    "continue reading",
    "learn more",
    "weiterlesen",
    "阅读全文",
    "阅读更多",
    "查看详情",
)
_PROSE = scale("text", 1, 60, 300, 1000, 3000, 8000)
_PROSE_FIRST = scale("text before any teaser", 1, 60, 300, 1000, 3000)
_LONGEST_RUN = scale("unbroken text", 200, 500, 1200, 3000)
_TEASERS = scale("teasers", 1, 2, 4, 8)
_LINKS = scale("share of lines that are links", 0.1, 0.25, 0.5, 0.75)
_SHORT = scale("share of lines that are short", 0.5, 0.7, 0.85)
_DATED = scale("dated lines", 1, 3, 6)
_PRICES = scale("prices", 1, 3, 8)
_READ_MORES = scale("links to read on", 1, 3)
_LINES_TO_PROSE = scale("lines before the text", 2, 6, 15, 40)
_PARAGRAPHS = scale("long paragraphs", 1, 3, 8, 20)
_COUNTED = {
    "a img": scale("linked pictures", 4, 12, 30, 80),
    "article": scale("<article> elements", 1, 2, 5, 12),
    "input[type=checkbox]": scale("checkboxes", 4, 15),
    "a[href*='/product']": scale("links to products", 4, 16),
}
_SLUG_WORDS = scale("words in the URL's end", 2, 3, 5)
_TITLE_WIDTH = scale("headline's width", 12, 25, 40)


def address_of(url: str) -> str:
    """A URL's path and query, as the patterns here expect them."""
    return "?".join(path_and_query(url)).removesuffix("?").lower()[:1000]


def has_listing_url(document: Document) -> bool:
    address = address_of(document.url)
    return bool(HOME_URL.fullmatch(address) or _LISTING_URL.search(address))


def opens_with_contents(document: Document, places: Places) -> bool:
    """Whether links to its own sections follow the headline, as in a manual's chapter or a long guide."""
    name = path_and_query(document.url)[0].rpartition("/")[2]
    links = (href_of(line.pieces[-1]) for line in places.below(12) if line.is_link and width(line.text) > 8)
    return sum(href.startswith(("#", f"{name}#")) and href[-1] != "#" for href in set(links)) >= MIN_SECTIONS


def post_features(document: Document, places: Places, title: str) -> list[str]:
    is_article = document.articles or "article:published_time" in document.meta
    count = SURVEYED_LINES_OF_ARTICLE if is_article else SURVEYED_LINES
    features = (
        _of_url(address_of(document.url)) + _of_metadata(document) + _of_lines(places, places.below(count))
    )
    features += [] if is_article else _of_whole_page(document)
    return (
        features
        + _TITLE_WIDTH(width(title))
        + holding({"its headline is a listing's": _LISTING_TITLE.match(title[:200])})
    )


def _of_url(address: str) -> list[str]:
    facts = {f"its URL {shape}": pattern.search(address) for shape, pattern in _URL_SHAPES.items()}
    facts["its URL is a home page's"] = HOME_URL.fullmatch(address)
    facts["its URL is a listing's"] = _LISTING_URL.search(address)
    slug = address.partition("?")[0].rstrip("/").rpartition("/")[2]
    return holding(facts) + _SLUG_WORDS(slug.count("-") + slug.count("_") + 1)


def _of_metadata(document: Document) -> list[str]:
    types = {each for thing in document.objects for each in types_of(thing)}
    og_type = document.first("og:type").lower()
    facts = {
        f"its body has the class of {kind}": not document.body_classes.isdisjoint(classes.split())
        for kind, classes in _BODY_CLASSES.items()
    }
    return holding(
        {
            **facts,
            "its metadata describes an article": len(document.articles) in (1, 2)
            or "articletitle" in document.meta,
            "its metadata describes a listing": types & {"CollectionPage", "SearchResultsPage", "ProfilePage"}
            or ("columnname" in document.meta and "articletitle" not in document.meta),
            "its metadata has a list": "ItemList" in types or len(document.articles) > 2,
            "its metadata describes a product": types & {"Product", "ProductGroup"} or "product" in og_type,
            "its metadata has a published time": "article:published_time" in document.meta,
            "og:type is article": og_type == "article",
            "og:type is website": og_type in ("website", "blog", "profile"),
            "it has a next page": any("next" in words for words, _, _ in document.relations),
            "it is in a forum": document.is_forum,
        }
    )


def _of_whole_page(document: Document) -> list[str]:
    """Rough counts, which also see past a long table of contents or a shop's filters."""
    features = [
        step for selector, steps in _COUNTED.items() for step in steps(len(document.tree.css(selector)))
    ]
    lengths = [width(node.text()) for node in document.tree.tags("p")[:MAX_PARAGRAPHS]]
    return features + _PARAGRAPHS(sum(length > 250 for length in lengths))


def _of_lines(places: Places, lines: list[Line]) -> list[str]:
    """The features of what follows the headline."""
    teasers = [line for line in islice(filter(is_teaser, lines), 10) if not places.of(line.block).is_aside]
    short_lines = [line.text for line in lines if len(line.text) < 80]
    short_text = "\n".join(short_lines).lower()
    prose = sum([line.prose for line in lines])
    features = holding(
        {f"it has {name}": any(map(short_text.count, phrases)) for name, phrases in _PHRASES.items()}
    )
    features += _PROSE(prose) + _LONGEST_RUN(_longest_run(lines)) + _TEASERS(len(teasers))
    features += _PROSE_FIRST(teasers[0].prose_before - places.prose_above if teasers else prose)
    features += _LINES_TO_PROSE(
        next((index for index, line in enumerate(lines) if line.prose > 50), len(lines))
    )
    # The links of a table of contents lead to no other post.
    links = [line for line in lines[:40] if line.is_link and "#" not in href_of(line.pieces[-1])]
    features += _LINKS(len(links) / (len(lines[:40]) or 1))
    features += _SHORT(len(short_lines) / (len(lines) or 1))
    features += _DATED(len(DATE.findall("\n".join(short_lines[:40]))))
    features += _PRICES(len(_PRICE.findall(short_text))) + _READ_MORES(sum(map(short_text.count, _READ_MORE)))
    if teasers and teasers[0].number <= lines[0].number + 2:
        features.append("a teaser follows at once")
    if lines:
        features += holding(
            {"text follows at once": lines[0].prose, "a link follows at once": leads_away(lines[0])}
        )
    return features


def _longest_run(lines: list[Line]) -> int:
    """The most text that no line of links breaks. A listing has one before each summary."""
    longest = run = 0
    for line in lines:
        run = 0 if line.is_link else run + line.prose
        if run > longest:
            longest = run
    return longest
