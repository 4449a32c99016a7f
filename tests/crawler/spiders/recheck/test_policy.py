from datetime import UTC, datetime, timedelta

from shardcrawl.crawler.spiders.recheck.policy import HostBreaker, Policy
from shardcrawl.crawler.spiders.recheck.verdict import Finding, Verdict
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Row

DAY = datetime(2024, 3, 1, tzinfo=UTC)
VERDICTS = {
    "ok": Verdict(Finding.ALIVE),
    "404": Verdict(Finding.FAILED, "HTTP 404"),
    "503": Verdict(Finding.UNKNOWN, "HTTP 503"),
}


def after(*checks, is_valid=True):
    """The row after checks, each a day and an answer."""
    row = Row(1, "t", "", "u", "", DAY, is_valid, None, 0, "", 0, {}, 0, None, "")
    for day, answer in checks:
        check = Policy.from_config(Config()).apply(row, VERDICTS[answer], DAY + timedelta(days=day))
        row = row._replace(**check._asdict())
    return row.is_valid, row.failures, row.cause


def test_three_failures_days_apart_condemn():
    assert after((0, "404"), (2, "404")) == (True, 2, "HTTP 404")
    assert after((0, "404"), (2, "404"), (4, "404")) == (False, 3, "HTTP 404")


def test_failures_on_one_day_count_once_and_do_not_put_off_the_next():
    assert after((0, "404"), (0.4, "404"), (0.8, "404")) == (True, 1, "HTTP 404")
    assert after((0, "404"), (0.8, "404"), (1.1, "404")) == (True, 2, "HTTP 404")


def test_one_success_clears_all():
    assert after((0, "404"), (2, "404"), (4, "404"), (4.1, "ok")) == (True, 0, "")
    assert after((0, "404"), (2, "404"), (3, "ok"), (4, "404")) == (True, 1, "HTTP 404")


def test_an_outage_neither_counts_nor_clears():
    assert after((0, "503"), (2, "503"), (4, "503")) == (True, 0, "not proven: HTTP 503")
    assert after((0, "404"), (2, "404"), (3, "503"), (4, "404")) == (False, 3, "HTTP 404")


def test_only_a_success_revives_a_row_that_was_loaded_as_invalid():
    assert after((0, "404"), (1, "503"), is_valid=False) == (False, 1, "HTTP 404")
    assert after((0, "ok"), is_valid=False) == (True, 0, "")


def test_a_refusing_host_is_probed_ever_more_rarely_until_it_answers():
    breaker = HostBreaker(3)
    for _ in range(3):
        assert breaker.allows("a")
        breaker.record("a", refused=True)
    assert [turn for turn in range(1, 40) if breaker.allows("a")] == [1, 2, 4, 8, 16, 32]
    assert breaker.allows("b")
    breaker.record("a", refused=False)
    assert all(breaker.allows("a") for _ in range(5))
