"""From settings to a backend."""

import contextlib
import time

import pytest

from shardcrawl.crawler.frontier import open_frontier, policy_from
from shardcrawl.crawler.frontier.base import Policy
from shardcrawl.crawler.frontier.redis.address import read_place
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, UnavailableError
from tests.support.frontiers import Node, task
from tests.support.servers import free_port, wait_until


def test_the_settings_defaults_are_those_of_the_contract():
    assert policy_from(Config()) == Policy()


def test_times_round_up_and_a_lease_may_reach_its_length():
    policy = policy_from(Config({"DOWNLOAD_DELAY": "0.0001", "SEEN_TTL": 1.5, "LEASE_SECONDS": 2000}))
    assert (policy.delay_ms, policy.seen_ttl_s, policy.max_lease_ms) == (1, 2, 2_000_000)
    assert policy_from(Config({"DOWNLOAD_DELAY": 1.1})).delay_ms == 1100


def test_a_backend_keeps_a_gap_by_its_own_clock(frontier_url, tmp_path):
    config = Config({"REDIS_URL": frontier_url, "DATA_DIR": tmp_path, "SEEN_TTL": "1e30"})
    with contextlib.closing(open_frontier(config)) as frontier:
        node = Node(frontier)
        node.add(task(1), task(2))
        lease, before = node.one(), time.time()
        node.end(lease, 50)
        wait_until(node.lease, step=0)
        assert time.time() - before >= 0.05


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1:6379",
        "http://:hunter2@127.0.0.1",
        "redis://",
        "redis://:hunter2@127.0.0.1:port",
        "redis://:hunter2@127.0.0.1:99999",
        "redis://:hunter2@127.0.0.1/zero",
        "redis://:hunter2/x@127.0.0.1",
        "redis://me:123#hunter2@127.0.0.1",
        "redis://me:123?hunter2@127.0.0.1",
        "redis://:hunter2@[::1",
        "redis://:hunter2@127.0.0.1?socket_timeout=soon",
        "redis://:hunter2@127.0.0.1?colour=red",
        "redis+cluster://:hunter2@127.0.0.1:1/3",
        "redis+cluster://:hunter2@",
        "redis+sentinel://:hunter2@127.0.0.1:1",
        "redis+sentinel://:hunter2@127.0.0.1:1,/main",
        "redis+sentinel://:hunter2@127.0.0.1:port/main",
        "redis+sentinel://:hunter2@127.0.0.1:1/main/zero",
        "redis+sentinel://:12/hunter2@127.0.0.1:1/main",
    ],
)
def test_a_malformed_url_is_one_line_without_the_password(url):
    with pytest.raises(ConfigError, match="REDIS_URL") as refusal:
        read_place(Config({"REDIS_URL": url}))
    assert "hunter2" not in str(refusal.value) and "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "value"), [("REDIS_PARAMS", "{hunter2"), ("REDIS_PREFIX", "it's"), ("LEASE_SECONDS", 0)]
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ConfigError, match=name) as refusal:
        open_frontier(Config({"REDIS_URL": f"redis://127.0.0.1:{free_port()}", name: value}))
    assert "hunter2" not in str(refusal.value)


def test_an_absent_server_is_named_without_the_password():
    port = free_port()
    with pytest.raises(UnavailableError, match=f"127.0.0.1:{port}.*REDIS_URL") as refusal:
        open_frontier(Config({"REDIS_URL": f"redis://:hunter2@127.0.0.1:{port}"}))
    assert "hunter2" not in str(refusal.value)
