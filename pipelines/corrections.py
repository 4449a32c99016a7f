"""Choosing the posts to hide or erase, and erasing them from the store and from all that is made of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from shardcrawl.pipelines.clean import clean_author, split_authors
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.hosts import bare_host
from shardcrawl.pipelines.store import ERASED, Row, Store, erasing
from shardcrawl.pipelines.store.database import chunks

SAMPLE = 20
_POSTS_A_QUERY = 1000


@dataclass(frozen=True)
class Choice:
    """The posts with any of `ids` or `urls`, and with a row on `host` and by `author`. Give at least one."""

    ids: Sequence[int] = ()
    urls: Sequence[str] = ()
    host: str | None = None
    author: str | None = None

    def __post_init__(self) -> None:
        # An unset shell variable must not choose every post that has no author, or no URL.
        texts = [*self.urls, *(text for text in (self.host, self.author) if text is not None)]
        if not all(map(clean_author, texts)) or (self.host is not None and not self.bare_host):
            raise ConfigError("A URL, host or author is empty, so nothing was changed. Fill it in.")
        if not self.ids and not texts:
            raise ConfigError("No posts were named, so nothing was changed. Give an id, URL, host or author.")
        if len(split_authors(self.name)) > 1:
            raise ConfigError(f"{self.name!r} names several authors. Give one at a time.")

    @property
    def name(self) -> str:
        return clean_author(self.author)

    @property
    def bare_host(self) -> str:
        return bare_host((self.host or "").strip())

    @property
    def is_whole_author(self) -> bool:
        return self.author is not None and not self.ids and not self.urls

    def passes(self, row: Row) -> bool:
        if self.host is not None and row.host.removeprefix("www.") != self.bare_host:
            return False
        return self.author is None or self.name in split_authors(row.author)


class Found(NamedTuple):
    post_ids: list[int]
    sample: list[Row]  # The current or hidden rows of the first few.


def find(store: Store, choice: Choice, show: Literal["versions", "current", "hidden"] = "versions") -> Found:
    """The posts of which any version fits the choice: all of them, or the shown or the hidden ones."""
    found = Found([], [])
    for some in chunks(sorted(_post_ids(store, choice)), _POSTS_A_QUERY):
        for post_id, row in sorted(store.current(some).items()):
            if show in ("versions", row.state):
                found.post_ids.append(post_id)
                if len(found.sample) < SAMPLE:
                    found.sample.append(row)
    return found


def _post_ids(store: Store, choice: Choice) -> set[int]:
    if not choice.ids and not choice.urls:
        return {row.post_id for row in store.scan(show="versions", host=choice.host, author=choice.author)}
    rows = [*store.get(choice.ids), *(row for url in choice.urls for row in store.posts_at(url))]
    return {row.post_id for row in rows if any(map(choice.passes, store.versions(row.post_id)))}


def erase(store: Store, config: Config, choice: Choice) -> int:
    """Erase the chosen posts for good, and finish any erase that was cut short. Returns the rows erased.

    With an author, a post that has other authors too only loses the name. Unless single posts were named, the
    author is also kept out of all that is stored later.
    """
    # Imported here, because every command loads this module, and these are slow to load.
    from shardcrawl.pipelines import trends
    from shardcrawl.pipelines.search.folder import wipe_index

    post_ids = _post_ids(store, choice)
    if post_ids and choice.is_whole_author:
        erasing.keep_name_out(store, choice.name, choice.bare_host)
        post_ids |= _post_ids(store, choice)  # A crawl may have stored more during the first search.
    erasing.withdraw(store, sorted(post_ids), choice.name or None)
    # A shard that was restored from an older backup than the primary has its text back.
    restored = [row.id for row in store.get(choice.ids) if row.state == ERASED and row.title]
    ids = erasing.withdrawn(store) + restored
    if ids:
        trends.forget(store, config, ids)  # It needs their text to know what they were counted under.
        erasing.wipe(store, ids)
        wipe_index(config, store.location)
        erasing.finish(store, ids)
    return len(ids)
