"""Watching sites."""
