"""How a value becomes the text of a note, and back. The notes themselves are listed in notes.py."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from shardcrawl.crawler.frontier.base import Frontier
from shardcrawl.pipelines.errors import FormatError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T", bound="DataclassInstance")

_VERSIONED = '{"version": '  # How every note begins, but some of those that release 0.1.0 wrote.


@dataclass(frozen=True, slots=True)
class Note(Generic[T]):
    """One kind of note. Each is stored under `name:key`, as a JSON object of its version and fields.

    To add a field, give it a default and raise `version`: old notes read, and old nodes refuse new ones.
    """

    name: str
    type: type[T]
    version: int
    lifetime_ms: int
    renewed_by_reading: bool = False
    from_unversioned: Callable[[str], T] | None = None

    def get(self, frontier: Frontier, key: str) -> T | None:
        return self.get_many(frontier, [key])[0]

    def get_many(self, frontier: Frontier, keys: Sequence[str]) -> list[T | None]:
        renew_ms = self.lifetime_ms if self.renewed_by_reading else 0
        return [self._decode(text) for text in frontier.notes([self._name(key) for key in keys], renew_ms)]

    def put(self, frontier: Frontier, key: str, value: T, lifetime_ms: int | None = None) -> None:
        self.put_many(frontier, {key: value}, lifetime_ms)

    def put_many(self, frontier: Frontier, values: Mapping[str, T], lifetime_ms: int | None = None) -> None:
        texts = {self._name(key): self._encode(value) for key, value in values.items()}
        frontier.put_notes(texts, lifetime_ms or self.lifetime_ms)

    def delete(self, frontier: Frontier, *keys: str) -> None:
        frontier.put_notes({self._name(key): None for key in keys})

    def claim(self, frontier: Frontier, key: str, value: T, lifetime_ms: int | None = None) -> bool:
        """Write the note unless it is there. Of several nodes that try at once, one gets True."""
        return frontier.swap_note(self._name(key), None, self._encode(value), lifetime_ms or self.lifetime_ms)

    def update(self, frontier: Frontier, key: str, change: Callable[[T | None], T]) -> T:
        """Replace the note with `change(note)`. If another node writes first, `change` is called again."""
        name = self._name(key)
        while True:
            old_text = frontier.note(name)
            new = change(self._decode(old_text))
            if frontier.swap_note(name, old_text, self._encode(new), self.lifetime_ms):
                return new

    def _name(self, key: str) -> str:
        return f"{self.name}:{key}" if key else self.name

    def _encode(self, value: T) -> str:
        return json.dumps({"version": self.version} | asdict(value), ensure_ascii=False)

    def _decode(self, text: str | None) -> T | None:
        if text is None:
            return None
        try:
            if self.from_unversioned and not text.startswith(_VERSIONED):
                return self.from_unversioned(text)
            fields = json.loads(text)
            if fields.pop("version") <= self.version:
                return self.type(**fields)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise FormatError(
                f"A `{self.name}` note in the frontier is damaged: {error}. Run `shardcrawl reset`."
            ) from error
        raise FormatError(
            f"A `{self.name}` note in the frontier was written by a newer release. Upgrade this node."
        )
