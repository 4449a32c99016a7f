"""The list of sites: their rules, and when each is polled."""
