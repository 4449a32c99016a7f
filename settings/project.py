"""How Scrapy is set up for this project. Another project that borrows a part keeps its own values."""

from importlib.util import find_spec

BOT_NAME = "shardcrawl"
SPIDER_MODULES = ["shardcrawl.crawler.spiders"]
COMMANDS_MODULE = "shardcrawl.crawler.cli.commands"
SCHEDULER = "shardcrawl.Scheduler"
STATS_CLASS = "shardcrawl.crawler.node.engine.QuickStats"
ITEM_PIPELINES = {"shardcrawl.DedupPipeline": 800}

USER_AGENT = "shardcrawl/0.1 (a crawler of titles and authors; obeys robots.txt)"
ROBOTSTXT_OBEY = True
# With no Accept-Language, a site answers in its own language, and the key of a post stays the same.
DEFAULT_REQUEST_HEADERS = {"Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"}

CONCURRENT_REQUESTS = 64
CONCURRENT_ITEMS = 1000  # A page's items share a commit, up to this many.
DOWNLOAD_TIMEOUT = 60
DOWNLOAD_MAXSIZE = 16 * 1024 * 1024
DOWNLOAD_WARNSIZE = 0
DEPTH_LIMIT = 100_000  # An archive's last page is deep. Traps are ended by what they show, not by depth.
URLLENGTH_LIMIT = 8000  # What RFC 9110 asks every server to take. Escaped Chinese takes 9 a character.
RETRY_TIMES = 3
RETRY_GIVE_UP_LOG_LEVEL = "DEBUG"  # The dead letter is logged.
RETRY_HTTP_CODES = [408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524]
RETRY_EXCEPTIONS = [
    "scrapy.exceptions.CannotResolveHostError",
    "scrapy.exceptions.DownloadConnectionRefusedError",
    "scrapy.exceptions.DownloadFailedError",
    "scrapy.exceptions.DownloadTimeoutError",
    "scrapy.exceptions.ResponseDataLossError",
    "builtins.OSError",
]

TWISTED_REACTOR_ENABLED = False
ASYNCIO_EVENT_LOOP = "uvloop.Loop" if find_spec("uvloop") else None
DOWNLOAD_HANDLERS = {
    "http": "shardcrawl.crawler.download.handler.HttpHandler",
    "https": "shardcrawl.crawler.download.handler.HttpHandler",
    **dict.fromkeys(("data", "ftp", "s3")),  # `file` stays for `scrapy shell`; no link can reach it.
}
DOWNLOADER_MIDDLEWARES = {
    "scrapy.downloadermiddlewares.cookies.CookiesMiddleware": None,
    "shardcrawl.crawler.download.cookies.LazyCookiesMiddleware": 700,
    "scrapy.downloadermiddlewares.httpproxy.HttpProxyMiddleware": None,
    "shardcrawl.crawler.download.proxies.ProxyMiddleware": 750,
    "scrapy.downloadermiddlewares.redirect.MetaRefreshMiddleware": None,  # The page reader does it.
    "scrapy.downloadermiddlewares.downloadtimeout.DownloadTimeoutMiddleware": None,  # The handler does it.
    "scrapy.downloadermiddlewares.stats.DownloaderStats": None,
    "shardcrawl.crawler.download.stats.BodyStats": 850,
}
EXTENSIONS = {
    "shardcrawl.crawler.report.metrics.Metrics": 0,
    "scrapy.extensions.logstats.LogStats": None,  # `shardcrawl.crawler.cli.progress` does it.
    "scrapy.extensions.telnet.TelnetConsole": None,
}

TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False  # Each opens a port that runs code.

LOG_LEVEL = "INFO"
LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"
LOG_VERSIONS: list[str] = []
FEED_EXPORT_ENCODING = "utf-8"
WARN_ON_GENERATOR_RETURN_VALUE = False  # It parses the spider's source at each start.
