"""Shows what would be stored for one page, and why."""

from collections.abc import Iterator, Sequence
from typing import Any

from shardcrawl.crawler.extract.model import Candidate, Item, Page, Published
from shardcrawl.pipelines.words import printable

SHOWN_ITEMS = 20
SHOWN_REASONS = 4


def as_json(page: Page, url: str) -> dict[str, Any]:
    def candidates(found: Sequence[Candidate]) -> list[dict[str, Any]]:
        return [{"text": each.text, "score": round(each.score, 2), "reasons": each.reasons} for each in found]

    return {
        "url": url,
        "kind": page.kind.value,
        "why": page.why,
        "encoding": page.encoding,
        "title": page.title,
        "authors": page.authors,
        "published_at": _iso(page.published_at),
        "items": [item_json(item) for item in page.items],
        "entries": [item_json(entry) for entry in page.entries],
        "links": page.links,
        "next": [request._asdict() for request in page.next],
        "unmatched": page.unmatched,
        "skipped": page.skipped,
        "title_candidates": candidates(page.title_candidates),
        "author_candidates": candidates(page.author_candidates),
        "date_candidates": candidates(page.date_candidates),
        "feeds": page.feeds,
    }


def _iso(published_at: Published | None) -> str | None:
    return published_at.isoformat() if published_at else None


def item_json(item: Item) -> dict[str, Any]:
    return item._asdict() | {"published_at": _iso(item.published_at)}


def as_lines(page: Page, url: str) -> Iterator[str]:
    """For a terminal: no character of the page can move the cursor."""
    for line in _lines(page, url):
        yield printable(line)


def _lines(page: Page, url: str) -> Iterator[str]:
    yield f"Page      {url}"
    yield f"Kind      {page.kind}: {page.why}"
    yield f"Encoding  {page.encoding or '-'}"
    yield f"Links     {len(page.links)}"
    for request in page.next:
        yield f"Next      {request.method} {request.url} {request.body}".rstrip()
    if page.redirect:
        yield f"Redirect  {page.redirect}"
    if page.unmatched:
        yield f"Rule      nothing matches {', '.join(page.unmatched)}"
    for cause, count in page.skipped.items():
        yield f"Skipped   {cause}: {count}"
    items = page.items or page.entries
    yield ""
    if not page.items and page.entries:
        yield f"Entries: {len(items)}. Each is read from its own page."
    else:
        yield f"Would store: {len(items) or 'nothing'}"
    for item in items[:SHOWN_ITEMS]:
        yield f"  title   {item.title}"
        yield f"  author  {'; '.join(item.authors) or '(none)'}"
        yield f"  date    {_iso(item.published_at) or '(unknown)'}"
        yield f"  url     {item.url}"
    if len(items) > SHOWN_ITEMS:
        yield f"  and {len(items) - SHOWN_ITEMS} more, which --json lists"
    yield from _table("Title", page.title_candidates, page.title)
    yield from _table("Author", page.author_candidates, "; ".join(page.authors))
    yield from _table("Date", page.date_candidates, _iso(page.published_at) or "")


def _table(name: str, candidates: Sequence[Candidate], chosen: str) -> Iterator[str]:
    if candidates:
        yield ""
        yield f"{name} candidates"
    for index, each in enumerate(candidates):
        star = "*" if index == 0 and each.text == chosen else " "
        yield f"{star} {each.score:.2f}  {each.text[:100]}  [{'; '.join(each.reasons[:SHOWN_REASONS])}]"
