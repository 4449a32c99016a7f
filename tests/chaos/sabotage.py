"""Breaks the promise inside a node, to show that the campaign notices."""

import asyncio


def ack_before_commit():
    from shardcrawl.pipelines.commits import Committer
    from shardcrawl.pipelines.store import Outcome

    save, commits = Committer.save, set()

    async def save_later(self, record):
        commits.add(asyncio.create_task(save(self, record)))
        return Outcome("new", 1)

    Committer.save = save_later


def ignore_delay():
    from shardcrawl.crawler.node.politeness import Politeness

    Politeness.with_crawl_delay = lambda self, delay_ms, crawl_delay_s: 0


def ignore_retry_after():
    from shardcrawl.crawler.node.politeness import Pause, Politeness

    Politeness.told_to_wait = lambda self, reason, asked_s, failures: Pause(0, reason, True)


def ignore_gaps():
    from shardcrawl.crawler.spiders.watch.reading import SourcePage

    SourcePage._close_gap = lambda self, order, answer: None


SABOTAGES = {
    each.__name__.replace("_", "-"): each
    for each in (ack_before_commit, ignore_delay, ignore_retry_after, ignore_gaps)
}
