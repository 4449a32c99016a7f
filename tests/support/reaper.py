"""Ends the processes that the tests started once the tests are gone, even after Ctrl-C or kill -9.

The reaper is a process outside the terminal's group. It reads process ids from a pipe, which closes when
the tests end.
"""

import contextlib
import functools
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

_WRITING = threading.Lock()


def reap_later(pid, folder=""):
    """`folder` is removed too."""
    with _WRITING:
        print(pid, _started_at(pid), folder, file=_reaper().stdin, flush=True)


@functools.cache
def _reaper():
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = [sys.executable, "-I", "-S", __file__]
    return subprocess.Popen(command, stdin=subprocess.PIPE, text=True, start_new_session=True, **quiet)


def _started_at(pid):
    """With its id, this names a process for good: an id alone may be given to another."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]
    except OSError:
        return "ended"


def _reap():
    entries = [line.rstrip("\n").split(" ", 2) for line in sys.stdin]
    for pid, started_at, _ in entries:
        if started_at != "ended" and _started_at(pid) == started_at:
            with contextlib.suppress(ProcessLookupError):
                leads_group = os.getpgid(int(pid)) == int(pid)
                (os.killpg if leads_group else os.kill)(int(pid), signal.SIGKILL)
    for _, _, folder in entries:
        if folder:
            shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _reap()
