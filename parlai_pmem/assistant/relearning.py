"""Brings a trained model up to date with its folder in seconds, for a builder who is waiting."""

import random
import time
from collections.abc import Mapping

import torch
from torch import Tensor

from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.devices import one_thread
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.ranking.inputs.vocabulary import Vocabulary
from parlai_pmem.ranking.policy import Policy
from parlai_pmem.trainer import Trainer

UPDATES, MOST_SECONDS = 60, 4
_VOCABULARIES = {  # that number the rows of these weights
    "A.weight": "utterance",
    "W.weight": "response",
    "G.weight": "grounding",
    **dict.fromkeys(("P.weight", "E.weight", "items.profile_weights.weight"), "profile"),
}


def relearnt(trained: Ranker, corpus: Corpus) -> Ranker:
    """With the same tagger. Its updates also rehearse other dialogs, so that those stay right."""
    with one_thread():
        model = Ranker.untrained(corpus, trained.config, trained.device, like=trained)
        model.thresholds = trained.thresholds
        model.network.load_state_dict(_carried_over(trained.policy, model.policy))
        trainer, dialogs = Trainer(model), corpus.dialogs("train")
        rng, until = random.Random(0), time.monotonic() + MOST_SECONDS
        for _ in range(UPDATES):
            trainer.learn(rng.choices(dialogs, k=model.config.dialogs_per_update))
            if time.monotonic() > until:
                break
    return model


@torch.no_grad()
def _carried_over(old: Policy, new: Policy) -> Mapping[str, Tensor]:
    weights, earlier = new.network.state_dict(), old.network.state_dict()
    for name in weights.keys() & earlier.keys():
        own, trained = weights[name], earlier[name]
        if kind := _VOCABULARIES.get(name):
            vocabularies = (getattr(each.featurizer.vocabularies, kind) for each in (new, old))
            if own.shape[1:] == trained.shape[1:]:
                rows, trained_rows = _shared_rows(*vocabularies)
                own[rows] = trained[trained_rows]
        elif own.shape == trained.shape:
            own.copy_(trained)
    return weights


def _shared_rows(new: Vocabulary, old: Vocabulary) -> tuple[list[int], list[int]]:
    shared = [feature for feature in new.ids if feature in old.ids]
    return [0, *map(new.id, shared)], [0, *map(old.id, shared)]
