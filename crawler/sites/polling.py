"""What a poll asks for, and what its answers teach. Pure.

A poll is one request, to the site's main source. It has further *steps* when there is a new source to try,
a gap to close, or a comparison with a second source is due. Each step is an `Order`, and gets an `Answer`.
"""

from dataclasses import dataclass, field

from shardcrawl.crawler.sites.evidence import Sample, Trouble
from shardcrawl.crawler.sites.health import Cause
from shardcrawl.crawler.sites.memory import Memory, Result
from shardcrawl.crawler.sites.rhythm import DAY_S
from shardcrawl.crawler.sites.schedule import Budget, Pace, Planner
from shardcrawl.crawler.sites.site import Site
from shardcrawl.crawler.sites.sources import Rank, Source, digest

_COMPARE_EVERY = 10  # Polls between two looks at a second source.
_COMPARE_WITHIN_S = 4 * DAY_S  # A stale feed makes its site look quiet, and so makes its polls rare.
_EXPLORE_EVERY = 50  # The polls, and the time, between two walks through the listings of a site with no feed.
_EXPLORE_AFTER_S = DAY_S
_MAX_FOUND_SOURCES = 6
_KEPT_POLLS = 10
_KEPT_POSTS = 50
_PROOF_POSTS = 10  # A source is believed again when it shows this many of the latest posts.
_SILENT_POSTS = 7  # A site is quiet when it would usually have posted this often,
_SILENT_S = 3 * DAY_S  # over at least this time,
_SILENT_INTERVALS = 300  # or this many budget intervals if that is less.
_LONG_SILENT_S = 90 * DAY_S


@dataclass
class Order:
    """It travels in the task, so a step that is repeated after a kill follows the same links again."""

    step: int
    url: str  # The source's.
    target: str  # What to ask for.
    validators: dict[str, str]
    known: list[int] | None  # The source's window. None for its first reading.
    young: list[int]  # Known links to offer once more, in case their page was not there yet.
    headlines: list[int]
    is_check: bool
    is_named: bool  # The user gave this URL.
    explores: bool  # The site's archive is to be queued from here.
    moved_to: str
    posts: list[int]  # Of a listing's known links, those that are posts.
    gap: list[int]  # The posts that a feed showed before it overflowed.


@dataclass(slots=True)
class Answer:
    order: Order
    least_gap_s: float = 0.0  # What politeness asks for.
    trouble: Trouble | None = None
    window: list[int] | None = None  # None after a 304.
    rank: Rank = Rank.LISTING
    validators: dict[str, str] = field(default_factory=dict)
    dates: dict[int, float | None] = field(default_factory=dict)  # Of the links that are surely posts.
    headlines: list[int] = field(default_factory=list)
    found: list[tuple[str, Rank]] = field(default_factory=list)
    target: str = ""  # Where permanent redirects led.
    moved_to: str = ""

    @property
    def overflowed_from(self) -> list[int]:
        """The newest posts that a feed showed before, if it now shows none of what it did."""
        known = self.order.known or []
        return known[:_KEPT_POSTS] if self.dates and set(known).isdisjoint(self.window or ()) else []


