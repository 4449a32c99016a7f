"""The names that a URL has: its host, its site and its origin. No text makes these raise."""

import re
from functools import lru_cache

HOST_LENGTH = 255

_AUTHORITY_LENGTH = 2 * HOST_LENGTH
_AUTHORITY = re.compile(r"(?:([A-Za-z][A-Za-z0-9+.-]*):)?//([^/?#\\]*)")
_HOST_AND_PORT = re.compile(r"(.*?)(?::0*([0-9]*))?", re.DOTALL)


def host_of(url: str) -> str:
    """The URL's host in lower case and ASCII, with no port. '' if it has none."""
    match = _AUTHORITY.match(url)
    return _read_authority(match[2][-_AUTHORITY_LENGTH:])[0] if match else ""


def site_of(url: str) -> str:
    """The host without `www.`, with its port unless that is 80 or 443."""
    return site_and_rest(url)[0]


def site_and_rest(url: str) -> tuple[str, str]:
    """The URL's site, and its path, query and fragment."""
    match = _AUTHORITY.match(url)
    if not match:
        return "", url
    return _read_authority(match[2][-_AUTHORITY_LENGTH:])[1], url[match.end() :]


def origin_of(url: str) -> str:
    """Scheme, host and port: what one robots.txt speaks for."""
    match = _AUTHORITY.match(url)
    return f"{match[1]}://{match[2].rpartition('@')[2]}".lower() if match else ""


def bare_host(typed: str) -> str:
    """The host that a person means by a name or a URL, as filters and counts know it: without `www.`."""
    return host_of(typed if "//" in typed else f"//{typed}").removeprefix("www.")


@lru_cache(maxsize=8192)
def _read_authority(authority: str) -> tuple[str, str]:
    match = _HOST_AND_PORT.fullmatch(authority.rpartition("@")[2].lower())
    assert match
    host, port = match[1].rstrip("."), match[2]
    if not host.isascii():
        try:
            host = host.encode("idna").decode()
        except UnicodeError:
            host = host.encode("ascii", "backslashreplace").decode()
    host = host[:HOST_LENGTH]
    site = host.removeprefix("www.")
    return host, f"{site}:{port}" if port and port not in ("80", "443") else site
