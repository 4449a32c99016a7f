import argparse
import signal
import sys

from scrapy.exceptions import UsageError

from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config


class Command(LibraryCommand):
    summary = "Publish new items to Kafka, or count the topic with Spark"
    example = "shardcrawl stream publish -s KAFKA_SERVERS=kafka1:9092"
    arguments = "publish|count"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--once", action="store_true", help="catch up and end, instead of following")
        parser.add_argument(
            "--replay", action="store_true", help="count: read the topic from its oldest message"
        )

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        from shardcrawl.pipelines.store import open_store
        from shardcrawl.pipelines.stream.job import Job
        from shardcrawl.pipelines.stream.publisher import Publisher

        if args not in (["publish"], ["count"]):
            raise UsageError("say `stream publish` or `stream count`", print_help=False)
        if opts.replay and args != ["count"]:
            raise UsageError("--replay goes with `stream count`", print_help=False)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # Unwind, so that the lease is handed back.
        with open_store(config) as store:
            if args == ["publish"]:
                print(f"Published {Publisher(store, config).run(once=opts.once):,} items.")
            else:
                print(f"Counted {Job(store, config).run(once=opts.once, replay=opts.replay):,} items.")
