"""The selectors that might find a text on all pages of a site, from where it stands on one."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.page.outline import ancestry
from shardcrawl.crawler.extract.page.places import Places

MAX_PLACES = 8
MAX_NODES = 60_000
MAX_TEXT_CHARS = 20_000  # Of one text or attribute. JSON-LD is long.
BOXES_ABOVE = 5

# What a selector costs: the less, the likelier it is to hold on other pages and after a change of theme.
UNNAMED = 0.6  # It has only a tag, with no class or other name.
EACH_STEP = 0.1
UNSEEN = 0.5  # It reads metadata, which a reader cannot check.
CUT = 0.8  # It takes a part of a text.
COUNTED = 2.0  # It counts elements, so one more line on a page breaks it.
ASIDE = 3.0  # It reads a sidebar, a menu or a comment.

_NAMING_ATTRIBUTES = ("itemprop", "rel", "property", "name", "data-testid")
_VALUE_ATTRIBUTES = ("content", "datetime", "title", "data-author", "data-time", "data-date")
# A name with a long number belongs to one post, and one with a hash to one build of the site.
_STABLE_NAME = re.compile(
    r"(?!.*(?:\d{3}|\d[a-z]\d|[-_]\d+$)|(?:tag|category|css|sc)-)[A-Za-z_][\w-]{0,40}", re.ASCII
)
_TAG = re.compile(r"[a-z][a-z0-9-]*")

Span = tuple[int, int]


class Guess(NamedTuple):
    selector: str
    cost: float


class _Path(NamedTuple):
    """One way to name an element, in both languages. Only XPath can cut a text or take a first match."""

    css: str
    xpath: str
    cost: float


def guesses(document: Document, places: Places, find: Callable[[str], Span | None]) -> list[Guess]:
    """Cheapest first. `find` says where the wanted value stands in a text."""
    costs: dict[str, float] = {}
    for node, attribute, text, span in islice(_holders(document, find), MAX_PLACES):
        extra = ASIDE * places.of(node).is_aside + UNSEEN * (node.tag in ("meta", "link", "script", "title"))
        for selector, cost in _selectors(node, attribute, text[: span[0]], text[span[1] :]):
            costs[selector] = min(cost + extra, costs.get(selector, cost + extra))
    return sorted((Guess(*pair) for pair in costs.items()), key=lambda each: (each.cost, len(each.selector)))


def _holders(
    document: Document, find: Callable[[str], Span | None]
) -> Iterator[tuple[LexborNode, str | None, str, Span]]:
    """The smallest elements and the attributes that hold the value, with their text."""
    found: list[tuple[LexborNode, str | None, str, Span]] = []
    for node in document.tree.css("*")[:MAX_NODES]:
        is_code = node.tag == "style" or (
            node.tag == "script" and "json" not in (node.attrs.get("type") or "")
        )
        if is_code or not _TAG.fullmatch(node.tag or ""):
            continue
        names = ("href",) if node.attrs.get("rel") == "canonical" else _VALUE_ATTRIBUTES
        texts = {name: node.attrs.get(name) or "" for name in names}
        # A text may run over inline elements, as in <h1>The <em>real</em> tide</h1>.
        has_own_text = node.text(deep=False).strip() or node.tag in ("h1", "h2", "h3")
        for attribute, text in [*texts.items(), (None, node.text() if has_own_text else "")]:
            text = " ".join(text[:MAX_TEXT_CHARS].split())
            if text and (span := find(text)):
                found.append((node, attribute, text, span))
    # Where the value is all of a text, it is likelier to be the field than a mention of it.
    yield from sorted(found, key=lambda each: min(len(each[2]) - (each[3][1] - each[3][0]), 200) // 20)


def _selectors(node: LexborNode, attribute: str | None, before: str, after: str) -> Iterator[Guess]:
    for css, xpath, cost in _paths(node):
        if attribute and (node.tag, attribute) not in (("meta", "content"), ("time", "datetime")):
            css = css and f"{css}::attr({attribute})"
        elif css and not attribute:
            yield Guess(f"{css}::text", cost + CUT / 2)  # Without a badge or a kicker inside it.
        xpath += f"/@{attribute}" if attribute else ""
        yield Guess(css or xpath, cost)
        yield Guess(f"({xpath})[1]", cost + CUT)
        if node.tag == "script":
            yield from _cuts(xpath, before, after, cost + CUT, narrow=True)
        elif before or after:
            yield from _cuts(xpath, before, after, cost + CUT, narrow=False)


def _cuts(xpath: str, before: str, after: str, cost: float, *, narrow: bool) -> Iterator[Guess]:
    """Takes what stands between a label and a separator. `narrow` picks the element by its label too."""
    starts = [match.start() for match in re.finditer(r"\w+|[^\w\s]+", before[-80:])]
    labels = [before[-80:][start:] for start in reversed(starts[-12 if narrow else -3 :])]
    separator = re.match(r'"|\s*[^\w\s]+\s*|\s*\w{1,3}', after)
    for extra, label in enumerate(labels or [""]):
        if re.search(r"['\d]", label):
            break
        text = f"normalize-space({xpath}[contains(., '{label}')])" if narrow else f"normalize-space({xpath})"
        text = f"substring-after({text}, '{label}')" if label else text
        # A word is a safer label than a sign alone.
        label_cost = cost + EACH_STEP * extra + CUT * (bool(label) and not re.search(r"\w", label))
        yield Guess(text, label_cost)
        if separator and "'" not in separator[0]:
            # The separator is added, since another page may have nothing after the value.
            ended = f"concat({text}, '{separator[0]}')"
            yield Guess(f"substring-before({ended}, '{separator[0]}')", label_cost + EACH_STEP)


def _paths(node: LexborNode) -> Iterator[_Path]:
    """By its own names, inside a named box, after a label or a heading, or by counting from a box."""
    own = steps_to(node)
    yield from (_Path(css, f"//{xpath}", cost) for css, xpath, cost in own)
    boxes = [each for each in ancestry(node)[1:] if _TAG.fullmatch(each.tag or "")][:BOXES_ABOVE]
    counted_css, counted_xpath, below = "", "", node
    for level, box in enumerate(boxes, 1):
        place = 1 + sum(each.tag == below.tag for each in _earlier_siblings(below))
        counted_css = f" > {below.tag}:nth-of-type({place}){counted_css}"
        counted_xpath = f"/{below.tag}[{place}]{counted_xpath}"
        for css, xpath, cost in steps_to(box):
            cost += EACH_STEP * level
            for step in own:
                # One name is enough, be it the box's or the element's.
                both = EACH_STEP * level + min(cost, step.cost) + EACH_STEP
                yield _Path(f"{css} {step.css}", f"//{xpath}//{step.xpath}", both)
                if level == 1:
                    yield _Path(f"{css} > {step.css}", f"//{xpath}/{step.xpath}", both + EACH_STEP)
            yield _Path(css + counted_css, f"//{xpath}{counted_xpath}", cost + COUNTED)
        below = box
    for earlier in islice(_earlier_siblings(node), 1):
        label = " ".join(earlier.text().split())
        if not _TAG.fullmatch(earlier.tag or ""):
            continue
        if 0 < len(label) < 20 and not re.search(r"['\d]", label):
            yield _Path("", f"//{earlier.tag}[normalize-space()='{label}']/following-sibling::*[1]", UNNAMED)
        for css, xpath, cost in steps_to(earlier):
            following = f"//{xpath}/following-sibling::*[1][self::{node.tag}]"
            yield _Path(f"{css} + {node.tag}", following, cost + UNNAMED)


def steps_to(node: LexborNode) -> list[_Path]:
    """The ways to name an element by itself. The last is its tag alone."""
    tag, attributes = node.tag or "", node.attributes
    steps = []
    for name in _NAMING_ATTRIBUTES:
        if re.fullmatch(r"[\w:. -]{1,40}", value := attributes.get(name) or ""):
            steps.append(_Path(f"{tag}[{name}='{value}']", f"{tag}[@{name}='{value}']", 0))
    if _STABLE_NAME.fullmatch(value := attributes.get("id") or ""):
        steps.append(_Path(f"#{value}", f"*[@id='{value}']", 0))
    classes = filter(_STABLE_NAME.fullmatch, (attributes.get("class") or "").split())
    for order, name in enumerate(islice(classes, 4)):
        has_class = f"contains(concat(' ', @class, ' '), ' {name} ')"
        steps.append(_Path(f"{tag}.{name}", f"{tag}[{has_class}]", order * EACH_STEP / 4))
    if tag == "a" and (folder := re.search(r"/[a-z]+/(?=[^/]+/?$)", (attributes.get("href") or "")[:300])):
        steps.append(_Path(f"a[href*='{folder[0]}']", f"a[contains(@href, '{folder[0]}')]", UNNAMED / 2))
    is_telling = tag in ("h1", "time", "title", "article", "address")
    return [*steps, _Path(tag, tag, UNNAMED / 2 if is_telling else UNNAMED)]


def _earlier_siblings(node: LexborNode) -> Iterator[LexborNode]:
    """The nearest first."""
    earlier = node.prev
    while earlier is not None:
        if earlier.is_element_node:
            yield earlier
        earlier = earlier.prev
