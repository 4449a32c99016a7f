"""Runs `shardcrawl` commands in processes that are forked from a server with the imports done."""

import contextlib
import faulthandler
import multiprocessing
import os
import resource
import signal
import sys
import threading
import time

from tests.chaos.sabotage import SABOTAGES

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.chaos.preload"])
_POLLING = threading.Lock()  # An exit code can be read only once, and `start` reads those of all children.


def _main(arguments, log, sabotage):
    from shardcrawl.crawler.cli import main

    with open(log, "ab") as output:
        for descriptor in (1, 2):
            os.dup2(output.fileno(), descriptor)
    faulthandler.register(signal.SIGUSR1)
    if sabotage:
        SABOTAGES[sabotage]()
    sys.argv = ["shardcrawl", *arguments]
    main()


class Process:
    def __init__(self, name, arguments, settings, logs, sabotage=None):
        self.name = name
        self.ended_by = None  # The signal that was sent to end it.
        self.frozen = False
        self.started_at = time.monotonic()
        self._log = logs / f"{name}.log"
        self._log.touch()
        options = [part for name, value in settings.items() for part in ("-s", f"{name}={value}")]
        self._process = _CONTEXT.Process(target=_main, args=([*arguments, *options], self._log, sabotage))
        with _POLLING:
            self._process.start()

    @property
    def code(self):
        """The exit code, or None while it runs."""
        with _POLLING:
            return self._process.exitcode

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def send(self, number):
        """False if it had ended."""
        if self.code is not None:
            return False
        if number in (signal.SIGKILL, signal.SIGTERM):
            self.ended_by = number
        self.frozen = {signal.SIGSTOP: True, signal.SIGCONT: False}.get(number, self.frozen)
        with contextlib.suppress(ProcessLookupError):
            os.kill(self._process.pid, number)
            return True
        return False

    def limit_files(self, size):
        """Make each write past `size` bytes of a file fail. None lifts the limit."""
        hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
        if self.code is None:
            with contextlib.suppress(ProcessLookupError):
                resource.prlimit(
                    self._process.pid, resource.RLIMIT_FSIZE, (hard if size is None else size, hard)
                )
