"""The tagger's parts, each against brute force, its formula, or an outside scorer."""

import calendar
import itertools
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from seqscore.scoring import score_label_sequences
from tagging_helpers import asks, bookings, corpus_of, preset, train, user

from parlai_pmem import InputError, Tagger
from parlai_pmem.dialogs import bio
from parlai_pmem.dialogs.events import USER, Say, Span
from parlai_pmem.tagging import augmentation, cca, markup
from parlai_pmem.tagging.augmentation import Augmenter
from parlai_pmem.tagging.config import TaggerConfig
from parlai_pmem.tagging.layers.decoder import Decoder
from parlai_pmem.tagging.layers.lstm import read_rows
from parlai_pmem.tagging.layers.memory import Entries, Memory
from parlai_pmem.tagging.layers.rows import Rows
from parlai_pmem.tagging.scoring import SpanCounts
from parlai_pmem.tagging.vocabulary import signal
from parlai_pmem.tagging.word_vectors import read_word_vectors
from parlai_pmem.text.tokens import tokenize


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("at 7pm,ok", ["at", "7", "pm", ",", "ok"]),
        ("Jose\u0301\u00a0\u200bनमस्ते", ["Jose\u0301", "नमस्ते"]),
        ("去北京abc👍🏽", ["去", "北", "京", "abc", "👍🏽"]),
        ("ไปที่", ["ไ", "ป", "ที่"]),
        (" ", [""]),
    ],
)
def test_tokens(text, tokens):
    assert tokenize(text).texts == tokens


@settings(deadline=None, database=None)
@given(st.text())
def test_tokens_keep_their_places_and_lose_no_letter(text):
    tokens = tokenize(text)
    assert [text[start:end] for _, start, end in zip(*tokens, strict=True)] == tokens.texts
    assert list(filter(str.isalnum, "".join(tokens.texts))) == list(filter(str.isalnum, text))


@pytest.mark.parametrize("crf", [True, False])
def test_the_decoder_against_every_path(crf):
    torch.manual_seed(0)
    decoder, lengths = Decoder(slots=2, crf=crf), [4, 1, 3]
    if crf:
        torch.nn.init.normal_(decoder.learnt)
    scores, rows = 2 * torch.randn(sum(lengths), 5), Rows(lengths, torch.device("cpu"))
    gold, loss, chunks = [[1, 2, 3, 0], [3], [0, 1, 1]], 0, 0
    decoded = decoder.decode(scores, rows)
    for turn, tags, result in zip(scores.split(lengths), gold, decoded, strict=True):
        paths = list(itertools.product(range(5), repeat=len(turn)))
        table = torch.tensor(paths)
        before = torch.nn.functional.pad(table[:, :-1], (1, 0))
        totals = (turn[torch.arange(len(turn)), table] + decoder.transitions[before, table]).sum(1)
        chances = dict(zip(paths, totals.softmax(0).tolist(), strict=True))
        loss -= totals.log_softmax(0)[paths.index(tuple(tags))].item()
        assert tuple(result.tags) == max(chances, key=chances.get)
        for chunk in bio.chunks_from_tags(result.tags) if crf else ():
            exact = sum(p for path, p in chances.items() if chunk in bio.chunks_from_tags(path))
            assert result.probability(*chunk[1:]) == pytest.approx(exact, abs=1e-5)
            chunks += 1
    assert chunks or not crf
    flat = torch.tensor([tag for tags in gold for tag in tags])
    assert decoder.loss(scores, flat, rows).item() == pytest.approx(loss, rel=1e-5)


def test_the_crfs_gradient_is_that_of_its_loss():
    torch.manual_seed(0)
    decoder, rows = Decoder(slots=2, crf=True).double(), Rows([4, 1, 3], torch.device("cpu"))
    torch.nn.init.normal_(decoder.learnt)
    scores = torch.randn(8, 5, dtype=torch.double, requires_grad=True)
    tags = torch.tensor([1, 2, 3, 0, 3, 0, 1, 1])
    torch.autograd.gradcheck(lambda *_: decoder.loss(scores, tags, rows), (scores, decoder.learnt))


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("dtype", [torch.float, torch.double])  # oneDNN's kernel, and torch's own
def test_rows_that_share_a_lane_are_read_as_if_alone(backwards, dtype):
    torch.manual_seed(0)
    lstm, lengths = torch.nn.LSTM(3, 4, batch_first=True, dtype=dtype), [2, 9, 1, 1, 4, 3, 5]
    flat = (5 * torch.randn(sum(lengths), 3, dtype=dtype)).requires_grad_()
    flips = [0] if backwards else []
    alone = torch.cat([lstm(row.flip(flips))[0].flip(flips) for row in flat.split(lengths)])
    together = read_rows(lstm, flat, Rows(lengths, flat.device, reverse=backwards))
    results = (
        (each, *torch.autograd.grad(each.square().sum(), [flat, *lstm.parameters()]))
        for each in (alone, together)
    )
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_attention_is_the_papers_formula_over_what_a_turn_may_read():
    torch.manual_seed(0)
    memory = Memory(size=3, reach=2, recency=False)
    torch.nn.init.normal_(memory.weight)
    vectors, query = torch.randn(4, 3), torch.randn(3)
    entries = Entries(vectors[None], np.array([[1, 2, 3, 4]]))
    first, fourth = memory(query.expand(1, 2, 3), np.array([[0, 3]]), entries)[0]
    weights = torch.stack([memory.weight @ (vector * query) for vector in vectors[1:3]]).softmax(0)
    assert torch.allclose(fourth, weights @ vectors[1:3])
    assert not first.any()


