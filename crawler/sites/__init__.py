"""The list of sites, their schedule and their health. A blocking library that does not import Scrapy."""

from shardcrawl.crawler.sites.files import FORMATS, SiteList, read_list, write_list
from shardcrawl.crawler.sites.health import Cause, Health, State
from shardcrawl.crawler.sites.library import SORTS, Added, Sites, Summary
from shardcrawl.crawler.sites.memory import History, Poll, Result
from shardcrawl.crawler.sites.site import Mode, NewSite, Site

__all__ = [
    "FORMATS",
    "SORTS",
    "Added",
    "Cause",
    "Health",
    "History",
    "Mode",
    "NewSite",
    "Poll",
    "Result",
    "Site",
    "SiteList",
    "Sites",
    "State",
    "Summary",
    "read_list",
    "write_list",
]
