"""Looks up host names, and keeps requests away from private addresses."""

import asyncio
import ipaddress
import socket
import threading
from concurrent.futures import Future

from aiohttp.abc import AbstractResolver, ResolveResult

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.hosts import host_of

MAX_LOOKUPS = 512  # At once. A thread that waits for a name server costs some 30 KB.
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class PrivateAddressError(ConfigError):
    def __init__(self, host: str) -> None:
        super().__init__(f"{host} is a private address. If it is yours, set ALLOW_PRIVATE_HOSTS=1.")


def is_private(address: str) -> bool:
    """True for an IP address that is not on the public internet. False for a name."""
    try:
        ip = ipaddress.ip_address(address.partition("%")[0])
    except ValueError:
        return False
    if ip in _NAT64:
        ip = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF)
    elif isinstance(ip, ipaddress.IPv6Address):
        ip = ip.ipv4_mapped or ip.sixtofour or ip
    return not ip.is_global or ip.is_multicast


def names_private_host(host: str) -> bool:
    """Whether the name alone shows that a host is private. Behind a proxy, nothing more can be known."""
    host = host.strip("[]").rstrip(".")
    return is_private(host) or host.rpartition(".")[2] == "localhost"


def require_public(config: Config, url: str) -> None:
    """Raise `PrivateAddressError` if the host of `url` is private and may not be. It blocks."""
    if config.flag("ALLOW_PRIVATE_HOSTS"):
        return
    host = host_of(url)
    if names_private_host(host) or any(is_private(each["host"]) for each in _addresses_if_any(host)):
        raise PrivateAddressError(host)


def _addresses_if_any(host: str) -> list[ResolveResult]:
    try:
        return _look_up(host.strip("[]"), 0, socket.AF_UNSPEC)
    except OSError:
        return []


class Resolver(AbstractResolver):
    """Asks the system's resolver, on a thread for each name, so that a slow name delays no other.

    The event loop's own lookups share a few threads, and under uvloop only two. A pool would also keep the
    process from exiting until its slowest lookup had ended.
    """

    def __init__(self, *, public_only: bool) -> None:
        self._public_only = public_only
        self._places = asyncio.Semaphore(MAX_LOOKUPS)

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        answer: Future[list[ResolveResult]] = Future()

        def ask() -> None:
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(_look_up(host, port, family))
                except Exception as error:
                    answer.set_exception(error)

        async with self._places:
            threading.Thread(target=ask, daemon=True).start()
            addresses = await asyncio.wrap_future(answer)
        if self._public_only:
            # These are the addresses that are connected to, so a second DNS answer cannot slip past.
            addresses = [each for each in addresses if not is_private(each["host"])]
            if not addresses:
                raise PrivateAddressError(host)
        return addresses

    async def close(self) -> None:
        pass


def _look_up(host: str, port: int, family: socket.AddressFamily) -> list[ResolveResult]:
    try:
        found = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM, flags=socket.AI_ADDRCONFIG)
    except UnicodeError as error:  # A part of the name is empty or too long.
        raise socket.gaierror(socket.EAI_NONAME, str(error)) from None
    numeric = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
    return [
        ResolveResult(hostname=host, host=str(address[0]), port=port, family=kind, proto=proto, flags=numeric)
        for kind, _, proto, _, address in found
    ]
