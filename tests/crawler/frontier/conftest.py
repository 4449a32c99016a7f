import pytest

from shardcrawl.crawler.frontier.redis import exchange
from tests.support.frontiers import Backend, manuals_user
from tests.support.redis_groups import RedisCluster, ask


@pytest.fixture(scope="session")
def cluster():
    """Shared. A test that breaks or reconfigures a cluster starts its own."""
    with RedisCluster("--appendonly", "no") as servers:
        for server in servers.servers:
            ask(server, *manuals_user(), "~*urls")
        yield servers


@pytest.fixture
def cluster_url(cluster):
    """For a user who has only the rights that the manual lists."""
    cluster.flush()
    return cluster.url.replace("://", "://crawler:PASSWORD@")


@pytest.fixture(params=["sqlite", "redis", "cluster"])
def frontier_url(request):
    return "" if request.param == "sqlite" else request.getfixturevalue(f"{request.param}_url")


@pytest.fixture(autouse=True)
def _no_old_news(monkeypatch):
    """The tests' clock stands still, so a node of a cluster would trust what it has heard for ever."""
    monkeypatch.setattr(exchange, "TRUST_MS", 0)
    monkeypatch.setattr(exchange, "SATED_TRUST_MS", 0)


@pytest.fixture
def backend(frontier_url, tmp_path):
    with Backend(frontier_url, tmp_path) as opened:
        yield opened


@pytest.fixture
def clock(backend):
    return backend.clock


@pytest.fixture
def node(backend):
    return backend.node()
