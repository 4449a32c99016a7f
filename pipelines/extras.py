"""Imports the packages of an optional extra, or says in one line how to get them."""

import importlib
from typing import Any, Literal

from shardcrawl.pipelines.errors import ConfigError


def require(module: str, extra: Literal["browser", "files", "stream", "web"]) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ConfigError(
            f"{module.partition('.')[0]} is not installed. "
            f"In the shardcrawl checkout, run: pip install -e '.[{extra}]'"
        ) from error