def test_f1_is_the_conll_scorers():
    rng, names = random.Random(0), ["O", "B-a", "I-a", "B-b", "I-b"]
    gold, predicted = ([rng.choices(range(5), k=6) for _ in range(200)] for _ in range(2))
    counts = SpanCounts()
    for turn in zip(gold, predicted, strict=True):
        chunks = map(bio.chunks_from_tags, turn)
        counts.add(*([Span("ab"[slot], *place) for slot, *place in each] for each in chunks))
    labels = ([[names[tag] for tag in tags] for tags in turns] for turns in (predicted, gold))
    outside, _ = score_label_sequences(*labels, "BIO", repair="conlleval")
    assert counts.f1 == pytest.approx(outside.f1)
    assert counts.f1_by_slot == pytest.approx({k: v.f1 for k, v in outside.type_scores.items()})


def test_cca_puts_slots_with_the_same_words_together():
    turn = user(("Oslo", "from"), " ", ("Lima", "to"), " ", ("noon", "time"))
    back = user(("Lima", "from"), " ", ("Oslo", "to"))
    vectors = cca.slot_vectors(corpus_of([{"turns": [turn, back]}]).dialogs("train"), 100)
    assert vectors["from"] @ vectors["to"] == pytest.approx(1, abs=1e-5)
    assert vectors["from"] @ vectors["time"] == pytest.approx(0, abs=1e-5)


def test_cca_starts_the_projection_and_more_corpora_raise_its_rank():
    corpus = corpus_of(bookings(20))
    tagger = Tagger.untrained(corpus, TaggerConfig(**preset("pre_ls")))
    column = tagger.network.projection.weight[:, tagger.vocabulary.signal_ids[signal(slot="time")]]
    assert torch.equal(column[:3], cca.slot_vectors(corpus.dialogs("train"), 100)["time"])
    other = corpus_of([{"turns": [user(("two", "rooms"))]}])
    tagger.pretrain_projection([corpus, other])
    assert column[:4].norm().item() == pytest.approx(1)


def test_word_vectors_carry_over_to_words_that_training_never_saw(tmp_path: Path):
    path = tmp_path / "vectors.txt"
    cities = "".join(f"{city} 3 3 0 0\n" for city in ("oslo", "lima", "Paris"))
    path.write_text(f"6 4\n{cities}. . . 1 1 1 1\nquiet 0 0 3 3\nsilence 0 0 3 3\n")
    turns = [user("in ", ("Oslo", "city")), user("in ", ("Lima", "city")), user("in quiet")]
    options = {"embedding_size": 4, "word_vectors": str(path), "learningrate": 0.02}
    corpus = corpus_of([{"turns": [turn]} for turn in turns * 2])
    train(corpus, 10, **preset("lstm") | options).save(tmp_path / "model")
    path.unlink()
    tagger = Tagger.load(tmp_path / "model")
    assert [span.text for span in tagger.start().tag("in paris")] == ["paris"]
    assert tagger.start().tag("in silence") == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a 1 2\nb 1 2 3\n", ":2: has 3 numbers, but --embedding-size is 2"),
        ("a 1 nan\n", ":1: only finite numbers"),
        ("a 1 x\n", ":1: only finite numbers"),
        ("\n", "holds no word vectors"),
    ],
)
def test_faults_in_word_vectors(tmp_path, content, message):
    (tmp_path / "vectors.txt").write_text(content)
    with pytest.raises(InputError, match=message):
        read_word_vectors(tmp_path / "vectors.txt", 2)


