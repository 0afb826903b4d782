"""Live conversations: typos, the fallback, empty look-ups, a builder's look-ups, and the tagger."""

import copy
import random
import string
import tracemalloc
from dataclasses import replace
from functools import cache

import pytest
import tagging_helpers
from domains import write_jsonl, write_kb
from rankers import (
    PLANTS,
    corpus_of,
    plant_dialogs,
    system,
    trained,
    transcript_before,
    untrained,
    user,
    with_kb,
)

from parlai_pmem import Assistant, InputError, Ranker
from parlai_pmem.commands.main import main
from parlai_pmem.demo.dialogs import appeal, demo_corpus
from parlai_pmem.dialogs.readers.jsonl import parse_dialog, to_record
from parlai_pmem.simulation.demo_world import DemoWorld
from parlai_pmem.simulation.user import User
from parlai_pmem.tracking.understanding import Tag

YOUNG = {"age": "young", "budget": "tight", "mobility": "walking"}
TODAY = "2027-03-03"  # a Wednesday
REQUEST = "I'd like a tour in Oslo about history on Monday for two."


@cache
def tours():
    demo = demo_corpus()
    return replace(demo, read=lambda split: demo.dialogs(split)[:400])


@pytest.fixture(scope="module")
def ranker():
    return Ranker.load("zoo:pmem/demo/model")


@pytest.fixture(scope="module")
def tagger():
    return tagging_helpers.train(tours(), epochs=3)


def talk(assistant, *texts, profile=YOUNG):
    conversation = assistant.start(profile, TODAY)
    return conversation, [conversation.send(text) for text in texts][-1]


def texts_of(answer):
    return [reply.text for reply in answer.replies]


@pytest.mark.parametrize(
    ("typed", "slot", "value"),
    [
        ("San Jose", "city", "San José"),
        ("Reykjavk", "city", "Reykjavík"),
        ("new orleens", "city", "New Orleans"),
        ("CapeTown", "city", "Cape Town"),
        ("Olso", "city", "Oslo"),
        ("arhcitectur", "theme", "architecture"),
    ],
)
def test_a_near_miss_resolves_and_its_span_is_the_text_as_typed(ranker, typed, slot, value):
    text = f"Can yuo find me a toour {'in' if slot == 'city' else 'about'} {typed}?"
    conversation, answer = talk(Assistant(ranker), text)
    assert answer.slots == {slot: value}
    (span,) = answer.spans
    assert (span.slot, span.text, text[span.start : span.end]) == (slot, typed, typed)
    assert conversation.dialog.turns[0].text == text


def test_no_guess_between_two_values_nor_from_a_real_word(ranker):
    rows = [list(row) for row in ranker.domain.kb.rows]
    rows[0][1], rows[1][1], rows[2][1], rows[3][1] = "Marino", "Merino", "Rome", "Zone K"
    other = with_kb(ranker, rows)
    for text in (
        "a tour in Mirino",
        "I'd like a tour near home",
        "a tour in Romeo",
        "a tour in Zone B",
    ):
        assert talk(Assistant(other), text)[1].slots.get("city") not in {row[1] for row in rows}
    assert talk(Assistant(other), "a tour in Marimo")[1].slots == {"city": "Marino"}


def test_gibberish_never_books_and_leaves_no_trace(ranker, tagger):
    rng = random.Random(0)
    keys = string.ascii_lowercase + string.digits + "  "
    noise = ["".join(rng.choices(keys, k=rng.randint(4, 20))) for _ in range(60)]
    noise += ["Actually, make it Xqzvbn."]
    noise += ["", "???", "12345", "🌵", "tell me a joke", "what is the weather on mars"]
    for assistant in (Assistant(ranker), Assistant(ranker, tagger)):
        conversation, _ = talk(assistant, REQUEST)
        for text in noise:
            answer = conversation.send(text)
            assert answer.fell_back and texts_of(answer) == [ranker.config.fallback], text
        undisturbed, booking = talk(assistant, REQUEST, "Perfect.")
        assert conversation.send("Perfect.") == booking
        assert conversation.dialog.turns == undisturbed.dialog.turns
        assert texts_of(booking)[0].startswith("So that's")


