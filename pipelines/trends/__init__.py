"""Exact counts of stored items by hour, and by host, author, title and term."""

from shardcrawl.pipelines.trends.counter import rebuild, update
from shardcrawl.pipelines.trends.progress import Lag, lag
from shardcrawl.pipelines.trends.queries import Point, Trend, rising, series, top
from shardcrawl.pipelines.trends.values import KINDS
from shardcrawl.pipelines.trends.windows import Window

__all__ = ["KINDS", "Lag", "Point", "Trend", "Window", "lag", "rebuild", "rising", "series", "top", "update"]
