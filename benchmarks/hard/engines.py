"""Builds one blog with each of four real engines, crawls it, and checks that exactly its posts are stored.

    python -m benchmarks.hard.engines

It needs npm and Chromium. The sites are built once, under .cache/engines/.
"""

import argparse
import json
import mimetypes
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import unquote

from tests.support.cli import ROOT, Cli
from tests.support.crawl import rows, start_crawl
from tests.support.site import Reply, Site

PACKAGES = (
    "docsify@4 vue@3 vue-router@4 next@14 react@18 react-dom@18 hexo hexo-generator-index "
    "hexo-generator-archive hexo-generator-tag hexo-generator-category hexo-renderer-marked "
    "hexo-renderer-ejs hexo-renderer-stylus hexo-theme-landscape"
)
SOURCES = Path(__file__).parent / "sources"
_TOPICS = (
    "Tides",
    "Salt marshes",
    "潮汐的成因",
    "Harbour lights",
    "Winter ferries",
    "灯塔守望者",
    "Old sea charts",
)
_TEXT = "The water came in slowly over the flats, and the boats that had lain on their sides stood up. " * 6
POSTS = [
    {
        "id": n,
        "title": title,
        "author": ("Ann Lee", "Bo Chen")[n % 2],
        "date": f"2024-05-{n:02}",
        "text": _TEXT,
    }
    for n, title in enumerate(_TOPICS, 1)
]


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def build_docsify(folder: Path, modules: Path) -> Path:
    shutil.copy(modules / "docsify/lib/docsify.min.js", folder)
    links = "".join(f"- [{post['title']}](posts/{post['id']}.md)\n" for post in POSTS)
    write(folder / "_sidebar.md", links)
    write(folder / "README.md", f"# Shore notes\n\n{links}")
    for post in POSTS:
        text = f"# {post['title']}\n\nBy {post['author']}, {post['date']}\n\n{_TEXT}\n\n## Later\n\n{_TEXT}\n"
        write(folder / f"posts/{post['id']}.md", text + "\nSee [the first note](posts/1.md?id=later).\n")
    return folder


def build_vue(folder: Path, modules: Path) -> Path:
    for library in ("vue/dist/vue.global.prod.js", "vue-router/dist/vue-router.global.prod.js"):
        shutil.copy(modules / library, folder)
    for page, start in enumerate(range(0, len(POSTS), 3), 1):
        listed = {"posts": POSTS[start : start + 3], "last": start + 3 >= len(POSTS)}
        write(folder / f"api/page{page}.json", json.dumps(listed))
    for post in POSTS:
        write(folder / f"api/post{post['id']}.json", json.dumps(post))
    return folder


def build_next(folder: Path, modules: Path) -> Path:
    write(folder / "posts.json", json.dumps(POSTS))
    subprocess.run([modules / ".bin/next", "build", "--no-lint"], cwd=folder, check=True)
    return folder / "out"


def build_hexo(folder: Path, modules: Path) -> Path:
    (folder / "node_modules").symlink_to(modules)
    used = [name for name in PACKAGES.split() if name.startswith("hexo")]
    write(
        folder / "package.json",
        json.dumps({"hexo": {"version": "7"}, "dependencies": dict.fromkeys(used, "*")}),
    )
    for post in POSTS:
        head = f"title: {post['title']}\ndate: {post['date']}\ntags: [sea]\ncategories: [notes]"
        write(folder / f"source/_posts/note-{post['id']}.md", f"---\n{head}\n---\n{_TEXT}\n")
    subprocess.run([modules / ".bin/hexo", "generate", "--silent"], cwd=folder, check=True)
    return folder / "public"


BUILDERS = {"docsify": build_docsify, "vue": build_vue, "next": build_next, "hexo": build_hexo}


def built(engine: str, cache: Path) -> Path:
    """The folder that holds the engine's finished site."""
    modules, folder, site = cache / "node_modules", cache / f"{engine}-source", cache / f"{engine}-site"
    if not modules.exists():
        write(cache / "package.json", '{"private": true}')
        subprocess.run(
            ["npm", "install", "--no-audit", "--no-fund", *PACKAGES.split()], cwd=cache, check=True
        )
    if not site.exists():
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(SOURCES / engine, folder)
        shutil.copytree(BUILDERS[engine](folder, modules), site)
    return site


def serve(folder: Path) -> Site:
    def answer(hit):
        path = folder / unquote(hit.path).partition("?")[0].strip("/")
        path = path / "index.html" if path.is_dir() else path
        if not path.is_file():
            return None
        return Reply(
            path.read_bytes(), headers={"Content-Type": mimetypes.guess_type(path)[0] or "text/plain"}
        )

    return Site(answer)


def check(engine: str, cache: Path) -> bool:
    # Hexo's default theme names the blog's owner, and no author of a post.
    wanted = sorted((post["title"], "Ann Lee" if engine == "hexo" else post["author"]) for post in POSTS)
    with serve(built(engine, cache)) as site, tempfile.TemporaryDirectory() as folder, Cli(folder) as cli:
        log = start_crawl(cli, site.url()).wait(900).stderr
        stored = rows(cli)
    is_exact = sorted((row.title, row.author) for row in stored) == wanted
    is_exact = is_exact and len({row.url for row in stored}) == len(POSTS)
    print(f"{engine}: {len(stored)} rows in {len(site.hits)} requests, {'exact' if is_exact else 'WRONG'}")
    if not is_exact:
        print(*(f"  {row.title} | {row.author} | {row.url}" for row in stored), log, sep="\n")
    return is_exact


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=list(BUILDERS))
    parser.add_argument("--cache", type=Path, default=ROOT / ".cache" / "engines")
    options = parser.parse_args()
    os.environ["NEXT_TELEMETRY_DISABLED"] = "1"
    results = [check(engine, options.cache.resolve()) for engine in options.engines]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
