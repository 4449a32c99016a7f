"""Fetching stored posts again: `recheck` keeps their validity true, and `reread` mends their rows."""

from shardcrawl.crawler.spiders.recheck.spider import RecheckSpider

__all__ = ["RecheckSpider"]
