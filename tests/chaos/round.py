"""One round: crawl the sites under a plan's faults, restart whatever ends too soon, and check the result."""

import collections
import contextlib
import math
import operator
import re
import shutil
import signal
import time
import traceback
from datetime import datetime
from random import Random
from threading import Event, Lock, Thread

from shardcrawl.crawler.sites import Sites
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Record, open_store
from tests.chaos import checks, disk
from tests.chaos.blog import Blog
from tests.chaos.faults import FAULTS
from tests.chaos.live import LiveBlog
from tests.chaos.processes import Process
from tests.chaos.stream import streaming
from tests.support.proxy import Proxy
from tests.support.servers import wait_until

_STALL_S = 120  # A round fails after this long with no new post.
_RESTART_S = 0.5
# A post is lost once each site was polled this often, over this long, with no new post fetched.
_LAST_POLLS, _LAST_POLLS_S = 30, 25
_AT_WORK = re.compile("Starting a new run|Joining the run|Resuming the run|Watching |Polling what")


class Round:
    """Its folder gets each process's log, `events.log`, and after a failure the sites' log and the data."""

    def __init__(self, plan, rig, folder, sabotage=None):
        self.plan = plan
        self.rig = rig
        sizes = Random(plan.seed), plan.hosts, plan.posts_a_host
        # Only a site's archive can be read again for the posts that the store has lost.
        loses_posts = any(strike.fault == "mysql-loses-commits" for strike in plan.strikes)
        self.blog = LiveBlog(*sizes, all_archives=loses_posts) if plan.watches else Blog(*sizes)
        self.data = folder / "disk"
        self.proxies = {}
        self.nodes, self.readers, self.commands = [], [], []
        self.moved_to = "primary"
        self.owes_a_run = False  # The store lost commits after the nodes had ended.
        self.over = Event()
        self.tried, self.landed = collections.Counter(), collections.Counter()
        self.problems = []
        self._folder = folder
        self._sabotage = sabotage
        self._drained_at = None  # When a node first ended by itself, with exit code 0.
        self._watching = plan.watches  # Its nodes run until they are stopped.
        self._quiet_since = None  # The number of posts that were sent, and the time and the polls since when.
        self._look_at = 0.0
        self._archive = self._database = ""
        self._group_urls = {}  # The settings that name servers which can fail over. They pass no proxy.
        self._locks = {fault.holds: Lock() for fault in FAULTS.values()}
        self._clock_offset = time.time() - time.monotonic()

    def run(self):
        self.data.mkdir(parents=True)
        self.note(self.plan)
        with contextlib.ExitStack() as stack:
            if self.rig.mounts:
                stack.enter_context(disk.mounted(self.data, 48))
            stack.enter_context(self.blog.site)
            for name in self.plan.servers:
                server = getattr(self.rig, name)
                if name == "pair":
                    self._group_urls["STORE_URL"] = server.new_database()
                elif name in ("sentinel", "cluster"):
                    self._group_urls["REDIS_URL"] = server.url
                else:
                    self.proxies[name] = stack.enter_context(Proxy(server.port))
            if "mysql" in self.plan.servers:
                self._database = self.rig.mysql.new_database().rpartition("/")[2]
            if any(FAULTS[strike.fault].holds == "archive" for strike in self.plan.strikes):
                self._archive = self.rig.archive.new_database().rpartition("@")[2]
            with self._recording_errors("the round"):
                self._store_the_past()
                if self.plan.streams:
                    with streaming(self, self._settings(self.proxies), self._folder):
                        self._crawl()
                else:
                    self._crawl()
                self.problems += self._check()
            self.landed += self.blog.landed
            if self.problems:
                self._keep_evidence()

    # What faults use.

    @property
    def busy(self):
        """Some posts are still to be fetched."""
        return self.blog.progress < 1 and not self._drained_at

    def working_nodes(self):
        """Those that run and have sent a request, while there is more to fetch."""
        running = [node for node in self.nodes if not (node.ended_by or node.frozen) and node.code is None]
        return [node for node in running if self.blog.has_heard(node.name)] if self.busy else []

    def connections(self):
        return sum(proxy.connections for proxy in self.proxies.values())

    def wait(self, condition, seconds=math.inf, to_the_end=False):
        """The condition's value, once it is true, the time is up, or the crawl has ended.

        With `to_the_end`, only the end of the whole round counts.
        """
        deadline = time.monotonic() + seconds
        while not (value := condition()) and time.monotonic() < deadline:
            if self.over.wait(0.02) or (self._drained_at and not to_the_end):
                break
        return value

    def send(self, process, number):
        sent = process.send(number)
        if sent:
            self.note(f"{number.name} to {process.name}")
        return sent

    def next_destination(self):
        return self._archive if self.moved_to == "primary" else "primary"

    def start_command(self, arguments, mysql_port=None):
        more = {"STORE_URL": self._store_url(mysql_port)} if mysql_port else {}
        return self._start(self.commands, arguments[0], arguments, **more)

    def config(self, **more):
        """For the round's own look at the store and the frontier. It passes no proxy."""
        return Config(self._settings({name: getattr(self.rig, name) for name in self.proxies}) | more)

    def unix(self, monotonic):
        return monotonic + self._clock_offset

    def note(self, text):
        with (self._folder / "events.log").open("a") as log:
            print(self._time(time.monotonic()), text, file=log)

    # Running.

    def _store_the_past(self):
        if self.plan.has_past:
            with open_store(self.config()) as store:
                store.add([Record.create(*post, url, source="page") for post, url in self.blog.make_past()])
        if self.plan.watches:
            with open_store(self.config()) as store:
                # Long ago, or the posts of the past would not be fetched again, nor their edits seen.
                Sites(store, lambda: time.time() - 600).add(self.blog.new_sites)

    def _crawl(self):
        strikes = [Thread(target=self._strike, args=(strike,), daemon=True) for strike in self.plan.strikes]
        try:
            self._start_reader()
            for _ in range(self.plan.nodes):
                self._start_node()
            for thread in strikes:
                thread.start()
            self._supervise(strikes)
        finally:
            self.over.set()
            for thread in strikes:
                if thread.is_alive():
                    thread.join()
            for process in self._processes():
                process.send(signal.SIGKILL)
            wait_until(lambda: all(process.code is not None for process in self._processes()))

    def _supervise(self, strikes):
        began_at, ended = time.monotonic(), set()
        while time.monotonic() < max([began_at, *self.blog.served.values()]) + _STALL_S:
            for process in self._processes():
                if process not in ended and process.code is not None:
                    ended.add(process)
                    self._judge_exit(process)
            running = [node for node in self.nodes if node not in ended]
            if self._watching:
                self.blog.publish()
                if not any(thread.is_alive() for thread in strikes) and self._has_watched_enough():
                    self._watching = False
                    for node in running:
                        self.send(node, signal.SIGTERM)
            if self._drained_at and not running and not any(thread.is_alive() for thread in strikes):
                if self.nodes[-1].code == 0 and not (self.nodes[-1].ended_by or self.owes_a_run):
                    return
                self.owes_a_run = False
                self._start_node()  # The last one may have begun a new run before it was stopped.
            if not self._drained_at:
                wanted = 1 if self.plan.watches and not self._watching else self.plan.nodes
                if len(running) < wanted and self._may_restart(self.nodes):
                    self._start_node()
                if self.readers[-1] in ended and self._may_restart(self.readers):
                    self._start_reader()
            time.sleep(0.05)
        stuck = [process.name for process in self._processes() if process.send(signal.SIGUSR1)]
        time.sleep(1)  # They write their threads' stacks.
        self.problems.append(f"no new post for {_STALL_S} s. Still running: {', '.join(stuck)}")

    def _has_watched_enough(self):
        """The store has every post, or the nodes have had time to find what it lacks."""
        blog, now = self.blog, time.monotonic()
        if not blog.is_complete or now < self._look_at:
            return False
        self._look_at = now + 0.5
        if not self._quiet_since or self._quiet_since[0] != len(blog.served):
            self._quiet_since = len(blog.served), now, blog.polls
        _, since, polls = self._quiet_since
        if now - since > _LAST_POLLS_S and min(map(operator.sub, blog.polls, polls)) > _LAST_POLLS:
            return True
        if blog.progress < 1:
            return False
        with open_store(self.config(STORE_LOCK_SECONDS=60), read_only=True) as store:
            return not any(self._check_posts(store, list(store.scan(show="current"))))

    def _may_restart(self, group):
        return time.monotonic() - group[-1].started_at > _RESTART_S

    def _judge_exit(self, process):
        self.note(f"{process.name} ended with {process.code}")
        if process.ended_by:
            return
        if process in self.nodes and process.code == 0 and not self._watching:
            self._drained_at = self._drained_at or time.monotonic()
        # A command refuses to start during an outage. Once at work, it must wait the outage out.
        elif process.code < 0 or _AT_WORK.search(process.log) or "Open http" in process.log:
            self.problems.append(f"{process.name} gave up with {process.code}: {_last_line(process.log)}")

    def _strike(self, strike):
        fault = FAULTS[strike.fault]
        self.wait(lambda: self.blog.progress >= strike.at)
        self.tried[strike.fault] += 1
        with self._locks[fault.holds] if fault.holds else contextlib.nullcontext():
            if self.busy and not self.over.is_set():
                self.note(f"{strike.fault} begins")
                with self._recording_errors(strike.fault):
                    landed = bool(fault.strike(self, Random(strike.seed)))
                    self.landed[strike.fault] += landed
                    self.note(f"{strike.fault} {'landed' if landed else 'missed'}")

    @contextlib.contextmanager
    def _recording_errors(self, what):
        try:
            yield
        except Exception as error:
            self.note(traceback.format_exc())
            self.problems.append(f"{what} raised {error!r}")

    def _processes(self):
        return self.nodes + self.readers + self.commands

    def _start_node(self):
        if self.plan.watches:  # At the end, one node drains what the others leave in the frontier.
            arguments = ["watch", "-a", f"once={int(not self._watching)}"]
        else:
            arguments = ["site", "-a", f"start={' '.join(self.blog.starts)}"]
        self._start(self.nodes, "node", ["crawl", *arguments])

    def _start_reader(self):
        self._start(self.readers, "serve", ["serve", "--port", "0"])

    def _start(self, group, kind, arguments, **more):
        name = f"{kind}-{len(group) + 1}"
        settings = self._settings(self.proxies) | {"USER_AGENT": name} | more
        group.append(Process(name, arguments, settings, self._folder, self._sabotage))
        self.note(f"{name} started")
        return group[-1]

    def _settings(self, servers):
        settings = self.plan.settings | {"DATA_DIR": self.data, "SEARCH_MEMORY_MB": 16} | self._group_urls
        if "redis" in servers:
            settings["REDIS_URL"] = f"redis://127.0.0.1:{servers['redis'].port}/0"
        if "mysql" in servers:
            settings["STORE_URL"] = self._store_url(servers["mysql"].port)
        return settings

    def _store_url(self, port):
        # With TLS, the proxy could not tell a COMMIT.
        server = self.rig.mysql
        return f"mysql://{server.USER}:{server.PASSWORD}@127.0.0.1:{port}/{self._database}?ssl_disabled=1"

    # Checking.

    def _check(self):
        config, settings = self.config(STORE_LOCK_SECONDS=60), self.plan.settings
        with open_store(config) as store:
            rows = list(store.scan(show="current"))
            yield from self._check_posts(store, rows)
            yield from checks.store_verifies(store, self.moved_to)
            yield from checks.counts_match(store, config, rows)
            yield from checks.search_matches(store, config, rows)
        yield from checks.frontier_is_drained(config)
        yield from checks.hosts_were_spared(
            self.blog.answers, settings["DOWNLOAD_DELAY"], settings["CONCURRENT_REQUESTS_PER_DOMAIN"]
        )
        if self._drained_at and max(self.blog.served.values()) > self._drained_at:
            yield "a node ended with 0 while posts were still to be fetched"
        for process in self._processes():
            if "Traceback" in process.log:
                yield f"{process.name} logged a traceback"

    def _check_posts(self, store, rows):
        kept = {post: urls for post, urls in self.blog.urls.items() if post not in self.blog.erased}
        yield from checks.rows_match_the_sites(rows, kept)
        yield from checks.posts_are_whole(store, kept, self.blog.old_titles)

    def _keep_evidence(self):
        with (self._folder / "sites.log").open("w") as log:
            for hit, trouble in self.blog.answers:
                took = f"{hit.ended - hit.began:.3f} s" if hit.ended else "no end"
                agent = hit.headers["user-agent"]
                print(self._time(hit.began), agent, hit.host, hit.path, took, trouble or "", file=log)
        for name, server in self.rig.servers().items():
            shutil.copy(server.folder / "server.log", self._folder / f"{name}.log")
        shutil.copytree(self.data, self._folder / "data")
        for problem in self.problems:
            self.note(problem)

    def _time(self, monotonic):
        """As in the nodes' logs."""
        return f"{datetime.fromtimestamp(self.unix(monotonic)).astimezone():%H:%M:%S.%f}"[:-3]


def _last_line(text):
    return text.strip().rpartition("\n")[2]
