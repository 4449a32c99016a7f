"""Whatever is asked, and whatever was crawled, the app answers and text stays text."""

from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from shardcrawl.pipelines.search.ids import Ids
from tests.support.items import numbered, record
from tests.support.pages import parse

# Names that take any text are joined by "+", and tried in one request.
PATHS = {
    "/": "q+host+group since sort cursor first lang timezone",
    "/author": "name cursor",
    "/dashboard": "period",
    "/trends": "by window order",
    "/api/items": "author+term until published_since valid cursor limit",
    "/api/export": "format columns order",
    "/api/lookup": "title+author url",
    "/api/trends": "limit timezone",
    "/api/trends/series": "value window",
    "/latest": "group timezone",
    "/feed.xml": "q timezone",
    "/sites": "search+group state mode sort offset",
    "/sites/show": "url",
    "/no/such/page": "self",
}
ODD = [
    *["", "%00", "%ff%fe", "%ed%a0%80", "%22", "%22a+%E7%8C%AB%22", "*", "*.(", "//[", "{0}", "%0d%0aa:b"],
    *["-1", "0", "9" * 5000, "post", "rising", "99999w", "500w", "9999h", "0001-01-01T00:00%2B23:00"],
    *["9999-12-31T23:59-23:00", "9998-12-31", "%EF%B7%BA" * 500],
]
# A choice or a number refuses all other text in one way, so a few values stand for the rest.
CHOICES = {
    "sort",
    "first",
    "lang",
    "period",
    "by",
    "order",
    "valid",
    "limit",
    "format",
    "state",
    "mode",
    "offset",
    "self",
}
FEW = ["", "%ed%a0%80", "{0}", "-1", "0", "9" * 5000, "rising"]


def test_any_query_string_gets_an_answer(store, open_app):
    store.add(numbered("post", range(3)))
    client = open_app()

    def ask(path, pairs):
        query = "&".join(f"{name}={value}" for names, value in pairs for name in names.split("+"))
        reply = client.get(f"{path}?{query}")
        assert reply.status_code in (200, 400, 404), (path, pairs, reply.text)

    for path, names in PATHS.items():
        for name in names.split():
            for value in FEW if name in CHOICES else ODD:
                ask(path, [("value", "post"), ("title", "post"), (name, value)])

    @hypothesis_settings(max_examples=60)
    @given(st.sampled_from(sorted(PATHS)), st.data())
    def mixed(path, data):
        values = st.sampled_from(ODD[:12]) | st.text().map(quote)
        ask(path, data.draw(st.lists(st.tuples(st.sampled_from(PATHS[path].split()), values), max_size=4)))

    mixed()


@pytest.mark.parametrize(
    ("query", "named"),
    [("limit=201", "200"), ("since=soon", "since"), ("cursor=1", "first page"), ("q=" + "a" * 1025, "1024")],
    ids=["limit", "since", "cursor", "q"],
)
def test_a_refusal_names_the_limit_or_the_parameter(open_app, query, named):
    reply = open_app().get(f"/api/items?{query}")
    assert reply.status_code == 400 and named in reply.json()["detail"]


def test_crawled_text_stays_text_and_only_web_links_are_links(store, open_app):
    markup = "\"'><img id=injected src=x></title><script id=injected>{{7*7}}{n}</script>"
    urls = [
        "javascript:alert(1)//http://a",
        "data:text/html,x",
        "//a.example",
        "httpſ://a",
        f"https://a/{markup}",
    ]
    store.add([record(f"{markup} {n}", markup, url, extra={markup: markup}) for n, url in enumerate(urls)])
    client = open_app()
    items = [f"/items/{Ids(store.secret).item_text(n + 1)}" for n in range(len(urls))]
    text = quote(markup)
    for path in ["/", f"/?q={text}&author={text}", f"/author?name={text}", "/trends?by=title", *items]:
        page = parse(client.get(path))
        assert markup in page.css_first("main").text(), path
        assert not page.css("#injected"), path
        for link in page.css("a"):
            target = link.attributes["href"]
            assert target.startswith(("/", "#", "https://")) and not target.startswith("//"), path


def test_the_language_link_never_leaves_the_app(open_app):
    client = open_app()
    page = parse(client.get(client.base_url.copy_with(raw_path=b"//other.example/%5C")))
    assert page.css_first(".switches a").attributes["href"] == "/other.example/%5C?lang=zh"


def test_a_deeply_nested_field_fails_no_page(store, open_app):
    nested = "core"
    for _ in range(400):
        nested = [nested]
    store.add([record("post", extra={"nested": nested, "flat": 1})])
    client = open_app()
    [item] = client.get("/api/items").json()["items"]
    assert item["extra"]["flat"] == 1
    assert "<dt>nested</dt>" in client.get(f"/items/{item['id']}").text
