"""`serve`: the web app."""

import argparse

from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.search import require_extra


class Command(LibraryCommand):
    summary = "Serve the console: posts, search, sites, trends, alerts and the JSON API"
    example = "shardcrawl serve --watch"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--watch", action="store_true", help="run a watching node beside the app")
        parser.add_argument("--host", help="the address to listen on (default: WEB_HOST)")
        parser.add_argument("--port", type=int, help="0 takes a free one (default: WEB_PORT)")

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        require_extra("fastapi", "uvicorn", "jinja2", "python_multipart")
        from shardcrawl.crawler.web.server import serve

        command_line = dict(pair.split("=", 1) for pair in opts.set)
        port = config.integer("WEB_PORT") if opts.port is None else opts.port
        serve(config, opts.host or config.text("WEB_HOST"), port, opts.watch, command_line)
