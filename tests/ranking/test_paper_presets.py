"""The paper's presets against a slow, literal reading, on data in the shape of its corpus."""

import random

import pytest
import torch
from rankers import (
    PRESETS,
    accuracy,
    corpus_of,
    judged,
    outcomes,
    randomized,
    system,
    system_turns,
    trained,
    transcript_before,
    untrained,
    user,
)

from parlai_pmem import InputError
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.ranking.config import RankerConfig

SENTENCES = {"kid": ("yo", "try", "get"), "elder": ("good day", "consider", "please use")}


def gyms(count):
    areas = "east", "west"
    rows = [[f"gym_{n}", areas[n % 2], f"gym_{n}_phone", f"gym_{n}_site"] for n in range(count)]
    candidates = [f"api_call {area}" for area in areas]
    for hello, offer, give in SENTENCES.values():
        candidates += hello, *(f"{offer} {row[0]}" for row in rows)
        candidates += (f"{give} {cell}" for row in rows for cell in row[2:])
    return KnowledgeBase(["name", "area", "phone", "site"], rows), candidates


def visits(rows, count):
    rng = random.Random(0)
    for _ in range(count):
        age, (first, second) = rng.choice(list(SENTENCES)), rng.sample(rows, 2)
        hello, offer, give = SENTENCES[age]
        turns = [
            user("hello"),
            system(hello),
            user(f"a gym in the {first[1]}"),
            system(f"api_call {first[1]}", results=[first[0], second[0], rows[0][0]]),
            system(f"{offer} {first[0]}"),
            user("another"),
            system(f"{offer} {second[0]}"),
            user("contact"),
            system(f"{give} {second[3 if age == 'kid' else 2]}"),
        ]
        yield {"profile": {"age": age, "hand": rng.choice(["left", "right"])}, "turns": turns}


GYMS, CANDIDATES = gyms(12)
TRAINING = corpus_of(visits(GYMS.rows[:6], 60), GYMS, CANDIDATES)
NEW_GYMS = corpus_of(visits(GYMS.rows[6:], 20)).dialogs("train")


def literal_scores(ranker, dialog, position):
    """Sections 3 and 4 from the texts, with nothing factored, merged or shared between turns."""
    net, config, vocabularies = ranker.network, ranker.config, ranker.policy.featurizer.vocabularies

    def heard(text, speaker="user"):
        ids = map(vocabularies.utterance.id, [f"m{speaker}", *(f"w{w}" for w in text.split())])
        return sum(net.A.weight[id] * bool(id) for id in ids)

    def read(query, memory, module):
        weights = torch.stack([query @ each for each in memory]).softmax(0)
        return module.R(sum(a * each for a, each in zip(weights, memory, strict=True)))

    turns = list(dialog.turns[:position])
    silence = net.A.weight[vocabularies.utterance.id("msilence")]
    q = q_global = heard(turns.pop().text) if turns[-1].speaker == "user" else silence
    m = [net.A.weight[vocabularies.utterance.id("mstart")]]
    if config.profile_words == "utterance":
        m.append(heard(" ".join(dialog.profile.values())))
    grades = {}
    for turn in turns:
        m.append(heard(turn.text, turn.speaker))
        for name in dict.fromkeys(turn.result.names if getattr(turn, "result", None) else ()):
            row, grades[name] = GYMS.rows[GYMS.find(name)], 0
            m += (heard(f"{name} {GYMS.columns[at]} {row[at]}") for at in (1, 2, 3))
        if (name := turn.text.split()[-1]) in grades:
            grades = {other: min(grade, 1) for other, grade in grades.items()} | {name: 2}

    ids = [vocabularies.profile.id(f"{key}={value}") for key, value in dialog.profile.items()]
    p = net.P.weight[ids].sum(0) if config.profile_embedding else 0
    if not config.context_attention:
        q = q + sum(m)
    for _ in range(config.hops * config.context_attention):
        timed = [each + net.context_memory.indices[at] for at, each in enumerate(m)]
        o = read(q, timed, net.context_memory)
        if config.profile_words == "split":
            o = o + read(q, list(map(heard, dialog.profile.values())), net.profile_memory)
        q = q + o + p
    if config.global_memory:
        similar = ranker.policy.similar_users
        m_global = [
            net.A.weight[similar.utterances[utterance]].sum(0)
            for utterance, count in similar.counts[similar.memory_for(ids)]
            for _ in range(count)
        ]
        for _ in range(config.hops):
            q_global = q_global + read(q_global, m_global, net.global_memory)
        q = q + q_global

    places = {row[at]: (row[0], at) for row in GYMS.rows for at in (0, 2, 3)}
    scores = []
    for text in CANDIDATES:
        item, column = places.get(text.split()[-1], (None, 0))
        words = [f"w{word}" for word in text.split()]
        words += [f"m{GYMS.columns[column]}"] * bool(item and config.column_words)
        r = sum(net.W.weight[id] * bool(id) for id in map(vocabularies.response.id, words))
        score = q @ ((p @ r).sigmoid() * r if config.tendency_weights else r)
        if config.preference and item in grades and (config.mentioned != "named" or grades[item]):
            v = net.E.weight[ids].sum(0).relu().view(-1, len(GYMS.columns))
            score = score + v[grades[item] * (config.mentioned == "graded"), column]
        scores.append(score)
    return torch.stack(scores)