def test_augmentation_moves_spans_with_their_values_and_keeps_kinds_apart(monkeypatch):
    random.seed(0)
    for chance in "BARE_ANSWER", "SKIP_EXCHANGE", "ADD_EMOJI":
        monkeypatch.setattr(augmentation, chance, 0)
    monkeypatch.setattr(Augmenter, "_chance_to_respell", lambda *_: 0)
    dialogs = list(corpus_of(bookings(40)).dialogs("train"))
    augmenter, seen = Augmenter(dialogs), set()
    for dialog in dialogs * 3:
        for old, new in zip(dialog.turns, augmenter.vary(dialog.turns, 0.9), strict=True):
            if old.speaker != USER:
                continue
            assert [span.slot for span in new.spans] == [span.slot for span in old.spans]
            for before, after in zip(old.spans, new.spans, strict=True):
                assert len(new.text) - after.end == len(old.text) - before.end
                assert after.start == before.start
                value = new.text[after.start : after.end].lower()
                seen.add((after.slot, old.text[before.start : before.end], value))
    assert ("city", "Oslo", "cape town") in seen
    assert not any(slot == "city" and value == "two" for slot, _, value in seen)


def test_a_value_of_two_slots_is_never_swapped_for_the_wrong_kind():
    random.seed(0)
    times = [{"turns": [user((f"{hour}:30", "time"))]} for hour in range(9)]
    both = {"turns": [user(("2", "people"), " at ", ("2", "time"))]}
    dialogs = corpus_of([*times, both]).dialogs("train")
    augmenter = Augmenter(dialogs)
    assert all(augmenter.vary(dialogs[-1].turns, 0.9)[0].text.startswith("2 ") for _ in range(20))


def varied_values(dialogs, slot, times=20):
    """Each of the slot's values in the varied dialogs, in lower case, with its turn's text."""
    random.seed(0)
    parsed = list(corpus_of(dialogs).dialogs("train"))
    augmenter = Augmenter(parsed)
    turns = (turn for dialog in parsed * times for turn in augmenter.vary(dialog.turns, 0.5))
    return {
        (turn.text[span.start : span.end].lower(), turn.text.lower())
        for turn in turns
        if turn.speaker == USER
        for span in turn.spans
        if span.slot == slot
    }


def test_only_names_are_made_up_with_ordinary_words():
    words = ["".join(letters) for letters in itertools.permutations("aklo")]
    dates = itertools.product(["last", "next", "this", "that"], calendar.day_abbr[:6])
    dialogs = [
        {"turns": [user("please book ", (f"{word} {word}s", "film"), " ", (" ".join(day), "day"))]}
        for word, day in zip(words, dates, strict=True)
    ]
    films, days = (
        [value.split() for value, _ in varied_values(dialogs, slot)] for slot in ("film", "day")
    )
    assert {len(film) for film in films} == {2, 3, 4}
    assert any(film[-1] == "please" and len(film) > 2 for film in films)
    assert not any("please" in day or "book" in day for day in days)
    assert ["tomorrow"] in days  # where each date was seen once, others are to come


def test_a_name_that_was_seen_once_each_time_is_varied_and_stays_one_word():
    names = ("Ada", "Bruno", "Carla", "Dmitri")
    dialogs = [{"turns": [user("my name is ", (name, "first"))]} for name in names]
    varied = {value for value, _ in varied_values(dialogs, "first")}
    assert len(varied) > 3 * len(names) and not any(" " in value for value in varied)


def test_only_an_answer_to_the_systems_question_is_cut_to_its_value():
    answer = user("From ", ("Oslo", "city"), " at ", ("noon", "time"))
    dialogs = [{"turns": [asks("city"), answer]}]
    assert ("oslo", "oslo") in varied_values(dialogs, "city", times=100)
    assert ("noon", "noon") not in varied_values(dialogs, "time", times=100)


@pytest.mark.parametrize("value", ["北京{}", "{}", "é{}", "नमस्ते {}", " {}"])
def test_augmentation_copes_with_a_corpus_that_is_all_values(value):
    dialogs = [{"turns": [user((value.format(number), "code"))]} for number in range(25)]
    assert all(
        found.strip() and text.startswith(found) for found, text in varied_values(dialogs, "code")
    )


def test_markup():
    text, spans = "for twotwo at 7 pm", [Span("a", 4, 7), Span("a", 7, 10), Span("time", 14, 18)]
    marked = markup.mark_up(text, spans)
    assert marked == "for [two](a)[two](a) at [7 pm](time)"
    assert markup.read_spans(marked, text) == spans
    assert (
        markup.mark_up("7 pm", [Span("hour", 0, 1), Span("time", 0, 4)]) == "[[7](hour) pm](time)"
    )
    turn = Say("When, and who (all)?", acts={"request": ("time", "people"), "hi": ()})
    assert markup.read_system_turn(markup.write_system_turn(turn)) == turn
    assert markup.read_system_turn("my system: down") is None
