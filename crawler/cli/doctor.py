"""What `doctor` checks: a project's settings, its servers, and what will differ from Scrapy's own stack."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, Literal, NamedTuple

from scrapy.settings import Settings
from scrapy.spiderloader import get_spider_loader
from scrapy.utils.misc import load_object

from shardcrawl.crawler.cli.project import project_module
from shardcrawl.crawler.frontier import open_frontier, policy_from
from shardcrawl.crawler.node.engine import untested_scrapy
from shardcrawl.crawler.node.feeds import feed_warnings
from shardcrawl.crawler.node.guest.differences import differences, left_in_redis
from shardcrawl.crawler.node.politeness import Politeness
from shardcrawl.crawler.node.scheduler import Scheduler
from shardcrawl.pipelines.config import Config, hide_passwords
from shardcrawl.pipelines.dedup import DedupPipeline
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.items import ItemReader
from shardcrawl.pipelines.store import open_store

_COMMAND_LINE = 40  # The priority of `-s`.


class Finding(NamedTuple):
    level: Literal["ok", "warning", "differs", "error"]
    text: str


def examine(command_settings: Settings) -> list[Finding]:
    """Changes nothing. A finding that holds for only some spiders names them."""
    findings = [Finding("warning", text) for text in untested_scrapy()]
    module = project_module()
    if module is None:
        findings.append(
            Finding("ok", "No other Scrapy project is here, so shardcrawl's settings are checked.")
        )
        findings += _servers(Config.from_settings(command_settings), {}, has_store=True)
        return _without_passwords(findings)

    settings = Settings()
    settings.setmodule(module, "project")
    for name in command_settings:
        if command_settings.getpriority(name) == _COMMAND_LINE:
            settings.set(name, command_settings[name], _COMMAND_LINE)
    findings.append(Finding("ok", f"The project's settings are {module.__name__}."))
    try:
        loader = get_spider_loader(settings)
        spiders = {name: loader.load(name) for name in sorted(loader.list())}
    except Exception as error:  # It is the user's code, and may raise anything.
        findings.append(Finding("error", f"Cannot load the spiders: {error!r}. `scrapy list` shows more."))
        spiders = {}

    found_in: dict[Finding, list[str]] = {}
    checked: dict[str, list[Finding]] = {}
    for name in spiders or [""]:
        spider = spiders.get(name)
        own = settings.copy()
        if spider:
            spider.update_settings(own)
        for finding in dict.fromkeys(_guarded(lambda: _project(own, spider, checked))):  # noqa: B023
            found_in.setdefault(finding, []).append(name)
    for finding, names in found_in.items():
        prefix = f"{', '.join(names)}: " if len(names) < len(spiders) else ""
        findings.append(finding._replace(text=prefix + finding.text))
    return _without_passwords(findings)


def _project(settings: Settings, spider: Any, checked: dict[str, list[Finding]]) -> Iterator[Finding]:
    config = Config.from_settings(settings)
    pipelines = {
        path: order for path, order in settings.getdict("ITEM_PIPELINES").items() if order is not None
    }
    dedup_order = next((order for path, order in pipelines.items() if _is(path, DedupPipeline)), None)
    servers = list(_servers(config, checked, has_store=dedup_order is not None))
    yield from servers
    if spider and all(finding.level != "error" for finding in servers):
        yield from (Finding("differs", text) for text in left_in_redis(settings, spider.name))
    if not _is(settings["SCHEDULER"], Scheduler):
        yield Finding("warning", 'The frontier is not used yet. Set SCHEDULER = "shardcrawl.Scheduler".')
    if (
        settings.getbool("TWISTED_REACTOR_ENABLED")
        and "asyncio" not in config.text("TWISTED_REACTOR").lower()
    ):
        yield Finding("error", "The scheduler needs asyncio. Remove TWISTED_REACTOR from your settings.")
    for text in (*differences(settings, spider), *feed_warnings(settings), *_always(settings, config)):
        yield Finding("differs", text)
    if dedup_order is not None:
        needed = " and ".join(ItemReader.from_config(config).needed)
        yield Finding(
            "differs",
            f"DedupPipeline stores only items that have {needed}. Name your own fields in DEDUP_FIELDS and "
            "DEDUP_KEY.",
        )
        if settings.getdict("FEEDS") or max(pipelines.values()) > dedup_order:
            yield Finding(
                "differs",
                "Feeds and the pipelines after DedupPipeline get only new items, at most once. Put a "
                "pipeline that must see every item before it, and run `shardcrawl export` for all rows.",
            )


def _always(settings: Settings, config: Config) -> Iterator[str]:
    """These would be noise at the start of every crawl."""
    if not (settings.getpriority("SCHEDULER_PERSIST") or config.flag("SCHEDULER_FLUSH_ON_START")):
        yield (
            "A second crawl skips the pages that gave one item, for SEEN_TTL. Set SCHEDULER_PERSIST = False "
            "to fetch everything each time."
        )
    if config.flag("ROBOTSTXT_OBEY"):
        yield (
            "Crawl-delay in robots.txt is obeyed, and a robots.txt that cannot be read allows nothing. "
            "`shardcrawl requeue` tries such pages again."
        )
    yield (
        "Nodes share requests and cookies, but not a spider's attributes. Pass a token or other state on in "
        "cb_kwargs or meta."
    )


def _servers(config: Config, checked: dict[str, list[Finding]], *, has_store: bool) -> Iterator[Finding]:
    """`checked` spares a server that is away a try for each spider."""
    frontier_names = ("REDIS_URL", "REDIS_HOST", "REDIS_PORT", "REDIS_DB", "REDIS_PARAMS", "DATA_DIR")
    checks = [(_frontier, frontier_names)]
    if has_store:
        checks.append((_store, ("STORE_URL", "DATA_DIR")))  # type: ignore[arg-type]
    yield from _guarded(lambda: _values(config))
    for check, names in checks:
        key = repr([(name, config.text(name)) for name in names])
        if key not in checked:
            checked[key] = list(_guarded(lambda: check(config)))  # noqa: B023
        yield from checked[key]


def _values(config: Config) -> Iterator[Finding]:
    policy_from(config)
    Politeness.from_config(config)
    for name in ("SCHEDULER_PERSIST", "SCHEDULER_FLUSH_ON_START", "WORKER"):
        config.flag(name)
    yield Finding("ok", "The crawl's settings are sound.")


def _frontier(config: Config) -> Iterator[Finding]:
    with closing(open_frontier(config, read_only=True)) as frontier:
        frontier.nodes()
        yield Finding("ok", f"The frontier is {frontier.location}.")
        yield from (Finding("warning", text) for text in frontier.warnings())


def _store(config: Config) -> Iterator[Finding]:
    with open_store(config, read_only=True) as store:
        yield Finding("ok", f"The store is {store.location}.")


def _guarded(check: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        yield from check()
    except ShardcrawlError as error:
        yield Finding("error", str(error))


def _is(path: Any, ours: type) -> bool:
    try:
        found = load_object(path)
    except (ImportError, NameError, ValueError) as error:
        raise ShardcrawlError(f"Cannot load {path}: {error}. Correct the path.") from error
    return isinstance(found, type) and issubclass(found, ours)


def _without_passwords(findings: list[Finding]) -> list[Finding]:
    return [finding._replace(text=hide_passwords(finding.text)) for finding in findings]
