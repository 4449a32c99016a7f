"""Listens, and runs the app until it is told to stop."""

import os
import socket
from collections.abc import Mapping
from contextlib import suppress

import uvicorn

from shardcrawl.crawler.web.app import create_app
from shardcrawl.crawler.web.backend import Backend
from shardcrawl.crawler.web.guard import Access, refuse_misspelt_token
from shardcrawl.pipelines import alerts
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, UnavailableError
from shardcrawl.pipelines.store import open_store

_BACKLOG = 1024
_GRACE_SECONDS = 3  # An export that is still running then is cut off.
_KEEP_ALIVE_SECONDS = 75  # Longer than clients and proxies wait, so that they never write to a closed socket.


def serve(
    config: Config, host: str, port: int, watch: bool = False, command_line: Mapping[str, str] | None = None
) -> None:
    refuse_misspelt_token(config, os.environ, command_line or {})
    access = Access.from_config(config, host)
    with suppress(UnavailableError):  # An outage passes. A wrong password or a newer format does not.
        open_store(config, read_only=True).close()
    with listen(host, port) as listener, Backend(config, command_line) as backend, alerts.delivering(config):
        _drop_idle_clients(listener, config.number("WEB_IDLE_SECONDS", minimum=0.1))
        server = make_server(backend, access)
        if watch:
            backend.children.keep_watching()
        print(f"Open {_url(listener)} in a browser. Ctrl-C stops the server.", flush=True)
        server.run([listener])


def make_server(backend: Backend, access: Access) -> uvicorn.Server:
    settings = uvicorn.Config(
        create_app(backend, access),
        log_config=None,
        lifespan="off",
        ws="none",
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    return uvicorn.Server(settings)


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port < 65536:
        raise ConfigError(f"There is no port {port}. Give one from 1 to 65535, or 0 for any free one.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise ConfigError(
            f"Cannot listen on {host}:{port}: {cause}. Give another --port or --host."
        ) from error
    # Connections inherit this. Without it, a reply in two writes waits 40 ms for the client's delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _drop_idle_clients(listener: socket.socket, seconds: float) -> None:
    """A closed connection lingers until its client has read the rest. Linux can put an end to that."""
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(
            socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, min(round(2000 * seconds), 2**31 - 1)
        )


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
