"""Which server holds a partition now: the one that is named, or the one that sentinels or a cluster name."""

import math
import time
from typing import NamedTuple

from redis import exceptions
from redis.sentinel import MasterNotFoundError, Sentinel

from shardcrawl.crawler.frontier.redis import partitions
from shardcrawl.crawler.frontier.redis.address import NO_RETRY, Address, Group, Place
from shardcrawl.pipelines.errors import ConfigError

_ASK_AGAIN_S = 1.0
_IMPATIENT = {"socket_timeout": 2, "socket_connect_timeout": 2}  # Another server can be asked.


class Primary(NamedTuple):
    address: Address | None  # None for the server that the settings name.
    has_replica: bool = False  # The cluster knows of one, though it may not be connected at this moment.


class Directory:
    """This one is for a single server."""

    tags: tuple[str, ...] = partitions.ONE_SERVER

    def __init__(self) -> None:
        self._ask_at = -math.inf

    def refresh(self) -> None:
        """Asks once a second: a primary that was replaced goes on serving its clients until it is told."""
        asked_at = time.monotonic()
        if asked_at < self._ask_at:
            return
        try:
            self._ask()
        except exceptions.ConnectionError:
            if self._ask_at == -math.inf:
                raise
        # Servers that hang must not take more than a tenth of the caller's time.
        self._ask_at = asked_at + max(_ASK_AGAIN_S, 10 * (time.monotonic() - asked_at))

    def doubt(self) -> None:
        """The next `refresh` must get a fresh answer."""
        self._ask_at = -math.inf

    def find(self, tag: str) -> Primary:
        return Primary(None)

    def close(self) -> None:
        """Close the connections that it asks through."""

    def _ask(self) -> None:
        """Learn where the primaries are."""


class SentinelDirectory(Directory):
    def __init__(self, place: Place, group: Group) -> None:
        super().__init__()
        self._service = group.service
        options = _IMPATIENT | NO_RETRY | {"protocol": 2} | place.sentinel_options
        self._sentinel = Sentinel(group.seeds, sentinel_kwargs=options)

    def find(self, tag: str) -> Primary:
        return Primary(self._primary)

    def close(self) -> None:
        for sentinel in self._sentinel.sentinels:
            sentinel.close()

    def _ask(self) -> None:
        try:
            self._primary: Address = self._sentinel.discover_master(self._service)
        except MasterNotFoundError as error:
            if "AuthenticationError" in str(error):
                raise ConfigError(
                    "The sentinels of REDIS_URL want a password, or another. Give it in REDIS_PARAMS, "
                    'as {"sentinel_kwargs": {"password": "..."}}.'
                ) from None
            raise exceptions.ConnectionError(
                f"no sentinel names a live primary for {self._service}"
            ) from None


class ClusterDirectory(Directory):
    tags = partitions.CLUSTER

    def __init__(self, place: Place, group: Group) -> None:
        super().__init__()
        self._place = place
        self._informants = {seed: place.connection(seed, **_IMPATIENT) for seed in group.seeds}
        self._ranges: list[tuple[range, Primary]] = []

    def doubt(self) -> None:
        """The server that was asked may be the one that is behind the times."""
        super().doubt()
        self._ask_last(next(iter(self._informants)))

    def find(self, tag: str) -> Primary:
        slot = partitions.slot_of(tag)
        for slots, primary in self._ranges:
            if slot in slots:
                return primary
        raise exceptions.ConnectionError(f"no server of the cluster holds slot {slot}")

    def close(self) -> None:
        for connection in self._informants.values():
            connection.disconnect()

    def _ask(self) -> None:
        for address in list(self._informants):
            try:
                return self._read_slots(address)
            except exceptions.AuthenticationError:
                raise
            except (exceptions.ConnectionError, exceptions.TimeoutError):
                self._ask_last(address)
        raise exceptions.ConnectionError("no server of the cluster answers")

    def _ask_last(self, address: Address) -> None:
        self._informants[address] = self._informants.pop(address)

    def _read_slots(self, address: Address) -> None:
        connection = self._informants[address]
        connection.send_command("CLUSTER", "SLOTS")
        self._ranges = []
        for first, last, *owners in connection.read_response():
            # A server that does not know its own name leaves it empty.
            servers = [(host.decode() if host else address[0], port) for host, port, *_ in owners]
            self._ranges.append((range(first, last + 1), Primary(servers[0], len(servers) > 1)))
            for server in set(servers) - self._informants.keys():
                self._informants[server] = self._place.connection(server, **_IMPATIENT)


def directory_of(place: Place) -> Directory:
    if not place.group:
        return Directory()
    kind = SentinelDirectory if place.group.kind == "sentinel" else ClusterDirectory
    return kind(place, place.group)
