"""Any search as an Atom feed (RFC 4287)."""

import hashlib
import re
from datetime import UTC, datetime

from fastapi import Request
from starlette.responses import Response

from shardcrawl.crawler.web.params import Limit, Services, new_router
from shardcrawl.crawler.web.render import fill, link
from shardcrawl.crawler.web.searching import Search
from shardcrawl.pipelines.published import published_moment

router = new_router()

_MEDIA_TYPE = "application/atom+xml"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NEVER = datetime.fromtimestamp(0, UTC)


@router.get("/feed.xml", response_class=Response, responses={200: {"content": {_MEDIA_TYPE: {}}}})
def get_feed(request: Request, services: Services, form: Search, limit: Limit = 50) -> Response:
    """A search as Atom, the newest published first. An entry keeps its id when its post is edited."""
    form.sort = form.sort or "published"
    query = form.query(services)
    items = services.backend.page(query, "", limit).items
    subject = [form.q, form.term, form.title, form.author, form.host, form.group]
    text = fill(
        "feed.xml",
        title=" · ".join([*filter(None, subject), "shardcrawl"]),
        base=str(request.base_url).rstrip("/"),
        own_path=link("/feed.xml", **vars(form)),
        page_path=link("/", **vars(form)),
        updated=max((item.crawled_at for item in items), default=_NEVER),
        entries=[
            (item, item.published_at and published_moment(item.published_at, query.zone)) for item in items
        ],
    )
    body = _NOT_IN_XML.sub("\ufffd", text).encode()
    tag = f'"{hashlib.sha256(body).hexdigest()[:32]}"'
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers={"ETag": tag})
    return Response(body, media_type=f"{_MEDIA_TYPE}; charset=utf-8", headers={"ETag": tag})
