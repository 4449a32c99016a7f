"""The frontier's memory beside scrapy-redis's, and what a lease costs with few hosts and with many.

    python -m benchmarks.frontier --seen 10000000 --queued 200000 --hosts 100000

It starts its own Redis with the default configuration. Memory is the growth of `used_memory`.
"""

import argparse
import contextlib
import hashlib
import itertools
import statistics
import tempfile
import time
from collections import defaultdict

from scrapy import Request, Spider
from scrapy_redis.dupefilter import RFPDupeFilter
from scrapy_redis.queue import PriorityQueue

from shardcrawl.crawler.frontier import open_frontier
from shardcrawl.crawler.frontier.base import Ack, DownloadEnd, Report
from shardcrawl.crawler.frontier.naming import fingerprint
from shardcrawl.crawler.node.codec import link_task
from shardcrawl.pipelines.config import Config
from tests.support.servers import RedisServer

BATCH = 5000
WANT = 16
ROUNDS = 5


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
    """A node that leases WANT pages at a time, and acks each with new links and with links already seen."""

    def __init__(self, settings, hosts, queued, new=1, old=0):
        self.frontier = open_frontier(Config(settings | {"DOWNLOAD_DELAY": 0, "LEASE_SECONDS": 3600}))
        self.tasks = (link_task(url_of(number, hosts)) for number in itertools.count())
        self.new, self.leases = new, []
        for batch in batches(queued):
            known = list(itertools.islice(self.tasks, len(batch)))
            self.frontier.add("site", "example.org", known)
        self.old = known[:old]

    def measure(self, server, pages):
        """Microseconds a page: the node's CPU, Redis's CPU, and wall time."""
        links = [[*itertools.islice(self.tasks, self.new), *self.old] for _ in range(pages + WANT)]
        done, before = 0, (time.process_time(), server.cpu_seconds(), time.perf_counter())
        while done < pages:
            ended = [DownloadEnd(lease.token, lease.host, 0, 1) for lease in self.leases]
            acks = [Ack(lease.token, links.pop(), items=1) for lease in self.leases]
            self.leases = self.frontier.exchange("site", Report(ended=ended, settled=acks, want=WANT)).leases
            assert len(self.leases) == WANT
            done += len(acks)
        after = (time.process_time(), server.cpu_seconds(), time.perf_counter())
        return [(end - start) * 1e6 / done for start, end in zip(before, after, strict=True)]


def lease_costs(server, many_hosts, pages):
    """Every case has the same number of queued tasks. Cases take turns; each figure is a median."""
    empty(server)
    cases = {"100 hosts": (100, 1, 0), f"{many_hosts:,} hosts": (many_hosts, 1, 0), "50 links": (100, 1, 49)}
    samples = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        loads = {}
        for number, (case, (hosts, new, old)) in enumerate(cases.items()):
            backends = {
                "Redis": {"REDIS_URL": server.url, "REDIS_PREFIX": f"case{number}"},
                "SQLite": {"REDIS_URL": "", "DATA_DIR": f"{folder}/{number}"},
            }
            for backend, settings in backends.items():
                loads[backend, case] = Load(settings, hosts, 2 * many_hosts, new, old)
        for _ in range(ROUNDS):
            for name, load in loads.items():
                samples[name].append(load.measure(server, pages))
        for load in loads.values():
            load.frontier.close()
    return {
        name: [*map(statistics.median, zip(*rows, strict=True))] for name, rows in sorted(samples.items())
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seen", type=int, default=200_000, help="seen URLs; 0 leaves this part out")
    parser.add_argument("--queued", type=int, default=10_000, help="queued requests; 0 leaves this part out")
    parser.add_argument("--hosts", type=int, default=5000, help="to compare with 100; 0 leaves this part out")
    parser.add_argument("--pages", type=int, default=2000, help="pages in each round of leasing")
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
            print(f"{'µs a page':>24} {'node CPU':>12} {'Redis CPU':>12} {'wall':>12}")
            for name, costs in lease_costs(server, options.hosts, options.pages).items():
                print(f"{', '.join(name):>24}", *(f"{cost:>12.0f}" for cost in costs))


if __name__ == "__main__":
    main()
