"""The names that a page shows: after a label, in an element for an author, or bare beside the headline."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from shardcrawl.crawler.extract.byline.mention import Mention
from shardcrawl.crawler.extract.byline.names import (
    CHINESE_LABEL,
    LABEL,
    OTHER_CREDIT,
    REPORTER,
    is_full_name,
    split_names,
)
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.page.outline import HEADINGS, Line, Piece, href_of
from shardcrawl.crawler.extract.page.places import FAR_LINES, PROFILE_URL, Places, is_teaser
from shardcrawl.crawler.extract.text import DATE, has_cjk, width

MAX_OF_A_KIND = 4
MAX_NAME_CHARS = 120
BARE_LINES = 6  # So near the headline, a name needs no label and no role.

_NAMES = r"(?P<names>.*)"
_IN_BRACKETS = r"[^（()）【】\[\]〔〕。]"
_WORDINGS = {
    "a label": rf"(?:^[\W_]{{0,6}}?|(?<=[\t|·•,–—/]) ?|(?<=\d) |(?<=[ap]m) |(?<=Uhr) ){LABEL}{_NAMES}",
    "a label within a sentence": r"(?:^(?:This \w+ was|Dieser \w+ wurde|Posted|Published|Filed"
    r"|Veröffentlicht)"
    rf"\s.{{1,160}}?\s(?:by|von)\s|[.?!] (?-i:Von|By) ){_NAMES}",
    "a heading about the author": r"^(?:(?:about |meet )?the author|author(?: bio|\(s\))?"
    r"|(?:über d\w\w )?autor(?:in)?"
    rf"|text|作者(?:简介)?)(?::?$|\t){_NAMES}",
}
_CHINESE_WORDINGS = {
    "a Chinese label": rf"(?:(?<![\u4e00-\u9fff]){CHINESE_LABEL}|作者\s*[:：])(?P<names>[^）)】]*)",
    "a reporter in brackets": rf"[（(【\[〔]{_IN_BRACKETS}{{0,20}}?"
    rf"(?P<names>{REPORTER}{_IN_BRACKETS}{{2,50}})[）)】\]〕]",
    "a reporter's line": rf"(?:^|[\s。])[^\s，。（(【〔]{{0,16}}?(?P<names>{REPORTER}"
    rf"(?:[\s:：/／|｜丨]+[^，。）)】〕]{{2,60}}"
    rf"|[^\s，。：/]{{2,4}}(?:[\s、][^，。]{{2,40}})?$|[^，。：]{{2,16}}?[报報][道導]))(?![^\s]*[，。])",
    "a name before a verb": r"(?:^(?:本文)?由?\s?|\s)(?P<names>[^\s，。：/（(]{2,20}?)(?:\s(?:发[表布]于"
    r"|發表於)|张贴|\s?[/／]\s?文(?!\w))",
    "names in brackets": r"(?:(?:\d日电|[网报]讯)\s?|(?:^|[。！”])\s?(?=.{2,24}$))[（(](?:作者)?"
    r"(?P<names>[\w\s、·]{2,20}?)(?:[）)]|[系为是])",
    "a blog's footer": r"^posted (?:@|on)\s[\d\s:-]{10,24}(?P<names>[^\s()]+)",
}
_PATTERNS = {name: re.compile(text, re.IGNORECASE) for name, text in (_WORDINGS | _CHINESE_WORDINGS).items()}
# Far quicker than the patterns, and true wherever one of them can match.
_MAY_BE_WORDED = re.compile(r"[:：]|\b(?:by|von|p[ao]r|door|d[ai]|a[vf]|przez|text|aut\w+|berichte\w)\b")
_MAY_BE_WORDED_FAR = re.compile(r"\b(?:[Bb]y|[Vv]on|[Pp][ao]r|[Aa]ut(?:h?or|eur)\w*|Text)\b")
_MAY_BE_CHINESE = re.compile(rf"{REPORTER}|[作撰执主采文发發楼博贴（(]|^posted")
_MARKED = (
    "[class*=auth i],[class*=autor i],[class*=yline],[itemprop~=author],a:is([rel~=author],[href*='/author'])"
)
_MARKED_IN_FORUM = f"{_MARKED},[class*=user i],.postleft,.poster"
_TOOK_PICTURE = re.compile(r"[\s/／]*[摄攝](?!影[报報])")
_FIELD_EDGE = re.compile(r"\s[-–—/]\s|\s?[|·•]\s?")


def near_mentions(
    document: Document, places: Places, opening: list[Line], declared: list[str], chinese: bool
) -> list[Mention]:
    """Those in the lines around the headline. `declared` are the names in the metadata."""
    worded: list[Mention] = []
    marked: list[Mention] = []
    bare: list[Mention] = []
    last_bare = (places.headline.number if places.headline else 0) + BARE_LINES
    for line in opening:
        if is_teaser(line):
            continue
        if chinese or _MAY_BE_WORDED.search(_ends(line).lower()):
            worded += _worded(places, line, chinese)
        if len(line.text) > 3 * MAX_NAME_CHARS or len(marked) > 2 * MAX_OF_A_KIND:
            continue
        may_be_bare = (
            line.number <= last_bare and (chinese or not declared) and _may_be_byline(line, opening, chinese)
        )
        for piece in filter(_may_hold_name, line.pieces[:8]):
            is_poster = document.is_forum and "account" in places.of(piece.node).around
            if is_poster or any(name in piece.text for name in declared) or _is_marked(places, piece):
                marked += _standing(places, piece)
            elif may_be_bare:
                bare += (each for each in _standing(places, piece) if _may_stand_bare(each, line))
    return worded + marked + bare


def far_mentions(document: Document, places: Places, opening: list[Line], chinese: bool) -> list[Mention]:
    """Those in elements for an author anywhere, and signatures below the text."""
    done = {line.number for line in opening}
    first_line = places.headline.number - 12 if places.headline else 0
    nodes = document.tree.css(_MARKED_IN_FORUM if document.is_forum else _MARKED)[:30]
    marked = (piece for node in nodes for piece in places.outline.pieces_from(node, 3))
    standing: dict[Piece, list[Mention]] = {}
    for piece in marked:
        is_new = piece not in standing and piece.line not in done and piece.line >= first_line
        if is_new and _may_hold_name(piece) and _is_marked(places, piece):
            standing[piece] = list(_standing(places, piece))
            if sum(map(bool, standing.values())) == MAX_OF_A_KIND:
                break
    rest = [line for line in places.below(FAR_LINES * (3 if chinese else 1)) if line.number not in done]
    may_be_worded = _MAY_BE_CHINESE if chinese else _MAY_BE_WORDED_FAR
    lines = (line for line in rest if (chinese or len(line.text) < 200) and may_be_worded.search(_ends(line)))
    credits = (each for line in islice(lines, 60) for each in _worded(places, line, chinese))
    worded = list(islice(credits, MAX_OF_A_KIND))
    if not chinese and len({each.names[0] for each in worded if _is_remark(places, each)}) > 1:
        worded = []  # They credit parts of the page, as in a list of changes or of books.
    last_words = (line for line in rest if _may_be_signature(places, line))
    signed = (each for line in islice(last_words, 10) for each in _standing(places, line.pieces[0]))
    bare = (each._replace(source="a name below the text") for each in signed if is_full_name(each.names[0]))
    return [*chain(*standing.values()), *worded, *islice(bare, MAX_OF_A_KIND)]


def _is_remark(places: Places, mention: Mention) -> bool:
    """Whether it stands in an undated sentence or in brackets."""
    assert mention.piece
    line = places.outline.lines[mention.piece.line]
    return (bool(line.prose) or line.text.endswith(")")) and not DATE.search(line.text)


def _may_be_byline(line: Line, opening: list[Line], chinese: bool) -> bool:
    """Whether a name with no label may stand in this line."""
    if line.tag in HEADINGS:
        return not href_of(line.pieces[-1]).startswith("#")  # One with an anchor heads a section.
    if line.prose or (len(line.text) > 60 and line.text.endswith(".")):
        return False  # It is a sentence, even if most of it is links.
    if line.tag == "li" and not chinese:  # A list of a post's details has a date too.
        return any(each.tag == "li" and DATE.search(each.text) for each in opening)
    return True


def _may_hold_name(piece: Piece) -> bool:
    """A quick test, which spares most phrases the search for names."""
    text = piece.text
    if not 1 < len(text) <= MAX_NAME_CHARS or piece.node.tag == "code":
        return False
    return text.count(" ") < 2 or has_cjk(text) or sum(map(str.istitle, text.split())) > 1 or text.isupper()


def _ends(line: Line) -> str:
    """A byline may open or close a paragraph, but does not stand in its middle."""
    return line.text if len(line.text) < 240 else f"{line.text[:120]}，…，{line.text[-100:]}"


def _worded(places: Places, line: Line, chinese: bool) -> Iterator[Mention]:
    text = _ends(line)
    for wording in _PATTERNS if chinese and _MAY_BE_CHINESE.search(text) else _WORDINGS:
        match = _PATTERNS[wording].search(text)
        if match is None:
            continue
        rest, holder = match["names"].strip(), line
        if not rest and (below := places.outline.span(line.number + 1, line.number + 2)):
            rest, holder = below[0].text, below[0]  # The label has a line of its own.
        if names := split_names(rest):
            piece = next((each for each in holder.pieces if names[0] in each.text), holder.pieces[0])
            is_text = wording in _WORDINGS and _is_running_text(match, line, names[0])
            if not is_text or (piece.text == names[0] and _is_marked(places, piece)):
                yield from _with_twins(places, Mention(names, "a label", [f"follows {wording}"], piece))
                return


def _is_running_text(match: re.Match[str], line: Line, name: str) -> bool:
    """Whether the label is part of a sentence, as in "By default, it is off" or "Read Tides, by Ann Lee"."""
    before, rest = match.string[: match.start()], match["names"].strip(" \t.")
    label = match.string[match.start() : match.start("names")]
    if not (line.prose or rest.endswith(":")) or ":" in label or DATE.search(line.text):
        return False
    if before.endswith(("\t", ",")):
        return True
    return label.strip(" \t.?!").lower() == "by" and rest != name and not is_full_name(name)


def _is_marked(places: Places, piece: Piece) -> bool:
    near = places.of(piece.node).near
    if "author" in near or "account" in near or PROFILE_URL.search(href_of(piece)):
        return True
    # A function has a name too: one word, in a line of code.
    text, line = piece.text, places.outline.lines[piece.line]
    return "name" in near and (text == line.text or piece.link is not None or " " in text or has_cjk(text))


def _standing(places: Places, piece: Piece) -> Iterator[Mention]:
    """The names that start in a piece, or in one of its fields: "3 May 2024 · Ann Lee"."""
    pieces = places.outline.lines[piece.line].pieces[:30]
    at = pieces.index(piece) if piece in pieces else len(pieces)
    following = "".join(f"\t{each.text}" for each in pieces[at + 1 :])
    fields = _FIELD_EDGE.split(piece.text, 3) if " " in piece.text else [piece.text]
    for field in fields:
        names = split_names(field + following if field is fields[-1] else field)
        if names and names[0][:2] in field:
            yield from _with_twins(places, Mention(names, "an element", [], piece))


def _may_stand_bare(mention: Mention, line: Line) -> bool:
    name = mention.names[0]
    # One capitalised word beside a date is a place or a section, far more often than a name.
    is_login = " " not in name and not name.istitle() and DATE.search(line.text) is not None
    return is_full_name(name) or has_cjk(name) or is_login


def _may_be_signature(places: Places, line: Line) -> bool:
    """Whether it is a short line at the end of the text. One between paragraphs is a heading or a speaker."""
    if (
        len(line.text) > 50
        or line.is_link
        or not line.number
        or places.outline.lines[line.number - 1].prose < 100
    ):
        return False
    if not has_cjk(line.text) and line.pieces[0].node.tag not in ("em", "i") and line.text[0] not in "-–—":
        return False  # Nothing tells it from a heading in capitals.
    return not any(each.prose > 150 for each in places.outline.span(line.number + 1, line.number + 3))


def _with_twins(places: Places, mention: Mention) -> Iterator[Mention]:
    """The mention, and the names in elements like its first, as co-authors stand with job titles between."""
    first, lines = mention.piece, places.outline.lines
    assert first
    if has_other_credit(places, mention.names[0], first):
        return
    if first.link is None and not places.of(first.node).own & {"author", "name"}:
        yield mention
        return
    names = [name for name in mention.names if name in first.text] or mention.names[:1]
    form, last_line = form_of(first), first.line
    for piece in places.outline.pieces_from(first.node, 16)[1:]:
        if piece.line > last_line + 4 or (piece.line > first.line and lines[piece.line].prose):
            break
        if OTHER_CREDIT.search(piece.text[-30:]):
            break
        if piece.node.tag == form[0] and piece.node is not first.node and form_of(piece) == form:
            names += [name for name in split_names(piece.text) if name not in names]
            last_line = piece.line
    if names == mention.names:
        yield mention
        return
    if len(names) < len(mention.names):
        count = "one element" if len(names) == 1 else "like elements"
        ours, theirs = f"adds other names to {count}", f"keeps to {count}"
    else:
        layout = "in one line" if last_line == first.line else "in several lines"
        ours, theirs = f"leaves out like elements {layout}", f"joins like elements {layout}"
    yield mention._replace(features=[*mention.features, ours])
    yield mention._replace(names=names, features=[*mention.features, theirs])


def has_other_credit(places: Places, name: str, piece: Piece) -> bool:
    """Whether the words around a name call it an editor's, a photographer's or a source's."""
    lines = places.outline.lines
    before, _, after = lines[piece.line].text.partition(name)
    if not before and piece.line:
        above = lines[piece.line - 1]
        before = above.text if width(above.text) < 25 and above is not places.headline else ""
    return bool(OTHER_CREDIT.search(before[-30:])) or _TOOK_PICTURE.match(after) is not None


def form_of(piece: Piece) -> tuple[str | None, ...]:
    """What the elements that one template made have in common."""
    node, parent = piece.node, piece.node.parent
    folder = re.sub(r"[^/=]*/?$", "", href_of(piece)[:120]) if piece.link is not None else None
    return node.tag, node.attrs.get("class"), parent.tag if parent is not None else None, folder
