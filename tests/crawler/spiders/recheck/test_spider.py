"""The `recheck` spider, in real processes against sites on loopback."""

import gzip
import json
import os
import threading
from datetime import UTC, datetime, timedelta

import pytest

from shardcrawl.pipelines.store import Record, open_store
from tests.support.crawl import FAST, config_of, crawl, frontier_status, rows
from tests.support.servers import MysqlServer, free_port, wait_until
from tests.support.site import Reply, Site, listing, page, post, redirect


@pytest.fixture(autouse=True)
def _settings(cli):
    cli.settings |= FAST | {"ALLOW_PRIVATE_HOSTS": 1, "SHARD_SIZE": 7, "MAX_PAUSE_SECONDS": 0.05}


def fill(cli, urls, **facts):
    with open_store(config_of(cli)) as store:
        first = store.last_id()
        store.add(
            [Record.create(f"Post number {first + n}", "Ann", url, **facts) for n, url in enumerate(urls)]
        )


def start(cli, *more, older_than=0, **settings):
    return cli.start("crawl", "recheck", "-a", f"older_than={older_than}", *more, **settings)


def numbered(hit):
    return post(hit.path[3:]) if hit.path.startswith("/p/") else None


def test_only_a_get_may_condemn(cli):
    def answer(hit):
        return (
            Reply(status=(403, 404, 405, 500)[int(hit.path[3:])]) if hit.method == "HEAD" else numbered(hit)
        )

    with Site(answer) as site:
        fill(cli, [site.url(f"/p/{number}") for number in range(4)], is_valid=False)
        start(cli, RECHECK_CONFIRMATIONS=1).wait()
    assert [(row.is_valid, row.cause, bool(row.checked_at)) for row in rows(cli)] == [(True, "", True)] * 4


def test_each_kind_of_answer_on_every_shard(cli):
    gzipped = gzip.compress(page("Page not found", text="").encode() + os.urandom(1_100_000).hex().encode())
    answers = {
        "/here?sid=7": (post(0), True, ""),
        "/moved": (redirect("/new", 301), True, ""),
        "/file": (Reply(b"%PDF-" + b"x" * 2_000_000, headers={"Content-Type": "application/pdf"}), True, ""),
        "/404": (None, False, "HTTP 404"),
        "/410": (Reply(b"GIF89a", 410, {"Content-Type": "image/gif"}), False, "HTTP 410"),
        "/soft": (
            page("文章不存在").replace("utf-8", "gbk").encode("gbk"),
            False,
            "the page says that the post is gone",
        ),
        "/huge": (
            Reply(gzipped, headers={"Content-Encoding": "gzip"}),
            False,
            "the page says that the post is gone",
        ),
        "/home1": (redirect("/"), False, "redirect to the home page"),
        "/home2": (redirect("/"), False, "redirect to the home page"),
        "/refresh": ('<meta http-equiv="refresh" content="0;url=/">', False, "redirect to the home page"),
        "/ruled": (page("Post number 10", "Ann", text="Withdrawn"), False, "the page matches dead_if"),
        "/robot": (
            page("Hello", "Ann", text="Slide the piece"),
            True,
            "not proven: the page matches blocked_if",
        ),
        "/403": (Reply(status=403), True, "not proven: HTTP 403"),
        "/429": (Reply(status=429), True, "not proven: HTTP 429"),
        "/503": (Reply(status=503), True, "not proven: HTTP 503"),
        "/reset": (Reply(reset=True), True, "not proven: "),
        "/loop": (redirect("/loop"), True, "not proven: too many redirects"),
        "/private": (post(0), True, "not proven: forbidden by robots.txt"),
    }
    pages = {path: answer for path, (answer, _, _) in answers.items()}
    pages |= {"/": listing([]), "/new": post(1), "/robots.txt": "User-agent: *\nDisallow: /private"}
    with Site(pages) as site:
        rule = f'[[site]]\nstart = "{site.url()}"\ndead_if = "Withdrawn"\nblocked_if = "Slide the piece"'
        (cli.folder / "sites.toml").write_text(rule)
        fill(cli, [*map(site.url, answers), f"http://127.0.0.2:{free_port()}/down", "", "mailto:a@a.example"])
        done = start(cli, "-a", "sites=sites.toml", "-o", "checks.jsonl", RECHECK_CONFIRMATIONS=1).wait()
    *checked, down, _, _ = rows(cli)
    for row, (path, (_, is_valid, cause)) in zip(checked, answers.items(), strict=True):
        assert (path, row.is_valid, row.cause[: len(cause) or None]) == (path, is_valid, cause)
        assert row.checked_at
    assert (down.is_valid, down.checked_at) == (True, None)
    assert site.paths()["/private"] == 0 and site.paths()["/robot"] == site.paths()["/503"] == 2
    assert "3 alive (0 valid again), 8 failed (8 now invalid), 7 not proven" in done.stderr
    assert "2 no http link" in done.stderr and "Traceback" not in done.stderr
    assert len([json.loads(line) for line in (cli.folder / "checks.jsonl").open()]) == len(answers)
    assert not frontier_status(cli).dead_letters


