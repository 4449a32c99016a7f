"""Turning a spider's items into records, by DEDUP_FIELDS and DEDUP_KEY."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from shardcrawl.pipelines.clean import clean_author, clean_title
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.record import PageItem, Record

__all__ = ["ItemReader", "PageItem"]

_ROLES = ("title", "author", "url", "published_at")


@dataclass(frozen=True)
class ItemReader:
    fields: Mapping[str, str]  # The item's own name for each of `_ROLES` that it calls otherwise.
    key: Sequence[str]  # The fields that make its identity. Empty means title and author.

    @classmethod
    def from_config(cls, config: Config) -> Self:
        fields = config.mapping("DEDUP_FIELDS")
        for role, name in fields.items():
            if role not in _ROLES or not isinstance(name, str) or not name:
                raise ConfigError(
                    f"DEDUP_FIELDS has {role!r}: {name!r}. Map any of {', '.join(_ROLES)} to a field of "
                    'your items, as in {"title": "name", "url": "link"}.'
                )
        return cls(fields, sorted(_key_fields(config)))

    @property
    def needed(self) -> Sequence[str]:
        """The fields that an item cannot be stored without."""
        return self.key or [self.fields.get("title", "title")]

    def read(self, item: Mapping[str, Any]) -> Record | None:
        """The item's record, or None if it lacks a needed field."""
        if isinstance(item, PageItem) or not (self.fields or self.key):
            return Record.from_item(item)
        renamed = self._renamed(item)
        if not self.key:
            return Record.from_item(renamed)
        # As text, so that the number 7 on a listing and "7" on a product's page are one identity.
        identity = {name: clean_author(item.get(name, renamed.get(name))) for name in self.key}
        if not all(identity.values()):
            return None
        renamed["title"] = clean_title(renamed.get("title")) or " ".join(identity.values())
        record = Record.from_item(renamed, fetched_at=datetime.now(UTC))
        return record and record.keyed_by(identity)

    def _renamed(self, item: Mapping[str, Any]) -> dict[str, Any]:
        renamed = {name: value for name, value in item.items() if name not in self.fields.values()}
        for role, name in self.fields.items():
            if name not in item:
                continue  # Another kind of item in this project, which may use the role's own name.
            if role in renamed:
                renamed[f"item_{role}"] = renamed[role]  # Its place is taken, but its value is kept.
            renamed[role] = item[name]
        return renamed


def _key_fields(config: Config) -> list[str]:
    """DEDUP_KEY as a list, or as the text of one, or as names between commas."""
    names = [name.strip(" \t\"'") for name in config.text("DEDUP_KEY").strip("[](){}").split(",")]
    if any(":" in name and "'" in name for name in names):
        raise ConfigError('DEDUP_KEY is a dict. Set it to a list of field names, such as ["sku"].')
    return [name for name in names if name]
