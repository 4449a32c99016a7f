"""Answers that a browser shows, though they break HTTP's rules."""

import asyncio

import pytest
from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadFailedError

from shardcrawl.crawler.download.handler import HttpHandler

BODY = b"<p>hello</p>"
OK = b"HTTP/1.1 200 OK\r\n"
LENGTH = b"Content-Length: 12\r\n"
REST = b"Set-Cookie: a=hush\r\n\r\n" + BODY
ANSWERS = {
    "two spaces": b"HTTP/1.1  200 OK\r\n" + LENGTH + REST,
    "lower case": b"http/1.1 200 OK\r\n" + LENGTH + REST,
    "substatus": b"HTTP/1.1 200.1 OK\r\n" + LENGTH + REST,
    "space before a colon": OK + REST.replace(b":", b" :"),
    "space in a name": OK + b"Cache Control: hush\r\n" + LENGTH + REST,
    "full-width colon": OK + "Content-Type：text/html\r\n".encode() + REST,
    "status twice": OK + OK + LENGTH + REST,
    "length twice": OK + LENGTH + LENGTH + REST,
    "negative length": OK + b"Content-Length: -1\r\n" + REST,
    "length and chunks": OK
    + LENGTH
    + b"Transfer-Encoding: chunked\r\n"
    + REST.replace(BODY, b"c\r\n%s\r\n0\r\n\r\n" % BODY),
    "bytes after the end": OK + LENGTH + REST + b"<!-- cached -->",
    "after early hints": b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK + b": x\r\n" + LENGTH + REST,
}


def fetch_twice(answer, piece):
    """What one handler makes of two requests. The second answer comes `piece` bytes at a time."""
    sizes = [piece, len(answer)]

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        size = sizes.pop()
        for start in range(0, len(answer), size):
            if not writer.is_closing():
                writer.write(answer[start : start + size])
                await asyncio.sleep(0.001)
        writer.close()

    async def run():
        handler, results = HttpHandler(Crawler(Spider)), []
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
            for _ in range(2):
                results += await asyncio.gather(
                    handler.download_request(Request(url)), return_exceptions=True
                )
            await handler.close()
        return results

    return asyncio.run(run())


@pytest.mark.parametrize("piece", [3, 1000])
@pytest.mark.parametrize("name", ANSWERS)
def test_a_malformed_answer_is_read_at_the_second_try(name, piece):
    error, response = fetch_twice(ANSWERS[name], piece)
    assert isinstance(error, DownloadFailedError) and "hush" not in str(error)
    assert (response.status, response.body, response.headers["Set-Cookie"]) == (200, BODY, b"a=hush")


def test_what_is_not_http_stays_an_error():
    assert [type(each) for each in fetch_twice(b"SSH-2.0-OpenSSH\r\n\r\n", 1000)] == [DownloadFailedError] * 2


def test_many_headers_and_long_ones_need_no_second_try():
    fields = b"Link: </a.css>\r\n" * 300 + b"Content-Security-Policy: " + b"x" * 100_000 + b"\r\n"
    assert fetch_twice(OK + fields + b"Connection: close\r\n" + REST, 10**6)[0].body == BODY
