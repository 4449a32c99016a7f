"""Where on a page a text stands, seen from the headline."""

import re
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from shardcrawl.crawler.extract.page.outline import (
    HEADINGS,
    MAX_ANCESTORS,
    Line,
    Outline,
    Piece,
    ancestry,
    href_of,
)
from shardcrawl.crawler.extract.page.roles import roles_of
from shardcrawl.crawler.extract.ranking import scale

LINES_BEFORE = 4
LINES_BEFORE_SUBJECT = 8  # A forum may repeat the subject in each message, below the facts about its poster.
LINES_AFTER = 16
FAR_LINES = 120  # How far below the headline a signature or a date is looked for.
OPENING_PROSE = 700  # The opening of a post ends after this much of its text.

PROFILE_URL = re.compile(
    r"/(?:authors?|auto?r(?:en|es?)?|auteurs?|u|users?|members?|people|profiles?|staff|team|by|space"
    r"|journalists?|contributors?|writers?)/[^/]|[?&-](?:uid|author)[=-]|/@[\w.-]+/?$"
    r"|/(?:user|member|profile)(?:\.php)?\?|viewprofile|action=profile|showuser=|/~\w+$|userprofile",
    re.IGNORECASE,
)
_NONE: frozenset[str] = frozenset()
_LINES_BELOW = scale("lines below the headline", 1, 2, 3, 5, 8, 14, 30, 80)
_LINES_ABOVE = scale("lines above the headline", 1, 2, 3, 5, 15)
_PROSE_BETWEEN = scale("text since the headline", 1, 250, 700, 2500)
_HEIGHT = scale("levels up to the headline's box", 2, 3, 4, 6, 9)


class Place(NamedTuple):
    own: frozenset[str]  # The element's roles.
    parent: frozenset[str]
    grandparent: frozenset[str]
    around: frozenset[str]  # Its roles and those of all its ancestors that do not hold the headline too.
    height: int  # How many levels above the headline the two meet.

    @property
    def near(self) -> frozenset[str]:
        return self.own | self.parent | self.grandparent

    @property
    def is_aside(self) -> bool:
        return not self.around.isdisjoint(("sidebar", "menu", "footer", "other posts", "pop-up", "comment"))


class Places:
    def __init__(self, outline: Outline, headline: LexborNode | None = None) -> None:
        self.outline = outline
        # What a text has in common with the headline, such as a wrapper named `sidebar-left`, is no evidence.
        self._known = {
            node.mem_id: Place(_NONE, _NONE, _NONE, _NONE, height)
            for height, node in enumerate(ancestry(headline))
        }
        first = outline.pieces_from(headline, 1) if headline is not None else []
        self.headline = outline.lines[first[0].line] if first else None
        self.prose_above = self.headline.prose_before + self.headline.prose if self.headline else 0

    def below(self, count: int) -> list[Line]:
        """The first lines below the headline, or of the page if it shows none."""
        start = self.headline.number + 1 if self.headline else 0
        return self.outline.span(start, start + count)

    def opening(self, is_forum: bool) -> list[Line]:
        """The lines around the headline, where a byline and a date usually stand."""
        limit = self.prose_above + OPENING_PROSE
        below = [line for line in self.below(LINES_AFTER) if line.prose_before < limit]
        if self.headline is None:
            return below
        before = LINES_BEFORE_SUBJECT if is_forum else LINES_BEFORE
        return self.outline.span(self.headline.number - before, self.headline.number) + below

    def of(self, node: LexborNode) -> Place:
        unknown: list[LexborNode] = []
        place = Place(_NONE, _NONE, _NONE, _NONE, MAX_ANCESTORS)
        above: LexborNode | None = node
        while above is not None and len(unknown) < MAX_ANCESTORS:
            if above.mem_id in self._known:
                place = self._known[above.mem_id]
                break
            unknown.append(above)
            above = None if above.tag in ("main", "body") else above.parent
        for each in reversed(unknown):
            own = roles_of(each)
            place = self._known[each.mem_id] = Place(
                own, place.own, place.parent, place.around | own, place.height
            )
        return place

    def describe(self, piece: Piece) -> list[str]:
        """The features of a piece's place."""
        place, line = self.of(piece.node), self.outline.lines[piece.line]
        features = role_features(place.own, place.near, place.around).copy()
        if line.tag in HEADINGS:
            features.append("in a heading")
        if self.headline is None:
            return [*features, "no headline is shown"]
        distance = line.number - self.headline.number
        features += _LINES_BELOW(distance) + _LINES_ABOVE(-distance) + _HEIGHT(place.height)
        features += _PROSE_BETWEEN(line.prose_before - self.prose_above)
        lines_above = self.outline.span(line.number - 3, line.number + 1)
        if any(is_teaser(each) for each in lines_above if each.number > self.headline.number):
            features.append("below another post's headline")
        return features


@lru_cache(maxsize=4096)
def role_features(own: frozenset[str], near: frozenset[str], around: frozenset[str]) -> list[str]:
    levels = (("is", own), ("just inside", near), ("inside", around))
    return [f"{level}: {role}" for level, roles in levels for role in sorted(roles)]


def is_teaser(line: Line) -> bool:
    """Whether a line is the linked headline of another post."""
    return line.tag in HEADINGS and leads_away(line)


def leads_away(line: Line) -> bool:
    """Whether a line is a link to another page, and no profile's."""
    href = href_of(line.pieces[-1]) if line.is_link else ""
    return bool(href) and not href.startswith("#") and not PROFILE_URL.search(href)
