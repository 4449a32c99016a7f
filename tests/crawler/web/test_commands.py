import json
import os
import queue
import signal
import socket
import sys
import threading
import zipfile
from pathlib import Path

import httpx

from shardcrawl.crawler.web.children import Children
from tests.support.cli import ROOT
from tests.support.items import numbered, record
from tests.support.servers import wait_until


def test_search_gives_the_apis_answer_with_and_without_serve(cli, store, serve):
    store.add([*numbered("数据库 post", range(5)), record("数据库", "示例作者", is_valid=False)])
    alone = cli.run("search", "据库", "--author", "示例作者")
    assert alone.stdout.startswith("数据库\n    示例作者") and alone.stdout.endswith("/post  (dead link)\n")

    address = serve()
    store.add(numbered("数据库 post", range(5, 9)))
    options = ["--valid", "--sort", "oldest", "-n", "4", "--json"]
    for extra in ([], ["--rebuild"]):
        page = json.loads(cli.run("search", "POST", "库", *options, *extra).stdout)
        assert (page["total"], page["unindexed"]) == (9, 0)
    same = f"{address}/api/items?q=POST+库&valid=1&sort=oldest&limit=4"
    # `serve` takes up the new index at its next look.
    wait_until(lambda: httpx.get(same, trust_env=False, timeout=60).json() == page, what="the same answer")

    server = cli.started[1]
    server.process.send_signal(signal.SIGINT)
    assert "Traceback" not in server.wait(code=130).stderr


def test_many_rereads_at_once_start_one_node_more_and_no_crowd(monkeypatch):
    runs, go_on = queue.Queue(), threading.Event()
    monkeypatch.setattr(Children, "_run", lambda _, *command: (runs.put(command[0]), go_on.wait()))
    children = Children({})
    children.start("reread")
    assert runs.get() == "reread"
    for command in ["reread"] * 50 + ["last"]:
        children.start(command)
    go_on.set()
    assert [runs.get(), runs.get()] == ["reread", "last"]


def test_bad_arguments_get_one_line(cli):
    assert "since must be a date" in cli.refused("search", "--since", "soon")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in cli.refused("serve", "--port", taken.getsockname()[1])


def test_serve_refuses_a_wrong_password(cli, mysql_server, mysql_url):
    wrong = mysql_url.replace(mysql_server.PASSWORD, "not-it")
    line = cli.refused("serve", "--port", 0, "-s", f"STORE_URL={wrong}")
    assert "Check the user and password" in line and "not-it" not in line


def test_pages_load_from_a_zipped_egg(cli, serve, tmp_path):
    with zipfile.ZipFile(tmp_path / "project.egg", "w") as egg:
        for folder, _, names in os.walk(ROOT / "shardcrawl", followlinks=True):
            for name in ("", *names):
                if "__pycache__" not in folder:
                    egg.write(Path(folder, name), Path(folder, name).relative_to(ROOT))
    cli.env["PYTHONPATH"] = egg.filename
    with httpx.Client(base_url=serve(), trust_env=False, timeout=60) as client:
        assert "还没有采集到任何内容" in client.get("/?lang=zh").text
        assert "color-scheme" in client.get("/static/style.css").text


WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(dict.fromkeys(["fastapi", "starlette", "uvicorn", "jinja2", "tantivy"]))
from shardcrawl.crawler.cli import main
for command in ("search", "serve"):
    sys.argv[1:] = [command]
    try:
        main()
    except SystemExit as stop:
        print(stop.code)
"""


def test_without_the_extra_the_commands_load_and_name_it(cli):
    done = cli.spawn([sys.executable, "-c", WITHOUT_THE_EXTRA]).wait()
    assert done.stdout.split() == ["1", "1"]
    assert done.stderr.count("\n") == done.stderr.count("pip install -e '.[web]'") == 2
