"""Run seeded rounds of random faults, and check the promise after each."""

import argparse
import contextlib
import os
import secrets
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from shardcrawl.settings import ENV_PREFIX
from tests.chaos import disk
from tests.chaos.campaign import leave_on_signals, run_rounds
from tests.chaos.faults import FAULTS
from tests.chaos.plan import BACKENDS, make_plan
from tests.chaos.sabotage import SABOTAGES
from tests.support.kafka import require_stream
from tests.support.servers import MissingProgram, find_program

_SHOWN = 5


def _positive(text):
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number of at least 1")
    return int(text)


def _parse():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=secrets.randbelow(10**6), help="of the first round (default: random)")
    add("--rounds", type=_positive, default=8, help="each takes the next seed (default: %(default)s)")
    add("--backend", choices=[*BACKENDS, "all"], default="all", help="default: %(default)s, in turn")
    add("--spider", choices=["site", "watch", "both"], default="both", help="default: %(default)s, in turn")
    add("--jobs", type=_positive, default=2, help="rounds at once (default: %(default)s)")
    add(
        "--faults",
        nargs="+",
        choices=FAULTS,
        default=[],
        metavar="NAME",
        help=f"only these: {', '.join(FAULTS)}",
    )
    add("--stream", type=_positive, metavar="N", help="run Kafka and Spark too, for seeds that N divides")
    add("--sabotage", choices=SABOTAGES, help="break the nodes on purpose, to see rounds fail")
    add("--no-mount", action="store_true", help="use a file size limit for a full disk, even as root")
    add("--logs", type=Path, help="where to make the folder that keeps failed rounds")
    return parser.parse_args()


def _replay(options, result, mounts):
    words = [f"--seed {result.seed} --rounds 1 --backend {result.backend} --spider {result.spider}"]
    words += [f"--faults {' '.join(options.faults)}"] if options.faults else []
    words += [f"--stream {options.stream}"] if options.stream else []
    words += [f"--sabotage {options.sabotage}"] if options.sabotage else []
    return " ".join(words + ([] if mounts else ["--no-mount"]))


def _print_result(result, logs, replay):
    faults = ", ".join(name for name in FAULTS if result.landed[name]) or "no fault landed"
    verdict = "FAILED" if result.problems else "ok"
    print(
        f"seed {result.seed} {result.backend} {result.spider}: {verdict} in {result.seconds:.0f} s ({faults})"
    )
    for problem in result.problems[:_SHOWN]:
        print(f"    {problem}")
    if result.problems:
        print(f"    All {len(result.problems)} problems, and the logs: {logs / str(result.seed)}")
        print(f'    Again: make chaos ARGS="{replay}"')


def _remove_if_empty(folder):
    with contextlib.suppress(OSError):
        folder.rmdir()


def _print_tally(results, planned):
    tried, landed = (
        sum((getattr(result, name) for result in results), Counter()) for name in ("tried", "landed")
    )
    print(f"\n{'fault':<20} planned  landed")
    for name in [*(name for name in FAULTS if tried[name]), *sorted(landed.keys() - FAULTS.keys())]:
        print(f"{name:<20} {tried[name] or '':>7} {landed[name]:>7}")
    backends = Counter(result.backend for result in results)
    failed = sorted(result.seed for result in results if result.problems)
    print(
        f"\n{len(results) - len(failed)} of {planned} rounds passed "
        f"({', '.join(f'{count} {name}' for name, count in sorted(backends.items()))}): "
        f"{sum(result.posts for result in results):,} posts, "
        f"{sum(result.requests for result in results):,} requests."
    )
    watched = sum(result.spider == "watch" for result in results)
    streamed = sum(result.tried["kill-publisher"] > 0 for result in results)
    print(f"{len(results)} were run: {watched} of them with `watch`, and {streamed} with Kafka and Spark.")
    if failed:
        print(f"Failed seeds: {', '.join(map(str, failed))}")


def main():
    options = _parse()
    sys.stdout.reconfigure(line_buffering=True)
    for name in [name for name in os.environ if name.startswith(ENV_PREFIX)]:
        del os.environ[name]  # The user's own STORE_URL or REDIS_URL must never reach a round.
    mounts = not options.no_mount and disk.can_mount()
    seeds = range(options.seed, options.seed + options.rounds)
    plans = [make_plan(seed, options.backend, mounts, options.faults, options.spider) for seed in seeds]
    try:
        if options.stream:
            require_stream()
            plans = [replace(plan, streams=plan.seed % options.stream == 0) for plan in plans]
        for server in {server for plan in plans for server in plan.servers}:
            is_mysql = server in ("mysql", "pair")
            find_program(*(("mariadbd", "mariadb-server") if is_mysql else ("redis-server", "redis-server")))
    except MissingProgram as missing:
        return f"{missing}. Or use --backend sqlite."
    if options.logs:
        options.logs.mkdir(parents=True, exist_ok=True)
    logs = Path(tempfile.mkdtemp(prefix="shardcrawl-chaos-", dir=options.logs)).absolute()
    how = "a small tmpfs" if mounts else "a file size limit, and the servers' disks are not filled"
    print(f"Seeds {seeds[0]} to {seeds[-1]}. A full disk is {how}.")
    leave_on_signals()
    results = []
    with contextlib.ExitStack() as stack:
        stack.callback(_remove_if_empty, logs)
        rounds = run_rounds(plans, options.jobs, mounts, logs, options.sabotage)
        stack.callback(rounds.close)
        stack.callback(_print_tally, results, len(plans))  # After Ctrl-C too, and before the slow clean-up.
        for result in rounds:
            results.append(result)
            _print_result(result, logs, _replay(options, result, mounts))
    return int(len(results) < len(plans) or any(result.problems for result in results))


if __name__ == "__main__":
    sys.exit(main())
