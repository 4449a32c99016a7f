from typing import NamedTuple

from shardcrawl.crawler.extract.page.outline import Piece


class Mention(NamedTuple):
    """The names that one place on a page gives."""

    names: list[str]
    source: str
    features: list[str]
    piece: Piece | None = None  # Where the first name stands. None for metadata.