def test_a_crawled_post_dies_and_returns_under_the_rule_of_its_crawl(cli):
    del cli.settings["ALLOW_PRIVATE_HOSTS"]
    with Site({"/": listing(["/p/1"]), "/p/1": post(1)}) as site:
        (cli.folder / "sites.toml").write_text(f'[[site]]\nstart = "{site.url()}"\ndead_if = "Withdrawn"')
        crawl(cli, None, "sites=sites.toml")
        site.pages["/p/1"] = page("Post number 1", "Ann", text="Withdrawn")

        def check(**settings):
            start(cli, RECHECK_CONFIRMATIONS=2, **settings).wait()
            return [(row.is_valid, row.failures) for row in rows(cli)]

        assert check() == check() == [(True, 1)]
        assert check(RECHECK_GAP_DAYS=0) == [(False, 2)]
        site.pages["/p/1"] = post(1)
        assert check() == [(True, 0)]


def test_an_edited_post_gets_a_version_and_a_moved_one_lives_at_its_own_site(cli):
    dated = '<meta property="article:published_time" content="2024-05-01T10:00:00Z">'
    pages = {"/edited": page("Post number 0, revised", "Ann"), "/new/1": page("Post number 1", "Ann")}
    pages |= {"/new/3": Reply(status=403), "/undated": page("Post number 4", "Bob", head=dated)}
    pages |= {"/away": redirect("/here"), "/here": page("Post number 5", "Ann")}
    with Site(pages, hosts=2) as site:
        fill(cli, map(site.url, ["/edited", "/old/1", "/old/2", "/old/3", "/undated", "/away"]))
        seen_at = [(1, site.url("/gone/1")), (1, site.url("/new/1")), (3, site.url("/new/3"))]
        with open_store(config_of(cli)) as store:
            for number, url in [*seen_at, (2, site.url("/new/1", 2))]:
                store.add([Record.create(f"Post number {number}", "Ann", url)])
        done = start(cli, RECHECK_CONFIRMATIONS=1).wait()
    old, moved, reposted, doubted, undated, away, edited = rows(cli)
    assert (old.state, edited.title, edited.post_id) == ("superseded", "Post number 0, revised", old.id)
    assert edited.checked_at and "1 with a new headline" in done.stderr
    assert [(row.is_valid, row.cause) for row in (moved, reposted, doubted)] == [
        (True, ""),
        (False, "HTTP 404"),
        (True, "not proven: HTTP 403"),
    ]
    assert (undated.author, undated.published_at) == ("Ann", datetime(2024, 5, 1, 10, tzinfo=UTC))
    with open_store(config_of(cli)) as store:
        assert store.urls([away.id]) == {away.id: [site.url("/away"), site.url("/here")]}


def test_oldest_check_first_and_no_faster_than_the_delay(cli):
    with Site(numbered) as site:
        for days in (40, 5, 90, None, 60):
            checked_at = days and datetime.now(UTC) - timedelta(days=days)
            fill(cli, [site.url(f"/p/{days}")], checked_at=checked_at)
        start(cli, older_than=30, DOWNLOAD_DELAY=0.2, RECHECK_QUEUE_SIZE=1).wait()
    assert [hit.path for hit in site.hits] == ["/robots.txt", "/p/None", "/p/90", "/p/60", "/p/40"]
    assert min(site.gaps()) >= 0.19


