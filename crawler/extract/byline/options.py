"""The possible authors of a page, and their features."""

import re
from typing import NamedTuple

from shardcrawl.crawler.extract.byline.declared import declared_mentions, starter_mentions
from shardcrawl.crawler.extract.byline.mention import Mention
from shardcrawl.crawler.extract.byline.names import has_job_title, is_full_name
from shardcrawl.crawler.extract.byline.shown import far_mentions, form_of, has_other_credit, near_mentions
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.page.outline import Piece, href_of
from shardcrawl.crawler.extract.page.places import PROFILE_URL, Places, leads_away
from shardcrawl.crawler.extract.page.site_names import SiteNames
from shardcrawl.crawler.extract.ranking import Option, holding, scale
from shardcrawl.crawler.extract.text import DATE, fold, has_cjk, width

MAX_MENTIONS = 24

_OWN_BLOG = re.compile(
    "hexo|hugo|jekyll|pelican|typecho|halo|gridea|eleventy|astro|zola|vuepress", re.IGNORECASE
)
_OUTLET = re.compile(
    r".(?:[网網报報社局厅]|网站|新闻|在线|频道|政府|公司|办公室|论坛|之家|财经|科技|客户端|中心|观察)$"
    r"|\b(?:News|Online|Magazine?|Times|Zeitung|Medi(?:a|en)|TV|Radio|g?GmbH|AG|e\. ?V|Inc|Ltd|LLC"
    r"|\w*[Vv]erlag|\w*[Aa]gentur|Agency|Webdesign|Publishing|Group|University|Institute?)\b"
)
_DESK = re.compile(r"team|staff|editor|redaktion|redacción|rédaction|desk|编辑部", re.IGNORECASE)
_SUBJECT_URL = re.compile(
    r"/(?:tags?|them(?:a|en)|topics?|categor\w+|kategorie|schlagwort|wiki|label|forums?)/"
)
_LITTLE_WORD = re.compile(
    r"^(?:How|What|All|This|You|Your|Zum|Alles) |\b(?:the|of|for|to|your?|this|und|die|das)\b"
)
# Chinese has no capitals, so a family name is the only sign in its form that a word is a name.
_FAMILY_NAMES = frozenset(
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许邓冯韩曹曾彭肖萧蔡潘田董袁于余叶蒋杜苏魏程吕丁沈任姚卢傅钟姜崔谭廖范汪陆"
    "金石戴贾韦夏邱方侯邹熊孟秦白江阎闫薛尹段雷黎史龙陶贺顾毛郝龚邵万钱严赖覃洪武莫孔汤向常温康施牛樊葛邢齐易乔伍庞颜倪庄聂章鲁"
    "岳翟殷詹申欧耿兰焦俞左柳甘祝包宁尚符舒阮柯纪梅童凌毕季裴霍涂苗谷盛曲翁冉骆蓝辛靳柴蒙鲍喻祁蒲滕屈饶牟艾尤穆卓伊"
    "張劉陳楊黃趙吳孫馬羅鄭謝許鄧馮韓蕭葉蔣蘇呂盧鍾譚陸賈韋鄒閻龍賀顧龔萬錢嚴賴湯溫齊喬龐顏莊聶魯歐"
)
_NAME_COUNT = scale("names", 2, 4)
_WORD_COUNT = scale("words in the name", 2, 3, 4)
_LINE_LENGTH = scale("other characters in its line", 1, 12, 40, 100)
_MENTIONS = scale("other mentions", 1, 2, 4)


class Byline(NamedTuple):
    names: list[str]
    is_shown: bool = False  # It stands on the page, near the headline.


def author_options(document: Document, places: Places, sites: SiteNames, title: str) -> list[Option[Byline]]:
    """The first option is that the page names no author."""
    opening = places.opening(document.is_forum)
    chinese = has_cjk(title) or any(has_cjk(line.text[:20]) for line in opening[:8])
    mentions = declared_mentions(document) + starter_mentions(document)
    declared = [mention.names[0] for mention in mentions]
    mentions += near_mentions(document, places, opening, declared, chinese)
    if not any(_ends_the_search(mention, places, sites) for mention in mentions):
        mentions += far_mentions(document, places, opening, chinese)
    describer = _Describer(document, places, sites, title, mentions[:MAX_MENTIONS])
    near_lines = {line.number for line in opening}
    options = [Option("", Byline([]), ["no author"])]
    for mention in describer.mentions:
        features = describer.features(mention)
        names = list({fold(name) or name: name for name in reversed(mention.names)}.values())[::-1]
        # An outlet often signs beside its writer.
        names = [name for name in names if name not in sites] or names
        is_shown = any(each.piece and each.piece.line in near_lines for each in describer.alike(mention))
        options.append(Option("; ".join(names), Byline(names, is_shown), features))
    return options


def _ends_the_search(mention: Mention, places: Places, sites: SiteNames) -> bool:
    """Whether it is so likely a byline that the rest of the page need not be read."""
    name = mention.names[0]
    if name in sites or _OUTLET.search(name):
        return False
    if mention.piece is None:
        return is_full_name(name) and not has_cjk(name)
    is_labelled = mention.source == "a label" or "author" in places.of(mention.piece.node).near
    return is_labelled and (is_full_name(name) or " " not in name)


