"""Rounds, several at once. Each worker is a process with its own servers."""

import contextlib
import multiprocessing
import queue
import shutil
import signal
import sys
import time
from collections import Counter
from typing import NamedTuple

from tests.chaos.rig import Rig
from tests.chaos.round import Round

_CONTEXT = multiprocessing.get_context("fork")
_LONGEST_ROUND_S = 360
_LONGEST_STREAM_ROUND_S = 900
_CLEAN_UP_STEP_S = 15


class Result(NamedTuple):
    seed: int
    backend: str
    spider: str
    problems: list[str]
    tried: Counter
    landed: Counter
    posts: int
    requests: int
    seconds: float


class OverdueError(Exception):
    pass


def run_rounds(plans, jobs, mounts, logs, sabotage=None):
    """Yields a `Result` as each round ends. A failed round keeps the folder `logs / seed`."""
    taken, results, workers = _CONTEXT.Array("b", len(plans)), _CONTEXT.Queue(), []
    try:
        while True:
            workers = [worker for worker in workers if worker.is_alive()]
            for _ in range(min(jobs - len(workers), len(plans) - sum(taken[:]))):
                workers.append(
                    _CONTEXT.Process(target=_work, args=(plans, taken, results, mounts, logs, sabotage))
                )
                workers[-1].start()
            if not workers and results.empty():
                return
            with contextlib.suppress(queue.Empty):
                yield results.get(timeout=0.2)
    finally:
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join()


def leave_on_signals():
    """Exit through every `finally`, once: servers must be ended and disks unmounted."""

    def leave(number, _):
        for each in numbers:
            signal.signal(each, signal.SIG_IGN)
        sys.exit(128 + number)

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in numbers:
        signal.signal(number, leave)


def _work(plans, taken, results, mounts, logs, sabotage):
    """It ends after a failed round, which may have left servers broken and threads stuck."""
    with Rig(mounts) as rig:
        plan = None
        while plan := _take(plans, taken, plan and plan.backend):
            result = _play(plan, rig, logs / str(plan.seed), sabotage)
            results.put(result)
            if result.problems:
                return


def _take(plans, taken, backend):
    """A worker keeps to one backend while it can, since idle servers cost CPU too. Long rounds go first."""
    with taken.get_lock():
        left = [index for index, is_taken in enumerate(taken[:]) if not is_taken]
        if not left:
            return None
        own = [index for index in left if plans[index].backend == backend]
        index = next((index for index in own if plans[index].streams), (own or left)[0])
        taken[index] = True
    return plans[index]


def _play(plan, rig, folder, sabotage):
    started_at, round = time.monotonic(), Round(plan, rig, folder, sabotage)
    try:
        with _time_limit(_LONGEST_STREAM_ROUND_S if plan.streams else _LONGEST_ROUND_S):
            rig.clean()
            round.run()
    except Exception as error:
        round.problems.append(f"the rig raised {error!r}")
    if not round.problems:
        shutil.rmtree(folder)
    names = plan.seed, plan.backend, "watch" if plan.watches else "site"
    sizes = len(round.blog.urls), len(round.blog.answers), time.monotonic() - started_at
    return Result(*names, round.problems, round.tried, round.landed, *sizes)


@contextlib.contextmanager
def _time_limit(seconds):
    """Past the limit it raises again and again, since each step of the clean-up may be stuck too."""

    def give_up(*_):
        raise OverdueError(f"the round took over {seconds} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds, _CLEAN_UP_STEP_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
