"""A primary, its replica and a sentinel."""

import contextlib

import pytest

from shardcrawl.crawler.frontier.base import Outcome
from shardcrawl.crawler.frontier.redis import sentinel
from shardcrawl.pipelines.errors import ConfigError, UnavailableError
from tests.support.frontiers import Backend, numbers, task
from tests.support.servers import RedisServer, free_port, wait_until

SYNC = ("--repl-diskless-sync-delay", "0", "--requirepass", "p@ss", "--masterauth", "p@ss")


class Sentinel(RedisServer):
    def command(self):
        config = self.folder / "sentinel.conf"
        config.write_text("\n".join([f"port {self.port}", "bind 127.0.0.1", *self.options]))
        return [super().command()[0], str(config), "--sentinel"]


def watching(primary, *more):
    return Sentinel(
        f"sentinel monitor main 127.0.0.1 {primary.port} 1", "sentinel auth-pass main p@ss", *more
    )


def ask(server, *command):
    with server.client() as client:
        client.connection_pool.connection_kwargs["password"] = "p@ss"
        return client.execute_command(*command)


def test_nodes_leave_a_replaced_primary_and_keep_their_leases_and_gaps(tmp_path, monkeypatch):
    monkeypatch.setattr(sentinel, "_ASK_AGAIN_S", 0)
    with contextlib.ExitStack() as stack:
        old = stack.enter_context(RedisServer(*SYNC))
        new = stack.enter_context(RedisServer(*SYNC, "--replicaof", "127.0.0.1", str(old.port)))
        wait_until(lambda: ask(old, "INFO", "replication").get("slave0", {}).get("state") == "online")
        guard = stack.enter_context(watching(old))
        url = f"redis+sentinel://:p%40ss@127.0.0.1:{free_port()},127.0.0.1:{guard.port}/main/2"
        backend = stack.enter_context(Backend(url, tmp_path))
        node = backend.node()
        assert "p@ss" not in node.frontier.location and node.frontier.location.endswith("/main/2")
        node.add(task(1), task(2))
        lease = node.one()
        generation = node.end(lease, 3000).generation
        backend.clock.advance(5000)
        offset = ask(old, "INFO", "replication")["master_repl_offset"]
        wait_until(lambda: ask(new, "INFO", "replication")["slave_repl_offset"] >= offset)

        with guard.client() as client:
            wait_until(
                lambda: any(each["master-link-status"] == "ok" for each in client.sentinel_slaves("main"))
            )
            client.sentinel_failover("main")
        wait_until(lambda: node.send().generation != generation)
        assert (node.ack(lease).outcome, node.send(want=1).next_due_ms) == (Outcome.DONE, 3000)
        guard.crash()
        old.crash()
        backend.clock.advance(3000)
        assert numbers(node.lease()) == [2]
        with pytest.raises(UnavailableError, match="No sentinel"):
            backend.node()


def test_sentinels_with_a_password_of_their_own(tmp_path):
    with RedisServer(*SYNC) as primary, watching(primary, "requirepass hunter2") as guard:
        url = f"redis+sentinel://:p%40ss@127.0.0.1:{guard.port}/main"
        with Backend(url, tmp_path) as backend:
            with pytest.raises(ConfigError, match="sentinel_kwargs"):
                backend.node()
            node = backend.node(settings={"REDIS_PARAMS": {"sentinel_kwargs": {"password": "hunter2"}}})
            assert node.send().pending == 0
