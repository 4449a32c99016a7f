"""Changes to the list of sites."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from shardcrawl.crawler.sites import NewSite, SiteList, Sites, read_list
from shardcrawl.crawler.sites.site import group_name
from shardcrawl.crawler.web.console.actions import Changed, Order, action
from shardcrawl.crawler.web.console.rules import refuse_reach
from shardcrawl.crawler.web.console.sites import SiteFilters
from shardcrawl.crawler.web.params import Parts, Services, new_router
from shardcrawl.pipelines.addresses import PrivateAddressError, names_private_host
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.hosts import host_of

router = new_router()


class Addition(Order):
    urls: list[str] = []  # noqa: RUF012
    """Home pages or feeds."""
    file: str = ""
    """The text of a list: OPML, CSV, TOML rules, or one URL a line."""
    group: str = ""
    """Put the sites in this group too."""
    archive: bool | None = None
    """False takes only the posts that appear from now on."""


@dataclass
class SitesAdded:
    """`known` sites were in the list already. Each of `problems` names an entry that was left out."""

    new: int
    known: int
    problems: list[str]


class Selection(Order):
    urls: list[str] = []  # noqa: RUF012
    """The sites' keys or URLs."""
    all: bool = False
    """In place of `urls`, every site that the next four fields select, as in /api/sites."""
    search: str = ""
    """With `all`: words in the URL or the name."""
    group: str = ""
    """With `all`: only this group's sites."""
    state: str = ""
    """With `all`: only sites in this state."""
    mode: str = ""
    """With `all`: only sites in this mode."""


class Grouping(Selection):
    name: str
    """The group to join or leave."""


@action(router, "/sites/add")
def add_sites(services: Services, order: Addition) -> SitesAdded:
    """Watch these sites. A bad entry is named, and the rest go in. None may have a private address."""
    texts = [text for text in ("\n".join(order.urls), order.file) if text.strip()]
    if not texts:
        raise ConfigError("Give the URL of a site, or a file of them.")
    groups = (group_name(order.group),) if order.group.strip() else ()
    accepted = SiteList()
    for found in map(read_list, texts):
        accepted.problems += found.problems
        for site in found.sites:
            try:
                _check(services.config, site)
            except ConfigError as error:
                accepted.problems.append(str(error))
                continue
            archive = site.archive if order.archive is None else order.archive
            accepted.sites.append(replace(site, groups=site.groups + groups, archive=archive))
    with services.backend.writable_store() as store:
        return SitesAdded(*Sites(store).add(accepted.sites, trusted=False), accepted.problems)


@action(router, "/sites/remove")
def remove_sites(services: Services, order: Selection) -> Changed:
    """Take sites off the list. Their posts stay."""
    return _change(services, order, Sites.remove)


@action(router, "/sites/pause")
def pause_sites(services: Services, order: Selection) -> Changed:
    """Stop polling sites."""
    return _change(services, order, Sites.pause)


@action(router, "/sites/resume")
def resume_sites(services: Services, order: Selection) -> Changed:
    """Poll paused sites again."""
    return _change(services, order, Sites.resume)


@action(router, "/sites/poll")
def poll_sites(services: Services, order: Selection) -> Changed:
    """Make watched sites due now."""
    return _change(services, order, Sites.poll)


@action(router, "/sites/join")
def join_group(services: Services, order: Grouping) -> Changed:
    """Put sites in a group."""

    def join(sites: Sites, keys: list[str]) -> int:
        sites.join(keys, order.name)
        return len(keys)

    return _change(services, order, join)


@action(router, "/sites/leave")
def leave_group(services: Services, order: Grouping) -> Changed:
    """Take sites out of a group."""
    return _change(services, order, partial(Sites.leave, group=group_name(order.name)))


def _check(config: Config, site: NewSite) -> None:
    """Refuse what can be told at once. A name that resolves to a private address is refused by the node."""
    for host in (host_of(site.url), host_of(site.feed)):
        if names_private_host(host) and not config.flag("ALLOW_PRIVATE_HOSTS"):
            raise PrivateAddressError(host)
    if site.rule:
        refuse_reach(site.rule)


def _change(services: Parts, order: Selection, change: Callable[[Sites, list[str]], int]) -> Changed:
    if not (order.urls or order.all):
        raise ConfigError("No site was chosen. Give `urls`, or `all` with the filters.")
    filters = SiteFilters(order.search, order.group, order.state, order.mode).checked()
    with services.backend.writable_store() as store:
        sites = Sites(store)
        keys = [site.key for site in sites.scan(**filters)] if order.all else sites.keys(order.urls)
        return Changed(change(sites, keys))
