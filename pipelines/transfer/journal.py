"""What a load remembers between runs: how far it got, and the rows that it rejected.

The store drops what comes twice, so a lost or outdated journal costs time and never a row.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from shardcrawl.pipelines.errors import ConfigError, FormatError
from shardcrawl.pipelines.transfer.sources.base import Cursor, Rejected

VERSION = 1


@dataclass(slots=True)
class Checkpoint:
    cursor: Cursor | None = None
    position: str = ""  # The store's last row at that moment. A restore may take it away.
    rows: int = 0  # Before the cursor, with the rejected.
    rejected: int = 0
    rejected_bytes: int = 0


class Journal:
    def __init__(self, folder: Path, key: object) -> None:
        """`key` is JSON that names the source, the store, and every option that changes the outcome."""
        name = hashlib.sha256(json.dumps(key, sort_keys=True, default=str).encode()).hexdigest()[:16]
        self._path = folder / f"{name}.json"
        self.rejected_path = folder / f"{name}.rejected.jsonl"

    def read(self) -> Checkpoint:
        try:
            fields = json.loads(self._path.read_bytes())
            if fields.pop("version") > VERSION:
                raise FormatError(
                    f"{self._path} is from a newer release. Upgrade shardcrawl, or pass --restart."
                )
            return Checkpoint(**fields)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return Checkpoint()

    def begin(self, checkpoint: Checkpoint) -> None:
        """Go on from `checkpoint`. Rows that were rejected after it will be met again."""
        self.save(checkpoint)
        with self._writing():
            if not checkpoint.rejected_bytes:
                self.rejected_path.unlink(missing_ok=True)
            elif (
                self.rejected_path.exists() and self.rejected_path.stat().st_size > checkpoint.rejected_bytes
            ):
                os.truncate(self.rejected_path, checkpoint.rejected_bytes)

    def reject(self, unit: str, rows: Sequence[Rejected]) -> int:
        """Append to the file of rejected rows, and return its size."""
        with self._writing(), self.rejected_path.open("ab") as file:
            for row in rows:
                entry = {"place": f"{unit} {row.number}", "cause": row.cause, "row": row.content}
                try:
                    line = json.dumps(entry, ensure_ascii=False, default=str)
                except (RecursionError, TypeError):
                    line = json.dumps(entry | {"row": None})
                file.write(line.encode(errors="backslashreplace") + b"\n")
            return file.tell()

    def save(self, checkpoint: Checkpoint) -> None:
        with self._writing():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            draft = self._path.with_suffix(f".{os.getpid()}.tmp")
            draft.write_text(json.dumps({"version": VERSION, **asdict(checkpoint)}))
            draft.replace(self._path)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ConfigError(
                f"Cannot write to {self._path.parent}: {error.strerror}. Check DATA_DIR."
            ) from error