@pytest.mark.parametrize(
    ("frontier_url", "stop"), [("redis", "kill"), ("sqlite", "terminate")], indirect=["frontier_url"]
)
def test_a_stopped_pass_is_finished_by_two_nodes_without_starting_over(cli, frontier_url, stop):
    cli.settings |= {
        "REDIS_URL": frontier_url,
        "RECHECK_QUEUE_SIZE": 20,
        "LEASE_SECONDS": 3,
        "SHARD_SIZE": 50,
    }
    free = threading.Event()

    def answer(hit):
        return Reply(status=404, wait_s=0.02 if free.is_set() or len(site.hits) < 40 else 2)

    with Site(answer) as site:
        fill(cli, [site.url(f"/p/{n}") for n in range(150)])
        first = start(cli, RECHECK_GAP_DAYS=0)
        wait_until(lambda: len(site.hits) >= 45)
        assert sum(spider.queued + spider.leased for spider in frontier_status(cli).spiders) <= 21
        getattr(first.process, stop)()
        first.wait(code=None)
        free.set()
        assert "Traceback" not in first.stderr
        checked = {row.id for row in rows(cli) if row.checked_at}
        assert 20 <= len(checked) < 150
        # A node that comes after the end starts a new pass, so hold the end back until both have joined.
        site.pages = lambda hit: Reply(status=404, wait_s=0.02 if all(joined()) else 1)
        nodes = [start(cli, RECHECK_GAP_DAYS=0) for _ in range(2)]

        def joined():
            return ["Checking the links" in node.stderr for node in nodes]

        for node in nodes:
            node.wait()
    assert [row.failures for row in rows(cli)] == [1] * 150
    assert sum(site.paths("/p/").values()) < 150 + 40


def test_a_host_that_keeps_refusing_is_left_alone_and_its_links_stay_due(cli):
    with Site(lambda hit: Reply(status=403) if hit.host == "127.0.0.1" else numbered(hit), hosts=2) as site:
        fill(cli, [*(site.url(f"/p/{n}") for n in range(100)), site.url("/p/100", 2)])
        start(
            cli, HOST_MAX_FAILURES=3, CONCURRENT_REQUESTS_PER_DOMAIN=1, RECHECK_QUEUE_SIZE=10, SHARD_SIZE=99
        ).wait()
    *refused, other = rows(cli)
    assert other.checked_at and all(row.is_valid for row in refused)
    assert 3 < sum(bool(row.checked_at) for row in refused) == len(site.paths("/p/")) - 1 < 15


def test_a_shard_on_another_server_is_checked_after_that_server_comes_back(cli, mysql_url):
    cli.settings["STORE_URL"] = mysql_url
    with MysqlServer() as other, Site() as site:
        fill(cli, [site.url(f"/p/{n}") for n in range(20)])
        cli.run("shards", "move", "items_0001", other.new_database())

        def crash_at_first_page(hit):
            if hit.path == "/p/0":
                other.crash()

        site.pages = crash_at_first_page
        node = start(cli)
        wait_until(lambda: "Trying again" in node.stderr)
        other.start()
        node.wait()
        assert [row.failures for row in rows(cli)] == [1] * 20


def test_a_private_address_that_no_start_url_named_is_not_fetched(cli):
    with Site(numbered) as site:
        fill(cli, [site.url("/p/0")])
        done = start(cli, ALLOW_PRIVATE_HOSTS=0).wait()
    assert not site.hits and not rows(cli)[0].checked_at
    assert "ALLOW_PRIVATE_HOSTS=1" in done.stderr


def test_an_empty_store_and_bad_input(cli):
    assert "0 alive" in cli.run("crawl", "recheck").stderr
    assert "not a number of days" in cli.refused("crawl", "recheck", "-a", "older_than=soon")
    assert "RECHECK_CONFIRMATIONS" in cli.refused("crawl", "recheck", RECHECK_CONFIRMATIONS=0)
    unreachable = f"mysql://me:pw@127.0.0.1:{free_port()}/db"
    assert "Cannot reach MySQL" in cli.refused("crawl", "recheck", STORE_URL=unreachable)
