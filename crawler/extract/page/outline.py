"""A page as the lines of text that a reader sees."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.text import width

MAX_STEPS = 12_000  # Of the walk over the tree.
MAX_LIST_ITEMS = 8  # Further items of a menu or a list tell nothing new.
MAX_ANCESTORS = 60
LEVELS_ABOVE_HEADLINE = 4  # What comes before the box so far above a sure headline is the site's header.
LONG_CHARS = 400  # A longer text is a paragraph, and only its ends are read.

HEADINGS = frozenset(("h1", "h2", "h3", "h4", "h5", "h6"))
UNSEEN = frozenset(
    ("script", "style", "svg", "select", "textarea", "iframe", "title", "rt", "rp", "-comment", "img", "pre")
)
_INLINE_TAGS = """a abbr b bdi big button cite code em font i ins label link mark meta picture q rb ruby s
    small source span strong sub sup time tt u wbr"""
INLINE = frozenset(_INLINE_TAGS.split())


@dataclass(slots=True, eq=False)
class Piece:
    """A run of text with no tag in it."""

    text: str
    node: LexborNode  # The element that holds it.
    link: LexborNode | None
    line: int


@dataclass(slots=True)
class Line:
    """The text of a block, up to the next block or line break."""

    number: int
    pieces: list[Piece]
    block: LexborNode
    tag: str  # Of the block.
    text: str  # A tab stands between two pieces.
    is_link: bool  # Most of its text is.
    prose: int  # Its width if it reads as running text, or else 0.
    prose_before: int  # The sum over all earlier lines.


class Outline:
    """Most questions are settled near the headline, so lines are read only as far as is asked."""

    def __init__(self, document: Document) -> None:
        self.lines: list[Line] = []
        self.pieces: list[Piece] = []
        self._starts: dict[int, int] = {}  # For each element, how many pieces precede it.
        body = document.tree.body
        # Menus are left out, unless one holds a heading, as a <nav> that was never closed does.
        self._above_headings = {each.mem_id for node in document.headings[:3] for each in ancestry(node)}
        boxes = [each for each in ancestry(document.sure_headline) if each.tag != "html"]
        self._reading: Iterator[Line] = iter(())
        if body is not None:
            boxes = boxes[LEVELS_ABOVE_HEADLINE:] or [body]
            self._reading = _walk(boxes, self._above_headings, self.lines, self.pieces, self._starts)

    def span(self, start: int, end: int) -> list[Line]:
        """The lines with these numbers, as far as the page has them."""
        if end > len(self.lines):
            deque(islice(self._reading, end - len(self.lines)), maxlen=0)
        return self.lines[max(0, start) : end]

    def has_prose(self, enough: int) -> bool:
        """Whether the page's running text is so wide."""
        return any(line.prose_before + line.prose >= enough for line in chain(self.lines, self._reading))

    def has_read(self, node: LexborNode) -> bool:
        return node.mem_id in self._starts

    def pieces_from(self, node: LexborNode, most: int) -> list[Piece]:
        """The first pieces in or after an element. There are none if it is left out of the outline."""
        key = node.mem_id
        if key not in self._starts and self._is_left_out(node):
            return []
        while key not in self._starts or len(self.pieces) < self._starts[key] + most:
            if next(self._reading, None) is None:
                break
        start = self._starts.get(key)
        return [] if start is None else self.pieces[start : start + most]

    def _is_left_out(self, node: LexborNode) -> bool:
        """A quick test for the usual causes, which spares a walk to the end of the page."""
        return node.tag in UNSEEN or any(
            each.tag == "head" or (each.tag == "nav" and each.mem_id not in self._above_headings)
            for each in ancestry(node)
        )


def _walk(
    boxes: list[LexborNode],
    kept_menus: set[int],
    lines: list[Line],
    pieces: list[Piece],
    starts: dict[int, int],
) -> Iterator[Line]:
    """From the start of the first box to the end of the last. Each of them stands in the next.

    It is no method, since a generator that held its outline would keep the tree until the next collection.
    """
    # This loop runs for every node of every page, so it reads no attributes and calls little.
    stack: list[tuple[LexborNode, LexborNode, LexborNode | None, int]]
    stack = [(box, box, None, 0) for box in reversed(boxes)]
    parent, block, link, items = stack.pop()
    row: list[Piece] = []
    node = parent.first_child
    for _ in range(MAX_STEPS):
        if node is None:
            if not stack:
                break
            if row and parent is block:
                yield _end_line(row, block, lines, pieces)
                row = []
            node = parent.next
            parent, block, link, items = stack.pop()
            continue
        tag = node.tag
        if tag == "-text":
            if text := (node.text_content or "").strip():
                if len(text) < LONG_CHARS and ("  " in text or not text.isprintable()):
                    text = " ".join(text.split())
                row.append(Piece(text, parent, link, len(lines)))
        elif tag == "code" and 0 < len(text := " ".join(node.text().split())) < LONG_CHARS:
            row.append(Piece(text, node, link, len(lines)))  # Highlighters wrap each word in an element.
        elif tag == "li" and items == MAX_LIST_ITEMS:
            node = None
            continue
        elif tag not in UNSEEN and (tag != "nav" or node.mem_id in kept_menus):
            stack.append((parent, block, link, items + (tag == "li")))
            if tag == "a":
                link = node
            elif tag not in INLINE:
                if row:
                    yield _end_line(row, block, lines, pieces)
                    row = []
                block = node
            starts[node.mem_id] = len(pieces) + len(row)
            parent, node, items = node, node.first_child, 0
            continue
        node = node.next
    if row:
        yield _end_line(row, block, lines, pieces)


def _end_line(row: list[Piece], block: LexborNode, lines: list[Line], pieces: list[Piece]) -> Line:
    if len(row) == 1:
        text, is_link = row[0].text, row[0].link is not None
    else:
        text = "\t".join([piece.text for piece in row])
        is_link = 2 * sum([len(piece.text) for piece in row if piece.link is not None]) > len(text)
    tag = block.tag or ""
    prose = 0
    if not is_link and tag not in HEADINGS and (len(text) > 100 or text[-1] in ".。!！?？…" or "，" in text):
        prose = width(text)
    before = lines[-1].prose_before + lines[-1].prose if lines else 0
    lines.append(Line(len(lines), row, block, tag, text, is_link, prose, before))
    pieces += row
    return lines[-1]


def ancestry(node: LexborNode | None) -> list[LexborNode]:
    """The element, then its nearest ancestors."""
    found: list[LexborNode] = []
    while node is not None and node.is_element_node and len(found) < MAX_ANCESTORS:
        found.append(node)
        node = node.parent
    return found


def href_of(piece: Piece) -> str:
    return "" if piece.link is None else (piece.link.attrs.get("href") or "")[:500]
