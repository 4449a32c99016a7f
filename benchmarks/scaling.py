"""How shardcrawl scales: with more nodes, with a longer crawl, and what a page costs Redis and MariaDB.

python -m benchmarks.scaling [--parts nodes memory redis] [--slow-pages 3000] [--pages 200000]

The part `redis` runs one busy node on one server and on a cluster of three. With `--release`, the folder of a
checkout of 3dd67e4, it runs that too. All run at the same time, so that they meet the same machine.
"""

import argparse
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.crawl import lineup
from benchmarks.crawl.contenders.job import Job
from benchmarks.crawl.report import markdown
from benchmarks.crawl.server import WebServer
from benchmarks.crawl.trial import job_for, memory_mb, workplace
from tests.support.redis_groups import RedisCluster, ask
from tests.support.servers import MysqlServer, RedisServer

SLOW_WAIT_S = 0.2
MEMORY_MARKS = (0.1, 0.25, 0.5, 0.75, 1.0)  # Shares of the crawl.


@dataclass
class Crawl:
    nodes: int
    pages: int
    span_s: float  # From the first request to the last reply.
    wall_s: float  # From the nodes' start to the last exit.
    node_cpu_s: float
    mysql_cpu_s: float
    redis_cpus_s: list[float]  # Of each server.
    script_calls: int
    memory: list[tuple[int, float, float]]  # Pages fetched, and the first node's MB then and at its peak.

    @property
    def rate(self) -> float:
        return self.pages / self.span_s


