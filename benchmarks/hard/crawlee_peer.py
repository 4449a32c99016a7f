"""Crawlee's adaptive crawler, with selectors written for the sites. It prints the posts as JSON.

Its queue is in memory, and its browser loads no images, styles or fonts.
"""

import asyncio
import json
import re
import sys
from datetime import timedelta

from crawlee import ConcurrencySettings
from crawlee.configuration import Configuration
from crawlee.crawlers import AdaptivePlaywrightCrawler
from crawlee.storage_clients import MemoryStorageClient

PATIENCE = timedelta(minutes=5)  # On a busy machine, a timeout would have it do a page twice.


async def crawl(browser: str, starts: list[str]) -> None:
    launch = {"executable_path": browser, "chromium_sandbox": False}
    crawler = AdaptivePlaywrightCrawler.with_parsel_static_parser(
        configuration=Configuration(log_level="ERROR", internal_timeout=PATIENCE),
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(min_concurrency=4, desired_concurrency=4, max_concurrency=4),
        request_handler_timeout=PATIENCE,
        respect_robots_txt_file=True,
        playwright_crawler_specific_kwargs={"browser_launch_options": launch, "navigation_timeout": PATIENCE},
    )

    @crawler.pre_navigation_hook(playwright_only=True)
    async def block(context) -> None:
        await context.block_requests()

    @crawler.router.default_handler
    async def read(context) -> None:
        # Without a browser this fails on a shell, which is how the crawler learns that it needs one.
        await context.wait_for_selector("main", PATIENCE)
        page = await context.parse_with_static_parser()
        if title := page.css("article h1.entry-title::text").get():
            await context.push_data({"title": title, "author": page.css(".byline .author::text").get()})
        await context.enqueue_links(strategy="same-origin", exclude=[re.compile(r".*\.(?:jpg|xml)$")])

    await crawler.run(starts)
    print(json.dumps([[item["title"], item["author"]] for item in (await crawler.get_data()).items]))


if __name__ == "__main__":
    asyncio.run(crawl(sys.argv[1], sys.argv[2:]))
