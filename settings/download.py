"""How a page is fetched, and its limits."""

ALLOW_PRIVATE_HOSTS = False
MAX_LINKS_PER_PAGE = 50_000  # The most that a sitemap may hold.
SITEMAP_MAXSIZE = 64 * 1024 * 1024  # A sitemap may be 50 MB.
