"""Runs a node on each of several cores, under one command."""

import contextlib
import json
import os
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from typing import Any

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError

Result = dict[str, Any]  # JSON.


def process_count(config: Config) -> int:
    if config.text("PROCESSES").lower() != "auto":
        count = config.integer("PROCESSES", 1)
    elif hasattr(os, "sched_getaffinity"):
        count = len(os.sched_getaffinity(0))
    else:
        count = os.cpu_count() or 1
    if count > 1 and not hasattr(os, "fork"):
        raise ConfigError("PROCESSES needs Linux or macOS. Start the command several times instead.")
    return count


def run_processes(count: int, work: Callable[[int], Result]) -> list[Result | None]:
    """Fork `work(index)` `count` times. The result of a process that died is None.

    Call it before any thread or event loop exists.
    """
    children = []
    lifeline, held = os.pipe()  # It closes when this process ends, however it does.
    for index in range(count):
        output = tempfile.TemporaryFile("w+")  # noqa: SIM115
        pid = os.fork()
        if pid == 0:
            os.close(held)
            _be_child(work, index, output, lifeline)
        children.append((pid, output))
    running = {pid for pid, _ in children}

    def pass_on(number: int, _: object) -> None:
        for pid in running:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, pass_on)
    results = []
    for pid, output in children:
        os.waitpid(pid, 0)
        running.discard(pid)
        with output:
            output.seek(0)
            results.append(json.loads(output.read() or "null"))
    return results


def _stop_with_parent(lifeline: int) -> None:
    """After `kill -9` or a closed terminal, no node is left crawling unseen."""
    os.read(lifeline, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _be_child(work: Callable[[int], Result], index: int, output: Any, lifeline: int) -> None:
    try:
        # Out of the terminal's process group, or Ctrl-C would come twice, which Scrapy takes as "now".
        os.setpgid(0, 0)
        threading.Thread(target=_stop_with_parent, args=(lifeline,), daemon=True).start()
        output.write(json.dumps(work(index)))
        output.flush()
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(0)
