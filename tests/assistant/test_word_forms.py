"""A value is found with an affix, under another name, and in a script without spaces."""

# ruff: noqa: RUF001

import random
from functools import cache

import pytest
import tagging_helpers
from rankers import corpus_of, system, trained
from tagging_helpers import user, values

from parlai_pmem import Assistant, Ranker, Tagger
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.learning.domain import learn_domain


def turn(frame, value, slot=""):
    before, after = frame.split("{}")
    return user(before, (value, slot) if slot else value, after)


def small(dialogs, kb=None):
    return trained(corpus_of(dialogs, kb), updates=40, tagger_turns=1500)


def call(tool, **arguments):
    return {"speaker": "system", "call": {"name": tool, "arguments": arguments}, "results": {}}


def learnt(dialogs, kb=None):
    return learn_domain(corpus_of(dialogs, kb)).domain


def reply(ranker, text):
    return " ".join(each.text for each in ranker.start().send(text))


# Affixes.

TOWNS = {"Isparta": "da", "İzmir": "de", "Sinop": "ta", "Muğla": "da", "Kars": "ta", "Rize": "de"}
MORE_TOWNS = ["Iğdır", "Kuşadası", "Yeni Foça", "Siirt"]
HOTELS = KnowledgeBase(
    ["name", "town"], [[f"Otel {n}", town] for n, town in enumerate([*TOWNS, *MORE_TOWNS])]
)


def hotel_dialogs(slot, joiner):
    dialogs = []
    for town, suffix in TOWNS.items():
        attached = "{}" + joiner + suffix
        for frame in ("{} için otel", "otel bul {}", f"{attached} otel var mı", f"{attached} oda"):
            for end in ("", " lütfen", " acaba"):
                turns = [turn(frame + end, town, slot), system(f"{town} için bakıyorum.")]
                dialogs.append({"turns": turns})
    return dialogs


@cache
def hotels(slot, joiner):
    return small(hotel_dialogs(slot, joiner), HOTELS)


@pytest.mark.parametrize(("slot", "joiner"), [("town", "'"), ("town", ""), ("", "")])
@pytest.mark.parametrize(
    ("text", "town"),
    [
        ("ısparta için otel", "Isparta"),
        ("İZMİR İÇİN OTEL", "İzmir"),
        ("ığdır için otel", "Iğdır"),
        ("sinopta otel var mı", "Sinop"),
        ("karsta oda", "Kars"),
        ("Rize'de oda", "Rize"),
        ("KUŞADASINDA otel var mı", "Kuşadası"),
        ("yeni foçada otel var mı", "Yeni Foça"),
        ("siirtte otel var mı", "Siirt"),
    ],
)
def test_a_value_is_found_in_any_case_and_with_a_suffix(slot, joiner, text, town):
    assert reply(hotels(slot, joiner), text) == f"{town} için bakıyorum."


def test_a_longer_name_isnt_a_value_with_a_suffix():
    assert "Kars için" not in reply(hotels("town", ""), "karsiyaka için otel")


def test_affixes_are_saved(tmp_path):
    hotels("town", "").save(tmp_path / "model")
    assert reply(Ranker.load(tmp_path / "model"), "karsta oda") == "Kars için bakıyorum."


def test_calls_teach_affixes():
    cities = ["חיפה", "אילת", "נתניה", "עכו"]
    dialogs = [
        {"turns": [turn(frame, city), call("trains", to=city), system("יש רכבת.")]}
        for city in cities
        for frame in ("רכבת ל{}", "כרטיס ל{} בבקשה", "אני נוסע ל{}")
    ]
    domain = learnt(dialogs)
    assert "to" in domain.slots
    assert [each[:2] for each in domain.gazetteer.find("אוטובוס לאילת")[1]] == [(9, 13)]


@cache
def juice_tagger():
    fruits = ["تفاح", "موز", "برتقال", "ليمون", "رمان", "بطيخ"]
    frames = ["أريد عصير ال{}", "هل يوجد {}", "كعكة بال{} من فضلك", "كعكة بال{}", "أريد {} طازج"]
    dialogs = [{"turns": [turn(frame, fruit, "fruit")]} for frame in frames for fruit in fruits]
    return tagging_helpers.train(tagging_helpers.corpus_of(dialogs), 30, dialogs_per_update=8)


@pytest.mark.parametrize(
    ("text", "fruit"),
    [
        ("كعكة بالليمون", "ليمون"),
        ("أريد عصير البطيخ", "بطيخ"),
        ("كعكة بالمشمش من فضلك", "مشمش"),
        ("هل يوجد برتقال", "برتقال"),
    ],
)
def test_a_span_leaves_out_a_prefix_as_training_does(text, fruit, tmp_path):
    juice_tagger().save(tmp_path / "tagger")
    assert values(Tagger.load(tmp_path / "tagger").start().tag(text)) == [(fruit, "fruit")]


def test_one_span_that_slipped_teaches_no_affix():
    dialogs = [*tagging_helpers.bookings(20), {"turns": [user("In ", ("Osl", "city"), "o")]}]
    assert not any(tagging_helpers.train(tagging_helpers.corpus_of(dialogs), 1).vocabulary.suffixes)


# Synonyms.

CITIES = {
    "NYC": "New York City",
    "the Big Apple": "New York City",
    "Philly": "Philadelphia",
    "Philadelphia": "Philadelphia",
    "Boston": "Boston",
    "Denver": "Denver",
}
GYMS = KnowledgeBase(
    ["name", "city"], [[f"Gym {n}", city] for n, city in enumerate(dict.fromkeys(CITIES.values()))]
)
ASKING = ["a gym in {}", "find me a gym in {} please", "{} gyms", "I am in {} today", "try {}"]


