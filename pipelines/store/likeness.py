"""Whether two readings can be of one post, going by their titles and published times."""

import re
from datetime import UTC, date, datetime, timedelta
from difflib import SequenceMatcher

from shardcrawl.pipelines.published import Published, published_moment

REPEAT_GAP = timedelta(hours=20)  # A daily column is further apart than this, even if it is a little early.

_NUMBER = re.compile(r"\d+")
_COMPARED_LENGTH = 200  # Comparing takes time by the square of the length.
_DAY = timedelta(days=1)


def is_alike(one: str, other: str) -> bool:
    """True if one title could be an edit of the other."""
    return _likeness(one, other) >= 0.6


def is_nearly_same(one: str, other: str) -> bool:
    """True if the titles differ by no more than a typo."""
    return _likeness(one, other) >= 0.9


def _likeness(one: str, other: str) -> float:
    # "Issue 41" and "Issue 42" look alike, and are two posts.
    if _NUMBER.findall(one) != _NUMBER.findall(other):
        return 0
    one, other = (title[:_COMPARED_LENGTH].casefold() for title in (one, other))
    return SequenceMatcher(None, one, other, autojunk=False).ratio()


def gap(one: Published, other: Published) -> timedelta:
    """How far apart two published times are. Beside a moment, a day stands for its nearest hour."""
    if isinstance(one, datetime) == isinstance(other, datetime):
        return abs(published_moment(one) - published_moment(other))
    day, timed = (other, one) if isinstance(one, datetime) else (one, other)
    moment = published_moment(timed)
    midnight = published_moment(day, moment.tzinfo or UTC)
    return max(midnight - moment, moment - (midnight + _DAY), timedelta())


def is_another_day(stored: Published, read: Published) -> bool:
    """Days are those of the page that was just read, for the store keeps no offset."""
    zone = published_moment(read).tzinfo or UTC

    def day_of(published: Published) -> date:
        return (
            published_moment(published).astimezone(zone).date()
            if isinstance(published, datetime)
            else published
        )

    if isinstance(stored, datetime) and not isinstance(read, datetime):
        return gap(stored, read) > _DAY / 2  # The page's zone is unknown.
    return day_of(stored) != day_of(read)
