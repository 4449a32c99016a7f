"""From the connection settings, which are scrapy-redis's, to a connection that never retries by itself."""

import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from scrapy.settings import BaseSettings
from scrapy_redis.connection import get_redis_from_settings

from shardcrawl.crawler.frontier.redis import sentinel
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError

_DEFAULTS = {"socket_timeout": 10, "socket_connect_timeout": 5, "socket_keepalive": True}
_FIXED = {"decode_responses": False, "protocol": 2, "health_check_interval": 0, "encoding": "utf-8"}
# A hidden retry could repeat a step whose first reply was lost, and would hide an outage from the node.
_NO_RETRY = {"retry": Retry(NoBackoff(), 0), "retry_on_timeout": False, "retry_on_error": []}


class Link(NamedTuple):
    connection: Any  # Of redis-py. It is not connected yet.
    address: str  # For messages. It holds no password.
    sentinels: sentinel.Sentinels | None


def make_connection(config: Config) -> Link:
    params: dict[str, Any] = _DEFAULTS | config.mapping("REDIS_PARAMS") | _FIXED
    given = params.pop("url", None)
    url, sentinel_options = config.text("REDIS_URL") or str(given or ""), params.pop("sentinel_kwargs", {})
    settings = {name: str(config.integer(name)) for name in ("REDIS_PORT", "REDIS_DB") if config.text(name)}
    sentinels = None
    try:
        if url.startswith(sentinel.SCHEME):
            sentinels = sentinel.Sentinels(url, sentinel_options)
            url = sentinels.primary_url
        if url:
            _check_url(url)
        settings |= {"REDIS_URL": url, "REDIS_HOST": config.text("REDIS_HOST")}
        pool = get_redis_from_settings(BaseSettings({**settings, "REDIS_PARAMS": params})).connection_pool
        options = pool.connection_kwargs
        options.update(_FIXED | _NO_RETRY)  # The URL's query may have set them.
        connection = pool.make_connection()
    except (TypeError, ValueError, NameError, ImportError, AttributeError, redis.RedisError) as error:
        raise ConfigError(f"Redis refuses an option: {error}. Check REDIS_URL and REDIS_PARAMS.") from None
    if sentinels:
        place = f"{sentinels.servers}/{sentinels.service}"
    else:
        place = options.get("path") or f"{options.get('host', 'localhost')}:{options.get('port', 6379)}"
    return Link(connection, f"{place}/{options.get('db') or 0}", sentinels)


def _check_url(url: str) -> None:
    """redis-py would read `redis://` as localhost, and a mistyped database as 0."""
    if url.startswith("redis+cluster://"):
        raise ConfigError("Redis Cluster is not supported. Set REDIS_URL to one server, or to its sentinels.")
    try:
        parts = urlsplit(url)
        if parts.scheme == "unix":
            is_sound = bool(parts.path)
        else:
            has_address = parts.scheme in ("redis", "rediss") and parts.hostname and parts.port != 0
            is_sound = bool(has_address and re.fullmatch(r"/?[0-9]*/?", parts.path))
        is_sound = is_sound and not parts.fragment and ("@" not in parts.query or "=" in parts.query)
    except ValueError:
        is_sound = False
    if not is_sound:  # It is not shown: in a malformed URL there is no telling where the password is.
        raise ConfigError(
            "REDIS_URL is malformed. Write it as redis://[:password@]host[:port][/db], "
            "and percent-encode any / ? # or @ in the password."
        )
