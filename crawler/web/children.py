"""Runs commands beside the app, such as a watching node. None outlives the app, however that ends."""

import logging
import os
import runpy
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from shardcrawl.settings import ENV_PREFIX

logger = logging.getLogger(__name__)

_RESTART_SECONDS = 10
_STOP_SECONDS = 20


class Children:
    """`settings` travel in the environment, because `ps` would show a password among the arguments."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        self._environment = os.environ | {ENV_PREFIX + name: value for name, value in settings.items()}
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopping = threading.Event()
        self._in_turn = ThreadPoolExecutor(1)
        self._last_runs: dict[tuple[str, ...], Future[int]] = {}
        self.is_watching = False
        self.watch_exit_code: int | None = None  # While the watching node waits to be started again.

    def start(self, *command: str) -> None:
        """Run `shardcrawl COMMAND` in the background, after the others. Its output joins the app's.

        If the same command is still waiting for its turn, that run serves both calls.
        """
        with self._lock:
            last = self._last_runs.get(command)
            if last is None or last.running() or last.done():
                self._last_runs[command] = self._in_turn.submit(self._run, *command)

    def keep_watching(self) -> bool:
        """Run a watching node, and start it again whenever it ends. False if that is already so."""
        with self._lock:
            if self.is_watching:
                return False
            self.is_watching = True
        threading.Thread(target=self._watch, daemon=True).start()
        return True

    def close(self) -> None:
        with self._lock:
            self._stopping.set()
            running = list(self._running)
        for child in running:
            child.terminate()
        for child in running:
            with suppress(subprocess.TimeoutExpired):
                child.wait(_STOP_SECONDS)
            child.kill()

    def _watch(self) -> None:
        while not self._stopping.is_set():
            self.watch_exit_code = None
            self.watch_exit_code = self._run("crawl", "watch")
            if not self._stopping.is_set():
                logger.warning("The watching node ended. It starts again in %d s.", _RESTART_SECONDS)
                self._stopping.wait(_RESTART_SECONDS)

    def _run(self, *command: str) -> int:
        with self._lock:
            if self._stopping.is_set():
                return 0
            # In a session of its own, Ctrl-C does not reach it twice, which Scrapy takes as "stop now".
            child = subprocess.Popen(
                [sys.executable, "-m", __name__, *command],
                env=self._environment,
                stdin=subprocess.PIPE,
                start_new_session=True,
            )
            self._running.add(child)
        with child:
            code = child.wait()
        with self._lock:
            self._running.remove(child)
        return code


def _stop_with_parent() -> None:
    """The standard input closes when the app ends, even by `kill -9`."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    runpy.run_module("shardcrawl.crawler.cli", run_name="__main__")
