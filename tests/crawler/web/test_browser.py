"""The pages in Chromium."""

from datetime import UTC, datetime

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from shardcrawl.crawler.sites import NewSite, Sites
from tests.support.blogs import Blog
from tests.support.items import numbered, record, set_validity
from tests.support.servers import find_program, free_port, wait_until
from tests.support.site import Site

pytestmark = pytest.mark.xdist_group("console")  # So that only one worker starts a Chromium.

PATIENCE_MS = 60_000
PAGES = ["/latest", "/?q=redis&valid=1", "/sites", "/alerts", "/posts", "/dashboard", "/docs"]


@pytest.fixture(scope="module")
def site():
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
def shared_page(site):
    """A new window costs more than most tests, so all use one. No site can start while Playwright runs."""
    program = find_program("chromium", "chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        page = browser.new_page(locale="en-US", timezone_id="Asia/Shanghai", color_scheme="dark")
        page.set_default_timeout(PATIENCE_MS)
        yield page


@pytest.fixture
def page(shared_page):
    """The test fails if a script does, the policy blocks a thing, or another host is asked."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda line: "Security Policy" in line.text and faults.append(line.text),
        "request": lambda asked: asked.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(asked),
    }
    for event, listener in listeners.items():
        shared_page.on(event, listener)
    shared_page.set_viewport_size({"width": 1000, "height": 640})
    yield shared_page
    for event, listener in listeners.items():
        shared_page.remove_listener(event, listener)
    shared_page.goto("about:blank")
    shared_page.context.clear_cookies()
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
    return str(open_app().base_url).rstrip("/")


def titles(page):
    return page.locator(".results .title")


def test_search_and_an_item_by_keyboard_alone(page, address, store):
    page.goto(address)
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


def test_filters_and_sorting(page, address, store):
    set_validity(store, [46], False)
    page.goto(address)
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


def test_paging_and_export_need_no_script(page, address):
    session = page.context.new_cdp_session(page)
    session.send("Emulation.setScriptExecutionDisabled", {"value": True})
    page.goto(f"{address}/?q=notes")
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
    session.detach()


def test_the_readers_zone_language_and_theme_are_remembered(page, address):
    page.goto(f"{address}/?q=notes")
    expect(page.locator(".results time").first).to_have_text("2025-03-01 20:00")
    expect(page.locator("#zone")).to_have_text("Times are in Asia/Shanghai, UTC+8.")
    dark = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.get_by_role("button", name="Light or dark").click()
    page.get_by_role("link", name="中文").click()
    expect(page.locator("#total")).to_have_text("第 1–20 条，共 45 条")
    page.get_by_role("link", name="仪表盘").click()
    expect(page.locator("h1")).to_have_text("仪表盘")
    expect(page.locator("body")).not_to_have_css("background-color", dark)


def test_no_page_is_wider_than_a_phone_or_hides_a_figure(page, address, store):
    long_name = f"{'h' * 60}.example"
    Sites(store).add([NewSite.at(long_name, "W" * 200, ["g" * 60])])
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(address)
    for path in [
        titles(page).first.get_attribute("href"),
        *PAGES,
        "/trends?by=title",
        f"/sites/show?url={long_name}",
    ]:
        page.goto(address + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert not page.locator("td[data-label]").filter(visible=False).count(), path
    page.goto(f"{address}/sites?lang=zh")
    assert set(page.locator("th a").evaluate_all("all => all.map((a) => a.getClientRects().length)")) == {1}


def test_a_trend_leads_to_its_search_and_the_docs_to_the_api(page, address):
    page.goto(f"{address}/trends?by=author&window=all")
    page.locator("#ranking").get_by_role("link", name="示例作者").click()
    expect(page.locator("#total")).to_have_text("2 posts")

    page.goto(f"{address}/docs")
    form = page.locator("form[action='/api/items']")
    form.get_by_label("q", exact=True).fill("索引")
    with page.expect_response("**/api/items?*") as reply:
        form.get_by_role("button").click()
    assert [item["title"] for item in reply.value.json()["items"]] == ["数据库索引"]


def test_the_dashboard_updates_under_a_selection_and_a_pressed_button(page, address, store):
    page.goto(f"{address}/dashboard")
    page.evaluate("window.sameDocument = true")
    rows = page.locator(".tiles > div", has_text="Rows").locator("dd").first
    expect(rows).to_have_text("48")
    page.locator("#shards h2").select_text()
    store.add([record("One more")])
    expect(rows).to_have_text("49")
    assert page.evaluate("getSelection().toString()") == "Shards"

    page.context.set_offline(True)
    expect(page.get_by_text("The web app does not answer")).to_be_visible()
    assert page.evaluate("window.sameDocument")

    page.get_by_role("link", name="7 days").hover()
    page.mouse.down()
    with page.expect_request_finished(lambda request: request.url.endswith("/dashboard")):
        page.context.set_offline(False)
    page.mouse.up()
    expect(page.locator(".tabs [aria-current]")).to_have_text("7 days")


def test_the_whole_job_needs_no_terminal(page, site, serve, cli):
    writers = ["Ada Brook", "Ivo Marsh", "Nell Tarn"]
    blog = Blog("Tide", 3)

    def pages(hit):
        """The byline names the desk, and the writer stands at the end."""
        reply = blog(hit)
        if hit.path.startswith("/post/"):
            signature = f'<div class="end"><i class="hand">{writers[int(hit.path[6:]) % 3]}</i></div>'
            reply.body = reply.body.replace("</article>", f"{signature}</article>")
        return reply

    site.pages = pages
    metrics_port = free_port()
    page.goto(serve("--watch", ALLOW_PRIVATE_HOSTS=1, DOWNLOAD_DELAY=0, METRICS_PORT=metrics_port))
    page.get_by_role("link", name="Add sites to watch").click()
    page.get_by_label("Home pages or feeds").fill(site.url())
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#outcome")).to_contain_text("Added 1 site.")
    page.get_by_role("link", name="Latest").click()
    authors = page.locator(".results a[href^='/author']")
    expect(authors).to_have_text(["Ann Lee"] * 3)
    expect(page.locator("#no-node")).to_have_count(0)

    titles(page).last.click()
    page.get_by_role("link", name="Misread? Teach").click()
    page.locator("#teach-author").get_by_label("Or type it").fill("Ada Brook")
    page.locator("#teach-author").get_by_role("button").click()
    assert sorted(page.locator("#lesson").locator("mark").all_inner_texts()) == writers
    page.get_by_role("button", name="Save as the site's rule").click()
    page.get_by_role("button", name="Reread the posts of").click()
    expect(page.locator("#outcome")).to_contain_text("3 posts are being read again")
    page.get_by_role("link", name="Latest").click()
    expect(authors).to_have_text(writers[::-1])

    blog.publish()
    page.get_by_role("link", name="Sites", exact=True).click()
    page.get_by_label("Tick all on this page").check()
    page.get_by_role("button", name="Poll now").click()
    expect(page.locator("#outcome")).to_contain_text("1 site is due now.")
    page.get_by_role("link", name="Latest").click()
    expect(authors).to_have_text(["Ada Brook", *writers[::-1]])

    wait_until(lambda: "from publication to storage" in cli.run("status").stdout)
    metrics = page.request.get(f"http://127.0.0.1:{metrics_port}/metrics").text()
    assert 'shardcrawl_post_delays_total{spider="watch"} 1.0' in metrics

    app = cli.started[0].process
    children = psutil.Process(app.pid).children()
    app.kill()
    assert children and not psutil.wait_procs(children, PATIENCE_MS / 1000)[1]
