"""Ranks the possible answers to a question by the learned weights of their named features."""

import json
import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cache, cached_property
from importlib.resources import files
from itertools import repeat
from typing import Any, Generic, NamedTuple, TypeVar

from shardcrawl.crawler.extract.model import Candidate

SHOWN_CANDIDATES = 6
SHOWN_FEATURES = 8
ANY_PAGE = "any page"

Value = TypeVar("Value")
Weights = Mapping[str, float]  # By feature. One that is missing weighs nothing.


class Option(NamedTuple, Generic[Value]):
    """One possible answer, as one place on the page gives it."""

    text: str  # Empty for the answer "none".
    value: Value
    features: list[str]


class Ranking(Sequence[Candidate], Generic[Value]):
    """A softmax over the options' sums of weights. Options with the same text add up their chances.

    As a sequence it holds the best distinct texts. Their reasons are only worked out if somebody asks.
    """

    def __init__(
        self, options: Sequence[Option[Value]], weights: Weights, contexts: Sequence[str] = ()
    ) -> None:
        self._weights, self.contexts = weights, contexts
        if len(options) == 1:
            self.options, self._odds = list(options), {options[0].text: 1.0}
            return
        scores = [sum(map(weights.get, option.features, repeat(0.0))) for option in options]
        top = max(scores, default=0.0)
        self._odds = {}
        for option, score in zip(options, scores, strict=True):
            self._odds[option.text] = self._odds.get(option.text, 0.0) + math.exp(score - top)
        order = sorted(range(len(options)), key=lambda at: (-self._odds[options[at].text], -scores[at]))
        self.options = [options[at] for at in order]  # Best first. Of equals, the earlier one.

    def without_values(self) -> Sequence[Candidate]:
        """To hand out. A value may hold an element, and with it the page's whole tree."""
        bare: Ranking[Any] = copy(self)
        bare.options = [Option(option.text, None, option.features) for option in self.options]
        return bare

    def chance(self, option: Option[Value]) -> float:
        return self._odds[option.text] / sum(self._odds.values())

    def pulls(self, option: Option[Value]) -> dict[str, float]:
        """What each fact weighs. The steps of a scale count as one fact, named by the highest."""
        totals: dict[str, float] = {}
        names = {}
        for feature in option.features:
            measure = feature.partition(" ≥ ")[0]
            totals[measure] = totals.get(measure, 0.0) + self._weights.get(feature, 0.0)
            names[measure] = feature
        return {names[measure]: total for measure, total in totals.items() if total}

    @cached_property
    def _candidates(self) -> list[Candidate]:
        found: dict[str, Candidate] = {}
        for option in self.options:
            if option.text and option.text not in found and len(found) < SHOWN_CANDIDATES:
                weightiest = sorted(self.pulls(option).items(), key=lambda pull: -abs(pull[1]))
                reasons = [fact for fact, _ in weightiest[:SHOWN_FEATURES]]
                found[option.text] = Candidate(option.text, self.chance(option), reasons)
        return list(found.values())

    def __len__(self) -> int:
        return len(self._candidates)

    def __getitem__(self, index: Any) -> Any:
        return self._candidates[index]

    def __repr__(self) -> str:
        return repr(self._candidates)


def unopposed(option: Option[Value]) -> Ranking[Value]:
    """The ranking of an answer that has no rival. All its features are its reasons."""
    return Ranking([option], dict.fromkeys(option.features, 1.0))


class Model:
    """The weights of the features, by question and then by context.

    A feature has a weight for `ANY_PAGE`. Each context that a page is in, such as "forum", may add to it.
    """

    def __init__(self, weights: Mapping[str, Mapping[str, Weights]]) -> None:
        self.weights = weights
        self._sums: dict[tuple[str, ...], Weights] = {}

    def rank(self, question: str, options: Sequence[Option[Value]], contexts: list[str]) -> Ranking[Value]:
        key = (question, *contexts)
        if key not in self._sums:
            total: Counter[str] = Counter()
            for context in (ANY_PAGE, *contexts):
                total.update(self.weights.get(question, {}).get(context, {}))
            self._sums[key] = dict(total)
        return Ranking(options, self._sums[key], contexts)


@cache
def shipped_model() -> Model:
    """What `python -m training` wrote."""
    return Model(json.loads(files(__package__).joinpath("weights.json").read_bytes()))


def holding(facts: Mapping[str, object]) -> list[str]:
    """The names of the facts that are true."""
    return [name for name, fact in facts.items() if fact]


def scale(name: str, *steps: float) -> Callable[[float], list[str]]:
    """Turns a number into one feature for each step that it reaches, so that near numbers weigh alike."""
    names = [f"{name} ≥ {step}" for step in steps]
    reached = [names[:count] for count in range(len(steps) + 1)]
    return lambda number: reached[bisect_right(steps, number)]
