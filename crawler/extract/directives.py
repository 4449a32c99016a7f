"""What a page's robots meta tags and X-Robots-Tag headers ask of this crawler."""

import re

from shardcrawl.crawler.extract.page.document import Document

_AGENT = re.compile(r"\s*(?!max-|unavailable_after)([\w-]+)\s*:")


def directives(document: Document, header: str, robot_name: str) -> set[str]:
    """Those for all robots, and for the one of that name."""
    found: set[str] = set()
    for content in document.meta.get("robots", []) + document.meta.get(robot_name, []):
        found |= _words(content)
    for line in header.lower().splitlines():
        ours = True  # A robot's name holds until the next, or the line's end.
        for part in line.split(","):
            if agent := _AGENT.match(part):
                ours, part = agent[1] == robot_name, part[agent.end() :]
            if ours:
                found |= _words(part)
    return found


def _words(content: str) -> set[str]:
    # The value in `max-image-preview: none` is no directive.
    return set(re.split(r"[\s,;]+", ":".join(part.strip() for part in content.lower().split(":"))))
