"""Draws pages in Chromium. Playwright is imported when the first page is drawn."""

import shutil
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import NamedTuple

from shardcrawl.crawler.extract.rules.file import RENDER_MODES
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError

RENDER = "shardcrawl_render"  # A meta key: draw the page, and press or scroll at most this many times.
DRAWING = "shardcrawl_drawing"  # A meta key, which the download leaves the `Drawing` under.
DRAWN_TYPE = "text/html; charset=utf-8"

_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome", "chrome")


class Snapshot(NamedTuple):
    url: str  # A script may have changed it.
    body: bytes  # Of the type `DRAWN_TYPE`.


@dataclass(slots=True)
class Drawing:
    # The page as it was loaded, and then as it was after each turn of its pager. Empty if it failed.
    snapshots: list[Snapshot] = field(default_factory=list)
    links: list[str] = field(default_factory=list)  # Where its controls would have taken the browser.
    redirect: str | None = None  # Where a script took the browser while the page loaded.
    goes_on: bool = False  # Its list still showed new links at the limit of presses or of size.
    trouble: str = ""  # Why it is incomplete.
    worth_retry: bool = False  # The trouble may pass.
    missing: str = ""  # A request that it was refused, which it may well not need.


class RenderSettings(NamedTuple):
    mode: str
    tabs: int
    timeout_s: float
    max_memory_mb: int
    presses: int

    @classmethod
    def from_config(cls, config: Config) -> "RenderSettings":
        mode = config.text("RENDER").lower()
        if mode not in RENDER_MODES:
            raise ConfigError(f"RENDER is {mode!r}. Set it to auto, never or always.")
        return cls(
            mode,
            config.integer("RENDER_TABS", 1),
            config.number("RENDER_TIMEOUT", 0.1),
            config.integer("RENDER_MAX_MEMORY_MB", 1),
            config.integer("RENDER_MAX_PRESSES"),
        )


def chromium_path(config: Config) -> str | None:
    names = [str(config.path("RENDER_BROWSER"))] if config.text("RENDER_BROWSER") else _PROGRAMS
    return next(filter(None, map(shutil.which, names)), None)


def how_to_install(config: Config) -> str:
    """What to do before a page can be drawn here, or '' if all is there."""
    steps = []
    if not (find_spec("playwright") and find_spec("psutil")):
        steps.append("In the shardcrawl checkout, run: pip install -e '.[browser]'.")
    if not chromium_path(config):
        steps.append("Install Chromium (apt install chromium), or set RENDER_BROWSER to its path.")
    return " ".join(steps)
