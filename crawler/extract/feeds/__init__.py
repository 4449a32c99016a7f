"""Which posts do a site's feeds and sitemaps name?"""
