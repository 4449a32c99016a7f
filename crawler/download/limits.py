"""What is not downloaded, and why."""

from scrapy.exceptions import DownloadCancelledError, IgnoreRequest

PAGES_ONLY = "shardcrawl_pages_only"  # A meta key: stop as soon as the answer is plainly no page.
TRUNCATE_AT = "shardcrawl_truncate_at"  # A meta key: keep this many bytes, rather than refuse a larger body.
UNPACK = "shardcrawl_unpack"  # A meta key: undo Content-Encoding while reading, for no middleware will.

PRIVATE_ADDRESS = "private address"
TOO_LARGE = "too large"
NOT_A_PAGE = "not a page"
FORBIDDEN = "forbidden by robots.txt"

_FILE_TYPES = ("image/", "video/", "audio/", "font/", "model/", "text/css", "text/csv")
_TEXT_HINTS = ("html", "xml", "json", "rss", "atom")
_ARCHIVE_HINTS = ("gzip", "octet-stream")
_GZIP = b"\x1f\x8b"
_UTF_16 = (b"\xff\xfe", b"\xfe\xff", b"<\x00", b"\x00<")
_FILE_MAGIC = (b"%PDF-", b"PK\x03\x04", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"ID3", b"\x7fELF")


class Skipped(IgnoreRequest):
    """A limit stopped the download. The message is the cause, under which it is counted."""


def skip_cause(error: Exception) -> str:
    """The cause under which a stopped download is counted. Scrapy's own limits differ only in their words."""
    if isinstance(error, Skipped):
        return str(error)
    if isinstance(error, DownloadCancelledError) or "DOWNLOAD_MAXSIZE" in str(error):
        return TOO_LARGE
    return "too many redirects" if "max redirections" in str(error) else "ignored by a middleware"


def may_be_sitemap(url: str) -> bool:
    return "sitemap" in url.lower() or url.partition("?")[0].endswith((".xml", ".xml.gz", ".txt", ".txt.gz"))


def type_is_not_a_page(content_type: str) -> bool:
    """Judge by the Content-Type header. A vague type is left to `start_is_not_a_page`."""
    kind = content_type.partition(";")[0].strip().lower()
    if kind.startswith(_FILE_TYPES):
        return True
    if not kind.startswith("application/") or kind.endswith("javascript"):  # Some APIs label JSON so.
        return False
    return kind.startswith("application/vnd.openxml") or not any(
        h in kind for h in _TEXT_HINTS + _ARCHIVE_HINTS
    )


def start_is_not_a_page(start: bytes, url: str) -> bool:
    """Judge by the first bytes of a body that has no Content-Encoding."""
    if start.startswith(_GZIP):
        return not may_be_sitemap(url)
    if start.startswith(_UTF_16) or start[:512].lstrip().startswith(b"<"):
        return False
    return start.startswith(_FILE_MAGIC) or b"\x00" in start[:512]
