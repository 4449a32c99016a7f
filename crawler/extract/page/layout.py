"""Where on a page an element stands, and the text that a reader sees around it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborNode

# Regions, as bits. Plain ints, since an enum's operators would cost more than the walk itself.
ASIDE = 1  # Sidebars, menus, footers, pop-ups and lists of other posts.
COMMENT = 2
CAPTION = 4
HIDDEN = 8
BRAND = 16  # The site's logo and name.
ARTICLE = 32
SIGNED = 128  # One of the rarer names for a byline.
BANNER = 64  # A header, which may be the site's or the post's.
NOISE = ASIDE | COMMENT | CAPTION

MAX_CLASS_CHARS = 400
MAX_ANCESTORS = 60

_BY_TAG = {"aside": ASIDE, "nav": ASIDE, "footer": ASIDE, "dialog": ASIDE, "figcaption": CAPTION}
_BY_TAG |= {"article": ARTICLE, "main": ARTICLE, "header": BANNER, "noscript": HIDDEN}
_BY_ROLE: dict[str | None, int] = {"main": ARTICLE}
_BY_ROLE |= dict.fromkeys(("navigation", "complementary", "dialog", "contentinfo"), ASIDE)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Classes that describe a layout or a post's subject, not the element: has-sidebar, tag-comments.
_DESCRIPTIVE = frozenset(
    ("tag", "category", "topic", "format", "elementor", "bg", "color", "has", "with", "no", "is", "show")
)
# The words, and pairs of words, that mark a region in a class name.
_BY_WORD = {
    word: bit
    for bit, words in {
        ASIDE: """sidebar side-bar aside widget footer foot nav navbar navigation menu breadcrumb
            breadcrumbs related relatedposts relate recommend recommended recommendations popular trending
            most-read most-viewed teaser teasers promo modal popup cookie consent newsletter hot rank recent
            latest more-stories more-posts more-articles read-next prev previous next pagination tuijian
            xiangguan toc testimonial testimonials""",
        COMMENT: """comment comments commentlist replies respond disqus kommentar kommentare pinglun cmt
            pingback""",
        CAPTION: """caption photographer copyright photo-author photo-byline photo-credit image-author
            image-byline image-credit img-credit media-credit picture-credit quote-author""",
        HIDDEN: "sr-only screen-reader visually-hidden visuallyhidden offscreen",
        BRAND: """logo brand branding site-title sitetitle site-name sitename site-description blog-title
            blogtitle blog-name blogname""",
        SIGNED: """username user-name nickname nick-name user-link posted-by postedby submitted createdby
            creator contributor reporter journalist auteur signature firma yazar zuozhe attribution
            poster-name js-name""",
        BANNER: "header masthead top-bar topbar",
        ARTICLE: "article hentry entry post story detail",
    }.items()
    for word in words.split()
}
_TELLING = frozenset(word.rpartition("-")[2].encode() for word in _BY_WORD)
_LETTERS_ALONE = bytes(code if 97 <= code <= 122 else 32 for code in range(256))
_OF_THE_POST = re.compile("meta|byline|author|(?:post|entry|article)[_-]+(?:info|foot)", re.IGNORECASE)
_OWN_FOOTER = re.compile(
    r"(?:post|entry|article|headline|header|story|meta)-foot|widget-(?:container|wrap)|container-widget|header-side"
)
_OWN_BOX = re.compile(
    r"(?<!\S)(?:meta|byline|author(?:-bio|-box|-info)?|(?:entry|post|article)-(?:meta|byline|author))(?!\S)"
    r"|article-(?:header-)?side"
)
_OF_OTHERS = re.compile(r"(?<!\S)comment|relat|recommend|popular|trending|recent|latest|teaser|photo|image")
_UNSEEN = frozenset(("script", "style", "svg", "select", "button", "textarea", "noscript", "iframe", "title"))
_INLINE_TAGS = (
    "a abbr b bdi big cite code em font i img ins label mark q s small span strong sub sup time tt u wbr"
)
_INLINE = frozenset(_INLINE_TAGS.split())
_ALWAYS_READ = frozenset(("main", "article", "b", "br", "em", "font", "img", "strong", "tbody", "tr"))
_PROFILE = re.compile("/(?:authors?|autor|users?|u|members?|people|profile)/")
_NO_DISPLAY = re.compile(r"display\s?:\s?none")
_NOT_HEADLINE = re.compile(
    r"headerlink|anchor|hash-?link|permalink-icon|sr-only|screen-reader|visually-?hidden|badge|edit-?(?:section|link)"
    r"|kicker|overline|dachzeile|topline|eyebrow|roofline|spitzmarke|(?:pre|super|sub)-?title|surtitre|antetitulo"
    r"|(?<![a-z])(?:icons?|label|flag)(?![a-z])",
    re.IGNORECASE,
)


@lru_cache(maxsize=16_384)
def _read_class(name: str) -> tuple[str, int]:
    words = _WORD.findall(name)
    words = words if name.islower() else [word.lower() for word in words]
    if len(words) > 1 and words[0] in _DESCRIPTIVE and words[1] != "title":
        return "", 0
    region, previous = 0, ""
    for word in words:
        if word in ("has", "with", "no"):
            break
        region |= _BY_WORD.get(word, 0) | _BY_WORD.get(f"{previous}-{word}", 0)
        previous = word
    dashed = "-".join(words)
    return dashed, region & ~ASIDE if region & ASIDE and _OWN_FOOTER.search(dashed) else region


def words_of(classes: str) -> str:
    """Class names in one style: `postTitle` and `post__title` become `post-title`."""
    return " ".join([_read_class(name)[0] for name in classes.split()])


@lru_cache(maxsize=8192)
def _region_of(classes: str) -> int:
    if classes.islower() and _TELLING.isdisjoint(classes.encode().translate(_LETTERS_ALONE).split()):
        return 0
    region = 0
    for name in classes.split():
        region |= _read_class(name)[1]
    return region


def classes_of(node: LexborNode) -> str:
    attributes = node.attributes
    return f"{attributes.get('class') or ''} {attributes.get('id') or ''}"[:MAX_CLASS_CHARS]


def own_region(node: LexborNode) -> int:
    """What the element itself says, whatever its ancestors do."""
    tag = node.tag or ""
    region = _BY_TAG.get(tag, 0)
    attributes = node.attributes
    if not attributes or tag in ("body", "html"):
        return region
    if classes := attributes.get("class"):
        if region & ASIDE and tag != "nav" and _OF_THE_POST.search(classes[:MAX_CLASS_CHARS]):
            region = 0
        region |= _region_of(classes[:MAX_CLASS_CHARS])
    # Generators make the ids of sections and headings from their words.
    if (name := attributes.get("id")) and len(name) < 30 and tag not in ("h1", "h2", "h3", "article"):
        region |= _region_of(name) if name != "__next" else 0  # The root of a Next.js page.
    if "hidden" in attributes or ("style" in attributes and _NO_DISPLAY.search(attributes["style"] or "")):
        region |= HIDDEN
    if classes and classes.startswith("widget Blog"):  # Blogger's posts.
        return ARTICLE
    if "role" in attributes:
        region |= _BY_ROLE.get(attributes["role"], 0)
    if attributes.get("itemprop") == "comment":
        region |= COMMENT
    return region


def _is_own_furniture(node: LexborNode) -> bool:
    """Whether a box such as `author-bio footer` or `article-sidebar` is about this post, after all."""
    words = words_of(classes_of(node))
    return _OWN_BOX.search(words) is not None and not _OF_OTHERS.search(words)


def ancestry(node: LexborNode | None) -> Iterator[LexborNode]:
    """The element, then its nearest ancestors."""
    for _ in range(MAX_ANCESTORS):
        if node is None or not node.is_element_node:
            return
        yield node
        node = node.parent


class Regions:
    """The regions of one page's elements. Each element is judged once."""

    def __init__(self) -> None:
        self._own: dict[int, int] = {}

    def own(self, node: LexborNode) -> int:
        region = self._own.get(node.mem_id)
        if region is None:
            region = self._own[node.mem_id] = own_region(node)
        return region

    def of(self, node: LexborNode, noisy_levels: int = MAX_ANCESTORS) -> int:
        """Of the element and its ancestors. Wrappers beyond <main> say nothing about it."""
        region = 0
        for level, each in enumerate(ancestry(node)):
            region |= self.own(each) if level < noisy_levels else self.own(each) & ~NOISE
            if each.tag == "main":
                break
        return region

    def apart(self, node: LexborNode, path: dict[int, int]) -> tuple[int, int]:
        """The regions that hold `node` but not the headline, and how far above the headline the two meet.

        `path` gives the height of each of the headline's ancestors. What they have in common is no evidence.
        """
        region = 0
        for each in ancestry(node):
            height = path.get(each.mem_id)
            if height is not None:
                return region, height
            own = self.own(each)
            if each.tag == "footer" and each.parent is not None and each.parent.tag != "body":
                own = own & ~ASIDE if path.get(each.parent.mem_id, 9) < 4 else own
            if own & NOISE and each.tag != "figcaption" and _is_own_furniture(each):
                own &= ~NOISE
            region |= own
        return region, MAX_ANCESTORS


