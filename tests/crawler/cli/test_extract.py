import json

from tests.support.site import Reply, Site, page, redirect


def test_a_file_is_explained_without_its_escape_codes(cli):
    (cli.folder / "a.html").write_bytes(
        page("潮汐\x1b[2J的成因", "张三").replace("utf-8", "gbk").encode("gbk")
    )
    shown = cli.run("extract", "a.html").stdout
    assert "Would store: 1\n  title   潮汐[2J的成因\n  author  张三\n" in shown
    assert "gbk" in shown and "Title candidates" in shown and "\x1b" not in shown


def test_a_url_is_fetched_by_its_rule(cli):
    answer = Reply(
        '{"rows": [{"title": "Tides", "url": "/1"}]}', headers={"Content-Type": "application/json"}
    )
    with Site({"/api": redirect("/v2", 307), "/v2": answer}) as site:
        rule = f'[[site]]\nstart = "{site.url("/api")}"\nbody = {{ n = 1 }}\nitem = "rows"\nauthor = "by"\n'
        (cli.folder / "sites.toml").write_text(rule + 'cookies = { id = "${ID}" }')
        cli.env["ID"] = "7"
        shown = json.loads(cli.run("extract", site.url("/api"), "--sites", "sites.toml", "--json").stdout)
    assert shown["items"] == [{"title": "Tides", "authors": [], "url": site.url("/1"), "published_at": None}]
    assert shown["unmatched"] == ["author"]
    assert (site.hits[-1].body, site.hits[-1].headers["cookie"]) == (b'{"n": 1}', "id=7")


def test_failures_take_one_line(cli):
    assert "Cannot read missing.html" in cli.refused("extract", "missing.html")
    with Site(hosts=2) as site:
        site.pages |= {"/away": redirect(site.url("/", host=2)), "/big": "x" * 5000}
        assert "answers 404" in cli.refused("extract", site.url("/none"))
        assert "another site" in cli.refused("extract", site.url("/away"))
        assert "DOWNLOAD_MAXSIZE" in cli.refused("extract", site.url("/big"), DOWNLOAD_MAXSIZE=1000)
    assert {hit.host for hit in site.hits} == {"127.0.0.1"}
