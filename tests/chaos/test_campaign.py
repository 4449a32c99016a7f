"""A few rounds, and proof that rounds can fail."""

import re
import sys

import pytest

from tests.chaos.faults import FAULTS
from tests.chaos.plan import make_plan
from tests.support.servers import find_program

pytestmark = pytest.mark.timeout(900)


def campaign(cli, options, code=0):
    running = cli.spawn([sys.executable, "-m", "tests.chaos", "--logs", cli.folder, *options.split()])
    try:
        running.process.wait(800)
    finally:
        running.process.terminate()  # Unlike a kill, this lets it end its servers and unmount its disks.
        running.process.wait()
    assert running.returncode == code, running.stdout + running.stderr
    return running.stdout


def landed(output):
    return {name for name, count in re.findall(r"^(\S+) +\d+ +(\d+)$", output, re.MULTILINE) if int(count)}


def test_the_promise_holds_on_sqlite(cli):
    faults = "kill-before-commit fill-data-dir term-node kill-reader kill-erase kill-node"
    output = campaign(cli, f"--seed 2 --rounds 2 --backend sqlite --faults {faults} kill-after-poll")
    assert "2 of 2 rounds passed" in output and "1 of them with `watch`" in output
    assert len(landed(output)) >= 2
    assert not list(cli.folder.iterdir())


def test_the_promise_holds_on_redis_and_mariadb(cli):
    find_program("redis-server", "redis-server")
    find_program("mariadbd", "mariadb-server")
    faults = "lose-commit-reply kill-move erase-post lose-redis-reply crash-mysql kill-node"
    faults += " fill-redis-memory crash-redis"
    output = campaign(cli, f"--seed 1 --rounds 1 --backend servers --faults {faults}")
    assert "1 of 1 rounds passed" in output
    assert len(landed(output)) >= 2


def test_an_ack_before_the_commit_is_found_to_lose_posts(cli):
    options = "--seed 1 --rounds 2 --backend sqlite --faults kill-before-commit --sabotage ack-before-commit"
    output = campaign(cli, options, code=1)
    assert "lost: " in output
    seed = re.search(r'Again: make chaos ARGS="--seed (\d+) ', output)[1]
    [kept] = cli.folder.glob(f"*/{seed}")
    assert "SIGKILL to node-" in (kept / "events.log").read_text()
    assert (kept / "data" / "store.sqlite").exists()


def test_a_seed_stands_for_one_plan():
    assert make_plan(5, "all", True) == make_plan(5, "all", True) != make_plan(13, "all", True)


def test_a_hundred_rounds_plan_every_fault():
    assert {strike.fault for seed in range(100) for strike in make_plan(seed, "all", True).strikes} == set(
        FAULTS
    )
