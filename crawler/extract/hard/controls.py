"""The signs that a page shows more to a browser. An ordinary page must have none: a browser is costly."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.hard.scripts import inline_scripts
from shardcrawl.crawler.extract.hard.visible import Visible
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.text import tidy, width

# The browser's script uses these two as well, so they keep to what both languages mean alike.
MORE = re.compile(
    r"^[^a-z]{0,3}(?:(?:load|show|view|see) (?:\d+ )?(?:more|older)"
    r"(?! (?:comments|replies|tags|options|info))"
    r"|(?:more|older) (?:posts|articles|stories|news|entries|topics|results)|mehr (?:laden|anzeigen)"
    r"|(?:voir|charger|afficher) plus|(?:cargar|ver) más|показать ещ[её])"
    r"|(?:加载|加載|載入|查看|显示|顯示|点击|浏览)更多(?!评论|回复)"
    r"|更多(?:文章|内容|新闻)|点击加载|もっと(?:見る|読み込む)|더 ?보기",
    re.IGNORECASE,
)
NEXT = re.compile(
    r"^(?:(?:go to )?next(?: page)?|older|weiter|suivant|siguiente|下一?[页頁]|后一?页|次へ)[ >›»→]*$"
    r"|^[>›»]$",
    re.IGNORECASE,
)

_SCRIPTS = "script:not([type*=json])"
_MOUNTS = (
    "#app, #root, #__next, #__nuxt, #___gatsby, #svelte, #q-app, app-root, [data-app], [ng-view], [ui-view], "
    "router-view, main, article, #main, #content, #post, #article, #view"
)
_LISTS = "[id*=list i], [id*=posts i], [id*=articles i], [id*=news i], [id*=feed i], [id*=items i]"
_NOT_POSTS = re.compile(r"comment|search|letter|feedback|tag|link|friend|suggest", re.IGNORECASE)
_CONTROLS = (
    "button, a[href^='javascript:' i], a[href='#'], a[href=''], a:not([href]), [onclick], [class*=more i], "
    "[id*=more i], input[type=button], input[type=submit]"
)
_SCROLL_ENDS = "[class*=infinite i], [id*=infinite i], [class*=sentinel i], [id*=sentinel i]"
_NO_PAGER = re.compile(
    r"slide|carousel|swiper|slick|owl-|galler|lightbox|calendar|comment|banner", re.IGNORECASE
)
_PLACEHOLDER = re.compile(
    r"\W*(?:(?:loading|please wait|(?:正在|努力|拼命)?(?:加载|載入)中?|请稍[候等后])\W*)*|.*\{\{.*\}\}.*",
    re.IGNORECASE,
)
_ASKS_SERVER = ("fetch(", "XMLHttpRequest", "$.ajax(", "$.get(", "$.post(", "$.getJSON(", "axios")
_HEEDS_SCROLL = ("IntersectionObserver", "onscroll", '"scroll"', "'scroll'", ".scroll(")
_MAX_SCRIPT_CHARS = 6000  # A longer script is a library, which does a bit of everything.
_SHELL_WIDTH = 400
_MAX_NODES = 300


def is_shell(document: Document, visible: Visible | None) -> bool:
    tree = document.tree
    if visible is None or width(visible.text) > _SHELL_WIDTH or tree.css_first(_SCRIPTS) is None:
        return False
    if "#" in document.url:  # The server never saw the route, so this is not its page.
        return True
    if _PLACEHOLDER.fullmatch(visible.text) and not visible.banner:
        return tree.css_first("frame, iframe:not(noscript iframe), embed, video") is None
    return visible.links <= 10 and any(map(_is_empty, tree.css(_MOUNTS)[:_MAX_NODES]))


def drawn_list(document: Document, html: str) -> str:
    """Why a listing that is more than a shell may still get all its posts from a script, or ''."""
    tree = document.tree
    if tree.css_first(_SCRIPTS) is None:
        return ""
    if "#" in document.url or len(tree.css("a[href^='#/'], a[href^='#!/']")) > 1:
        return "it has hash routes"
    empty_ids = []
    for node in tree.css(_LISTS)[:_MAX_NODES]:
        is_box = node.tag in ("div", "ul", "ol", "section", "tbody", "table")
        if is_box and not _NOT_POSTS.search(node.id or "") and _is_empty(node):
            empty_ids.append(node.id or "")
    if empty_ids and _asks_server_and_names(html, empty_ids):
        return "a script fills its list"
    return ""


def longer_list(document: Document, html: str) -> str:
    """Why a listing may go on past what its links lead to, or ''."""
    sign = _pager_sign(document.tree.css(_CONTROLS)[:_MAX_NODES]) or _scroll_sign(document, html)
    return sign if sign and not _has_plain_pager(document) else ""


def _pager_sign(controls: list[LexborNode]) -> str:
    for node in controls:
        label = tidy(node.attrs.get("value") or "") if node.tag == "input" else _label(node)
        action = f"{node.attrs.get('href')} {node.attrs.get('onclick')}"
        is_page_number = label == "2" and ("(" in action or "page" in (node.html or "").lower())
        if (MORE.search(label) or NEXT.search(label) or is_page_number) and _is_script_control(node):
            return f'only a script works its "{label}"'
    return ""


def _scroll_sign(document: Document, html: str) -> str:
    if document.tree.css_first(_SCRIPTS) is None:
        return ""
    has_end = document.tree.css_first(_SCROLL_ENDS) is not None
    return "its list grows on scrolling" if has_end or _asks_server_and_names(html, _HEEDS_SCROLL) else ""


def _asks_server_and_names(html: str, words: Sequence[str]) -> bool:
    scripts = (code for _, code in inline_scripts(html) if len(code) <= _MAX_SCRIPT_CHARS)
    return any(
        any(call in code for call in _ASKS_SERVER) and any(word in code for word in words) for code in scripts
    )


def _label(node: LexborNode) -> str:
    text = node.text()
    return tidy(text) if len(text) < 200 else ""


def _is_script_control(node: LexborNode) -> bool:
    around = list(islice(_ancestry(node), 5))
    if any(_NO_PAGER.search(f"{each.id} {each.attrs.get('class')}") for each in around):
        return False
    anchors = [each for each in around if each.tag == "a"] + node.css("a")
    return not any(map(_leads_away, anchors))


def _has_plain_pager(document: Document) -> bool:
    if any("next" in words for words, _, _ in document.relations):
        return True
    for anchor in document.tree.tags("a"):
        label = _label(anchor)
        if _leads_away(anchor) and (NEXT.search(label) or label.lower().startswith("older ")):
            return True
    return False


def _leads_away(anchor: LexborNode) -> bool:
    href = (anchor.attrs.get("href") or "").strip().lower()
    return bool(href) and not href.startswith(("#", "javascript:"))


def _ancestry(node: LexborNode | None) -> Iterator[LexborNode]:
    while node is not None and node.tag != "body" and node.is_element_node:
        yield node
        node = node.parent


def _is_empty(node: LexborNode) -> bool:
    text = node.text()
    is_blank = len(text) < 1000 and _PLACEHOLDER.fullmatch(tidy(text))
    return bool(is_blank) and node.css_first("a[href], img, video, iframe") is None
