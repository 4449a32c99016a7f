"""One connection that runs scripts, notices outages, and turns faults into errors that a user can act on."""

import json
import secrets
import time
from dataclasses import asdict
from typing import Any

import redis
from redis import exceptions

from shardcrawl.crawler.frontier.base import FrontierFullError, Policy
from shardcrawl.crawler.frontier.redis.address import make_connection
from shardcrawl.crawler.frontier.redis.keys import FORMAT, MIGRATIONS, read_prefix
from shardcrawl.crawler.frontier.redis.scripts import migration, script
from shardcrawl.crawler.frontier.rules import Clock, to_bytes, to_text
from shardcrawl.crawler.frontier.steady import TimeWitness
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, FormatError, ShardcrawlError, UnavailableError

_IDLE_S = 1.0  # After this long, look whether the server has closed the connection before using it.
_NO_BOUND = 1e18
_PASSING = ("BUSY ", "MISCONF ", "NOREPLICAS ")
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


class Client:
    def __init__(
        self,
        config: Config,
        policy: Policy,
        clock: Clock | None,
        stopwatch: Clock | None = None,
        read_only: bool = False,
    ) -> None:
        self._connection, self.address, self._sentinels = make_connection(config)
        self._prefix = read_prefix(config)
        self._policy = _encode(asdict(policy)).encode()
        self._clock = clock
        self._witness = TimeWitness(f"The clock of Redis at {self.address}", clock, stopwatch)
        self._read_only = read_only
        self._used_at = 0.0
        self.session = ""  # New with each connection, and empty without one.
        self.server: str | None = None  # The run id of Redis, read on connecting.
        self.had_outage = False

    def run(self, name: str, args: dict[str, Any] | None = None) -> Any:
        """One round trip as a rule. An argument of None is left out."""
        given = to_bytes(_encode({name: value for name, value in (args or {}).items() if value is not None}))
        self.connect()
        try:
            if self._read_only:
                return self._evaluate(name, given)[0]
            return self._run_as_writer(name, given)
        except redis.RedisError as error:
            raise self._explain(error) from error

    def _run_as_writer(self, name: str, args: bytes) -> Any:
        """A script refuses a writer, and changes nothing, while the keys are old or the time is in doubt."""
        witness = self._witness
        was_late = was_set_forward = False
        while True:
            asked_at = witness.stopwatch()
            latest = _NO_BOUND if was_late else min(witness.latest(), _NO_BOUND)
            true_now = witness.earliest(asked_at) if was_set_forward else None
            try:
                reply, steady_ms, skew_ms = self._evaluate(name, args, latest, true_now)
            except exceptions.ResponseError as error:
                code, _, detail = str(error).partition(" ")
                if code == "MIGRATE":
                    self._migrate()
                elif code == "CLOCK":
                    # The stopwatch has now run for the whole call, so a call that was only slow is in bounds.
                    was_set_forward = int(detail) > witness.latest()
                    was_late = not was_set_forward
                else:
                    raise
            else:
                witness.record(steady_ms, skew_ms, asked_at)
                return reply

    def _evaluate(
        self, name: str, args: bytes, latest: float | None = None, true_now: float | None = None
    ) -> Any:
        source, sha = script(self._prefix, name)
        times = ["" if ms is None else repr(ms) for ms in (self._now(), latest, true_now)]
        values = (0, self._policy, args, secrets.token_hex(6), *times)
        try:
            reply = self._command("EVALSHA", sha, *values)
        except exceptions.NoScriptError:
            reply = self._command("EVAL", source, *values)
        return json.loads(to_text(reply))

    def _migrate(self) -> None:
        """Each script knows whether it is due, so any number of nodes may do this at once."""
        for name in MIGRATIONS:
            while self._command("EVAL", migration(name), 0, self._prefix, self._now() or ""):
                pass

    def _now(self) -> float | None:
        return self._clock() if self._clock else None

    def connect(self) -> None:
        connection, sentinels = self._connection, self._sentinels
        if self.session and time.monotonic() - self._used_at > _IDLE_S and self._is_closed():
            self.close()
        if self.session and sentinels and sentinels.have_replaced((connection.host, connection.port)):
            self.close()
        if not self.session:
            if sentinels:
                connection.host, connection.port = sentinels.primary()
            self.server = self.info("server").get("run_id")
            self.session = secrets.token_hex(4)

    def info(self, section: str) -> dict[str, str]:
        """INFO, which hosted servers allow where they forbid CONFIG. Empty if it is forbidden too."""
        try:
            self._connection.connect()
            try:
                text = to_text(self._command("INFO", section))
            except exceptions.ResponseError:
                return {}
        except redis.RedisError as error:
            raise self._explain(error) from error
        return dict(line.split(":", 1) for line in text.splitlines() if ":" in line)

    def close(self) -> None:
        self.session = ""
        self._connection.disconnect()

    def _command(self, *words: object) -> Any:
        try:
            self._connection.send_command(*words)
            return self._connection.read_response()
        except exceptions.ResponseError:
            raise
        except BaseException:  # Ctrl-C too: the reply that was left unread must not answer the next call.
            self.close()
            raise
        finally:
            self._used_at = time.monotonic()

    def _is_closed(self) -> bool:
        try:
            return bool(self._connection.can_read(0))
        except (redis.RedisError, OSError):
            return True

    def _explain(self, error: redis.RedisError) -> ShardcrawlError:
        name, text = f"Redis at {self.address}", " ".join(str(error).split()).rstrip(".")
        code, _, detail = text.partition(" ")
        if isinstance(error, exceptions.OutOfMemoryError):
            return FrontierFullError(f"{name} is at its maxmemory. Raise it, or let the queue drain.")
        self.close()  # After a failover, the same name may lead to another server.
        if isinstance(
            error, exceptions.AuthenticationError | exceptions.AuthenticationWrongNumberOfArgsError
        ):
            return ConfigError(f"{name} refused the user name or password. Check REDIS_URL.")
        if code == "FORMAT":
            return FormatError(
                f"The frontier in {name} has format {detail}, and this release reads up to {FORMAT}. "
                "Upgrade shardcrawl."
            )
        if code == "PUSHED":
            return ConfigError(
                f"The start-URL key in {name} is a {detail}, which the spider does not expect. "
                "Check REDIS_START_URLS_AS_SET and REDIS_START_URLS_AS_ZSET."
            )
        # Redis 6 wraps a script's error, so that only its words tell.
        if isinstance(error, exceptions.ReadOnlyError | exceptions.MasterDownError) or "-READONLY " in text:
            text = "it is a read-only replica"
        elif isinstance(error, exceptions.ResponseError) and not any(word in text for word in _PASSING):
            return self._refusal(name, text)
        self.had_outage = True
        if isinstance(error, exceptions.InvalidResponse):
            text = "the answer is not that of a Redis server"
        return UnavailableError(f"Cannot use {name}: {text[:200]}. Check the server and REDIS_URL.")

    @staticmethod
    def _refusal(name: str, text: str) -> ShardcrawlError:
        if "user_script" in text and ("attempt to" in text or "WRONGTYPE" in text or "bad argument" in text):
            return FormatError(
                f"The frontier in {name} is damaged: {text[:200]}. If keys were evicted or deleted, run "
                "`shardcrawl reset`. If other data uses them, set another REDIS_PREFIX."
            )
        return ConfigError(
            f"{name} refused a command: {text[:200]}. Set REDIS_URL to a database of one server, "
            "not a cluster, and to a user who may run scripts."
        )
