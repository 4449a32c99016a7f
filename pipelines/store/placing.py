"""What a record is to the store: a new post, a version, a sighting, or nothing new.

Nothing here asks a database. The writer loads into `Posts` all that the records' keys and aliases lead to.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from shardcrawl.pipelines.key import text_hash, url_hash
from shardcrawl.pipelines.published import Published, published_moment, published_text
from shardcrawl.pipelines.record import FILE, ITEM, PAGE, Record, Restored, identity_of
from shardcrawl.pipelines.store import likeness, own_page
from shardcrawl.pipelines.store.details import Details, microseconds
from shardcrawl.pipelines.store.posts import Posts, Version, site_hash
from shardcrawl.pipelines.store.rows import CURRENT, HIDDEN, SUPERSEDED, Outcome

DUPLICATE = Outcome("duplicate")
REFUSED = Outcome("erased")


def post_alias(record: Record) -> int | None:
    """The alias that names the record's post outright: its DEDUP_KEY identity, or its label in a file."""
    if record.variant and (identity := identity_of(record.variant)) is not None:
        return identity
    if record.restored and record.restored.post:
        return text_hash(f"\n{record.restored.post}")  # No URL holds a line feed.
    return None


def url_aliases(record: Record) -> Iterable[int]:
    if not (record.fetched_url or record.restored):
        return (url_hash(record.url),) if record.url else ()
    urls = [record.url, record.fetched_url, *(record.restored.urls if record.restored else ())]
    return {url_hash(url) for url in urls if url}


