"""Changes. Each is written once, and is then both a route of the API and the target of a page's form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_origin, get_type_hints
from urllib.parse import parse_qsl, unquote, urlsplit

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.responses import RedirectResponse

from shardcrawl.crawler.web.guard import CROSS_SITE, MAX_BODY_BYTES, ONLY_READING, is_cross_site
from shardcrawl.crawler.web.params import Services
from shardcrawl.crawler.web.render import link
from shardcrawl.pipelines.decoding import decode

Action = TypeVar("Action", bound=Callable[..., Any])


class Order(BaseModel, extra="forbid", use_attribute_docstrings=True):
    """What a change is asked to do. An unknown field is refused: a misspelt filter must not be ignored."""


@dataclass
class Changed:
    """How many were changed."""

    count: int


def _require_right_to_write(request: Request) -> None:
    if not request.state.may_write:
        raise HTTPException(403, ONLY_READING)
    if is_cross_site(request.headers):
        raise HTTPException(403, CROSS_SITE)


# For a GET that only serves a change, such as one that fetches pages. The guard itself sees to every POST.
Writer = Depends(_require_right_to_write)


def action(router: APIRouter, path: str) -> Callable[[Action], Action]:
    """Serve `run(services, order)` at `/api{path}` for JSON, and at `path` for forms.

    A form is sent on to the page in its field `next`, or else back to its own. There `outcome.html` shows the
    result, under the name of `run`.
    """

    def register(run: Action) -> Action:
        model: type[Order] = get_type_hints(run)["order"]

        async def submit(request: Request, services: Services) -> RedirectResponse:
            async with request.form(max_part_size=MAX_BODY_BYTES) as form:
                order = await run_in_threadpool(_read_order, model, form)
                page = urlsplit(str(form.get("next") or request.headers.get("referer", "")))
            result = await run_in_threadpool(run, services, order)
            query = dict(parse_qsl(page.query), done=services.outcomes.keep(run.__name__, result))
            return RedirectResponse(link(unquote(page.path), **query), 303)

        router.post(f"/api{path}")(run)
        router.post(path, include_in_schema=False)(submit)
        return run

    return register


def _read_order(model: type[Order], form: FormData) -> Order:
    """A field that was left empty keeps its default, and an uploaded file counts as its text."""
    values: dict[str, object] = {}
    for name, field in model.model_fields.items():
        texts = [
            decode(part.file.read()) if isinstance(part, UploadFile) else part for part in form.getlist(name)
        ]
        texts = [text for text in texts if text]
        if texts:
            values[name] = texts if get_origin(field.annotation) is list else texts[-1]
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error
