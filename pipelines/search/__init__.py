"""Full-text search of the titles and authors of current posts. It needs the `[web]` extra."""

from shardcrawl.pipelines.extras import require


def require_extra(*packages: str) -> None:
    """Call this before importing the modules here, to fail with one line when the extra is missing."""
    for package in ("tantivy", "cryptography", *packages):
        require(package, "web")
