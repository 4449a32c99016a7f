"""The crawl benchmarks still run, and their checks can fail. No figure is judged here."""

import argparse
import re
from dataclasses import replace
from urllib.parse import urldefrag, urljoin, urlsplit

import pytest

from benchmarks import cluster, scaling
from benchmarks.crawl import __main__ as speed
from benchmarks.crawl import lineup, report
from benchmarks.crawl.blog import Blog
from benchmarks.crawl.trial import Result

ROWS = [("Tides", "Ann", "a/1"), ("Winds", "Bo", "a/2")]
WHOLE = Result("blog", "stock", cpu_s=1, rows=ROWS)


def table_rows(text):
    head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in text.strip().splitlines())
    return [dict(zip(head, row, strict=True)) for row in rows]


def test_every_page_of_the_blog_is_linked_and_has_about_100_links():
    blog = Blog(pages=403, hosts=4, port=80)
    found, counts = ["http://127.0.0.1:80/"], []
    for url in found:
        if page := blog.page(urlsplit(url).hostname, urlsplit(url).path):
            links = re.findall(r'<a [^>]*href="([^"]*)"', page)
            counts.append(len(links))
            found += {urldefrag(urljoin(url, link)).url for link in links} - set(found)
    assert len(counts) == len(blog.urls()) == 403
    assert 90 < sum(counts) / len(counts) < 110


def test_no_two_posts_of_the_full_blog_share_a_title():
    assert len({post.title for _, post in Blog(pages=20_000, hosts=50, port=80).posts()}) == 19_000


@pytest.mark.parametrize("truth", [{row[:2] for row in ROWS}, None])
@pytest.mark.parametrize(
    ("change", "faults"),
    [
        ({}, []),
        ({"rows": ROWS[:1]}, ["1 missing"]),
        ({"rows": [*ROWS, ("Sand", "Cy", "a/3")]}, ["1 extra"]),
        ({"rows": [*ROWS, ROWS[0]]}, ["1 doubled"]),
        ({"strays": 2}, ["2 forbidden requests"]),
    ],
)
def test_a_contender_that_did_other_work_is_found_out(truth, change, faults):
    assert report.faults(replace(WHOLE, **change), truth, WHOLE) == faults


def test_the_table_has_each_contender_and_names_a_peer_that_cannot_be_installed(
    tmp_path, capsys, monkeypatch
):
    def python_for(contender, real=lineup.python_for):
        if contender in lineup.PEERS:
            raise lineup.InstallError("no such version")
        return real(contender)

    monkeypatch.setattr(lineup, "python_for", python_for)
    monkeypatch.setattr("compileall.compile_dir", lambda *_, **__: True)  # It only makes the timing fair.
    shared = ["--workloads", "blog", "--results", str(tmp_path / "results.json")]
    assert not speed.main([*shared, "--pages", "20", "--hosts", "2", "--only", "shardcrawl", "stock", "bare"])
    capsys.readouterr()
    assert not speed.main([*shared, "--update", "--only", "feapder"])
    table, _, note = capsys.readouterr().out.strip().rpartition("\n")
    assert [(row["Contender"], row["Stored"], row["Same pages"]) for row in table_rows(table)] == [
        ("shardcrawl", "18", "ok"),
        ("stock", "18", "ok"),
        ("feapder", "", "not installed: no such version"),
        ("bare", "0", "ok"),
    ]
    assert "earlier run" in note


def test_the_politeness_benchmark_runs(capsys):
    cluster.main(["--parts", "politeness", "--only", "shardcrawl", "--big", "2"])
    [row] = table_rows(capsys.readouterr().out.partition("The ideal")[0])
    assert row["Stored"] == "32 of 32"
    assert row["Gaps under the delay"].startswith("0 of")


def test_the_scaling_benchmark_runs():
    crawl = scaling.crawl(
        argparse.Namespace(hosts=2, settings=[]), pages=20, nodes=1, concurrency=4, wait_s=0.1
    )
    assert table_rows(scaling.memory_table(crawl))[-1]["Pages fetched"] == "20"
    assert float(table_rows(scaling.capacity_table({"small": crawl}))[0]["Redis ms"]) > 0
