"""Runs the `shardcrawl` script in real processes."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.forked import ForkedProcess
from tests.support.reaper import reap_later

CLI = "shardcrawl.crawler.cli"
ROOT = Path(__file__).resolve().parents[2]
_PROJECT_FILES = (
    "pyproject.toml",
    "setup.py",
    "MANIFEST.in",
    "shardcrawl.pth",
    "scrapy.cfg",
    "requirements.txt",
    "README.md",
    "LICENSE",
)


def copy_project(target):
    """What a clone holds that a build needs."""
    for name in ("shardcrawl", "crawler", "pipelines", "settings"):
        shutil.copytree(
            ROOT / name, target / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in _PROJECT_FILES:
        shutil.copy(ROOT / name, target)


class Running:
    """A command in the background. Its output goes to files, so it never blocks on a pipe."""

    def __init__(self, command, cwd, env, fork=False):
        self._files = out, err = tempfile.NamedTemporaryFile(), tempfile.NamedTemporaryFile()  # noqa: SIM115
        if fork:
            self.process = ForkedProcess(command[2], command[3:], cwd, env, [out.name, err.name])
        else:
            self.process = subprocess.Popen(
                command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )
        reap_later(self.process.pid)

    def _read(self, index):
        descriptor = self._files[index].fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    stdout = property(lambda self: self._read(0))
    stderr = property(lambda self: self._read(1))
    returncode = property(lambda self: self.process.poll())

    def wait(self, timeout=120, code=0):
        """Wait for the end, and check the exit code unless `code` is None."""
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"still running after {timeout} s:\n{self.stderr[-4000:]}") from None
        assert code is None or self.returncode == code, f"exit {self.returncode}:\n{self.stderr[-4000:]}"
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()


class Cli:
    """Commands that share a working folder and `settings`. Keyword arguments are further settings."""

    def __init__(self, folder, **settings):
        self.folder = Path(folder)
        self.settings = settings
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("SHARDCRAWL_")}
        self.env["PYTHONPATH"] = str(ROOT)
        self.started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for running in self.started:
            running.kill()

    def spawn(self, command):
        """Start any program in this folder. It is killed at the end."""
        command = [str(part) for part in command]
        self.started.append(Running(command, self.folder, self.env, self._may_fork(command)))
        return self.started[-1]

    def _may_fork(self, command):
        return False

    def start(self, *args, module=CLI, **settings):
        options = [
            part for name, value in (self.settings | settings).items() for part in ("-s", f"{name}={value}")
        ]
        return self.spawn([sys.executable, "-m", module, *args, *options])

    def run(self, *args, code=0, timeout=120, **settings):
        return self.start(*args, **settings).wait(timeout, code)

    def refused(self, *args, **settings):
        """Check that the command fails with no traceback, and return its last line."""
        done = self.run(*args, code=None, **settings)
        assert done.returncode > 0 and "Traceback" not in done.stderr, done.stderr
        return done.stderr.strip().splitlines()[-1]


class QuickCli(Cli):
    """Forks `shardcrawl` and `scrapy` with their imports done, unless a test has changed `env`."""

    def __init__(self, folder, **settings):
        super().__init__(folder, **settings)
        self._plain_env = dict(self.env)

    def _may_fork(self, command):
        is_ours = command[:3] in ([sys.executable, "-m", CLI], [sys.executable, "-m", "scrapy"])
        return is_ours and self.env == self._plain_env
