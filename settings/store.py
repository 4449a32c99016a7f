"""Where items are kept."""

DATA_DIR = "./data"
STORE_URL = ""  # Empty means SQLite under DATA_DIR.
SHARD_SIZE = 1_500_000
OUTAGE_SECONDS = 600  # How long to wait for a Redis or MySQL server that went away.
STORE_LOCK_SECONDS = 30  # How long a frozen writer may hold up the others on MySQL.
SHARD_SERVERS = ""  # mysql:// URLs, split on spaces, of shard servers that need another login than STORE_URL.
DEDUP_FIELDS: dict[str, str] = {}  # An item's own names for title, author, url and published_at.
DEDUP_KEY: list[str] = []  # The fields that make an item's identity. Empty means title and author.
