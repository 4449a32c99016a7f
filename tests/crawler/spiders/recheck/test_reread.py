"""`reread`: what a page means for its row, and the command against a site on loopback."""

from datetime import UTC, datetime

import pytest

from shardcrawl.crawler.extract import Headers, read
from shardcrawl.crawler.extract.rules import SiteRule, load_rules
from shardcrawl.crawler.sites import NewSite, Sites
from shardcrawl.crawler.spiders.recheck.reading import Reading, after_recheck, after_reread, is_no_post
from shardcrawl.crawler.spiders.recheck.reread import queue_rereads
from shardcrawl.crawler.spiders.recheck.verdict import Reply, judge
from shardcrawl.pipelines.record import PageItem
from shardcrawl.pipelines.store import Record, Row, open_store
from tests.support import site as web
from tests.support.crawl import FAST, config_of, frontier_status, rows
from tests.support.site import Site, listing, page

URL = "http://blog.example/2024/tides"
RULE = SiteRule([URL])
NOW = datetime.now(UTC)
ROW = Row(
    1, "Spring tides", "Ann", URL, "", NOW, True, None, 0, "", 0, {"tag": "sea"}, 0, None, "", source="page"
)
ARCHIVE = listing([f"/2024/post-{number}" for number in range(20)])


def answer(html, *, status=200, final=URL, rule=RULE, row=ROW):
    found = read(html.encode(), final, Headers("text/html"), rule)
    reply = Reply(final, status, html, found.dead)
    return judge(URL, row.title, reply), Reading(URL, reply, found, rule, NOW)


def test_a_recheck_takes_a_new_headline_and_keeps_what_the_page_does_not_give():
    record = after_recheck(ROW, answer(page("Neap tides", "Bob"))[1])
    assert (record.title, record.author, record.extra) == ("Neap tides", "Bob", {"tag": "sea"})
    assert after_recheck(ROW, answer(page("Spring tides", "Bob"))[1]) is None
    assert after_recheck(ROW, answer(ARCHIVE)[1]) is None
    assert after_recheck(ROW._replace(variant="a:b"), answer(page("Neap tides", "Bob"))[1]) is None


def test_a_recheck_with_no_rule_does_not_undo_what_a_rule_picked():
    html = page("The harbour blog", "Ann", text="<b>Spring tides</b> are the highest of the month.")
    assert after_recheck(ROW, answer(html, rule=None)[1]) is None
    assert after_recheck(ROW, answer(html)[1]).title == "The harbour blog"


def test_a_reread_drops_a_misread_author_but_not_one_from_a_feed():
    rule = SiteRule([URL], title="h2")
    html = "<html><body><h2>Spring tides</h2><p>Share this</p></body></html>"
    for stored, now in (("Share this", ""), ("Ann", "Ann")):
        assert after_reread(ROW._replace(author=stored), *answer(html, rule=rule)).author == now


def test_a_reread_takes_no_other_post_that_a_redirect_leads_to():
    assert after_reread(ROW, *answer(page("Coffee", "Bob"), final="http://blog.example/coffee")) is None


@pytest.mark.parametrize(
    ("html", "how", "is_hidden"),
    [
        (ARCHIVE, {}, True),
        (ARCHIVE, {"row": ROW._replace(source="item")}, True),
        (page("Spring tides", "Ann", head='<meta name="robots" content="noindex">'), {}, True),
        (
            page("Spring tides", "Ann", text="Withdrawn"),
            {"rule": SiteRule([URL], dead_if=["Withdrawn"])},
            True,
        ),
        (page("Spring tides", "Ann"), {}, False),
        (ARCHIVE, {"row": ROW._replace(source="file")}, False),
        (ARCHIVE, {"row": ROW._replace(source="item"), "rule": SiteRule([URL], item=".x", title="a")}, False),
        (ARCHIVE, {"status": 404}, False),
        (ARCHIVE, {"status": 503}, False),
        (ARCHIVE, {"final": "http://blog.example/"}, False),
        (page("Just a moment..."), {}, False),
        ("<html><body><div id=app></div></body></html>", {}, False),
    ],
)
def test_only_a_page_that_is_there_and_is_no_post_is_hidden(html, how, is_hidden):
    assert is_no_post(how.get("row", ROW), *answer(html, **how)) is is_hidden


def fill(cli, titles):
    with open_store(config_of(cli)) as store:
        for url, title in titles.items():
            store.save(
                [Record.from_item(PageItem({"title": title, "author": "Ann", "url": url}, fetched_url=url))]
            )


def current(cli):
    return sorted((row.title, row.post_id) for row in rows(cli) if row.is_current)


def test_a_mended_rule_mends_the_rows_of_one_host(cli, frontier_url):
    cli.settings |= FAST | {"REDIS_URL": frontier_url, "RETRY_TIMES": 0}
    pages = {f"/p/{n}": page("Home", "Ann", text=f"<b class=name>Real title {n}</b>") for n in range(4)}
    pages |= {"/tag/tea": ARCHIVE, "/down": web.Reply(status=503)}
    with Site(pages, hosts=2) as site:
        paths = {"/p/0": "Real titel 0", "/p/1": "Real title 1", "/tag/tea": "Archive", "/down": "Down"}
        paths |= {"/print/1": "Printed", "/p/2": "Home", "/p/3": "Home"}
        fill(
            cli, {site.url(path): title for path, title in paths.items()} | {site.url("/p/0", 2): "Elsewhere"}
        )
        rules = cli.folder / "sites.toml"
        rules.write_text(f'[[site]]\nstart = "{site.url()}"\ntitle = "b.name"\ndeny = "/print/"')

        one = cli.run("reread", "--url", site.url("/p/0"), "--sites", rules)
        assert "1 mended" in one.stderr and list(site.paths("/p/")) == ["/p/0"]
        with open_store(config_of(cli)) as store:
            Sites(store).add([NewSite.at(site.url())])
            Sites(store).set_rule(*Sites(store).keys([site.url()]), *load_rules(str(rules)))
        assert queue_rereads(config_of(cli), host="127.0.0.1") == 6
        done = cli.run("reread", "--host", "127.0.0.1")

    assert [title for title, _ in current(cli)] == [
        "Down",
        "Elsewhere",
        *(f"Real title {n}" for n in range(4)),
    ]
    assert current(cli)[2:4] == [("Real title 0", 1), ("Real title 1", 2)]
    assert "2 hidden, 2 unchanged, 1 not read" in done.stderr and "Traceback" not in done.stderr
    assert (site.paths()["/p/1"], site.paths()["/print/1"], frontier_status(cli).dead_letters) == (1, 0, [])


def test_a_reread_that_can_do_nothing_says_so(cli):
    cli.settings |= FAST
    with Site() as site:
        fill(cli, {site.url("/gone"): "Gone"})
        assert "No post of other.example" in cli.refused("reread", "--host", "other.example")
        assert "missing.toml" in cli.refused("reread", "--host", "127.0.0.1", "--sites", "missing.toml")
        assert not frontier_status(cli).spiders
        done = cli.start("reread", "--url", site.url("/gone")).wait(code=1)
    assert "HTTP 404" in done.stderr and current(cli) == [("Gone", 1)]
