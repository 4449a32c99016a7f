"""What a page that was fetched again means for the text of its row. Nothing here asks a server."""

from dataclasses import dataclass
from datetime import datetime

from shardcrawl.crawler.extract import Item, Page, PageKind
from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.spiders.recheck.verdict import Finding, Reply, Verdict, fold, is_same_address
from shardcrawl.pipelines.clean import clean_title
from shardcrawl.pipelines.record import FILE, PAGE, PageItem, Record
from shardcrawl.pipelines.store import Row


@dataclass(frozen=True, slots=True)
class Reading:
    asked_url: str
    reply: Reply
    page: Page
    rule: SiteRule | None  # None if neither the user nor any crawl has said how the site is read.
    fetched_at: datetime

    @property
    def item(self) -> Item | None:
        """The page as one post, unless it is none, or lists several."""
        is_own = len(self.page.items) == 1 and "item" not in self.page.matched
        is_page = self.page.kind is not PageKind.FEED and 200 <= self.reply.status < 300
        return self.page.items[0] if is_own and is_page else None

    def record(self, row: Row, title: str, author: str, reread_of: int | None = None) -> Record | None:
        """The row as this page has it. Fields that no page gives stay as they are."""
        assert self.item
        fields = {
            "title": title,
            "author": author,
            "url": self.item.url,
            "published_at": self.item.published_at,
        }
        read = PageItem(
            {**row.extra, **fields},
            fetched_url=self.asked_url,
            fetched_at=self.fetched_at,
            reread_of=reread_of,
        )
        return Record.from_item(read)


def after_recheck(row: Row, reading: Reading) -> Record | None:
    """What a live page adds to its row: another headline, a published time, or the URL it has moved to."""
    item = reading.item
    if item is None or row.variant:  # Such a row has an identity that its page does not tell.
        return None
    if clean_title(item.title) == row.title:
        has_news = (item.published_at and not row.published_at) or not is_same_address(row.url, item.url)
        return reading.record(row, row.title, row.author) if has_news else None
    # With no rule at hand, a title that the page still shows elsewhere was probably picked by one.
    if reading.rule is None and reading.reply.shows(row.title) and fold(row.title) not in fold(item.title):
        return None
    return reading.record(row, item.title, "; ".join(item.authors) or row.author)


def after_reread(row: Row, verdict: Verdict, reading: Reading) -> Record | None:
    """The row under today's rules, if the page is a post, and not another that a redirect led to."""
    item = reading.item
    if item is None or row.variant:
        return None
    if verdict.finding is not Finding.ALIVE and not is_same_address(reading.asked_url, reading.reply.url):
        return None
    author = "; ".join(item.authors)
    if not author and not reading.reply.shows(row.author):
        author = row.author  # It was never on the page. A feed or a file gave it.
    return reading.record(row, item.title, author, row.post_id)


def is_no_post(row: Row, verdict: Verdict, reading: Reading) -> bool:
    """Whether a row's own page is there, and would give no row today. A dead link is a recheck's matter."""
    page, rule = reading.page, reading.rule
    if page.items or not may_be_hidden(row, rule):
        return False
    if page.dead:
        return verdict.finding is Finding.FAILED
    if verdict.finding is not Finding.ALIVE or reading.reply.html is None:
        return False
    if row.source != PAGE:
        # A feed's entry is stored even if its page gives nothing, so the page must be something else.
        return page.kind is not PageKind.OTHER
    # A feed's word settles a close call in a crawl, and there is no feed here.
    return page.sure or clean_title(page.title) != row.title


def may_be_hidden(row: Row, rule: SiteRule | None) -> bool:
    """A row that was loaded, or read from a listing or an API, never rested on the page at its URL."""
    if row.source == PAGE:
        return True
    return not (row.source == FILE or row.variant or "#" in row.url or (rule and rule.item))
