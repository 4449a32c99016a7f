"""Fixtures that all tests share. A test that lacks a program is skipped with the fix; in CI it fails."""

import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.cli import QuickCli
from tests.support.servers import MissingProgram, MysqlServer, RedisServer

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _skip_without_program())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _skip_without_program())


def _skip_without_program():
    try:
        return (yield)
    except MissingProgram as missing:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(missing))


@pytest.fixture(autouse=True)
def _no_user_settings(monkeypatch):
    """The developer's own STORE_URL or REDIS_URL must never reach a test."""
    for name in [name for name in os.environ if name.startswith("SHARDCRAWL_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def redis_server():
    """Shared. A test that crashes or reconfigures a server starts its own."""
    with RedisServer() as server:
        yield server


@pytest.fixture(scope="session")
def mysql_server():
    """Shared, like `redis_server`."""
    with MysqlServer() as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    with redis_server.client() as client:
        client.flushall()
    return redis_server.url


@pytest.fixture
def mysql_url(mysql_server):
    return mysql_server.new_database()


@pytest.fixture(params=["sqlite", "mysql"])
def store_url(request):
    """A STORE_URL for each backend."""
    return "" if request.param == "sqlite" else request.getfixturevalue("mysql_url")


@pytest.fixture(params=["sqlite", "redis"])
def frontier_url(request):
    """A REDIS_URL for each backend."""
    return "" if request.param == "sqlite" else request.getfixturevalue("redis_url")


@pytest.fixture
def cli(tmp_path):
    """Runs commands in an empty folder, so DATA_DIR is `tmp_path / "data"`."""
    with QuickCli(tmp_path) as commands:
        yield commands
