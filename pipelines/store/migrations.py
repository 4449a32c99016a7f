"""The numbered steps that make and upgrade the store's tables. `schema` says what each table holds.

A step that has been released is frozen: add one rather than edit it, and let no step call code that may
change. A step must be safe to repeat, and on MySQL it may need no ALTER or INDEX right.
"""

import secrets

from shardcrawl.pipelines.store.database import Database, Migration


def create_shard_table(database: Database, table: str) -> None:
    """A shard's table in formats 1 and 2. Step 1 calls this, so other columns need another function."""
    # `md5` is not ASCII on MySQL: that could not be compared with MD5() of the other columns.
    columns = """
        id {id} NOT NULL PRIMARY KEY,
        title VARCHAR(1000) NOT NULL,
        author {text} NOT NULL,
        url {text} NOT NULL,
        host VARCHAR(255) NOT NULL,
        crawled_at {time} NOT NULL,
        is_valid TINYINT NOT NULL DEFAULT 1,
        checked_at {time},
        splitmd5 SMALLINT UNSIGNED NOT NULL,
        md5 CHAR(16) NOT NULL,
        sha1 BIGINT NOT NULL,
        extra {json},
        failures SMALLINT UNSIGNED NOT NULL DEFAULT 0,
        failed_at {time},
        cause VARCHAR(255)"""
    key, checked = "(splitmd5, md5, sha1)", "(checked_at, id)"
    if database.dialect == "mysql":
        database.create_table(
            table, f"{columns}, UNIQUE KEY {table}_key {key}, KEY {table}_checked {checked}"
        )
    else:
        database.create_table(table, columns)
        database.execute(f"CREATE UNIQUE INDEX IF NOT EXISTS {table}_key ON {table} {key}")
        database.execute(f"CREATE INDEX IF NOT EXISTS {table}_checked ON {table} (checked_at)")


def _first_tables(database: Database) -> None:
    database.create_table(
        "store_head",
        """
        id INT NOT NULL PRIMARY KEY,
        identity CHAR(32) NOT NULL,
        secret CHAR(64) NOT NULL,
        last_id BIGINT NOT NULL DEFAULT 0,
        token CHAR(32) NOT NULL,
        oldest {time},
        newest {time},
        view_checksum CHAR(64)""",
    )
    database.create_table(
        "store_shards",
        """
        number INT NOT NULL PRIMARY KEY,
        first_id BIGINT NOT NULL,
        last_id BIGINT NOT NULL,
        state VARCHAR(16) NOT NULL,
        server VARCHAR(600) NOT NULL DEFAULT '',
        version INT NOT NULL,
        seal CHAR(32),
        filter_checksum CHAR(64),
        oldest {time},
        newest {time},
        old_server VARCHAR(600)""",
    )
    database.create_table(
        "store_filters",
        "shard INT NOT NULL, part INT NOT NULL, bits {blob} NOT NULL, PRIMARY KEY (shard, part)",
    )
    database.create_table(
        "store_activity",
        "minute {id} NOT NULL PRIMARY KEY, new_items BIGINT NOT NULL, duplicates BIGINT NOT NULL",
    )
    create_shard_table(database, "items_0001")
    if not database.query("SELECT 1 FROM store_head"):
        database.execute(
            "INSERT INTO store_head (id, identity, secret, token) VALUES (1, ?, ?, ?)",
            [secrets.token_hex(16), secrets.token_hex(32), secrets.token_hex(16)],
        )


def _posts(database: Database) -> None:
    database.create_table(
        "store_details",
        """
        id {id} NOT NULL PRIMARY KEY,
        source VARCHAR(8) NOT NULL,
        fetched_us BIGINT NOT NULL,
        published_at VARCHAR(20),
        is_archive TINYINT NOT NULL DEFAULT 0,
        post_id BIGINT,
        state VARCHAR(16) NOT NULL DEFAULT 'current',
        variant VARCHAR(64),
        fetched_url {text},
        mended_url {text},
        denied_link BIGINT,
        erased_site BIGINT""",
        indexes={"store_details_post": "post_id"},
    )
    database.create_table(
        "store_aliases",
        "shard INT NOT NULL, alias BIGINT NOT NULL, id BIGINT NOT NULL, PRIMARY KEY (shard, alias, id)",
        clustered=True,
    )
    database.create_table(
        "store_sightings",
        """
        url_hash BIGINT NOT NULL,
        post_id BIGINT NOT NULL,
        row_id BIGINT NOT NULL,
        site_hash BIGINT NOT NULL,
        published_at VARCHAR(20),
        url {text} NOT NULL,
        host VARCHAR(255) NOT NULL,
        PRIMARY KEY (url_hash, post_id)""",
        indexes={"store_sightings_post": "post_id", "store_sightings_host": "host, post_id"},
    )
    database.create_table(
        "store_changes",
        """
        number {id} NOT NULL PRIMARY KEY,
        kind VARCHAR(16) NOT NULL,
        row_id BIGINT NOT NULL,
        post_id BIGINT NOT NULL,
        old_state VARCHAR(16) NOT NULL,
        new_state VARCHAR(16) NOT NULL,
        changed_at {time} NOT NULL""",
        indexes={"store_changes_row": "row_id"},
    )
    database.create_table("store_erased_names", "name_hash {id} NOT NULL PRIMARY KEY")
    database.create_table("store_upgrades", "shard INT NOT NULL PRIMARY KEY, next_id BIGINT NOT NULL")
    # A running node reads the format whenever the token changes. With both in one commit, no node of an
    # older release can write a row after this.
    with database.transaction():
        database.execute("UPDATE store_head SET token = ?", [secrets.token_hex(16)])
        database.execute("UPDATE store_formats SET version = 2 WHERE component = 'store'")


MIGRATIONS: list[Migration] = [_first_tables, _posts]