class Line(NamedTuple):
    """A block's text. A tab stands where an inline element starts or ends."""

    text: str
    linked: int  # How many of its characters are in links.
    tag: str  # Of the block.
    links: list[LexborNode]
    signed: list[LexborNode]  # The elements with a SIGNED class that start here.
    first: LexborNode | None  # The element that holds its first words.

    @property
    def is_teaser(self) -> bool:
        """Whether it is the linked headline of another post."""
        if self.tag not in ("h1", "h2", "h3", "h4") or self.linked * 2 <= len(self.text):
            return False
        href = self.links[0].attrs.get("href") or "#"
        return not href.startswith("#") and not _PROFILE.search(href)


def lines_after(start: LexborNode, regions: Regions, steps: int, *, inside: bool = False) -> Iterator[Line]:
    """The visible text that follows an element, without sidebars, comments and captions.

    With `inside`, the text within it instead. At most `steps` nodes are visited.
    """
    parts: list[str] = []
    linked, block = 0, ""
    links: list[LexborNode] = []
    signed: list[LexborNode] = []
    first: LexborNode | None = None
    link: LexborNode | None = None
    node, entering = start, inside
    for _ in range(steps):
        following = node.first_child if entering else None
        ended = False
        while following is None:
            if link is not None and node.mem_id == link.mem_id:
                link = None
            if inside and node.mem_id == start.mem_id:
                break
            following = node.next
            if following is None:
                parent = node.parent
                if parent is None:
                    break
                node = parent
                ended = ended or node.tag not in _INLINE
        if following is None:
            break
        node = following
        tag = node.tag or "-"
        if parts and (ended or (tag[0] != "-" and tag not in _INLINE and tag not in _UNSEEN)):
            yield Line("\t".join(parts), linked, block, links, signed, first)
            parts, linked, links, block, signed, first = [], 0, [], "", [], None
        entering = False
        if tag == "-text":
            if text := " ".join((node.text_content or "")[:2000].split()):
                first = first if parts else node.parent
                parts.append(text)
                if link is not None:
                    linked += len(text)
                    links.append(link)
        elif tag in ("pre", "code"):  # Highlighted code is all spans, and holds no byline.
            parts.append(" ".join(node.text()[:2000].split()) or " ")
            linked += len(parts[-1]) if link is not None else 0
            links += [link] if link is not None else []
        elif tag[0] != "-" and tag not in _UNSEEN:
            region = 0 if tag in _ALWAYS_READ else regions.own(node)
            entering = not region & NOISE or _is_wrapper(node)
            if region & SIGNED and entering:
                signed.append(node)
            if tag == "a":
                link = node if "href" in node.attrs else None
            elif tag not in _INLINE:
                block = tag
    if parts:
        yield Line("\t".join(parts), linked, block, links, signed, first)


