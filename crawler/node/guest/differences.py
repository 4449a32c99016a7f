"""What a project has set that works otherwise here, each with its fix. A crawl says these at its start."""

from collections.abc import Iterator
from typing import Any

from scrapy import Spider
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings

from shardcrawl.crawler.frontier import uses_redis
from shardcrawl.pipelines.config import Config
from shardcrawl.settings import from_environment

_ORDER = "A host's requests go by priority, and then oldest first. Set `priority`, or DEPTH_PRIORITY."
_KEYS = "Set JOB_NAME to keep two jobs of a spider apart, and REDIS_PREFIX for two projects."
_JITTER = "The gap between downloads is exact. Set DOWNLOAD_DELAY to the least that you want."
_FILTER = (
    "The frontier drops repeated requests. Set REQUEST_FINGERPRINTER_CLASS to say which are the same, or "
    "pass dont_filter=True."
)
_UNUSED = {
    "DUPEFILTER_CLASS": _FILTER,
    "DUPEFILTER_DEBUG": "Repeated requests are only counted, as dupefilter/filtered.",
    "SCHEDULER_QUEUE_CLASS": _ORDER,
    "SCHEDULER_PRIORITY_QUEUE": _ORDER,
    "SCHEDULER_MEMORY_QUEUE": _ORDER,
    "SCHEDULER_DISK_QUEUE": _ORDER,
    "SCHEDULER_QUEUE_KEY": _KEYS,
    "SCHEDULER_DUPEFILTER_KEY": _KEYS,
    "SCHEDULER_SERIALIZER": "Requests are stored as JSON. Name other types in META_SERIALIZERS.",
    "SCHEDULER_IDLE_BEFORE_CLOSE": "A node ends when no node has work left. WORKER=1 makes it wait.",
    "DOWNLOAD_DELAY_JITTER": _JITTER,
    "RANDOMIZE_DOWNLOAD_DELAY": _JITTER,
    "CONCURRENT_REQUESTS_PER_IP": "Limits hold for each host. Set CONCURRENT_REQUESTS_PER_DOMAIN.",
    "ROBOTSTXT_PARSER": "robots.txt is read as RFC 9309 says. Remove the setting.",
    "DOWNLOADER": "Only its middlewares and handlers are. Move its work into a downloader middleware.",
    "JOBDIR": "Only `spider.state` is kept there. The frontier keeps the queue; JOB_NAME names a job.",
}
# These values ask for what happens here anyway.
_SAME = (
    "scrapy_redis.dupefilter.RFPDupeFilter",
    "scrapy_redis.queue.PriorityQueue",
    "scrapy_redis.queue.SpiderPriorityQueue",
)


def differences(settings: BaseSettings, spider: type[Spider] | None = None) -> Iterator[str]:
    config = Config.from_settings(settings)
    yield from _politeness(settings, config)
    for name, fix in _UNUSED.items():
        value = settings[name]
        if value and _is_set(settings, name) and value not in (*_SAME, getattr(default_settings, name, None)):
            yield f"{name} is not used. {fix}"
    if "scrapy_redis" in config.text("DUPEFILTER_CLASS") and not uses_redis(config):
        yield (
            "No Redis server is named, so the frontier is a SQLite file, and not Redis on localhost. "
            "Set REDIS_URL."
        )
    if spider and _has_own_idle_handler(spider):
        yield (
            f"{spider.__name__}.spider_idle is not called: the node takes the pushed start URLs itself. "
            "Connect your code to the spider_idle signal under another name."
        )


def left_in_redis(settings: BaseSettings, spider: str) -> list[str]:
    """What scrapy-redis's scheduler has kept for the spider. It blocks, and changes nothing."""
    params = settings.getdict("REDIS_PARAMS")
    if not any(settings[f"REDIS_{name.upper()}"] or params.get(name) for name in ("url", "host", "port")):
        return []
    from redis import RedisError
    from scrapy_redis import connection, defaults

    queue = settings.get("SCHEDULER_QUEUE_KEY", defaults.SCHEDULER_QUEUE_KEY)
    seen = settings.get("SCHEDULER_DUPEFILTER_KEY", defaults.SCHEDULER_DUPEFILTER_KEY)
    try:
        queue, seen = queue % {"spider": spider}, seen % {"spider": spider}
        with connection.from_settings(settings) as server:
            has_queue, has_seen = server.exists(queue), server.exists(seen)
    except (RedisError, ValueError, KeyError):  # Then scrapy-redis could not have kept anything either.
        return []
    said = []
    if has_queue:
        said.append(
            f"scrapy-redis left requests in the Redis key {queue}, and they are not read. Run the spider "
            "under scrapy_redis.scheduler.Scheduler until that is drained, or delete the key."
        )
    if has_seen:
        said.append(
            f"scrapy-redis's seen set, the Redis key {seen}, is not read, so its pages are fetched again. "
            "Delete the key when you have moved."
        )
    return said


def _is_set(settings: BaseSettings, name: str) -> bool:
    """By the user, and not by Scrapy or by one of its commands."""
    return (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["command"] or name in from_environment()


def _politeness(settings: BaseSettings, config: Config) -> Iterator[str]:
    delay_s, slots = config.number("DOWNLOAD_DELAY"), config.integer("CONCURRENT_REQUESTS_PER_DOMAIN", 1)
    if not _is_set(settings, "DOWNLOAD_DELAY"):
        yield (
            f"DOWNLOAD_DELAY is not set, so each host gets a delay of {delay_s:g} s, where Scrapy has none. "
            "Set DOWNLOAD_DELAY = 0 for no delay."
        )
    elif not (delay_s or _is_set(settings, "CONCURRENT_REQUESTS_PER_DOMAIN")):
        yield (
            "CONCURRENT_REQUESTS_PER_DOMAIN is not set, so each host gets one download at a time, where "
            f"Scrapy allows {default_settings.CONCURRENT_REQUESTS_PER_DOMAIN}. Set it to allow more."
        )
    elif delay_s and slots > 1:
        yield (
            "With a DOWNLOAD_DELAY, each host gets one download at a time, over all nodes. "
            "Set DOWNLOAD_DELAY = 0 for CONCURRENT_REQUESTS_PER_DOMAIN to count."
        )
    if any("." not in name and name != "localhost" for name in config.mapping("DOWNLOAD_SLOTS")):
        yield (
            "The limits of a named slot in DOWNLOAD_SLOTS hold for each of its hosts, and not for them "
            "together. Lower them if its hosts are one server."
        )


def _has_own_idle_handler(spider: Any) -> bool:
    if not hasattr(spider, "make_request_from_data"):
        return False
    return not getattr(spider, "spider_idle", _has_own_idle_handler).__module__.startswith("scrapy_redis")
