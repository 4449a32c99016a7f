"""The systemd units, against the steps of the manual that install what they start."""

import re

from tests.support.cli import ROOT


def test_each_unit_starts_what_the_manual_installs_and_no_package_hides_an_egg():
    installs = dict(
        re.findall(r"sudo (/opt/\w+)/bin/pip install (.*)", (ROOT / "docs/deploy.md").read_text())
    )
    homes = {}
    for unit in (ROOT / "deploy/systemd").glob("*.service"):
        home, program = re.search(r"ExecStart=(/opt/\w+)/bin/(\w+)", unit.read_text()).groups()
        assert homes.setdefault(home, program) == program, unit.name
        assert installs[home].strip("'").startswith(".") == (program == "shardcrawl"), unit.name
    assert sorted(homes.values()) == ["scrapyd", "shardcrawl"]
