"""Builds the parts that run a node's leases, and hands each what it needs."""

import logging
from functools import partial

from scrapy import Spider, signals
from scrapy.crawler import Crawler

from shardcrawl.crawler.frontier.base import Frontier
from shardcrawl.crawler.node.callbacks import Callbacks
from shardcrawl.crawler.node.feeds import Feeds
from shardcrawl.crawler.node.fetch import Fetch
from shardcrawl.crawler.node.guest.cookies import SharedCookies
from shardcrawl.crawler.node.guest.differences import left_in_redis
from shardcrawl.crawler.node.guest.hooks import GuestHooks
from shardcrawl.crawler.node.heartbeat import Heartbeat
from shardcrawl.crawler.node.hooks import Hooks
from shardcrawl.crawler.node.intake import Intake
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.local import Local
from shardcrawl.crawler.node.membership import Membership, arguments_of
from shardcrawl.crawler.node.node import Node
from shardcrawl.crawler.node.robots import RobotsSteps
from shardcrawl.crawler.node.runner import Runner
from shardcrawl.crawler.node.store_watch import StoreWatch
from shardcrawl.crawler.node.turns import Turns
from shardcrawl.crawler.node.visit import Visit
from shardcrawl.pipelines.dedup import DedupPipeline

logger = logging.getLogger(__name__)


def wire(crawler: Crawler, spider: Spider, node: Node) -> Runner:
    channel, leases, engine, starts = node.channel, node.leases, node.engine, node.starts
    config, politeness, counts, background = node.config, node.politeness, node.counts, node.background
    hooks = spider if isinstance(spider, Hooks) else GuestHooks(politeness.by_slot)
    is_guest = hooks is not spider

    heartbeat = Heartbeat(channel, node.name, counts)
    membership = Membership(config, node.name, arguments_of(spider) if is_guest else {}, heartbeat)
    cookies = None
    if is_guest and (jars := engine.cookie_jars()) is not None:
        cookies = SharedCookies(channel, membership, jars)
        crawler.signals.connect(cookies.response_downloaded, signals.response_downloaded)

    feeds = Feeds(engine)
    concurrent_items = max(1, config.integer("CONCURRENT_ITEMS"))
    callbacks = Callbacks(engine, feeds, politeness, concurrent_items, pipelines_change_items=is_guest)
    crawler.signals.connect(callbacks.item_dropped, signals.item_dropped)
    crawler.signals.connect(callbacks.item_failed, signals.item_error)

    turns = Turns(channel, leases, engine, node.origins, politeness)
    local = Local(spider, hooks, engine, channel, membership, callbacks, cookies, politeness, counts)
    intake = Intake(spider, hooks, starts, leases, channel, membership, local, counts, background)
    new_visit = partial(
        Visit,
        spider=spider,
        hooks=hooks,
        engine=engine,
        leases=leases,
        origins=node.origins,
        robots=RobotsSteps(node.origins, politeness, counts),
        starts=starts,
        intake=intake,
        callbacks=callbacks,
        local=local,
        turns=turns,
        cookies=cookies,
        politeness=politeness,
        counts=counts,
        fail=node.fail,
    )

    store_watch = StoreWatch(config, engine, channel, leases, starts, background)

    async def visit(job: Job) -> None:
        await new_visit(job, Fetch(job, engine, leases, politeness)).run()

    def set_up(frontier: Frontier) -> None:
        left = left_in_redis(crawler.settings, spider.name) if is_guest else []
        for warning in (*frontier.warnings(), *left):
            logger.warning("%s", warning)
        pipeline = crawler.get_item_pipeline(DedupPipeline)
        if pipeline and pipeline.committer:
            store_watch.open(frontier, pipeline.committer)
        membership.join(frontier, wait_for_the_dead=is_guest)

    def on_open() -> None:
        if membership.continues:
            feeds.keep_earlier_items()
        runner.start()

    runner = Runner(
        channel,
        leases,
        engine,
        starts,
        intake,
        callbacks,
        heartbeat,
        membership,
        store_watch,
        background,
        visit,
    )
    engine.send_downloads_to(turns.send)
    channel.set_up, channel.on_open = set_up, on_open
    channel.on_idle = [leases.renew_all, heartbeat.send]
    return runner
