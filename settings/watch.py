"""Watching sites."""

WATCH_INTERVAL = 900  # The budget: the mean of seconds between two polls of a site, over all sites.
WATCH_MIN_INTERVAL = 60
WATCH_MAX_INTERVAL = 24 * 3600
WATCH_REVISITS = 3  # How often a fresh post is fetched again, to catch edits.
