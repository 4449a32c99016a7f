"""The authors in a signature below the text."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.byline.byline_text import chinese_byline, is_handle
from shardcrawl.crawler.extract.byline.names import is_chinese_name, is_full_name, split_names
from shardcrawl.crawler.extract.byline.people import is_known_person
from shardcrawl.crawler.extract.model import Offer
from shardcrawl.crawler.extract.page import layout

ENDING_STEPS = 2500
ENDING_BYTES = 80_000  # About as far as those steps reach.

# The walk to the end of the text is slow, so the markup is first searched for what it could find.
_WORDED = re.compile(
    rb">(?!<)\s{0,80}+[(\[]?(?:(?:Posted|Written|Reporting|Words) by|Text(?::| von| und| &)"
    rb"|(?:Gasta|A)ut(?:h?or|orin) ?:|(?:Eingestellt|Gepostet|Geschrieben|Verfasst|Ein \w{1,20}) von"
    rb"|Publi(?:cado por|\S{2,8} par)|This entry was|Dieser (?:Beitrag|Eintrag) wurde|About the [Aa]uthor"
    rb"|\xc3\x9cber d\w\w Autor|(?:By|Von) [A-Z]\S{1,30} [A-Z])"
)
_LONE_NAME = re.compile(
    rb"</p>\s*+<p[^<>]*+>(?:\s*+<(?:em|i|b|strong|span|font)\b[^<>]*+>){0,4}\s*+\(?([A-Z][^<>,()]{4,40}+)[<)]"
)
_LABELLED = re.compile(
    r"\W{0,3}(?:(?:(?:posted|written|reporting|words) by|(?:eingestellt|gepostet|geschrieben|verfasst"
    r"|text) von"
    r"|publicado por|publié par)\s|(?:text(?: (?:und|&) \w+)?|(?:gast)?autor(?:in)?|author)\s?:)",
    re.IGNORECASE,
)
_WEAKLY_LABELLED = re.compile(r"\W{0,3}(?:By|Von|Ein \w+ von)\s(?:[^.]|(?<!\w{3})\.)+")  # And no sentence.
_ENTRY_NOTE = re.compile(
    r"(?:This entry was (?:posted|written)|Dieser (?:Beitrag|Eintrag) wurde).{0,200}?\s(?:by|von)\t([^\t]+)"
)
_ABOUT = re.compile(r"(?:about the author|über (?:den autor|die autorin)):?", re.IGNORECASE)
_CJK_SIGNATURE = re.compile(r"[（(]([\u4e00-\u9fff\s、]{2,20})[）)]")
_CJK_POSTED = re.compile(r"posted (?:@|on)\s[\d\s:-]{10,24}([^\s()]+)", re.IGNORECASE)


def may_be_signed(html: bytes, start: int = 0) -> bool:
    """Whether markup shows a sign of a signature that is not Chinese."""
    end = start + ENDING_BYTES
    names = (name.decode(errors="replace").strip() for name in _LONE_NAME.findall(html, start, end))
    return _WORDED.search(html, start, end) is not None or any(map(is_known_person, names))


def from_ending(start: LexborNode, regions: layout.Regions, chinese: bool) -> Iterator[Offer]:
    prose = links = 0
    previous = ""
    lone: Offer | None = None
    for line in layout.lines_after(start, regions, ENDING_STEPS, inside=start.tag == "body"):
        text = line.text
        links = links + 1 if line.linked * 2 > len(text) else 0
        prose += 0 if links else len(text)
        if prose > 200 and (links > 6 or line.is_teaser):
            break
        offer = _western_signature(text, previous, prose)
        if not offer and chinese and links < 2:
            offer = _chinese_signature(
                text[-80:].rpartition("。")[2] or (text if len(text) < 80 else ""), prose
            )
        if offer:
            yield offer
            return
        # A name between paragraphs is a speaker's or a heading. Only one after the last is a signature.
        if len(text) > 300:
            lone = None
        elif not chinese and len(previous) > 100 and prose > 500 and line.tag == "p" and not line.linked:
            name = text.strip("()")
            if is_known_person(name) and split_names(name) == [name]:
                lone = Offer("name below the text", [name], 2.2)
        previous = text
    if lone:
        yield lone


def _western_signature(text: str, previous: str, prose: int) -> Offer | None:
    if note := _ENTRY_NOTE.match(text):
        text = f"Posted by {note[1]}"
    if len(text) >= 150:
        return None
    if _LABELLED.match(text):
        names = split_names(text.strip("()[]"))
        signed = names and (is_full_name(names[0]) or is_handle(names[0], text))
    elif prose > 300 and (_WEAKLY_LABELLED.fullmatch(text) or _ABOUT.fullmatch(previous)):
        names = split_names(text)
        signed = names and is_known_person(names[0])
    else:
        return None
    return Offer("signature", names, 2.8) if signed else None


def _chinese_signature(text: str, prose: int) -> Offer | None:
    if posted := _CJK_POSTED.match(text):
        return Offer("signature", [posted[1]], 2.8)
    bare = _CJK_SIGNATURE.fullmatch(text.strip()) if prose > 150 else None
    names = bare[1].replace("、", " ").split() if bare else []
    names = names[1:] if len(names) > 1 and names[0].endswith(("报", "网", "社")) else names
    if names and all(is_chinese_name(name) and len(name) < 4 and split_names(name) for name in names):
        return Offer("signature", names, 2.4)
    return chinese_byline(text, "", near=False)
