"""What polls and pages teach, and how nodes share it, with no network."""

import pytest

from shardcrawl.crawler.extract import Page, PageKind
from shardcrawl.crawler.sites import Cause, NewSite, Sites
from shardcrawl.crawler.sites.evidence import Evidence, Sample, Trouble
from shardcrawl.crawler.sites.ledger import Errand, Ledger
from shardcrawl.crawler.sites.polling import Answer
from shardcrawl.crawler.sites.rhythm import DAY_S
from shardcrawl.crawler.sites.schedule import Budget, Planner
from shardcrawl.crawler.sites.sources import Rank, digest, guess_older, next_page
from shardcrawl.pipelines import alerts
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import open_store

HOME, FEED = "https://a.example/", "https://a.example/feed"
BUDGET, GRACE_S = Budget(100, 100, 10_000), 60


class Desk:
    """A ledger on a clock that the test moves, and a site whose feed and home page the test fills."""

    def __init__(self, store):
        self.now = 1_700_000_000.0
        self.sites = Sites(store, lambda: self.now)
        self.ledger, self.planner = Ledger(self.sites), Planner(BUDGET)
        self.shows = {HOME: ["p1"], FEED: ["p1"]}
        self.sites.add([NewSite.at(HOME, archive=False)])

    def claim(self):
        return self.ledger.claim(self.now, 1000, GRACE_S, "epoch")

    def answer(self, order):
        shown = self.shows[order.url]
        if isinstance(shown, Trouble):
            return Answer(order, trouble=shown)
        validators, window = {"If-None-Match": str(shown)}, list(map(digest, shown))
        if order.validators == validators:
            return Answer(order)
        if order.url == FEED:
            return Answer(
                order, window=window, rank=Rank.FEED, validators=validators, dates=dict.fromkeys(window)
            )
        return Answer(order, window=window, validators=validators, found=[(FEED, Rank.FEED)])

    def record(self, answer):
        return self.ledger.record([("a.example", answer)], self.planner, GRACE_S, "epoch")[0]

    def poll(self):
        """Wait until the site is due, and return the URLs that its poll asks for."""
        self.now = self.sites.get(HOME).due_at.timestamp() + 0.001
        ((_, order),), asked = self.claim(), []
        while order:
            asked.append(order.url)
            order = self.record(self.answer(order)).next_order
        return asked

    def fetched(self, url, found_by):
        self.ledger.take_samples({"a.example": [Sample(url, posts=1, title=url, found_by=found_by)]})


@pytest.fixture
def desk(store_url, tmp_path):
    with open_store(Config({"STORE_URL": store_url, "DATA_DIR": tmp_path})) as store:
        yield Desk(store)


def test_a_claim_comes_back_after_its_grace_and_an_answer_counts_once(desk):
    ((_, order),) = desk.claim()
    assert desk.claim() == []
    desk.now += GRACE_S
    assert [again for _, again in desk.claim()] == [order]
    assert desk.record(desk.answer(order)).next_order.url == FEED
    assert desk.record(desk.answer(order)) == (None, None)
    assert len(desk.sites.history("a.example").polls) == 1


def test_one_failed_poll_is_no_news_and_two_are(desk):
    desk.poll()
    working, states = desk.shows, []
    for fails in (True, False, True, True):
        desk.shows = dict.fromkeys(working, Trouble(Cause.NO_ANSWER, "timeout")) if fails else working
        desk.poll()
        states.append(desk.sites.get(HOME).health.state)
    assert states == ["fine", "fine", "fine", "down"]


def test_a_feed_that_leaves_a_post_out_is_replaced_until_it_proves_complete(desk):
    assert [desk.poll() for _ in range(11)] == [[HOME, FEED], *[[FEED]] * 9, [FEED, HOME]]
    # A feed that is only a little late keeps its place.
    desk.fetched("p2", HOME)
    desk.shows[FEED] = ["p2", "p1"]
    assert desk.poll() == [FEED]
    desk.fetched("p3", HOME)
    assert [desk.poll(), desk.poll()] == [[FEED, HOME], [HOME]]
    desk.shows[FEED] = ["p3", "p2", "p1"]
    assert [desk.poll() for _ in range(12)][-1] == [FEED]


def test_a_rarely_polled_site_is_still_compared_and_one_with_no_feed_is_walked_again(desk):
    desk.poll()
    desk.now += 5 * DAY_S
    ((_, order),) = desk.claim()
    assert desk.record(desk.answer(order)).next_order.url == HOME
    desk.shows[FEED] = GONE
    desk.sites.add([NewSite.at(HOME, archive=True)])
    walks = []
    for _ in range(120):
        desk.now += DAY_S / 40
        ((_, order),) = desk.claim()
        while order:
            walks += [desk.now] * order.explores
            order = desk.record(desk.answer(order)).next_order
    assert len(walks) == 3 and walks[2] - walks[1] >= DAY_S


