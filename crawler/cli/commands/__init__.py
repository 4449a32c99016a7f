"""One thin file a command.

Scrapy imports every file here at each start, so a command imports its library inside `execute`.
"""
