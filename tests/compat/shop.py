"""A small shop, and the spiders that people write for such a site."""

import base64
from itertools import count

from tests.support.site import Reply, Site, listing, page, redirect

SIZE = 6
PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")
_FORM = '<form method="post" action="/login"><input name="token" value="t"><input name="user"></form>'
_SCRIPT = (
    "<body><script>"
    "setTimeout(() => document.body.innerHTML = '<h1>Drawn ' + location.pathname + '</h1>')"
    "</script>"
)


class Shop(Site):
    """`/` links to the products. `/members/` does too, for those who have logged in."""

    def __init__(self, size=SIZE, wait_s=0.0):
        super().__init__(self._page, hosts=2)
        self.size, self.wait_s = size, wait_s
        self.is_held = False  # Products are not answered meanwhile.
        self.sessions, self._numbers = set(), count()

    def _page(self, hit):
        path, numbers = hit.path, range(self.size)
        if path == "/login" and hit.method == "POST":
            session = f"session={next(self._numbers)}"
            self.sessions.add(session)
            return redirect("/members/", **{"Set-Cookie": f"{session}; Path=/"})
        if path == "/login":
            return _FORM
        if path.startswith("/members/") and hit.headers.get("cookie") not in self.sessions:
            return Reply(status=403)
        if path.endswith("/"):
            return listing([f"product/{n}" for n in numbers])
        if path == "/sitemap.xml":
            urls = "".join(f"<url><loc>{self.url(f'/product/{n}')}</loc></url>" for n in numbers)
            return Reply(f"<urlset>{urls}</urlset>", headers={"Content-Type": "text/xml"})
        if path.endswith(".gif"):
            return Reply(PIXEL, headers={"Content-Type": "image/gif"})
        if path.startswith("/app/"):
            return _SCRIPT
        if "/product/" in path:
            return Reply(
                page(f"Product {path.rpartition('/')[2]}"), wait_s=self.wait_s, until=lambda: not self.is_held
            )
        return None


def names(items):
    return sorted(item["name"] for item in items)


def products(size=SIZE):
    return sorted(f"Product {n}" for n in range(size))


# In each, URL stands for the shop's address.
PRODUCT = """
    def product(self, response):
        yield {"name": response.css("h1::text").get(), "link": response.url}
"""
PLAIN = f"""
class Mine(scrapy.Spider):
    name = "mine"
    start_urls = ["URL/"]

    def parse(self, response):
        yield from response.follow_all(css="a", callback=self.product)
{PRODUCT}"""
CRAWL_SPIDER = f"""
from scrapy.linkextractors import LinkExtractor

class Mine(scrapy.spiders.CrawlSpider):
    name = "mine"
    start_urls = ["URL/"]
    rules = [scrapy.spiders.Rule(LinkExtractor(allow="/product/"), "product", follow=True)]
{PRODUCT}"""
SITEMAP_SPIDER = f"""
class Mine(scrapy.spiders.SitemapSpider):
    name = "mine"
    sitemap_urls = ["URL/sitemap.xml"]
    sitemap_rules = [("/product/", "product")]
{PRODUCT}"""
LOGIN = f"""
class Mine(scrapy.Spider):
    name = "mine"
    start_urls = ["URL/login"]

    def parse(self, response):
        fields = {{"token": response.css("input::attr(value)").get(), "user": "ann"}}
        yield scrapy.FormRequest(response.url, self.members, formdata=fields)

    def members(self, response):
        yield from response.follow_all(css="a", callback=self.product)
{PRODUCT}"""
IMAGES = PLAIN.replace('"link": response.url', '"image_urls": [response.url + ".gif"]')
PLAYWRIGHT = f"""
from scrapy_playwright.page import PageMethod

def drawn():
    return {{"playwright": True, "playwright_page_methods": [PageMethod("wait_for_selector", "h1")]}}

class Mine(scrapy.Spider):
    name = "mine"

    async def start(self):
        yield Request("URL/app/first", meta=drawn())

    def parse(self, response):
        yield from self.product(response)
        yield Request("URL/app/second", self.product, meta=drawn())
{PRODUCT}"""
REDIS_SPIDER = "from scrapy_redis.spiders import RedisSpider\n" + PLAIN.replace(
    "scrapy.Spider", "RedisSpider"
).replace('start_urls = ["URL/"]', "max_idle_time = 1")
