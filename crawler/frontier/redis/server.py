"""The connection to one primary."""

import secrets
import time
from collections.abc import Sequence
from typing import Any

import redis
from redis import exceptions

from shardcrawl.crawler.frontier.rules import to_text

_IDLE_S = 1.0  # After this long, look whether the server has closed the connection before using it.
_REPLICA_WAIT_MS = 2000


class Server:
    def __init__(self, connection: Any) -> None:
        self.session = ""  # New with each connection, and empty without one.
        self.run_id = (
            ""  # Another one means that Redis was restarted or replaced. Empty if INFO is forbidden.
        )
        self._connection = connection
        self._used_at = 0.0

    def connect(self) -> None:
        if self.session and time.monotonic() - self._used_at > _IDLE_S and self._is_closed():
            self.close()
        if not self.session:
            self.run_id = self.info("server").get("run_id", "")
            self.session = secrets.token_hex(4)

    def send(self, commands: Sequence[Sequence[object]]) -> None:
        self._connection.send_packed_command(self._connection.pack_commands(commands))

    def receive(self) -> Any:
        """The next reply. An error that Redis answered with is returned, so that the rest can be read."""
        self._used_at = time.monotonic()
        try:
            return self._connection.read_response()
        except exceptions.ResponseError as error:
            return error

    def ask(self, *words: object) -> Any:
        self._connection.send_command(*words)
        return self._connection.read_response()

    def info(self, section: str) -> dict[str, str]:
        """INFO, which hosted servers allow where they forbid CONFIG. Empty if it is forbidden too."""
        self._connection.connect()
        try:
            text = to_text(self.ask("INFO", section))
        except exceptions.ResponseError:
            return {}
        return dict(line.split(":", 1) for line in text.splitlines() if ":" in line)

    def replicate(self, has_replica: bool) -> None:
        """Wait until a replica has this connection's writes. A failover promotes the one with the most."""
        if (has_replica or self.ask("ROLE")[2]) and not self.ask("WAIT", 1, _REPLICA_WAIT_MS):
            raise exceptions.TimeoutError("no replica confirms its writes")

    def close(self) -> None:
        self.session = ""
        self._connection.disconnect()

    def _is_closed(self) -> bool:
        try:
            return bool(self._connection.can_read(0))
        except (redis.RedisError, OSError):
            return True
