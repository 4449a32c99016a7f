"""The `shardcrawl` commands of a round, each with a log."""

import contextlib
import os
import resource
import signal
import time

from tests.chaos.sabotage import SABOTAGES
from tests.support.cli import CLI
from tests.support.forked import ForkedProcess
from tests.support.reaper import reap_later


class Process:
    def __init__(self, name, arguments, settings, logs, sabotage=None):
        self.name = name
        self.ended_by = None  # The signal that was sent to end it.
        self.frozen = False
        self.started_at = time.monotonic()
        self._log = logs / f"{name}.log"
        self._log.touch()
        options = [part for name, value in settings.items() for part in ("-s", f"{name}={value}")]
        self._process = ForkedProcess(
            CLI, [*arguments, *options], logs, dict(os.environ), [self._log] * 2, SABOTAGES.get(sabotage)
        )
        reap_later(self._process.pid)

    @property
    def code(self):
        """The exit code, or None while it runs."""
        return self._process.poll()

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
