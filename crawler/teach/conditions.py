"""The conditions that might tell all pages like one from the posts of its site."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.rules.ruled import URL_PREFIX
from shardcrawl.crawler.extract.urls import path_and_query

_SECTION = (
    r"tags?|categor(?:y|ies)|authors?|users?|members?|people|team|staff|profiles?|products?|shop|collections?"
    r"|search|list|page"
)
_SECTION_CLASS = re.compile(
    r"(?:[a-z]+[-_])?(?:page|archive|category|tag|author|search|list(?:ing)?|product|profile)"
)
_POST_FOLDER = re.compile(r"posts?|articles?|p|entry|story|blogs?|archives|news|\d*")


class Condition(NamedTuple):
    text: str
    # It rests on a word such as "tag", so other pages that meet it are taken for no posts either.
    is_evident: bool


def conditions(document: Document) -> Iterator[Condition]:
    """The widest first. The last is met by this page alone."""
    path, query = path_and_query(document.url)
    folder, _, name = path.strip("/").rpartition("/")
    in_folder = f"{URL_PREFIX}^/{_escaped(folder)}/[^/]+/?$"
    if re.fullmatch(_SECTION, folder.rpartition("/")[2]) and not name.partition(".")[0].isdigit():
        yield Condition(in_folder, is_evident=True)
    for each in sorted(filter(_SECTION_CLASS.fullmatch, document.body_classes), key=len):
        yield Condition(f"css:body.{each}", is_evident=False)
    if not _POST_FOLDER.fullmatch(folder.rpartition("/")[2]):
        yield Condition(in_folder, is_evident=False)
    address = f"{path}?{query}" if query else path
    yield Condition(f"{URL_PREFIX}^{_escaped(address)}$", is_evident=True)


def _escaped(text: str) -> str:
    return re.escape(text).replace(r"\-", "-")
