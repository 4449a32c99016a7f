"""How a page is fetched, and its limits."""

ALLOW_PRIVATE_HOSTS = False
MAX_LINKS_PER_PAGE = 50_000  # The most that a sitemap may hold.
SITEMAP_MAXSIZE = 64 * 1024 * 1024  # A sitemap may be 50 MB.

# The browser.
RENDER = "auto"  # Or "never", "always".
RENDER_BROWSER = ""  # Chromium's path. Empty means the one on PATH.
RENDER_TABS = 4  # Pages drawn at once on a node.
RENDER_TIMEOUT = (
    30  # For a page to load, and again for each press. Waits for the host's delay are not counted.
)
RENDER_MAX_MEMORY_MB = 1024  # For the process of one page.
RENDER_MAX_PRESSES = 500  # Of "more" buttons and pagers, and scrolls, on one page.
