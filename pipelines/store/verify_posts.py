"""The checks of `verify` that need only the primary: posts, sightings and the change log.

Each is one statement over a range of ids, so it sees one moment, and crawls may go on.
"""

from collections.abc import Iterator

from shardcrawl.pipelines.hosts import host_of
from shardcrawl.pipelines.key import url_hash
from shardcrawl.pipelines.store.database import Database

_IDS_A_QUERY = 100_000

# Each check: the kind of problem, its wording, and a query for the ids that have it.
_CHECKS = [
    (
        "post",
        "post {} has not exactly one current row",
        # A first row that is not among its post's details is current.
        """SELECT post_id FROM (
            SELECT post_id, SUM(state IN ('current', 'hidden')) + 1 - SUM(id = post_id) AS leaders,
                SUM(state = 'superseded') AS superseded
            FROM store_details WHERE post_id BETWEEN ? AND ? GROUP BY post_id
        ) AS posts WHERE leaders > 1 OR (leaders = 0 AND superseded > 0)""",
    ),
    (
        "post",
        "id {} has a bad state or post_id",
        """SELECT id FROM store_details WHERE id BETWEEN ? AND ? AND (
            state NOT IN ('current', 'superseded', 'hidden', 'erasing', 'erased')
            OR post_id NOT BETWEEN 1 AND id OR (post_id IS NULL AND state <> 'current'))""",
    ),
    (
        "log",
        "id {} is not in the state that the log gave it last",
        """SELECT id FROM store_details AS d WHERE id BETWEEN ? AND ? AND post_id > 0 AND state <> COALESCE(
            (SELECT new_state FROM store_changes WHERE row_id = d.id ORDER BY number DESC LIMIT 1),
            'current')""",
    ),
    (
        "log",
        "id {} is current, though the log says otherwise",
        """SELECT c.row_id FROM store_changes AS c LEFT JOIN store_details AS d ON d.id = c.row_id
        WHERE c.row_id BETWEEN ? AND ? AND d.post_id IS NULL AND c.new_state <> 'current'
            AND c.number = (SELECT MAX(number) FROM store_changes WHERE row_id = c.row_id)""",
    ),
    (
        "erased",
        "id {}",
        """SELECT id FROM store_details WHERE post_id BETWEEN ? AND ? AND state = 'erased'
            AND (fetched_url IS NOT NULL OR mended_url IS NOT NULL)""",
    ),
    (
        "erased",
        "a sighting of post {}",
        """SELECT s.post_id FROM store_sightings AS s JOIN store_details AS d ON d.id = s.post_id
        WHERE s.post_id BETWEEN ? AND ? AND s.url <> '' AND d.state = 'erased' AND NOT EXISTS (
            SELECT 1 FROM store_details WHERE post_id = s.post_id AND state <> 'erased')""",
    ),
    (
        "sighting",
        "post {}",
        """SELECT s.post_id FROM store_sightings AS s LEFT JOIN store_details AS d ON d.id = s.row_id
        WHERE s.post_id BETWEEN ? AND ? AND s.post_id <> COALESCE(d.post_id, s.row_id)""",
    ),
]


def problems(primary: Database, last_id: int) -> Iterator[tuple[str, str]]:
    """The kind of each problem, and an example."""
    for first in range(1, last_id + 1, _IDS_A_QUERY):
        ids = first, min(first + _IDS_A_QUERY - 1, last_id)
        for kind, wording, sql in _CHECKS:
            yield from ((kind, wording.format(found)) for (found,) in primary.query(sql, ids))
        sql = "SELECT post_id, url_hash, url, host FROM store_sightings WHERE post_id BETWEEN ? AND ?"
        for post_id, stored_hash, url, host in primary.query(sql, ids):
            if url and (stored_hash, host) != (url_hash(url), host_of(url)):
                yield "sighting", f"post {post_id}"
    [(entries, last)] = primary.query("SELECT COUNT(*), MAX(number) FROM store_changes")
    if entries != (last or 0):
        yield "log", f"{last - entries:,} entries are missing"
    sql = "SELECT MIN(id) FROM store_details WHERE id > (SELECT last_id FROM store_head)"
    if stray := primary.query(sql)[0][0]:
        yield "post", f"id {stray} has details and no row"
