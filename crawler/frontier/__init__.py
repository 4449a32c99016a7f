"""The frontier: what to fetch next, and when."""

import math

from shardcrawl.crawler.frontier.base import Frontier, Policy
from shardcrawl.pipelines.config import Config

__all__ = ["open_frontier", "policy_from", "uses_redis"]

_LONGEST_S = 10**10  # Three centuries. Longer times would lose digits in Lua.


def policy_from(config: Config) -> Policy:
    """The settings that a backend needs. Times round up."""

    def whole(name: str, scale: int, minimum: float = 0) -> int:
        return math.ceil(round(min(config.number(name, minimum), _LONGEST_S) * scale, 6))

    lease_ms = whole("LEASE_SECONDS", 1000, 0.1)
    return Policy(
        lease_ms=lease_ms,
        max_lease_ms=max(lease_ms, whole("MAX_LEASE_SECONDS", 1000, 0.1)),
        delay_ms=whole("DOWNLOAD_DELAY", 1000),
        slots=config.integer("CONCURRENT_REQUESTS_PER_DOMAIN", 1),
        seen_ttl_s=whole("SEEN_TTL", 1),
        listing_ttl_s=whole("LISTING_TTL", 1),
        restart_s=whole("RESTART_SECONDS", 1),
    )


def uses_redis(config: Config) -> bool:
    """Whether the settings name a Redis server, in any of the ways that scrapy-redis accepts."""
    return any(config.text(name) for name in ("REDIS_URL", "REDIS_HOST", "REDIS_PORT")) or any(
        config.mapping("REDIS_PARAMS").get(name) for name in ("url", "host", "port", "unix_socket_path")
    )


def open_frontier(config: Config, *, read_only: bool = False) -> Frontier:
    """Redis if the settings name a server, else SQLite under DATA_DIR. Fails at once if it is unusable.

    With `read_only`, an absent frontier reads as empty and nothing is created.
    """
    policy = policy_from(config)
    if uses_redis(config):
        from shardcrawl.crawler.frontier.redis import RedisFrontier

        return RedisFrontier(config, policy, read_only=read_only)
    from shardcrawl.crawler.frontier.sqlite import SqliteFrontier

    return SqliteFrontier(config.path("DATA_DIR") / "frontier.sqlite3", policy, read_only=read_only)