READINGS = {
    **PRESETS,
    "known": PRESETS["personalized_memn2n"] | {"mentioned": "known", "column_words": False},
    "named": PRESETS["preference_model"] | {"mentioned": "named"},
}


@pytest.mark.parametrize("name", READINGS)
@torch.no_grad()
def test_a_preset_scores_as_its_equations_do(name):
    ranker = randomized(TRAINING, **READINGS[name])
    assert len(ranker.policy.candidates.tables.wordings.counts) < len(
        CANDIDATES
    )  # some were merged
    for dialog in (TRAINING.dialogs("train")[0], NEW_GYMS[0]):
        for at, _ in system_turns(dialog):
            scores = literal_scores(ranker, dialog, at)
            ranking = ranker.policy.rank([transcript_before(ranker, dialog, at)] * len(CANDIDATES))
            best = ranking.replies()[0].text
            assert best == ranking.replies(alternatives=2)[0].text
            assert scores[CANDIDATES.index(best)] >= scores.max() - 1e-3
            ranks, losses = judged(ranker, ranking, CANDIDATES)
            assert losses == pytest.approx((-scores.log_softmax(0)).tolist(), abs=2e-3)
            for text, rank, score in zip(CANDIDATES, ranks, scores, strict=True):
                fewest, most = (int((scores >= score + slack).sum()) for slack in (1e-3, -1e-3))
                assert text == best or fewest < rank <= max(most, 2)


@pytest.mark.parametrize(
    ("name", "knows_contacts"),
    [("personalized_memn2n", True), ("memn2n", False), ("supervised_embeddings", False)],
)
def test_only_the_preference_finds_the_contact_of_an_unseen_item(name, knows_contacts):
    kb, candidates = gyms(200)
    corpus = corpus_of(visits(kb.rows[:150], 300), kb, candidates)
    ranker = trained(corpus, updates=200, **PRESETS[name] | {"embedding_size": 32})
    pairs = outcomes(ranker, corpus_of(visits(kb.rows[150:], 20)).dialogs("train"))
    assert accuracy(pairs[::5]) == 1  # the greeting's tone
    assert (accuracy(pairs[4::5]) > 0.7) == knows_contacts


def test_a_live_conversation_is_read_as_its_log_is():
    ranker = trained(
        TRAINING, updates=150, **PRESETS["personalized_memn2n"] | {"embedding_size": 32}
    )
    chat = ranker.start({"age": "kid", "hand": "left"})
    live = [
        r for text in ("hello", "a gym in the east", "another", "contact") for r in chat.send(text)
    ]
    (logged,) = ranker.predict([chat.conversation.dialog])
    assert any("gym_" in reply.text for reply in live[:-1])
    assert [r.probability for r in live] == pytest.approx([r.probability for r in logged], abs=1e-4)


def test_an_update_holds_about_64_turns():
    assert untrained(TRAINING, **PRESETS["memn2n"]).config.dialogs_per_update == 13


def test_the_controls_global_memory_tells_nothing_of_the_profile():
    def memories(name):
        ranker = untrained(TRAINING, **PRESETS[name])
        profiles = (transcript_before(ranker, dialog, 0).profile for dialog in NEW_GYMS)
        return set(map(ranker.policy.similar_users.memory_for, profiles))

    assert len(memories("global_memory_random")) == 1 < len(memories("global_memory"))


def test_an_option_that_grounding_would_ignore_is_refused():
    with pytest.raises(InputError, match=r"--margin 0\.1: needs --grounding false"):
        RankerConfig(margin=0.1)
