"""The `site` spider on small sites written for the purpose."""

import gzip
import json
import time

import pytest

from shardcrawl.crawler.spiders.arguments import rules_from
from shardcrawl.crawler.spiders.starting import fresh_priority
from shardcrawl.pipelines.errors import ConfigError
from tests.support.crawl import crawl, frontier_status, post_titles, rows, start_crawl, titles
from tests.support.servers import wait_until
from tests.support.site import Reply, Site, listing, page, post, redirect

XML = {"Content-Type": "application/xml"}


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    """It is set before `cli` is made, so that commands are still forked."""
    monkeypatch.setenv("API_KEY", "hush-hush")


def archive(count, per_page=3):
    """Newest first, on `/`, `/page/2` and so on."""
    numbers = list(reversed(range(count)))
    pages = {f"/post/{n}": post(n, ["/"]) for n in numbers}
    for index, first in enumerate(range(0, count, per_page), 1):
        older = [f"/page/{index + 1}"] if first + per_page < count else []
        pages[f"/page/{index}" if first else "/"] = listing(
            [f"/post/{n}" for n in numbers[first : first + per_page]] + older
        )
    return pages


def rss(*entries):
    items = "".join(
        f"<item><title>{title}</title><link>{link}</link><who:creator><![CDATA[{author}]]></who:creator></item>"
        for title, author, link in entries
    )
    return Reply(
        f'<rss xmlns:who="http://purl.org/dc/elements/1.1/"><channel>{items}</channel></rss>', headers=XML
    )


def test_a_rerun_finds_new_posts_skips_old_ones_and_refetches_them_after_the_ttl(cli, frontier_url):
    cli.settings = {"REDIS_URL": frontier_url}
    with Site(archive(30)) as site:
        crawl(cli, site.url())
        site.pages, site.hits = archive(34), []
        crawl(cli, site.url())
        assert set(site.paths("/post/")) == {f"/post/{n}" for n in range(30, 34)}
        # Page 3 is the first to show nothing new, and two more are tried.
        assert set(site.paths("/page/")) == {f"/page/{n}" for n in range(2, 6)}
        site.hits = []
        time.sleep(3)
        assert "0 new, 34 duplicate" in crawl(cli, site.url(), SEEN_TTL=1).stderr
    assert titles(cli) == post_titles(range(34))


def test_an_endless_site_ends_under_the_default_limits(cli):
    def answer(hit):
        month = int(hit.path.partition("month=")[2] or 0)
        more = ["more/", f"?month={month + 1}"]
        if hit.path in ("/post/1", "/post/2"):
            return post(hit.path[-1], more)
        return listing(["/post/1", "/post/2", *more], "Calendar")

    with Site(answer) as site:
        log = crawl(cli, site.url()).stderr
    assert titles(cli) == post_titles([1, 2])
    assert len(site.hits) < 2000 and "Skipped:" in log


def test_sitemaps_lead_to_posts_that_nothing_links_to(cli):
    with Site() as site:

        def urlset(root, entry, *paths):
            entries = "".join(f"<{entry}><loc>{site.url(path)}</loc></{entry}>" for path in paths)
            return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'.encode()

        site.pages = {f"/post/{n}": post(n) for n in range(3)} | {
            "/": listing([]),
            "/robots.txt": f"Sitemap: {site.url('/index.xml')}",
            "/index.xml": Reply(urlset("sitemapindex", "sitemap", "/a.xml.gz", "/b.txt"), headers=XML),
            "/a.xml.gz": Reply(
                gzip.compress(urlset("urlset", "url", "/post/0", "/post/1")),
                headers={"Content-Type": "application/gzip"},
            ),
            "/b.txt": Reply(site.url("/post/2"), headers={"Content-Type": "text/plain"}),
        }
        crawl(cli, site.url())
    assert titles(cli) == post_titles(range(3))


def test_a_feed_fills_in_only_what_a_page_cannot_give(cli):
    with Site() as site:
        site.pages = {
            "/feed": rss(
                ("A shortened title", "A login name", site.url("/post/1?utm_source=feed")),
                ("No byline here", "From the feed", site.url("/post/2")),
                ("Behind a wall", "From the feed", site.url("/post/3")),
                ("Elsewhere", "From the feed", "https://elsewhere.example/post"),
            ),
            "/post/1": page("The whole title", "Writer A", ["/post/2"]),
            "/post/2": page("No byline here", None, ["/post/1"]),
            "/post/3": Reply(status=403),
        }
        crawl(cli, site.url("/feed"))
    assert sorted((row.title, row.author) for row in rows(cli)) == [
        ("Behind a wall", "From the feed"),
        ("Elsewhere", "From the feed"),
        ("No byline here", "From the feed"),
        ("The whole title", "Writer A"),
    ]


