"""What the training turns are like: which reply a question asks for, and whether it is in scope.

A landmark is the mean vector of a few like turns, from enough people to be no one's own. Kernel
ridge regression over the landmarks scores the answers. The cosine with the nearest one tells a
turn that is in scope, as a softmax is sure of everything.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

MOST_ANSWERS, MOST_LANDMARKS = 1000, 1500
_ASKED = 0.3  # an answer's score
_LEAST_GROUP, _RECENT = 3, 64
_SHARPNESS, _RIDGE = 3.0, 0.1
_SAME_WORDING = 0.8  # logs repeat themselves with small changes, as new users won't
# What few texts can't tell: where scope ends, and how sharply, on a scale that runs from the
# cosine of two unrelated texts to 1. It weighs as much as this many texts.
_USUAL_EDGE, _USUAL_SLOPE, _USUAL_TEXTS = 0.53, 15.0, 1000


@dataclass
class Exemplar:
    """A distinct text of the training dialogs."""

    vector: np.ndarray
    people: set[Hashable] = field(default_factory=set)  # none for the builder's own words
    answers: set[str] = field(default_factory=set)  # the replies to it, if it is a question
    is_reply: bool = False  # an answer's own words, which stand in for one more question


@dataclass
class Exemplars:
    replies: Sequence[str]  # those that answer questions
    sole: Collection[str]  # and of those, the ones that a question's words alone call for
    landmarks: np.ndarray  # [L, width]
    weights: np.ndarray  # [L + width, 1 + replies]; column 0 is for all other replies
    calibration: np.ndarray  # from the nearest landmark's cosine to a logit: slope and intercept

    def __post_init__(self) -> None:
        self._compared = lru_cache(_RECENT)(self._compare)  # one turn asks several times

    @classmethod
    def none(cls) -> Self:
        return cls((), (), *[np.zeros(0)] * 3)

    def answers(self, vector: np.ndarray) -> np.ndarray:
        """[1 + replies]: near 1 for the reply that it asks for, and near 0 for the others."""
        return self._compared(vector.tobytes())[0]

    def asked(self, vector: np.ndarray) -> str:
        """The name of the reply that it clearly asks for, or ""."""
        scores = self.answers(vector)
        return self.replies[int(scores.argmax()) - 1] if scores.max() > _ASKED else ""

    def scope_logit(self, vector: np.ndarray) -> float:
        slope, intercept = self.calibration
        return float(slope * self._compared(vector.tobytes())[1] + intercept)

    def _compare(self, packed: bytes) -> tuple[np.ndarray, float]:
        """Its `answers`, and its cosine with the nearest landmark."""
        vector = np.frombuffer(packed, np.float32)
        cosines = self.landmarks.reshape(-1, len(vector)) @ vector
        answers = _features(vector, cosines) @ self.weights if self.replies else _NO_ANSWERS
        return answers, cosines.max(initial=-1)

    def describe(self) -> dict[str, Any]:
        return {"replies": self.replies, "sole": sorted(self.sole)}

    def tensors(self) -> dict[str, Tensor]:
        names = ("landmarks", "weights", "calibration")
        return {name: torch.from_numpy(getattr(self, name)) for name in names}

    @classmethod
    def from_description(
        cls, description: Mapping[str, Any], tensors: Mapping[str, Tensor]
    ) -> Self:
        arrays = {name: each.numpy() for name, each in tensors.items()}
        return cls(description["replies"], frozenset(description["sole"]), **arrays)

    @classmethod
    def fit(
        cls,
        exemplars: Sequence[Exemplar],
        sole: Collection[str],
        off_topic: np.ndarray,
        min_dialogs: int,
    ) -> Self:
        replies = sorted({name for each in exemplars for name in each.answers})
        vectors = np.array([each.vector for each in exemplars]).reshape(-1, off_topic.shape[1])
        groups = list(_groups(exemplars, vectors, min_dialogs))
        sums = np.array([vectors[each].sum(0) for each in groups]).reshape(-1, vectors.shape[1])
        landmarks = _unit(sums).astype(np.float32)
        columns = {name: at for at, name in enumerate(replies, 1)}
        targets = np.zeros((len(exemplars), 1 + len(replies)))
        for row, each in zip(targets, exemplars, strict=True):
            row[[columns[name] for name in each.answers]] = 1
        shared = [at for group in groups for at in group]  # the others are each one user's
        weights = (
            _ridge(vectors[shared], targets[shared], landmarks) if replies else np.zeros((0, 1))
        )

        # Each text is compared as if it were new; and an answer's, as if that were left out.
        cosines = vectors @ landmarks.T
        for at, group in enumerate(groups):
            cosines[group, at] = (vectors[group] * _unit(sums[at] - vectors[group])).sum(1)
        cosines[cosines > _SAME_WORDING] = 0
        is_said = np.array([not each.is_reply for each in exemplars], bool)
        of_landmarks = targets[[group[0] for group in groups]]
        held_out = np.where(targets @ of_landmarks.T > 0, -1, cosines)[is_said & targets.any(1)]
        calibration = _calibration(
            float((off_topic @ off_topic.T).mean()),
            *(
                each.max(1, initial=0)
                for each in (cosines[is_said], held_out, off_topic @ landmarks.T)
            ),
        )
        return cls(replies, sole, landmarks, weights.astype(np.float32), calibration)


_NO_ANSWERS = np.zeros(1, np.float32)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-6)


def _kernel(cosines: np.ndarray) -> np.ndarray:
    return np.exp(_SHARPNESS * (cosines - 1))


def _features(vectors: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    return np.concatenate([_kernel(cosines), vectors], axis=-1)


def _ridge(vectors: np.ndarray, targets: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """By Nyström's method, beside a linear term."""
    features, count = _features(vectors, vectors @ landmarks.T).astype(float), len(landmarks)
    penalty = np.eye(features.shape[1])
    penalty[:count, :count] = _kernel(landmarks @ landmarks.T) + 1e-4 * np.eye(count)
    return np.linalg.solve(features.T @ features + _RIDGE * penalty, features.T @ targets)


