"""The names by which a site calls itself. They are neither a post's title nor its author."""

import re
import unicodedata

from shardcrawl.crawler.extract.page.document import Document, types_of
from shardcrawl.crawler.extract.text import fold, unescape
from shardcrawl.pipelines.hosts import bare_host

# Between the parts of a <title>.
SEPARATOR = re.compile(r"\s+(?:[-–—―~·•»«›‹/>]+|::?)\s+|\s*[|｜丨]+\s*")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})


class SiteNames:
    """`text in names` asks whether a text is one of them."""

    def __init__(self, document: Document) -> None:
        names = [document.first(name) for name in ("og:site_name", "application-name", "sitename")]
        for thing in document.objects:
            owner = thing if "WebSite" in types_of(thing) else thing.get("publisher")
            if isinstance(owner, dict) and isinstance(owner.get("name"), str):
                names.append(unescape(owner["name"][:200]))
        self.are_declared = any(names)
        if not self.are_declared and SEPARATOR.search(document.title):
            # The link to the home page tells which end of <title> is the site's name.
            home = next((link for link in document.anchors[:8] if link.attrs.get("href") == "/"), None)
            names += [home.text()[:200]] if home is not None else []
        labels = bare_host(document.url).split(".")
        names += [
            "".join(labels[-3:]),
            "".join(labels[-2:]),
            *(each for each in labels[-3:-1] if len(each) > 3),
        ]
        self._folded = set(map(fold, names)) - {""}

    def __contains__(self, text: str) -> bool:
        folded = fold(text)
        if folded in self._folded or folded.isascii() or len(folded) > 40:
            return folded in self._folded
        # A host spells Küste as kueste or kuste.
        spellings = (unicodedata.normalize("NFKD", each) for each in (folded, folded.translate(_UMLAUTS)))
        return any(re.sub("[\u0300-\u036f]", "", each) in self._folded for each in spellings)
