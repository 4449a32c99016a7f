"""Someone else's Scrapy project, which borrows parts of shardcrawl through its settings."""

import json
import sys
import textwrap
from contextlib import closing

from shardcrawl.crawler.frontier import open_frontier
from tests.support.crawl import config_of

SCHEDULER = {"SCHEDULER": "shardcrawl.Scheduler"}
PIPELINE = {"ITEM_PIPELINES": {"shardcrawl.DedupPipeline": 800}}
_HEAD = """
import os, json, scrapy
from scrapy import Request

def report(**fields):
    with open("reports.jsonl", "a") as file:
        file.write(json.dumps(fields, default=repr) + "\\n")
"""


class Project:
    """Its spider is named `mine`. The spider's source may call `report(**fields)`."""

    def __init__(self, cli, spider, **settings):
        self.cli = cli
        package = cli.folder / "theirs"
        package.mkdir()
        (cli.folder / "scrapy.cfg").write_text("[settings]\ndefault = theirs.settings\n")
        (package / "__init__.py").touch()
        (package / "spiders.py").write_text(_HEAD + textwrap.dedent(spider))
        settings = {"SPIDER_MODULES": ["theirs.spiders"], "LOG_LEVEL": "INFO", "DOWNLOAD_DELAY": 0} | settings
        settings |= {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False} | cli.settings
        (package / "settings.py").write_text(
            "".join(f"{name} = {value!r}\n" for name, value in settings.items())
        )

    def scrapy(self, *args):
        return self.cli.spawn([sys.executable, "-m", "scrapy", *args])

    def start(self, *options):
        return self.scrapy("crawl", "mine", *options)

    def crawl(self, *options, feed="items.jsonl"):
        """Run to the end. Returns the log and the items."""
        log = self.start("-O", feed, *options).wait().stderr
        return log, self.lines(feed)

    def forget_dead_nodes(self):
        """Spares the next node its wait to be sure that they are dead."""
        with closing(open_frontier(config_of(self.cli))) as frontier:
            for node in frontier.nodes():
                frontier.leave(node.node)

    def reports(self):
        return self.lines("reports.jsonl")

    def lines(self, name):
        path = self.cli.folder / name
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
