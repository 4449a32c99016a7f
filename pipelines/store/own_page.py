"""Which post, if any, a page with a new title or author is an edit of.

A wrong yes hides a post behind another, and a wrong no only shows one twice. So doubt means no.
"""

from shardcrawl.pipelines.hosts import host_of
from shardcrawl.pipelines.key import url_hash
from shardcrawl.pipelines.published import published_moment
from shardcrawl.pipelines.record import PAGE, Record
from shardcrawl.pipelines.store import likeness
from shardcrawl.pipelines.store.posts import Posts, Version, site_hash

_DISPROVING_POSTS = 2  # With its first post, three different posts have then named one canonical link.


def with_hint_settled(posts: Posts, record: Record) -> tuple[Record, int | None]:
    """The record at its canonical link, or at its fetched URL if that link belongs to another post.

    With it comes the hash of that link, if the record's row is to be kept as evidence against it.
    """
    named, fetched = url_hash(record.url), url_hash(record.fetched_url)
    if named == fetched:
        return record._replace(fetched_url=""), None
    rows = posts.at(named)
    if not rows:
        return record, None
    deniers = [row for row in rows if row.details.denied_link == named]
    holders = [row for row in rows if row.details.denied_link != named]
    for holder in holders:
        if posts.has_url(holder, fetched) or _shows_same_post(holder, record, doubted=bool(deniers)):
            return record, None
    own = record.changed(url=record.fetched_url, fetched_url="")
    if len(deniers) >= _DISPROVING_POSTS or posts.at(fetched):
        return own, None
    if len(deniers) + 1 == _DISPROVING_POSTS:
        for holder in holders:
            _give_back_link(posts, holder)
    return own, named


def _shows_same_post(holder: Version, record: Record, *, doubted: bool) -> bool:
    if _is_later_post(holder, record):
        return False
    if holder.item.key == record.key:
        return True
    return not doubted and likeness.is_nearly_same(holder.item.title, record.title)


def _give_back_link(posts: Posts, holder: Version) -> None:
    """Move a row from the canonical link that it was stored at to the URL where it was read."""
    known = holder.details
    if known.fetched_url and host_of(known.fetched_url) == holder.item.host:
        known.denied_link = url_hash(holder.url)
        known.mended_url, known.fetched_url = known.fetched_url, ""
        posts.change(holder, "url")


def edited_post(posts: Posts, record: Record) -> Version | None:
    """The leading row of the post that had this page before, or an erased row if that post is erased."""
    if not record.url:
        return None
    alias = url_hash(record.url)
    rows = [row for row in posts.at(alias) if row.details.denied_link != alias]
    if record.fetched_url:
        rows += posts.at(url_hash(record.fetched_url))
    if not rows:
        return None
    holders = [row for row in rows if row.details.leads and url_hash(row.url) == alias]
    if holders:
        return _at_current_url(posts, holders, record)
    for row in rows:
        leader = posts.leaders.get(row.details.post_id)
        if row.site != site_hash(record.url) or _is_reused(row, record):
            continue
        if leader is None and row.details.id in posts.by_alias.get(alias, ()):
            return row
        if leader and _has_moved_here(posts, row, leader, record):
            return leader
    return None


def _at_current_url(posts: Posts, holders: list[Version], record: Record) -> Version | None:
    pages = [row for row in holders if row.details.source == PAGE]
    if pages:
        holder = max(pages, key=lambda row: row.details.fetched_us)
    elif len(holders) == 1:
        holder = holders[0]
    else:
        # Entries of a feed or a listing share this URL, so only more evidence can pick one.
        alike = [row for row in holders if likeness.is_alike(row.item.title, record.title)]
        chosen = alike or [row for row in holders if row.details.post_id == record.reread_of]
        if not chosen:
            return None
        holder = chosen[0]
    if _is_reused(holder, record):
        return None
    if _only_claims_url(holder, record) and not likeness.is_alike(holder.item.title, record.title):
        _give_back_link(posts, holder)
        return None
    return holder


def _only_claims_url(holder: Version, record: Record) -> bool:
    """True if the row was read at another path, and named as its own the URL of this page."""
    read_at = holder.details.fetched_url
    if not read_at or record.fetched_url or record.reread_of:
        return False
    path = read_at.partition("#")[0].partition("?")[0]
    return url_hash(path) != url_hash(holder.url)


def _has_moved_here(posts: Posts, row: Version, leader: Version, record: Record) -> bool:
    """Judge a URL at which `row` was seen, and which is not the URL of the post's leading row.

    A post that moved has such a URL. But so have a hundred pages whose titles were misread as one.
    """
    alias, post_id = url_hash(record.url), row.details.post_id
    is_sighting = (alias, post_id) in posts.sighted
    if is_sighting and row is leader and posts.sighted_sites[row.site, post_id].urls == 1:
        return True
    if all(likeness.is_alike(known.item.title, record.title) for known in (row, leader)):
        return True
    if is_sighting:
        posts.unsight(alias, post_id)
    return False


def _is_reused(row: Version, record: Record) -> bool:
    """True if the URL now shows another post, as `/today` does."""
    stored, read = row.details.published_at, record.published_at
    if not read:
        return False
    # Under a mended rule, the stored date may be as wrong as the stored title.
    if stored and record.reread_of != row.details.post_id:
        is_another_day = likeness.is_another_day(stored, read)
    else:
        is_another_day = published_moment(read) - row.crawled_at > likeness.REPEAT_GAP
    return is_another_day and not likeness.is_alike(row.item.title, record.title)


def _is_later_post(row: Version, record: Record) -> bool:
    stored, read = row.details.published_at, record.published_at
    return bool(stored and read and likeness.gap(stored, read) > likeness.REPEAT_GAP)
