"""The signs that a list goes on where no link leads. An ordinary page must have none: a browser is costly."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.hard.scripts import ASKS_SERVER, has_scripts, short_scripts
from shardcrawl.crawler.extract.hard.shells import is_empty
from shardcrawl.crawler.extract.hard.visible import names_of
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.text import tidy, width

_LOAD_MORE = (
    r"^[^a-z]{0,3}(?:load (?:\d+ )?(?:more|older)(?! (?:comments|replies))|mehr laden|charger plus|cargar más"
    r"|(?:(?:show|view|see) )?(?:\d+ )?(?:more|older) (?:posts|articles|stories|news|entries|topics|results))"
    r"|(?:加载|加載|載入)更多(?!评论|回复)|更多(?:文章|内容|新闻)|(?:点击|继续)加载|もっと読み込む"
)
# These also open menus and long texts, so they count only right below a list.
_SHOW_MORE = (
    r"^[^a-z]{0,3}(?:(?:show|view|see) (?:\d+ )?)?(?:more|older)[^a-z]{0,4}$|mehr anzeigen|ver más"
    r"|(?:voir|afficher) plus|показать ещ[её]"
    r"|^(?:点击)?(?:查看|显示|顯示|浏览|展开)?更多[ .…>»↓+]*$|もっと見る|더 ?보기"
)
# The browser's script uses these two as well, so they keep to what both languages mean alike.
MORE = re.compile(f"{_LOAD_MORE}|{_SHOW_MORE}", re.IGNORECASE)
NEXT = re.compile(
    r"^(?:(?:go to )?next(?: page)?|weiter|suivant|siguiente|下一?[页頁]|后一?页|次へ)[ >›»→]*$|^[>›»→]$",
    re.IGNORECASE,
)

_SURELY_MORE = re.compile(f"{_LOAD_MORE}|^(?:go to )?next page|^下一?[页頁]", re.IGNORECASE)
_OTHER_PAGE = re.compile(r"2$|older |[«‹< ]*(?:上一?[页頁]|prev(?:ious)? page)", re.IGNORECASE)
_ONE_PAGE = re.compile(r"共\s*1\s*[页頁]|\b1\s*(?:/|of)\s*1(?!\d)")
_NAMED_MORE = re.compile(r"load[-_]?more", re.IGNORECASE)
_CONTROLS = "button, input[type=button], input[type=submit], select, [onclick], [class*=more], [class*=pag] *"
_WORDS_OF_CONTROLS = ("更多", "下一页", "下页", "oad more", "oad More", "ext page")
_NO_PAGER = re.compile(
    r"slide|carousel|swiper|slick|owl-|galler|lightbox|calendar|comment|banner|filter|facet|dropdown|modal"
    r"|(?<![a-z])(?:tags|menu|navbar)(?![a-z])",
    re.IGNORECASE,
)
_LIST_END = re.compile(r"loading|loader|spinner|sentinel|infinite|trigger|more", re.IGNORECASE)
_SCROLL_MARKUP = (
    "[class*=infinite-scroll], [id*=infinite], [id*=sentinel], [class*=sentinel], [hx-trigger*=revealed], "
    "[hx-trigger*=intersect], script[src*=infinite], script[src*=dropload], script[src*=mescroll]"
)
_HEEDS_SCROLL = re.compile(r"IntersectionObserver|onscroll|[\"']scroll[\"']|\.scroll\(")
_ADDS_ROWS = re.compile(r"append|insertAdjacent|innerHTML|insertBefore|\.(?:after|before|concat|push)\(")
_LOADS_MORE = re.compile(r"(?:load|fetch|get)_?(?:More|Next|Page)\w*\(")
_DRAWS_PAGER = re.compile(
    r"\b(?:create|show|render|init|build)_?Pag(?:eHTML|er|eBar|eNav|ination|ing)\w*\(|laypage|\.pag(?:ination|ing)\("
)
_TITLE_WIDTH = 8
_MAX_NODES = 400


def longer_list(document: Document, html: str) -> str:
    """Why a listing may go on past what its links lead to, or ''."""
    anchors = document.anchors
    if any("next" in words for words, _, _ in document.relations) or any(map(_turns_page, anchors)):
        return ""
    controls = _controls(document, html, anchors)
    if has_scripts(document):
        return _pager_sign(controls) or _rows_sign(controls) or _script_sign(document, html)
    controls = [(node, label) for node, label in controls if _works_alone(node)]
    return _pager_sign(controls) or _rows_sign(controls)


def _turns_page(anchor: LexborNode) -> bool:
    label = _label(anchor)
    is_pagers = NEXT.search(label) or _OTHER_PAGE.match(label)
    return bool(is_pagers) and _leads_away(anchor)


def _controls(document: Document, html: str, anchors: list[LexborNode]) -> list[tuple[LexborNode, str]]:
    """What may be pressed and is no link, each with its label. A list's controls stand late on its page."""
    by_text = (f':lexbor-contains("{word}")' for word in _WORDS_OF_CONTROLS if word in html)
    nodes = document.tree.css(", ".join([_CONTROLS, *by_text]))[-_MAX_NODES:]
    nodes += [anchor for anchor in anchors if not _leads_away(anchor)][-_MAX_NODES:]
    distinct = {node.mem_id: node for node in nodes if node.tag not in ("script", "style", "title")}
    return [(node, _label(node)) for node in distinct.values()]