def test_the_fallback_is_the_builders_and_only_for_live_use(ranker, tmp_path):
    ranker.save(tmp_path / "model")
    loaded = Ranker.load(tmp_path / "model", fallback="Eh?")
    assert loaded.thresholds == ranker.thresholds and loaded.thresholds.confidence > 0
    assert [reply.text for reply in loaded.start(YOUNG).send("qwxz vbnm")] == ["Eh?"]
    ((reply,),) = loaded.predict([{"turns": [user("qwxz vbnm"), system("")]}])
    assert reply.text not in ("Eh?", "")


def test_a_value_that_training_never_had_is_familiar_and_no_profile_is_needed(ranker):
    assert not any("Reykjav" in text for text in tours().responses("train"))
    assert talk(Assistant(ranker), "Zzz qqq vvv Reykjavík xxx", profile={})[1].fell_back
    answer = talk(Assistant(ranker), "We're heading to Reykjavík soon", profile={})[1]
    assert not answer.fell_back and answer.slots == {"city": "Reykjavík"}


def test_two_values_for_one_column_get_no_guess_unless_training_had_such_turns(ranker):
    conversation, answer = talk(Assistant(ranker), "A tour in Kyoto and Lisbon about history")
    assert [reply.name for reply in answer.replies] == ["one_value"]
    assert conversation.send("Lisbon").slots == {"city": "Lisbon", "theme": "history"}
    assert talk(Assistant(ranker), "A tour in Oslo, not Kyoto")[1].slots == {"city": "Oslo"}
    assert not talk(Assistant(ranker), "A tour in Oslo. Oslo, please")[1].fell_back
    dialogs = plant_dialogs(60)
    for dialog in dialogs[::2]:
        dialog["turns"][2]["text"] += ", not half shade"
    chat = trained(corpus_of(dialogs, PLANTS), updates=120).start({"tone": "warm"})
    chat.send("Hello")
    replies = chat.send("A plant for full sun, by Friday, not half shade")
    assert replies[0].text == "api_call full sun Friday"


