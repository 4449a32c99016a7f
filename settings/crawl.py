"""How sites are crawled. These also hold when another project uses the scheduler."""

# The frontier.
REDIS_URL = ""  # Empty means SQLite under DATA_DIR.
REDIS_PREFIX = "shardcrawl"  # Begins every Redis key, so that projects can share a server.
REDIS_START_URLS_KEY = "%(name)s:start_urls"
REDIS_START_URLS_AS_SET = False
REDIS_START_URLS_AS_ZSET = False
SEEN_TTL = 30 * 24 * 3600
LISTING_TTL = 0
LEASE_SECONDS = 60
MAX_LEASE_SECONDS = 900  # A lease is not renewed past this age.
RESTART_SECONDS = 60  # A start URL that comes again this much later is queued again in a running run.
SCHEDULER_FLUSH_ON_START = False
SCHEDULER_PERSIST = True
JOB_NAME = ""  # Gives a spider of another project a queue of its own.
META_SERIALIZERS: dict[str, str] = {}

# Nodes.
WORKER = False
PROCESSES = 1
MAX_NODES_PER_MACHINE = 3

# Politeness.
DOWNLOAD_DELAY = 1.0
CONCURRENT_REQUESTS_PER_DOMAIN = 1
MAX_PAUSE_SECONDS = 600  # Caps Retry-After and Crawl-delay.
RETRY_DELAY = 1.0  # Before the first retry. Each further one waits three times as long.
HOST_MAX_FAILURES = 20
