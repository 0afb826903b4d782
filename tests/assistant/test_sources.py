"""Each value that is said has a source in this conversation, and each reply is true where said."""

import random

import pytest
from domains import write_kb
from rankers import corpus_of, system, trained, user, with_kb

from parlai_pmem import Assistant, InputError, Ranker
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase

DEMO = "zoo:pmem/demo/model"
SENIOR = {"age": "senior", "budget": "tight", "mobility": "wheelchair"}
REQUEST = "I'd like a tour in Oslo about history on Monday for two."
NAMES = [
    "Aster",
    "Birch",
    "Cedar",
    "Dahlia",
    "Elder",
    "Fennel",
    "Gorse",
    "Hazel",
    "Iris",
    "Juniper",
]
INNS = KnowledgeBase(
    ["name", "town", "phone", "garden"],
    [
        [f"{name} Inn", town, f"555-01{at:02}", "yes" if at % 3 else "no"]
        for at, (name, town) in enumerate(zip(NAMES, ["Ely", "Rye"] * 5, strict=True))
    ],
)


@pytest.fixture(scope="module")
def demo():
    return Ranker.load(DEMO)


def said(chat, *texts):
    return [reply.label for text in texts for reply in chat.send(text)]


def call(name, results, **arguments):
    return {"speaker": "system", "call": {"name": name, "arguments": arguments}, "results": results}


def test_an_empty_cell_isnt_filled_from_another_item(demo):
    texts = REQUEST, "Perfect.", "Yes.", "How can I contact them?"
    assert "+44" in said(demo.start(SENIOR), *texts)[-1]
    offer, phone = said(demo.start(SENIOR), REQUEST)[-1], demo.domain.kb.columns.index("phone")
    rows = [list(row) for row in demo.domain.kb.rows]
    (booked,) = (row for row in rows if row[0] in offer)
    booked[phone] = ""
    assert said(with_kb(demo, rows).start(SENIOR), *texts)[-1] == demo.domain.repairs["no_value"]


def test_without_look_ups_a_question_is_answered_of_the_item_that_it_names():
    dialogs = [
        {"turns": [user(f"What's the phone number of {name}?"), system(f"It is {phone}.")]}
        for name, _, phone, _ in INNS.rows[:7] * 6
    ]
    ranker = trained(corpus_of(dialogs, INNS), updates=80)
    chat = ranker.start()
    for name, _, phone, _ in INNS.rows[::-1]:
        assert said(chat, f"What's the phone number of {name}?") == [f"It is {phone}."]
    for unknown in ("Zinnia Lodge", "zinnia lodge"):
        assert "555" not in said(chat, f"What's the phone number of {unknown}?")[0]


def cab_dialogs(logs_total):
    rng, dialogs = random.Random(0), []
    for _ in range(80):
        town, fare = rng.choice(["Ely", "Rye", "Deal"]), rng.choice([20, 20, 20, 35])
        turns = [user(f"How much is a cab to {town}?"), call("get_fare", {"fare": fare}, town=town)]
        text = (
            f"The fare is £{fare}."
            + f" With tolls it is £{fare + rng.randint(1, 40)}." * logs_total
        )
        dialogs.append({"turns": [*turns, system(text)]})
    return dialogs


@pytest.mark.parametrize("logs_total", [False, True])
def test_a_price_is_the_tools_and_a_total_that_no_tool_gave_is_never_said(logs_total):
    ranker = trained(corpus_of(cab_dialogs(logs_total)), updates=60)
    chat = ranker.start(tools={"get_fare": lambda town: {"fare": 77}})
    assert said(chat, "How much is a cab to Rye?") == ['get_fare(town="Rye")', "The fare is £77."]
    for returned in ({"fare": float("nan")}, {"fare": None}, {}):
        chat = ranker.start(tools={"get_fare": lambda town, returned=returned: returned})
        assert chat.send("How much is a cab to Rye?")[-1].name == "tool_failed"
    with pytest.raises(InputError, match="the tool 'get_fare' has no function"):
        ranker.start()


