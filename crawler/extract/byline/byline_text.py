"""The authors in bylines that have no mark but their words."""

import re
from collections.abc import Iterator
from itertools import islice

from shardcrawl.crawler.extract.byline.names import (
    CJK_LABEL,
    LABEL,
    REPORTER,
    is_chinese_name,
    is_full_name,
    is_name,
    split_names,
)
from shardcrawl.crawler.extract.model import Offer
from shardcrawl.crawler.extract.page import layout

BY = re.compile(
    rf"(?:^[\W_]{{0,6}}?|(?<=[\t|·•,–—/]) ?|(?<=\d) |(?<=[ap]m) |(?<=Uhr) |(?<=[.?!]) (?=(?-i:Von"
    rf"|By) ))(?:{LABEL})",
    re.IGNORECASE,
)
_LOOSE_BY = re.compile(
    r"(?:(?<=\d{4}),?\s(?:in|unter)|^(?:Posted|Published|Updated|Filed|Veröffentlicht|Publiziert))"
    r"\s[\w\s,.:&]{1,80}?\s(?:[Bb]y|von)\s|^(?:Text\t|(?:Autor(?:in)?|Author|Interview:)\s)(?=[A-Z]\S+ [A-Z])"
)
_MAY_BE_SIGNED = re.compile(
    r"[:：]|by|von|p[ao]r|door| da|a[vf]\b|di\b|przez|^text|^aut|bericht"
)  # Far cheaper than BY.
CJK_BY = re.compile(
    rf"(?<![\u4e00-\u9fff]){CJK_LABEL}|作者\s*[:：]|(?<![^\s(（》])(?:作者|撰文|撰稿|文/图|图/文)\s(?=\S)"
)
_CJK_POSTER = re.compile(r"(?:(?:本文)?由\s?)?([^\s，。：]{2,20}?)\s(?:发[表布]于|發表於|原创发布)")
_HAS_REPORTER = re.compile(REPORTER)
_IN_BRACKETS = r"[^（()）【】\[\]〔〕。]"
_REPORTER = re.compile(
    rf"[（(【\[〔]{_IN_BRACKETS}{{0,20}}?(?P<bracketed>{REPORTER}{_IN_BRACKETS}{{2,50}})[）)】\]〕]"
    rf"|(?:^|\s)[^\s，。（(【〔]{{0,16}}?(?P<alone>{REPORTER}(?:[\s:：/／|｜丨]+[^，。：）)】〕]{{2,40}}"
    rf"|[^\s，。：/]{{2,4}}(?:[\s、][^，。：]{{2,30}})?(?=$|/?文)))"
    rf"|(?P<reporting>{REPORTER}[^，。：]{{2,16}}?[报報][道導])"
)
_CJK_UNLABELLED = re.compile(
    r"(?:\d日电|[网报]讯)\s?[（(]([\w\s、]{2,15})[）)]|(?<![^\s（(])(\w{2,3})\s?[/／]\s?文(?!\w)"
    r"|^文\s(?:[lI]\s)?(\w{2,3})$|^[（(]作者(\w{2,3})[系为是]"
)
_PHOTOGRAPHER = re.compile(r"\S{2,4}\s?[/／]\s?(?:[摄攝]影?|图)|\S{2,4}\s[摄攝]影?$")


def from_opening(lines: list[layout.Line], chinese: bool) -> Iterator[Offer]:
    """A byline in the first lines after the headline."""
    paragraphs = 0
    for index, line in enumerate(lines):
        if line.is_teaser or paragraphs > 2:
            return
        text = line.text[:400]
        following = lines[index + 1].text if index + 1 < len(lines) else ""
        offer = (chinese and chinese_byline(text, following, near=True)) or _western_byline(line, following)
        if offer:
            yield offer
            return
        paragraphs += len(text) > 200


def _western_byline(line: layout.Line, following: str) -> Offer | None:
    text = line.text if len(line.text) < 200 else line.text[-80:]  # A standfirst may end in its byline.
    if not _MAY_BE_SIGNED.search(text.lower()):
        return None
    label = BY.search(text, len(text) < len(line.text)) or _LOOSE_BY.search(text)
    if label is None or line.tag == "th":  # A table of facts credits the makers of the page's subject.
        return None
    if any(each.tag == "figure" for each in islice(layout.ancestry(line.first), 2)):
        return None
    rest = text[label.end() :].strip() or following
    names = split_names(rest)
    # "Von" and "par" begin ordinary sentences, so they need a full name or a link.
    sure = (
        label[0].rstrip().lower().endswith((":", "：", "by"))
        or line.linked
        or text[: label.start()][-4:].isdigit()
    )
    if len(line.text) >= 200 or text[: label.start()].endswith((".", "?", "!")):
        # Within text, only names that end the line count.
        sure, names = False, names if names and rest.rstrip(".").endswith(names[-1]) else []
    if names and (all(map(is_full_name, names)) or (sure and is_handle(names[0], rest))):
        return Offer("byline text", names, 4.1, visible=True)
    return None


def is_handle(name: str, text: str) -> bool:
    """As opposed to the start of a sentence: "By Monday the river had risen."."""
    if name.lower().startswith(("the ", "a ", "an ")) or (text.endswith(".") and len(text) > len(name) + 25):
        return False
    return " " not in name or (name.count(" ") < 3 and not name[0].islower() and not text.endswith("."))


def chinese_byline(text: str, following: str, *, near: bool) -> Offer | None:
    weight = 4.2 if near else 3.2
    label = CJK_BY.search(text)
    if label and (len(text) < 150 or label.start() < 5 or text[label.start() - 1] in "（(【"):
        rest = text[label.end() :].strip() or (following if len(following) < 20 else "")
        if names := split_names(re.split(r"[）)】]", rest)[0]):
            return Offer("byline text", names, weight, near)
    poster = _CJK_POSTER.match(text) if near and len(text) < 80 else None
    if poster and is_name(poster[1]) and poster[1] not in ("本文", "文章", "首次", "最后", "最初"):
        return Offer("byline text", [poster[1]], weight - 0.6, near)
    for match in islice(_REPORTER.finditer(text), 3) if _HAS_REPORTER.search(text) else ():
        if match["alone"] and len(text) > 80:
            continue
        found = match["bracketed"] or match["alone"] or match["reporting"]
        if re.search("[摄攝]$", found.strip()) and not re.search("[文并]", found):
            continue
        names = split_names(_PHOTOGRAPHER.sub("", found))
        if names := [
            name for name in names if is_chinese_name(name) or (match["bracketed"] and " " in found)
        ]:
            return Offer("reporter", names, weight - 0.4, near)
    unlabelled = _CJK_UNLABELLED.search(text[:60])
    names = unlabelled[unlabelled.lastindex or 0].replace("、", " ").split() if unlabelled else []
    if names and all(is_chinese_name(name) and len(name) < 4 for name in names):
        return Offer("reporter", names, weight - 0.8, near)
    return None
