"""Typed, checked access to settings, for code that does not import Scrapy."""

import json
import math
import os
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.settings import DEFAULTS, ENV_PREFIX, from_environment

_COMMAND_LINE_PRIORITY = 40  # scrapy.settings.SETTINGS_PRIORITIES["cmdline"]
_FLAGS = {"1": True, "true": True, "yes": True, "on": True} | dict.fromkeys(
    ("0", "false", "no", "off"), False
)
# These have no default here: that one is set at all has a meaning.
_SCRAPY_REDIS_NAMES = (
    "REDIS_HOST", "REDIS_PORT", "REDIS_DB", "REDIS_PARAMS", "REDIS_ENCODING", "MAX_IDLE_TIME_BEFORE_CLOSE",
)  # fmt: skip
_URL_PASSWORD = re.compile(r"(?<=://)([^:/\s]*):\S*@")
_QUERY_PASSWORD = re.compile(r"(?<=[?&])(password|passwd)=[^&\s]*", re.IGNORECASE)


def hide_passwords(text: str) -> str:
    """`text` with the password of each URL in it replaced by `***`."""
    return _QUERY_PASSWORD.sub(r"\1=***", _URL_PASSWORD.sub(r"\1:***@", text))


def user_path(text: str | Path) -> Path:
    """With `~` expanded as a shell does. `Path.expanduser` raises for a name such as `~$posts.xlsx`."""
    return Path(os.path.expanduser(text))


def unknown_variables() -> list[str]:
    """A warning for each `SHARDCRAWL_` variable that names no setting. A slip there is otherwise silent."""
    from scrapy.settings import default_settings

    known = [*DEFAULTS, *_SCRAPY_REDIS_NAMES, *filter(str.isupper, dir(default_settings))]
    warnings = []
    for name in sorted(from_environment().keys() - set(known)):
        nearest = get_close_matches(name.upper(), known, n=1, cutoff=0)[0]
        warnings.append(f"{ENV_PREFIX}{name} is not a setting. The nearest is {ENV_PREFIX}{nearest}.")
    return warnings


class Config:
    """Settings by name: the given values, then the environment, then the defaults."""

    def __init__(self, values: Mapping[str, Any] | None = None) -> None:
        self._values = DEFAULTS | from_environment() | dict(values or {})

    @classmethod
    def from_settings(cls, settings: Any) -> "Config":
        """Read a Scrapy `Settings`, ours or another project's. `-s` wins, then the environment."""
        environment = from_environment()
        return cls(
            {
                name: settings[name]
                for name in settings
                if settings[name] is not None
                and (name not in DEFAULTS or settings.getpriority(name) > 0)
                and (name not in environment or settings.getpriority(name) >= _COMMAND_LINE_PRIORITY)
            }
        )

    def text(self, name: str) -> str:
        value = self._values.get(name)
        return "" if value is None else str(value).strip()

    def path(self, name: str) -> Path:
        return user_path(self.text(name))

    def number(self, name: str, minimum: float = 0) -> float:
        try:
            value = float(self.text(name))
        except ValueError:
            value = math.nan
        if not minimum <= value < math.inf:
            raise self._refuse(name, f"a number of at least {minimum:g}")
        return value

    def integer(self, name: str, minimum: int = 0) -> int:
        text = self.text(name)
        if not re.fullmatch(r"-?[0-9]+(_[0-9]+)*", text) or int(text) < minimum:
            raise self._refuse(name, f"a whole number of at least {minimum}")
        return int(text)

    def flag(self, name: str) -> bool:
        text = self.text(name).lower() or "0"
        if text not in _FLAGS:
            raise self._refuse(name, "1 or 0")
        return _FLAGS[text]

    def mapping(self, name: str) -> dict[str, Any]:
        """A dict, or a JSON object given as text. The error does not show it: it may hold a password."""
        value = self._values.get(name) or {}
        try:
            return dict(json.loads(value) if isinstance(value, str) else value)
        except (TypeError, ValueError):
            raise ConfigError(f"{name} is not a dict. Set it to one, or to a JSON object.") from None

    def _refuse(self, name: str, wanted: str) -> ConfigError:
        return ConfigError(f"{name} is {hide_passwords(self.text(name))!r}. Set it to {wanted}.")