@pytest.fixture(scope="module")
def inns():
    rng, dialogs = random.Random(0), []
    for _ in range(120):
        town = rng.choice(["Ely", "Rye"])
        found = [row for row in INNS.rows if row[1] == town]
        at = rng.randrange(3)
        name, _, phone, garden = found[at]
        turns = [
            user(f"An inn in {town}"),
            call("find_inns", [row[0] for row in found], town=town),
            system("There are {}, {} and {}.".format(*(row[0] for row in found))),
            user(f"The {('first', 'second', 'third')[at]} one"),
            system(f"Ring {name} on {phone}."),
            user("Is there a garden?"),
            system("Yes, it has a garden." if garden == "yes" else "No, it has no garden."),
        ]
        dialogs.append({"turns": turns})
    return trained(corpus_of(dialogs, INNS), updates=120, min_dialogs=2)


def test_a_list_has_todays_items_and_the_second_one_is_its_second(inns):
    rows = [[f"{name} House", "Ely", f"777-{at}0", "no"] for at, name in enumerate(NAMES[:3])]
    chat = with_kb(inns, rows).start()
    listed = said(chat, "An inn in Ely")[-1].removeprefix("There are ").removesuffix(".")
    names = listed.replace(" and ", ", ").split(", ")
    assert sorted(names) == [row[0] for row in rows]
    phone = next(row[2] for row in rows if row[0] == names[1])
    assert said(chat, "The second one") == [f"Ring {names[1]} on {phone}."]


def test_a_list_of_three_isnt_said_of_fewer(inns):
    texts = said(with_kb(inns, [["Lone House", "Ely", "777", "no"]]).start(), "An inn in Ely")
    assert not any("There are" in text or " Inn" in text for text in texts)


@pytest.mark.parametrize(("garden", "start"), [("yes", "Yes,"), ("no", "No,"), ("", "Sorry,")])
def test_a_reply_that_tells_a_cell_in_other_words_needs_that_cell(inns, garden, start):
    chat = with_kb(inns, [[*row[:3], garden] for row in INNS.rows]).start()
    assert said(chat, "An inn in Ely", "The first one", "Is there a garden?")[-1].startswith(start)


def test_a_profile_value_is_linked_where_that_is_certain_and_else_refused(demo):
    offers = [
        said(demo.start(SENIOR | {"mobility": value}), REQUEST, *["No."] * 5)
        for value in ("wheelchair", "Wheelchair user", "walking")
    ]
    assert offers[0] == offers[1] != offers[2]
    for value in ("crutches", "no wheelchair", "walking difficulties"):
        with pytest.raises(InputError, match=f"mobility is '{value}', .* use walking, wheelchair"):
            demo.start(SENIOR | {"mobility": value})
    with pytest.raises(InputError, match=r"dialogs\[0\]: the profile's mobility is 'crutches'"):
        demo.predict([{"profile": {"mobility": "crutches"}, "turns": [user("Hi"), system("")]}])


def swapped(demo, folder, column, respell):
    kb = demo.domain.kb
    items = [dict(zip(kb.columns, row, strict=True)) for row in kb.rows]
    path = write_kb(folder / "kb.csv", [item | {column: respell(item[column])} for item in items])
    return Assistant.load(DEMO, kb=path).ranker


def test_a_swapped_knowledge_base_is_linked_likewise(demo, tmp_path):
    texts = REQUEST, "No.", "No.", "No."
    other = swapped(demo, tmp_path, "stairs", {"none": "no", "many": "yes"}.get)
    assert said(other.start(SENIOR), *texts) == said(demo.start(SENIOR), *texts)
    with pytest.raises(InputError, match=r"kb.csv: the stairs of '.*' is 'a few', which training"):
        swapped(demo, tmp_path, "stairs", {"none": "none", "many": "a few"}.get)
    with pytest.raises(InputError, match=r"kb.csv: the price of '.*' is 'from 30', where training"):
        swapped(demo, tmp_path, "price", lambda price: "from 30" if price == "30" else price)
