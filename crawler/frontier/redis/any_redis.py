"""A redis-py client for any REDIS_URL. scrapy-redis's own spiders and pipeline need it, as `redis_cls`."""

from typing import Any

import redis
from redis.cluster import ClusterNode
from redis.connection import parse_url

from shardcrawl.crawler.frontier.redis.address import read_group


class AnyRedis(redis.Redis):
    @classmethod
    def from_url(cls, url: str, **options: Any) -> Any:
        sentinel_options = options.pop("sentinel_kwargs", {})
        if not (group := read_group(url)):
            return redis.Redis.from_url(url, **options)
        options |= parse_url(group.primary_url)  # type: ignore[no-untyped-call]
        options["ssl"] = bool(options.pop("connection_class", None))
        for name in ("host", "port", "retry_on_timeout"):
            options.pop(name, None)
        if group.kind == "sentinel":
            sentinel = redis.Sentinel(group.seeds, sentinel_kwargs=sentinel_options)
            return sentinel.master_for(group.service, **options)
        options.pop("db", None)
        seeds = [ClusterNode(*seed) for seed in group.seeds]  # type: ignore[no-untyped-call]
        return redis.RedisCluster(startup_nodes=seeds, **options)
