"""Pages stored a CPU second: shardcrawl beside its last release, the stock stack, peers and a bare loop.

python -m benchmarks.crawl --pages 20000                             the full comparison
python -m benchmarks.crawl --only shardcrawl stock --workloads blog
python -m benchmarks.crawl --only shardcrawl --update                again, beside the others' saved results
python -m benchmarks.crawl --serve --workloads blog                  only the site, to profile against
"""

import argparse
import compileall
import contextlib
import shlex
import signal
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from benchmarks.crawl import lineup, report
from benchmarks.crawl.contenders.job import Job
from benchmarks.crawl.server import WebServer
from benchmarks.crawl.trial import Result, run_trial
from benchmarks.crawl.workloads import MANUAL, WORKLOADS, make_workload
from tests.support.cli import ROOT
from tests.support.servers import MissingProgram


def parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.crawl", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add(
        "--only", nargs="+", choices=lineup.CONTENDERS, default=lineup.CONTENDERS, help="contenders, in order"
    )
    add("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    add("--pages", type=int, default=2000, help="of the blog (%(default)s)")
    add("--hosts", type=int, default=50, help="of the blog (%(default)s)")
    add("--limit", type=float, default=3600, help="seconds after which a crawl is stopped (%(default)s)")
    add("--peer-limit", type=float, help="the same for Crawlee and feapder alone")
    add("--jobs", type=int, default=1, help="crawls at once (%(default)s)")
    add("-s", dest="settings", action="append", default=[], metavar="NAME=VALUE", help="for shardcrawl")
    add("--results", type=Path, default=report.RESULTS, help="the file that results are saved to")
    add("--update", action="store_true", help="keep that file's other results, and use its sizes")
    add("--serve", action="store_true", help="serve the workloads until Ctrl-C, and crawl nothing")
    options = parser.parse_args(arguments)
    if not 1 <= options.hosts <= 250 or options.pages < 2 * options.hosts or options.jobs < 1:
        parser.error("give 1 to 250 hosts, at least 2 pages a host, and at least 1 job")
    if "manual" in options.workloads and not MANUAL.is_dir():
        parser.error(f"{MANUAL} is missing. Get it with: sudo apt-get install python3.11-doc")
    return options


def serve(options: argparse.Namespace) -> None:
    with contextlib.ExitStack() as servers:
        for name in options.workloads:
            workload = servers.enter_context(WebServer(name, options.pages, options.hosts)).workload
            start = shlex.quote(f"start={' '.join(workload.starts)}")
            pace = f"-s DOWNLOAD_DELAY=0 -s CONCURRENT_REQUESTS_PER_DOMAIN={Job.per_host}"
            print(f"shardcrawl crawl site -a keep={workload.keep} {pace} -a {start}", flush=True)
        signal.pause()


def compare(options: argparse.Namespace) -> int:
    sizes, kept = {"pages": options.pages, "hosts": options.hosts}, []
    if options.update:
        sizes, kept = report.load(options.results)
    results = {(result.workload, result.contender): result for result in kept}
    for package in ("crawler", "pipelines", "settings"):  # As pip does for the others.
        compileall.compile_dir(ROOT / "shardcrawl" / package, quiet=2)
    contenders = []
    for contender in options.only:
        try:
            lineup.python_for(contender)
            contenders.append(contender)
        except lineup.InstallError as error:
            for name in options.workloads:
                results[name, contender] = Result(name, contender, f"not installed: {error}")

    limits = dict.fromkeys(lineup.PEERS, options.peer_limit or options.limit)
    pool = ThreadPoolExecutor(options.jobs)
    trials = [
        pool.submit(run_trial, contender, name, sizes, limits.get(contender, options.limit), options.settings)
        for contender in contenders
        for name in options.workloads
    ]
    try:
        for trial in as_completed(trials):
            result = trial.result()
            print(
                f"{result.workload}, {result.contender}: {result.rate:.1f}", result.problem, file=sys.stderr
            )
            results[result.workload, result.contender] = result
            report.save(options.results, sizes, results.values())
    finally:
        pool.shutdown(cancel_futures=True)

    ordered = [results[w, c] for w in WORKLOADS for c in lineup.CONTENDERS if (w, c) in results]
    expected = {name: make_workload(name, 80, **sizes).expected() for name in WORKLOADS}
    print(report.speed_table(ordered, expected))
    if kept:
        print("Some of these results are from an earlier run.")
    ours = [result for result in ordered if result.contender == lineup.OURS]
    return any(report.faults(result, expected[result.workload], None) for result in ours)


def main(arguments: list[str] | None = None) -> int:
    options = parse_arguments(arguments)
    if options.serve:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            serve(options)
        return 0
    return compare(options)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except MissingProgram as error:
        sys.exit(str(error))
