"""Watch blogs of very different rates for real, in fast time, beside even polling with as many requests.

    python -m benchmarks.watch.loopback

Both runs are `crawl watch` over the same posts. The second has its bounds pinned to one interval, which is
set so that it polls as often as the first did. The delay runs from publication to the stored row's time.
"""

import argparse
import random
import statistics
import tempfile
import time

from shardcrawl.crawler.sites import NewSite, Sites
from shardcrawl.pipelines.store import open_store
from tests.support.blogs import Blog, by_host
from tests.support.cli import Cli
from tests.support.crawl import FAST, config_of, rows
from tests.support.servers import wait_until
from tests.support.site import Site

HISTORY_S = 600  # The blogs have posted for this long before they are added.


def posting_times(options):
    """Each site's posts, in seconds from the start. The nth busiest posts 1/n² as often as the first."""
    chance = random.Random(1)
    times = []
    for rank in range(1, options.sites + 1):
        at, own = -HISTORY_S, []
        while (at := at + chance.expovariate(options.top_rate / rank**2)) < options.seconds:
            own.append(at)
        times.append(own)
    return times


def run(times, options, **settings):
    """The mean delay in seconds, the requests that were not for posts, and the posts."""
    blogs = [Blog(f"Blog{number}", window=20, per_page=20) for number in range(len(times))]
    with tempfile.TemporaryDirectory() as folder, Site(by_host(blogs), hosts=len(blogs)) as web:
        cli = Cli(folder, **FAST, WATCH_REVISITS=0)
        with cli, open_store(config_of(cli)) as store:
            node = cli.start("crawl", "watch", **settings)
            wait_until(lambda: "Watching" in node.stderr)
            began, sites = time.time() + options.warm_up, Sites(store)
            for at, number in sorted((began + at, number) for number, own in enumerate(times) for at in own):
                if at > time.time() and not sites.count():  # The history is in place.
                    sites.add(NewSite.at(web.url(host=n + 1), archive=False) for n in range(len(blogs)))
                time.sleep(max(0, at - time.time()))
                blogs[number].publish(at)
            ended, clock_shift = time.time(), time.time() - time.monotonic()
            published = {
                post["title"]: post["at"] for blog in blogs for post in blog.posts if post["at"] >= began
            }
            wait_until(lambda: published.keys() <= {row.title for row in rows(cli)}, 120, step=1)
            delays = [
                row.crawled_at.timestamp() - published[row.title]
                for row in rows(cli)
                if row.title in published
            ]
        polls = [
            hit for hit in web.hits if began <= hit.began + clock_shift < ended and "/post/" not in hit.path
        ]
    return statistics.fmean(delays), len(polls), len(delays)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sites", type=int, default=40)
    parser.add_argument("--top-rate", type=float, default=2, help="posts a second of the busiest site")
    parser.add_argument("--interval", type=float, default=8, help="WATCH_INTERVAL")
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--warm-up", type=float, default=20, help="seconds for the first polls, not scored")
    options = parser.parse_args()
    times = posting_times(options)

    def watch(interval_s, least_s, most_s):
        bounds = {"WATCH_MIN_INTERVAL": least_s, "WATCH_MAX_INTERVAL": most_s}
        return run(times, options, WATCH_INTERVAL=interval_s, **bounds)

    delay_s, requests, posts = watch(options.interval, 0.1, 6 * options.interval)
    print(f"{posts} posts on {options.sites} sites in {options.seconds:g} s")
    print(f"shardcrawl:   mean delay {delay_s:.2f} s, {requests} requests", flush=True)
    even_s = options.sites * options.seconds / requests
    even_delay_s, even_requests, _ = watch(even_s, even_s, even_s)
    print(f"even polling: mean delay {even_delay_s:.2f} s, {even_requests} requests")
    print(f"ratio: {delay_s / even_delay_s:.2f}")


if __name__ == "__main__":
    main()
