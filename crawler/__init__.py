"""Getting items, and what people touch."""

from shardcrawl import old_names

if __name__ == "crawler":  # In a checkout, Python finds this folder under its old name too.
    old_names.redirect(__name__)
