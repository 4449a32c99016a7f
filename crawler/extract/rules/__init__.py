"""Site rules: what to crawl, how to ask for it, and where a site keeps its items."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from shardcrawl.crawler.extract.model import NextRequest
from shardcrawl.crawler.extract.rules.file import (
    ENV_REFERENCE,
    SELECTOR_PREFIXES,
    checked_proxy,
    checked_site,
    read_sites,
)
from shardcrawl.crawler.extract.urls import host_and_port
from shardcrawl.pipelines.config import user_path
from shardcrawl.pipelines.errors import ConfigError, FormatError
from shardcrawl.pipelines.hosts import site_of
from shardcrawl.pipelines.moments import parse_zone

RULE_VERSION = 1


class Access(NamedTuple):
    """What a site's requests carry, with each `${NAME}` filled in. Never log or store it."""

    headers: dict[str, str]
    cookies: dict[str, str]
    proxy: str | None


@dataclass(frozen=True)
class SiteRule:
    """One `[[site]]`. Make it with `load_rules`, `from_starts` or `from_json`, which check it."""

    start: list[str]  # Canonical URLs.
    hosts: list[str] = field(default_factory=list)
    follow: list[str] = field(default_factory=list)
    deny: list[str] = field(default_factory=list)
    delay: float | None = None  # Seconds.
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    cookies: dict[str, str] = field(default_factory=dict, repr=False)
    proxy: str | None = field(default=None, repr=False)
    method: str = "GET"  # Of the start URLs and their next pages. Links are fetched by GET.
    body: str = field(default="", repr=False)
    dead_if: list[str] = field(default_factory=list)
    blocked_if: list[str] = field(default_factory=list)
    item: str | None = None
    title: str | None = None
    author: str | None = None
    url: str | None = None
    next: str | dict[str, Any] | None = None
    published: str | None = None
    timezone: str | None = None  # Of the times that the site writes without an offset.
    listing_if: list[str] = field(default_factory=list)
    render: str | None = None  # In place of the RENDER setting.
    byline: str | None = None  # Like `author`, but its text is split into names as the extractor does.

    @classmethod
    def from_starts(cls, starts: Iterable[str], follow: str | None = None) -> "SiteRule":
        """The rule for bare start URLs, as typed. Raises `ConfigError`."""
        return cls(**checked_site({"start": list(starts)} | ({"follow": follow} if follow else {}), ""))

    @classmethod
    def from_json(cls, text: str) -> "SiteRule":
        """Raises `FormatError` if the text is damaged, or comes from a newer release."""
        try:
            values = json.loads(text)
            if values.pop("version") > RULE_VERSION:
                raise FormatError(
                    "A site rule in the frontier comes from a newer release. Upgrade this node."
                )
            return cls(**checked_site(values, ""))
        except (ValueError, TypeError, KeyError, AttributeError, ConfigError) as error:
            raise FormatError("A site rule in the frontier is damaged. Run `shardcrawl reset`.") from error

    def to_json(self) -> str:
        """Equal rules give equal text. `${NAME}` stays as it is."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        given = {name: value for name, value in values.items() if value or value == 0}
        return json.dumps({"version": RULE_VERSION} | given, sort_keys=True)

    @cached_property
    def selectors(self) -> list[str]:
        """The names of the selectors that are set. Report those that no `Page.matched` of a crawl names."""
        return [
            name
            for name in ("item", "title", "author", "byline", "url", "published", "next")
            if getattr(self, name)
        ]

    @cached_property
    def zone(self) -> tzinfo | None:
        return parse_zone(self.timezone) if self.timezone else None

    @cached_property
    def needs_tree(self) -> bool:
        """Whether any selector, also in a condition, must see the whole page."""
        return bool(self.selectors) or any(
            c.startswith(SELECTOR_PREFIXES) for c in self.dead_if + self.blocked_if + self.listing_if
        )

    def start_requests(self) -> list[NextRequest]:
        return [NextRequest(url, self.method, self.body) for url in self.start]

    @property
    def content_type(self) -> str:
        """For a request with a body, unless `headers` gives one."""
        is_json = self.body.lstrip().startswith(("{", "["))
        return "application/json" if is_json else "application/x-www-form-urlencoded"

    def access(self, environment: Mapping[str, str] = os.environ) -> Access:
        """Headers, cookies and proxy for this node. Raises `ConfigError` if a variable is not set."""

        def expand(name: str, text: str) -> str:
            where = f"The rule for {self.start[0]}: `{name}`"
            for variable in ENV_REFERENCE.findall(text):
                if variable not in environment:
                    raise ConfigError(f"{where} needs ${{{variable}}}. Set it in this node's environment.")
                if re.search(r"[\r\n\0]", environment[variable].strip()):
                    raise ConfigError(f"{where} needs ${{{variable}}} on one line. Take out the line break.")
            if name == "proxy":
                return checked_proxy(text, environment, where)
            return ENV_REFERENCE.sub(lambda match: environment[match[1]].strip(), text)

        cookies = {name: expand("cookies", value) for name, value in self.cookies.items()}
        # The empty name holds a whole Cookie header, which may have come from one variable.
        pairs = (pair.partition("=") for pair in cookies.pop("", "").split(";") if pair.strip())
        return Access(
            {name: expand("headers", value) for name, value in self.headers.items()},
            {name.strip(): value.strip() for name, _, value in pairs} | cookies,
            expand("proxy", self.proxy) if self.proxy else None,
        )

    def on_site(self, url: str) -> bool:
        """Whether a canonical URL is on a start host or one of `hosts`, whatever `follow` and `deny` say."""
        if url.startswith(self._origins):
            return True
        host, port = site = _site_parts(url)
        if site in self._sites:
            return True
        return any(pattern.fullmatch(host) and port in ports for pattern, ports in self._host_patterns)

    def refusal(self, url: str, *, follow: bool = True) -> str | None:
        """Why a canonical link is out of scope: `subdomain`, `offsite`, `denied` or `not_followed`.

        `subdomain` is a host that `hosts = ["*.example.org"]` would let in. Pass `follow=False` for what
        `follow` must not cut off: sitemaps, feeds, redirects and a rule's `next`.
        """
        if not self.on_site(url):
            return "subdomain" if self._start_host_above(_site_parts(url)[0]) else "offsite"
        if self.deny and any(pattern.search(url) for pattern in self._deny):
            return "denied"
        if follow and self.follow and not any(pattern.search(url) for pattern in self._follow):
            return "not_followed"
        return None

    def in_scope(self, url: str) -> bool:
        return self.refusal(url) is None

    def subdomain_pattern(self, url: str) -> str:
        """The `hosts` entry that would let in a link refused as `subdomain`."""
        host, port = _site_parts(url)
        own = self._start_host_above(host) or host
        return f"*.{own}:{port}" if port else f"*.{own}"

    def _start_host_above(self, host: str) -> str | None:
        """The shortest start host of which `host` is a subdomain."""
        labels = host.split(".")
        domains = (".".join(labels[start:]) for start in range(len(labels) - 1, 0, -1))
        return next((domain for domain in domains if domain in self._start_hosts), None)

    @cached_property
    def _start_hosts(self) -> frozenset[str]:
        return frozenset(host for host, _ in self._sites)

    @cached_property
    def _origins(self) -> tuple[str, ...]:
        return tuple({url[: url.index("/", 8) + 1] for url in self.start[:16]})

    @cached_property
    def _sites(self) -> frozenset[tuple[str, str]]:
        return frozenset(map(_site_parts, self.start))

    @cached_property
    def _host_patterns(self) -> list[tuple[re.Pattern[str], set[str]]]:
        """`*.example.org` covers example.org too. With no port, the usual ones and the start URLs' count."""
        patterns = []
        for entry in self.hosts:
            host, port = _site_parts(f"http://{entry}/")
            pattern = re.escape(host).replace(r"\*\.", r"(?:.+\.)?", host.startswith("*."))
            ports = {port} if port else {""} | {own for _, own in self._sites}
            patterns.append((re.compile(pattern.replace(r"\*", ".*")), ports))
        return patterns

    @cached_property
    def _follow(self) -> list[re.Pattern[str]]:
        return list(map(re.compile, self.follow))

    @cached_property
    def _deny(self) -> list[re.Pattern[str]]:
        return list(map(re.compile, self.deny))


def _site_parts(url: str) -> tuple[str, str]:
    """The host and the port of a URL's site."""
    return host_and_port(f"//{site_of(url)}/")


def load_rules(path: str | Path) -> list[SiteRule]:
    """The rules of a TOML file. Raises `ConfigError`, which names the file, the site and the field."""
    return [SiteRule(**values) for values in read_sites(user_path(path))]