def test_a_captcha_pauses_the_host_and_its_pages_are_fetched_later(cli):
    posts = {f"/post/{n}": post(n) for n in range(70)}
    pages, blocked = {"/": listing(posts)} | posts, []

    def answer(hit):
        if len(site.hits) > 50 and (not blocked or hit.began < blocked[0] + 1.5):
            blocked.append(hit.began)
            return page(f"Prove that you are human {len(blocked)}", "The guard")
        return pages.get(hit.path)

    with Site(answer) as site:
        (cli.folder / "sites.toml").write_text(
            f'[[site]]\nstart = "{site.url()}"\nblocked_if = "you are human"\n'
        )
        crawl(cli, None, "sites=sites.toml", MAX_PAUSE_SECONDS=1, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    assert titles(cli) == post_titles(range(70))
    assert 1 <= len(blocked) <= 6


def test_a_worker_reads_a_paged_api_by_the_rule_in_the_frontier(cli, redis_server, redis_url):
    def api(hit):
        number = json.loads(hit.body)["page"]
        posts = [
            {"name": f"Post number {number * 10 + n}", "by": "甲", "link": f"/p/{number}{n}"}
            for n in range(3)
        ]
        return Reply(
            json.dumps({"posts": posts if number <= 3 else []}), headers={"Content-Type": "application/json"}
        )

    cli.settings = {"REDIS_URL": redis_url}
    with Site({"/api": api}) as site:
        (cli.folder / "sites.toml").write_text(f"""
            [[site]]
            start = "{site.url("/api")}"
            method = "POST"
            body = '{{"page": 1}}'
            headers = {{ X-Key = "${{API_KEY}}" }}
            cookies = {{ login = "${{API_KEY}}" }}
            delay = 1
            item = "json:posts"
            title = "json:name"
            author = "json:by"
            url = "json:link"
            next = {{ param = "page" }}
        """)
        starter = start_crawl(cli, None, "sites=sites.toml")
        wait_until(lambda: site.hits or starter.returncode)
        starter.process.terminate()
        starter.wait()
        start_crawl(cli)
        wait_until(lambda: len(rows(cli)) == 9 and frontier_status(cli).spiders[0].queued == 0)
    assert {(hit.headers["x-key"], hit.headers["cookie"]) for hit in site.hits} == {
        ("hush-hush", "login=hush-hush")
    }
    assert not any(b"hush" in path.read_bytes() for path in redis_server.folder.glob("appendonlydir/*"))


@pytest.mark.parametrize(
    ("field", "enabled"),
    [('headers = { cookie = "login=${API_KEY}" }', 1), ('cookies = "login=${API_KEY}"', 0)],
)
def test_a_rules_cookie_is_sent_however_it_is_written(cli, field, enabled):
    home = Reply(listing(["/post/1"]), headers={"Set-Cookie": "visit=1"})
    with Site({"/": home, "/post/1": Reply(status=500)}) as site:
        (cli.folder / "sites.toml").write_text(f'[[site]]\nstart = "{site.url()}"\n{field}\n')
        crawl(cli, None, "sites=sites.toml", COOKIES_ENABLED=enabled, RETRY_TIMES=1)
    assert all("login=hush" in hit.headers["cookie"] for hit in site.hits)
    assert not any(b"hush" in path.read_bytes() for path in cli.folder.glob("data/frontier*"))


def test_a_pushed_url_keeps_the_rule_of_its_site(cli, redis_server, redis_url):
    cli.settings = {"REDIS_URL": redis_url}
    with Site({"/": listing([]), "/post/1": post(1)}) as site, redis_server.client() as client:
        (cli.folder / "sites.toml").write_text(f'[[site]]\nstart = "{site.url()}"\ntitle = ".author"\n')
        crawl(cli, None, "sites=sites.toml")
        client.lpush("site:start_urls", site.url("/post/1"))
        start_crawl(cli)
        assert wait_until(lambda: titles(cli))[0].startswith("Writer")
    assert len(frontier_status(cli).sites) == 1


def test_a_start_url_that_redirects_to_a_post_is_read_in_every_run(cli):
    with Site({"/": redirect("/post/1"), "/post/1": post(1), "/post/2": post(2)}) as site:
        crawl(cli, site.url())
        site.pages["/post/1"] = post(1, ["/post/2"])
        crawl(cli, site.url())
    assert titles(cli) == post_titles([1, 2])


def test_a_start_url_that_stays_blocked_fails_the_crawl(cli):
    with Site({"/": page("Prove that you are human")}) as site:
        (cli.folder / "sites.toml").write_text(
            f'[[site]]\nstart = "{site.url()}"\nblocked_if = "are human"\n'
        )
        log = crawl(cli, None, "sites=sites.toml", code=1, MAX_PAUSE_SECONDS=0).stderr
    assert "blocked_if matched" in log.splitlines()[-1]


def test_the_summary_names_skipped_subdomains_and_rules_that_match_nothing(cli):
    with Site() as site:
        home = f"http://localhost:{site.port}/"
        site.pages = {"/": listing([f"http://blog.localhost:{site.port}/{n}" for n in range(12)])}
        (cli.folder / "sites.toml").write_text(f'[[site]]\nstart = "{home}"\nauthor = ".nobody"\n')
        log = crawl(cli, None, "sites=sites.toml").stderr
    assert f'hosts = ["*.localhost:{site.port}"]' in log and "`author` matched nothing" in log


def test_two_rules_on_one_host_each_keep_to_their_part(cli):
    links = [f"/{part}/{n}" for part, n in (("a", 1), ("b", 2), ("c", 3))]
    with Site(
        {"/": listing(links[:1]), "/b/": listing(links)} | {link: post(link[-1]) for link in links}
    ) as site:
        rules = [
            f'[[site]]\nstart = "{site.url(start)}"\nfollow = "/{part}/"\n'
            for start, part in (("/", "a"), ("/b/", "b"))
        ]
        (cli.folder / "sites.toml").write_text("".join(rules))
        crawl(cli, None, "sites=sites.toml")
    assert titles(cli) == post_titles([1, 2])


def test_follow_and_depth_limit_the_crawl(cli):
    pages = {f"/post/{n}": post(n, [f"/post/{n + 1}", "/other"]) for n in range(9)}
    with Site(pages) as site:
        log = crawl(cli, site.url("/post/0"), "follow=/post/", DEPTH_LIMIT=3).stderr
    assert titles(cli) == post_titles(range(4))
    assert "1 not followed" in log and "1 too deep" in log


def test_a_start_url_may_move_to_another_host_but_a_link_may_not(cli):
    with Site(hosts=3) as site:
        pages = {
            ("127.0.0.1", "/"): redirect(site.url("/", host=2)),
            ("127.0.0.2", "/"): listing(["/post/1", "/out", "/loop"]),
            ("127.0.0.2", "/post/1"): post(1),
            ("127.0.0.2", "/out"): redirect(site.url("/post/2", host=3)),
            ("127.0.0.2", "/loop"): redirect("/loop"),
        }
        site.pages = lambda hit: pages.get((hit.host, hit.path))
        assert "ALLOW_PRIVATE_HOSTS" in crawl(cli, site.url(), code=1).stderr.splitlines()[-1]
        assert {hit.host for hit in site.hits} == {"127.0.0.1"}
        assert "1 too many redirects" in crawl(cli, site.url(), ALLOW_PRIVATE_HOSTS=1).stderr
    assert titles(cli) == post_titles([1])
    assert "127.0.0.3" not in {hit.host for hit in site.hits}


def test_a_sites_own_rule_wins_over_a_redirect_a_bare_url_and_a_later_command(cli):
    paths = [f"/post/{n}" for n in range(8)]
    pages = {"/": listing([*paths, "/private"])} | {path: post(path[-1]) for path in paths}
    with Site(hosts=2) as site:
        site.pages = lambda hit: (
            pages.get(hit.path) if hit.host == "127.0.0.2" else redirect(site.url(host=2))
        )
        (cli.folder / "sites.toml").write_text(
            f'[[site]]\nstart = "{site.url(host=2)}"\ndelay = 0.2\ndeny = "private"\n'
            f'[[site]]\nstart = "{site.url()}"\ndelay = 0.01\n'
        )
        first = start_crawl(cli, site.url("/post/0", host=2), "sites=sites.toml", ROBOTSTXT_OBEY=0)
        wait_until(lambda: site.paths("/post/"))
        crawl(cli, site.url(host=2), ROBOTSTXT_OBEY=0, RESTART_SECONDS=0)
        first.wait()
    assert titles(cli) == post_titles(range(8))
    assert min(site.gaps(host=2)) >= 0.2 and not site.paths("/private")


def test_a_new_post_is_fetched_before_the_backlog_of_an_earlier_start(cli, frontier_url):
    cli.settings = {"REDIS_URL": frontier_url, "DOWNLOAD_DELAY": 0.05, "RESTART_SECONDS": 0}
    old = [f"/post/{n}" for n in range(500)]
    with Site({"/": listing(old)} | {path: post(path[6:]) for path in old}) as site:
        for wanted in ("/post/1", "/post/new"):
            site.hits = []
            node = start_crawl(cli, site.url())
            wait_until(lambda wanted=wanted: f"Post number {wanted[6:]}" in titles(cli))
            node.process.terminate()
            node.wait()
            priority = fresh_priority()  # Links that are found within one second are equally fresh.
            wait_until(lambda priority=priority: fresh_priority() > priority)
            site.pages |= {"/": listing([*old, "/post/new"]), "/post/new": post("new")}
    assert [hit.path for hit in site.hits if hit.path != "/robots.txt"].index("/post/new") <= 3
    assert [row.title for row in rows(cli) if not row.is_archive] == ["Post number new"]


def test_each_start_url_has_a_health_and_the_summary_names_those_that_failed(cli):
    answers = [post(1), Reply(status=404), Reply(status=403), listing([])]
    with Site(lambda hit: answers[int(hit.host[-1]) - 1] if hit.path == "/" else None, hosts=4) as site:
        urls = [site.url(host=number) for number in range(1, 5)]
        log = crawl(cli, " ".join(urls)).stderr
    assert [url for url in urls if f"{url} failed" in log] == urls[1:3]
    listed = json.loads(cli.run("sites", "list", "--json").stdout)
    assert [each["state"] for each in listed] == ["fine", "down", "blocked", "no posts found"]
    assert {each["mode"] for each in listed} == {"crawled"}


def test_a_thread_has_its_own_url_and_entries_that_share_a_link_are_a_post_each(cli):
    def answer(hit):
        if hit.path.startswith("/thread/7"):
            replies = [f"/thread/7?post={n}" for n in range(30, 45)]
            return page("A thread", "Writer A", replies, '<link rel="canonical" href="/thread/7">')
        entries = [(f"Release {n}", "Team", site.url("/changes")) for n in range(2)]
        entries += [(f"Note {n}", "Team", site.url(f"/notes#n{n}")) for n in range(2)]
        return {"/": listing(["/thread/7?post=36", "/feed"]), "/feed": rss(*entries)}.get(hit.path)

    with Site(answer) as site:
        log = crawl(cli, site.url()).stderr
    assert sorted((row.title, row.url.removeprefix(site.url(""))) for row in rows(cli)) == [
        ("A thread", "/thread/7"),
        ("Note 0", "/notes#n0"),
        ("Note 1", "/notes#n1"),
        ("Release 0", "/changes"),
        ("Release 1", "/changes"),
    ]
    assert "misread" not in log


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_start_file_as_people_save_it(tmp_path, encoding):
    path = tmp_path / "starts.txt"
    path.write_bytes(
        '# 我的网站列表，每行一个\r\n\r\n  example.org/a # 博客\r\n"http://example.net/"\r\n'.encode(encoding)
    )
    assert rules_from("", str(path), "", "")[0].start == ["https://example.org/a", "http://example.net/"]


@pytest.mark.parametrize("line", ["ftp://example.net/", "http://example.net/ http://example.com/"])
def test_a_bad_line_in_a_start_file_is_named(tmp_path, line):
    (tmp_path / "starts.txt").write_text(f"example.org\n{line}\n")
    with pytest.raises(ConfigError, match="line 2"):
        rules_from("", str(tmp_path / "starts.txt"), "", "")
