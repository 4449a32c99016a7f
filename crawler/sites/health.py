"""A site's health: one state, since when, its cause, and what to do next."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, StrEnum


class State(StrEnum):
    """The most urgent comes first."""

    DOWN = "down"
    BLOCKED = "blocked"
    FORBIDDEN = "forbidden by robots.txt"
    MOVED = "moved"
    MISREAD = "misread"
    NO_POSTS = "no posts found"
    THROTTLED = "throttled"
    NEW = "new"
    QUIET = "quiet"
    FINE = "fine"

    @property
    def is_broken(self) -> bool:
        return self not in (State.NEW, State.QUIET, State.FINE)


_ASK_LESS = "Give the site a longer `delay` in its rule."
_TEACH = "See how a post is read with `shardcrawl extract URL`, and name the {} in the site's rule."


class Cause(Enum):
    """Each has its state and two templates, which take `{detail}` and `{url}`. The names are stored."""

    NOT_POLLED = State.NEW, "It has not been polled yet.", "Run `shardcrawl crawl watch`."
    ANSWERS = State.FINE, "", ""
    SILENT = (
        State.QUIET,
        "It has shown no new post for much longer than usual.",
        "Open {url}. If it has newer posts, add the page that lists them as a site.",
    )
    NO_ANSWER = (
        State.DOWN,
        "It does not answer: {detail}.",
        "Check that {url} opens in a browser. Remove the site if it is gone.",
    )
    ERROR_STATUS = (
        State.DOWN,
        "It answers with {detail}.",
        "Check that {url} opens in a browser. Remove the site if it is gone.",
    )
    PRIVATE_ADDRESS = (
        State.BLOCKED,
        "Its address is private.",
        "Add it with `shardcrawl sites add`, or set ALLOW_PRIVATE_HOSTS=1.",
    )
    REFUSED = (
        State.BLOCKED,
        "It refuses the crawler with {detail}.",
        "Ask its owner for access, and put the `headers` or `cookies` in its rule.",
    )
    RULE_UNUSABLE = State.BLOCKED, "Its rule cannot be used: {detail}", "Correct that, and poll it again."
    BLOCKED_IF = State.BLOCKED, "Its rule's `blocked_if` matches.", _ASK_LESS
    CHALLENGE = (
        State.BLOCKED,
        "It shows a bot challenge.",
        "Ask its owner to let the crawler in, or add its feed as the site.",
    )
    CONSENT_WALL = (
        State.BLOCKED,
        "It shows a consent page in place of its pages.",
        "Agree in a browser, and put the cookie in its rule's `cookies`.",
    )
    LOGIN_WALL = (
        State.BLOCKED,
        "It asks for a login.",
        "Log in with a browser, and put the cookie in its rule's `cookies`.",
    )
    ROBOTS = (
        State.FORBIDDEN,
        "Its robots.txt forbids {detail}.",
        "Add a page or feed that robots.txt allows, or ask the site's owner.",
    )
    TOO_MANY_REQUESTS = State.THROTTLED, "It asks for fewer requests: {detail}.", _ASK_LESS
    THROTTLE_PAGE = State.THROTTLED, "It shows a page that says to come back later.", _ASK_LESS
    REDIRECTS = State.MOVED, "It redirects to {detail}.", "Add {detail}, and remove {url}."
    NOTHING_FOUND = (
        State.NO_POSTS,
        "None of its pages was read as a post.",
        "See how a post is read with `shardcrawl extract URL`, or add the page that lists its posts.",
    )
    NEEDS_BROWSER = (
        State.NO_POSTS,
        "Its pages are drawn by scripts, and no browser is at hand.",
        "Install Chromium, and run: pip install -e '.[browser]'",
    )
    AUTHORS_GONE = (
        State.MISREAD,
        "Its posts had authors, and the latest have none, such as {detail}.",
        _TEACH.format("`author`"),
    )
    SAME_TITLE = (
        State.MISREAD,
        "Its latest posts all have one title, such as {detail}.",
        _TEACH.format("`title`"),
    )
    POSTS_UNREAD = (
        State.MISREAD,
        "The latest pages that its feed lists were not read as posts, such as {detail}.",
        _TEACH.format("`title`"),
    )

    def __init__(self, state: State, why: str, next_step: str) -> None:
        self.state = state
        self.why = why
        self.next_step = next_step


@dataclass(frozen=True, slots=True)
class Health:
    cause: Cause
    detail: str  # Such as "HTTP 503" or a URL.
    since: datetime  # When the state began. Its cause may have changed since.
    url: str  # The site's.

    @property
    def state(self) -> State:
        return self.cause.state

    @property
    def why(self) -> str:
        return self.cause.why.format(detail=self.detail, url=self.url)

    @property
    def next_step(self) -> str:
        return self.cause.next_step.format(detail=self.detail, url=self.url)
