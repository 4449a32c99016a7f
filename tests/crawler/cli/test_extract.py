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


def misread(number):
    """Its byline names the editor, and the writer stands where no extractor would look."""
    links = "".join(f'<a href="/p/{other}">More</a>' for other in range(3))
    return page(f"Post {number}", "Carl Reader") + f'<p><i class="pen">Writer {"ABC"[number]}</i></p>{links}'


def test_a_lesson_is_tried_on_linked_pages_and_kept_in_the_store(cli):
    with Site({f"/p/{number}": misread(number) for number in range(3)}) as site:
        teach = ("extract", site.url("/p/0"), "--author", "Writer A")
        shown = cli.run(*teach, DOWNLOAD_DELAY=0).stdout
        assert 'author = "i.pen"' in shown and "before  Carl Reader\n  after   Writer C" in shown
        assert "Nothing was saved" in shown
        assert json.loads(cli.run(*teach, "--save", "--json", DOWNLOAD_DELAY=0).stdout)["saved"]
        assert "author  Writer B" in cli.run("extract", site.url("/p/1")).stdout


def test_a_lesson_from_files_is_kept_in_a_file_of_rules(cli):
    for number in range(2):
        (cli.folder / f"{number}.html").write_text(misread(number))
    rules = cli.folder / "sites.toml"
    rules.write_text('# Mine\n[[site]]\nstart = "https://example.org/"\nbyline = ".byline"\n')
    options = ("--sites", "sites.toml", "--url", "https://example.org/p/0", "--try", "1.html", "--save")
    assert "after   Writer B" in cli.run("extract", "0.html", "--author", "Writer A", *options).stdout
    assert rules.read_text() == '# Mine\n[[site]]\nstart = "https://example.org/"\nauthor = "i.pen"\n'
    assert "--url" in cli.refused("extract", "0.html", "--not-a-post")
