"""Runs a script in any number of partitions at once, each on the server that holds it."""

import contextlib
import json
import secrets
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import redis
from redis import exceptions

from shardcrawl.crawler.frontier.base import Policy
from shardcrawl.crawler.frontier.redis import faults, partitions
from shardcrawl.crawler.frontier.redis.address import Address, read_place
from shardcrawl.crawler.frontier.redis.directory import directory_of
from shardcrawl.crawler.frontier.redis.keys import MIGRATIONS, declared_keys, read_prefix
from shardcrawl.crawler.frontier.redis.scripts import migration, script
from shardcrawl.crawler.frontier.redis.server import Server
from shardcrawl.crawler.frontier.rules import Clock, to_bytes, to_text
from shardcrawl.crawler.frontier.steady import TimeWitness
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import UnavailableError

Args = Mapping[str, Any]  # A script's own arguments. One that is None is left out.

_NO_BOUND = 1e18
_MOVE_S = 2.0  # A slot that takes longer than this to move is an outage.
_MOVE_POLL_S = 0.02
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


@dataclass(slots=True)
class _Call:
    """A script refuses a writer, and changes nothing, while the keys are old or the time is in doubt."""

    tag: str
    args: Args
    witness: TimeWitness
    needs_source: bool = False
    was_late: bool = False
    was_set_forward: bool = False


