"""The fast, factored network against slow and literal versions, on tiny inputs."""

import math
from itertools import product

import pytest
import torch
from rankers import (
    PLANTS,
    corpus_of,
    judged,
    plant_dialogs,
    randomized,
    system_turns,
    transcript_before,
)

from parlai_pmem.ranking.guards import Guards
from parlai_pmem.ranking.inputs.vocabulary import unpack
from parlai_pmem.ranking.layers.memories import MAX_AGE

DAYS = ["Monday", "Friday", "Sunday"]
LIGHTS = ["shade", "full sun", "half shade"]
EVERY_CANDIDATE = [
    "Welcome, friend!",
    "Yes?",
    *(f"api_call {light} {day}" for light, day in product(LIGHTS, DAYS)),
    *(f"{name} is {price} euros." for name, _, price, _ in PLANTS.rows),
    *(f"{row[0]} comes on {day}." for row, day in product(PLANTS.rows, DAYS)),
    *(f"See {row[3]}" for row in PLANTS.rows if row[3]),
]
# Without these, two templates no longer take every filling, and must be listed row by row.
PARTIAL_LIST = [
    text
    for text in EVERY_CANDIDATE
    if text not in ("api_call half shade Monday", "Fig comes on Friday.")
]
PARTS = ["context_memory", "profile_embedding", "tendency_weights", "global_memory", "preference"]


@pytest.fixture
def unguarded(monkeypatch):
    """So that each candidate has a probability, where it is true or not."""
    monkeypatch.setattr(Guards, "restrict", lambda _, scores, __: scores.without_blanks())


def embed(table, packed):
    return sum((table.weight[id] for id in unpack(packed)), torch.zeros(table.weight.shape[1]))


def algorithm_1(ranker, transcript, texts):
    """One turn and one candidate at a time, as the paper writes it."""
    net, config, featurizer = ranker.network, ranker.config, ranker.policy.featurizer
    query = transcript.query()
    q = q_global = embed(net.A, query.words)
    m = [embed(net.A, words) for words in transcript.memory[: query.time]][-config.memory_size :]
    if config.context_memory:
        ages = net.context_memory.ages
        m = [each + ages[min(len(m) - 1 - i, MAX_AGE - 1)] for i, each in enumerate(m)]
    similar = ranker.policy.similar_users
    m_global = [
        net.A.weight[similar.utterances[utterance]].sum(0)
        for utterance, count in similar.counts[similar.memory_for(transcript.profile)]
        for _ in range(count)
    ]
    p = sum(net.P.weight[id] for id in transcript.profile)

    def read(query, memory, R):
        alpha = torch.stack([query @ each for each in memory]).softmax(0)
        return R(sum(a * each for a, each in zip(alpha, memory, strict=True)))

    for _ in range(config.hops):
        o = read(q, m, net.context_memory.R) if config.context_memory else 0
        q = q + o + (p if config.profile_embedding else 0)
        if config.global_memory:
            q_global = q_global + read(q_global, m_global, net.global_memory.R)
    q = q + q_global if config.global_memory else q

    logits = []
    for text in texts:
        r = embed(net.W, featurizer.response(featurizer.reader.candidate(text).template))
        logit = q @ ((p @ r).sigmoid() * r if config.tendency_weights else r)
        for row, cells in enumerate(PLANTS.rows, 1):
            if config.preference and row in transcript.state.items:
                v = sum(net.E.weight[id] for id in transcript.profile).relu()
                if cells[0] in text or (cells[3] and cells[3] in text):
                    logit = logit + sum(v[j] for j, c in enumerate(cells) if c and c in text)
        logits.append(logit)
    return torch.stack(logits).softmax(0)


def distribution(ranker, transcript, size):
    (reply,) = ranker.policy.rank([transcript]).replies(alternatives=size + 5)
    return {each.text: each.probability for each in (reply, *reply.alternatives)}


@pytest.mark.parametrize("without", [None, *PARTS])
@torch.no_grad()
def test_network_is_algorithm_1(without):
    corpus = corpus_of(plant_dialogs(), PLANTS, EVERY_CANDIDATE)
    ranker = randomized(
        corpus, grounding=False, memory_size=6, **({without: False} if without else {})
    )
    dialog = corpus.dialogs("train")[0]
    for at, _ in system_turns(dialog):
        transcript = transcript_before(ranker, dialog, at)
        found = distribution(ranker, transcript, len(EVERY_CANDIDATE))
        expected = algorithm_1(ranker, transcript, EVERY_CANDIDATE).tolist()
        assert [found[text] for text in EVERY_CANDIDATE] == pytest.approx(expected, abs=1e-4)


