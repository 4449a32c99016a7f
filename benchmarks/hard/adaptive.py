"""CPU time for nine plain sites and one app, beside Crawlee's adaptive crawler. The browser's is included.

python -m venv .cache/adaptive && .cache/adaptive/bin/pip install -r benchmarks/hard/requirements-crawlee.txt
python -m benchmarks.hard.adaptive --peer .cache/adaptive/bin/python
"""

import argparse
import contextlib
import ctypes
import json
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from benchmarks.hard.mix import Mix, missed
from shardcrawl.crawler.download.browser import chromium_path
from shardcrawl.pipelines.config import Config
from tests.support.cli import Cli
from tests.support.crawl import rows, start_crawl

_PR_SET_CHILD_SUBREAPER = 36
_LIMIT_S = 3600

Contender = Callable[[Cli, Mix], list[tuple[str, str]]]


def cpu_of_children() -> float:
    """Of all that have ended. A browser's orphans become this process's children, and so count too."""
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            if "python" not in child.name():
                os.waitpid(child.pid, 0)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(name: str, contender: Contender, options: argparse.Namespace) -> tuple[float, str]:
    with (
        Mix(options.sites, options.pages) as mix,
        tempfile.TemporaryDirectory() as folder,
        Cli(folder) as cli,
    ):
        before, began = cpu_of_children(), time.monotonic()
        problem = missed(mix, contender(cli, mix))
        cpu_s, wall_s = cpu_of_children() - before, time.monotonic() - began
    found = problem or f"all {len(mix.posts)} posts"
    print(f"{name}: {cpu_s:.1f} CPU s, {wall_s:.0f} s, {len(mix.hits)} requests, {found}", flush=True)
    return cpu_s, problem


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="the Python that has Crawlee")
    parser.add_argument("--browser", default=chromium_path(Config({})))
    parser.add_argument("--sites", type=int, default=10)
    parser.add_argument("--pages", type=int, default=100, help="of each site")
    options = parser.parse_args()
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def ours(cli: Cli, mix: Mix) -> list[tuple[str, str]]:
        start_crawl(cli, " ".join(mix.starts), RENDER_BROWSER=options.browser).wait(_LIMIT_S)
        return [(row.title, row.author) for row in rows(cli)]

    def peer(cli: Cli, mix: Mix) -> list[tuple[str, str]]:
        program = Path(__file__).with_name("crawlee_peer.py")
        done = cli.spawn([os.path.abspath(options.peer), program, options.browser, *mix.starts]).wait(
            _LIMIT_S
        )
        return [(title, author) for title, author in json.loads(done.stdout.splitlines()[-1])]

    our_s, problem = measure("shardcrawl", ours, options)
    if options.peer:
        print(f"shardcrawl takes {our_s / measure('Crawlee', peer, options)[0]:.2f} of Crawlee's CPU time.")
    return 1 if problem else 0


if __name__ == "__main__":
    sys.exit(main())
