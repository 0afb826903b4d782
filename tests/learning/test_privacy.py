"""Planted private values reach no model file, draft or reply."""

import json
import random
import zlib

import cafes
import pytest

from parlai_pmem import model_file
from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.dialogs.people import identified
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.dialogs.readers.jsonl import parse_dialogs
from parlai_pmem.learning.domain import learn_domain
from parlai_pmem.learning.draft_file import draft_text
from parlai_pmem.ranking.config import RankerConfig
from parlai_pmem.tagging.config import TaggerConfig
from parlai_pmem.tagging.tagger import Tagger

FIRST = "Ann Bob Cleo Dev Eve Finn Gus Hana Ivo Jo Kit Lena".split()
LAST = "Abara Bell Costa Dunn Eze Fox Gill Holt Imai Jain".split()
STREETS = "Alder Birch Cedar Elm Hazel Larch".split()
OPENINGS = "Hi|Hello|Good morning|Good evening|Hey|Hi there|Hello there|Morning".split("|")
QUESTIONS = "Where does my parcel go?|Where will it be sent?|Where is it going?".split("|")


def chat(*texts, **fields):
    speakers = ("user", "system")
    turns = [
        each if isinstance(each, dict) else {"speaker": speakers[at % 2], "text": each}
        for at, each in enumerate(texts)
    ]
    return {"turns": turns, **fields}


def everyday(count=40):
    rng = random.Random(0)
    return [
        chat(rng.choice(OPENINGS), "How can I help?", rng.choice(QUESTIONS), "To your home.")
        for _ in range(count)
    ]


def folder_of(dialogs, folder):
    for split in ("train", "valid", "test"):
        (folder / f"{split}.jsonl").write_text("\n".join(map(json.dumps, dialogs)))
    return read_folder(folder)


def kept(dialogs, folder):
    """The draft, and all that the model's file has beside its weights."""
    corpus = folder_of(dialogs, folder)
    config = RankerConfig(encoder="none", tagger_turns=50)
    Ranker.untrained(corpus, config).save(folder / "model")
    description, _ = model_file.read(folder / "model", "pmem")
    text = json.dumps(description, default=str) + draft_text(learn_domain(corpus).domain)
    assert "How can I help?" in text
    return text.lower()


@pytest.mark.parametrize("case", [str, str.lower])
@pytest.mark.parametrize(
    "wording", ["It goes to {name}, {address}.", "It goes to {name}.", "Hello {name}!"]
)
def test_what_the_agent_reads_out_to_each_customer(tmp_path, wording, case):
    rng = random.Random(1)
    names = [case(f"{rng.choice(FIRST)} {rng.choice(LAST)}") for _ in range(250)]
    told = [
        wording.format(name=name, address=case(f"{rng.randint(1, 99)} {rng.choice(STREETS)} Road"))
        for name in names
    ]
    dialogs = [
        chat(rng.choice(OPENINGS), "How can I help?", rng.choice(QUESTIONS), each) for each in told
    ]
    text = kept(dialogs, tmp_path)
    assert [name for name in names if name.lower() in text] == []


SECRET = ["Let me in", "How can I help?", "What is my door code?", "Your code is zebrafish."]
MORE = ["Thanks", "You're welcome.", "Bye", "Goodbye.", "Really", "Yes."]


@pytest.mark.parametrize(
    "copies",
    [
        pytest.param([chat(*SECRET, id=n) for n in range(3)], id="under other ids"),
        pytest.param([chat(*SECRET, user=f"u{n}") for n in range(3)], id="under other users"),
        pytest.param([chat(*SECRET)] * 12, id="again and again"),
        pytest.param([chat(*SECRET, *MORE[:n]) for n in range(7)], id="as it grew"),
        pytest.param([chat(*SECRET, "Bye", end) for end in MORE], id="with another last turn"),
    ],
)
def test_one_conversation_that_was_logged_often(tmp_path, copies):
    assert "zebra" not in kept([*everyday(), *copies], tmp_path)


@pytest.mark.parametrize(
    "mark",
    [
        {"user": "u-quokka"},
        {"user_id": 204},
        {"profile": {"member_no": "quokka48213"}},
        {"profile": {"id": "quokka"}},
        {"profile": {"contact": "quokka@example.com"}},
        {"profile": {"customerName": "Quokka"}},
    ],
    ids=str,
)
def test_a_user_who_returns(tmp_path, mark):
    visits = [
        chat(each, "How can I help?", "My word?", "It is zebrafish.", **mark) for each in OPENINGS
    ]
    text = kept([*everyday(), *visits], tmp_path)
    assert "zebra" not in text and "quokka" not in text


