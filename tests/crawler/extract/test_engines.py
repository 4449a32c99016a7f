"""Given only a home page, a crawl of a real engine's blog stores each post once, and nothing else."""

import re
from pathlib import Path

import pytest

from shardcrawl.crawler.extract import read
from tests.support import engines
from tests.support.crawl import crawl, rows
from tests.support.servers import MissingProgram
from tests.support.site import Site

DEBIAN_REFERENCE = Path("/usr/share/debian-reference")


def stored(cli):
    return sorted((row.title, row.author) for row in rows(cli))


@pytest.mark.parametrize(
    ("build", "theme"),
    [
        (engines.build_hugo, "bylines"),
        (engines.build_hugo, "bare"),
        (engines.build_pelican, "simple"),
    ],
)
def test_static_blog(cli, tmp_path, build, theme):
    with Site() as site:
        site.pages = engines.files_under(build(tmp_path / "blog", site.url(), theme))
        crawl(cli, site.url())
    assert stored(cli) == sorted(engines.POSTS)


@pytest.mark.parametrize(
    ("theme", "permalinks"),
    [("twentytwentythree", ""), ("twentytwentyone", "/%year%/%monthnum%/%postname%/")],
)
def test_wordpress(cli, mysql_server, theme, permalinks):
    with engines.Wordpress(mysql_server, theme, permalinks) as blog:
        crawl(cli, blog.url)
    # WordPress sets a spaced hyphen as a dash.
    assert stored(cli) == sorted((title.replace(" - ", " – "), author) for title, author in engines.POSTS)


def test_debian_reference_in_chinese():
    chapters = sorted(DEBIAN_REFERENCE.glob("[acp]*.zh-cn.html"))
    if not chapters:
        raise MissingProgram("Get the pages with: sudo apt-get install debian-reference-zh-cn")
    for chapter in chapters:
        url = f"https://example.org/{chapter.name}"
        title = re.search("<title>(.*?)</title>", chapter.read_text(encoding="utf-8"))[1]
        assert read(chapter.read_bytes(), url).items == [(" ".join(title.split()), [], url)]
