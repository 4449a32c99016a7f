"""Checks and measures the crawling of sites that need a browser."""
