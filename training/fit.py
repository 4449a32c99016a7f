"""Fits one question's weights: a softmax over each page's options, with an L2 penalty."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

MIN_SITES = 5  # A rarer feature gets no weight, so none can stand for one site.
SMALLEST_WEIGHT = 0.005


class Example(NamedTuple):
    options: list[list[str]]  # The features of each.
    contexts: list[str]
    right: list[bool]  # At least one is.
    weight: float
    site: str
    fold: int | None  # None if it is never held out.


class Problem:
    """One question's examples, with a row for each option and a column for each feature in each context."""

    def __init__(self, examples: list[Example]) -> None:
        self._examples = examples
        self._features = sorted({name for each in examples for option in each.options for name in option})
        self._contexts = sorted({context for each in examples for context in each.contexts})
        columns = {name: column for column, name in enumerate(self._features)}
        rows = [[columns[name] for name in option] for each in examples for option in each.options]
        ends = np.cumsum([0, *map(len, rows)])
        plain = sparse.csr_array((np.ones(ends[-1]), [at for row in rows for at in row], ends))
        is_in = [
            [context in each.contexts for each in examples for _ in each.options]
            for context in self._contexts
        ]
        self._matrix = sparse.hstack(
            [sparse.diags_array(np.array(row, float)) @ plain for row in is_in], format="csr"
        )
        self._sizes = np.array([len(each.options) for each in examples])
        self._starts = np.cumsum([0, *self._sizes[:-1]])
        self._is_right = np.array([right for each in examples for right in each.right])
        sites = np.unique([each.site for each in examples for _ in each.options], return_inverse=True)[1]
        self._options_of_sites = sparse.csr_array((np.ones(len(sites)), (sites, np.arange(len(sites)))))

    def fit(self, penalties: Mapping[str, float], without_fold: int) -> dict[str, dict[str, float]]:
        """By context, the weights under which the right options of each page, together, are likeliest."""
        page_weights = np.array([each.weight * (each.fold != without_fold) for each in self._examples])
        option_weights = np.repeat(page_weights, self._sizes)
        by_site = self._options_of_sites @ sparse.diags_array(option_weights) @ self._matrix
        columns = np.flatnonzero((by_site > 0).sum(axis=0) >= MIN_SITES)
        matrix = self._matrix[:, columns]
        penalty = np.repeat([penalties[context] for context in self._contexts], len(self._features))[columns]

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            scores = matrix @ weights
            shares, log_all = self._softmax(scores)
            right_shares, log_right = self._softmax(np.where(self._is_right, scores, -np.inf))
            slope = matrix.T @ ((shares - right_shares) * option_weights) + penalty * weights
            return page_weights @ (log_all - log_right) + (penalty * weights) @ weights / 2, slope

        start = np.zeros(len(columns))
        best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
        weights: dict[str, dict[str, float]] = {context: {} for context in self._contexts}
        for column, weight in zip(columns, best, strict=True):
            if abs(weight) >= SMALLEST_WEIGHT:
                context, feature = divmod(column, len(self._features))
                weights[self._contexts[context]][self._features[feature]] = round(float(weight), 3)
        return weights

    def _softmax(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each option's share of its page, and the log of each page's total."""
        peaks = np.maximum.reduceat(scores, self._starts)
        odds = np.exp(scores - np.repeat(peaks, self._sizes))
        totals = np.add.reduceat(odds, self._starts)
        return odds / np.repeat(totals, self._sizes), peaks + np.log(totals)
