"""What an element's tag, classes and id say that it is for."""

import re
from functools import lru_cache

from selectolax.lexbor import LexborNode

MAX_CLASS_CHARS = 200

_WORDS = {
    "sidebar": "aside sidebar side widget complementary rail",
    "menu": "nav navbar navigation menu breadcrumb breadcrumbs crumb crumbs toc dropdown",
    "footer": "footer foot contentinfo",
    "other posts": """related relate recommend recommended recommendations popular trending teaser teasers
        promo hot rank recent latest more prev previous next similar tuijian xiangguan""",
    "card": "card cards item tile",
    "pop-up": "dialog modal popup cookie consent newsletter tooltip",
    "comment": """comment comments reply replies respond disqus kommentar kommentare pinglun cmt answer
        answers""",
    "caption": "figure figcaption caption photographer copyright credit credits",
    "quote": "blockquote quote testimonial testimonials",
    "hidden": "hidden sr offscreen visuallyhidden",
    "logo": "logo brand branding sitetitle sitename blogtitle blogname masthead",
    "site": "site",
    "header": "header head banner topbar hero",
    "article": "article hentry entry post story detail single thread topic question news art arti",
    "content": "main content body text",
    "title": "title tit titel titre titulo heading subject bt biaoti ts",
    "headline": "headline",
    "subtitle": "subtitle subhead subheading sub kicker overline dachzeile topline standfirst eyebrow",
    "author": """author authors authi byline autor autoren autorin autore auteur writer zuozhe yazar firma
        contributor contributors reporter journalist postedby createdby submitted by""",
    "account": "user username nickname nick poster member creator profile owner starter postleft uname",
    "name": "name fn names",
    "details": "meta info metadata details source dateline",
    "about a person": "bio description desc job role position occupation affiliation location rank",
    "picture": "avatar image img photo pic initial initials",
    "label": "label prefix badge icon flag",
    "other credit": "editor reviewer reviewed checker zebian bianji",
    "subject": "tag tags category categories cat topics",
    "sharing": "share social follow",
    "date": "date time datetime timestamp datum dateline posted",
    "published": "published publish pubdate pubtime publication created posted",
    "modified": "updated update modified edited edit lastmod last lastpost",
}
_ROLES: dict[str, set[str]] = {}
for _role, _words in _WORDS.items():
    for _word in _words.split():
        _ROLES.setdefault(_word, set()).add(_role)
# These words are also written together with others, as in `postauthor`.
_STEMS = re.compile("author(?!i)|byline|comment(?!ary)|title|related|username|sidebar|publish|modified")
_LETTERS_ALONE = bytes(code if chr(code).isalpha() and code < 128 else ord(" ") for code in range(256))

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# These classes tell of a post's subject or of a layout, not of the element: tag-comments, has-sidebar.
_DESCRIPTIVE = re.compile(
    r" (?:(?:tag|category|format|has|with|no|is|overflow|elementor(?=-widget))-|\w++:)\S+"
)
_NO_DISPLAY = re.compile(r"display\s?:\s?none")


def roles_of(node: LexborNode) -> frozenset[str]:
    tag, attributes = node.tag or "", node.attributes
    if not attributes or tag in ("body", "html"):
        return _roles_in("" if tag == "body" else tag)
    get = attributes.get
    names = f"{tag} {get('class') or ''}"[:MAX_CLASS_CHARS]
    if len(attributes) > 1 or "class" not in attributes:
        for attribute in ("itemprop", "rel", "role", "data-testid", "id"):
            value = get(attribute)
            # Generators make the id of a section from the words of its heading.
            if value and len(value) < 30 and not (attribute == "id" and tag in ("h2", "h3", "section")):
                names += f" {value}"
        if "hidden" in attributes or _NO_DISPLAY.search(get("style") or ""):
            names += " hidden"
    return _roles_in(names)


@lru_cache(maxsize=16_384)
def _roles_in(names: str) -> frozenset[str]:
    if "-" in names or ":" in names:
        names = _DESCRIPTIVE.sub(" ", f" {names}").replace("screen-reader", "sr")
    words = names.encode(errors="replace").translate(_LETTERS_ALONE).decode().split()
    roles = frozenset().union(*map(_roles_of_word, words))
    if "title" in roles and "article" in roles:
        roles |= {"headline"}
    if "site" in roles and ("title" in roles or "name" in roles):
        roles |= {"logo"}
    return roles


@lru_cache(maxsize=16_384)
def _roles_of_word(word: str) -> frozenset[str]:
    """`postTitle` is two words."""
    parts = [part.lower() for part in _WORD.findall(word)]
    known = [each for part in parts for each in ([part] if part in _ROLES else _STEMS.findall(part))]
    return frozenset().union(*(_ROLES[each] for each in known))
