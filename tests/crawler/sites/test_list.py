"""The list of sites: its files, and its tables on both backends."""

from dataclasses import replace

import pytest

from shardcrawl.crawler.sites import FORMATS, Mode, NewSite, Sites, State, read_list, write_list
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, FormatError
from shardcrawl.pipelines.store import open_store

OPML = """<?xml version="1.0"?>
<opml version="1.0"><head><title>Subscriptions</title></head><body>
<outline text="科技"><outline title="Q&A">
  <outline type="rss" text="Tom &amp; Jerry" xmlUrl="https://a.example/feed?x=1&copy=2" htmlUrl="https://a.example/"/>
</outline></outline>
<outline text="Second section" xmlurl="feed://a.example/second.xml" htmlurl="http://www.a.example"></outline>
<outline text="Broken" type="rss" xmlUrl="ftp://b.example/feed"/>
<outline text="No page" xmlUrl="https://c.example/atom.xml" htmlUrl="/"/>
</body></opml>"""


@pytest.fixture
def config(store_url, tmp_path):
    return Config({"STORE_URL": store_url, "DATA_DIR": tmp_path})


@pytest.fixture
def sites(config):
    with open_store(config) as store:
        yield Sites(store)


def keys(found):
    return [site.key for site in found]


def test_opml_is_read_as_feed_readers_write_it():
    found = read_list(OPML.encode("utf-8-sig"), "feeds.opml")
    assert found.sites == [
        NewSite("https://a.example/", "Tom & Jerry", ("科技", "Q&A"), "https://a.example/feed?x=1&copy=2"),
        NewSite("http://www.a.example/", "Second section", (), "http://a.example/second.xml"),
        NewSite("https://c.example/atom.xml", "No page"),
    ]
    assert [problem[:20] for problem in found.problems] == ["feeds.opml, line 7: "]
    assert "ends before" in read_list(OPML[:-20]).problems[-1]


@pytest.mark.parametrize(
    "text, bad",
    [
        ("# mine\r\na.example\r\n\r\nnot a url\r\n b.example/blog # good\r\n", "Line 4"),
        ('My sites\nName;URL\n"Open quote;\nA;a.example\n;\nB;b.example/blog\n', "Line 3"),
        ("url,name\na.example,A\nc.example,C,surplus\nb.example/blog\n", "Line 3"),
        ("a.example\nc.example,Some name\nb.example/blog\n", "Line 2"),
        ('[[site]]\nstart="a.example"\n[[site]]\nstrat="c"\n[[site]]\nstart="b.example/blog"', "Site 2"),
    ],
)
def test_a_bad_entry_is_named_and_the_rest_goes_in(text, bad):
    found = read_list(text.encode("utf-16"))
    assert [site.url for site in found.sites] == ["https://a.example/", "https://b.example/blog"]
    assert [problem.partition(":")[0] for problem in found.problems] == [bad]


@pytest.mark.parametrize(
    "data", [b"", b"# nothing\n", b"<html></html>", b"PK\x03\x04\0\0", b"[[site]]\nstart="]
)
def test_a_file_with_no_sites_is_refused(data):
    with pytest.raises(ConfigError, match=r"^list\.txt"):
        read_list(data, "list.txt")


def test_every_spelling_of_a_site_is_one_site_and_gains_what_is_given(sites):
    spellings = ["a.example", "http://www.a.example/", "HTTPS://A.example:443", "a.example/#top"]
    assert sites.add(NewSite.at(url) for url in spellings) == (1, 3)
    for _ in range(2):
        sites.add(read_list(OPML).sites)
        assert keys(sites.scan()) == ["a.example", "a.example/second.xml", "c.example/atom.xml"]
    site = sites.get("www.a.example")
    assert (site.url, site.name, site.groups) == ("https://a.example/", "Tom & Jerry", ("Q&A", "科技"))
    assert site.health.state is State.NEW


