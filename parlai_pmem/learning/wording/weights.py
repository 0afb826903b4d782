"""Fits the classifiers that read logged turns and users' questions."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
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


def any_of(
    examples: Sequence[Example],
    labels: Sequence[Collection[str]],
    cues: Mapping[str, Collection[str]],
    least: int,
) -> WordWeights:
    """For each label in `cues`, whose words call for it however seldom the examples have them."""
    features, table = _table(examples, least)
    features += sorted({word for words in cues.values() for word in words} - set(features))
    rows = np.zeros((len(cues), len(features)))
    for row, (name, words) in zip(rows, cues.items(), strict=True):
        is_given = [name in each for each in labels]
        if any(is_given) and not all(is_given):
            row[: 1 + table.shape[1]] = _fitted(table, is_given)[0]
        for at in map(features.index, words):
            without = sum(
                features[at] in own
                for (_, own), hit in zip(examples, is_given, strict=True)
                if not hit
            )
            if without * 2 <= sum(is_given):
                row[at] = max(row[at], 2 - row[0])
    return _pruned(list(cues), features, rows)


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
