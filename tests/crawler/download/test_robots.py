import pytest

from shardcrawl.crawler.download.robots import Robots, robots_text
from shardcrawl.settings.project import USER_AGENT

URL = "http://example.org/post"


@pytest.mark.parametrize(
    ("named", "agent", "is_ours"),
    [
        ("ShardCrawl", USER_AGENT, True),
        ("shardcrawl/0.1 # us", USER_AGENT, True),
        ("shard", USER_AGENT, False),
        ("shardcrawl-images", USER_AGENT, False),
        ("crawler", USER_AGENT, False),
        ("ours", USER_AGENT, False),
        ("shardcrawl", "Tidebot/2.0", False),
        ("tidebot", "Tidebot/2.0", True),
        ("tidebot", "Mozilla/5.0 (compatible; Tidebot/2.0; +http://example.org/)", True),
        ("tidebot", "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0 Tidebot/2.0", True),
        ("mozilla", "Mozilla/5.0 (compatible; Tidebot/2.0)", False),
    ],
)
def test_only_our_whole_name_picks_a_group(named, agent, is_ours):
    robots = Robots(
        f"User-agent: other\rUser-agent: {named}\rDisallow: /\r\rUser-agent: *\rAllow: /\r", agent
    )
    assert robots.allows(URL) != is_ours


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_file_is_obeyed_however_it_was_saved(encoding):
    text = "User-agent: *\r\n# 不要抓取文章\r\nDisallow: /post\r\nCrawl-delay: 2\r\nSitemap: /map.xml\r\n"
    robots = Robots(robots_text(text.encode(encoding)), USER_AGENT)
    assert (robots.allows(URL), robots.delay_s, robots.sitemaps) == (False, 2, ("/map.xml",))
