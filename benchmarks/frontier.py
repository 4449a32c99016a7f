"""The frontier's memory beside scrapy-redis's, and what a page costs: by hosts, and by batch size.

    python -m benchmarks.frontier --seen 10000000 --queued 200000 --hosts 100000

It starts its own Redis with the default configuration. Memory is the growth of `used_memory`.
"""

import argparse
import contextlib
import hashlib
import itertools
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from importlib import import_module

from scrapy import Request, Spider
from scrapy_redis.dupefilter import RFPDupeFilter
from scrapy_redis.queue import PriorityQueue

from shardcrawl.crawler.frontier import open_frontier
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.crawler.node.codec import link_task
from shardcrawl.pipelines.config import Config
from tests.support.servers import RedisServer

BATCH = 5000
ROUNDS = 5
FULL_SPEED = {"DOWNLOAD_DELAY": 0, "LEASE_SECONDS": 3600, "CONCURRENT_REQUESTS_PER_DOMAIN": 8}


def url_of(number, hosts=100):
    return f"https://blog{number % hosts}.example.org/2026/12/a-post-about-{number}.html"


def batches(total):
    return (range(first, min(first + BATCH, total)) for first in range(0, total, BATCH))


def used_memory(server):
    """With no other client connected, so that buffers do not count."""
    with server.client() as client:
        client.client_kill_filter(_type="normal", skipme=True)
        return client.info("memory")["used_memory"]


def empty(server):
    with server.client() as client:
        client.flushall()
    return used_memory(server)


def seen_bytes(server, total):
    """Bytes a mark at each size, from a tenth of `total` up. The table's shape changes as it grows."""
    config, sizes = Config({"REDIS_URL": server.url}), {}
    base, step = empty(server), total // 10
    for first in range(0, step * 10, step):
        with contextlib.closing(open_frontier(config)) as frontier:
            for batch in batches(step):
                frontier.mark_seen("site", [fingerprint(url_of(first + number)) for number in batch])
        sizes[first + step] = (used_memory(server) - base) / (first + step)
    return sizes


def peer_seen_bytes(server, total):
    """scrapy-redis keeps a SHA-1 in hex in one set. Its own filter is too slow to call ten million times."""
    sizes, base, step = {}, empty(server), total // 10
    with server.client() as client:
        width = len(RFPDupeFilter(client, "seen").request_fingerprint(Request(url_of(0))))
        assert width == len(hashlib.sha1().hexdigest())
    for first in range(0, step * 10, step):
        with server.client() as client:
            for batch in batches(step):
                client.sadd("seen", *(hashlib.sha1(url_of(first + n).encode()).hexdigest() for n in batch))
        sizes[first + step] = (used_memory(server) - base) / (first + step)
    return sizes


def queued_bytes(server, total):
    base = empty(server)
    with contextlib.closing(open_frontier(Config({"REDIS_URL": server.url}))) as frontier:
        for batch in batches(total):
            frontier.add("site", "blog.example.org", [link_task(url_of(n), '{"depth":1}') for n in batch])
    return (used_memory(server) - base) / total


def peer_queued_bytes(server, total):
    base = empty(server)
    with server.client() as client:
        pipe = client.pipeline(transaction=False)
        seen, queue = RFPDupeFilter(pipe, "seen"), PriorityQueue(pipe, Spider("site"), "queue")
        for batch in batches(total):
            for number in batch:
                request = Request(url_of(number), meta={"depth": 1})
                seen.request_seen(request)
                queue.push(request)
            pipe.execute()
    return (used_memory(server) - base) / total


class Load:
    """A node that leases `batch` pages at a time, and acks each with a new link and with links already seen.

    As in a real crawl, a page is acked one exchange after its download ends, and links to its own host.
    """

    def __init__(self, settings, hosts, queued, old=0, batch=16, package="shardcrawl."):
        self.base = import_module(f"{package}crawler.frontier.base")
        config = import_module(f"{package}pipelines.config").Config(settings | FULL_SPEED)
        self.frontier = import_module(f"{package}crawler.frontier").open_frontier(config)
        self.batch, self.downloading, self.parsing, self.numbers = batch, [], [], itertools.count()
        self.old = defaultdict(list)
        for numbers in batches(queued):
            tasks = [self.link(f"blog{number % hosts}.example.org") for number in numbers]
            for task in tasks:
                self.old[task.host] = [*self.old[task.host], task][:old]
            self.frontier.add("site", "example.org", tasks)

    def link(self, host):
        url = f"https://{host}/2026/12/a-post-about-{next(self.numbers)}.html"
        return self.base.Task(fingerprint(url), host, f'["{url}"]')

    def measure(self, servers, pages):
        """Microseconds a page: the CPU of the node, and of each server."""
        base, meters = self.base, [time.thread_time, *(server.cpu_seconds for server in servers)]
        done, before = 0, [meter() for meter in meters]
        while done < pages:
            ended = [base.DownloadEnd(lease.token, lease.host, 0, 8) for lease in self.downloading]
            acks = [
                base.Ack(lease.token, [self.link(lease.host), *self.old[lease.host]], items=1)
                for lease in self.parsing
            ]
            reply = self.frontier.exchange("site", base.Report(ended=ended, settled=acks, want=self.batch))
            self.parsing, self.downloading = self.downloading, reply.leases
            assert len(reply.leases) == self.batch
            done += len(acks)
        return [(meter() - earlier) * 1e6 / done for meter, earlier in zip(meters, before, strict=True)]