class Placer:
    def __init__(self, posts: Posts, are_apart: bool = False) -> None:
        """`are_apart` says that no two of the records to come share a key or a URL."""
        self._posts = posts
        self._are_apart = are_apart
        self._now_us = microseconds(datetime.now(UTC))

    def place(self, record: Record) -> Outcome:
        """Decide, and change `Posts` to match, so that the next record of the batch sees it."""
        if self._are_apart and not (record.fetched_url or record.variant or record.restored):
            posts, alias = self._posts, url_hash(record.url)
            if record.url and record.key not in posts.by_key and alias not in posts.by_alias:
                # The usual case: a new post that has to do with no other row, so there is nothing to decide.
                new = self._first_details(record)
                posts.add_unseen(record, new)
                posts.new_aliases.append((alias, new.id))
                return Outcome("new", new.id)
        if not record.fetched_url:
            return self._place(record)
        record, denied_link = own_page.with_hint_settled(self._posts, record)
        outcome = self._place(record)
        if denied_link is not None and outcome.id:
            self._posts.versions[outcome.id].details.denied_link = denied_link
            self._posts.add_alias(denied_link, outcome.id)
        return outcome

    def _place(self, record: Record) -> Outcome:
        first = self._posts.by_key.get(record.key)
        if first is None:
            return self._add(record)
        # The weeks of a column differ only in their variants, and share an alias.
        repeats = [first] if record.variant else [*self._posts.at(record.key.sha1), first]
        for version in repeats:
            if self._is_known_at(version, record.url) and not _are_dated_exports(version, record):
                if self._is_another_week(version, record, repeats):
                    return self._part_from(version, record)
                return self._seen(version, record, at_new_url=False)
        same = _same_post(self._posts, repeats, record)
        if same:
            return self._seen(same, record, at_new_url=not self._is_known_at(same, record.url))
        assert record.published_at
        outcome = self._add(record.changed(variant=published_text(record.published_at)))
        if outcome.id:
            self._posts.add_alias(record.key.sha1, outcome.id)
        return outcome

    def _is_another_week(self, version: Version, record: Record, repeats: list[Version]) -> bool:
        """True for a page that was taken for a sighting only because the row had no date yet."""
        known, published = version.details, record.published_at
        if not (published and known.published_at and record.source == known.source == PAGE):
            return False
        is_sighting = (url_hash(record.url), known.post_id) in self._posts.sighted
        if not is_sighting or known.is_erased or version.site != site_hash(record.url):
            return False
        times = [row.details.published_at for row in repeats if row.details.published_at]
        is_apart = all(likeness.gap(time, published) > likeness.REPEAT_GAP for time in times)
        return is_apart and published_text(published) not in (row.details.variant for row in repeats)

    def _part_from(self, version: Version, record: Record) -> Outcome:
        assert record.published_at
        self._posts.unsight(url_hash(record.url), version.details.post_id)
        week = self._new_row(record.changed(variant=published_text(record.published_at)), None)
        self._posts.add_alias(record.key.sha1, week.details.id)
        return Outcome("new", week.details.id)

    def replace(self, leader: Version, record: Record) -> None:
        """Make the record the leading row of that post, whatever other posts hold its key."""
        known = self._posts.by_key.get(record.key)
        if known and known.details.post_id == leader.details.post_id and not known.details.is_erased:
            self._revive(known, leader)
            return
        if known:
            self._posts.add_alias(record.key.sha1, self._posts.next_id)
            record = record.changed(variant=f"row {self._posts.next_id}")
        version = self._new_row(record, leader)
        version.details.fetched_us = leader.details.fetched_us
        version.details.published_at = leader.details.published_at
        self._take_over(version, leader)

    def _add(self, record: Record) -> Outcome:
        """Store a record whose key is new."""
        posts = self._posts
        alias = post_alias(record)
        earlier = None
        if alias is not None:
            earlier = next((posts.leaders.get(row.details.post_id, row) for row in posts.at(alias)), None)
        if earlier is None and record.source == PAGE:
            earlier = own_page.edited_post(posts, record)
        if earlier and earlier.details.is_erased:
            return REFUSED
        version = self._new_row(record, earlier)
        if alias is not None and not earlier:
            posts.add_alias(alias, version.details.id)
        if earlier and self._wins(version, record, earlier):
            self._take_over(version, earlier)
        elif earlier:
            posts.change(version, "supersede", SUPERSEDED)
        if record.restored:
            self._restore(version, record.restored)
        return Outcome("version" if earlier else "new", version.details.id)

    def _first_details(self, record: Record) -> Details:
        """Those of the next row, as the first of its post."""
        row_id, fetched_us = self._posts.next_id, self._fetched_us(record)
        return Details(row_id, record.source, fetched_us, record.published_at, record.is_archive, row_id)

    def _new_row(self, record: Record, earlier: Version | None) -> Version:
        new = self._first_details(record)
        new.variant, new.fetched_url = record.variant, record.fetched_url
        if earlier:
            new.post_id, new.is_archive = earlier.details.post_id, earlier.details.is_archive
            if record.source != FILE:
                new.published_at = new.published_at or earlier.details.published_at
        version = self._posts.add(record, new)
        if record.url:
            self._posts.add_alias(url_hash(record.url), new.id)
        if record.fetched_url:
            self._posts.add_alias(url_hash(record.fetched_url), new.id)
        return version

    def _fetched_us(self, record: Record) -> int:
        moment = record.fetched_at or record.crawled_at
        return microseconds(moment) if moment else self._now_us

    def _wins(self, version: Version, record: Record, leader: Version) -> bool:
        """The later fetch is current. But a page beats a listing, and a file says which of its rows is."""
        state = record.restored and record.restored.state
        if state == SUPERSEDED:
            return False
        if record.source == PAGE and leader.details.source == ITEM:
            return True
        if state and leader.details.source == FILE:
            return True
        return version.details.fetched_us >= leader.details.fetched_us

    def _take_over(self, version: Version, leader: Version) -> None:
        was_hidden = leader.details.state == HIDDEN
        self._posts.change(leader, "supersede", SUPERSEDED)
        self._posts.lead(version)
        if was_hidden:
            self._posts.change(version, "hide", HIDDEN)

    def _revive(self, version: Version, leader: Version) -> None:
        state = leader.details.state
        self._posts.change(leader, "supersede", SUPERSEDED)
        self._posts.change(version, "revive", state)

    def _restore(self, version: Version, restored: Restored) -> None:
        self._sight_all(version, restored)
        if restored.state == HIDDEN and version.details.state == CURRENT:
            self._posts.change(version, "hide", HIDDEN)

    def _sight_all(self, version: Version, restored: Restored) -> None:
        for url in restored.urls:
            if not self._is_known_at(version, url):
                self._posts.sight(version, url, None)

    def _is_known_at(self, version: Version, url: str) -> bool:
        return not url or url == version.url or self._posts.has_url(version, url_hash(url))

    def _seen(self, version: Version, record: Record, *, at_new_url: bool) -> Outcome:
        """The record is a row that the store has."""
        posts, known = self._posts, version.details
        leader = posts.leaders.get(known.post_id)
        if known.is_erased or leader is None:
            return REFUSED
        outcome = DUPLICATE
        if at_new_url:
            posts.sight(version, record.url, record.published_at)
            outcome = Outcome("sighting")
        if record.restored:
            self._sight_all(version, record.restored)
            alias = post_alias(record)
            if alias is not None and record.restored.state == SUPERSEDED and not posts.at(alias):
                posts.add_alias(alias, known.id)  # The file's later rows of this post must find it.
            return outcome
        # A repost or a listing may show an old title for ever. It does not speak for the post.
        is_own_page = record.source == PAGE and not at_new_url and site_hash(record.url) == version.site
        if not (is_own_page or record.variant):
            return outcome
        fetched_us = self._fetched_us(record)
        if version is not leader and fetched_us >= leader.details.fetched_us:
            self._revive(version, leader)
            outcome = Outcome("revived")
        if is_own_page:
            self._take_page_date(version, record)
        if fetched_us > known.fetched_us:
            known.fetched_us = fetched_us
            posts.touch(version)
        return outcome

    def _take_page_date(self, version: Version, record: Record) -> None:
        """A page's date beats none and a listing's. Only `reread` changes it after that."""
        known, published = version.details, record.published_at
        may_change = not known.published_at or known.source != PAGE or record.reread_of == known.post_id
        before = known.published_at and published_text(known.published_at)
        if published and may_change and published_text(published) != before:
            known.published_at = published
            self._posts.change(version, "date")
        known.source = PAGE