def test_an_export_imports_as_the_same_list(sites, tmp_path):
    ruled = '[[site]]\nstart = ["b.example/blog/", "b.example/news"]\ndelay = 3\nheaders = { A = "b" }'
    sites.add(read_list(ruled).sites)
    sites.add(
        [NewSite.at("a.example", '=1+1 "<名>" 👩\u200d💻', ["x;y", "z"], "a.example/f", False, paused=True)]
    )
    kept = {
        "txt": ["url"],
        "opml": ["url", "name", "groups", "feed"],
        "csv": ["url", "name", "groups", "feed", "archive", "mode"],
        "toml": ["url", "name", "groups", "feed", "archive", "mode", "rule"],
    }
    for form in FORMATS:
        with open_store(Config({"DATA_DIR": tmp_path / form})) as store:
            copy = Sites(store)
            copy.add(read_list(write_list(sites.scan(), form).encode()).sites)
            for site, twin in zip(sites.scan(), copy.scan(), strict=True):
                for name in kept[form]:
                    assert getattr(twin, name) == getattr(site, name), form
    assert sites.get("a.example").name.endswith("👩\u200d💻")
    assert ",\"'=1+1" in write_list(sites.scan(), "csv")


def test_sites_are_found_grouped_paused_and_removed(sites):
    sites.add(NewSite.at(f"s{n}.example", f"Blog 第{9 - n}", ["even"] * (n % 2 == 0)) for n in range(5))
    assert keys(sites.page(sort="name", offset=1, limit=2)) == ["s3.example", "s2.example"]
    assert keys(sites.page(search="第7 BLOG")) == keys(sites.page(search="https://www.S2.example/"))
    assert (sites.count(search="%"), sites.count(search="第7"), sites.count(state=State.DOWN)) == (0, 1, 0)
    assert sites.pause(sites.keys(group="even")) == 3
    assert (sites.poll(sites.keys(["s0.example", "s1.example"])), sites.resume(["s0.example"])) == (1, 1)
    assert keys(sites.page(mode=Mode.PAUSED)) == ["s2.example", "s4.example"]
    summary = sites.summary()
    assert (summary.total, summary.watched, summary.paused, summary.states[State.NEW]) == (5, 3, 2, 3)
    assert (sites.count(state=State.NEW), keys(sites.page())[-2:]) == (3, ["s2.example", "s4.example"])
    sites.join(["s1.example", "unknown.example"], "odd")
    assert (sites.leave(["s2.example"], "even"), sites.remove(["s4.example"])) == (1, 1)
    assert (sites.groups(), sites.hosts("odd")) == ({"even": 1, "odd": 1}, ["s1.example"])
    for wrong in ({"urls": ["s4.example"]}, {"group": "none"}):
        with pytest.raises(ConfigError, match="sites list"):
            sites.keys(**wrong)


def test_a_page_belongs_to_the_site_that_starts_nearest_above_it(sites):
    sites.add(NewSite.at(url) for url in ("a.example", "a.example/blog", "a.example:8080"))
    assert sites.covering("https://www.a.example/blog/1").key == "a.example/blog"
    assert sites.covering("https://a.example/blogs").key == "a.example"
    assert sites.covering("https://x.a.example/") is sites.rule_for("https://a.example/") is None
    rule = replace(sites.get("a.example").rule, hosts=["*.a.example"], delay=2.0)
    sites.set_rule("a.example", rule)
    assert sites.rule_for("https://x.a.example/") == sites.rule_for("https://a.example/blog/1") == rule


def test_someone_untrusted_cannot_hang_a_feed_on_a_trusted_site(sites):
    sites.add([NewSite.at("a.example")])
    sites.add([NewSite.at("a.example", feed="127.0.0.1/feed"), NewSite.at("b.example")], trusted=False)
    assert [(site.trusted, site.feed) for site in sites.scan()] == [(True, ""), (False, "")]


def test_absent_tables_read_as_empty_and_newer_ones_are_refused(config):
    with open_store(config, read_only=True) as absent:
        assert (Sites(absent).page(), Sites(absent).summary().total) == ([], 0)
    with open_store(config) as store:
        Sites(store).add([NewSite.at("a.example")])
        store.database.execute("UPDATE store_formats SET version = 99 WHERE component = 'sites'")
        with pytest.raises(FormatError, match="newer release"):
            Sites(store).page()
