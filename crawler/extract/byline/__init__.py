"""Who wrote the page?"""