class Client:
    def __init__(
        self, config: Config, policy: Policy, clock: Clock | None, stopwatch: Clock | None, read_only: bool
    ) -> None:
        self._place = read_place(config)
        self._directory = directory_of(self._place)
        self.name = f"Redis at {self._place.name}"
        self.tags = self._directory.tags
        self.outages = 0
        self._prefix = read_prefix(config)
        self._policy = _encode(asdict(policy)).encode()
        self._clock = clock
        self._read_only = read_only
        self._servers: dict[Address | None, Server] = {}
        self._witness = TimeWitness(f"The clock of {self.name}", clock, stopwatch)
        self._witnesses: dict[str, TimeWitness] = {}
        self.stopwatch = self._witness.stopwatch

    def run(self, name: str, tag: str, **args: Any) -> Any:
        return self.run_each(name, {tag: args})[tag]

    def run_each(self, name: str, args: Mapping[str, Args], *, replicated: bool = False) -> dict[str, Any]:
        """Each partition's reply, in one round trip as a rule. After an error, any of them may have run it.

        With `replicated`, what the scripts wrote outlives a failover that Sentinel or the cluster makes.
        """
        for tag in args.keys() - self._witnesses.keys():
            self._witnesses[tag] = self._witness.colleague()
        calls = [_Call(tag, each, self._witnesses[tag]) for tag, each in args.items()]
        replies: dict[str, Any] = {}
        give_up_at = time.monotonic() + _MOVE_S
        with self._explaining():
            while calls:
                self._directory.refresh()
                asked_at, refusals = self.stopwatch(), []
                for call, answer in self._round_trip(name, calls, asked_at, replicated):
                    if isinstance(answer, exceptions.ResponseError):
                        refusals.append((call, answer))
                        continue
                    replies[call.tag], steady_ms, skew_ms = json.loads(to_text(answer))
                    if not self._read_only:
                        call.witness.record(steady_ms, skew_ms, asked_at)
                for call, refusal in refusals:
                    self._prepare_again(call, refusal, give_up_at)
                calls = [call for call, _ in refusals]
        return replies

    def tag_of_key(self, key: str) -> str:
        """The partition whose scripts may use a key of the user's."""
        return partitions.tag_beside(key) if len(self.tags) > 1 else self.tags[0]

    def session(self, tag: str) -> str:
        """Changes with the connection to the partition's server."""
        return self._server(tag).session

    def info(self, *sections: str) -> dict[str, dict[str, str]]:
        """What INFO says on each server that holds a partition, by a name for the server."""
        found: dict[str, dict[str, str]] = {}
        with self._explaining():
            self._directory.refresh()
            for address, tag in {self._directory.find(tag).address: tag for tag in self.tags}.items():
                name = f"Redis at {address[0]}:{address[1]}" if address else self.name
                for section in sections:
                    found.setdefault(name, {}).update(self._server(tag).info(section))
        return found

    def close(self) -> None:
        self._directory.close()
        self._directory.doubt()
        for server in self._servers.values():
            server.close()

    def _server(self, tag: str) -> Server:
        address = self._directory.find(tag).address
        if address not in self._servers:
            self._servers[address] = Server(self._place.connection(address))
        return self._servers[address]

    def _round_trip(
        self, name: str, calls: list[_Call], asked_at: float, replicated: bool
    ) -> list[tuple[_Call, Any]]:
        by_server: dict[Server, list[_Call]] = {}
        for call in calls:
            by_server.setdefault(self._server(call.tag), []).append(call)
        for server, its_calls in by_server.items():
            server.connect()
            server.send([self._command(name, call, server, asked_at) for call in its_calls])
        answers = [(call, server.receive()) for server, its_calls in by_server.items() for call in its_calls]
        if replicated and self._place.group:
            written = {
                self._server(call.tag): call.tag for call, answer in answers if isinstance(answer, bytes)
            }
            for server, tag in written.items():
                server.replicate(self._directory.find(tag).has_replica)
        return answers

    def _command(self, name: str, call: _Call, server: Server, asked_at: float) -> tuple[object, ...]:
        """Its arguments are described in lua/lib/state.lua."""
        source, sha = script(name)
        keys = declared_keys(self._prefix, call.tag)
        if pushed := call.args.get("pushed"):
            keys += (to_bytes(pushed["name"]),)
        latest = true_now = None
        if not self._read_only:
            latest = _NO_BOUND if call.was_late else min(call.witness.latest(), _NO_BOUND)
        if call.was_set_forward:
            true_now = call.witness.earliest(asked_at)
        return (
            *(("EVAL", source) if call.needs_source else ("EVALSHA", sha)),
            *(len(keys), *keys, self._policy),
            to_bytes(_encode({name: value for name, value in call.args.items() if value is not None})),
            partitions.token_start(call.tag, secrets.token_hex(6)),
            *("" if ms is None else repr(ms) for ms in (self._now(), latest, true_now)),
            server.run_id,
        )

    def _prepare_again(self, call: _Call, refusal: exceptions.ResponseError, give_up_at: float) -> None:
        """Do what it takes for a refused call to succeed next time, or raise the refusal."""
        code, _, detail = str(refusal).partition(" ")
        if isinstance(refusal, exceptions.NoScriptError):
            call.needs_source = True
        elif isinstance(refusal, faults.MOVING) and time.monotonic() < give_up_at:
            self._directory.doubt()
            time.sleep(_MOVE_POLL_S)
        elif code == "MIGRATE":
            self._migrate(call.tag)
        elif code == "CLOCK":
            # The stopwatch has now run for the whole call, so a call that was only slow is in bounds.
            call.was_set_forward = int(detail) > call.witness.latest()
            call.was_late = not call.was_set_forward
        else:
            raise refusal

    def _migrate(self, tag: str) -> None:
        """Each script knows whether it is due, so any number of nodes may do this at once."""
        keys = declared_keys(self._prefix, tag)[:2]
        for name in MIGRATIONS:
            while self._server(tag).ask("EVAL", migration(name), len(keys), *keys, self._now() or ""):
                pass

    def _now(self) -> float | None:
        return self._clock() if self._clock else None

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except exceptions.OutOfMemoryError as error:
            raise faults.no_room(self.name) from error
        except redis.RedisError as error:
            self.close()  # After a failover, the same name may lead to another server.
            explained = faults.explain(self.name, error)
            self.outages += isinstance(explained, UnavailableError)
            raise explained from error
        except BaseException:  # Ctrl-C too: a reply that was left unread must not answer the next call.
            self.close()
            raise
