"""Rechecking stored links: the spider, what a reply proves, and what follows for the row."""

from shardcrawl.crawler.spiders.recheck.spider import RecheckSpider

__all__ = ["RecheckSpider"]
