"""Prometheus metrics from each node: a view of Scrapy's stats, served when METRICS_PORT is set."""

import logging
import re
from collections.abc import Iterator, Sized
from socketserver import BaseServer
from typing import TYPE_CHECKING, Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError

if TYPE_CHECKING:
    from prometheus_client import Metric

logger = logging.getLogger(__name__)

# Name, stat and help. Each is there from the start, so that `rate()` sees its first step.
_COUNTERS = (
    ("pages", "shardcrawl/pages", "Pages read."),
    ("items_new", "shardcrawl/new", "Items stored."),
    ("items_duplicate", "shardcrawl/duplicate", "Items that the store had already."),
    ("dead_letters", "shardcrawl/dead", "Requests set aside."),
    ("blocked", "shardcrawl/blocked", "Pages that matched blocked_if."),
    ("retries", "retry/count", "Requests tried again."),
    ("response_bytes", "downloader/response_bytes", "Bytes downloaded."),
    ("links_invalidated", "shardcrawl/invalidated", "Links that a recheck made invalid."),
    ("links_restored", "shardcrawl/restored", "Links that a recheck made valid again."),
    (
        "post_delay_seconds",
        "shardcrawl/delay_seconds",
        "From publication to storage, summed over fresh posts.",
    ),
    ("post_delays", "shardcrawl/delays", "The fresh posts in that sum."),
)
# Name, the prefix of its stats, the label that the rest becomes, and help.
_LABELLED = (
    ("responses", "downloader/response_status_count/", "status", "Responses by HTTP status."),
    ("errors", "shardcrawl/errors/", "cause", "Pages that failed."),
    ("skipped", "shardcrawl/skipped/", "cause", "Links and items left out."),
    ("checks", "shardcrawl/checks/", "finding", "Links rechecked."),
    ("polls", "shardcrawl/polls/", "result", "Polls of watched sites."),
)


def ports_from(text: str) -> range:
    match = re.fullmatch(r"([0-9]{1,5})(?:\s*-\s*([0-9]{1,5}))?", text)
    ports = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
    if not ports or ports[0] < 1 or ports[-1] > 65_535:
        raise ConfigError(
            f"METRICS_PORT is {text!r}. Set it to a port such as 9410, or a range such as 9410-9419."
        )
    return ports


class Metrics:
    def __init__(self, crawler: Crawler, host: str, ports: range) -> None:
        self._crawler, self._host, self._ports = crawler, host, ports
        self._server: BaseServer | None = None
        crawler.signals.connect(self._open, signals.spider_opened)
        crawler.signals.connect(self._close, signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        config = Config.from_settings(crawler.settings)
        if config.text("METRICS_PORT") in ("", "0"):
            raise NotConfigured
        return cls(crawler, config.text("METRICS_HOST"), ports_from(config.text("METRICS_PORT")))

    def collect(self) -> Iterator["Metric"]:
        """Runs on the server's thread, so it still answers while the event loop is stuck."""
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        stats, spider = self._crawler.stats.get_stats().copy(), self._crawler.spidercls.name
        for name, stat, text in _COUNTERS:
            counter = CounterMetricFamily(f"shardcrawl_{name}", text, labels=["spider"])
            counter.add_metric([spider], stats.get(stat, 0))
            yield counter
        for name, prefix, label, text in _LABELLED:
            counter = CounterMetricFamily(f"shardcrawl_{name}", text, labels=["spider", label])
            for stat in stats:
                if stat.startswith(prefix):
                    counter.add_metric([spider, stat.removeprefix(prefix)], stats[stat])
            yield counter
        engine = self._crawler.engine
        scheduler = engine.scheduler if engine else None
        if isinstance(scheduler, Sized):
            gauge = GaugeMetricFamily("shardcrawl_pending", "Requests left, on all nodes.", labels=["spider"])
            gauge.add_metric([spider], len(scheduler))
            yield gauge
        yield from self._site_health(spider)

    def _site_health(self, spider: str) -> Iterator["Metric"]:
        """Of the whole list, so every node gives the same values. There are none while the store is away."""
        from prometheus_client.core import GaugeMetricFamily

        from shardcrawl.crawler.sites import Sites
        from shardcrawl.pipelines.store import open_store

        try:
            with open_store(Config.from_settings(self._crawler.settings), read_only=True) as store:
                summary = Sites(store).summary()
        except ShardcrawlError:
            return
        states = GaugeMetricFamily("shardcrawl_sites", "Sites by their health.", labels=["spider", "state"])
        for state, count in [*summary.states.items(), ("paused", summary.paused)]:
            states.add_metric([spider, state], count)
        yield states
        overdue = GaugeMetricFamily(
            "shardcrawl_polls_overdue", "Sites whose poll is late.", labels=["spider"]
        )
        overdue.add_metric([spider], summary.overdue)
        yield overdue

    def _open(self) -> None:
        from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server

        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        problem = ""
        for port in self._ports:
            try:
                self._server, _ = start_http_server(port, self._host, registry)
            except (OSError, UnicodeError) as error:
                problem = getattr(error, "strerror", None) or str(error)
                continue
            logger.info("Metrics are at http://%s:%d/metrics", self._host, port)
            return
        # Overlapping runs must not fail for want of a port.
        logger.warning(
            "No metrics from this node: %s. Check METRICS_HOST, or give METRICS_PORT a wider range.", problem
        )

    def _close(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()
