"""When was the page published?"""
