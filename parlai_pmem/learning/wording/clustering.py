"""Groups the turns that only their words and their place in the dialog tell apart.

K-means first cuts them too finely by their words. Two groups then merge while one distribution
explains both better than two do, so the number of replies follows from the logs.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln

from parlai_pmem.learning.wording.roles import Turn
from parlai_pmem.replies.inventory import LEFT
from parlai_pmem.text import english

_TURNS_PER_GROUP, _MOST_GROUPS = 5, 120


class _Weights(NamedTuple):
    words: float
    question: float
    place: float


# Paraphrases differ in their words, and a text's words repeat one another's evidence. What tells
# answers apart is their question, and what tells other turns apart is their place.
_OF_MOVES, _OF_ANSWERS = _Weights(0.15, 0.15, 1.0), _Weights(0.25, 0.8, 0.15)
_WORTH_A_REPLY = 1.5  # nats
_PRIOR = 2.0  # turns
_OTHER_TURNS = 100  # imagined, so that a word which a few turns all have still counts as rare
_ROUNDS, _NEARLY_ALL = 3, 0.8


def clusters(turns: Sequence[Turn]) -> list[list[Turn]]:
    answers = [turn for turn in turns if turn.is_answer]
    others = [turn for turn in turns if not turn.is_answer]
    return [*_clusters(others, _OF_MOVES), *_clusters(answers, _OF_ANSWERS)]


def _clusters(turns: Sequence[Turn], weight: _Weights) -> list[list[Turn]]:
    if len(turns) < _TURNS_PER_GROUP:
        return [[turn] for turn in turns]
    words = _table([*turn.words, *turn.shown] for turn in turns)
    place = _table(map(_place, turns))
    questions = _table(turn.question_words for turn in turns)
    views = (words, weight.words), (questions, weight.question), (place, weight.place)
    table = np.hstack([view for view, _ in views])
    weights = np.concatenate([np.full(view.shape[1], own) for view, own in views])
    groups = _by_words(words)
    for _ in range(_ROUNDS):
        groups = _merged(table, weights, groups)
        groups = _reassigned(np.hstack([words, place]), groups)
    groups = _merged(words, np.ones(words.shape[1]), groups)  # the same words, in other places
    # Farewells differ in every word, and answer the same thanks.
    is_last = np.array([[bool(turn.earlier and not turn.answer)] for turn in turns])
    counts, sizes = _counts(is_last, groups)
    closing = (counts > _NEARLY_ALL * sizes)[groups, 0]
    groups = _merged(questions, np.full(questions.shape[1], weight.question), groups, among=closing)
    return [
        [turns[at] for at in np.flatnonzero(groups == n).tolist()] for n in range(groups.max() + 1)
    ]


def _place(turn: Turn) -> Iterator[str]:
    state, answer = turn.state, turn.answer
    yield from (
        f"after {turn.earlier and turn.earlier.role.act}",
        f"left {state.fact(LEFT)}",
        f"shows {min(len(turn.shown), 2)}",
    )
    yield f"leads to {turn.next_call}"
    yield f"is a question {'?' in turn.words}"
    yield f"is negative {english.denies(turn.use.turn.text)}"
    if answer:
        yield from ("goes on", f"gets a yes {english.is_yes(answer.text)}")
        yield from (f"gets {belief.slot}" for belief in answer.beliefs)


def _table(features: Iterable[Iterable[str]]) -> np.ndarray:
    """[turns, features that recur], of zeros and ones."""
    from sklearn.feature_extraction import DictVectorizer  # slow to import

    table = DictVectorizer(dtype=np.float32).fit_transform(
        {"": 1} | dict.fromkeys(each, 1) for each in features
    )
    return table[:, table.sum(0).flat > np.float32(2)].toarray()


def _by_words(words: np.ndarray) -> np.ndarray:
    from sklearn.cluster import KMeans
    from sklearn.feature_extraction.text import TfidfTransformer

    count = min(len(words) // _TURNS_PER_GROUP, _MOST_GROUPS, len(np.unique(words, axis=0)))
    vectors = TfidfTransformer().fit_transform(words)
    return _renumbered(KMeans(count, n_init=1, random_state=0).fit_predict(vectors))


def _merged(
    table: np.ndarray, weights: np.ndarray, groups: np.ndarray, among: Any = ...
) -> np.ndarray:
    """By the marginal likelihood of independent features, with a beta prior at their rates."""
    rates = (table.sum(0) + 0.5) / (len(table) + _OTHER_TURNS)
    ones, zeros = _PRIOR * rates, _PRIOR * (1 - rates)

    def evidence(counts: np.ndarray, sizes: Any) -> np.ndarray:
        return (betaln(ones + counts, zeros + sizes - counts) - betaln(ones, zeros)) @ weights

    counts, sizes = _counts(table, groups)
    own, may_merge = evidence(counts, sizes), np.isin(np.arange(len(sizes)), groups[among])

    def gains_with(at: int) -> np.ndarray:
        gains = evidence(counts + counts[at], sizes + sizes[at]) - own - own[at]
        is_open = may_merge & may_merge[at] & (sizes[:, 0] > 0) & (np.arange(len(own)) != at)
        return np.where(is_open, gains, -np.inf)

    gains, groups = np.array(list(map(gains_with, range(len(own))))), groups.copy()
    while gains.max() > -_WORTH_A_REPLY:
        kept, gone = divmod(int(gains.argmax()), len(own))
        groups[groups == gone] = kept
        counts[kept] += counts[gone]
        sizes[kept], sizes[gone] = sizes[kept] + sizes[gone], 0
        own[kept] = evidence(counts[kept], sizes[kept])
        gains[gone] = gains[:, gone] = -np.inf
        gains[kept] = gains[:, kept] = gains_with(kept)
    return _renumbered(groups)


def _reassigned(table: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """By naive Bayes."""
    counts, sizes = _counts(table, groups)
    rates = (counts + _PRIOR * (table.sum(0) + 0.5) / (len(table) + 1)) / (sizes + _PRIOR)
    scores = table @ np.log(rates).T + (1 - table) @ np.log1p(-rates).T + np.log(sizes).T
    return _renumbered(scores.argmax(1))


def _counts(table: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    members = np.eye(groups.max() + 1)[groups].T
    return members @ table, members.sum(1, keepdims=True)


def _renumbered(groups: np.ndarray) -> np.ndarray:
    return np.unique(groups, return_inverse=True)[1]
