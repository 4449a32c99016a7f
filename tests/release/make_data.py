"""Run by a release: fills a store, its counts and its index, and prints what they then hold as JSON.

Arguments: the settings as JSON, and the address that a sealed shard moves to, if any.
"""

import contextlib
import io
import json
import sys
from datetime import UTC, datetime, timedelta

from crawler.cli import main
from pipelines import trends
from pipelines.config import Config
from pipelines.store import Check, Record, open_store
from pipelines.stream import messages

settings, destination = json.loads(sys.argv[1]), sys.argv[2]
now = datetime.now(UTC)


def command(*arguments):
    sys.argv = ["shardcrawl", *arguments, *(f"-s{name}={value}" for name, value in settings.items())]
    output = io.TextIOWrapper(io.BytesIO(), "utf-8")
    with contextlib.redirect_stdout(output):
        try:
            main()
        except SystemExit as end:
            assert not end.code
    output.seek(0)
    return output.read()


def record(number):
    author = ["", "张三", "Ann Lee; 李四", "O'Neil 🍵"][number % 4]
    url = f"https://{'www.' * (number % 2)}site{number % 3}.example/posts/{number}"
    extra = {"tags": ["茶", number]} if number % 5 == 0 else None
    return Record.create(
        f"北京 weather {number}", author, url, extra, crawled_at=now - timedelta(hours=9 * number)
    )


with open_store(Config(settings)) as store:
    store.add([record(number) for number in range(1, 36)])
    store.record_checks([Check(2, now, False, 3, now, "HTTP 404"), Check(33, now, True, 1, now, "HTTP 500")])
    if destination:
        command("shards", "move", "items_0001", destination)
    trends.update(store, Config(settings))
    held = {
        "rows": [json.loads(line) for line in command("export").splitlines()],
        "found": json.loads(command("search", "北京", "--json", "--limit", "100"))["items"],
        "counts": {
            by: {each.value: each.count for each in trends.top(store, by, None, 1000)} for by in trends.KINDS
        },
        "message": messages.encode(store.get([5])[0], store.identity, "run").decode(),
    }
print(json.dumps(held))
