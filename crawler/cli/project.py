"""The Scrapy project that a command is run in. Commands use its frontier and its store."""

import os
from importlib import import_module
from types import ModuleType

from scrapy.settings import Settings
from scrapy.utils.conf import init_env

from shardcrawl import settings as own_settings
from shardcrawl.pipelines.errors import ConfigError

_VARIABLE = "SCRAPY_SETTINGS_MODULE"
# These say how the project runs its own spiders. They would surprise whoever runs one of ours there.
_NOT_TAKEN = ("SCHEDULER_PERSIST", "SCHEDULER_FLUSH_ON_START", "WORKER", "PROCESSES")


def project_module() -> ModuleType | None:
    """The settings module that `scrapy` would use here, unless there is none or it is ours."""
    try:
        init_env(os.environ.get("SCRAPY_PROJECT", "default"))
        module = import_module(os.environ.setdefault(_VARIABLE, own_settings.__name__))
    except Exception as error:  # It is the user's code, and may raise anything.
        raise ConfigError(
            f"Cannot read this Scrapy project's settings ({os.environ.get(_VARIABLE, 'scrapy.cfg')}): "
            f"{type(error).__name__}: {error}. Mend them, or run the command in another folder."
        ) from error
    return None if module is own_settings else module


def command_settings() -> Settings:
    """Our settings, with the project's values for those that name shardcrawl's parts."""
    settings = Settings()
    settings.setmodule(own_settings, "project")
    theirs = vars(module) if (module := project_module()) else {}
    from_environment = own_settings.from_environment()
    for name, value in theirs.items():
        is_shared = name in own_settings.DEFAULTS or name.startswith("REDIS_")
        if is_shared and name not in _NOT_TAKEN and name not in from_environment:
            settings.set(name, value, "project")
    return settings
