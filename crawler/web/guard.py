"""Who may read, who may make changes, and the headers on every answer."""

import base64
import hmac
import ipaddress
import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches
from typing import Literal

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.settings import DEFAULTS, ENV_PREFIX

MAX_BODY_BYTES = 64 << 20
ONLY_READING = "You may only read. To make changes, start serve with WEB_WRITE=1, and give WEB_TOKEN."
CROSS_SITE = "A page of another site cannot make changes here."
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip")

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # A crawled site never learns what was searched for.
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
    read_token: str = ""
    # With "local", only a request that no proxy passed on may make changes.
    writes: Literal["never", "local", "always"] = "never"

    @classmethod
    def from_config(cls, config: Config, host: str) -> "Access":
        """The rules for an app that listens on `host`. Raises `ConfigError` if that would expose it."""
        token, read_token = config.text("WEB_TOKEN"), config.text("WEB_READ_TOKEN")
        local, public, guarded = is_loopback(host), config.flag("WEB_PUBLIC"), bool(token or read_token)
        if not (public or local or guarded):
            raise ConfigError(
                f"On {host}, anyone who can reach this machine could read the store. "
                "Set SHARDCRAWL_WEB_TOKEN to a secret, or pass -s WEB_PUBLIC=1 to allow that."
            )
        names = frozenset(config.text("WEB_ALLOWED_HOSTS").lower().replace(",", " ").split())
        checked_names = names if names or (local and not guarded) else None
        if config.flag("WEB_WRITE"):
            if not token and (read_token or not local):
                raise ConfigError("WEB_WRITE needs WEB_TOKEN here. Set SHARDCRAWL_WEB_TOKEN to a secret.")
            return cls(token, checked_names, read_token, "always")
        # A token or a proxy's name shows that others were let in, and nobody said that they may write.
        is_personal = local and not (guarded or public or names)
        if is_personal and not config.text("WEB_WRITE"):
            return cls(token, checked_names, read_token, "local")
        return cls(token, checked_names, read_token, "never")

    def knows(self, host_header: str) -> bool:
        """A page on another site can point its own name at 127.0.0.1, but the header still has that name."""
        name = re.sub(r"\.?(:\d*)?$", "", host_header.lower())
        return self.names is None or name in {"localhost", *self.names} or _address(name) is not None

    def admits(self, authorization: str) -> bool:
        tokens = [token for token in (self.token, self.read_token) if token]
        return not tokens or any(_carries(authorization, token) for token in tokens)

    def lets_write(self, headers: Headers) -> bool:
        if self.writes == "local":
            return not any(name in headers for name in _PROXY_HEADERS)
        if self.writes == "always":
            return not self.token or _carries(headers.get("authorization", ""), self.token)
        return False


def refuse_misspelt_token(config: Config, variables: Iterable[str], settings: Iterable[str]) -> None:
    """Raise if the app has no token, though one of the variables and settings seems meant to give it one."""
    if config.text("WEB_TOKEN"):
        return
    unknown = [name for name in settings if name not in DEFAULTS]
    unknown += {*variables} - {ENV_PREFIX + name for name in DEFAULTS}
    for name in unknown:
        if _looks_like_web_token(name):
            raise ConfigError(
                f"{name} is not read, so the app would ask for no token. "
                f"Set {ENV_PREFIX}WEB_TOKEN instead, or unset {name}."
            )


def _looks_like_web_token(name: str) -> bool:
    letters = re.sub("[^A-Z]", "", name.upper())
    if letters.startswith("SHARDCRAWL"):
        return SequenceMatcher(None, letters.removeprefix("SHARDCRAWL"), "WEBTOKEN").ratio() >= 0.75
    # Other programs have tokens too, so a name without our prefix must be very close.
    return bool(get_close_matches(letters, ["WEBTOKEN", "SHARDCRAWLWEBTOKEN"], cutoff=0.87))


def _carries(authorization: str, token: str) -> bool:
    """Scripts send the token as a bearer. A browser asks for it, and sends it as a password."""
    scheme, _, value = authorization.partition(" ")
    given = value.strip().encode("latin-1")
    if scheme.lower() == "basic":
        try:
            given = base64.b64decode(given).partition(b":")[2]
        except ValueError:
            return False
    return hmac.compare_digest(given, token.encode(errors="surrogateescape"))


def is_cross_site(headers: Headers) -> bool:
    """Browsers send Sec-Fetch-Site to HTTPS and localhost, and Origin with any POST. Scripts send neither."""
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


class Guard:
    """Leaves `may_write` in the state of each request that it lets through."""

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

        headers = Headers(scope=scope)
        may_write = self._access.lets_write(headers)
        # The server leaves out the body of an answer to HEAD.
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        refusal = self._refuse_anything(headers)
        if refusal is None and method != "GET":
            refusal = _refuse_change(headers, may_write)
        answer = refusal or self._app
        inner_scope = {**scope, "method": method, "state": {"may_write": may_write}}
        return await answer(inner_scope, receive, send_with_headers)

    def _refuse_anything(self, headers: Headers) -> Response | None:
        if not self._access.knows(headers.get("host", "localhost")):
            return JSONResponse({"detail": "Unknown host name. Add it to WEB_ALLOWED_HOSTS."}, 421)
        if not self._access.admits(headers.get("authorization", "")):
            return JSONResponse(
                {"detail": "Give WEB_TOKEN as the password, with any user name, or as a bearer token."},
                401,
                {"WWW-Authenticate": 'Basic realm="shardcrawl", charset="UTF-8"'},
            )
        return None


def _refuse_change(headers: Headers, may_write: bool) -> Response | None:
    if not may_write:
        return JSONResponse({"detail": ONLY_READING}, 403)
    if is_cross_site(headers):
        return JSONResponse({"detail": CROSS_SITE}, 403)
    if "transfer-encoding" in headers:
        return JSONResponse({"detail": "Send the body with a Content-Length."}, 411)
    if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
        return JSONResponse({"detail": f"The body is over {MAX_BODY_BYTES >> 20} MB. Split it."}, 413)
    return None
