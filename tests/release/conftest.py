"""The released code, taken from git, so that these tests use data that it really wrote."""

import io
import subprocess
import tarfile

import pytest

from tests.support.cli import ROOT, Cli
from tests.support.servers import MissingProgram, find_program

RELEASES = ["3dd67e4"]


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    """The folder of a release's source."""
    command = [find_program("git", "git"), "archive", request.param, "crawler", "pipelines", "settings"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise MissingProgram(f"This clone lacks commit {request.param}. Get it with: git fetch --unshallow")
    folder = tmp_path_factory.mktemp(request.param)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


class OldCli(Cli):
    def start(self, *args, module="crawler.cli", **settings):
        return super().start(*args, module=module, **settings)


@pytest.fixture
def old(cli, release):
    """Like `cli`, in the same folder and with the same settings, but it runs the release."""
    with OldCli(cli.folder) as commands:
        commands.settings = cli.settings
        commands.env["PYTHONPATH"] = str(release)
        commands.env.pop("PYTHONDONTWRITEBYTECODE", None)
        yield commands
