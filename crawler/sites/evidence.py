"""What a site's answers say of its health. Pure."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

from shardcrawl.crawler.sites.health import Cause, State
from shardcrawl.crawler.sites.rhythm import DAY_S

_ENOUGH_TROUBLE = 6  # Six failed pages in a row, three that a feed listed or that got a 429, or one wall.
_WALLS = (Cause.CHALLENGE, Cause.CONSENT_WALL, Cause.LOGIN_WALL, Cause.THROTTLE_PAGE, Cause.NEEDS_BROWSER)
_ENOUGH_MISREAD = 3
_ENOUGH_ALIKE = 5
_BY_CHANCE = 0.01  # Posts with no author are a sign only when so many in a row would be rarer than this.
_USUALLY_SIGNED = 0.75
_OLD_S = 7 * DAY_S


class Trouble(NamedTuple):
    cause: Cause
    detail: str = ""
    lasting: bool = False  # It is this URL's own, as a 404 is. The site's other URLs may work.


class Sample(NamedTuple):
    """One page of a site, as health sees it."""

    url: str
    trouble: Trouble | None = None
    posts: int = 0
    title: str = ""  # This and the next two are of the page's own post.
    has_author: bool = False
    published_at: float | None = None
    is_start: bool = False
    is_entry: bool = False  # A feed listed it as a post.
    is_archive: bool = False
    is_revisit: bool = False
    found_by: str = ""  # The URL of the source whose poll showed it.
    delay_s: float | None = None  # From publication to storage, for a fresh post.


@dataclass(slots=True)
class Evidence:
    """Causes are kept by name."""

    front: str = ""  # What went wrong with the last poll, or with the start URL.
    front_detail: str = ""
    answered: bool = False
    pages: str = ""  # What went wrong with the latest pages.
    pages_detail: str = ""
    pages_trouble: int = 0
    posts: int = 0
    posted_at: float | None = None
    is_barren: bool = False  # All that there was to fetch has been fetched, and none of it was a post.
    is_silent: bool = False
    is_busy: bool = False  # A page was read since the last poll.
    signed: int = 0  # Posts with an author, and posts with none before the present streak.
    unsigned: int = 0
    unsigned_streak: int = 0
    unread_streak: int = 0
    title: int = 0  # A digest of the last title.
    title_streak: int = 0
    example: str = ""  # The URL of the latest post.

    def at_front(self, trouble: Trouble | None) -> None:
        """Take in how a poll or a start URL ended."""
        self.front, self.front_detail = (trouble.cause.name, trouble.detail) if trouble else ("", "")
        self.answered = True
        if not trouble and not self.is_busy and self.pages and Cause[self.pages].state is not State.BLOCKED:
            # With no page to try, a site that answers its polls again must still be able to recover.
            self.pages_trouble //= 2

    def take(self, sample: Sample) -> None:
        if sample.is_start:
            self.at_front(sample.trouble)
        self.is_busy = True
        if sample.trouble:
            self._take_trouble(sample, sample.trouble)
            return
        self.pages_trouble = 0
        if not sample.is_revisit:
            self.posts += sample.posts
        if sample.title:
            self._take_post(sample)
        elif sample.is_entry and not (sample.posts or sample.is_archive):
            self.unread_streak += 1
            self.example = sample.url

    def forget_misreading(self) -> None:
        self.unsigned_streak = self.unread_streak = self.title_streak = 0
        self.is_barren = False

    def saw_post_at(self, moment: float) -> None:
        self.posted_at = max(self.posted_at or moment, moment)

    def _take_trouble(self, sample: Sample, trouble: Trouble) -> None:
        # Broken links, and corners that robots.txt keeps to itself, are found on any healthy site.
        if trouble.lasting and trouble.cause is not Cause.REFUSED and not sample.is_entry:
            return
        weight = 2 if sample.is_entry or trouble.cause is Cause.TOO_MANY_REQUESTS else 1
        if trouble.cause in _WALLS and (sample.is_entry or trouble.cause is not Cause.LOGIN_WALL):
            weight = _ENOUGH_TROUBLE
        self.pages, self.pages_detail = trouble.cause.name, trouble.detail
        self.pages_trouble = min(self.pages_trouble + weight, 2 * _ENOUGH_TROUBLE)

    def _take_post(self, sample: Sample) -> None:
        published_at = sample.published_at
        is_old = bool(published_at and self.posted_at and published_at < self.posted_at - _OLD_S)
        if published_at:
            self.saw_post_at(published_at)
        if sample.url == self.example:
            return  # One post that is fetched again and again is one piece of evidence.
        title = zlib.crc32(sample.title.encode(errors="replace"))
        self.title_streak = self.title_streak + 1 if title == self.title else 1
        self.title, self.example, self.unread_streak = title, sample.url, 0
        if sample.is_archive or is_old:  # It shows what is usual, and nothing of the site's present looks.
            self.signed += sample.has_author
            self.unsigned += not sample.has_author
        elif sample.has_author:
            self.signed += 1
            self.unsigned += self.unsigned_streak
            self.unsigned_streak = 0
        else:
            self.unsigned_streak += 1

    @property
    def _authors_are_gone(self) -> bool:
        chance_of_none = (self.unsigned + 1) / (self.signed + self.unsigned + 2)
        return (
            self.unsigned_streak >= _ENOUGH_MISREAD
            and chance_of_none <= 1 - _USUALLY_SIGNED
            and chance_of_none**self.unsigned_streak < _BY_CHANCE
        )

    def verdict(self, moved_to: str) -> tuple[Cause, str]:
        """The cause of the site's state, and its detail."""
        signs = [
            (self.front, self.front, self.front_detail),
            (self.pages_trouble >= _ENOUGH_TROUBLE, self.pages, self.pages_detail),
            (moved_to, Cause.REDIRECTS.name, moved_to),
            (self.unread_streak >= _ENOUGH_MISREAD, Cause.POSTS_UNREAD.name, self.example),
            (self.title_streak >= _ENOUGH_ALIKE, Cause.SAME_TITLE.name, self.example),
            (self._authors_are_gone, Cause.AUTHORS_GONE.name, self.example),
            (self.is_barren and not self.posts, Cause.NOTHING_FOUND.name, ""),
            (self.is_silent, Cause.SILENT.name, ""),
            (self.answered or self.is_busy, Cause.ANSWERS.name, ""),
        ]
        for holds, cause, detail in signs:
            if holds:
                return Cause[cause], detail
        return Cause.NOT_POLLED, ""
