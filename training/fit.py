"""Fits one question's weights: a softmax over each page's options, with an L2 penalty."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

MIN_SITES = 5  # A rarer feature gets no weight, so none can stand for one site.
SMALLEST_WEIGHT = 0.005


class Example(NamedTuple):
    options: list[list[str]]  # The features of each.
    right: list[bool]  # At least one is.
    weight: float
    site: str
    fold: int | None  # None if it is never held out.


class Problem:
    """One question's examples, as a matrix with a row for each option and a column for each feature."""

    def __init__(self, examples: list[Example]) -> None:
        self._examples = examples
        self._names = sorted({name for each in examples for option in each.options for name in option})
        columns = {name: column for column, name in enumerate(self._names)}
        rows = [[columns[name] for name in option] for each in examples for option in each.options]
        ends = np.cumsum([0, *map(len, rows)])
        self._matrix = sparse.csr_array((np.ones(ends[-1]), [at for row in rows for at in row], ends))
        self._sizes = np.array([len(each.options) for each in examples])
        self._starts = np.cumsum([0, *self._sizes[:-1]])
        self._is_right = np.array([right for each in examples for right in each.right])
        self._features_by_site: dict[tuple[str, int | None], set[str]] = defaultdict(set)
        for each in examples:
            self._features_by_site[each.site, each.fold].update(*each.options)

    def fit(self, penalty: float, without_fold: int) -> dict[str, float]:
        """The weights under which the right options of each page, together, are likeliest."""
        sites: Counter[str] = Counter()
        for (_, fold), features in self._features_by_site.items():
            if fold != without_fold:
                sites.update(features)
        columns = [column for column, name in enumerate(self._names) if sites[name] >= MIN_SITES]
        matrix = self._matrix[:, columns]
        page_weights = np.array([each.weight * (each.fold != without_fold) for each in self._examples])
        option_weights = np.repeat(page_weights, self._sizes)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            scores = matrix @ weights
            shares, log_all = self._softmax(scores)
            right_shares, log_right = self._softmax(np.where(self._is_right, scores, -np.inf))
            slope = matrix.T @ ((shares - right_shares) * option_weights) + penalty * weights
            return page_weights @ (log_all - log_right) + penalty * weights @ weights / 2, slope

        start = np.zeros(len(columns))
        best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
        weights = {self._names[at]: round(float(weight), 3) for at, weight in zip(columns, best, strict=True)}
        return {name: weight for name, weight in weights.items() if abs(weight) >= SMALLEST_WEIGHT}

    def _softmax(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each option's share of its page, and the log of each page's total."""
        peaks = np.maximum.reduceat(scores, self._starts)
        odds = np.exp(scores - np.repeat(peaks, self._sizes))
        totals = np.add.reduceat(odds, self._starts)
        return odds / np.repeat(totals, self._sizes), peaks + np.log(totals)
