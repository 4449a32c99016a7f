"""What an element's own markup and place say about whether it is a headline."""

import re
from itertools import islice

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.page import layout
from shardcrawl.crawler.extract.text import DATE, fold, tidy, width

DATELINE_STEPS = 2500

HEADLINE_CLASS = re.compile(
    r"(?:entry|post|article|art|arti|story|news|content|detail|main|single|thread|topic|question|blog-post|media)"
    r"-?(?:header-|head-|heading-)?(?:title|tit|headline|heading|subject)(?![a-z])|(?<![a-z-])headline(?![a-z])|p-name"
    r"|p-title-value|(?<![a-z])ts(?![a-z-])"
)
TITLE_CLASS = re.compile(r"(?<![a-z])(?:title|tit|titel|titre|titulo|headline|heading|bt|biaoti)(?![a-z])")
SUBTITLE_CLASS = re.compile(r"sub-?(?:title|head)|kicker|overline|dachzeile|topline|standfirst|eyebrow")
_DATELINE = re.compile("来源|作者|发布|发表|点击|浏览")
_DATELINE_SIGNS = tuple(word.encode() for word in _DATELINE.pattern.split("|"))
_NO_HEADLINE = re.compile("[>»。]|位置|^—|^www")


def follows_text(node: LexborNode) -> bool:
    return any(
        each.tag == "p" and width(each.text()[:200]) > 150 for each in islice(layout.before(node, 0), 2)
    )


def is_marked(*nodes: LexborNode) -> bool:
    return any(HEADLINE_CLASS.search(layout.words_of(layout.classes_of(node))) for node in nodes)


def looks_like_heading(node: LexborNode, text: str) -> bool:
    words = layout.words_of(layout.classes_of(node))
    if len(text) > 200 or node.tag in ("a", "li"):
        return False
    return node.tag in ("h3", "h4", "h5") or bool(HEADLINE_CLASS.search(words) or TITLE_CLASS.search(words))


def without_extras(node: LexborNode, whole: str, cores: set[str]) -> str:
    """A heading may hold a kicker, a tag or a date too, each in an element of its own.

    `cores` are the declared titles, folded.
    """
    if len(list(islice(node.traverse(), 2))) < 2 or fold(whole) in cores:
        return whole
    undated = whole
    for child in islice(node.traverse(include_text=True), 1, 30):
        text = tidy(layout.heading_text(child) if child.is_element_node else child.text_content or "")
        words = layout.words_of(layout.classes_of(child)) if child.is_element_node else ""
        marked = HEADLINE_CLASS.search(words)
        if text == whole or (marked and SUBTITLE_CLASS.search(words)):
            continue
        if len(text) * (3 if marked else 5) > len(whole) and (fold(text) in cores or marked):
            return text
        if (child.tag in ("time", "small") or "date" in words) and len(text) < 30 and DATE.search(text):
            undated = whole.removeprefix(text).removesuffix(text).strip(" -–|:") or whole
    return undated


def above_dateline(body: LexborNode, html: bytes, regions: layout.Regions) -> layout.Line | None:
    """With no mark at all, a Chinese page's headline is the line above "date, source, author"."""
    if not any(sign in html for sign in _DATELINE_SIGNS):
        return None
    previous: list[layout.Line] = []
    for line in layout.lines_after(body, regions, DATELINE_STEPS, inside=True):
        if len(line.text) < 150 and DATE.search(line.text) and _DATELINE.search(line.text):
            plain = (each for each in reversed(previous[-2:]) if not each.linked)
            return next(
                (
                    each
                    for each in plain
                    if 15 < width(each.text) < 200 and not _NO_HEADLINE.search(each.text)
                ),
                None,
            )
        previous.append(line)
    return None