def children_cpu_s() -> float:
    """Of the child processes that have been waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def crawl(
    options: argparse.Namespace,
    pages: int,
    nodes: int = 1,
    concurrency: int = Job.concurrency,
    wait_s: float = 0,
    frontier: type[RedisServer | RedisCluster] = RedisServer,
    release: Path | None = None,
) -> Crawl:
    """Crawl the generated blog, and check that exactly its posts were stored."""
    with (
        WebServer("blog", pages, options.hosts, wait_s) as web,
        frontier() as redis,
        MysqlServer() as mysql,
        workplace() as cli,
    ):
        job = job_for(web.workload, redis.url, mysql.new_database())
        job.concurrency = concurrency
        settings = [f"MAX_NODES_PER_MACHINE={nodes}", *options.settings]
        command = lineup.command_for(lineup.OURS, job, cli.folder, settings)
        if release:
            cli.env["PYTHONPATH"] = str(release.resolve())
            command[command.index("shardcrawl.crawler.cli")] = "crawler.cli"
        servers = [mysql, *getattr(redis, "primaries", [redis])]
        meters = [children_cpu_s, *(server.cpu_seconds for server in servers)]
        before, began = [meter() for meter in meters], time.monotonic()
        started = [cli.spawn(command) for _ in range(nodes)]
        memory = []
        while None in [node.returncode for node in started]:
            if started[0].process.returncode is None and (now_mb := memory_mb(started[0])):
                memory.append((web.log()["distinct"], now_mb, memory_mb(started[0], "VmHWM")))
            time.sleep(0.1)
        wall_s = time.monotonic() - began
        cpu_s = [meter() - earlier for meter, earlier in zip(meters, before, strict=True)]
        for node in started:
            if node.returncode:
                raise SystemExit(f"A node ended with {node.returncode}: {lineup.last_line(node.stderr)}")
        rows, expected = lineup.stored(mysql, job.store_url), web.workload.expected()
        if sorted(row[:2] for row in rows) != sorted(expected):
            raise SystemExit(f"The {len(rows):,} rows that were stored are not the {len(expected):,} posts.")
        log = web.log()
        calls = sum(ask(each, "INFO", "commandstats")["cmdstat_evalsha"]["calls"] for each in servers[1:])
        return Crawl(
            nodes, log["distinct"], log["last"] - log["first"], wall_s, *cpu_s[:2], cpu_s[2:], calls, memory
        )


def nodes_table(crawls: list[Crawl], concurrency: int) -> str:
    one = crawls[0]
    head = ["Nodes", "Pages a second", "× one node", "Share of the ideal", "× one node, start to exit"]
    rows = [
        [
            each.nodes,
            f"{each.rate:.1f}",
            f"{each.rate / one.rate:.2f}",
            f"{each.rate * SLOW_WAIT_S / concurrency / each.nodes:.0%}",
            f"{one.wall_s / each.wall_s:.2f}",
        ]
        for each in crawls
    ]
    return markdown(head, rows)


def memory_table(long: Crawl) -> str:
    last = long.memory[-1][0]
    samples = [
        next(s for s in long.memory if s[0] >= min(share * long.pages, last)) for share in MEMORY_MARKS
    ]
    rows = [[f"{pages:,}", f"{now:.0f}", f"{peak:.0f}"] for pages, now, peak in samples]
    return markdown(["Pages fetched", "Resident MB", "Peak so far MB"], rows)


def capacity_table(crawls: dict[str, Crawl]) -> str:
    """A server is taken to be full when it fills one core: Redis runs scripts on one thread, and the primary
    gives out ids under one lock. Waits for the disk and the network are not counted.
    """
    rows = []
    for name, each in crawls.items():
        # A node that waits for no host is as fast as its core allows.
        node_rate = each.pages / each.node_cpu_s if each.nodes == 1 else each.rate / each.nodes
        cpu_s = (each.node_cpu_s, sum(each.redis_cpus_s), each.mysql_cpu_s)
        rows.append(
            [
                name,
                *(f"{1000 * seconds / each.pages:.3f}" for seconds in cpu_s),
                f"{node_rate:.0f}",
                *(f"{each.pages / seconds / node_rate:.0f}" for seconds in cpu_s[1:]),
            ]
        )
    head = "Crawl,Node ms a page,Redis ms,MariaDB ms,Pages a second a node,Nodes a Redis,Nodes a primary"
    return markdown(head.split(","), rows)


def redis_table(options: argparse.Namespace) -> str:
    cases: dict[str, dict[str, Any]] = {"One server": {}, "Cluster of three": {"frontier": RedisCluster}}
    if options.release:
        cases["3dd67e4, one server"] = {"release": options.release}
    with ThreadPoolExecutor(len(cases)) as pool:
        crawls = list(pool.map(lambda case: crawl(options, options.pages, **case), cases.values()))
    one_server_ms = 1000 * crawls[0].redis_cpus_s[0] / crawls[0].pages
    rows = []
    for name, each in zip(cases, crawls, strict=True):
        costs_ms = sorted((1000 * seconds / each.pages for seconds in each.redis_cpus_s), reverse=True)
        shares = " + ".join(f"{ms:.3f}" for ms in costs_ms)
        calls = each.script_calls / each.pages
        rows.append([name, f"{each.rate:.0f}", f"{calls:.2f}", shares, f"{costs_ms[0] / one_server_ms:.2f}"])
    head = ["Frontier", "Pages a second", "Calls a page", "Redis ms a page", "Busiest server ÷ one server"]
    return markdown(head, rows)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--parts", nargs="+", choices=["nodes", "memory", "redis"], default=["nodes", "memory"])
    add("--nodes", type=int, default=4, help="to compare with one (%(default)s)")
    add("--concurrency", type=int, default=4, help="of a node on slow hosts (%(default)s)")
    add("--slow-pages", type=int, default=3000, help="of the crawl of slow hosts (%(default)s)")
    add("--pages", type=int, default=20_000, help="of the crawl whose memory is watched (%(default)s)")
    add("--hosts", type=int, default=50, help="(%(default)s)")
    add("--release", type=Path, help="a checkout of 3dd67e4, for the part `redis`")
    add("-s", dest="settings", action="append", default=[], metavar="NAME=VALUE", help="for shardcrawl")
    options = parser.parse_args(arguments)
    if not 1 <= options.hosts <= 250 or min(options.pages, options.slow_pages) < 2 * options.hosts:
        parser.error("give 1 to 250 hosts, and at least 2 pages a host")
    if options.nodes < 2 or options.concurrency < 1:
        parser.error("give at least 2 nodes, and a concurrency of at least 1")

    costs = {}
    if "nodes" in options.parts:
        crawls = [
            crawl(options, options.slow_pages, nodes, options.concurrency, SLOW_WAIT_S)
            for nodes in (1, options.nodes)
        ]
        costs["slow hosts"] = crawls[-1]
        print(nodes_table(crawls, options.concurrency), end="\n\n", flush=True)
    if "memory" in options.parts:
        costs["full speed"] = crawl(options, options.pages)
        print(memory_table(costs["full speed"]), end="\n\n")
    if costs:
        print(capacity_table(costs), end="\n\n")
    if "redis" in options.parts:
        print(redis_table(options))


if __name__ == "__main__":
    main()