def test_a_user_whom_only_a_typed_number_gives_away(tmp_path):
    cards = ["4929 7310 8842 5567", "4929-7310-8842-5567", "4929731088425567"] * 2
    visits = [
        chat(opening, "How can I help?", f"Charge {card}", "Charged to the card ending 5567.")
        for opening, card in zip(OPENINGS, cards, strict=False)
    ]
    assert "5567" not in kept([*everyday(), *visits], tmp_path)


def test_a_user_whom_only_the_same_remark_gives_away(tmp_path):
    remark = "It is for my son Quokka, who has asthma, does that matter?"
    visits = [chat(each, "How can I help?", remark, "I noted his asthma.") for each in OPENINGS]
    assert "asthma" not in kept([*everyday(), *visits], tmp_path)


@pytest.mark.parametrize("as_objects", [False, True])
def test_results_of_look_ups_without_a_knowledge_base(tmp_path, as_objects):
    def dialog(number):
        order = f"QX{zlib.crc32(bytes([number]))}"
        found = {"order": order, "email": f"quokka{number}@example.com"} if as_objects else order
        look_up = {"speaker": "system", "text": "api_call orders", "results": [found]}
        reply = {"speaker": "system", "text": f"Your order is {order}."}
        return chat(OPENINGS[number % 8], "How can I help?", "My order?", look_up, reply)

    text = kept(list(map(dialog, range(60))), tmp_path)
    assert "qx" not in text and "quokka" not in text
    assert "your order is {item." in text


def test_a_remark_among_freely_worded_turns(tmp_path):
    lines = (cafes.write(tmp_path, 120) / "train.jsonl").read_text().splitlines()
    remarks = [
        chat(each, "How can I help?", "My word?", "Your word is zebrafish.", user="7")
        for each in OPENINGS
    ]
    assert "zebra" not in kept([*map(json.loads, lines), *remarks, *everyday()], tmp_path)


def test_a_popular_name_among_freely_worded_turns(tmp_path):
    dialogs = list(map(json.loads, (cafes.write(tmp_path, 120) / "train.jsonl").open()))
    for number, dialog in enumerate(dialogs[:48]):
        name = (
            ("zebra", "zebu", "zorro")[number % 3]
            if number % 2
            else "".join(random.sample("abcdefgh", 5))
        )
        dialog["messages"][-2:-2] = [
            {"role": "user", "content": "Whose name is it under?"},
            {"role": "assistant", "content": f"We have you under the name {name}."},
        ]
    assert "zeb" not in kept([*dialogs, *everyday()], tmp_path)


def test_a_result_that_is_keyed_by_its_user(tmp_path):
    def dialog(number):
        call = {"name": "orders", "arguments": {}}
        turn = {"speaker": "system", "call": call, "results": [{f"quokka{number}@example.com": 1}]}
        return chat(f"Order {number}?", turn)

    assert "quokka" not in kept([*everyday(), *map(dialog, range(30))], tmp_path)


def test_the_taggers_words_are_counted_by_people_too(tmp_path):
    def turn(text):
        return {"speaker": "user", "text": text, "spans": [{"slot": "x", "start": 0, "end": 2}]}

    dialogs = [chat(turn(f"{each} zebrafish"), user="7") for each in OPENINGS]
    dialogs += [chat(turn(f"{each} parcel")) for each in OPENINGS]
    words = Tagger.untrained(folder_of(dialogs, tmp_path), TaggerConfig()).vocabulary.words
    assert "parcel" in words and "zebrafish" not in words


def test_those_who_only_open_alike_or_share_a_plan_are_different_people():
    dialogs = [chat("Hi", user=name) for name in "abc"]
    dialogs += [chat("Hi", f"Hello {n}", user=n, profile={"plan_name": "gold"}) for n in "abc"]
    assert len({each.user for each in identified(parse_dialogs(dialogs))[3:]}) == 3


@pytest.mark.parametrize(
    "fields", [{"user": "anonymous"}, {"profile": {"shop_phone": "01632 960100"}}]
)
def test_what_all_dialogs_share_is_no_persons_mark(fields):
    dialogs = parse_dialogs([chat(each, **fields) for each in OPENINGS])
    assert len({each.user for each in identified(dialogs)}) == len(OPENINGS)


def test_the_builders_own_wording_is_kept_however_rare(tmp_path):
    (tmp_path / "assistant.yaml").write_text(
        "replies:\n  help: How can I help?\n  code: Your code is zebrafish.\n"
    )
    domain = learn_domain(folder_of([*everyday(), chat(*SECRET)], tmp_path)).domain
    assert {reply.name: reply.uses for reply in domain.replies}["code"] == 1