def _are_dated_exports(version: Version, record: Record) -> bool:
    """An export has two rows with one key only if its store told them apart, so their times alone decide."""
    is_exported = record.restored is not None and bool(record.restored.post)
    return is_exported and record.published_at is not None and version.details.source == FILE


def _same_post(posts: Posts, repeats: list[Version], record: Record) -> Version | None:
    """Of the rows with the record's title and author, the one that it shows at a new URL.

    None if it is one more in their series. `repeats` are newest first.
    """
    published = record.published_at
    if not published or record.variant:
        return repeats[0]
    site = site_hash(record.url)
    gaps: list[tuple[timedelta, int]] = []
    is_series_here = False
    for index, version in enumerate(repeats):
        if version.details.variant == published_text(published):
            return version
        times: list[Published] = [version.details.published_at] if version.details.published_at else []
        sightings = posts.sighted_sites.get((site, version.details.post_id))
        if sightings and sightings.published_at:
            times.append(sightings.published_at)
        gaps += [(likeness.gap(time, published), index) for time in times]
        # An undated row was published by the time it was crawled, which may be long enough ago.
        is_dated = bool(times) or published_moment(published) - version.crawled_at > likeness.REPEAT_GAP
        if version.site == site or sightings or _are_dated_exports(version, record):
            if not is_dated and len(repeats) == 1:
                return version
            is_series_here = True
    if not gaps:
        return None if is_series_here else repeats[0]
    gap, index = min(gaps)
    return None if is_series_here and gap > likeness.REPEAT_GAP else repeats[index]
