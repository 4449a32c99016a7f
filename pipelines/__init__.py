"""Keeping items: clean, key, store, and the readers of the change feed. Usable from any Scrapy project."""

from shardcrawl import old_names

if __name__ == "pipelines":  # In a checkout, Python finds this folder under its old name too.
    old_names.redirect(__name__)
