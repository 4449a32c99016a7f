"""Tools for trying shardcrawl out and testing it. The library never imports them."""
