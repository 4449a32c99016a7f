"""The signs that a page's scripts draw its post or its list. An ordinary page must have none."""

import re

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.hard.scripts import ASKS_SERVER, has_scripts, short_scripts
from shardcrawl.crawler.extract.hard.visible import Visible
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.text import tidy, width

_MOUNTS = (
    "#app, #root, #__next, #__nuxt, #___gatsby, #svelte, #q-app, app-root, [data-app], [ng-view], [ui-view], "
    "router-view"
)
_BOXES = (
    "main, article, h1, #main, #content, #post, #article, #view, #posts, #list, #detail, [class*=spinner], "
    "[class*=skeleton], [class*=loading]"
)
_SHOWN_AS_IT_IS = "frame, iframe:not(noscript iframe), embed, video, main img, article img, body > img"
_LISTS = re.compile(r"list|posts|articles|news|feed|items", re.IGNORECASE)
_NOT_POSTS = re.compile(
    r"comment|search|letter|feedback|tag|link|friend|suggest|hot|rank|recent", re.IGNORECASE
)
_PLACEHOLDER = re.compile(
    r"\W*(?:(?:loading|fetching|please wait|one moment|redirecting)\b.{0,40}"
    r"|.{0,4}(?:加载|載入|跳转|请稍[候等后]).{0,10}|.{0,80}javascript.{0,80})?|.*\{\{.*\}\}.*",
    re.IGNORECASE,
)
_SHELL_WIDTH = 400
_MAX_NODES = 300


def is_shell(document: Document, visible: Visible | None) -> bool:
    tree = document.tree
    if visible is None or width(visible.text) > _SHELL_WIDTH or not has_scripts(document):
        return False
    if "#" in document.url:  # The server never saw the route, so this is not its page.
        return True
    if visible.titles > 1 or tree.css_first("h2 a, h3 a") is not None:
        return False
    if any(map(is_empty, tree.css(_MOUNTS)[:_MAX_NODES])):
        return True
    if tree.css_first(_SHOWN_AS_IT_IS) is not None:
        return False
    if not (visible.links or visible.banner) and _PLACEHOLDER.fullmatch(visible.text):
        return True
    # The empty box of a search page waits for a query.
    if document.headings and "search" in f"{document.url} {document.headings[0].text()}".lower():
        return False
    return any(map(is_empty, tree.css(_BOXES)[:_MAX_NODES]))


def drawn_list(document: Document, html: str) -> str:
    """Why a listing that is more than a shell may still get all its posts from a script, or ''."""
    tree = document.tree
    has_routes = ('"#/' in html or '"#!/' in html or "'#/" in html) and (
        len({each.attrs.get("href") for each in tree.css("a[href^='#/'], a[href^='#!/']")}) > 1
    )
    if ("#" in document.url or has_routes) and has_scripts(document):
        return "it has hash routes"
    asking = [code for code in short_scripts(html) if ASKS_SERVER.search(code)]
    for node in tree.css("div[id], ul[id], ol[id], section[id], tbody[id], table[id]") if asking else ():
        name = node.id or ""
        is_list = _LISTS.search(name) and not _NOT_POSTS.search(name)
        if is_list and any(name in code for code in asking) and is_empty(node):
            return "a script fills its list"
    return ""


def is_empty(node: LexborNode) -> bool:
    text = node.text()
    is_blank = len(text) < 1000 and _PLACEHOLDER.fullmatch(tidy(text))
    return (
        bool(is_blank) and node.css_first("a[href], img:not([src*=load], [src*=spin]), video, iframe") is None
    )