@pytest.mark.parametrize("budget", ["tight", "generous"])
def test_a_look_up_with_thousands_of_results_still_gets_good_offers(ranker, budget):
    kb, rng = ranker.domain.kb, random.Random(0)
    tours = [dict(zip(kb.columns, kb.rows[0], strict=True)) for _ in range(3000)]
    for number, tour in enumerate(tours):
        tour.update(name=f"Walk {number}", city="Oslo", theme="history", website=f"w{number}.org")
        tour.update(price=str(rng.randint(12, 89)), rating=f"{rng.randint(30, 49) / 10}")
        tour.update(stairs=rng.choice(["none", "many"]))
    profile = YOUNG | {"budget": budget, "mobility": "wheelchair"}
    chat = with_kb(ranker, [list(tour.values()) for tour in tours]).start(profile)
    offers = [chat.send(text)[-1].text for text in (REQUEST, "Anything else?", "No, thanks.")]
    assert all(text.startswith("How about Walk ") for text in offers) and len(set(offers)) == 3
    offered = [tours[int(text.split()[3].strip("?"))] for text in offers]
    appeals = sorted(filter(None, (appeal(tour, profile) for tour in tours)), reverse=True)
    assert all(appeal(tour, profile) >= appeals[len(appeals) // 10] for tour in offered)


def test_items_that_a_conversation_never_meets_make_it_no_less_sure(ranker):
    kb = ranker.domain.kb
    rows = [*kb.rows, *([f"Walk {number}", *kb.rows[0][1:]] for number in range(20_000))]
    larger = with_kb(ranker, rows)
    dialog = parse_dialog({"turns": [user("Where do we meet? How long is it?")]}, "a test")
    shares = [
        each.policy.rank([transcript_before(each, dialog, 1)], live=True).share
        for each in (ranker, larger)
    ]
    assert shares[0] < 0.999 and shares[1] == pytest.approx(shares[0], abs=1e-3)


def test_an_unsure_model_falls_back(ranker):
    doubtful = copy.copy(ranker)
    doubtful.thresholds = ranker.thresholds._replace(confidence_without_profile=0.99)
    assert talk(Assistant(doubtful), "Hi!", profile={})[1].fell_back  # the tone is anyone's guess
    assert not talk(Assistant(doubtful), "Hi!")[1].fell_back


def test_an_empty_look_up_leads_to_no_offer_of_an_earlier_item(ranker):
    kb = ranker.domain.kb
    rows = [row for row in kb.rows if row[1:3] != ["Kyoto", "history"]]
    assistant = Assistant(with_kb(ranker, rows))
    conversation, answer = talk(assistant, REQUEST, "Actually, make it Kyoto.")
    said = texts_of(answer)
    assert "api_call Kyoto history" in said and said[-1] != "api_call Kyoto history"
    for text in ("Anything else?", "No, show me another.", "Not that one."):
        said += texts_of(conversation.send(text))
    assert not [text for text in said if text.startswith("How about")]
    assert texts_of(conversation.send("Could we do wildlife instead?"))[-1].startswith("How about")


def test_a_model_that_never_saw_an_empty_look_up_says_that_nothing_matches():
    shop = trained(corpus_of(plant_dialogs(60), PLANTS), updates=120)
    chat = shop.start({"tone": "warm"}, look_up=lambda arguments: [])
    chat.send("Hello")
    replies = [reply.text for reply in chat.send("A plant for shade, by Friday")]
    assert replies == ["api_call shade Friday", shop.config.no_match]


def test_a_response_that_fetches_without_an_api_call_may_find_nothing_too():
    dialogs = plant_dialogs(60)
    for turns in (dialog["turns"] for dialog in dialogs):
        turns[3]["text"] = "Let me check."
        turns[5:] = [user(turns[2]["text"].replace("A plant", "Another")), *turns[3:5]]
    shop = trained(corpus_of(dialogs, PLANTS), updates=120)
    chat = shop.start({"tone": "warm"}, lambda wish: ["Snake Plant"] * (wish["light"] == "shade"))
    chat.send("Hello")
    assert chat.send("A plant for shade, by Friday")[-1].text == "Snake Plant is 12 euros."
    replies = [reply.text for reply in chat.send("Another for full sun, by Friday")]
    assert replies == ["Let me check.", shop.config.no_match]


@pytest.mark.parametrize("age", ["young", "adult", "senior"])
def test_an_empty_look_up_is_never_the_last_word(ranker, age):
    assistant = Assistant(ranker, look_up=lambda arguments: [])
    conversation = assistant.start(YOUNG | {"age": age})
    for text in (REQUEST, "Actually, make it Kyoto.", "Sorry, I meant Lisbon."):
        assert not conversation.send(text).replies[-1].text.startswith("api_call")


def heard(ranker, text, *spans):
    transcript = ranker.reading(ranker.opening({}, TODAY)).transcript
    state, tags = transcript.state, [Tag(*span) for span in spans]
    found = transcript.featurizer.reader.live_turn(text, tags, state)
    names = ranker.domain.gazetteer.slots
    return {names[slot]: state.values.spell(keys[0]) for slot, keys, *_ in found.beliefs}, found


def test_a_tagged_value_is_taken_whole_but_known_words_are_no_value(ranker):
    assert heard(ranker, "I'd like a tour in New Oslo", ("city", 19, 27))[0] == {"city": "New Oslo"}
    assert heard(ranker, "No, thanks. I love history.", ("city", 0, 10))[0] == {"theme": "history"}


@pytest.mark.parametrize(
    ("text", "slots"),
    [
        ("Oslo please", {"city": "Oslo"}),
        ("Lisbon tomorrow", {"city": "Lisbon", "day": "2027-03-04"}),
        ("make it 4 people", {"people": "4"}),
    ],
)
def test_a_span_that_takes_in_too_much_isnt_a_new_city(ranker, text, slots):
    assert heard(ranker, text, ("city", 0, len(text)))[0] == slots


def test_a_taggers_slip_doesnt_hide_an_approved_value():
    dialogs = plant_dialogs(60)
    texts = {turn["text"] for d in dialogs for turn in d["turns"] if turn["speaker"] == "system"}
    shop = untrained(corpus_of(dialogs, PLANTS, sorted(texts)))
    assert heard(shop, "A plant for a cave, by Friday", ("light", 12, 18))[1].has_stray_value
    assert heard(shop, "A plant for shade", ("price", 12, 17))[0] == {"light": "shade"}


def test_a_builders_function_answers_look_ups_with_items_of_its_own(ranker):
    asked = []

    def look_up(arguments):
        asked.append(arguments)
        if arguments["theme"] == "wildlife":
            raise TimeoutError
        tour = dict(zip(ranker.domain.kb.columns, ranker.domain.kb.rows[0], strict=True))
        return [
            tour
            | arguments
            | {"name": f"{arguments['city']} {name}", "price": price, "website": name}
            for name, price in (("by Bus", 31), ("on Foot", 14))
        ]

    assistant = Assistant(ranker, look_up=look_up)
    conversation, answer = talk(assistant, REQUEST)
    assert asked == [{"city": "Oslo", "theme": "history"}]
    assert texts_of(answer)[-1] == "How about Oslo on Foot? It's $14 a head."
    assert "Oslo by Bus" in texts_of(conversation.send("Anything else?"))[0]
    before = conversation.dialog.turns
    with pytest.raises(TimeoutError):
        conversation.send("Could we do wildlife instead?")
    assert conversation.dialog.turns == before
    assert "Kyoto on Foot" in texts_of(conversation.send("Sorry, I meant Kyoto."))[-1]
    assert texts_of(conversation.send("Perfect.")) == [
        "So that's Kyoto on Foot on Monday, March 8 for 2, at $14 each. Book it?"
    ]
    assert texts_of(conversation.send("Yes."))[-1].endswith("it comes to $28.")
    stored = ranker.domain.kb.rows[7][0]
    assert conversation.send(f"How long is {stored}?").slots["name"] == stored
    assert "on Foot" not in texts_of(talk(Assistant(ranker), REQUEST)[1])[-1]


@pytest.mark.parametrize(
    ("found", "message"),
    [
        (None, "must return a list of items"),
        (["Nowhere Walk"], "the model has no item 'Nowhere Walk'"),
        ([{"name": "A", "city": "Oslo"}], "an item lacks 'theme'"),
    ],
)
def test_a_faulty_look_up_is_named(ranker, found, message):
    with pytest.raises(InputError, match=f"look_up: {message}"):
        talk(Assistant(ranker, look_up=lambda arguments: found), REQUEST)


def test_the_tagger_gives_the_ranker_a_value_that_the_knowledge_base_lacks(ranker, tagger):
    text = REQUEST.replace("Oslo", "Santander")
    conversation, answer = talk(Assistant(ranker, tagger), text)
    assert answer.slots == {
        "city": "Santander",
        "theme": "history",
        "day": "2027-03-08",
        "people": "2",
    }
    assert "api_call Santander history" in texts_of(answer)
    assert not any(text.startswith("How about") for text in texts_of(answer))
    record = to_record(conversation.dialog)
    assert [t.text for t in parse_dialog(record, "").turns] == [
        t.text for t in conversation.dialog.turns
    ]


def test_the_rankers_acts_tell_the_tagger_what_was_asked():
    dialogs = tagging_helpers.bookings(60)
    for dialog in dialogs:  # so that only the acts tell the two questions apart
        first, second = sorted(dialog["turns"][1:5:2], key=lambda turn: turn["text"])
        first["text"], second["text"] = "Q1?", "Q2?"
    corpus = corpus_of(dialogs)
    assistant = Assistant(trained(corpus, updates=60), tagging_helpers.trained())
    conversation, answer = talk(assistant, "A table in Oslo, please", profile={})
    for value in ("two", "five"):
        slot = {"Q1?": "people", "Q2?": "time"}[texts_of(answer)[-1]]
        assert conversation.dialog.turns[-1].acts == {"request": (slot,)}
        answer = conversation.send(value)
        assert [(span.slot, span.text) for span in answer.spans] == [(slot, value)]
        assert answer.slots[slot] == value


def test_what_users_say_leaves_little_behind_once_their_conversations_end(ranker):
    def kept_after(texts):
        for text in texts:
            ranker.start().send(text)
        return tracemalloc.get_traced_memory()[0]

    texts = [f"{n}{'9' * 1000}" for n in range(400)]
    tracemalloc.start()
    try:
        when_full = kept_after(texts[:300])
        assert kept_after(texts[300:]) - when_full < 50 * 1000
    finally:
        tracemalloc.stop()


def test_interactive_takes_a_tagger_and_a_fallback(shell, ranker, tagger):
    ranker.save(shell.folder / "ranker")
    tagger.save(shell.folder / "tagger")
    flags = "--tagger", "tagger", "--fallback", "Eh?", "--user-profile", "age=young"
    lines = f"qwxz\n{REQUEST.replace('Oslo', 'Santander')}\n"
    shown = shell.parlai("interactive", "-mf", "ranker", *flags, stdin=lines).stdout
    assert "Eh?" in shown and "api_call Santander history" in shown


def test_the_simulated_user_succeeds_with_a_good_model_and_sees_through_a_bad_one(ranker):
    def outcomes(assistant, typos):
        users = (User(DemoWorld(), random.Random(n), typos, changes=0.3) for n in range(20))
        return [each.talk_to(assistant)[0] for each in users]

    good = outcomes(Assistant(ranker), typos=0.1)
    assert sum(bool(each.turns_to_success) and each.contact_fits for each in good) >= 18
    assert sum(bool(each.tone_fits) and each.first_offer_fits for each in good) >= 17

    class Prejudiced(Assistant):
        def start(self, profile=None, now=None):
            return super().start(YOUNG, now)

    bad = outcomes(Prejudiced(ranker), 0)
    for figure in ("tone_fits", "first_offer_fits", "contact_fits"):
        assert 0 < sum(bool(getattr(each, figure)) for each in bad) < 17
    tour = ranker.domain.kb.rows[0][0]
    lost = outcomes(Assistant(ranker, look_up=lambda arguments: [tour]), 0)
    assert sum(bool(each.turns_to_success) for each in lost) < 5


def test_simulate_replays_a_folders_own_users(ranker, tmp_path, capsys):
    ranker.save(tmp_path / "model")
    records = [to_record(dialog) for dialog in tours().dialogs("test")[:20]]
    records[0]["turns"][-1]["text"] = "Cheerio."
    for split in ("train", "valid", "test"):
        write_jsonl(tmp_path / f"{split}.jsonl", records)
    write_kb(tmp_path / "kb.csv", DemoWorld().items)
    assert main(["simulate", str(tmp_path / "model"), "--dialogs", str(tmp_path)]) == 0
    figures = dict(line.rsplit(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert 80 <= float(figures["Every reply as recorded"].rstrip("%")) <= 95
    assert figures["Turns that fell back"] == "0.00%"
