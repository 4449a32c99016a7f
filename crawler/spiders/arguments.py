"""The `-a` arguments of the `site` spider, checked and made into site rules."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from shardcrawl.crawler.extract.rules import SiteRule, load_rules
from shardcrawl.crawler.extract.urls import start_url
from shardcrawl.crawler.sites.files import url_lines
from shardcrawl.pipelines.config import user_path
from shardcrawl.pipelines.errors import ConfigError

_KEEP = {"posts": False, "all": True}
_SEPARATORS = re.compile(r"\s+|[,;，；]\s*(?=https?://)")


def keeps_all(keep: str) -> bool:
    if keep.strip().lower() not in _KEEP:
        raise ConfigError(f"-a keep={keep} is not known. Use keep=posts or keep=all.")
    return _KEEP[keep.strip().lower()]


def refuse_unknown(arguments: Iterable[str], known: str) -> None:
    if unknown := [name for name in arguments if not name.startswith("_")]:  # scrapyd passes `_job`.
        raise ConfigError(f"-a {unknown[0]} is not known. Use {known}.")


def rules_from(start: str, start_file: str, sites: str, follow: str) -> list[SiteRule]:
    """The rules of the file, and last one for all bare start URLs. Each can be used on this node."""
    urls = _split(start)
    if start_file:
        urls += _read_start_file(user_path(start_file))
    if follow:
        try:
            re.compile(follow)
        except re.error as error:
            raise ConfigError(f"-a follow={follow} is no regular expression: {error}. Correct it.") from error
    rules = load_rules(sites) if sites else []
    rules = [replace(rule, follow=[follow]) if follow and not rule.follow else rule for rule in rules]
    if urls:
        rules.append(SiteRule.from_starts(map(start_url, urls), follow or None))
    for rule in rules:
        rule.access()
    return rules


def has_bare_urls(start: str, start_file: str) -> bool:
    return bool(start_file or _split(start))


def _split(start: str) -> list[str]:
    return [url.rstrip(",，") for url in _SEPARATORS.split(start) if url.strip(",，")]


def _read_start_file(path: Path) -> list[str]:
    from shardcrawl.pipelines.decoding import decode  # It is slow to load, and most crawls have no file.

    try:
        text = decode(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check -a start_file.") from error
    urls = []
    for number, line in url_lines(text):
        try:
            if len(line.split()) > 1:
                raise ConfigError("It holds a space. Put one URL on each line, and write a space as %20.")
            urls.append(start_url(line))
        except ConfigError as error:
            raise ConfigError(f"{path}, line {number}: {error}") from error
    if not urls:
        raise ConfigError(f"{path} holds no start URL. Put one on each line.")
    return urls
