"""Generated blogs on loopback, of which the last is an empty shell that draws each page from an API."""

import json
from urllib.parse import unquote

from benchmarks.crawl.blog import Blog
from tests.support.scripted import as_json, script, shell
from tests.support.site import Hit, Reply, Site

_SHELL = shell(body='<div id="app"></div><script src="/app.js"></script>')
_APP = """fetch("/api?path=" + encodeURIComponent(location.pathname)).then(async (answer) => {
    const page = await answer.json();
    document.title = page.title;
    app.innerHTML = page.html;
});"""


class Mix(Site):
    def __init__(self, sites: int, pages_each: int) -> None:
        super().__init__(self._page, hosts=sites)
        self._blog = Blog(sites * pages_each, sites, self.port)
        self.starts = [self.url(host=number + 1) for number in range(sites)]
        self.posts = {(post.title, post.author) for _, post in self._blog.posts()}

    def _page(self, hit: Hit) -> Reply | str | None:
        if hit.host != self.hosts[-1]:
            return self._blog.page(hit.host, hit.path)
        if hit.path == "/app.js":
            return script(_APP)
        html = self._blog.page(hit.host, unquote(hit.path.removeprefix("/api?path=")))
        if html is None or not hit.path.startswith("/api?"):
            return html and _SHELL
        title = html.partition("<title>")[2].partition("</title>")[0]
        return as_json({"title": title, "html": html.partition("<body>")[2]})


def missed(mix: Mix, stored: list[tuple[str, str]]) -> str:
    """How the rows differ from the posts, or ''."""
    if sorted(stored) == sorted(mix.posts):
        return ""
    return json.dumps({"posts": len(mix.posts), "found": len(mix.posts & set(stored)), "rows": len(stored)})
