import re
import threading
from contextlib import ExitStack

import httpx
import pytest

from shardcrawl.crawler.web.backend import Backend
from shardcrawl.crawler.web.guard import Access
from shardcrawl.crawler.web.server import listen, make_server
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import open_store
from tests.support.servers import wait_until


@pytest.fixture
def settings(tmp_path):
    """Change it before the store or the app is first used."""
    return {"DATA_DIR": tmp_path / "data", "SHARD_SIZE": 25}


@pytest.fixture
def store(settings):
    with open_store(Config(settings)) as store:
        yield store


@pytest.fixture
def open_app(settings):
    """Starts the app in this process, and returns a client once index and counts have caught up."""
    with ExitStack() as stack:

        def open_app(**more):
            config = Config(settings | more)
            backend = stack.enter_context(Backend(config))
            backend.indexing.tried.wait()
            backend.counting.tried.wait()
            server = make_server(backend, Access.from_config(config, "127.0.0.1"))
            listener = stack.enter_context(listen("127.0.0.1", 0))
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return stack.enter_context(
                httpx.Client(base_url=address, timeout=60, trust_env=False, verify=False)
            )

        yield open_app


@pytest.fixture
def serve(cli, settings):
    """Starts `serve` in a process of its own, and returns its address with no slash at the end."""

    def serve(*options, **more):
        running = cli.start("serve", "--port", "0", *options, **settings | more)
        wait_until(lambda: "Open" in running.stdout or running.returncode is not None, what="serve")
        assert running.returncode is None, running.stderr
        return re.search(r"(http://\S+)/ ", running.stdout)[1]

    return serve
