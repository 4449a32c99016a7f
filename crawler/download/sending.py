"""One request on one of aiohttp's connections.

aiohttp connects, pools, tunnels and parses. Its session is left out: it costs more than all of that, sends a
request again when a kept connection was closed, and takes headers only as text.
"""

import re
from typing import NamedTuple

import aiohttp
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError, RawResponseMessage
from scrapy import Request

from shardcrawl.crawler.download.lenient import MAX_HEAD_BYTES

_MAX_HEADERS = 1000
_SWITCHING_PROTOCOLS = 101
_WEB_URL = re.compile(r"(https?://[^/?#]*)/?([^#]*)", re.IGNORECASE)
_METHOD = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")


class Answer(NamedTuple):
    head: RawResponseMessage
    body: aiohttp.StreamReader


class BadAnswerError(Exception):
    """The answer's head breaks HTTP's rules. The message names the fault without the bytes."""


def split_url(url: str) -> tuple[str, str]:
    """The part that says where to connect, and the path with its query."""
    if not (parts := _WEB_URL.match(url)):
        raise aiohttp.NonHttpUrlClientError(url)
    return parts[1], "/" + parts[2]


def request_bytes(request: Request, path: str, route: aiohttp.ClientRequest, *, keep_alive: bool) -> bytes:
    """`route` has the headers that follow from the address: Host, and the logins in it and in its proxy's."""
    fields = {name.encode(): [value.encode()] for name, value in route.headers.items()}
    if not keep_alive:
        fields[b"Connection"] = [b"close"]
    fields |= {name: values for name, values in dict.items(request.headers) if values}
    if route.proxy and not route.is_ssl():
        path = f"{route.url.origin()}{path}"
    else:
        fields.pop(b"Proxy-Authorization", None)
    fields.pop(b"Content-Length", None)
    if request.body or request.method not in route.GET_METHODS:
        fields[b"Content-Length"] = [b"%d" % len(request.body)]
    lines = [f"{request.method} {path} HTTP/1.1".encode()]
    lines += [name + b": " + value for name, values in fields.items() for value in values]
    if _CONTROL_BYTE.search(b"".join(lines)) or not _METHOD.fullmatch(request.method):
        raise ValueError("The request has a control character in its URL or a header, or a bad method.")
    return b"\r\n".join([*lines, b"", request.body])


async def send(connection: Connection, data: bytes, *, has_body: bool, unpack: bool) -> Answer:
    """Returns when the final answer's head has come. `has_body` is false for the answer to HEAD."""
    protocol, transport = connection.protocol, connection.transport
    if protocol is None or transport is None or transport.is_closing():
        raise aiohttp.ClientConnectionResetError("the connection was closed before the request was sent")
    protocol.set_response_params(
        skip_payload=not has_body,
        read_until_eof=True,
        auto_decompress=unpack,
        max_line_size=MAX_HEAD_BYTES,
        max_field_size=MAX_HEAD_BYTES,
        max_headers=_MAX_HEADERS,
    )
    transport.write(data)
    while True:
        try:
            head, body = await protocol.read()
        except HttpProcessingError as error:  # Its full text may hold a cookie.
            raise BadAnswerError(error.message.partition(":")[0]) from None
        if not 100 <= head.code < 200 or head.code == _SWITCHING_PROTOCOLS:
            break
    if not transport.is_closing() and transport.get_write_buffer_size():
        protocol.force_close()  # The answer came before the whole request had gone.
    return Answer(head, body)
