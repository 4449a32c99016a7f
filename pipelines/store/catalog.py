"""Which shard holds which ids, and where. One process's copy, kept fresh by the head row's token."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.store import schema
from shardcrawl.pipelines.store.database import Database, MissingTableError, Rows, Values
from shardcrawl.pipelines.store.servers import Servers

T = TypeVar("T")
Progress = Callable[[str, int, int], None]  # A long job's step, how much of it is done, and its total.

OPEN = "open"
SEALED = "sealed"


@dataclass(frozen=True, slots=True)
class Shard:
    number: int
    first_id: int
    last_id: int  # The end of its range, whether or not it is full yet.
    state: str  # OPEN or SEALED.
    server: str  # `host:port/database`, or '' on the primary.
    version: int
    seal: str | None  # Names this shard's final contents, apart from those of any other history.
    filter_checksum: str | None
    oldest: str | None  # The range of a sealed shard's crawl times, as SQL text.
    newest: str | None
    old_server: str | None  # Where a copy is still to be dropped after a move.
    rows: int = 0  # Set by `Store.shards()`.

    @property
    def name(self) -> str:
        return schema.table_name(self.number)

    @property
    def size(self) -> int:
        return self.last_id - self.first_id + 1


class Head(NamedTuple):
    last_id: int = 0
    token: str = ""  # Changes whenever the catalog does.
    oldest: str | None = None  # The range of the open shard's crawl times.
    newest: str | None = None


class Catalog:
    def __init__(self, servers: Servers) -> None:
        self.servers = servers
        self.primary = servers.primary
        self.head = Head()
        self.shards: list[Shard] = []
        self.identity = ""  # Empty while the store is absent.
        self.secret = b""
        self.has_posts = False  # False in a store of format 1, which only a writer upgrades.
        self.erased_names: frozenset[int] = frozenset()

    def refresh(self, lock: bool = False) -> bool:
        """Read the head row, and the shards if they changed. True if so. `lock` takes the write lock.

        The head is read first, so the shards always cover `head.last_id`.
        """
        try:
            rows = self.primary.query(
                "SELECT last_id, token, oldest, newest FROM store_head WHERE id = 1 "
                + (self.primary.for_update if lock else "")
            )
        except MissingTableError:
            rows = []
        head = Head(*rows[0]) if rows else self._absent_head()
        changed = head.token != self.head.token
        if changed:
            self._load(head)
        self.head = head
        return changed

    def _absent_head(self) -> Head:
        """The head of a store that is not there, or is being made this moment."""
        if self.primary.format_version(schema.COMPONENT, schema.VERSION):
            # It may have been finished since we looked.
            if rows := self.primary.query("SELECT last_id, token, oldest, newest FROM store_head"):
                return Head(*rows[0])
            raise FormatError(f"store_head in {self.primary.location} is empty. Restore it from a backup.")
        if not self.primary.read_only:
            raise FormatError(
                f"The store in {self.primary.location} is gone. Restore it, or start again to make a new one."
            )
        return Head()

    def _load(self, head: Head) -> None:
        if not head.token:
            self.shards, self.identity, self.secret, self.has_posts = [], "", b"", False
            return
        self.has_posts = self.primary.format_version(schema.COMPONENT, schema.VERSION) >= schema.POSTS_VERSION
        if self.has_posts:
            names = self.primary.query("SELECT name_hash FROM store_erased_names")
            self.erased_names = frozenset(name for (name,) in names)
        elif not self.primary.read_only:
            raise FormatError(f"{self.primary.location} was restored to an older format. Start again.")
        rows = self.primary.query(
            "SELECT number, first_id, last_id, state, server, version, seal, filter_checksum, oldest, "
            "newest, old_server FROM store_shards ORDER BY number"
        )
        shards = [Shard(*row) for row in rows]
        for shard in shards:
            if shard.version > schema.VERSION:
                raise FormatError(
                    f"{shard.name} has format {shard.version}, from a newer release. Upgrade shardcrawl."
                )
        [(self.identity, secret)] = self.primary.query("SELECT identity, secret FROM store_head")
        self.shards, self.secret = shards, bytes.fromhex(secret)

    def read(self, work: Callable[[], T]) -> T:
        """Run `work` on a fresh catalog, and again if a shard was moved away under it."""
        self.refresh()
        while True:
            token = self.head.token
            try:
                return work()
            except MissingTableError:
                self.refresh()
                if self.head.token == token:
                    raise

    def touch(self) -> None:
        """Tell every process that the catalog changed. Call it in the transaction that changes it."""
        self.primary.executemany("UPDATE store_head SET token = ?", [[schema.new_token()]])

    def lock_shard(self, shard: Shard) -> str | None:
        """Keep a shard on its server until the transaction ends, and name that server.

        The write lock may be taken after this, never before.
        """
        if shard.state == OPEN:  # A writer that seals it holds the write lock, and would wait for us.
            self.refresh(lock=True)
        rows = self.primary.query(
            f"SELECT server FROM store_shards WHERE number = ? {self.primary.for_update}", [shard.number]
        )
        return rows[0][0] if rows else None

    def shard(self, number: int) -> Shard:
        for shard in self.shards:
            if shard.number == number:
                return shard
        raise FormatError(
            f"{self.primary.location} was replaced while it was being read. Run the command again."
        )

    def query_shard(self, number: int, sql: str, values: Values) -> Rows:
        """Ask a shard, wherever it has moved to by now. `{}` in `sql` stands for its table."""
        sql = sql.format(schema.table_name(number))
        return self.read(lambda: self.database(self.shard(number)).query(sql, values))

    def database(self, shard: Shard) -> Database:
        return self.servers[shard.server]

    def rows_in(self, shard: Shard) -> int:
        return max(0, min(shard.last_id, self.head.last_id) - shard.first_id + 1)

    def by_shard(self, ids: list[int]) -> dict[Shard, list[int]]:
        """The ids that have been given out, grouped by their shard."""
        groups: dict[int, list[int]] = {}
        starts = [shard.first_id for shard in self.shards]
        for item_id in ids:
            index = bisect_right(starts, item_id) - 1
            if index >= 0 and item_id <= self.head.last_id:
                groups.setdefault(index, []).append(item_id)
        return {self.shards[index]: group for index, group in groups.items()}