def gym_dialogs(source):
    dialogs = []
    for said, city in CITIES.items():
        gym = next(name for name, own in GYMS.rows if own == city)
        answer = {
            "look-up": [system(f"api_call {city}", results=[gym]), system(f"Try {gym}.")],
            "reply": [system(f"Looking in {city} now.")],
            "call": [call("find", city=city), system(f"Looking in {city} now.")],
        }[source]
        dialogs += [{"turns": [turn(frame, said, "city"), *answer]} for frame in ASKING]
    return dialogs


@pytest.mark.parametrize(
    ("source", "kb"), [("look-up", GYMS), ("reply", GYMS), ("reply", None), ("call", None)]
)
def test_a_span_means_the_value_that_follows_it(source, kb):
    tools = {"find": lambda city: {}} if source == "call" else None
    assistant = Assistant(small(gym_dialogs(source), kb), tools=tools)
    for said, city in CITIES.items():
        assert assistant.start().send(f"a gym in {said} please").slots == {"city": city}


@pytest.mark.parametrize("answer", ["We have none in {}. Try Boston.", "Sorry, only try Boston."])
def test_what_is_offered_instead_is_no_synonym(answer):
    others = [
        {"turns": [turn(frame, "Tulsa", "city"), system(answer.format("Tulsa"))]}
        for frame in ASKING
    ]
    synonyms = learnt([*gym_dialogs("reply"), *others], GYMS).synonyms
    assert {said for said, _, _ in synonyms} == {"nyc", "the big apple", "philly"}


# Scripts without spaces.

UNSPACED = {
    "Chinese": (
        ["周一", "周二", "周三", "周五", "周六", "周日"],
        ["我想订{}的位子", "{}有空位吗", "帮我预订{}", "请订{}的桌子"],
        "好的，已为您预订{}的座位。",
        "周四",
    ),
    "Chinese with a figure": (
        ["星期一", "星期三", "星期五", "明天", "后天", "星期天"],
        ["我想订{}的位子", "{}有空位吗", "帮我预订{}", "请订{}的桌子"],
        "已为您预订{}晚上7点的座位。",
        "星期四",
    ),
    "Japanese": (
        ["月曜日", "火曜日", "水曜日", "金曜日", "土曜日", "日曜日"],
        ["{}に予約したいです", "{}は空いていますか", "予約を{}でお願いします", "{}に行きます"],
        "{}に予約しました。",
        "木曜日",
    ),
    "Thai": (
        ["วันจันทร์", "วันอังคาร", "วันพุธ", "วันศุกร์", "วันเสาร์", "วันอาทิตย์"],
        ["ขอจองโต๊ะ{}", "{}ว่างไหม", "อยากไป{}ครับ", "จอง{}ได้ไหม"],
        "จองโต๊ะ{}ให้แล้วค่ะ",
        "วันพฤหัสบดี",
    ),
    "Korean": (
        ["월요일", "화요일", "수요일", "목요일", "금요일", "토요일"],
        ["{}에 예약하고 싶어요", "{} 자리 있나요", "예약은 {}로 해 주세요", "{}에 갈게요"],
        "{}에 예약했습니다.",
        "일요일",
    ),
}


@pytest.mark.parametrize("slot", ["", "day"])
@pytest.mark.parametrize("language", UNSPACED)
def test_a_reply_echoes_the_users_day_and_no_other(language, slot):
    days, frames, answer, unseen = UNSPACED[language]
    dialogs = [
        {"turns": [turn(frame + end, day, slot), system(answer.format(day))]}
        for day in days
        for frame in frames
        for end in ("", "!")
    ]
    ranker = small(dialogs)
    for frame in frames:
        said = [reply(ranker, frame.format(day)) for day in days]
        assert said == [answer.format(day) for day in days]
        assert not any(day in reply(ranker, frame.format(unseen)) for day in days)


@pytest.mark.parametrize("answer", ["已订{day}{count}。", "好的，{count}，{day}见。"])
def test_two_echoes_that_share_characters_are_two_values(answer):
    rng = random.Random(0)
    days, counts = ["周一", "周三", "周四", "周五", "周六"], ["三位", "四位", "五位", "六位"]
    frames = ["我想订{day}{count}", "{count}，{day}可以吗", "{day}有位子吗，我们{count}"]
    dialogs = []
    for _ in range(120):
        said = {"day": rng.choice(days), "count": rng.choice(counts)}
        turns = [user(rng.choice(frames).format(**said)), system(answer.format(**said))]
        dialogs.append({"turns": turns})
    assert sorted(map(set, learnt(dialogs).unlisted.values()), key=len) == [set(counts), set(days)]


@pytest.mark.parametrize(
    ("language", "asking", "answer"),
    [
        ("Japanese", "席を{}に予約したいです", "席を{}に予約しました。"),
        ("Chinese", "我想订{}的座位", "已为您预订{}的座位。"),
    ],
)
def test_wording_that_users_share_with_the_reply_is_no_part_of_the_day(language, asking, answer):
    days = UNSPACED[language][0]
    dialogs = [
        {"turns": [turn(asking + "!" * n, day), system(answer.format(day))]}
        for day in days
        for n in range(6)
    ]
    assert list(map(set, learnt(dialogs).unlisted.values())) == [set(days)]