def in_turns(loads, pages):
    """Each load, given with its servers, runs for a while in every round. Each figure is a median."""
    samples = defaultdict(list)
    for _ in range(ROUNDS):
        for name, (load, servers) in loads.items():
            samples[name].append(load.measure(servers, pages))
    for load, _ in loads.values():
        load.frontier.close()
    return {name: [*map(statistics.median, zip(*rows, strict=True))] for name, rows in samples.items()}


def lease_costs(server, many_hosts, pages):
    """Every case has the same number of queued tasks."""
    empty(server)
    cases = {"100 hosts": (100, 0), f"{many_hosts:,} hosts": (many_hosts, 0), "50 links": (100, 49)}
    with tempfile.TemporaryDirectory() as folder:
        loads = {}
        for number, (case, (hosts, old)) in enumerate(cases.items()):
            in_redis = {"REDIS_URL": server.url, "REDIS_PREFIX": f"case{number}"}
            in_sqlite = {"REDIS_URL": "", "DATA_DIR": f"{folder}/{number}"}
            loads[f"Redis, {case}"] = Load(in_redis, hosts, 2 * many_hosts, old), [server]
            loads[f"SQLite, {case}"] = Load(in_sqlite, hosts, 2 * many_hosts, old), []
        return dict(sorted(in_turns(loads, pages).items()))


def server_costs(release, batch, pages):
    """This code and the release, at the same work, each with an append-only file."""
    with RedisServer() as one, RedisServer() as old:
        cases = {"shardcrawl": (one, [one], "shardcrawl.")}
        if release:
            sys.path.insert(0, release)
            cases["3dd67e4"] = old, [old], ""
        loads = {
            f"{name}, {batch} a call": (
                Load({"REDIS_URL": place.url}, 1000, 20_000, 0, batch, package),
                servers,
            )
            for name, (place, servers, package) in cases.items()
        }
        return in_turns(loads, pages)


def show(costs):
    print(f"{'µs a page':>24} {'node CPU':>12} {'Redis CPU':>12}")
    for name, row in costs.items():
        print(f"{name:>24}", *(f"{cost:>12.0f}" for cost in row), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seen", type=int, default=200_000, help="seen URLs; 0 leaves this part out")
    parser.add_argument("--queued", type=int, default=10_000, help="queued requests; 0 leaves this part out")
    parser.add_argument("--hosts", type=int, default=5000, help="to compare with 100; 0 leaves this part out")
    parser.add_argument("--pages", type=int, default=2000, help="pages in each round of leasing")
    parser.add_argument("--batches", type=int, nargs="*", default=[16], help="pages a call")
    parser.add_argument("--release", help="a checkout of 3dd67e4, to run at those batch sizes")
    options = parser.parse_args()
    with RedisServer("--appendonly", "no") as server:
        if options.seen:
            ours, theirs = seen_bytes(server, options.seen), peer_seen_bytes(server, options.seen)
            print(f"{'bytes a seen URL':>24} {'shardcrawl':>12} {'scrapy-redis':>12}")
            for size in ours:
                print(f"{size:>24,} {ours[size]:>12.1f} {theirs[size]:>12.1f}", flush=True)
        if options.queued:
            ours, theirs = queued_bytes(server, options.queued), peer_queued_bytes(server, options.queued)
            print(f"{'queued, with its mark':>24} {ours:>12.1f} {theirs:>12.1f}", flush=True)
        if options.hosts:
            show(lease_costs(server, options.hosts, options.pages))
    for batch in options.batches:
        show(server_costs(options.release, batch, options.pages))


if __name__ == "__main__":
    main()
