import json
from dataclasses import replace

from shardcrawl.pipelines.search import terminal
from shardcrawl.pipelines.search.text import parse
from tests.support.items import record

HOSTILE = "red \x1b]0;owned\x07 \x9b2J \u202egnp.exe\nfox"


def test_crawled_text_cannot_steer_the_terminal(store, search):
    """The store drops most controls, but rows can be edited in SQL."""
    store.add([record("post")])
    page = search()
    page.items[0] = item = replace(page.items[0], title=HOSTILE, author=HOSTILE, url=HOSTILE)
    lines = terminal.as_text(item, [], colour=False).split("\n")
    assert len(lines) == 2 and all(line.isprintable() for line in lines)
    assert terminal.as_json(page).isprintable()
    assert json.loads(terminal.as_json(page))["items"][0]["title"] == HOSTILE


def test_matches_are_coloured_and_dead_links_named(store, search):
    store.add([record("分布式数据库", is_valid=False)])
    text = terminal.as_text(search().items[0], parse("数据"), colour=True)
    assert text.startswith("分布式\x1b[1;33m数据\x1b[0m库\n") and "(dead link)" in text
