"""Tells a webhook or an apprise service of a saved search's new posts, or of sites that break and recover."""

from shardcrawl.pipelines.alerts.delivery import delivering
from shardcrawl.pipelines.alerts.events import site_changed
from shardcrawl.pipelines.alerts.manage import add, remove, send_test
from shardcrawl.pipelines.alerts.tables import SEARCH_FIELDS, Alert, AlertError, saved

__all__ = [
    "SEARCH_FIELDS",
    "Alert",
    "AlertError",
    "add",
    "delivering",
    "remove",
    "saved",
    "send_test",
    "site_changed",
]
