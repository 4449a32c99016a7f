"""Exact counts of current posts by the hour in which they appeared, and by host, author, title and term."""

from shardcrawl.pipelines.trends.counter import forget, rebuild, update
from shardcrawl.pipelines.trends.progress import Lag, has_chore, lag
from shardcrawl.pipelines.trends.queries import Point, Trend, rising, search_parameters, series, top
from shardcrawl.pipelines.trends.values import KINDS
from shardcrawl.pipelines.trends.windows import Window

__all__ = [
    "KINDS",
    "Lag",
    "Point",
    "Trend",
    "Window",
    "forget",
    "has_chore",
    "lag",
    "rebuild",
    "rising",
    "search_parameters",
    "series",
    "top",
    "update",
]
