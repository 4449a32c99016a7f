"""From the connection settings, which are scrapy-redis's, to a connection that never retries by itself."""

import pkgutil
import re
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError

_DEFAULTS = {"socket_timeout": 10, "socket_connect_timeout": 5, "socket_keepalive": True}
# A hidden retry could repeat a step whose first reply was lost, and would hide an outage from the node.
_FIXED = {"decode_responses": False, "protocol": 2, "health_check_interval": 0}
_RETRY_OPTIONS = ("retry", "retry_on_timeout", "retry_on_error")


def make_connection(config: Config) -> tuple[Any, str]:
    """A redis-py connection, not yet connected, and its address without the password."""
    params: dict[str, Any] = _DEFAULTS | config.mapping("REDIS_PARAMS")
    if host := config.text("REDIS_HOST"):
        params["host"] = host
    for setting, name in (("REDIS_PORT", "port"), ("REDIS_DB", "db")):
        if config.text(setting):
            params[name] = config.integer(setting)
    given = params.pop("url", None)
    url = config.text("REDIS_URL") or given
    if url:
        _check_url(url)
    try:
        kind = params.pop("redis_cls", redis.Redis)
        kind = pkgutil.resolve_name(kind) if isinstance(kind, str) else kind
        params = {name: value for name, value in params.items() if name not in _RETRY_OPTIONS} | _FIXED
        pool = (kind.from_url(url, **params) if url else kind(**params)).connection_pool
        options = pool.connection_kwargs
        options.update(_FIXED, retry=Retry(NoBackoff(), 0), retry_on_timeout=False, retry_on_error=[])
        connection = pool.make_connection()
    except (TypeError, ValueError, ImportError, AttributeError, redis.RedisError) as error:
        raise ConfigError(f"Redis refuses an option: {error}. Check REDIS_URL and REDIS_PARAMS.") from None
    place = options.get("path") or f"{options.get('host', 'localhost')}:{options.get('port', 6379)}"
    return connection, f"{place}/{options.get('db') or 0}"


def _check_url(url: str) -> None:
    """redis-py would read `redis://` as localhost, and a mistyped database as 0."""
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
