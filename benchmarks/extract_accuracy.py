"""Accuracy and speed of the extractor on a folder of labelled pages, beside trafilatura if it is installed.

    python -m benchmarks.extract_accuracy FOLDER [--part tuning|held-out|both] [--misses] [--peer]

The folder holds `labels.jsonl` (`file`, `url`, `title`, `authors`, `lang`, `encoding`), the gzipped pages,
and `score.py`, whose `score` and `score_page` do the scoring. A third of the registered domains is held
out by a hash. Misses are listed for the tuning part alone.
"""

import argparse
import gzip
import hashlib
import json
import runpy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tldextract import TLDExtract

from shardcrawl.crawler.extract import extract

_DOMAINS = TLDExtract(suffix_list_urls=(), cache_dir=None)
Label = dict[str, Any]


def is_held_out(url: str) -> bool:
    domain = _DOMAINS(url).top_domain_under_public_suffix or url
    return int(hashlib.sha256(domain.encode()).hexdigest(), 16) % 3 == 0


def load(folder: Path, held_out: bool) -> list[tuple[Label, str]]:
    labels = map(json.loads, (folder / "labels.jsonl").read_text(encoding="utf-8").splitlines())
    pages = []
    for label in (label for label in labels if is_held_out(label["url"]) == held_out):
        path = folder / label["file"]
        body = gzip.decompress((path if path.exists() else folder / "html" / label["file"]).read_bytes())
        pages.append((label, body.decode(label["encoding"], "replace")))
    return pages


def ours(html: str, url: str) -> Label:
    found = extract(html, url)
    return {"title": found.title, "authors": found.authors}


def trafilatura(html: str, url: str) -> Label:
    from trafilatura import extract_metadata  # type: ignore[import-not-found]

    found = extract_metadata(html, url)
    return {"title": found.title, "author": found.author}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=("tuning", "held-out", "both"), default="tuning")
    parser.add_argument("--misses", action="store_true")
    parser.add_argument("--peer", action="store_true", help="also run trafilatura, page by page in turn")
    args = parser.parse_args()
    scoring = runpy.run_path(str(args.folder / "score.py"))
    contenders: list[Callable[[str, str], Label]] = [ours, trafilatura] if args.peer else [ours]
    for contender in contenders:  # Imports are not timed.
        contender("<h1>Warm</h1><p>2020-01-02", "https://example.org/")
    for part in ("tuning", "held-out") if args.part == "both" else (args.part,):
        pages = load(args.folder, part == "held-out")
        answers: dict[Any, dict[str, Label]] = {contender: {} for contender in contenders}
        seconds = dict.fromkeys(contenders, 0.0)
        for label, html in pages:
            for contender in contenders:
                start = time.process_time()
                answers[contender][label["file"]] = contender(html, label["url"])
                seconds[contender] += time.process_time() - start
            answer = answers[ours][label["file"]]
            title, author = scoring["score_page"](label, answer)
            if args.misses and part == "tuning":
                if not title:
                    print(f"{label['file']} title: want {label['title']!r}, got {answer['title']!r}")
                if author is not None and author < 1:
                    print(f"{label['file']} authors: want {label['authors']}, got {answer['authors']}")
        for contender in contenders:
            print(
                f"{part}, {contender.__name__}: {1000 * seconds[contender] / len(pages):.2f} ms of CPU a page"
            )
            for name, languages in (("all", None), ("Chinese", ("zh",))):
                labels = [label for label, _ in pages if languages is None or label["lang"] in languages]
                if labels:
                    score = scoring["score"](labels, answers[contender])
                    print(
                        f"  {name:8}{score.pages:4} pages  title {score.title:.3f}  author {score.author:.3f}"
                    )


if __name__ == "__main__":
    main()
