"""The frontier in Redis, shared by the nodes of many machines. The logic is in the scripts under lua/."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from shardcrawl.crawler.frontier.base import (
    Added,
    DeadLetter,
    Frontier,
    NodeStatus,
    Outcome,
    Policy,
    Reply,
    Report,
    Settled,
    Settlement,
    SpiderStatus,
    Start,
    Started,
    Status,
    StoreMark,
    Task,
)
from shardcrawl.crawler.frontier.redis import wire
from shardcrawl.crawler.frontier.redis.client import Client
from shardcrawl.crawler.frontier.rules import Clock, pick_hosts, slices
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError

# Redis serves no one else while a script runs.
_MARKS_PER_CALL = 5000
_LINKS_PER_CALL = 20_000
_NOTES_PER_CALL = 2000
_STARTS_PER_CALL = 500


def _fitting(settlements: Sequence[Settlement]) -> int:
    """How many go in one call. One page's links are never parted: they are judged together."""
    links = 0
    for count, settlement in enumerate(settlements):
        links += len(settlement.links)
        if count and links > _LINKS_PER_CALL:
            return count
    return len(settlements)


class RedisFrontier(Frontier):
    def __init__(
        self,
        config: Config,
        policy: Policy,
        *,
        read_only: bool = False,
        clock: Clock | None = None,
        stopwatch: Clock | None = None,
    ) -> None:
        self._client = Client(config, policy, clock, stopwatch, read_only)
        self._read_only = read_only
        self._reported_session = ""
        self.location = f"Redis at {self._client.address}"
        self.store_mark()  # Checks the address, the password and the right to run scripts, and migrates.

    def start_many(self, spider: str, starts: Sequence[Start], *, since_s: int = 0) -> list[Started]:
        replies = []
        for part in slices(starts, _STARTS_PER_CALL):
            encoded = [(site, wire.encode_links(tasks), delay_ms) for site, tasks, delay_ms in part]
            replies += self._write("start", spider=spider, starts=encoded, since_s=since_s or None)
        return [Started(new_run, queued, age_ms / 1000) for new_run, queued, age_ms in replies]

    def fresh_start_s(self, spider: str) -> int:
        return int(self._client.run("fresh_start", {"spider": spider}))

    def add(self, spider: str, site: str, tasks: Sequence[Task], *, since_s: int = 0) -> list[Added]:
        if not tasks:
            return []
        links = wire.encode_links(tasks)
        return wire.decode_added(
            self._write("add", spider=spider, site=site, tasks=links, since_s=since_s or None)
        )

    def mark_seen(self, spider: str, fingerprints: Sequence[int]) -> None:
        for part in slices(fingerprints, _MARKS_PER_CALL):
            self._write("mark_seen", spider=spider, fingerprints=list(map(str, part)))

    def exchange(self, spider: str, report: Report) -> Reply:
        """Several sitemaps in one report go in several calls, so that other nodes are served between."""
        settled: list[Settled] = []
        earlier: list[Sequence[int]] = []
        while (count := _fitting(report.settled)) < len(report.settled):
            part = self._exchange(spider, Report(report.ended, report.store_mark, report.settled[:count]))
            settled += part.settled
            earlier += part.earlier
            holding = report.holding + sum(each.outcome is Outcome.FULL for each in part.settled)
            report = replace(report, ended=(), settled=report.settled[count:], holding=holding)
        reply = self._exchange(spider, report)
        if not settled:
            return reply
        return replace(reply, settled=[*settled, *reply.settled], earlier=[*earlier, *reply.earlier])

    def _exchange(self, spider: str, report: Report) -> Reply:
        client, mark, pushed = self._client, report.store_mark, report.pushed
        client.connect()
        reply = self._write(
            "exchange",
            spider=spider,
            ended=[wire.encode_end(end) for end in report.ended],
            store_mark=mark and (str(mark.last_id), mark.position),
            settled=[wire.encode_settlement(settlement) for settlement in report.settled],
            renew=list(report.renew),
            pushed=pushed and {"name": pushed.name, "type": pushed.type},
            want=report.want,
            holding=report.holding,
            turns=list(report.turns),
            outage=client.had_outage,
            server=None if client.session == self._reported_session else client.server,
        )
        client.had_outage, self._reported_session = False, client.session
        return Reply(
            settled=[
                Settled(Outcome(outcome), wire.decode_added(added)) for outcome, added in reply["settled"]
            ],
            lost=list(reply["lost"]),  # Lua writes an empty list as {}.
            leases=[wire.decode_lease(*fields) for fields in (*reply["turns"], *reply["leases"])],
            pending=reply["pending"],
            next_due_ms=reply.get("next_due_ms"),
            generation=f"{client.session}-{reply['generation']}",
            epoch=reply["epoch"],
            earlier=[wire.decode_earlier(added) for _, added in reply["settled"]],
        )

    def notes(self, names: Sequence[str], renew_ms: int = 0) -> list[str | None]:
        if self._read_only:
            renew_ms = 0
        texts = []
        for part in slices(names, _NOTES_PER_CALL):
            texts += self._client.run("notes", {"names": part, "renew_ms": renew_ms})
        return [None if text is False else text for text in texts]

    def put_notes(self, texts: Mapping[str, str | None], ttl_ms: int = 0) -> None:
        notes = [(name, False if text is None else text) for name, text in texts.items()]
        for part in slices(notes, _NOTES_PER_CALL):
            self._write("put_notes", notes=part, ttl_ms=ttl_ms)

    def swap_note(self, name: str, old: str | None, new: str | None, ttl_ms: int = 0) -> bool:
        return bool(self._write("swap_note", name=name, old=old, new=new, ttl_ms=ttl_ms))

    def store_mark(self) -> StoreMark | None:
        last_id, position = self._client.run("store_mark")
        return StoreMark(int(last_id), position) if last_id else None

    def heartbeat(self, node: NodeStatus) -> None:
        self._write("heartbeat", node=node.node, status=json.dumps(asdict(node)))

    def leave(self, node: str) -> None:
        self._write("heartbeat", node=node)

    def nodes(self) -> list[NodeStatus]:
        heard = self._client.run("nodes")
        nodes = [NodeStatus(**json.loads(node) | {"heartbeat_age_s": age / 1000}) for node, age in heard]
        return sorted(nodes, key=lambda node: node.node)

    def sweep(self) -> bool:
        return bool(self._write("sweep"))

    def status(self, limit: int = 20) -> Status:
        limit = max(limit, 0)
        found = self._client.run("status", {"limit": limit})
        sites = [wire.decode_site(*fields) for fields in found["sites"]]
        dead = [wire.decode_dead_letter(*fields) for fields in found["dead"]]
        return Status(
            spiders=[SpiderStatus(*fields) for fields in sorted(found["spiders"])],
            nodes=self.nodes(),
            hosts=pick_hosts([wire.decode_host(*fields) for fields in found["hosts"]], limit),
            sites=sorted(sites, key=lambda site: (-site.pages_since_item, site.spider, site.site))[:limit],
            dead_letters=sorted(dead, key=lambda letter: -letter.died_at)[:limit],
            host_count=found["host_count"],
        )

    def dead_letters(self, host: str, limit: int = 20) -> list[DeadLetter]:
        letters = []
        for spider in self._client.run("list_spiders")[0]:
            found: list[Any] = []
            first = 0
            while first is not False and len(found) < limit:
                more, first = self._client.run(
                    "dead_letters", {"spider": spider, "host": host, "first": first}
                )
                found += more
            letters += [wire.decode_dead_letter(*fields) for fields in found]
        return sorted(letters, key=lambda letter: -letter.died_at)[:limit]

    def requeue(self, spider: str | None = None, host: str | None = None) -> int:
        names, now = self._client.run("list_spiders", {"spider": spider})
        total = 0
        for name in names:
            cursor = None
            while cursor != "0":
                cursor, count = self._write(
                    "requeue", spider=name, host=host, cursor=cursor or "0", before=now
                )
                total += count
        return total

    def forget_marks(self) -> None:
        self._write("forget_marks")

    def reset(self, spider: str | None = None) -> None:
        self._write("reset", spider=spider)

    def warnings(self) -> list[str]:
        self._client.connect()
        eviction = self._client.info("memory").get("maxmemory_policy")
        append_only = self._client.info("persistence").get("aof_enabled")
        found = []
        if eviction and eviction.startswith("allkeys-"):  # volatile-* evicts only keys with an expiry.
            found.append(
                f"{self.location} has maxmemory-policy {eviction}, so it drops queued requests when it is "
                "full. Set maxmemory-policy to noeviction."
            )
        elif eviction and eviction != "noeviction":
            found.append(
                f"{self.location} has maxmemory-policy {eviction}, so a growing queue evicts other keys, and "
                "start URLs whose key has an expiry. Set maxmemory-policy to noeviction."
            )
        if append_only == "0":
            found.append(
                f"{self.location} keeps no append-only file, so a crash of Redis loses the queue back to its "
                "last snapshot. Set appendonly to yes."
            )
        if eviction is None or append_only is None:
            found.append(
                f"{self.location} does not tell its settings. Check that maxmemory-policy is noeviction and "
                "that appendonly is yes."
            )
        return found

    def close(self) -> None:
        self._client.close()

    def _write(self, script: str, /, **args: Any) -> Any:
        if self._read_only:
            raise ConfigError(f"The frontier in {self.location} was opened read-only.")
        return self._client.run(script, args)
