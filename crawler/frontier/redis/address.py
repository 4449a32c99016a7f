"""From the connection settings, which are scrapy-redis's, to connections that never retry by themselves."""

import re
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from scrapy.settings import BaseSettings
from scrapy_redis.connection import get_redis_from_settings

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError

Address = tuple[str, int]

_DEFAULTS = {"socket_timeout": 10, "socket_connect_timeout": 5, "socket_keepalive": True}
_FIXED = {"decode_responses": False, "protocol": 2, "health_check_interval": 0, "encoding": "utf-8"}
# A hidden retry could repeat a step whose first reply was lost, and would hide an outage from the node.
NO_RETRY: dict[str, Any] = {"retry": Retry(NoBackoff(), 0)}

_GROUP_SCHEME = re.compile(r"(rediss?)\+(sentinel|cluster)://")
_SERVERS = r"(?P<login>[^/?#]*@)?(?P<servers>[^/?#@]+)"
_GROUP_FORMS = {
    "sentinel": (rf"{_SERVERS}/(?P<service>[^/?#@]+)(?P<rest>(?:[/?].*)?)", "/SERVICE[/db]", 26379),
    "cluster": (rf"{_SERVERS}(?P<service>)(?P<rest>(?:/0?)?(?:\?.*)?)", "", 6379),
}


class Group(NamedTuple):
    """What a `redis+sentinel://` or `redis+cluster://` URL says."""

    kind: str
    seeds: list[Address]  # The servers that can be asked where the primaries are.
    service: str  # Empty for a cluster.
    name: str  # For messages.
    primary_url: str  # How to log in to a primary. Its host is a placeholder.


class Place(NamedTuple):
    pool: redis.ConnectionPool  # Only its kind of connection and their options are used.
    name: str  # For messages. It holds no password.
    group: Group | None
    sentinel_options: dict[str, Any]

    def connection(self, address: Address | None = None, **options: Any) -> Any:
        """A connection of redis-py, which is not connected yet."""
        if address:
            options["host"], options["port"] = address
        return self.pool.connection_class(**self.pool.connection_kwargs | options)


def read_place(config: Config) -> Place:
    params: dict[str, Any] = _DEFAULTS | config.mapping("REDIS_PARAMS") | _FIXED
    given = params.pop("url", None)
    url, sentinel_options = config.text("REDIS_URL") or str(given or ""), params.pop("sentinel_kwargs", {})
    settings = {name: str(config.integer(name)) for name in ("REDIS_PORT", "REDIS_DB") if config.text(name)}
    if group := read_group(url):
        url = group.primary_url
    if url:
        _check_url(url)
    try:
        settings |= {"REDIS_URL": url, "REDIS_HOST": config.text("REDIS_HOST")}
        pool = get_redis_from_settings(BaseSettings({**settings, "REDIS_PARAMS": params})).connection_pool
        options = pool.connection_kwargs
        options.update(_FIXED | NO_RETRY, retry_on_timeout=False, retry_on_error=[])  # The URL may set them.
        pool.make_connection()
    except (TypeError, ValueError, NameError, ImportError, AttributeError, redis.RedisError) as error:
        raise ConfigError(f"Redis refuses an option: {error}. Check REDIS_URL and REDIS_PARAMS.") from None
    if group:
        server = group.name
    else:
        server = options.get("path") or f"{options.get('host', 'localhost')}:{options.get('port', 6379)}"
    return Place(pool, f"{server}/{options.get('db') or 0}", group, sentinel_options)


def read_group(url: str) -> Group | None:
    if not (scheme := _GROUP_SCHEME.match(url)):
        return None
    form, ending, default_port = _GROUP_FORMS[scheme[2]]
    parts = re.fullmatch(form, url[scheme.end() :])
    try:
        servers = [urlsplit(f"//{server}") for server in parts["servers"].split(",")] if parts else []
        seeds = [(server.hostname or "", server.port or default_port) for server in servers]
    except ValueError:
        seeds = []
    if not (parts and seeds and all(host for host, _ in seeds)):
        raise ConfigError(
            f"REDIS_URL is malformed. Write it as {scheme[0]}[:password@]host:port[,host:port]{ending}, "
            "and percent-encode any / ? # or @ in the password."
        )
    name = f"{parts['servers']}/{parts['service']}".rstrip("/")
    primary_url = f"{scheme[1]}://{parts['login'] or ''}localhost{parts['rest']}"
    return Group(scheme[2], seeds, unquote(parts["service"]), name, primary_url)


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
