"""The Scrapy settings module of the project, and the one home of every default.

Each module here holds the defaults of one part. `SHARDCRAWL_<NAME>` in the environment overrides a
default, and `-s NAME=VALUE` overrides both.
"""

import os
from typing import Any

from shardcrawl import old_names
from shardcrawl.settings import alerts, crawl, download, operations, project, store, trends, watch, web

ENV_PREFIX = "SHARDCRAWL_"


def _constants(*modules: object) -> dict[str, Any]:
    return {name: value for module in modules for name, value in vars(module).items() if name.isupper()}


def from_environment() -> dict[str, str]:
    """The settings given as `SHARDCRAWL_<NAME>`. An empty variable counts as unset."""
    return {
        name.removeprefix(ENV_PREFIX): value
        for name, value in os.environ.items()
        if name.startswith(ENV_PREFIX) and value
    }


DEFAULTS = _constants(alerts, crawl, download, operations, store, trends, watch, web)

globals().update(DEFAULTS | _constants(project) | from_environment())

if __name__ == "settings":  # In a checkout, Python finds this folder under its old name too.
    old_names.redirect(__name__)
