"""Learns the four questions in turn, once for each fold of sites and once from all of them."""

import zlib
from collections.abc import Iterator

from shardcrawl.crawler.extract.article import examine
from shardcrawl.crawler.extract.date.written import Clock
from shardcrawl.crawler.extract.kind.features import HOME_URL, address_of
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.questions import Questions
from shardcrawl.crawler.extract.ranking import ANY_PAGE, Model
from training.fit import Example, Problem
from training.pages import FOLDS, LabelledPage, merit, page_weights
from training.scores import Answer, answer_of

# For each question, the contexts in which its features get weights, and the L2 penalty on those.
# All generated pages are small, so that context takes up whatever is untrue of large, real ones.
PENALTIES = {
    "title": {ANY_PAGE: 3.0, "small page": 0.15, "bare page": 3.0},
    "authors": {ANY_PAGE: 3.0, "small page": 0.3, "forum": 3.0, "Chinese": 3.0},
    "date": {ANY_PAGE: 2.0, "small page": 0.5, "forum": 2.0},
    "kind": {ANY_PAGE: 3.0, "small page": 0.25, "small and signed": 0.25},
}
GENERATED_WEIGHT = 0.3  # Of one generated page. The mean of the real ones is 1.
# The questions of a stage build on the answers of the stages before it.
STAGES = (("title",), ("authors", "date"), ("kind",))
POST_WEIGHT = 3.0  # To lose a post is so many times worse than to store a listing.


def train(real: list[LabelledPage], generated: list[LabelledPage]) -> list[Model]:
    """A model without each fold, and last the one from all pages."""
    models = [Model({})] * (FOLDS + 1)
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
            fits = (problem.fit(PENALTIES[question], without_fold=fold) for fold in range(FOLDS + 1))
            models = [
                Model({**model.weights, question: fit}) for model, fit in zip(models, fits, strict=True)
            ]
    return models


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
    ranking = getattr(asked, question)
    options = ranking.options
    answers = [option.value.names if question == "authors" else option.text for option in options]
    merits = [merit(question, answer, label) or 0.0 for answer in answers]
    if any(merits):
        if page.is_generated:
            weight *= GENERATED_WEIGHT
        if question == "kind" and label["kind"] == "post":
            weight *= POST_WEIGHT
        right = [each == max(merits) for each in merits]
        fold = None if page.is_generated else page.fold
        contexts = [ANY_PAGE, *(each for each in ranking.contexts if each in PENALTIES[question])]
        if page.is_generated and question == "kind" and zlib.crc32(page.body) % 8 == 0:
            contexts = [ANY_PAGE]  # A heavy theme may hold a short post too, which few labelled pages show.
        yield Example([option.features for option in options], contexts, right, weight, page.site, fold)
