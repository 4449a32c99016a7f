"""Benchmarks of watching sites."""
