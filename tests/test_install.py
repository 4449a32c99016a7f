"""The package, installed away from the checkout."""

import subprocess
import sys

import pytest

from tests.support.cli import copy_project
from tests.support.crawl import post_titles, titles
from tests.support.site import Site, listing, post


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_script_works_from_an_empty_folder(cli, tmp_path_factory, redis_url, source):
    copy, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("installed")
    copy_project(copy)

    def run(*command):
        subprocess.run(command, cwd=copy, check=True, capture_output=True)

    pip = (sys.executable, "-m", "pip")
    offline = ("--no-deps", "--no-build-isolation")
    if source == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", "dist", ".")
        package = next(copy.glob("dist/*.whl"))
    else:
        run("git", "init")
        run("git", "add", ".")
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "All")
        package = f"git+file://{copy}"
    run(*pip, "install", *offline, "--no-compile", "--target", target, package)

    cli.env |= {
        "PYTHONPATH": str(target),
        "SHARDCRAWL_DOWNLOAD_DELAY": "0",
        "SHARDCRAWL_REDIS_URL": redis_url,
    }
    assert (
        cli.spawn([sys.executable, "-c", "import shardcrawl; print(shardcrawl.__file__)"])
        .wait()
        .stdout.startswith(str(target))
    )
    with Site({"/": listing(["/post/1"]), "/post/1": post(1)}) as site:
        cli.spawn([target / "bin/shardcrawl", "crawl", "site", "-a", f"start={site.url()}"]).wait()
    assert titles(cli) == post_titles([1])
    assert (
        "Post number 1" in cli.spawn([target / "bin/shardcrawl", "export", "--format", "csv"]).wait().stdout
    )
