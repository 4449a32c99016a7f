"""Lists of sites as files: OPML, TOML rules, CSV, or one URL a line."""

import csv
import io
import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from html.parser import HTMLParser
from typing import Any
from xml.sax.saxutils import quoteattr

from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.extract.rules.file import checked_site
from shardcrawl.crawler.sites.site import GROUP_LENGTH, Mode, NewSite, Site
from shardcrawl.pipelines.config import hide_passwords
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.transfer.formulas import escape, unescape

MAX_BYTES = 100 * 2**20

# Where a site stands in its file, and the call that checks it.
_Entries = Iterator[tuple[str, Callable[[], NewSite]]]

_COMMENT = re.compile(r"(?:^|\s)#.*")
_TOML_SITE = re.compile(r"^\s*\[\[?\s*site\s*\]", re.MULTILINE)
_OPML = re.compile(r"<(?:opml|outline)\b", re.IGNORECASE)
_SEPARATORS = ",\t;|，；"
_HEADER_WITHIN = 20
_COLUMN_NAMES = {
    "url": "url urls site website homepage home link address htmlurl siteurl domain 网址 链接 网站 地址",
    "name": "name title sitename 名称 名字 标题",
    "groups": "group groups folder category categories tags 分组 分类",
    "feed": "feed feedurl xmlurl rss 订阅",
    "archive": "archive",
    "paused": "paused",
}
_COLUMNS = {name: column for column, names in _COLUMN_NAMES.items() for name in names.split()}
_FLAGS = dict.fromkeys(("1", "true", "yes", "y", "是"), True) | dict.fromkeys(
    ("0", "false", "no", "n", "否"), False
)


@dataclass(slots=True)
class SiteList:
    sites: list[NewSite] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # One for each entry that was left out.