class Polling:
    """One site's polls. `epoch` names the frontier's contents: after a reset, the archive is queued anew."""

    def __init__(self, site: Site, memory: Memory, epoch: str, now: float) -> None:
        self._site = site
        self._memory = memory
        self._epoch = epoch
        self._now = now
        self._starts = site.rule.start
        if memory.rule != digest(site.rule_json):
            memory.rule = digest(site.rule_json)
            memory.start_over()
        self._add_sources([(site.feed, Rank.FEED)] if site.feed else [])
        self._add_sources([(url, Rank.LISTING) for url in self._starts])
        for source in memory.sources:
            if source.url in self._starts:
                source.rests_until = 0  # A start URL is the last resort, also one that a new rule names.

    def order(self) -> Order | None:
        """The next step of the poll, or None if it is over."""
        source = next((each for each in self._wanted() if each.tried_in < self._memory.poll), None)
        return self._order_for(source) if source else None

    def first_order(self) -> Order:
        """For a site that is due. If its rule changed in mid-poll, no step may be left: one is repeated."""
        return self.order() or self._order_for(self._wanted()[0])

    def _order_for(self, source: Source) -> Order:
        memory = self._memory
        is_main = source is memory.main_source
        explores = source.url in self._starts and self._unexplored
        is_check = explores or source.needs_check(memory.poll, self._now) or (is_main and bool(memory.missed))
        is_listing = source.rank == Rank.LISTING
        gap = memory.gap if is_listing else []
        return Order(
            step=memory.step,
            url=source.url,
            target=source.url if is_check else source.target or source.url,
            validators={} if is_check or gap else source.validators,
            known=source.window,
            young=source.young if is_check else [],
            headlines=source.headlines,
            is_check=is_check,
            is_named=source.url in self._starts or source.url == self._site.feed,
            explores=explores,
            moved_to=memory.moved_to,
            posts=list(set(source.window or ()).intersection(memory.newest)) if is_listing else [],
            gap=gap,
        )

    def take(self, answer: Answer) -> Result:
        memory, order = self._memory, answer.order
        source = next(
            (each for each in memory.sources if each.url == order.url), Source(order.url, answer.rank)
        )
        is_main, is_start = source is memory.main_source, source.url in self._starts
        has_answered = any(each.tried_in == memory.poll and not each.failures for each in memory.sources)
        trouble = answer.trouble
        if not (trouble or is_start) and answer.window is not None and not _fits(source, answer):
            trouble = Trouble(Cause.NOTHING_FOUND, lasting=True)
        new: list[int] = []
        if trouble:
            source.fail(memory.poll, lasting=trouble.lasting, may_rest=not is_start)
            result = Result.FAILED
        elif answer.window is None:
            source.not_modified()
            result = Result.NOT_MODIFIED
        else:
            new = self._take_window(source, answer, answer.window, is_main)
            result = Result.NEW_POSTS if new else Result.UNCHANGED
        if is_start and not trouble:
            memory.moved_to = answer.moved_to
            if order.explores:
                memory.explored, memory.explored_in, memory.explored_at = self._epoch, memory.poll, self._now
        # One source that answers is enough. If none does, the start URL's trouble says most.
        is_first_step = all(each.tried_in < memory.poll for each in memory.sources)
        if not has_answered and (is_first_step or is_start or not trouble):
            memory.evidence.at_front(trouble)
        if not is_main or memory.poll == 0:
            memory.compared_in, memory.compared_at = memory.poll, self._now
        source.tried_in = memory.poll
        memory.step += 1
        memory.log = [*memory.log, (round(self._now, 1), source.url, result.value, len(new))][-_KEPT_POLLS:]
        return result

    def finish(self, planner: Planner) -> float:
        """End the poll. Returns the seconds until the next."""
        memory, evidence, budget = self._memory, self._memory.evidence, planner.budget
        pace = memory.pace = memory.pace or Pace()
        memory.failures = memory.failures + 1 if evidence.front else 0
        if not memory.failures:
            pace.learn(self._now, memory.dates, budget, overflowed=bool(memory.gap))
            evidence.is_barren |= self._is_barren()
            evidence.is_silent = self._is_silent(pace, budget)
            memory.dates, memory.gap = [], []
        evidence.is_busy = False
        main = memory.main_source
        shows = len(main.window or ()) if main and main.rank < Rank.LISTING else 0
        memory.poll += 1
        gap_s, memory.appetite = planner.plan(pace, memory.appetite, self._now, shows)
        if not memory.failures:
            return gap_s
        # It backs off whatever its appetite is, so its share of the budget is for the others.
        planner.forget(memory.appetite)
        memory.appetite = None
        return budget.after_failures(memory.failures, gap_s)

    @property
    def _unexplored(self) -> bool:
        memory, main = self._memory, self._memory.main_source
        if not self._site.archive:
            return False
        if not self._epoch or memory.explored != self._epoch:
            return True
        # A front page may show only some of what the sections get.
        return (
            (main is None or main.rank >= Rank.LISTING)
            and memory.poll - memory.explored_in >= _EXPLORE_EVERY
            and self._now - memory.explored_at >= _EXPLORE_AFTER_S
        )

    def _wanted(self) -> list[Source]:
        """The sources that this poll reads, in order."""
        memory = self._memory
        usable, main = memory.usable_sources(), memory.main_source
        starts = [source for source in usable if source.url in self._starts]
        if len(self._starts) > 1:  # The user has named each, so none stands for another.
            return starts
        if main is None:  # Each has left posts out.
            return usable
        wanted = [
            source for source in starts if source.tried_in < 0 or (self._unexplored and not source.failures)
        ]
        wanted.append(main)
        others = [source for source in usable if source is not main]
        # A spare feed is read only once it is needed. Any other source needs a first window to compare with.
        wanted += [source for source in others if source.tried_in < 0 and source.rank >= Rank.LISTING]
        if memory.gap:
            wanted += starts
        if main.rank >= Rank.LISTING and set(memory.newest).isdisjoint(main.window or ()):
            wanted += others  # It shows no known post, so it cannot speak for the site.
        is_time = self._now - memory.compared_at >= _COMPARE_WITHIN_S
        if (is_time or memory.poll - memory.compared_in >= _COMPARE_EVERY) and not main.failures:
            second = [source for source in others if source.tried_in >= 0]
            wanted += sorted(second, key=lambda source: source.tried_in)[:1]
        return wanted

    def _take_window(self, source: Source, answer: Answer, window: list[int], is_main: bool) -> list[int]:
        memory, before = self._memory, source.window
        new = source.take(window, answer.validators, is_check=answer.order.is_check)
        if answer.order.is_check:
            source.checked_in, source.checked_at = memory.poll, self._now
        source.rank, source.target, source.headlines = answer.rank, answer.target, answer.headlines
        shown = set(window)
        overflowed = answer.overflowed_from
        memory.gap = overflowed or memory.gap
        if answer.rank is Rank.SITEMAP and not window:
            source.incomplete = True  # It is an index, which only leads to other sources.
        elif is_main and memory.missed:
            source.incomplete = not (overflowed or shown.issuperset(memory.missed))
            memory.missed = []
        elif source.incomplete and window:
            source.incomplete = not shown.issuperset(memory.newest[-min(_PROOF_POSTS, len(window)) :])
        counted = set(memory.newest)
        posts = [link for link in (window if before is None else new) if link in answer.dates]
        for link in reversed(posts):
            date = answer.dates[link]
            if before is not None or date:
                memory.evidence.saw_post_at(min(date or self._now, self._now))
            # A source's first window seeds the pace. Once there is a pace, it is old news.
            if link not in counted and (before is not None or not (memory.pace and memory.pace.learned_at)):
                _count_post(memory, link, date)
        if len(self._starts) == 1:
            self._add_sources(answer.found)
        return window if before is None else new

    def _add_sources(self, found: list[tuple[str, Rank]]) -> None:
        sources = self._memory.sources
        for url, rank in found:
            if all(source.url != url for source in sources):
                sources.append(Source(url, rank))
        named = {self._site.feed, *self._starts}
        spare = [source for source in sources if source.url not in named]
        spare.sort(key=lambda source: (source.url not in dict(found), source.failures))
        for source in spare[_MAX_FOUND_SOURCES:]:
            sources.remove(source)
        sources.sort(key=lambda source: source.rank)

    def _is_barren(self) -> bool:
        memory = self._memory
        # Without the archive, a listing leaves its posts to the feed. If that fails, no post has been tried.
        is_feed_broken = any(source.rank < Rank.LISTING and source.failures for source in memory.sources)
        if is_feed_broken and not self._site.archive:
            return False
        if not any(source.window for source in memory.sources):
            return True
        return memory.poll > 1 and not (memory.evidence.is_busy or memory.newest)

    def _is_silent(self, pace: Pace, budget: Budget) -> bool:
        silent_s = self._now - (self._memory.evidence.posted_at or self._now)
        if silent_s < min(_SILENT_S, _SILENT_INTERVALS * budget.interval_s):
            return False
        return silent_s >= _LONG_SILENT_S or pace.rhythm.mean_rate * silent_s >= _SILENT_POSTS


