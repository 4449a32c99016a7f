"""How a URL maps to the frontier's names: fingerprint and clock."""

import json

import mmh3

from shardcrawl.pipelines.hosts import bare_host


def fingerprint(key: str | bytes) -> int:
    """Of a canonical URL, or of whatever else tells one request from another."""
    return mmh3.hash64(key.encode(errors="surrogatepass") if isinstance(key, str) else key)[0]


def clock_of(url: str) -> str:
    """The name of the politeness clock of `url`. A host's `www.` twin and its other ports share it."""
    return bare_host(url).strip("[]")


def url_of(payload: str) -> str:
    """The URL in a task's payload, for people to read."""
    try:
        fields = json.loads(payload)
        return str(fields[0] if isinstance(fields, list) else fields["url"])
    except (ValueError, LookupError, TypeError):
        return payload  # A pushed entry.
