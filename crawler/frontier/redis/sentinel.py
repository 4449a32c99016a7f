"""Finds the primary that Redis Sentinel names, for a `redis+sentinel://` URL."""

import re
import time
from typing import Any
from urllib.parse import unquote, urlsplit

from redis.backoff import NoBackoff
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError, Sentinel

from shardcrawl.pipelines.errors import ConfigError, UnavailableError

SCHEME = "redis+sentinel://"

_URL = re.compile(r"(?P<login>[^/?#]*@)?(?P<servers>[^/?#@]+)/(?P<service>[^/?#@]+)(?P<rest>(?:[/?].*)?)")
_DEFAULT_PORT = 26379
_ASK_AGAIN_S = 1.0
_OPTIONS = {"socket_timeout": 1, "socket_connect_timeout": 1, "protocol": 2, "retry": Retry(NoBackoff(), 0)}


class Sentinels:
    def __init__(self, url: str, options: dict[str, Any]) -> None:
        """`options` are for the connections to the sentinels themselves, as redis-py takes them."""
        parts = _URL.fullmatch(url.removeprefix(SCHEME))
        try:
            places = [urlsplit(f"//{server}") for server in parts["servers"].split(",")] if parts else []
            servers = [(place.hostname or "", place.port or _DEFAULT_PORT) for place in places]
        except ValueError:
            servers = []
        if not (parts and servers and all(host for host, _ in servers)):
            raise ConfigError(
                f"REDIS_URL is malformed. Write {SCHEME}[:password@]host:port[,host:port]/SERVICE[/db], "
                "and percent-encode any / ? # or @ in the password."
            )
        self.service = unquote(parts["service"])
        self.servers = parts["servers"]
        # The host is a placeholder: each connection is pointed at the primary of that moment.
        self.primary_url = f"redis://{parts['login'] or ''}localhost{parts['rest']}"
        self._sentinel = Sentinel(servers, sentinel_kwargs=_OPTIONS | options)
        self._ask_at = 0.0

    def primary(self) -> tuple[str, int]:
        asked_at = time.monotonic()
        try:
            host, port = self._sentinel.discover_master(self.service)
        except MasterNotFoundError as error:
            if "AuthenticationError" in str(error):
                raise ConfigError(
                    f"The sentinels at {self.servers} want a password, or another. Give it in REDIS_PARAMS, "
                    'as {"sentinel_kwargs": {"password": "..."}}.'
                ) from None
            raise UnavailableError(
                f"No sentinel at {self.servers} names a live primary for {self.service}. "
                "Check the servers and REDIS_URL."
            ) from None
        finally:
            # Sentinels that hang must not take more than a tenth of the caller's time.
            now = time.monotonic()
            self._ask_at = now + max(_ASK_AGAIN_S, 10 * (now - asked_at))
        return host, port

    def have_replaced(self, primary: tuple[str, int]) -> bool:
        """Asks once a second. A primary that was replaced goes on serving its clients until it is told."""
        if time.monotonic() < self._ask_at:
            return False
        try:
            return self.primary() != primary
        except UnavailableError:
            return False