def _works_alone(node: LexborNode) -> bool:
    """Whether it does anything on a page that has no script."""
    in_form = any(each.tag == "form" for each in _ancestry(node))
    return in_form or "onclick" in node.attrs or "(" in (node.attrs.get("href") or "").replace("void(", "")


def _pager_sign(controls: list[tuple[LexborNode, str]]) -> str:
    buttons = Counter(label for node, label in controls if node.tag in ("a", "button"))
    for node, label in controls:
        if _SURELY_MORE.search(label) or _NAMED_MORE.search(names_of(node)):
            is_sign = len(label) < 60
        elif MORE.search(label):
            is_sign = buttons[label] <= 1 and _follows_list(node)  # Each teaser may have its own.
        else:
            is_sign = bool(NEXT.search(label) or _is_second_page(node, label)) and _follows_list(node)
        if is_sign and _is_script_control(node):
            return f'only a script works its "{label or "more"}"'
    return ""


def _is_second_page(node: LexborNode, label: str) -> bool:
    if node.tag == "select":
        return [re.sub(r"\D", "", option.text()) for option in node.css("option")[:2]] == ["1", "2"]
    rows = (each.text(separator=" ") for each in islice(_ancestry(node), 1, 4)) if label == "2" else ()
    return any(re.search(r"\b1\W+2\b", row) for row in rows if len(row) < 1000)


def _rows_sign(controls: list[tuple[LexborNode, str]]) -> str:
    """Rows that hold no link all call one function, each with its own id or address."""
    calls: Counter[str] = Counter()
    for node, label in controls:
        action = node.attrs.get("onclick") or node.attrs.get("href") or ""
        call = re.match(r"[\w.:$ ]+(?=[(=].*\d)", action[:200])
        if call and width(label) >= _TITLE_WIDTH and _is_script_control(node):
            calls[call[0]] += 1
    return "only a script opens its rows" if max(calls.values(), default=0) >= 3 else ""


def _script_sign(document: Document, html: str) -> str:
    scripts = list(short_scripts(html))
    if any(map(_DRAWS_PAGER.search, scripts)):
        return "a script draws its pager"
    grows = any(map(_grows_on_scrolling, scripts)) or document.tree.css_first(_SCROLL_MARKUP) is not None
    if grows or any(map(_is_list_end, document.tree.css("ul + *, ol + *, [id*=list] + *, [id*=post] + *"))):
        return "its list grows on scrolling"
    return ""


def _grows_on_scrolling(code: str) -> bool:
    if not _HEEDS_SCROLL.search(code):
        return False
    return bool(_LOADS_MORE.search(code) or (ASKS_SERVER.search(code) and _ADDS_ROWS.search(code)))


def _is_list_end(node: LexborNode) -> bool:
    return bool(_LIST_END.search(names_of(node))) and is_empty(node) and _follows_list(node)


def _follows_list(node: LexborNode) -> bool:
    """Whether the nearest things before it, or before a box around it, hold the titles of several posts."""
    for box in islice(_ancestry(node), 6):
        titles = 0
        for sibling in islice(_elements_before(box), 3):
            titles += sum(
                width(each.text().strip()) >= _TITLE_WIDTH for each in sibling.css("a, h2, h3")[:40]
            )
        if titles:
            return titles > 1
    return False


def _label(node: LexborNode) -> str:
    text = (node.attrs.get("value") or "") if node.tag == "input" else node.text().strip()
    if not text:
        text = node.attrs.get("aria-label") or node.attrs.get("title") or ""
    return tidy(text) if len(text) < 200 else ""


def _is_script_control(node: LexborNode) -> bool:
    around = list(islice(_ancestry(node), 5))
    if any(each.tag in ("aside", "header") or _NO_PAGER.search(names_of(each)) for each in around):
        return False
    if "disabled" in node.attrs or "disabled" in " ".join(map(names_of, around[:2])):
        return False
    if node.parent and _ONE_PAGE.search(_label(node.parent)):
        return False
    anchors = [each for each in around if each.tag == "a"] + node.css("a")
    return not any(map(_leads_away, anchors))


def _leads_away(anchor: LexborNode) -> bool:
    href = (anchor.attrs.get("href") or "").strip().lower()
    return bool(href) and not href.startswith(("#", "javascript:"))


def _ancestry(node: LexborNode | None) -> Iterator[LexborNode]:
    while node is not None and node.tag != "body" and node.is_element_node:
        yield node
        node = node.parent


def _elements_before(node: LexborNode) -> Iterator[LexborNode]:
    sibling = node.prev
    while sibling is not None:
        if sibling.is_element_node and sibling.tag not in ("script", "style", "br", "hr"):
            yield sibling
        sibling = sibling.prev
