"""Learns the four questions in turn, once for each fold of sites and once from all of them."""

from collections.abc import Iterator
from typing import NamedTuple

from shardcrawl.crawler.extract.article import examine
from shardcrawl.crawler.extract.date.written import Clock
from shardcrawl.crawler.extract.kind.features import HOME_URL, address_of
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.questions import Questions
from shardcrawl.crawler.extract.ranking import Model, Weights
from training.fit import Example, Problem
from training.pages import FOLDS, LabelledPage, merit, page_weights
from training.scores import Answer, answer_of


class Recipe(NamedTuple):
    penalty: float
    generated_weight: float  # Of one generated page. The mean of the real ones is 1.


RECIPES = {
    "title": Recipe(3.0, 0.3),
    "authors": Recipe(2.0, 0.3),
    "date": Recipe(2.0, 0.3),
    "kind": Recipe(2.0, 0.3),
}
# The questions of a stage build on the answers of the stages before it.
STAGES = (("title",), ("authors", "date"), ("kind",))
POST_WEIGHT = 3.0  # To lose a post is so many times worse than to store a listing.


def train(real: list[LabelledPage], generated: list[LabelledPage]) -> list[Model]:
    """A model without each fold, and last the one from all pages."""
    models: list[dict[str, Weights]] = [{question: {} for question in RECIPES} for _ in range(FOLDS + 1)]
    for stage in STAGES:
        examples: dict[str, list[Example]] = {question: [] for question in stage}
        for page, weight in zip(real + generated, page_weights(real) + [1.0] * len(generated), strict=True):
            # The earlier answers come from a model that has not seen this site, as they will in use.
            asked = Questions(
                Document(page.html.encode(), page.url), Clock(), models[page.fold], thorough=True
            )
            for question in stage:
                examples[question] += _examples(page, asked, question, weight)
        for question in stage:
            if not examples[question]:
                raise SystemExit(f"No page has a label for `{question}` that one of its candidates meets.")
            problem = Problem(examples[question])
            for fold, model in enumerate(models):
                model[question] = problem.fit(RECIPES[question].penalty, without_fold=fold)
    return list(models)


def held_out_answers(pages: list[LabelledPage], models: list[Model]) -> list[Answer]:
    """Each page is read by the model that has seen nothing of its site."""
    return [answer_of(examine(page.html, page.url, Clock(), model=models[page.fold])[1]) for page in pages]


def _examples(page: LabelledPage, asked: Questions, question: str, weight: float) -> Iterator[Example]:
    """One, unless the page has no label or none of its options is right."""
    label = page.label
    if label.get("kind") is None and not HOME_URL.fullmatch(address_of(page.url)):
        label = label | {"kind": "post"}  # Sets of articles have no label for this.
    if label.get(question) is None:
        return
    options = getattr(asked, question).options
    answers = [option.value.names if question == "authors" else option.text for option in options]
    merits = [merit(question, answer, label) or 0.0 for answer in answers]
    if any(merits):
        if page.is_generated:
            weight *= RECIPES[question].generated_weight
        if question == "kind" and label["kind"] == "post":
            weight *= POST_WEIGHT
        right = [each == max(merits) for each in merits]
        fold = None if page.is_generated else page.fold
        yield Example([option.features for option in options], right, weight, page.site, fold)
