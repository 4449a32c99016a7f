"""Which proxy a request goes through."""

from scrapy.downloadermiddlewares.httpproxy import HttpProxyMiddleware


class ProxyMiddleware(HttpProxyMiddleware):
    """Heeds `all_proxy` as curl does. Scrapy passes it by, and would send those requests directly."""

    def __init__(self, auth_encoding: str | None = "latin-1") -> None:
        super().__init__(auth_encoding)
        if "all" in self.proxies:
            login, url = self.proxies["all"]
            # Scrapy gives a proxy that has no scheme the name of its variable as one.
            for scheme in ("http", "https"):
                self.proxies.setdefault(scheme, (login, url.replace("all://", "http://")))
