"""Teach by example: from one corrected page to a site's rule. `extract` and the web app both use it."""

from shardcrawl.crawler.teach.examples import FIELDS, MAX_TEXT_CHARS, Example, Examples, Lesson, Preview
from shardcrawl.crawler.teach.site import gather, plain_rule, save

__all__ = [
    "FIELDS",
    "MAX_TEXT_CHARS",
    "Example",
    "Examples",
    "Lesson",
    "Preview",
    "gather",
    "plain_rule",
    "save",
]