def _is_wrapper(node: LexborNode) -> bool:
    """`content-sidebar-wrap` holds the post as well as the sidebar."""
    words = words_of(classes_of(node))
    return re.search("content|main|layout", words) is not None and (
        "comment" not in words and "related" not in words
    )


def before(node: LexborNode, levels: int = 1) -> Iterator[LexborNode]:
    """The elements that precede one, nearest first: its siblings, then those of `levels` ancestors."""
    for each in islice(ancestry(node), levels + 1):
        sibling = each.prev
        for _ in range(8):
            if sibling is None:
                break
            if sibling.is_element_node:
                yield sibling
            sibling = sibling.prev


def heading_text(node: LexborNode, between: str = " ") -> str:
    """A heading's text, without its permalink sign, badges and hidden parts. `between` parts its blocks."""
    parts: list[str] = []
    stack = list(islice(node.iter(include_text=True), 60))[::-1]
    for _ in range(200):
        if not stack:
            break
        child = stack.pop()
        tag = child.tag or "-"
        if tag == "-text":
            parts.append((child.text_content or "")[:2000])
        elif tag[0] != "-" and tag not in _UNSEEN and tag != "rt":
            attributes = child.attributes
            classes = (attributes.get("class") or "")[:MAX_CLASS_CHARS]
            if _NO_DISPLAY.search(attributes.get("style") or "") or "hidden" in attributes:
                continue
            if classes and _NOT_HEADLINE.search(classes) and _is_extra(child, node):
                continue
            # Two classed elements side by side are nearly always set on lines of their own.
            previous = child.prev
            if tag not in _INLINE or (classes and previous is not None and _is_block_like(previous)):
                parts.append(between)
            stack += list(islice(child.iter(include_text=True), 60))[::-1]
    return "".join(parts).strip().strip("¶")


def _is_extra(part: LexborNode, heading: LexborNode) -> bool:
    """A part with a telling class may still be the headline itself, in a link or as all there is."""
    text = part.text(strip=True)
    return text != heading.text(strip=True) and (part.tag != "a" or len(text) < 3)


def _is_block_like(node: LexborNode) -> bool:
    return node.is_element_node and "class" in node.attrs and len(node.text()) > 3


def link_of(node: LexborNode, text: str) -> str | None:
    """The href of the link that is, holds or fills a heading."""
    parent = node.parent
    for anchor in (node, parent, parent.parent if parent is not None else None):
        if anchor is not None and anchor.tag == "a":
            return anchor.attrs.get("href")
    for count, anchor in enumerate(node.traverse()):
        if anchor.tag == "a" and len(anchor.text(strip=True)) * 3 > len(text) * 2:
            return anchor.attrs.get("href")
        if count > 8:
            break
    return None
