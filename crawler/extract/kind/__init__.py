"""Is the page a post?"""
