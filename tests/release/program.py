"""A user's program, written against the release's manual. It uses each Python name that the manual gives."""

import json
from datetime import UTC, datetime, timedelta

from crawler.frontier.scheduler import Scheduler

import crawler.extract
import pipelines.outage
import settings
from crawler.extract import Headers, extract, read
from crawler.frontier import open_frontier
from pipelines import trends
from pipelines.config import Config
from pipelines.dedup import DedupPipeline, DuplicateItem
from pipelines.errors import ConfigError, ShardcrawlError, UnavailableError
from pipelines.store import Check, Record, open_store

HTML = (
    '<html><head><title>潮汐表 - Harbour notes</title><meta name="author" content="Ann Lee"></head><body>'
    '<article><h1>潮汐表</h1><p class="byline">By Ann Lee</p><p>The tide comes in twice a day.</p></article>'
    '<a href="/next">Next</a></body></html>'
)
URL = "https://example.org/2024/tides"
results = {}

found = extract(HTML, URL)
page = read(HTML.encode(), URL, Headers("text/html; charset=utf-8"))
title, authors, url = page.items[0]
results["extract"] = [
    found.title,
    found.authors,
    found.title_candidates[0].text,
    found.author_candidates[0].text,
]
results["read"] = [page.kind, title, authors, url, page.links, crawler.extract.read is read]

config = Config({"DATA_DIR": "program-data"})
now = datetime.now(UTC)
with open_store(config) as store:
    record = Record.from_item(
        {"title": "北京天气", "author": ["张三", "Ann"], "url": "https://example.org/1"}
    )
    results["add"] = pipelines.outage.wait_out(lambda: store.add([record, record]), 5)
    results["scan"] = [(row.id, row.title, row.author) for row in store.scan(host="example.org")]
    filters = {"since": now - timedelta(1), "until": now + timedelta(1), "author": "Ann", "is_valid": True}
    results["rows"] = [row.url for row in store.rows(0, 10, **filters)]
    results["get"] = [store.get([1])[0].md5, store.find("北京天气", "张三; Ann", "").splitmd5]
    results["holds"] = store.holds(store.position())
    results["due"] = [row.id for row in store.due_for_check(now + timedelta(1))]

    trends.update(store, config)
    trends.rebuild(store)
    trends.update(store, config)
    day = trends.Window.parse("24h")
    results["top"] = [(each.value, each.count) for each in trends.top(store, "host")]
    results["rising"] = sorted(each.value for each in trends.rising(store, "term", day))
    results["series"] = sum(point.count for point in trends.series(store, "term", "北京", day))
    results["lag"] = trends.lag(store, config).behind

    store.record_checks([Check(1, now, False, 3, now, "HTTP 404")])
with open_store(config, read_only=True) as store:
    results["checked"] = [(row.is_valid, row.failures, row.cause) for row in store.get([1])]

frontier = open_frontier(config)
frontier.put_note("mine", "a text")
results["frontier"] = [frontier.note("mine"), list(frontier.status().spiders), frontier.requeue()]
frontier.close()

try:
    open_store(Config({"STORE_URL": "postgres://nowhere"}))
except ConfigError as error:
    results["errors"] = [isinstance(error, ShardcrawlError), isinstance(error, UnavailableError)]
results["names"] = [each.__name__ for each in (Scheduler, DedupPipeline, DuplicateItem)] + [settings.BOT_NAME]
print(json.dumps(results))
