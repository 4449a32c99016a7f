"""What a robots.txt allows this crawler."""

import math
import re

from protego import Protego

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.decoding import decode

ROBOTS_BYTES = 512 * 1024  # RFC 9309 asks for at least 500 KiB.

_AGENT_LINE = re.compile(r"^[ \t]*user[ -]?agent[ \t:]+([^#\n]*)", re.IGNORECASE | re.MULTILINE)
_TOKEN = re.compile(r"[\w-]+")
_NAME_IN_BROWSER_STYLE = re.compile(r"compatible; *([\w-]+)|([\w-]+)/[0-9]")
_BROWSER_PARTS = frozenset(
    {"mozilla", "applewebkit", "chrome", "safari", "gecko", "firefox", "version", "mobile", "edg", "msie"}
)


def agent_of(config: Config) -> str:
    return config.text("ROBOTSTXT_USER_AGENT") or config.text("USER_AGENT")


def product_token(agent: str) -> str:
    """A crawler's name in lower case: `foobot`, of `Foobot/1.0` or `Mozilla/5.0 (compatible; Foobot/1.0)`."""
    agent = agent.lower()
    if agent.startswith("mozilla/"):
        for compatible, product in _NAME_IN_BROWSER_STYLE.findall(agent):
            if (compatible or product) not in _BROWSER_PARTS:
                return str(compatible or product)
    token = _TOKEN.search(agent)
    return token[0] if token else ""


def robots_text(body: bytes) -> str:
    return decode(body[:ROBOTS_BYTES])


class Robots:
    """The group of a robots.txt that speaks to `user_agent`. An empty text allows everything."""

    def __init__(self, text: str, user_agent: str) -> None:
        name = product_token(user_agent)

        # Protego takes a prefix of our name for our name. RFC 9309, section 2.2.1, wants all of it.
        def rename(line: re.Match[str]) -> str:
            if line[1].split()[:1] == ["*"]:
                return "User-agent: *"
            is_ours = name and product_token(line[1]) == name
            return "User-agent: ours" if is_ours else "User-agent: another"

        self._rules = Protego.parse(_AGENT_LINE.sub(rename, "\n".join(text.splitlines())))
        self.sitemaps = tuple(self._rules.sitemaps)  # As they are written, which may be relative.
        self.delay_s = self._asked_delay_s()

    def allows(self, url: str) -> bool:
        return self._rules.can_fetch(url.partition("#")[0], "ours")

    def _asked_delay_s(self) -> float:
        delay_s = self._rules.crawl_delay("ours") or 0.0
        if (rate := self._rules.request_rate("ours")) and rate.requests > 0:
            delay_s = max(delay_s, rate.seconds / rate.requests)
        return 0.0 if math.isnan(delay_s) else delay_s
