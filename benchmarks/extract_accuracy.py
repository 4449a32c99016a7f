"""Scores `read` on a folder of labelled pages, and fails if a score is below the recorded one.

The shipped weights were trained on these pages, so this finds regressions and no more. For the accuracy
on other sites, see the cross-validation that `python -m training` prints.
"""

import argparse
import json
from pathlib import Path

from shardcrawl.crawler.extract import Headers, read
from training.pages import LabelledPage, load, merit
from training.scores import Answer, answer_of, print_table, scores_of

RECORD = Path(__file__).with_suffix(".json")


def ours(page: LabelledPage) -> Answer:
    return answer_of(read(page.body, page.url, Headers(f"text/html; charset={page.label['encoding']}")))


def trafilatura(page: LabelledPage) -> Answer:
    from trafilatura import extract_metadata

    found = extract_metadata(page.html, page.url)
    authors = found.author.split("; ") if found.author else []
    return {"title": found.title or "", "authors": authors, "date": found.date or ""}


def print_misses(page: LabelledPage, answer: Answer) -> None:
    for question, got in answer.items():
        if merit(question, got, page.label) not in (None, 1):
            print(f"{page.label['file']} {question}: want {page.label[question]!r}, got {got!r}")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.extract_accuracy", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds labels.jsonl and the pages that it names")
    parser.add_argument("--misses", action="store_true", help="list each wrong answer")
    parser.add_argument("--peer", action="store_true", help="score trafilatura too")
    parser.add_argument("--record", action="store_true", help="make these scores the recorded ones")
    parser.add_argument("--record-file", type=Path, default=RECORD, metavar="FILE")
    args = parser.parse_args()
    pages = load(args.folder)
    answers = list(map(ours, pages))
    if args.misses:
        for page, answer in zip(pages, answers, strict=True):
            print_misses(page, answer)
    scores = scores_of(pages, answers)
    if args.record:
        args.record_file.write_text(json.dumps(scores, indent=2) + "\n")
    recorded = json.loads(args.record_file.read_text())
    columns = {"now": scores, "recorded": recorded}
    if args.peer:
        columns["trafilatura"] = scores_of(pages, list(map(trafilatura, pages)))
    print_table(columns)
    if fallen := [name for name, score in scores.items() if score < recorded.get(name, 0)]:
        raise SystemExit(f"Below the recorded score: {'; '.join(fallen)}. See --misses.")


if __name__ == "__main__":
    main()
