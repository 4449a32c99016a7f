import socket
import urllib.request
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families
from scrapy.exceptions import NotConfigured
from scrapy.settings import Settings

from shardcrawl.crawler.report.metrics import Metrics, ports_from
from shardcrawl.crawler.sites import NewSite, Sites
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.store import open_store
from tests.support.crawl import crawl, start_crawl, titles
from tests.support.servers import free_port, wait_until
from tests.support.site import Reply, Site, listing, post


def scrape(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        families = text_string_to_metric_families(reply.read().decode())
    return {
        (sample.name, *sample.labels.values()): sample.value for each in families for sample in each.samples
    }


def test_a_node_serves_its_counters_on_the_first_free_port(cli):
    pages = {"/": listing(["/p/1", "/p/2", "/gone", "/slow"]), "/p/1": post(1), "/p/2": post(1)}
    port = free_port()
    with open_store(Config({"DATA_DIR": cli.folder / "data"})) as store:
        Sites(store).add([NewSite.at("a.example", paused=True)])
    with Site(pages | {"/slow": Reply(wait_s=50)}) as site, socket.create_server(("127.0.0.1", port)):
        node = start_crawl(cli, site.url(), METRICS_PORT=f"{port}-{port + 9}")
        wait_until(lambda: "/metrics" in node.stderr)
        url = node.stderr.partition("Metrics are at ")[2].split()[0]
        assert url.startswith("http://127.0.0.1:") and f":{port}/" not in url
        wait_until(lambda: site.paths()["/slow"] and scrape(url)["shardcrawl_pending", "site"] == 1)
        values = scrape(url)
    assert (
        values["shardcrawl_items_new_total", "site"]
        == values["shardcrawl_items_duplicate_total", "site"]
        == 1
    )
    assert values["shardcrawl_errors_total", "HTTP 404", "site"] == 1, site.paths()
    assert values["shardcrawl_responses_total", "site", "200"] == 3
    assert values["shardcrawl_dead_letters_total", "site"] == 0
    assert values["shardcrawl_sites", "site", "paused"] == 1


def test_a_taken_port_costs_the_metrics_and_not_the_crawl(cli):
    with Site({"/p/1": post(1)}) as site:
        done = crawl(cli, site.url("/p/1"), METRICS_PORT=site.port)
    assert "No metrics from this node" in done.stderr and titles(cli) == ["Post number 1"]


def test_a_bad_port_gets_one_line(cli):
    assert "METRICS_PORT is 'on'" in cli.refused("crawl", "recheck", METRICS_PORT="on")


def test_off_by_default():
    with pytest.raises(NotConfigured):
        Metrics.from_crawler(SimpleNamespace(settings=Settings()))


@pytest.mark.parametrize("text", ["9420-9410", "70000", "0-5", "-1"])
def test_bad_ports(text):
    with pytest.raises(ConfigError):
        ports_from(text)
