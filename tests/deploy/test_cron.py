"""The lines of deploy/crontab, run as cron runs them, and crawls that overlap."""

import re
import sys
import time

from tests.support.cli import ROOT
from tests.support.crawl import frontier_status, post_titles, rows, start_crawl, titles
from tests.support.servers import wait_until
from tests.support.site import Reply, Site, listing, post

SAYS = re.compile("Starting a new run|Joining the run|Resuming the run|Skipping")


def test_each_line_of_the_crontab_does_its_job_and_speaks_only_on_failure(cli):
    lines = [line for line in (ROOT / "deploy/crontab").read_text().splitlines() if line and line[0] != "#"]
    crawl, recheck, verify = [line.split(None, 5)[5] for line in lines if not re.match(r"\w+=", line)]
    assert "%" not in crawl + recheck + verify  # cron would take it for a line end.
    script = cli.folder / "shardcrawl"
    script.write_text(
        f'#!/bin/sh\nPYTHONPATH="{ROOT}" exec "{sys.executable}" -m shardcrawl.crawler.cli "$@"\n'
    )
    script.chmod(0o755)
    settings = (
        (ROOT / "deploy/shardcrawl.env").read_text().replace("/var/lib/shardcrawl", f"{cli.folder}/data")
    )
    (cli.folder / "shardcrawl.env").write_text(f"{settings}SHARDCRAWL_DOWNLOAD_DELAY='0'\n")
    cli.env = {"PATH": f"{cli.folder}:/usr/bin:/bin", "CONFIG": str(cli.folder), "LOGS": str(cli.folder)}

    assert "sites.toml" in cli.spawn(["/bin/sh", "-c", crawl]).wait(code=1).stdout
    with Site({"/": listing(["/p/1"]), "/p/1": post(1)}) as site:
        (cli.folder / "sites.toml").write_text(f'[[site]]\nstart = "{site.url()}"')
        for command in (crawl, recheck, verify):
            done = cli.spawn(["/bin/sh", "-c", command]).wait()
            assert done.stdout + done.stderr == ""
    assert [(row.title, bool(row.checked_at)) for row in rows(cli)] == [("Post number 1", True)]


def test_overlapping_runs_join_or_skip_and_outlive_a_kill(cli, frontier_url):
    cli.settings |= {
        "REDIS_URL": frontier_url,
        "DOWNLOAD_DELAY": 0.1,
        "LEASE_SECONDS": 4,
        "MAX_NODES_PER_MACHINE": 2,
    }
    length = None

    def answer(hit):
        """A chain of posts that goes on until the test has seen enough."""
        if not hit.path.startswith("/p/"):
            return None
        n = int(hit.path[3:])
        return Reply(post(n, [] if n == length else [f"/p/{n + 1}"]), wait_s=0.05)

    def cron():
        run = start_crawl(cli, site.url("/p/0"), RESTART_SECONDS=3600)
        return run, wait_until(lambda: SAYS.search(run.stderr), 120)[0]

    with Site(answer) as site:
        first, said = cron()
        began = time.monotonic()
        assert said == "Starting a new run"
        second, said = cron()
        assert said == "Joining the run"
        # Nodes that come within a lease of the run's start count as started together.
        wait_until(lambda: time.monotonic() > began + cli.settings["LEASE_SECONDS"] + 1)
        third, said = cron()
        assert said == "Skipping"
        third.wait()

        first.kill()
        wait_until(
            lambda: sum(node.heartbeat_age_s < 8.5 for node in frontier_status(cli).nodes) == 1, step=0.3
        )
        fourth, said = cron()
        assert said == "Joining the run"
        length = len(site.paths("/p/")) + 10
        second.wait()
        fourth.wait()
    assert titles(cli) == post_titles(range(length + 1))
    assert sum(site.paths("/p/").values()) <= length + 3  # The killed run may have held two pages.
    assert site.most_at_once() == 1 and min(site.gaps()) >= 0.09
    assert not any(spider.queued or spider.leased for spider in frontier_status(cli).spiders)


def test_every_repeats_a_failing_command_and_lets_it_end_on_sigterm(cli):
    job = 'echo run; [ -e ran ] || { touch ran; exit 1; }; trap "echo handed back; exit" TERM; echo busy; '
    loop = cli.spawn([ROOT / "deploy/every", 0, "sh", "-c", job + "while :; do sleep 0.1; done"])
    wait_until(lambda: "busy" in loop.stdout)
    loop.process.terminate()
    assert loop.wait().stdout.splitlines() == ["run", "run", "busy", "handed back"]
