"""The memory of a node and its browser over many renders.

python -m benchmarks.hard.memory --renders 2000
"""

import argparse
import contextlib
import statistics
import sys
import tempfile
import time
from collections import defaultdict

import psutil

from shardcrawl.crawler.download.browser import chromium_path
from shardcrawl.pipelines.config import Config
from tests.support.cli import Cli
from tests.support.crawl import rows, start_crawl
from tests.support.scripted import path_app
from tests.support.site import Site

_PARTS = 8


def megabytes(processes: list[psutil.Process]) -> float:
    """Memory that several processes share counts once."""
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--renders", type=int, default=2000)
    parser.add_argument("--browser", default=chromium_path(Config({})))
    options = parser.parse_args()
    samples = defaultdict(list)
    pages = path_app(range(options.renders))
    with Site(pages) as site, tempfile.TemporaryDirectory() as folder, Cli(folder) as cli:
        running = start_crawl(cli, site.url(), RENDER_BROWSER=options.browser)
        node = psutil.Process(running.process.pid)
        while running.returncode is None:
            if 0 < (drawn := len(site.paths("/api/")) - 1) < options.renders:
                sample = megabytes([node]), megabytes(node.children(recursive=True))
                samples[drawn * _PARTS // options.renders].append(sample)
            time.sleep(2)
        stored = len(rows(cli))
    for part, taken in samples.items():
        own, browser = map(statistics.median, zip(*taken, strict=True))
        last = (part + 1) * options.renders // _PARTS
        print(f"Up to render {last}: node {own:.0f} MB, browser and driver {browser:.0f} MB (medians)")
    print(f"{stored} of {options.renders} posts stored.")
    return 0 if stored == options.renders else 1


if __name__ == "__main__":
    sys.exit(main())
