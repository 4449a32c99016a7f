"""Starting crawls, and reading back what they stored."""

from contextlib import closing

from shardcrawl.crawler.frontier import open_frontier
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import open_store

FAST = {"DOWNLOAD_DELAY": 0, "CONCURRENT_REQUESTS_PER_DOMAIN": 8, "RETRY_DELAY": 0.05}


def start_crawl(cli, start=None, *more, **settings):
    """A node of the `site` spider. `more` are further `-a` arguments, as `name=value`."""
    arguments = [*([f"start={start}"] if start else []), *more]
    options = [part for argument in arguments for part in ("-a", argument)]
    return cli.start("crawl", "site", *options, **(FAST | cli.settings | settings))


def crawl(cli, start=None, *more, code=0, **settings):
    return start_crawl(cli, start, *more, **settings).wait(code=code)


def config_of(cli):
    return Config({"DATA_DIR": cli.folder / "data"} | cli.settings)


def rows(cli):
    with open_store(config_of(cli), read_only=True) as store:
        return list(store.scan())


def titles(cli):
    return sorted(row.title for row in rows(cli))


def post_titles(numbers):
    return sorted(f"Post number {number}" for number in numbers)


def frontier_status(cli):
    with closing(open_frontier(config_of(cli), read_only=True)) as frontier:
        return frontier.status()
