"""One file holds every use of Scrapy's private parts, so a new Scrapy release has one place to be met."""

import ast

from pydispatch import dispatcher
from scrapy.settings import Settings
from scrapy.signalmanager import SignalManager

from shardcrawl.crawler.node.engine import skip_unheard_signals, switch_off
from tests.support.cli import ROOT

ADAPTER = ROOT / "crawler/node/engine.py"
# Scrapy's manual does not describe these, though their names have no underscore.
UNDOCUMENTED_MODULES = (
    "scrapy.core.engine",
    "scrapy.core.downloader",
    "scrapy.core.scraper",
    "scrapy.utils.ssl",
)
UNDOCUMENTED_NAMES = {"get_scrapy_root_handler", "logformatter_adapter", "as_async_generator"}
ENGINE_PARTS = {"downloader", "scraper"}


def private_uses(source):
    tree, scrapy_names = (
        ast.parse(source),
        {"crawler", "_crawler", "spider", "settings", "request", "response"},
    )
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == "scrapy":
            for name in node.names:
                scrapy_names.add(name.asname or name.name)
                path = f"{node.module}.{name.name}"
                if "._" in path or path.startswith(UNDOCUMENTED_MODULES) or name.name in UNDOCUMENTED_NAMES:
                    yield path
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            owner = ast.unparse(node.value).split(".")
            is_private = node.attr.startswith("_") and not node.attr.endswith("__")
            if (is_private and scrapy_names & set(owner)) or (
                owner[-1] == "engine" and node.attr in ENGINE_PARTS
            ):
                yield ast.unparse(node)


def test_only_the_adapter_uses_scrapys_private_parts():
    files = [
        path for folder in ("crawler", "pipelines", "settings") for path in (ROOT / folder).rglob("*.py")
    ]
    uses = {path: list(private_uses(path.read_text())) for path in files if "scrapy" in path.read_text()}
    assert uses.pop(ADAPTER)
    assert {path: names for path, names in uses.items() if names} == {}


def test_a_component_that_is_switched_off_is_never_loaded():
    telnet, depth = "scrapy.extensions.telnet.TelnetConsole", "scrapy.spidermiddlewares.depth.DepthMiddleware"
    settings = Settings({"EXTENSIONS": {telnet: None, "theirs.Extension": 5}})
    switch_off(settings, [depth])
    assert settings.getdict("EXTENSIONS") == {"theirs.Extension": 5}
    assert telnet not in settings["EXTENSIONS_BASE"] and depth not in settings["SPIDER_MIDDLEWARES_BASE"]
    assert len(settings["SPIDER_MIDDLEWARES_BASE"]) == len(Settings()["SPIDER_MIDDLEWARES_BASE"]) - 1


def test_a_signal_reaches_whoever_listens_however_they_connected():
    def listener():
        return "heard"

    manager, signal = SignalManager(object()), object()
    skip_unheard_signals(manager)
    for sender in (manager.sender, dispatcher.Any):
        for wanted in (signal, dispatcher.Any):
            assert manager.send_catch_log(signal) == []
            dispatcher.connect(listener, wanted, sender)
            assert manager.send_catch_log(signal) == [(listener, "heard")]
            dispatcher.disconnect(listener, wanted, sender)
