"""The pages in Chromium."""

import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from shardcrawl.crawler.sites import NewSite, Sites
from tests.support.items import numbered, record, set_validity
from tests.support.servers import find_program

PATIENCE_MS = 60_000
PAGES = ["/latest", "/?q=redis&valid=1", "/sites", "/alerts", "/posts", "/dashboard", "/docs"]


@pytest.fixture(scope="module")
def browser():
    program = find_program("chromium", "chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if a script does, the policy blocks a thing, or another host is asked."""
    faults, contexts = [], []

    def visit(address, path="/", **options):
        contexts.append(browser.new_context(base_url=address, **{"locale": "en-US"} | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on(
            "request",
            lambda request: request.url.startswith((address, "data:")) or faults.append(request.url),
        )
        page.goto(path)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def address(store, open_app):
    store.add(numbered("Redis notes", range(10, 55)))
    store.add(
        [
            record("Ｒｅｄｉｓ数据库入门", ["示例作者", "sample_owl"], "https://bbs.example.net/1", day=9),
            record("数据库索引", "示例作者", "https://bbs.example.net/2", day=5, extra={"views": 7}),
            record(
                "W" * 300, "sample_" + "x" * 80, f"https://{'h' * 60}.example/", crawled_at=datetime.now(UTC)
            ),
        ]
    )
    return str(open_app().base_url)


def titles(page):
    return page.locator(".results .title")


def test_search_and_an_item_by_keyboard_alone(visit, address, store):
    page = visit(address)
    page.keyboard.press("/")
    page.keyboard.type("redis 数据")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(titles(page)).to_have_text(["Ｒｅｄｉｓ数据库入门"])
    expect(page.locator("mark")).to_have_text(["Ｒｅｄｉｓ数据"])
    assert page.url.endswith("/?q=redis+%E6%95%B0%E6%8D%AE")

    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Ｒｅｄｉｓ数据库入门")
    expect(page.locator("#validity .badge")).to_have_text("valid")
    set_validity(store, [46], False)
    page.reload()
    expect(page.locator("#validity .badge")).to_have_text("dead link")

    page.get_by_role("link", name="示例作者").press("Enter")
    expect(page.locator("#total")).to_have_text("2 posts")
    expect(titles(page)).to_have_text(["Ｒｅｄｉｓ数据库入门", "数据库索引"])


def test_filters_and_sorting(visit, address, store):
    set_validity(store, [46], False)
    page = visit(address)
    page.get_by_text("Filters").click()

    def search():
        with page.expect_navigation():
            page.get_by_role("button", name="Search").click()

    page.get_by_label("Host", exact=True).fill("*.example.net")
    search()
    expect(titles(page)).to_have_text(["数据库索引", "Ｒｅｄｉｓ数据库入门"])
    page.get_by_role("link", name="Last crawled").click()
    expect(titles(page)).to_have_text(["Ｒｅｄｉｓ数据库入门", "数据库索引"])
    page.get_by_label("Crawled from").fill("2025-03-07")
    page.get_by_label("Author", exact=True).fill("SAMPLE_OWL")
    search()
    expect(titles(page)).to_have_text(["Ｒｅｄｉｓ数据库入门"])
    page.get_by_label("Valid links only").check()
    search()
    expect(page.get_by_text("No results")).to_be_visible()
    page.go_back()
    expect(titles(page)).to_have_count(1)
    expect(page.get_by_label("Valid links only")).not_to_be_checked()


def test_paging_and_export_need_no_script(visit, address):
    page = visit(address, "/?q=notes", java_script_enabled=False)
    expect(page.locator("#total")).to_have_text("1–20 of 45")
    for link, first, last in [("Next", 34, 15), ("Next", 14, 10), ("Previous", 34, 15), ("Previous", 54, 35)]:
        page.get_by_role("link", name=link).click()
        expect(titles(page)).to_have_text([f"Redis notes {n}" for n in range(first, last - 1, -1)])
        expect(page.locator("#total")).to_have_text(f"{55 - first}–{55 - last} of 45")
        expect(page.get_by_role("link", name="Next")).to_have_count(int(last != 10))
        expect(page.get_by_role("link", name="Previous")).to_have_count(int(first != 54))
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert len(download.value.path().read_text("utf-8").splitlines()) == 46


def test_the_readers_zone_language_and_theme_are_remembered(visit, address):
    page = visit(address, "/?q=notes", color_scheme="dark", timezone_id="Asia/Shanghai")
    expect(page.locator(".results time").first).to_have_text("2025-03-01 20:00")
    expect(page.locator("#zone")).to_have_text("Times are in Asia/Shanghai, UTC+8.")
    dark = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.get_by_role("button", name="Light or dark").click()
    page.get_by_role("link", name="中文").click()
    expect(page.locator("#total")).to_have_text("第 1–20 条，共 45 条")
    page.get_by_role("link", name="仪表盘").click()
    expect(page.locator("h1")).to_have_text("仪表盘")
    expect(page.locator("body")).not_to_have_css("background-color", dark)


def test_no_page_is_wider_than_a_phone(visit, address, store):
    long_name = f"{'h' * 60}.example"
    Sites(store).add([NewSite.at(long_name, "W" * 200, ["g" * 60])])
    page = visit(address, viewport={"width": 360, "height": 640})
    for path in [
        titles(page).first.get_attribute("href"),
        *PAGES,
        "/trends?by=title",
        f"/sites/show?url={long_name}",
    ]:
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def test_a_trend_leads_to_its_search_and_the_docs_to_the_api(visit, address):
    page = visit(address, "/trends?by=author&window=all")
    page.locator("#ranking").get_by_role("link", name="示例作者").click()
    expect(page.locator("#total")).to_have_text("2 posts")

    page.goto("/docs")
    form = page.locator("form[action='/api/items']")
    form.get_by_label("q", exact=True).fill("索引")
    with page.expect_response("**/api/items?*") as reply:
        form.get_by_role("button").click()
    assert [item["title"] for item in reply.value.json()["items"]] == ["数据库索引"]


@pytest.fixture
def slow_site():
    """Six posts. The last waits for `site.go_on`, so the crawl stays live for as long as a test needs."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            number = self.path.removeprefix("/posts/")
            if number == "6":
                site.go_on.wait(150)
            links = "".join(f'<li><a href="/posts/{n}">Post {n}</a>' for n in range(1, 7))
            post = (
                f'<title>Live post {number}</title><meta name="author" content="sample_fox">'
                '<meta property="og:type" content="article">'
                f"<article><h1>Live post {number}</h1><p>{'Some words. ' * 80}</article>"
            )
            body = (post if number.isdigit() else f"<title>Index</title><ul>{links}</ul>").encode()
            self.send_response(200 if number.isdigit() or self.path == "/" else 404)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.go_on = threading.Event()
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield site
        site.go_on.set()
        site.shutdown()


def test_the_dashboard_follows_a_live_crawl_with_no_reload(visit, serve, cli, settings, slow_site):
    page = visit(serve(), "/dashboard")
    page.evaluate("window.sameDocument = true")
    expect(page.get_by_text("Nothing has been collected yet")).to_be_visible()
    rows = page.locator(".tiles > div", has_text="Rows").locator("dd").first

    start = f"start=http://127.0.0.1:{slow_site.server_port}/"
    crawl = cli.start("crawl", "site", "-a", start, DOWNLOAD_DELAY=0, DOWNLOAD_TIMEOUT=200, **settings)
    expect(rows).to_have_text("5")
    expect(page.locator("#state")).to_contain_text("crawling")
    expect(page.locator("#nodes td.name")).to_have_count(1)
    expect(page.locator("#hosts")).to_contain_text("downloading")
    expect(page.locator(".chart g rect").first).to_be_visible()

    page.locator("#shards h2").select_text()
    page.evaluate("window.link = document.querySelector('.tabs a')")
    slow_site.go_on.set()
    crawl.wait()
    expect(rows).to_have_text("6")
    expect(page.locator("#state")).to_contain_text("no node runs")
    expect(page.locator("#lag td.number")).to_have_text(["up to date", "up to date"])

    assert page.evaluate("[getSelection().toString(), link.isConnected]") == ["Shards", True]

    cli.started[0].kill()
    expect(page.get_by_text("The web app does not answer")).to_be_visible()
    assert page.evaluate("window.sameDocument")
