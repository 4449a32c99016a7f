"""Scores answers against labels, for each group of pages that the docs report."""

from collections.abc import Callable
from statistics import mean
from typing import Any

from shardcrawl.crawler.extract import Extraction, Page
from training.pages import LabelledPage, merit

Answer = dict[str, Any]  # By question.
Scores = dict[str, float]  # By the name of a row.

# WCXB's pages are all English and outnumber the rest, so they are scored apart.
_GROUPS: dict[str, Callable[[dict[str, Any]], bool]] = {
    "mixed languages": lambda label: not label["source"].startswith("wcxb"),
    "Chinese": lambda label: label["lang"] == "zh",
    "WCXB": lambda label: label["source"].startswith("wcxb"),
}
_ROWS = {
    f"{question}, {group}": (question, belongs)
    for group, belongs in _GROUPS.items()
    for question in ("title", "authors", "date")
} | {
    "posts kept": ("kind", lambda label: label.get("kind") == "post"),
    "listings left out": ("kind", lambda label: label.get("kind") == "listing"),
}


def answer_of(found: Extraction | Page) -> Answer:
    day = found.published_at.isoformat() if found.published_at else ""
    return {"title": found.title, "authors": found.authors, "date": day, "kind": found.kind}


def scores_of(pages: list[LabelledPage], answers: list[Answer]) -> Scores:
    """A row is left out if no page has its label, or if the answers lack its question."""
    scores = {}
    for name, (question, belongs) in _ROWS.items():
        merits = [
            merit(question, answer[question], page.label)
            for page, answer in zip(pages, answers, strict=True)
            if question in answer and belongs(page.label)
        ]
        if known := [each for each in merits if each is not None]:
            scores[name] = round(mean(known), 3)
    return scores


def print_table(columns: dict[str, Scores]) -> None:
    print(" " * 26 + "".join(f"{heading:>17}" for heading in columns))
    for name in _ROWS:
        cells = (f"{scores[name]:.3f}" if name in scores else "-" for scores in columns.values())
        print(f"{name:26}" + "".join(f"{cell:>17}" for cell in cells))
