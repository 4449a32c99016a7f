"""The script before any command runs."""

import os
import subprocess
import sys

import pytest

from tests.support.cli import CLI, ROOT


def test_the_help_lists_our_commands_under_our_name(cli):
    usage, commands, _ = cli.run("--help").stdout.split("\n\n")
    ours = sorted(path.stem for path in (ROOT / "crawler/cli/commands").glob("[a-z]*.py"))
    assert usage.startswith("Usage: shardcrawl ")
    assert [line.split()[0] for line in commands.splitlines()] == ours


@pytest.mark.parametrize(("arguments", "unbuffered"), [("--help", "1"), ("export -h", "")])
def test_a_closed_pipe_is_no_traceback(cli, arguments, unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        done = subprocess.run(
            [sys.executable, "-m", CLI, *arguments.split()],
            stdout=pipe,
            stderr=subprocess.PIPE,
            cwd=cli.folder,
            env=cli.env | {"PYTHONUNBUFFERED": unbuffered},
        )
    assert (done.returncode, done.stderr) == (141, b"")
