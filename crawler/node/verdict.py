"""What the end of a download means for its page's seen mark."""

from scrapy import Request
from scrapy.http import Response

from shardcrawl.crawler.download.limits import NOT_A_PAGE, skip_cause
from shardcrawl.crawler.frontier.base import Kind
from shardcrawl.crawler.node.causes import STOPPED, describe
from shardcrawl.crawler.node.job import Job


def cause_of(job: Job, result: Response | Exception) -> str:
    """Why the page gave nothing, if it failed."""
    if isinstance(result, STOPPED):
        return skip_cause(result)
    if isinstance(result, Exception):
        return describe(result)
    return job.failure if result.status < 400 else f"HTTP {result.status}"


def kind_of_failure(
    job: Job, request: Request, result: Response | Exception, retry_statuses: frozenset[int]
) -> Kind | None:
    """For an error, or a status from 400 up. None makes the page a dead letter."""
    if isinstance(result, STOPPED):
        # A file stays a file. Any other cause is a rule or a setting, which may change by the next run.
        return Kind.POST if skip_cause(result) == NOT_A_PAGE else Kind.LISTING
    # A request that asks for no retries deals with its own failures, so it is no dead letter.
    may_die = not request.meta.get("dont_retry")
    if isinstance(result, Exception):
        return None if may_die else Kind.FAILED
    if may_die and result.status in retry_statuses and not job.items:
        return None
    return Kind.LISTING if result.status in (404, 410) else Kind.FAILED