class _Describer:
    def __init__(
        self, document: Document, places: Places, sites: SiteNames, title: str, mentions: list[Mention]
    ) -> None:
        self.mentions = mentions
        self._document, self._places, self._sites = document, places, sites
        self._headline = fold(title)
        self._around_headline = fold(document.title).replace(self._headline, " ")
        self._folded = {id(mention): {fold(name) or name for name in mention.names} for mention in mentions}
        self._first_of_form: dict[tuple[str | None, ...], Piece] = {}
        self._of_name: dict[str, list[str]] = {}

    def alike(self, mention: Mention) -> list[Mention]:
        """The mentions that share a name with this one, itself too."""
        names = self._folded[id(mention)]
        return [other for other in self.mentions if not names.isdisjoint(self._folded[id(other)])]

    def features(self, mention: Mention) -> list[str]:
        name = mention.names[0]
        if name not in self._of_name:
            self._of_name[name] = self._name_features(name)
        features = [
            f"from {mention.source}",
            *mention.features,
            *self._of_name[name],
            *self._support(mention),
        ]
        features += _NAME_COUNT(len(mention.names))
        if len(mention.names) > 1 and not all(map(is_full_name, mention.names)):
            features.append("not all are full names")
        if mention.piece is None:
            return (
                features
                + self._declared_features(name)
                + [f"is declared and {each}" for each in self._of_name[name]]
            )
        return features + self._places.describe(mention.piece) + self._shown_features(mention, mention.piece)

    def _name_features(self, name: str) -> list[str]:
        folded, is_cjk = fold(name), has_cjk(name)
        facts = {
            "is like a full name": is_full_name(name) and not is_cjk,
            "is like a Chinese name": is_cjk and len(name) <= 4 and name[0] in _FAMILY_NAMES,
            "is long for a Chinese name": is_cjk and len(name) > 7,
            "is like a login": " " not in name and name.isascii() and not name.istitle(),
            "is like a phrase": " " in name and (_LITTLE_WORD.search(name) or name.split()[-1].islower()),
            "is in capitals": name.isupper() and len(name) < 4,
            "has a digit and a space": " " in name and any(map(str.isdigit, name)),
            "has a job title": has_job_title(name),
            "is like an outlet": _OUTLET.search(name),
            "is like a desk": _DESK.search(name),
            "is an administrator": folded.startswith(("admin", "webmaster", "管理员")),
            "is the site's name": name in self._sites,
            "is in the headline": folded in self._headline,
            "is in <title>, beside the headline": folded in self._around_headline,
            "owns the blog": any(folded + ending in self._around_headline for ending in ("的", "sblog")),
        }
        return holding(facts) + _WORD_COUNT(name.count(" ") + 1)

    def _support(self, mention: Mention) -> list[str]:
        """What the other mentions say."""
        names, first = self._folded[id(mention)], mention.names[0]
        features = set()
        agreeing = 0
        for other in self.mentions:
            theirs = self._folded[id(other)]
            if other is mention or (
                other.piece and other.piece is mention.piece and other.source == mention.source
            ):
                continue
            if names == theirs:
                if " " not in first and " " in other.names[0]:
                    features.add("is a name without its spaces")
                agreeing += 1
                features.add(f"{other.source} agrees")
            elif names > theirs:
                features.add(f"adds to {other.source}")
            elif names < theirs:
                features.add(f"has fewer names than {other.source}")
            elif other.names[0].startswith(f"{first} "):
                features.add("is the start of a longer name")
            elif first.startswith(f"{other.names[0]} "):
                features.add("is a longer form of another name")
            elif other.piece is None and is_full_name(other.names[0]):
                features.add("the metadata names another person")
        return sorted(features) + _MENTIONS(agreeing)

    def _declared_features(self, name: str) -> list[str]:
        """Metadata often names the site, its maker, or the account that put the page up."""
        piece = next((piece for piece in self._places.outline.pieces if name in piece.text), None)
        is_hidden = piece is None and " " not in name
        is_own_blog = _OWN_BLOG.search(self._document.first("generator"))
        facts = {
            "is not shown": piece is None,
            "is a hidden account": is_hidden and len(self._document.meta) >= 10 and not is_own_blog,
            "follows another credit": piece and has_other_credit(self._places, name, piece),
            "on a blog from a generator": is_own_blog,
        }
        return holding(facts)

    def _shown_features(self, mention: Mention, piece: Piece) -> list[str]:
        lines, name, href = self._places.outline.lines, mention.names[0], href_of(piece)
        line = lines[piece.line]
        neighbours = self._places.outline.span(piece.line - 1, piece.line + 3)
        top = self._places.headline.number + 1 if self._places.headline else 0
        above = lines[max(top, piece.line - 2) : piece.line]
        first = self._first_of_form.setdefault(form_of(piece), piece)
        facts = {
            "is marked as the author, and has no rival": "author" in self._places.of(piece.node).own
            and len(self.alike(mention)) == len(self.mentions),
            "stands below a link to another page": any(map(leads_away, above)),
            "is a link": href,
            "links to a profile": PROFILE_URL.search(href),
            "links to a subject": _SUBJECT_URL.search(href),
            "fills its element": piece.text == name,
            "is in a sentence": line.prose,
            "is in a table's row": line.tag in ("td", "th"),
            "a date is in its line": DATE.search(line.text[:200]),
            "a date is near": any(DATE.search(each.text[:100]) for each in neighbours),
            "a job title is near": any(
                len(each.text) < 100 and has_job_title(each.text) for each in neighbours
            ),
            "is part of a link": href
            and width(line.text) > width(name) + 10
            and line.pieces[-1].link is piece.link,
            "is in italics": piece.node.tag in ("em", "i"),
            "is part of a longer text": mention.source == "an element" and len(piece.text) > len(name) + 25,
            "a like element came earlier": first is not piece and (href or piece.node.attrs.get("class")),
        }
        return holding(facts) + _LINE_LENGTH(len(line.text) - len(name))
