"""What the terminal, the web app and the metrics say of a crawl, gathered once."""
