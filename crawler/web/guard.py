"""Who may ask, and the headers on every answer."""

import base64
import hmac
import ipaddress
import re
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",  # A crawled site never learns what was searched for.
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


@dataclass(frozen=True)
class Access:
    token: str
    names: frozenset[str] | None  # Host names to answer to, besides localhost and addresses. None: any.

    @classmethod
    def from_config(cls, config: Config, host: str) -> "Access":
        """The rules for an app that listens on `host`. Raises `ConfigError` if that would expose it."""
        token, local = config.text("WEB_TOKEN"), is_loopback(host)
        if not (config.flag("WEB_PUBLIC") or local or token):
            raise ConfigError(
                f"On {host}, anyone who can reach this machine could read the store. "
                "Set SHARDCRAWL_WEB_TOKEN to a secret, or pass -s WEB_PUBLIC=1 to allow that."
            )
        names = frozenset(config.text("WEB_ALLOWED_HOSTS").lower().replace(",", " ").split())
        return cls(token, names if names or (local and not token) else None)

    def knows(self, host_header: str) -> bool:
        """A page on another site can point its own name at 127.0.0.1, but the header still has that name."""
        name = re.sub(r"\.?(:\d*)?$", "", host_header.lower())
        return self.names is None or name in {"localhost", *self.names} or _address(name) is not None

    def admits(self, authorization: str) -> bool:
        """Scripts send the token as a bearer. A browser asks for it, and sends it as a password."""
        if not self.token:
            return True
        scheme, _, value = authorization.partition(" ")
        given = value.strip().encode("latin-1")
        if scheme.lower() == "basic":
            try:
                given = base64.b64decode(given).partition(b":")[2]
            except ValueError:
                return False
        return hmac.compare_digest(given, self.token.encode(errors="surrogateescape"))


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        # The server leaves out the body of an answer to HEAD.
        answer = self._refusal(scope) or self._app
        return await answer({**scope, "method": "GET"}, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if not self._access.knows(headers.get("host", "localhost")):
            return JSONResponse({"detail": "Unknown host name. Add it to WEB_ALLOWED_HOSTS."}, 421)
        if not self._access.admits(headers.get("authorization", "")):
            return JSONResponse(
                {"detail": "Give WEB_TOKEN as the password, with any user name, or as a bearer token."},
                401,
                {"WWW-Authenticate": 'Basic realm="shardcrawl", charset="UTF-8"'},
            )
        if scope["method"] not in ("GET", "HEAD"):
            return JSONResponse({"detail": "This app only reads. Use GET."}, 405, {"Allow": "GET, HEAD"})
        return None
