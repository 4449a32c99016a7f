"""The store's steps of an erase. `pipelines.corrections.erase` runs them in order; each is safe to repeat.

An erased row keeps its id, its key and the hashes of its URLs. They hold no text, and they are what keeps a
later crawl or load from bringing the post back.
"""

from collections.abc import Sequence
from functools import partial

from shardcrawl.pipelines.clean import split_authors
from shardcrawl.pipelines.record import PAGE, Record
from shardcrawl.pipelines.store import details
from shardcrawl.pipelines.store.catalog import Catalog
from shardcrawl.pipelines.store.database import chunks
from shardcrawl.pipelines.store.names import name_hash, without_erased
from shardcrawl.pipelines.store.placing import Placer
from shardcrawl.pipelines.store.posts import Posts, Version
from shardcrawl.pipelines.store.rows import ERASED, ERASING, Row
from shardcrawl.pipelines.store.store import Store

_POSTS_A_COMMIT = 500


class _EditedMeanwhile(Exception):
    pass


def keep_name_out(store: Store, name: str, host: str = "") -> None:
    """From now on, no writer stores this author: on any host, or on this one."""
    primary = store.database
    with primary.transaction():
        store.catalog.refresh(lock=True)
        primary.execute(primary.upsert_sql("store_erased_names", ["name_hash"]), [name_hash(name, host)])
        store.catalog.touch()
    store.catalog.refresh()


def withdraw(store: Store, post_ids: Sequence[int], author: str | None = None) -> None:
    """Stop showing the posts' rows. With `author`, only those that have the name.

    A post that has other authors too lives on, in a new version without the name.
    """
    for some in chunks(post_ids, _POSTS_A_COMMIT):
        while True:
            leaders = store.current(some).values() if author else ()
            successors = {row.id: _successor(row, author or "") for row in leaders}
            # As pages, so that rows which hold these keys are loaded even if nothing else about them is new.
            keys_of = [record._replace(source=PAGE) for record in successors.values() if record]
            try:
                store.writer.amend(some, partial(_withdraw, store.catalog, some, author, successors), keys_of)
                break
            except _EditedMeanwhile:
                continue


def _successor(row: Row, author: str) -> Record | None:
    record = Record.create(
        row.title,
        row.author,
        row.url,
        row.extra,
        crawled_at=row.crawled_at,
        is_valid=row.is_valid,
        checked_at=row.checked_at,
        source=row.source,
        variant=row.variant,
    )
    return record and without_erased(record, {name_hash(author)})


def _withdraw(
    catalog: Catalog,
    post_ids: list[int],
    author: str | None,
    successors: dict[int, Record | None],
    posts: Posts,
) -> None:
    def has_name(version: Version) -> bool:
        return author in split_authors(version.item.author)

    posts.load(details.of_posts(catalog, post_ids))
    chosen, whole = set(post_ids), set(post_ids)
    for post_id in post_ids if author else ():
        leader = posts.leaders.get(post_id)
        if leader is None:
            continue
        if leader.details.id not in successors:
            raise _EditedMeanwhile
        successor = successors[leader.details.id]
        if successor:
            whole.remove(post_id)
            if has_name(leader):
                Placer(posts).replace(leader, successor)
    for _, version in sorted(posts.versions.items()):
        known = version.details
        if known.post_id in chosen and not known.is_erased and (known.post_id in whole or has_name(version)):
            known.erased_site = version.site
            posts.change(version, "erase", ERASING)


def withdrawn(store: Store) -> list[int]:
    """The rows whose erase has begun and not ended."""
    store.catalog.refresh()
    if not store.catalog.has_posts:
        return []
    sql = "SELECT id FROM store_details WHERE post_id > 0 AND state = ?"
    return sorted(row_id for (row_id,) in store.database.query(sql, [ERASING]))


def wipe(store: Store, ids: Sequence[int]) -> None:
    """Remove the text of withdrawn rows, and of their posts' sightings if no other row is left."""
    catalog, primary = store.catalog, store.database
    for some in chunks(ids, _POSTS_A_COMMIT):
        catalog.read(partial(_wipe_rows, catalog, some))
        post_ids = {known.post_id for known in details.read(catalog, some).values()}
        gone = [[post_id] for post_id in post_ids - store.current(post_ids).keys()]
        with primary.transaction():
            catalog.refresh(lock=True)
            primary.executemany(
                "UPDATE store_details SET fetched_url = NULL, mended_url = NULL WHERE id = ?",
                [[row_id] for row_id in some],
            )
            primary.executemany("UPDATE store_sightings SET url = '', host = '' WHERE post_id = ?", gone)
    primary.drop_old_copies()


def _wipe_rows(catalog: Catalog, ids: list[int]) -> None:
    for shard, group in catalog.by_shard(ids).items():
        with catalog.primary.transaction():
            server = catalog.lock_shard(shard)
            if server is not None:
                catalog.servers[server].executemany(
                    f"UPDATE {shard.name} SET title = '', author = '', url = '', host = '', extra = NULL, "
                    "cause = NULL WHERE id = ?",
                    [[row_id] for row_id in group],
                )


def finish(store: Store, ids: Sequence[int]) -> None:
    """Record that nothing of these rows is left."""

    def work(some: list[int], posts: Posts) -> None:
        for row_id in some:
            if posts.versions[row_id].details.state == ERASING:
                posts.change(posts.versions[row_id], "erased", ERASED)

    for some in chunks(ids, _POSTS_A_COMMIT):
        store.writer.amend(some, partial(work, some))
