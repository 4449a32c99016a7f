"""What the fork server imports once, so that a new process is at work in a fraction of a second."""

import contextlib
import gc
import importlib
import pkgutil

from scrapy.settings import default_settings

from shardcrawl.pipelines.trends.terms import terms


def _module_names():
    for package in (
        "shardcrawl.crawler",
        "shardcrawl.pipelines.search",
        "shardcrawl.pipelines.store",
        "scrapy.commands",
    ):
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            if not module.name.endswith("__main__"):
                yield module.name
    yield from ("scrapy.cmdline", "chardet")
    for kind in ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS"):
        for path in getattr(default_settings, f"{kind}_BASE"):
            yield path.rpartition(".")[0]


for _name in _module_names():
    with contextlib.suppress(ImportError):
        importlib.import_module(_name)
terms("词典")  # Loads the dictionary.
gc.freeze()
