"""`extract`: what would be stored for one page, and why. It also teaches a site's rule by example."""

import argparse

from scrapy.exceptions import UsageError

from shardcrawl.crawler.cli.command import LibraryCommand
from shardcrawl.pipelines.config import Config


class Command(LibraryCommand):
    summary = "Show what would be stored for one page and why, or teach its site a rule"
    example = "shardcrawl extract https://example.org/blog/hello"
    arguments = "URL|FILE"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--url", help="the address that FILE was saved from")
        parser.add_argument("--sites", metavar="FILE", help="apply the site rule that covers the page")
        parser.add_argument("--keep", choices=("posts", "all"), default="posts", help="as in a crawl")
        parser.add_argument("--json", action="store_true", help="print all of it as JSON, with the links")
        teaching = parser.add_argument_group("Teach by example")
        lesson = teaching.add_mutually_exclusive_group()
        lesson.add_argument("--title", metavar="TEXT", help="find a rule that gives this title")
        lesson.add_argument("--author", metavar="TEXT", help="likewise; put ; between names")
        lesson.add_argument("--published", metavar="TEXT", help="likewise, for the published time")
        lesson.add_argument("--not-a-post", action="store_const", const="", help="leave out pages like this")
        teaching.add_argument(
            "--try",
            dest="others",
            action="append",
            default=[],
            metavar="URL|FILE",
            help="try the rule on this page too (default: a few stored or linked pages of the site)",
        )
        teaching.add_argument(
            "--save", action="store_true", help="keep the rule, in --sites or else the store"
        )

    def execute(self, config: Config, args: list[str], opts: argparse.Namespace) -> None:
        from shardcrawl.crawler.cli import one_page, teaching
        from shardcrawl.crawler.teach import FIELDS

        if len(args) != 1:
            raise UsageError("give one URL or one file", print_help=False)
        field = next((name for name in FIELDS if getattr(opts, name) is not None), None)
        if field:
            teaching.run(config, args[0], field, opts)
            return
        if opts.save or opts.others:
            raise UsageError(
                "--save and --try need --title, --author, --published or --not-a-post", print_help=False
            )
        page = one_page.load(config, args[0], *one_page.locate(config, args[0], opts.url, opts.sites))
        one_page.explain_page(config, page, keep_all=opts.keep == "all", as_json=opts.json)
