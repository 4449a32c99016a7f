"""Why a download gave no page, in a few words."""

from scrapy.exceptions import DownloadCancelledError, IgnoreRequest, StopDownload

from shardcrawl.pipelines.config import hide_passwords

# These end a download on our side, and say nothing against the host.
STOPPED = (IgnoreRequest, DownloadCancelledError, StopDownload)
FORBIDDEN = "forbidden by robots.txt"


class RobotsUnreachableError(Exception):
    """What an errback gets for a request whose robots.txt could not be read."""

    def __init__(self, message: str = "", download_error: str = "") -> None:
        super().__init__(message)
        self.download_error = download_error  # The name of the exception. Empty if the host did answer.


def describe(error: BaseException) -> str:
    """One short line for a dead letter or a log."""
    text = hide_passwords(" ".join(str(error).split())[:2000])[:300]
    own_words = text and type(error).__module__.startswith(("scrapy.exceptions", "shardcrawl."))
    return text if own_words else f"{type(error).__name__}: {text}".removesuffix(": ")
