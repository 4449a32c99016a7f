"""Learns the extractor's weights from labelled pages. It is for development, and is not installed."""
