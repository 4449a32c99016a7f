"""Sites that need a browser, as tables of pages for `Site`. Their posts are `tests.support.site.post`'s."""

import json

from tests.support.site import Reply, post

PER_PAGE = 3
_ROWS = (
    "const rows = ids => ids.map(n => `<li><a href='${root}/post/${n}'>Post number ${n}</a></li>`).join('');"
)
_LOAD = "const load = async page => rows(await (await fetch(`${root}/api?page=${page}`)).json());"


def as_json(value):
    return Reply(json.dumps(value), headers={"Content-Type": "application/json"})


def script(code):
    return Reply(code, headers={"Content-Type": "text/javascript"})


def shell(code="", head="", body='<div id="app"></div>'):
    return f"<!doctype html><html><head><title>Notes</title>{head}</head><body>{body}<script>{code}</script>"


def _pages_of(numbers):
    return [numbers[start : start + PER_PAGE] for start in range(0, len(numbers), PER_PAGE)]


def _list(root, numbers, controls):
    rows = "".join(f'<li><a href="{root}/post/{n}">Post number {n}</a></li>' for n in numbers)
    return f'<h1>Archive</h1><ul id="list">{rows}</ul>{controls}'


def _growing(root, numbers, controls, code):
    """A listing that shows its first posts, and whose `code` gets the others from an API."""
    pages = _pages_of(list(numbers))
    code = f"const root = '{root}', list = document.getElementById('list'); {_ROWS} {_LOAD} {code}"
    return (
        {f"{root}/": shell(code, body=_list(root, pages[0], controls))}
        | {f"{root}/api?page={page}": as_json(ids) for page, ids in enumerate([*pages, []], 1)}
        | {f"{root}/post/{n}": post(n) for n in numbers}
    )


def load_more(root, numbers, label="Load more"):
    code = "let page = 1; more.onclick = async () => list.innerHTML += await load(++page);"
    return _growing(root, numbers, f'<button id="more">{label}</button>', code)


def scrolling(root, numbers):
    code = """let page = 1;
    new IntersectionObserver(async ([end]) => {
        if (end.isIntersecting) list.insertAdjacentHTML("beforeend", await load(++page));
    }).observe(document.getElementById("end"));"""
    return _growing(root, numbers, '<div id="end"></div>', code)


def script_pager(root, numbers):
    """It has numbers alone, and waits a little before it asks."""
    count = len(_pages_of(list(numbers)))
    pager = "".join(f'<a href="javascript:goPage({n})">{n}</a> ' for n in range(1, count + 1))
    code = "function goPage(n) { setTimeout(async () => list.innerHTML = await load(n), 300); }"
    return _growing(root, numbers, f"<div>{pager}</div>", code)


def select_pager(root, numbers):
    options = "".join(f"<option>{n}" for n in range(1, len(_pages_of(list(numbers))) + 1))
    code = "pages.onchange = async () => list.innerHTML = await load(pages.value);"
    return _growing(root, numbers, f'<select id="pages">{options}</select>', code)


def form_pager(root, numbers, method="post"):
    pages = _pages_of(list(numbers))

    def answer(hit):
        page = int((hit.body.decode() or hit.path).partition("page=")[2] or 1)
        form = f'<form method="{method}" action="{root}/"><input type="hidden" name="page"></form>'
        onward = f'<a href="#" onclick="go({page + 1}); return false">下一页</a>' if page < len(pages) else ""
        code = "function go(n) { document.forms[0].page.value = n; document.forms[0].submit(); }"
        return shell(code, body=_list(root, pages[page - 1], form + onward))

    listings = [f"{root}/", *(f"{root}/?page={page}" for page in range(2, len(pages) + 1))]
    return dict.fromkeys(listings, answer) | {f"{root}/post/{n}": post(n) for n in numbers}


def hash_app(root, numbers, *, cards=False):
    """An empty shell that draws its posts at `#/post/N`. With `cards`, its list holds no links."""
    row = "<a href='#/post/${n}'>Post number ${n}</a>"
    if cards:
        row = """<div onclick="location.hash = '/post/${n}'">Post number ${n}</div>"""
    code = f"""async function draw() {{
        const id = location.hash.split("/post/")[1];
        const data = await (await fetch(`{root}/api/${{id ?? "posts"}}`)).json();
        if (id) document.title = data.title;
        const byline = `<p class="byline">By ${{data.by}}</p>`;
        app.innerHTML = id
            ? `<article><h1>${{data.title}}</h1>${{byline}}<p>${{data.text}}</p></article>`
            : data.map(n => `<li>{row}</li>`).join("");
    }}
    addEventListener("hashchange", draw); draw();"""
    text = "Some words about the matter, and then some more."
    return {
        f"{root}/": shell(body=f'<div id="app"></div><script src="{root}/app.js"></script>'),
        f"{root}/app.js": script(code),
        f"{root}/api/posts": as_json(list(numbers)),
    } | {
        f"{root}/api/{n}": as_json({"title": f"Post number {n}", "by": "Ann Lee", "text": text})
        for n in numbers
    }


def path_app(numbers, api=""):
    """The same app with real paths, `/post/N`, each of which gives the shell. `api` is its API's origin."""
    pages = hash_app("", numbers)
    code = pages["/app.js"].body.replace("location.hash", "location.pathname").replace("#/post", "/post")
    pages["/app.js"] = script(code.replace("`/api", f"`{api}/api"))
    return pages | {f"/post/{n}": pages["/"] for n in numbers}
