"""The package, installed away from the checkout."""

import ensurepip
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support.cli import copy_project
from tests.support.crawl import post_titles, titles
from tests.support.site import Site, listing, post

_OFFLINE = ("--no-deps", "--no-build-isolation", "--no-compile", "--ignore-installed")
_OLD_NAMES = """
import sys
assert "shardcrawl" not in sys.modules
import settings
from crawler import metrics
from crawler.extract import extract
from pipelines.errors import ConfigError
import shardcrawl.crawler.report.metrics, shardcrawl.pipelines.errors
assert extract is shardcrawl.extract and metrics is shardcrawl.crawler.report.metrics
assert ConfigError is shardcrawl.pipelines.errors.ConfigError and settings is shardcrawl.settings
print(shardcrawl.__file__)
"""
_OWN_MODULES = """
import shardcrawl, sys
assert not {"scrapy", "shardcrawl.crawler", "shardcrawl.pipelines"} & set(sys.modules)
import crawler.extract, settings
assert crawler.extract.MINE and settings.MINE and shardcrawl.Scheduler and shardcrawl.Config()
"""


def install(source, copy, target):
    """Make a virtualenv that borrows the libraries of this one, and install the project there."""

    def run(*command):
        done = subprocess.run(command, cwd=copy, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    venv.create(target, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": target}))
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    copy_project(copy)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation")  # It builds the wheel from the sdist.
        package = list(copy.glob("dist/*.whl"))
        with zipfile.ZipFile(package[0]) as wheel:
            tops = {name.partition("/")[0] for name in wheel.namelist() if ".dist-info/" not in name}
            packed = {name.removeprefix("shardcrawl/") for name in wheel.namelist()}
        assert tops == {"shardcrawl", "shardcrawl.pth"}
        files = [path for top in ("crawler", "pipelines", "settings") for path in (copy / top).rglob("*.*")]
        assert {str(path.relative_to(copy)) for path in files if path.suffix != ".pyc"} - packed == set()
    elif source == "git":
        run("git", "init")
        run("git", "add", ".")
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "All")
        package = [f"git+file://{copy}"]
    else:
        package = ["--editable", "."]
    run(target / "bin/python", "-m", "pip", "install", *_OFFLINE, *package)


@pytest.mark.parametrize("source", ["wheel", "git", "editable"])
def test_the_script_and_the_old_names_work_from_an_empty_folder(cli, tmp_path_factory, redis_url, source):
    copy, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("installed")
    install(source, copy, target)
    del cli.env["PYTHONPATH"]
    cli.env |= {"SHARDCRAWL_DOWNLOAD_DELAY": "0", "SHARDCRAWL_REDIS_URL": redis_url}
    python = target / "bin/python"
    home = cli.spawn([python, "-c", _OLD_NAMES]).wait().stdout
    assert home.startswith(str(copy if source == "editable" else target))

    with Site({"/": listing(["/post/1"]), "/post/1": post(1)}) as site:
        cli.spawn([target / "bin/shardcrawl", "crawl", "site", "-a", f"start={site.url()}"]).wait()
    assert titles(cli) == post_titles([1])
    assert "Post number 1" in cli.spawn([python, "-m", "crawler.cli", "export"]).wait().stdout

    (cli.folder / "crawler").mkdir()
    for name in ("crawler/__init__.py", "crawler/extract.py", "settings.py"):
        (cli.folder / name).write_text("MINE = True")
    cli.spawn([python, "-c", _OWN_MODULES]).wait()


def test_the_egg_builds_with_the_setuptools_that_python_ships(cli):
    copy_project(cli.folder)
    bundled = Path(sysconfig.get_config_var("WHEEL_PKG_DIR") or Path(ensurepip.__file__).parent / "_bundled")
    cli.env["PYTHONPATH"] = os.pathsep.join(map(str, bundled.glob("setuptools-*.whl")))
    cli.spawn([sys.executable, "setup.py", "bdist_egg"]).wait()
    with zipfile.ZipFile(next(cli.folder.glob("dist/*.egg"))) as egg:
        assert {"shardcrawl/settings/project.py", "shardcrawl/crawler/web/zh.json"} <= set(egg.namelist())
