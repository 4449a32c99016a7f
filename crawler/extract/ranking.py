"""Ranks the possible answers to a question by the learned weights of their named features."""

import json
import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from importlib.resources import files
from itertools import repeat
from typing import Any, Generic, NamedTuple, TypeVar

from shardcrawl.crawler.extract.model import Candidate

SHOWN_CANDIDATES = 6
SHOWN_FEATURES = 8
IN_CONTEXT = " / "

Value = TypeVar("Value")
Weights = Mapping[str, float]  # By feature. One that is missing weighs nothing.
Model = Mapping[str, Weights]  # By question: title, authors, date and kind.


class Option(NamedTuple, Generic[Value]):
    """One possible answer, as one place on the page gives it."""

    text: str  # Empty for the answer "none".
    value: Value
    features: list[str]


class Ranking(Sequence[Candidate], Generic[Value]):
    """A softmax over the options' sums of weights. Options with the same text add up their chances.

    As a sequence it holds the best distinct texts. Their reasons are only worked out if somebody asks.
    """

    def __init__(self, options: Sequence[Option[Value]], weights: Weights) -> None:
        self._weights = weights
        scores = [sum(map(weights.get, option.features, repeat(0.0))) for option in options]
        top = max(scores, default=0.0)
        self._odds: dict[str, float] = {}
        for option, score in zip(options, scores, strict=True):
            self._odds[option.text] = self._odds.get(option.text, 0.0) + math.exp(score - top)
        order = sorted(range(len(options)), key=lambda at: (-self._odds[options[at].text], -scores[at]))
        self.options = [options[at] for at in order]  # Best first. Of equals, the earlier one.

    def chance(self, option: Option[Value]) -> float:
        return self._odds[option.text] / sum(self._odds.values())

    def pulls(self, option: Option[Value]) -> dict[str, float]:
        """What each fact weighs in all: with its weights in contexts, and over all the steps of a scale."""
        totals: dict[str, float] = {}
        names = {}
        for feature in option.features:
            fact = feature.rpartition(IN_CONTEXT)[2]
            measure = fact.partition(" ≥ ")[0]
            totals[measure] = totals.get(measure, 0.0) + self._weights.get(feature, 0.0)
            names[measure] = fact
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


@cache
def shipped_model() -> Model:
    """What `python -m training` wrote."""
    model: Model = json.loads(files(__package__).joinpath("weights.json").read_bytes())
    return model


def holding(facts: Mapping[str, object]) -> list[str]:
    """The names of the facts that are true."""
    return [name for name, fact in facts.items() if fact]


def scale(name: str, *steps: float) -> Callable[[float], list[str]]:
    """Turns a number into one feature for each step that it reaches, so that near numbers weigh alike."""
    names = [f"{name} ≥ {step}" for step in steps]
    reached = [names[:count] for count in range(len(steps) + 1)]
    return lambda number: reached[bisect_right(steps, number)]


def in_contexts(features: list[str], contexts: Iterable[str]) -> list[str]:
    """The features, and again for each context, such as a forum, in which they may weigh differently."""
    return features + [f"{context}{IN_CONTEXT}{feature}" for context in contexts for feature in features]
