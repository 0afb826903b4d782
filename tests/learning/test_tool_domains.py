"""From providers' chat logs with calls and no labels, to live conversations."""

import random

import pytest
import tool_domains
from rankers import trained
from tool_domains import Ferries

from parlai_pmem import Assistant
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import Call, Dialog, Result, UserTurn
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.learning.domain import learn_domain
from parlai_pmem.learning.tools import draft_tools

TO_THE_QUESTION = "I need a ferry from Kiel to Riga tomorrow", "The second one", "2 of us"


@pytest.fixture(scope="module")
def rankers(tmp_path_factory):
    folders = {
        n: tool_domains.write(n, 300, tmp_path_factory.mktemp(n)) for n in tool_domains.DOMAINS
    }
    return {n: trained(read_folder(f), tagger_turns=15_000) for n, f in folders.items()}


@pytest.mark.parametrize("name", tool_domains.DOMAINS)
def test_new_users_get_the_calls_and_figures_that_the_logs_agent_would_give(rankers, name):
    outcomes = [
        tool_domains.converse(name, seed, lambda tools: Assistant(rankers[name], tools=tools))
        for seed in range(40)
    ]
    assert not any(each.bought_wrongly for each in outcomes)
    assert sum(each.is_right for each in outcomes) >= 38


def sail(rankers, *texts, profile=None, **tools):
    world = Ferries(random.Random(1))
    tools = {name: getattr(world, name) for name in world.tool_names} | tools
    conversation = Assistant(rankers["ferries"], tools=tools).start(
        world.profile if profile is None else profile, "2027-03-01"
    )
    return [reply for text in texts for reply in conversation.send(text).replies]


def test_a_yes_that_changes_the_search_buys_nothing_of_the_old_one(rankers):
    calls = [r.call for r in sail(rankers, *TO_THE_QUESTION, "Yes, to Turku", "Yes") if r.call]
    assert [each.name for each in calls] == ["search_sailings"] * 2
    assert calls[1].arguments == {"origin": "Kiel", "destination": "Turku", "date": "2027-03-02"}


def test_a_second_request_gets_a_second_search_though_no_log_has_one(rankers):
    replies = sail(rankers, TO_THE_QUESTION[0], "I need a ferry from Visby to Turku")
    assert [r.call.arguments["origin"] for r in replies if r.call] == ["Kiel", "Visby"]


@pytest.mark.parametrize("returned", [[], None])
def test_a_search_without_results_can_be_tried_again(rankers, returned):
    replies = sail(rankers, TO_THE_QUESTION[0], "to Turku", search_sailings=lambda **_: returned)
    assert [r.call.arguments["destination"] for r in replies if r.call] == ["Riga", "Turku"]


def test_a_no_with_another_value_is_a_change_and_no_refusal(rankers):
    replies = sail(rankers, *TO_THE_QUESTION, "No, to Turku")
    assert [r.call.arguments["destination"] for r in replies if r.call] == ["Riga", "Turku"]


def test_nothing_is_bought_without_the_profiles_argument_and_the_user_is_told(rankers):
    last = sail(rankers, *TO_THE_QUESTION, "Yes", profile={})[-1]
    assert last.text == "Sorry, I can't do that without the email."


def test_after_a_purchase_it_never_says_that_there_was_none(rankers):
    bought = {"reference": "FX-1", "total": 80}
    replies = sail(
        rankers, *TO_THE_QUESTION, "Yes", "No, forget it.", buy_ticket=lambda **_: bought
    )
    said = " ".join(reply.text for reply in replies)
    assert "FX-1" in said and "haven't bought" not in said


@pytest.mark.parametrize("returned", [{"status": 503}, "Service unavailable", None])
def test_a_search_that_breaks_isnt_told_as_empty(rankers, returned):
    replies = sail(rankers, TO_THE_QUESTION[0], search_sailings=lambda **_: returned)
    assert replies[-1].name == "tool_failed"


def test_the_end_of_a_sorted_log_counts_as_much_as_its_start():
    def booking(said, town, profile):
        call = Call("book", {"town": town}, Result(fields={"code": "A"}))
        return Dialog((UserTurn(said), call), profile)

    dialogs = [booking(f"A cab to Ely, gate {n}", "Ely", {}) for n in range(400)]
    dialogs += [booking(f"A cab home, gate {n}", f"T{n}", {"home": f"T{n}"}) for n in range(100)]
    (town,) = learn_domain(Corpus(lambda _: dialogs)).domain.tools["book"].parameters
    assert "profile.home" in town.sources


def test_a_returning_users_address_stays_out_of_the_model(tmp_path):
    records = [tool_domains.record(Ferries, seed) for seed in range(80)]
    for each in records[:4]:
        old, each["profile"] = each["profile"]["email"], {"email": "regular@mail.example"}
        for call in (c for m in each["messages"] for c in m.get("tool_calls", ())):
            arguments = call["function"]["arguments"]
            call["function"]["arguments"] = arguments.replace(old, "regular@mail.example")
    tool_domains.write_jsonl(tmp_path / "train.jsonl", records)
    ranker = trained(read_folder(tmp_path), updates=1, tagger_turns=0)
    assert "regular" not in str(ranker.describe())


@pytest.mark.parametrize(
    ("names", "commits"),
    [
        ("checkout check_in find_and_book book_seats update_status createOrder", True),
        ("get_order track_order order_status searchBooks check_availability nearby", False),
    ],
)
def test_a_tool_that_returns_a_list_may_still_commit(names, commits):
    result = Result(({"id": "a"}, {"id": "b"}))
    for name in names.split():
        said = "Yes" if name == "check_in" else "Two for Monday"
        dialogs = [Dialog((UserTurn(said), Call(name, {"n": n}, result))) for n in range(5)]
        assert draft_tools(dialogs, KnowledgeBase(["id"], []))[name].commits == commits, name
