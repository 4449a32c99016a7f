"""The manual keeps up with the code."""

import re

from shardcrawl.settings import DEFAULTS
from tests.support.cli import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def test_every_setting_is_documented():
    assert [name for name in DEFAULTS if not re.search(rf"\b(SHARDCRAWL_)?{name}\b", MANUAL)] == []


def test_every_command_and_flag_is_documented():
    for path in (ROOT / "crawler/cli/commands").glob("[a-z]*.py"):
        assert f"shardcrawl {path.stem}" in MANUAL
        flags = re.findall(r'"(--[a-z-]+)"', path.read_text())
        assert [flag for flag in flags if flag not in MANUAL] == [], path.name


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page.name} links to {target}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