def read_list(data: bytes | str, name: str = "") -> SiteList:
    """The sites of a file, whose format is told by its content. `name` begins each problem.

    Raises `ConfigError` if the file as a whole cannot be read.
    """
    from shardcrawl.pipelines.decoding import decode  # It is slow to load, and every crawl imports this file.

    shown = name or "The list"
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{shown} is over {MAX_BYTES // 2**20} MB. Split it.")
    text = data if isinstance(data, str) else decode(data)
    text = re.sub(r"\r+\n?", "\n", text).replace("\ufeff", "").rstrip("\x1a")
    if "\0" in text or text.startswith("PK\x03\x04"):
        raise ConfigError(f"{shown} is not text. Save it as OPML, CSV, TOML or one URL a line.")
    found = SiteList()
    for place, checked in _entries(text, shown):
        try:
            found.sites.append(checked())
        except ConfigError as error:
            found.problems.append(f"{name}, {place}: {error}" if name else f"{place.capitalize()}: {error}")
    if not (found.sites or found.problems):
        raise ConfigError(f"{shown} holds no site. Give OPML, CSV, TOML or one URL a line.")
    return found


def _entries(text: str, name: str) -> _Entries:
    if text.lstrip().startswith("<"):
        if not _OPML.search(text):
            raise ConfigError(f"{name} is XML or HTML, but not OPML. Export OPML from your feed reader.")
        return _Outlines().read(text)
    if _TOML_SITE.search(text):
        return _toml_entries(text, name)
    lines = text.split("\n")
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        separator = max(_SEPARATORS, key=line.count)
        cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
        columns = [_COLUMNS.get(re.sub(r"[\s_-]", "", cell.lower()), "") for cell in cells]
        if "url" in columns or "feed" in columns:
            return _csv_entries(lines, index + 1, separator, columns)
        if "://" in line and not line.lstrip().startswith("#"):
            break
    return (
        (f"line {number}", partial(_from_line, line))
        for number, line in url_lines(text)
        if line.strip(_SEPARATORS)
    )


def url_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines of a file of URLs, with their numbers, less comments and empty lines."""
    for number, line in enumerate(text.splitlines(), 1):
        if line := _COMMENT.sub("", line.strip("\ufeff\x1a")).strip().strip('"'):
            yield number, line


def checked_url(text: str) -> str:
    """Refuse what would pass for a URL, but is a stray word or several cells."""
    text = text.strip().rstrip(_SEPARATORS)
    if len(text.split()) > 1 or re.search(r"^[^/?]*[,;]|[,;]https?://|/[,;]", text):
        raise ConfigError(
            f"{hide_passwords(text)[:80]!r} is more than a URL. Give one alone, "
            "or begin a CSV file with a header: url,name,groups"
        )
    if not re.search(r"[.:。]|^localhost", text):
        raise ConfigError(f"{text[:80]!r} is not a URL. Write it like https://example.org/blog/.")
    return text


def _from_line(line: str) -> NewSite:
    return NewSite.at(checked_url(line))


def _csv_entries(lines: list[str], first: int, separator: str, columns: list[str]) -> _Entries:
    def checked(line: str) -> NewSite:
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise ConfigError(f"It is not CSV: {error}.") from None
        if "".join(cells[len(columns) :]).strip():
            raise ConfigError(f"It has more cells than the header. Quote those that hold {separator!r}.")
        row: dict[str, str] = {}
        for column, cell in zip(columns, cells, strict=False):
            row[column] = row.get(column) or unescape(cell).strip()
        url = row.get("url") or row.get("feed")
        if not url:
            raise ConfigError("It has no URL. Fill in its `url` cell.")
        groups = [group for group in re.split("[;；]", row.get("groups", "")) if group.strip()]
        archive, paused = (_flag(row.get(name, ""), name) for name in ("archive", "paused"))
        feed = row.get("feed", "")
        return NewSite.at(checked_url(url), row.get("name", ""), groups, feed, archive, paused=bool(paused))

    # Each line is read alone, so that a stray quotation mark cannot swallow the sites after it.
    for number, line in enumerate(lines[first:], first + 1):
        if line.strip(f'{separator} "') and not line.lstrip().startswith("#") and line != lines[first - 1]:
            yield f"line {number}", partial(checked, line)


def _flag(cell: str, column: str) -> bool | None:
    if cell and cell.lower() not in _FLAGS:
        raise ConfigError(f"`{column}` is {cell[:80]!r}. Write yes or no.")
    return _FLAGS.get(cell.lower())


def _toml_entries(text: str, name: str) -> _Entries:
    try:
        tables = tomllib.loads(text)["site"]
    except (ValueError, RecursionError, KeyError) as error:
        raise ConfigError(f"{name} is not valid TOML: {error}. Correct it.") from None
    for number, table in enumerate(tables if isinstance(tables, list) else [tables], 1):
        yield f"site {number}", partial(_from_table, table)


def _from_table(table: dict[str, Any]) -> NewSite:
    """A site rule, with the list's own fields beside the rule's."""
    own = {}
    for name, kind in (("name", str), ("groups", list), ("feed", str), ("archive", bool), ("paused", bool)):
        if name in table:
            own[name] = table.pop(name)
            if not isinstance(own[name], kind):
                wanted = {str: "text in quotes", list: 'a list, as in ["news"]', bool: "true or false"}[kind]
                raise ConfigError(f"`{name}` must be {wanted}.")
    rule = SiteRule(**checked_site(table, ""))
    own["groups"] = map(str, own.get("groups", ()))
    return NewSite.at(rule.start[0], rule=None if rule == SiteRule(rule.start[:1]) else rule, **own)


class _Outlines(HTMLParser):
    """Feed readers write bare ampersands and attribute names in any case. An XML parser refuses those."""

    def __init__(self) -> None:
        super().__init__()
        self._open: list[str] = []  # The outlines around this place: a folder's name, or "" for a feed.
        self._entries: list[tuple[str, Callable[[], NewSite]]] = []

    def read(self, text: str) -> _Entries:
        # HTML would read the `&copy=1` of a URL as a character.
        self.feed(re.sub(r"&(?!#?\w+;)", "&amp;", text))
        if self._open:
            self._entries.append((f"line {self.getpos()[0]}", _cut_short))
        return iter(self._entries)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "opml":
            self._open.append("")
        if tag != "outline":
            return
        values = {name: value.strip() for name, value in attrs if value}
        name = values.get("title") or values.get("text", "")
        feed, page = values.get("xmlurl", ""), values.get("htmlurl") or values.get("url", "")
        is_site = bool(feed or page or values.get("type") == "rss")
        if is_site:
            groups = [folder[:GROUP_LENGTH] for folder in self._open if folder]
            self._entries.append(
                (f"line {self.getpos()[0]}", partial(_from_outline, page, feed, name, groups))
            )
        self._open.append("" if is_site else name)

    def handle_endtag(self, tag: str) -> None:
        if tag == "opml":
            self._open.clear()
        elif tag == "outline" and self._open:
            self._open.pop()


def _cut_short() -> NewSite:
    raise ConfigError("The file ends before its closing tag, so sites may be missing. Export it again.")


def _from_outline(page: str, feed: str, name: str, groups: list[str]) -> NewSite:
    if not (page or feed):
        raise ConfigError(f"{name[:80]!r} has no xmlUrl or htmlUrl. Add it by its URL.")
    feed = re.sub(r"^feed:(?=https?:)", "", feed).replace("feed://", "http://", 1)
    # Readers copy `htmlUrl` from the feed unchecked, so it may be a bare path or a name.
    has_page = not feed or page.lower().startswith(("http://", "https://"))
    name = "" if name in (page, feed) else name
    return NewSite.at(page if has_page else feed, name, groups, feed if has_page and feed != page else "")


def write_list(sites: Iterable[Site], form: str) -> str:
    """The list as one of `FORMATS`. Only TOML holds rules. Sites that were only crawled are left out."""
    if form not in FORMATS:
        raise ConfigError(f"{form!r} is not a format for sites. Use {', '.join(FORMATS)}.")
    return FORMATS[form](site for site in sites if site.mode is not Mode.CRAWLED)


def _as_opml(sites: Iterable[Site]) -> str:
    folders: dict[str, list[str]] = {}
    for site in sites:
        name, url = quoteattr(site.name or site.url), quoteattr(site.url)
        # A feed reader needs a feed's URL. Given a page in its place, most look for the feed there.
        feed = quoteattr(site.feed or site.found_feed or site.url)
        for group in site.groups or [""]:
            outline = f'<outline type="rss" text={name} title={name} xmlUrl={feed} htmlUrl={url}/>'
            folders.setdefault(group, []).append(outline)
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<opml version="2.0">']
    lines += ["  <head><title>shardcrawl sites</title></head>", "  <body>"]
    lines += [f"    {outline}" for outline in folders.pop("", [])]
    for group, outlines in sorted(folders.items()):
        lines.append(f"    <outline text={quoteattr(group)} title={quoteattr(group)}>")
        lines += [f"      {outline}" for outline in outlines]
        lines.append("    </outline>")
    return "\n".join([*lines, "  </body>", "</opml>", ""])


def _as_toml(sites: Iterable[Site]) -> str:
    import tomlkit

    tables = []
    for site in sites:
        rule = json.loads(site.rule.to_json())
        del rule["version"]
        paused = site.mode is Mode.PAUSED
        own = {"name": site.name, "groups": list(site.groups), "feed": site.feed, "paused": paused}
        table = {"start": rule["start"]} | {name: value for name, value in own.items() if value} | rule
        if not site.archive:
            table["archive"] = False
        tables.append(tomlkit.dumps({"site": [table]}))
    return "\n".join(tables)


def _as_csv(sites: Iterable[Site]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMN_NAMES)
    for site in sites:
        cells = (site.url, site.name, ";".join(site.groups), site.feed)
        flags = (site.archive, site.mode is Mode.PAUSED)
        writer.writerow([*map(escape, cells), *("yes" if flag else "no" for flag in flags)])
    return text.getvalue()


def _as_lines(sites: Iterable[Site]) -> str:
    return "".join(f"{site.url}\n" for site in sites)


FORMATS = {"opml": _as_opml, "toml": _as_toml, "csv": _as_csv, "txt": _as_lines}