def take_sample(memory: Memory, sample: Sample, now: float) -> None:
    """Take in a page that was read. A link of a listing is known to be a post only now."""
    memory.evidence.take(sample)
    if sample.delay_s is not None:
        memory.delays = [*memory.delays, round(sample.delay_s, 2)][-_KEPT_POLLS:]
    link = digest(sample.url)
    if not (sample.title and sample.found_by) or (link in memory.newest and not sample.is_entry):
        return
    if sample.is_archive:
        if link not in memory.newest:
            memory.newest = [link, *memory.newest][-_KEPT_POSTS:]
        return
    if sample.published_at and sample.published_at < now - _LONG_SILENT_S:
        return  # A listing has linked an old post anew.
    memory.evidence.saw_post_at(sample.published_at or now)
    memory.evidence.is_silent = False
    if not sample.is_entry:  # A feed counts its own.
        _count_post(memory, link, sample.published_at)
    main = memory.main_source
    if main and main.url != sample.found_by and link not in (main.window or ()):
        memory.missed.append(link)


def _count_post(memory: Memory, link: int, date: float | None) -> None:
    memory.newest = [*memory.newest, link][-_KEPT_POSTS:]
    memory.dates.append(date)


def _fits(source: Source, answer: Answer) -> bool:
    """Whether a found source is still what it was taken for. A dead feed often shows the home page."""
    if answer.rank is Rank.SITEMAP:
        return bool(answer.window or answer.found)
    return answer.rank is not Rank.LISTING or source.rank == Rank.LISTING
