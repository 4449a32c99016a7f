"""The frontier in Redis, shared by the nodes of many machines. The logic is in the scripts under lua/."""

import json
import secrets
from collections.abc import Iterable, Mapping, Sequence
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
    Start,
    Started,
    Status,
    StoreMark,
    Task,
)
from shardcrawl.crawler.frontier.redis import faults, partitions, wire
from shardcrawl.crawler.frontier.redis.client import Args, Client
from shardcrawl.crawler.frontier.redis.exchange import Exchanger
from shardcrawl.crawler.frontier.rules import Clock, slices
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
        self._exchangers: dict[str, Exchanger] = {}
        self._home = self._client.tags[0]  # It holds the heartbeats.
        self.location = self._client.name
        self._tags = self._client.tags
        self._learn_partitions()
        self.store_mark()  # Checks the address, the password and the right to run scripts, and migrates.

    def start_many(self, spider: str, starts: Sequence[Start], *, since_s: int = 0) -> list[Started]:
        started = []
        for part in slices(starts, _STARTS_PER_CALL):
            args: dict[str, dict[str, Any]] = {}
            tags_of_starts = []
            for site, tasks, delay_ms in part:
                shares = self._scatter(task.host for task in tasks) or {self._tag_of(site): []}
                tags_of_starts.append(list(shares))
                for tag, places in shares.items():
                    share = args.setdefault(tag, {"spider": spider, "since_s": since_s or None, "starts": []})
                    share["starts"].append((site, wire.encode_links([tasks[at] for at in places]), delay_ms))
            replies = {tag: iter(each) for tag, each in self._queue("start", args).items()}
            for tags in tags_of_starts:
                are_new, queued, ages_ms = zip(*(next(replies[tag]) for tag in tags), strict=True)
                started.append(Started(all(are_new), sum(queued), max(ages_ms) / 1000))
        return started

    def fresh_start_s(self, spider: str) -> int:
        return int(max(self._read_all("fresh_start", spider=spider)))

    def add(self, spider: str, site: str, tasks: Sequence[Task], *, since_s: int = 0) -> list[Added]:
        shares, args = self._scatter(task.host for task in tasks), {}
        for tag, places in shares.items():
            batch = {"site": site, "links": wire.encode_links([tasks[place] for place in places])}
            args[tag] = {"spider": spider, "since_s": since_s or None, "batches": [batch]}
        added: dict[int, Added] = {}
        for tag, (digits,) in self._queue("add", args).items():
            if not digits:
                raise faults.no_room(self.location)
            added.update(zip(shares[tag], wire.decode_added(digits), strict=True))
        return [added[place] for place in range(len(tasks))]

    def mark_seen(self, spider: str, fingerprints: Sequence[int], hosts: Sequence[str] = ()) -> None:
        shares = self._scatter(hosts) or dict.fromkeys(self._client.tags, range(len(fingerprints)))
        for tag, places in shares.items():
            for part in slices(places, _MARKS_PER_CALL):
                texts = [str(fingerprints[place]) for place in part]
                self._write("mark_seen", {tag: {"spider": spider, "fingerprints": texts}})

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
        self._check_writable()
        if report.pushed and (tag := self._client.tag_of_key(report.pushed.name)) not in self._tags:
            self._learn_partitions(tag)
        if spider not in self._exchangers:
            self._exchangers[spider] = Exchanger(self._client, spider)
        return self._exchangers[spider].exchange(report, self._tags)

    def notes(self, names: Sequence[str], renew_ms: int = 0) -> list[str | None]:
        if self._read_only:
            renew_ms = 0
        texts: dict[str, Any] = {}
        for part in slices(names, _NOTES_PER_CALL):
            shares = {tag: [part[place] for place in places] for tag, places in self._scatter(part).items()}
            args = {tag: {"names": share, "renew_ms": renew_ms} for tag, share in shares.items()}
            for tag, found in self._client.run_each("notes", args).items():
                texts.update(zip(shares[tag], found, strict=True))
        return [None if texts[name] is False else texts[name] for name in names]

    def put_notes(self, texts: Mapping[str, str | None], ttl_ms: int = 0) -> None:
        notes = [(name, False if text is None else text) for name, text in texts.items()]
        for part in slices(notes, _NOTES_PER_CALL):
            shares = self._scatter(name for name, _ in part)
            args = {
                tag: {"notes": [part[at] for at in places], "ttl_ms": ttl_ms}
                for tag, places in shares.items()
            }
            # A task may rely on a note, such as its site's plan, that another server holds.
            self._write("put_notes", args, replicated=len(self._tags) > 1)

    def swap_note(self, name: str, old: str | None, new: str | None, ttl_ms: int = 0) -> bool:
        tag = self._tag_of(name)
        return bool(
            self._write("swap_note", {tag: {"name": name, "old": old, "new": new, "ttl_ms": ttl_ms}})[tag]
        )

    def store_mark(self) -> StoreMark | None:
        marks = [
            StoreMark(int(last_id), position) for last_id, position in self._read_all("store_mark") if last_id
        ]
        return max(marks, key=lambda mark: mark.last_id, default=None)

    def heartbeat(self, node: NodeStatus) -> None:
        self._write("heartbeat", {self._home: {"node": node.node, "status": json.dumps(asdict(node))}})

    def leave(self, node: str) -> None:
        self._write("heartbeat", {self._home: {"node": node}})

    def nodes(self) -> list[NodeStatus]:
        heard = self._client.run("nodes", self._home)
        nodes = [NodeStatus(**json.loads(node) | {"heartbeat_age_s": age / 1000}) for node, age in heard]
        return sorted(nodes, key=lambda node: node.node)

    def sweep(self) -> bool:
        # A run that has drained in one partition still relies on its marks there while it goes on in another.
        horizons = [horizon for found in self._list_spiders().values() for horizon in found["horizons"]]
        return any(self._write("sweep", {tag: {"horizons": horizons} for tag in self._tags}).values())

    def status(self, limit: int = 20) -> Status:
        limit = max(limit, 0)
        self._learn_partitions()
        return wire.decode_status(self._read_all("status", limit=limit), self.nodes(), limit)

    def dead_letters(self, host: str, limit: int = 20) -> list[DeadLetter]:
        letters, tag = [], self._tag_of(host)
        for spider in self._client.run("list_spiders", tag)["names"]:
            found: list[Any] = []
            first = 0
            while first is not False and len(found) < limit:
                more, first = self._client.run("dead_letters", tag, spider=spider, host=host, first=first)
                found += more
            letters += [wire.decode_dead_letter(*fields) for fields in found]
        return sorted(letters, key=lambda letter: -letter.died_at)[:limit]

    def requeue(self, spider: str | None = None, host: str | None = None) -> int:
        total = 0
        for tag, found in self._list_spiders(spider).items():
            for name in found["names"]:
                args = {"spider": name, "host": host, "before": found["now"], "cursor": None}
                while args["cursor"] != "0":
                    args["cursor"], count = self._queue("requeue", {tag: args})[tag]
                    total += count
        return total

    def forget_marks(self) -> None:
        self._queue("forget_marks", {tag: {} for tag in self._tags})

    def reset(self, spider: str | None = None) -> None:
        epoch = secrets.token_hex(6)  # The same in all partitions, so that a node sees one change.
        self._queue("reset", {tag: {"spider": spider, "epoch": epoch} for tag in self._list_spiders()})

    def warnings(self) -> list[str]:
        infos = self._client.info("memory", "persistence")
        return [warning for name, info in infos.items() for warning in faults.risks(name, info)]

    def close(self) -> None:
        self._client.close()

    def _tag_of(self, name: str) -> str:
        return partitions.tag_of(name, self._client.tags)

    def _scatter(self, names: Iterable[str]) -> Mapping[str, Sequence[int]]:
        return partitions.scatter(names, self._client.tags)

    def _learn_partitions(self, new_tag: str | None = None) -> None:
        """On a cluster, start URLs are claimed in a further partition, in the slot of the user's key."""
        if len(self._tags) > 1:
            found = self._client.run_each(
                "partitions", {self._home: {"tag": new_tag}}, replicated=bool(new_tag)
            )
            self._tags = tuple(dict.fromkeys([*self._tags, *found[self._home].split()]))

    def _list_spiders(self, spider: str | None = None) -> dict[str, Any]:
        self._learn_partitions()
        return self._client.run_each("list_spiders", {tag: {"spider": spider} for tag in self._tags})

    def _read_all(self, script: str, /, **args: Any) -> list[Any]:
        replies = self._client.run_each(script, dict.fromkeys(self._tags, args))
        return [replies[tag] for tag in self._tags]

    def _queue(self, script: str, args: Mapping[str, Args]) -> dict[str, Any]:
        """For a change to tasks or marks that no leased page would repeat, were it lost in a failover."""
        for exchanger in self._exchangers.values():
            exchanger.doubt(args)
        return self._write(script, args, replicated=True)

    def _write(self, script: str, args: Mapping[str, Args], *, replicated: bool = False) -> dict[str, Any]:
        self._check_writable()
        return self._client.run_each(script, args, replicated=replicated)

    def _check_writable(self) -> None:
        if self._read_only:
            raise ConfigError(f"The frontier in {self.location} was opened read-only.")
