"""Bytes in; titles, authors and links out. Pure functions: no network, and no Scrapy."""

from shardcrawl.crawler.extract.article import Extraction, extract
from shardcrawl.crawler.extract.model import (
    Candidate,
    Headers,
    Item,
    Limits,
    NextRequest,
    Page,
    PageKind,
    Published,
)
from shardcrawl.crawler.extract.reader import read

__all__ = [
    "Candidate",
    "Extraction",
    "Headers",
    "Item",
    "Limits",
    "NextRequest",
    "Page",
    "PageKind",
    "Published",
    "extract",
    "read",
]
