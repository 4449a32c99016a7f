import json
from datetime import UTC, datetime, timedelta

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Record, open_store


def test_trends_is_up_to_date_with_the_store(cli):
    assert json.loads(cli.run("trends", "--json").stdout) == []
    assert not (cli.folder / "data").exists()

    today = datetime.now(UTC)
    before = today - timedelta(days=1)
    items = [
        ("北京的天气", "甲\u202e", today),
        ("北京的音乐", "甲\u202e", today),
        ("北京和天气", "乙", before),
    ]
    with open_store(Config({"DATA_DIR": cli.folder / "data"})) as store:
        store.add([Record.create(title, author, crawled_at=moment) for title, author, moment in items])
    assert cli.run("trends", "--by", "author").stdout == "2  甲\\u202e\n1  乙\n"
    assert json.loads(cli.run("trends", "--json", "-n", "1").stdout) == [{"value": "北京", "count": 3}]
    rising = cli.run("trends", "--json", "--rising", "--window", "1d", "--until", f"{today:%Y-%m-%d}")
    assert json.loads(rising.stdout) == [
        {"value": "北京", "count": 2, "before": 1},
        {"value": "音乐", "count": 1, "before": 0},
    ]


def test_bad_arguments_are_refused(cli):
    assert "such as 24h" in cli.refused("trends", "--window", "yesterday")
    assert "Asia/Shanghai" in cli.refused("trends", "--timezone", "Beijing")
    assert "or an ISO time" in cli.refused("trends", "--until", "soon")
    assert "stream publish" in cli.refused("stream")
