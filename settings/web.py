"""Search and the web app."""

SEARCH_MEMORY_MB = 256  # The index writer's buffer.

WEB_HOST = "127.0.0.1"
WEB_PORT = 8000
WEB_TOKEN = ""  # When set, every request needs it.
WEB_READ_TOKEN = ""  # A second token, which can never make changes.
WEB_WRITE = ""  # Allow changes. Unset, they are allowed only on loopback with no token and no proxy.
WEB_PUBLIC = False  # Listen beyond loopback with no token.
WEB_ALLOWED_HOSTS = ""  # Further names that the app answers to on loopback, such as a reverse proxy's.
WEB_CONNECTIONS = 6  # Store connections for requests.
WEB_EXPORTS = 2  # Exports at once. Further ones wait for their turn.
WEB_IDLE_SECONDS = 15  # An export is cut off when its client has read nothing for this long.
WEB_UPDATE_TRENDS = True  # `serve` keeps the counts up to date. Turn it off for a read-only account.
