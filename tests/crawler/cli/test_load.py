import json
import subprocess
import sys
from contextlib import closing

import pytest

from shardcrawl.crawler.frontier import open_frontier
from shardcrawl.crawler.frontier.base import Added, Task
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import open_store
from tests.support.servers import wait_until

ROWS = "标题,作者,链接,采集时间\n你好,张三,http://a.example/1#top,2024-03-25 08:00\n,,http://a.example/2,\n你好,张三,u,\n"


def test_load_reports_and_export_pipes_into_another_store(cli):
    (cli.folder / "rows.csv").write_bytes(ROWS.encode("gbk"))
    cli.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "2 readable, 1 rejected" in cli.run("load", "rows.csv", "--dry-run").stdout
    assert not (cli.folder / "data").exists()

    done = cli.run("load", "rows.csv", "--timezone", "Asia/Shanghai")
    assert "1 new, 1 duplicate, 1 rejected" in done.stdout
    assert "line 3: it has no title" in done.stderr
    exported = cli.run("export", "--since", "2024-03-25", "--until", "2024-03-25", "--valid").stdout
    assert json.loads(exported)["crawled_at"] == "2024-03-25T00:00:00Z"

    command = [sys.executable, "-m", "shardcrawl.crawler.cli", "load", "-", "--json", "-s", "DATA_DIR=other"]
    piped = subprocess.run(command, input=exported.encode(), cwd=cli.folder, env=cli.env, capture_output=True)
    assert json.loads(piped.stdout)["new"] == 1
    cli.run("export", "-o", "out.csv", "--bom", DATA_DIR="other")
    assert (cli.folder / "out.csv").read_text().startswith("\ufeffid,title,author,url,")


def test_a_killed_load_goes_on_and_stores_each_row_once(cli):
    count = 40_000
    lines = (f"t{n},a,http://a.example/{n}\n" for n in range(1, count + 1))
    (cli.folder / "rows.csv").write_text("title,author,url\n" + "".join(lines))
    running = cli.start("load", "rows.csv", SHARD_SIZE=15_000)

    def saved_rows():
        return sum(json.loads(path.read_text())["rows"] for path in cli.folder.glob("data/loads/*.json"))

    wait_until(lambda: saved_rows() >= 10_000, 120, step=0.005)
    running.kill()
    report = json.loads(cli.run("load", "rows.csv", "--json", SHARD_SIZE=15_000).stdout)
    assert report["skipped"] >= 10_000
    assert report["skipped"] + report["new"] + report["duplicate"] == count
    with open_store(Config({"DATA_DIR": cli.folder / "data"}), read_only=True) as store:
        assert [row.title for row in store.scan()] == [f"t{n}" for n in range(1, count + 1)]


def test_mark_seen_keeps_the_urls_out_of_the_queue(cli, frontier_url):
    (cli.folder / "rows.csv").write_text(ROWS)
    cli.run("load", "rows.csv", "--mark-seen", REDIS_URL=frontier_url)
    tasks = [Task(fingerprint(f"http://a.example/{n}"), "a.example", "[]") for n in (1, 2)]
    with closing(
        open_frontier(Config({"DATA_DIR": cli.folder / "data", "REDIS_URL": frontier_url}))
    ) as frontier:
        assert frontier.add("site", "a.example", tasks) == [Added.SEEN, Added.QUEUED]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["load", "rows.csv"], "Every row was rejected"),
        (["load", "postgres://me:secret@127.0.0.1/db"], "me:***@"),
        (["export", "--since", "01/02/2024"], "Write it like 2024-01-31"),
        (["export", "-o", "rows.xls"], "writes no .xls"),
    ],
)
def test_refusals(cli, args, message):
    (cli.folder / "rows.csv").write_text("title,url\n,u\n")
    assert message in cli.refused(*args)
