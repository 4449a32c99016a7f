"""Interrupted tests leave no server behind."""

import signal
import socket
import sys
from pathlib import Path

from tests.support.servers import wait_until

_STARTS_A_SERVER = """
import signal
from tests.support.servers import RedisServer
server = RedisServer()
server.start()
print(server.port, server.folder, flush=True)
signal.pause()
"""


def test_a_server_ends_with_the_process_that_started_it(cli, redis_server):
    tests = cli.spawn([sys.executable, "-c", _STARTS_A_SERVER])
    port, folder = wait_until(lambda: tests.stdout).split()

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(port))) == 0

    assert is_listening()
    tests.process.send_signal(signal.SIGKILL)
    wait_until(lambda: not is_listening() and not Path(folder).exists())
