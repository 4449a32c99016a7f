"""A real scrapyd, in an empty folder, on a Python that has only scrapyd and requirements.txt."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import urllib.parse
import urllib.request
import venv
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from tests.support.cli import ROOT, copy_project
from tests.support.reaper import reap_later
from tests.support.servers import Server, wait_until


def _needed(requirements):
    """The installed distributions that `requirements` lead to."""
    found, seen, waiting = {}, set(), [(text, "") for text in requirements]
    while waiting:
        text, extra = waiting.pop()
        wanted = Requirement(text)
        if text not in seen and (not wanted.marker or wanted.marker.evaluate({"extra": extra})):
            seen.add(text)
            found[wanted.name] = distribution = metadata.distribution(wanted.name)
            waiting += [
                (each, extra) for each in distribution.requires or () for extra in ("", *wanted.extras)
            ]
    return found.values()


def node_python(folder):
    """A virtualenv of links to what is installed here, so that it needs no network."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    lines = (line.partition("#")[0].strip() for line in (ROOT / "requirements.txt").read_text().splitlines())
    for distribution in _needed(["scrapyd", *filter(None, lines)]):
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(distribution.locate_file(top))
    return folder / "bin/python"


class Scrapyd(Server):
    """With deploy/scrapyd.conf. Its jobs keep their data in `folder / "node/data"`."""

    def start(self):
        self.home = self.folder / "node"
        self.home.mkdir()
        self.python = node_python(self.folder / "venv")
        text = (ROOT / "deploy/scrapyd.conf").read_text()
        (self.home / "scrapyd.conf").write_text(text.replace("6800", str(self.port)))
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("SHARDCRAWL_", "SCRAPY", "PYTHONPATH"))
        } | {"no_proxy": "*"}
        with (self.folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen(
                [self.python, "-m", "scrapyd", "--pidfile="],
                cwd=self.home,
                env=self.env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        reap_later(self.process.pid, self.folder)
        wait_until(self.answers, 180, "scrapyd")

    def crash(self):
        if self.process and self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)  # With its jobs.
            self.process.wait()

    def answers(self):
        assert self.process.poll() is None, (self.folder / "server.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def deploy(self, version):
        """Run `scrapyd-deploy` in a clean copy of the project."""
        clone = self.folder / f"clone-{version}"
        copy_project(clone)
        config = clone / "scrapy.cfg"
        config.write_text(config.read_text().replace("localhost:6800", f"127.0.0.1:{self.port}"))
        command = [sys.executable, "-m", "scrapyd_client.deploy", "--version", str(version)]
        done = subprocess.run(command, cwd=clone, env=self.env, capture_output=True, text=True, timeout=240)
        assert '"status": "ok"' in done.stdout, done.stdout + done.stderr
        shutil.rmtree(clone)
        return json.loads(done.stdout)

    def call(self, name, fields, post=False):
        url = f"http://127.0.0.1:{self.port}/{name}.json"
        query = urllib.parse.urlencode([("project", "shardcrawl"), *fields])
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(url, query.encode()) if post else opener.open(f"{url}?{query}") as reply:
            answer = json.load(reply)
        assert answer["status"] == "ok", answer
        return answer

    def schedule(self, spider, settings, **arguments):
        options = [("setting", f"{name}={value}") for name, value in settings.items()]
        return self.call("schedule", [("spider", spider), *arguments.items(), *options], post=True)["jobid"]

    def cancel(self, job):
        return self.call("cancel", [("job", job)], post=True)["prevstate"]

    def wait(self, job):
        """Wait for the job's end, and return its log."""
        wait_until(
            lambda: self.call("status", [("job", job)])["currstate"] == "finished", 180, "the job", 0.2
        )
        logs = list(self.home.glob(f"scrapyd/logs/shardcrawl/*/{job}.log"))
        assert logs, (self.folder / "server.log").read_text()[-4000:]
        return logs[0].read_text()
