"""Keeps the released import paths working: `crawler.extract` is the very module `shardcrawl.crawler.extract`.

An old name is served only where the user has no module of their own called `crawler`, `pipelines` or
`settings`. `shardcrawl.pth` brings us here when such a name is imported before `shardcrawl` is.
"""

import sys
from collections.abc import Sequence
from importlib import import_module, util
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import CodeType, ModuleType
from typing import Any

_PACKAGES = ("crawler", "pipelines", "settings")

# Released modules that have moved, with all that is under them. The others only gained the prefix.
MOVED = {
    "crawler.bar": "crawler.cli.bar",
    "crawler.command": "crawler.cli.command",
    "crawler.commands": "crawler.cli.commands",
    "crawler.extract.document": "crawler.extract.page.document",
    "crawler.extract.markup": "crawler.extract.page.markup",
    "crawler.extract.names": "crawler.extract.byline.names",
    "crawler.extract.paging": "crawler.extract.rules.paging",
    "crawler.extract.rule_file": "crawler.extract.rules.file",
    "crawler.extract.ruled": "crawler.extract.rules.ruled",
    "crawler.extract.selectors": "crawler.extract.rules.selectors",
    "crawler.frontier.scheduler": "crawler.node.scheduler",
    "crawler.loading": "crawler.cli.loading",
    "crawler.metrics": "crawler.report.metrics",
    "crawler.processes": "crawler.cli.processes",
    "crawler.progress": "crawler.cli.progress",
    "crawler.recheck": "crawler.spiders.recheck",
    "crawler.run": "crawler.cli.run",
    "crawler.status": "crawler.cli.status",
    "crawler.tables": "crawler.cli.tables",
    "crawler.tour": "crawler.cli.tour",
    "crawler.upkeep": "crawler.cli.upkeep",
    "crawler.web.health": "crawler.web.monitor",
    "crawler.words": "pipelines.words",
    "pipelines.stream.broker": "devtools.kafka",
    "pipelines.stream.ledger": "pipelines.kafka_ledger",
}
# Released functions that have left their module, or been renamed.
# They are put back when the module is imported by its old name.
MOVED_FUNCTIONS = {
    "crawler.download.limits:is_private": "pipelines.addresses:is_private",
    "crawler.frontier.naming:host_of": "crawler.frontier.naming:clock_of",
    "crawler.frontier.naming:origin_of": "pipelines.hosts:origin_of",
    "crawler.frontier.naming:site_of": "pipelines.hosts:site_of",
    "pipelines.key:bare_host": "pipelines.hosts:bare_host",
    "pipelines.key:host_of": "pipelines.hosts:host_of",
    "pipelines.store.database:marks": "pipelines.store.database:placeholders",
}


def current_name(name: str) -> str:
    path = name.removeprefix("shardcrawl.")
    for old, new in MOVED.items():
        if f"{path}.".startswith(f"{old}."):
            return f"shardcrawl.{new}{path.removeprefix(old)}"
    return f"shardcrawl.{path}"


def redirect(name: str) -> None:
    """Make the import of `name` that is under way give the current module."""
    sys.modules[name] = module = import_module(current_name(name))
    for old, new in MOVED_FUNCTIONS.items():
        home, function = old.split(":")
        if home == name:
            setattr(module, function, resolve_name(f"shardcrawl.{new}"))


class _Loader:
    def __init__(self, current: Any) -> None:
        self._current = current

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        redirect(module.__name__)

    def get_code(self, name: str) -> CodeType:
        """For `python -m`."""
        code: CodeType = self._current.loader.get_code(self._current.name)
        return code


def old_spec(name: str) -> ModuleSpec | None:
    current = util.find_spec(current_name(name))
    if current is None:
        return None
    loader: Any = _Loader(current)
    is_package = current.submodule_search_locations is not None
    return ModuleSpec(name, loader, origin=current.origin, is_package=is_package)


class _PackageFinder:
    """It is asked last, so a user's own module wins."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return old_spec(name) if name in _PACKAGES else None


class _SubmoduleFinder:
    """It is asked first, or Python would load a second copy of a file under its old name."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if package == "shardcrawl":
            # `from crawler import metrics` asks for the old path under the new prefix.
            is_old = current_name(name) != name
        else:
            is_old = package in _PACKAGES and _is_ours(package)
        return old_spec(name) if path is not None and is_old else None


def _is_ours(package: str) -> bool:
    return getattr(sys.modules.get(package), "__name__", "") == f"shardcrawl.{package}"


def install() -> None:
    sys.meta_path.insert(0, _SubmoduleFinder())
    sys.meta_path.append(_PackageFinder())
