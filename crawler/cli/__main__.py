from shardcrawl.crawler.cli import main

main()
