"""Turns the faults of Redis, and of its set-up, into words that a user can act on."""

from collections.abc import Iterator

import redis
from redis import exceptions

from shardcrawl.crawler.frontier.base import FrontierFullError
from shardcrawl.crawler.frontier.redis.keys import FORMAT
from shardcrawl.pipelines.errors import ConfigError, FormatError, ShardcrawlError, UnavailableError

MOVING = (exceptions.AskError, exceptions.TryAgainError)  # A MovedError is an AskError.
_PASSING = ("BUSY ", "MISCONF ", "NOREPLICAS ", "UNBLOCKED ")


def no_room(name: str) -> FrontierFullError:
    return FrontierFullError(f"{name} is at its maxmemory. Raise it, or let the queue drain.")


def explain(name: str, error: redis.RedisError) -> ShardcrawlError:
    text = " ".join(str(error).split()).rstrip(".")
    code, _, detail = text.partition(" ")
    if isinstance(error, exceptions.AuthenticationError | exceptions.AuthenticationWrongNumberOfArgsError):
        return ConfigError(f"{name} refused the user name or password. Check REDIS_URL.")
    if code == "FORMAT":
        return FormatError(
            f"The frontier in {name} has format {detail}, and this release reads up to {FORMAT}. "
            "Upgrade shardcrawl."
        )
    if code == "PUSHED":
        return ConfigError(
            f"The start-URL key in {name} is a {detail}, which the spider does not expect. "
            "Check REDIS_START_URLS_AS_SET and REDIS_START_URLS_AS_ZSET."
        )
    # Redis 6 wraps a script's error, so that only its words tell.
    if isinstance(error, exceptions.ReadOnlyError | exceptions.MasterDownError) or "-READONLY " in text:
        text = "it is a read-only replica"
    elif isinstance(error, MOVING):
        text = "a slot is being moved. If no resharding is under way, run `redis-cli --cluster fix`"
    elif isinstance(error, exceptions.InvalidResponse):
        text = "the answer is not that of a Redis server"
    elif isinstance(error, exceptions.ResponseError) and not _is_passing(error):
        return _refusal(name, error, text[:200])
    return UnavailableError(f"Cannot use {name}: {text[:200]}. Check the server and REDIS_URL.")


def _is_passing(error: exceptions.ResponseError) -> bool:
    return isinstance(error, exceptions.ClusterDownError) or any(word in str(error) for word in _PASSING)


def _refusal(name: str, error: exceptions.ResponseError, text: str) -> ShardcrawlError:
    if isinstance(error, exceptions.ClusterCrossSlotError):
        return ConfigError(f"{name} is part of a cluster. Begin REDIS_URL with redis+cluster://")
    if "cluster support disabled" in text:
        return ConfigError(f"{name} is no cluster. Begin REDIS_URL with redis://")
    if "user_script" in str(error) and any(
        word in text for word in ("attempt to", "WRONGTYPE", "bad argument")
    ):
        return FormatError(
            f"The frontier in {name} is damaged: {text}. If keys were evicted or deleted, run "
            "`shardcrawl reset`. If other data uses them, set another REDIS_PREFIX."
        )
    return ConfigError(
        f"{name} refused a command: {text}. Check REDIS_URL, and that its user has the rights that "
        "docs/frontier.md lists."
    )


def risks(name: str, info: dict[str, str]) -> Iterator[str]:
    """What in one server's set-up puts the promise at risk, by its INFO."""
    eviction, append_only = info.get("maxmemory_policy"), info.get("aof_enabled")
    if eviction and eviction.startswith("allkeys-"):  # volatile-* evicts only keys with an expiry.
        yield (
            f"{name} has maxmemory-policy {eviction}, so it drops queued requests when it is "
            "full. Set maxmemory-policy to noeviction."
        )
    elif eviction and eviction != "noeviction":
        yield (
            f"{name} has maxmemory-policy {eviction}, so a growing queue evicts other keys, and "
            "start URLs whose key has an expiry. Set maxmemory-policy to noeviction."
        )
    if append_only == "0":
        yield (
            f"{name} keeps no append-only file, so a crash of Redis loses the queue back to its "
            "last snapshot. Set appendonly to yes."
        )
    if eviction is None or append_only is None:
        yield (
            f"{name} does not tell its settings. Check that maxmemory-policy is noeviction and "
            "that appendonly is yes."
        )
