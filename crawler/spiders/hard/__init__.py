"""What the spiders do about pages that need a browser, and about walls."""
