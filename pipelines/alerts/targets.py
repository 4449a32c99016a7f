"""Sends one event to a JSON webhook, or through apprise. No message here quotes a target: it is a secret."""

import asyncio
import logging
import os
import re
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from shardcrawl.pipelines.addresses import PrivateAddressError, Resolver, names_private_host, require_public
from shardcrawl.pipelines.alerts.tables import Alert, AlertError, is_webhook
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import UnavailableError

# apprise makes its own connections, so the private-address rule cannot be applied to them. These services
# have fixed public hosts. Options stay out, since some of them name another host or a local file.
_FIXED_HOST_SERVICES = ("dingtalk", "discord", "feishu", "pover", "schan", "slack", "tgram", "wecombot")
_LONGEST_TARGET = 2000


class SendError(UnavailableError):
    """A target did not take an event."""


def check(config: Config, target: str, *, trusted: bool) -> None:
    """Raise `AlertError` for a target that can never work, or that may not be used."""
    if len(target) > _LONGEST_TARGET or not target.isprintable() or not re.fullmatch(r"\w+://\S*", target):
        raise AlertError(
            f"The target must be one URL of at most {_LONGEST_TARGET:,} characters: a webhook such as "
            "https://example.org/hook, or an apprise URL such as tgram://TOKEN/CHAT."
        )
    if not is_webhook(target):
        _notifier(config, target, trusted)
        return
    try:
        parts = urlsplit(target)
        is_whole = bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole:
        raise AlertError("The webhook has no host, or a bad port. Write it like https://example.org/hook.")
    if not trusted:
        try:
            require_public(config, target)
        except PrivateAddressError as error:
            raise AlertError(str(error)) from None


def send(config: Config, alert: Alert, fields: dict[str, Any]) -> None:
    """Raises a `ShardcrawlError` unless the target has taken the event. It blocks."""
    if alert.is_webhook:
        seconds = config.number("ALERT_TIMEOUT", minimum=0.1)
        asyncio.run(_post(alert.target, fields, seconds, _is_guarded(config, alert.trusted)))
        return
    notifier = _notifier(config, alert.target, alert.trusted)
    body = f"{fields['message']}\n\nid: {fields['id']}"
    if not notifier.notify(body, f"shardcrawl: {alert.name}", body_format="text"):
        raise SendError("The service did not take it. Check the URL's token, and that the service is up.")


def _is_guarded(config: Config, trusted: bool) -> bool:
    return not (trusted or config.flag("ALLOW_PRIVATE_HOSTS"))


async def _post(url: str, fields: dict[str, Any], seconds: float, guarded: bool) -> None:
    async def refuse_private(request: aiohttp.ClientRequest, handler: Any) -> Any:
        # An address that stands in the URL itself never reaches the resolver.
        if guarded and names_private_host(request.url.raw_host or ""):
            raise PrivateAddressError(request.url.raw_host or "")
        return await handler(request)

    connector = aiohttp.TCPConnector(resolver=Resolver(public_only=guarded))
    headers = {"Idempotency-Key": fields["id"], "User-Agent": "shardcrawl"}
    try:
        async with (
            asyncio.timeout(seconds),
            aiohttp.ClientSession(connector=connector, middlewares=[refuse_private]) as session,
            session.post(url, json=fields, headers=headers, allow_redirects=False) as response,
        ):
            status = response.status
    except TimeoutError:
        raise SendError(f"The webhook did not answer within {seconds:g} s (ALERT_TIMEOUT).") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise SendError(
            f"Cannot reach the webhook ({_cause(error)}). Check its URL and its server."
        ) from None
    if 300 <= status < 400:
        raise SendError(f"The webhook answered HTTP {status}, a redirect. Give the URL that it leads to.")
    if not 200 <= status < 300:
        raise SendError(f"The webhook answered HTTP {status}. Check its URL and its server.")


def _cause(error: Exception) -> str:
    """aiohttp's own words can hold the URL."""
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its name does not resolve"
    if isinstance(error, aiohttp.ClientSSLError):
        return "its TLS or certificate failed"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return type(error).__name__


def _notifier(config: Config, target: str, trusted: bool) -> Any:
    scheme = target.partition(":")[0].lower()
    if _is_guarded(config, trusted) and (scheme not in _FIXED_HOST_SERVICES or "?" in target):
        raise AlertError(
            f"Give a webhook, or a URL with no options for one of: {', '.join(_FIXED_HOST_SERVICES)}. "
            "Add any other with `shardcrawl alerts add`."
        )
    import apprise  # It is slow to load, and most nodes never need it.

    # Their log lines hold URLs with tokens in them.
    logging.getLogger("apprise").setLevel(logging.CRITICAL)
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    notifier = apprise.Apprise()
    if not notifier.add(target):
        raise AlertError(f"apprise cannot use this {scheme}:// URL. Check it against apprise's manual.")
    return notifier
