"""The request that follows when a page, and not its status, sends the visitor on."""

from scrapy import Request


def redirected(request: Request, url: str) -> Request:
    """A GET of `url`, with the meta that Scrapy's middleware gives a redirect."""
    meta = request.meta | {
        "verbatim_url": True,
        "redirect_times": request.meta.get("redirect_times", 0) + 1,
        "redirect_urls": [*request.meta.get("redirect_urls", ()), request.url],
        "redirect_reasons": [*request.meta.get("redirect_reasons", ()), "meta refresh"],
    }
    return Request(url, meta=meta, priority=request.priority, dont_filter=request.dont_filter)


def first_url(request: Request) -> str:
    """The URL that was queued, before any redirect."""
    return str(request.meta.get("redirect_urls", [request.url])[0])
