"""What users say becomes what tools need: numbers, dates, roles, lists, limits and exclusions."""

import random

import pytest
from rankers import corpus_of, system, trained, user

from parlai_pmem import Assistant

YOUNG = {"age": "young", "budget": "tight", "mobility": "walking"}
TODAY = "2027-03-03"  # a Wednesday
OSLO = {"city": "Oslo", "theme": "history"}


@pytest.fixture(scope="module")
def demo():
    return Assistant.load("zoo:pmem/demo/model")


def talk(assistant, *texts, profile=YOUNG):
    conversation = assistant.start(profile, TODAY)
    return [conversation.send(text) for text in texts][-1]


@pytest.mark.parametrize(
    ("text", "people"),
    [("3", "3"), ("eleven", "11"), ("just me", "1"), ("for twenty two", "22"), ("40 people", "40")],
)
def test_a_head_count_sets_the_people_alone(demo, text, people):
    answer = talk(demo, "I'd like a tour in Oslo about history on Monday.", text)
    assert answer.slots == {**OSLO, "day": "2027-03-08", "people": people}


def test_two_counts_get_a_question(demo):
    answer = talk(demo, "A tour in Oslo about history on Monday.", "two adults and two kids")
    assert [reply.name for reply in answer.replies] == ["one_value"]
    assert "people" not in answer.slots


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("tomorrow", "2027-03-04"),
        ("the day after tomorrow", "2027-03-05"),
        ("Saturday", "2027-03-06"),
        ("on the 21st", "2027-03-21"),
        ("2 April", "2027-04-02"),
        ("in two weeks", "2027-03-17"),
    ],
)
def test_a_day_counts_from_the_conversations_now(demo, text, day):
    assert talk(demo, "I'd like a tour in Oslo about history.", text).slots == {**OSLO, "day": day}


@pytest.mark.parametrize(
    ("before", "text", "slot"),
    [
        ("I'd like a tour in Oslo.", "anything but wildlife", "theme"),
        ("I'd like a tour in Oslo about history.", "any day except Friday", "day"),
        ("I'd like a tour in Oslo about history.", "not Monday", "day"),
        ("I'd like a tour in Oslo about history on Monday.", "not Monday", "day"),
    ],
)
def test_a_value_that_is_ruled_out_isnt_taken(demo, before, text, slot):
    answer = talk(demo, before, text)
    assert not answer.fell_back and slot not in answer.slots


@pytest.mark.parametrize(
    ("text", "slots"),
    [
        ("Oslo please", {"city": "Oslo"}),
        ("Lisbon tomorrow", {"city": "Lisbon", "day": "2027-03-04"}),
        ("make it 4 people", {"people": "4"}),
        ("Kyoto and Lisbon", {}),
    ],
)
@pytest.mark.parametrize("tagger", [None, "zoo:ssdmn/demo/model"])
def test_a_whole_phrase_isnt_the_city(text, slots, tagger):
    answer = talk(Assistant.load("zoo:pmem/demo/model", tagger), "I'd like a tour.", text)
    assert not answer.fell_back and answer.slots == slots


def test_a_limit_narrows_the_built_in_search(demo):
    conversation = demo.start(YOUNG | {"budget": "generous"}, TODAY)
    texts = ["A tour in Oslo about history on Monday for two, under 45 pounds"] + [
        "No, thanks."
    ] * 6
    said = [conversation.send(text).replies[-1].text for text in texts]
    offered = {int(text.split("$")[1].split()[0]) for text in said if "$" in text}
    prices = {int(row[3]) for row in demo.ranker.domain.kb.rows if row[1:3] == ["Oslo", "history"]}
    assert offered == {price for price in prices if price < 45} != prices


def marked(pattern, **values):
    """A user's turn, with a span for each `{slot}`. A list fills its slot several times."""
    text, spans, values = "", [], {slot: iter(each) for slot, each in values.items()}
    for at, piece in enumerate(pattern.replace("}", "{").split("{")):
        if at % 2:
            value = next(values[piece])
            spans.append({"slot": piece, "start": len(text), "end": len(text) + len(value)})
        text += value if at % 2 else piece
    return user(text) | {"spans": spans}


def test_one_kind_of_value_has_two_roles():
    rng, towns = random.Random(0), ["Graz", "Linz", "Wels", "Steyr", "Krems", "Melk"]
    dialogs = []
    for _ in range(80):
        start, end = rng.sample(towns, 2)
        pattern = rng.choice(["a cab from {start} to {end}", "take me to {end} from {start}"])
        request = marked(pattern, start=[start], end=[end])
        dialogs.append({"turns": [request, system(f"We pick you up in {start}, for {end}.")]})
    assistant = Assistant(trained(corpus_of(dialogs), updates=60))
    for text in ("a cab from Melk to Graz", "take me to Graz from Melk"):
        answer = talk(assistant, text, profile={})
        assert answer.slots == {"start": "Melk", "end": "Graz"}
        assert answer.replies[0].text == "We pick you up in Melk, for Graz."


def test_a_number_is_read_in_words_and_not_in_another_unit():
    rng, dialogs = random.Random(0), []
    for _ in range(80):
        days, rate = rng.randint(1, 9), rng.randint(20, 90)
        call = {"speaker": "system", "call": {"name": "get_rate", "arguments": {"days": days}}}
        turns = [user(f"A van for {days} days"), call | {"results": {"rate": rate}}]
        dialogs.append({"turns": [*turns, system(f"That is {rate} in all.")]})
    ranker = trained(corpus_of(dialogs), updates=40)
    assistant = Assistant(ranker, tools={"get_rate": lambda days: {"rate": 1}})
    assert talk(assistant, "A van for twelve days", profile={}).slots == {"days": "12"}
    assert talk(assistant, "A van for two weeks", profile={}).fell_back


def test_a_slot_takes_more_values_than_training_ever_gave_it():
    rng, flowers = random.Random(0), ["roses", "tulips", "lilies", "asters", "irises", "peonies"]
    dialogs = []
    for _ in range(80):
        chosen = rng.sample(flowers, rng.randint(1, 2))
        request = marked("a bunch of " + " and ".join(["{flower}"] * len(chosen)), flower=chosen)
        dialogs.append({"turns": [request, system(f"I'll wrap {' and '.join(chosen)}.")]})
    assistant = Assistant(trained(corpus_of(dialogs), updates=60))
    answer = talk(assistant, "a bunch of irises, roses and asters", profile={})
    assert answer.replies[0].text == "I'll wrap irises, roses and asters."
