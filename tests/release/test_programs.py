"""What was written against a release keeps working."""

import json
import shutil
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

from shardcrawl.old_names import MOVED, MOVED_FUNCTIONS
from tests.support.crawl import post_titles, titles
from tests.support.project import Project
from tests.support.site import Site, listing, post


def output_of(cli, script):
    return json.loads(cli.spawn([sys.executable, Path(__file__).with_name(script)]).wait().stdout)


def test_a_program_with_every_documented_name_gives_the_same(cli, old):
    before = output_of(old, "program.py")
    shutil.rmtree(cli.folder / "program-data")
    assert output_of(cli, "program.py") == before


def test_no_setting_default_flag_or_route_is_gone(cli, old):
    before = set(output_of(old, "interface.py"))
    assert {"SHARD_SIZE=1500000", "export --format csv", "get /api/items cursor"} <= before
    # Counts are kept longer now, which only widens what can be asked.
    widened = {"TRENDS_HOURLY_DAYS=3", "TRENDS_DAILY_DAYS=90"}
    assert before - widened - set(output_of(cli, "interface.py")) == set()


def test_every_old_name_gives_the_current_object():
    for old, new in MOVED.items():
        assert import_module(old) is import_module(f"shardcrawl.{new}")
    for old, new in MOVED_FUNCTIONS.items():
        assert resolve_name(old) is resolve_name(f"shardcrawl.{new}")


def test_a_project_with_the_released_settings_values_crawls(cli):
    with Site({"/": listing(["/post/1", "/post/2"]), "/post/1": post(1), "/post/2": post(2)}) as site:
        spider = f"""
            class Mine(scrapy.Spider):
                name, start_urls = "mine", [{site.url()!r}]

                def parse(self, response):
                    yield from response.follow_all(css="a")
                    if author := response.css(".author::text").get():
                        title = response.css("h1::text").get()
                        yield {{"title": title, "author": author, "url": response.url}}
            """
        released = {
            "SCHEDULER": "crawler.frontier.scheduler.Scheduler",
            "ITEM_PIPELINES": {"pipelines.dedup.DedupPipeline": 800},
        }
        Project(cli, spider, **released).start().wait()
    assert titles(cli) == post_titles([1, 2])