def score_each_string(ranker, transcript, texts):
    scores = ranker.policy.rank([transcript]).scores
    read = ranker.policy.featurizer.reader.candidate
    located = [ranker.policy.candidates.locate(text, read(text)) for text in texts]
    totals = {}
    for text, (template, *keys) in zip(texts, located, strict=True):
        totals[text] = float(scores.templates[0, template])
        for factor, key in zip(scores.tables.factors[template].tolist(), keys, strict=True):
            known = scores.keys[0, scores.tables.takes_mentions[factor]].tolist()
            totals[text] += float(
                scores.choices[0, factor, known.index(key) if key in known else 0]
            )
    return totals


@pytest.mark.parametrize(
    ("supplied", "texts"),
    [(EVERY_CANDIDATE, EVERY_CANDIDATE), (PARTIAL_LIST, PARTIAL_LIST)],
    ids=["complete list", "partial list"],
)
def test_factored_scorer_equals_scoring_every_string(supplied, texts, unguarded):
    corpus = corpus_of(plant_dialogs(), PLANTS, supplied)
    ranker = randomized(corpus)
    assert ranker.policy.candidates.count == len(texts)
    assert len(ranker.policy.candidates.open) == (2 if texts is PARTIAL_LIST else 4)
    for dialog in corpus.dialogs("train")[:2]:
        for at, _ in system_turns(dialog):
            transcript = transcript_before(ranker, dialog, at)
            scores = score_each_string(ranker, transcript, texts)
            total = sum(map(math.exp, scores.values()))
            expected = {text: math.exp(score) / total for text, score in scores.items()}
            found = distribution(ranker, transcript, len(texts))
            assert found == pytest.approx(expected, abs=1e-5)
            assert list(found.values()) == sorted(found.values(), reverse=True)

            ranking = ranker.policy.rank([transcript] * len(texts))
            best = ranking.replies()[0].text
            assert best == next(iter(found))
            ranks, losses = judged(ranker, ranking, texts)
            ties_lose = [sum(s >= scores[text] - 1e-6 for s in scores.values()) for text in texts]
            assert ranks == [1 if t == best else n for t, n in zip(texts, ties_lose, strict=True)]
            assert losses == pytest.approx([-math.log(expected[t]) for t in texts], abs=1e-3)


def test_without_a_list_the_same_scores_are_shared_among_the_strings_with_a_source():
    corpus = corpus_of(plant_dialogs(), PLANTS)
    ranker, dialog = randomized(corpus), corpus.dialogs("train")[0]
    transcript = transcript_before(ranker, dialog, 4)
    found = distribution(ranker, transcript, len(EVERY_CANDIDATE))
    known = " ".join([dialog.turns[2].text, *dialog.turns[3].result.names])
    named = [row[0] for row in PLANTS.rows] + DAYS
    assert not any(name in text and name not in known for text in found for name in named)
    scores = score_each_string(ranker, transcript, list(found))
    total = sum(map(math.exp, scores.values()))
    assert len(found) > 3
    assert found == pytest.approx({t: math.exp(s) / total for t, s in scores.items()}, abs=1e-5)


def test_a_turns_own_candidates_score_as_they_do_among_all(unguarded):
    corpus = corpus_of(plant_dialogs(), PLANTS, EVERY_CANDIDATE)
    ranker = randomized(corpus)
    transcript = transcript_before(ranker, corpus.dialogs("train")[0], 4)
    own = EVERY_CANDIDATE[::5]
    among_all = distribution(ranker, transcript, len(EVERY_CANDIDATE))
    reply, _ = ranker.policy.rank([transcript] * 2, [own, EVERY_CANDIDATE[1:4]]).replies(
        len(own) + 3
    )
    total = sum(among_all[text] for text in own)
    assert {each.text: each.probability for each in (reply, *reply.alternatives)} == pytest.approx(
        {text: among_all[text] / total for text in own}, abs=1e-4
    )


def test_a_label_that_is_no_candidate_ranks_after_them_all():
    corpus = corpus_of(plant_dialogs(), PLANTS, PARTIAL_LIST)
    ranker = randomized(corpus)
    labels = ["Fig comes on Friday.", "Never heard of it.", "ALOE is 7 euros.", None]
    ranking = ranker.policy.rank([transcript_before(ranker, corpus.dialogs("train")[0], 4)] * 4)
    assert judged(ranker, ranking, labels) == ([len(PARTIAL_LIST) + 1] * 3, [])