def test_a_failing_site_backs_off_raises_one_alert_and_one_more_when_it_recovers(desk, monkeypatch):
    changes = []
    monkeypatch.setattr(alerts, "site_changed", lambda database, **change: changes.append(change["state"]))
    desk.poll()
    working, desk.shows = desk.shows, dict.fromkeys(desk.shows, Trouble(Cause.ERROR_STATUS, "HTTP 503"))
    gaps_s, since = [], []
    for _ in range(9):
        desk.poll()
        site = desk.sites.get(HOME)
        gaps_s.append(round(site.due_at.timestamp() - desk.now))
        since.append(site.health.since)
    assert gaps_s == [100, 200, 400, 800, 1600, 3200, 6400, 10_000, 10_000] and len(set(since[1:])) == 1
    assert desk.ledger.appetites() == {}
    desk.shows = working
    desk.poll()
    assert changes == ["down", "fine"]


def test_a_start_spreads_overdue_polls_and_applies_a_new_budget(desk):
    desk.sites.add(NewSite.at(f"s{n}.example") for n in range(299))
    desk.ledger.start(BUDGET, spread=False)
    desk.sites.database.execute("UPDATE sites SET polled_at = ?, due_at = ?", [desk.now, desk.now + 100])
    desk.ledger.start(Budget(50, 1, 1000), spread=False)
    assert desk.sites.get(HOME).due_at.timestamp() == desk.now + 50
    desk.now += 5000
    desk.ledger.start(Budget(50, 1, 1000), spread=True)
    desk.now += 14.95
    assert len(desk.claim()) == 150


def test_the_backlog_of_a_paused_site_waits_for_its_resumption(desk):
    desk.sites.pause(["a.example"])
    desk.ledger.add_errands([Errand(1, "a.example", None, "task"), Errand(2, "removed.example", 0, "task")])
    assert desk.ledger.claim_errands(desk.now, 10, GRACE_S) == []
    desk.sites.resume(["a.example"])
    claimed = desk.ledger.claim_errands(desk.now, 10, GRACE_S)
    desk.ledger.end_errands(claimed)
    assert [errand.id for errand in claimed] == [1]
    assert desk.ledger.claim_errands(desk.now + GRACE_S, 10, GRACE_S) == []


def posts(signed, **fields):
    """One post for each letter: `y` has an author, `n` has none."""
    return [Sample("", posts=1, title="unique", has_author=letter == "y", **fields) for letter in signed]


GONE = Trouble(Cause.ERROR_STATUS, "HTTP 404", lasting=True)
REFUSED = Trouble(Cause.REFUSED, "HTTP 403", lasting=True)


@pytest.mark.parametrize(
    "samples, cause",
    [
        (posts("yyyyynnn"), Cause.AUTHORS_GONE),
        (posts("yyyyynnny"), Cause.ANSWERS),
        (posts("ynynynnnnnnn"), Cause.ANSWERS),
        (posts("nnnnnnnn"), Cause.ANSWERS),
        (posts("yyyyy") + posts("nnnn", is_archive=True), Cause.ANSWERS),
        ([Sample("", posts=1, title="My blog")] * 5, Cause.SAME_TITLE),
        ([Sample("", is_entry=True)] * 3, Cause.POSTS_UNREAD),
        ([Sample("", GONE)] * 50, Cause.ANSWERS),
        ([Sample("", REFUSED)] * 5, Cause.ANSWERS),
        ([Sample("", REFUSED, is_entry=True)] * 3, Cause.REFUSED),
        ([Sample("", REFUSED, is_entry=True)] * 3 + posts("y"), Cause.ANSWERS),
        ([Sample("", Trouble(Cause.CONSENT_WALL))], Cause.CONSENT_WALL),
        ([Sample("", Trouble(Cause.LOGIN_WALL, lasting=True))] * 9, Cause.ANSWERS),
    ],
)
def test_pages_change_a_sites_health_only_when_they_are_evidence_enough(samples, cause):
    evidence = Evidence()
    for number, sample in enumerate(samples):
        evidence.take(sample._replace(url=f"/{number}", title=sample.title.replace("unique", str(number))))
    assert evidence.verdict("")[0] is cause


@pytest.mark.parametrize(
    "path, older",
    [
        ("", "page/2/"),
        ("page/2/", "page/3/"),
        ("?paged=7", "?paged=8"),
        ("news/", "news/index_1.html"),
        ("news/list_12_4.html", "news/list_12_5.html"),
        ("page/9", None),
    ],
)
def test_a_listings_pager_is_found(path, older):
    links = ["2024/2", "page/40", "?p=2", *[older] * bool(older), *["tag/a-long-name/page/2/"] * (not path)]
    page = Page(PageKind.LISTING, links=[HOME + link for link in links])
    assert next_page(HOME + path, page) == (older and HOME + older)


@pytest.mark.parametrize(
    "path, older",
    [("", "2/"), ("list-2.html", "list-3.html"), ("", "?before=99"), ("", "archive/"), ("about", None)],
)
def test_a_way_to_older_posts_is_guessed_where_there_is_no_plain_pager(path, older):
    page = Page(PageKind.LISTING, links=[HOME + link for link in ("post/41", "tags", older or "faq")])
    assert guess_older(HOME + path, page) == (older and HOME + older)
