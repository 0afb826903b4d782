"""Fits the classifier that tells which reply a logged turn is."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.dialogs.people import support
from parlai_pmem.text.word_weights import BIAS, WordWeights

_NEGLIGIBLE = 0.1
_EXAMPLE = 3.0  # its weight against the penalty

Example = tuple[Dialog, Collection[str]]  # with its features


def one_of(examples: Sequence[Example], labels: Sequence[str], least: int) -> WordWeights:
    if len(names := sorted(set(labels))) < 2:
        return WordWeights(names)
    features, table = _table(examples, least)
    rows = _fitted(table, labels)
    return _pruned(names, features, np.vstack([-rows, rows]) if len(names) == 2 else rows)


def _table(examples: Sequence[Example], least: int) -> tuple[list[str], Any]:
    """Only the features that enough people have, as they are stored."""
    from sklearn.feature_extraction import DictVectorizer  # slow to import

    by_dialog: dict[Dialog, list[str]] = defaultdict(list)
    for dialog, features in examples:
        by_dialog[dialog] += features
    people, vectorizer = support(by_dialog, by_dialog.__getitem__), DictVectorizer()
    table = vectorizer.fit_transform(
        {"#": 0} | {each: 1 for each in features if people[each] >= least}
        for _, features in examples
    )
    return [BIAS, *vectorizer.feature_names_], table


def _fitted(table: Any, labels: Sequence[object]) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(tol=1e-3, max_iter=1000).fit(table, labels, [_EXAMPLE] * len(labels))
    return np.column_stack([model.intercept_, model.coef_])


def _pruned(labels: Sequence[str], features: Sequence[str], rows: np.ndarray) -> WordWeights:
    weights: dict[str, list[tuple[int, float]]] = defaultdict(list)
    for label, feature in np.argwhere(abs(rows) >= _NEGLIGIBLE).tolist():
        weights[features[feature]].append((label, round(float(rows[label, feature]), 2)))
    return WordWeights(labels, dict(weights))