def _groups(exemplars: Sequence[Exemplar], vectors: np.ndarray, least: int) -> Iterator[list[int]]:
    """While they are few, the texts that no one user owns are landmarks as they stand."""
    size = -(-len(exemplars) // MOST_LANDMARKS)
    alike: dict[frozenset[str], list[int]] = defaultdict(list)
    for at, each in enumerate(exemplars):
        is_shared = not each.people or len(each.people) >= least
        if each.is_reply or (is_shared and size < _LEAST_GROUP):
            yield [at]
        else:
            alike[frozenset(each.answers)].append(at)
    size, lone = max(size, least, _LEAST_GROUP), []
    for members in alike.values():
        lone += members * (len(members) < least)
    for members in [*(each for each in alike.values() if len(each) >= least), lone]:
        for group in _neighbours(np.array(members, int), vectors, size):
            owners = [exemplars[at].people for at in group]
            if not any(owners) or len(set().union(*owners)) >= least:
                yield group


def _neighbours(left: np.ndarray, vectors: np.ndarray, size: int) -> Iterable[list[int]]:
    """Groups of this size, from the outermost texts inward. The last takes the remainder."""
    own = vectors[left]
    is_free = np.ones(len(left), bool)
    for seed in np.argsort(own @ own.sum(0), kind="stable"):
        if is_free[seed]:
            free = np.flatnonzero(is_free)
            nearest = np.argsort(-(own @ own[seed])[free], kind="stable")
            taken = free[nearest[: size if len(free) >= 2 * size else None]]
            is_free[taken] = False
            yield left[taken].tolist()


def _calibration(unrelated: float, inside: np.ndarray, *outside: np.ndarray) -> np.ndarray:
    """Logistic regression at even odds. Each kind of stand-in for out-of-scope weighs the same."""
    from sklearn.linear_model import LogisticRegression  # slow to import

    usual = (
        _USUAL_SLOPE * np.array([1, -unrelated - _USUAL_EDGE * (1 - unrelated)]) / (1 - unrelated)
    )
    if len(inside) < _USUAL_TEXTS / 10:
        return usual.astype(np.float32)
    kinds = [each for each in outside if len(each)]
    shares = [np.full(len(each), 1 / len(each) / len(kinds)) for each in kinds]
    weights = np.concatenate([np.full(len(inside), 1 / len(inside)), *shares])
    cosines = np.concatenate([inside, *kinds])[:, None]
    fitted = LogisticRegression().fit(cosines, np.arange(len(cosines)) < len(inside), 1e4 * weights)
    own = [fitted.coef_[0, 0], fitted.intercept_[0]]
    return np.average([own, usual], 0, [len(inside), _USUAL_TEXTS]).astype(np.float32)
