"""Teaching through the API. The browser's tests do it through the pages."""

import pytest

from shardcrawl.crawler.sites import NewSite, Sites
from tests.support.items import record
from tests.support.pages import parse, texts
from tests.support.site import Site, page

MARKUP = "<img id=injected src=x>"


@pytest.fixture
def site(store):
    """Each post names its writer at the end, and is stored under the name of the desk."""
    pages = {
        f"/post/{number}": page(
            f"Story {number} {MARKUP}", "News Desk", text=f'Words. <b class="end">{name}</b>'
        )
        for number, name in enumerate(["Ada Brook", "Ivo Marsh"])
    }
    with Site(pages | {"/about": page("About us", "News Desk")}) as site:
        store.add([record(path, "News Desk", site.url(path)) for path in site.pages])
        yield site


def test_a_lesson_is_shown_before_it_is_saved_and_the_site_is_asked_once(site, store, open_app):
    Sites(store).add([NewSite.at(site.url())])
    client, url = open_app(DOWNLOAD_DELAY=0), site.url("/post/0")
    assert "News Desk" in client.get("/api/choices", params={"url": url}).json()["author"]
    shown = client.get("/teach", params={"url": url, "field": "title", "typed": "Not there"})
    assert "No part of the page gives" in shown.text
    assert MARKUP in texts(shown, "#teach-title")[0] and not parse(shown).css("#injected")

    order = {"url": url, "field": "author", "text": "Ada Brook"}
    lesson = client.post("/api/teach", json=order).json()
    assert [each["after"]["authors"] for each in lesson["previews"][:2]] == [["Ada Brook"], ["Ivo Marsh"]]
    assert Sites(store).rule_for(url) is None
    client.post("/api/teach", json=order | {"save": True})
    assert Sites(store).rule_for(url).author == lesson["value"]
    assert site.paths()["/post/0"] == 1

    order = {"url": site.url("/about"), "field": "not_a_post", "save": True}
    taught, *others = client.post("/api/teach", json=order).json()["previews"]
    assert taught["after"] is None and others and all(each["after"] for each in others)
    rule = Sites(store).rule_for(url)
    assert rule.listing_if and rule.author == lesson["value"]


def test_a_typed_url_obeys_the_private_address_rule(site, open_app):
    client = open_app()
    for path in ("/teach", "/api/choices"):
        assert "private address" in client.get(path, params={"url": site.url("/post/0")}).text
        elsewhere = client.get(path, params={"url": site.url()}, headers={"Sec-Fetch-Site": "cross-site"})
        assert elsewhere.status_code == 403
    assert client.get("/api/choices", params={"url": site.url()}).status_code == 400
    assert not site.hits
