"""A lenient scan of XML, since so many feeds and sitemaps are not well-formed.

No entity is defined and nothing is fetched, so a document cannot expand or reach out.
"""

import re

from shardcrawl.crawler.extract.text import unescape

_ROOT = re.compile(r"<!--.*?(?:-->|\Z)|<(?:[\w.-]{1,40}:)?([A-Za-z][\w.-]*)", re.DOTALL)
_TOKEN = re.compile(
    r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|<(/?)([A-Za-z_][\w.:-]*+)([^<>]*+)>|([^<]+|<)", re.DOTALL
)
_ATTRIBUTE = re.compile(r"""(?<![\w:-])([\w:-]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_FOREIGN_PREFIXES = ("media:", "itunes:", "image:", "googleplay:")
MAX_DEPTH = 32
MAX_ELEMENTS = 500_000  # Bounds the memory: 50,000 entries of ten elements.


def root_name(text: str) -> str:
    """The first element's name, in lower case and without its prefix."""
    return next((match[1].lower() for match in _ROOT.finditer(text, 0, 8192) if match[1]), "")


class Element:
    __slots__ = ("attributes", "children", "name", "parts")

    def __init__(self, name: str, attributes: str) -> None:
        self.name = name if name.startswith(_FOREIGN_PREFIXES) else name.rpartition(":")[2]
        self.attributes = attributes
        self.children: list[Element] = []
        self.parts: list[str] = []  # All the text inside, at any depth.

    def all(self, *names: str) -> list["Element"]:
        return [child for child in self.children if child.name in names]

    def get(self, name: str) -> str:
        pairs = _ATTRIBUTE.findall(self.attributes)
        return next((unescape(a or b) for key, a, b in pairs if key.lower() == name), "")

    @property
    def text(self) -> str:
        return "".join(self.parts).strip()

    def text_of(self, name: str) -> str:
        """The text of the first child with this name."""
        return next((child.text for child in self.all(name)), "")


def parse(text: str) -> Element:
    """An element with no name, which holds the document's root."""
    stack = [Element("", "")]
    elements = 0
    for match in _TOKEN.finditer(text):
        cdata, closing, name, attributes, characters = match.groups()
        if not name:
            stack[-1].parts.append(cdata or unescape(characters or ""))
            continue
        element = Element(name.lower(), attributes)
        if closing or element.name in ("item", "entry"):  # An entry also ends one that was left open.
            while any(each.name == element.name for each in stack[1:]):
                done = stack.pop()
                if len(stack) > 2:
                    stack[-1].parts.append("".join(done.parts))
        if not closing:
            elements += 1
            if elements > MAX_ELEMENTS:
                break
            stack[-1].children.append(element)
            if not attributes.endswith("/") and len(stack) < MAX_DEPTH:
                stack.append(element)
    return stack[0]
