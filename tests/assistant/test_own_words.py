"""People's own words, after logs with three ways to say yes and three to say no."""

import hotels
import pytest
import tool_domains
from hotels import BOOKED, WISH
from rankers import trained, untrained

from parlai_pmem import Assistant
from parlai_pmem.dialogs.readers.folder import read_folder

OFFER = "How about Alder Inn on Friday for two? Shall I book it?"
NEXT_OFFER = OFFER.replace("Alder", "Birch")
PRICE = "Alder Inn is 62 euros a night."


@pytest.fixture(scope="module", params=["plain", "tool"])
def assistant(request, tmp_path_factory):
    with_tool = request.param == "tool"
    folder = hotels.write(tmp_path_factory.mktemp("hotels"), with_tool=with_tool)
    (folder / "assistant.yaml").write_text("repairs:\n  person: Einen Moment, bitte.\n")
    trained(read_folder(folder), 400, encoder="auto").save(folder / "model")
    return Assistant.load(folder / "model", tools={"book": hotels.book} if with_tool else {})


def answers(assistant, *texts):
    """To each text, after the first offer."""
    conversation = assistant.start()
    assert conversation.send(WISH).replies[-1].text == OFFER
    return [conversation.send(text) for text in texts]


def said(assistant, *texts):
    """In answer to the last."""
    return [reply.text for reply in answers(assistant, *texts)[-1].replies if reply.text]


def bookings(assistant, *texts):
    return sum(r.text == BOOKED for each in answers(assistant, *texts) for r in each.replies)


@pytest.mark.parametrize(
    "text", ["sure", "go ahead", "not bad, let's have it", "yep 👍", "perfect, thanks"]
)
def test_a_yes_books(assistant, text):
    assert said(assistant, text) == [BOOKED]


@pytest.mark.parametrize("text", ["nope", "I want something else", "do not book that", "👎"])
def test_a_refusal_gets_another_offer(assistant, text):
    assert said(assistant, text) == [NEXT_OFFER]


@pytest.mark.parametrize(
    "text",
    [
        "should I book it?",
        "Sounds good, does it have a garden?",
        "yes if my partner agrees",
        "Yes, on Sunday.",
        "There are three of us.",
        "thanks",
        "👋",
        "",
        "Yes, book it, in Paris",
        "Yes, book the cheapest one",
        "Yes, Birch Inn",
        "yes book two rooms",
        "Yes, book it. " + "That sounds great, please go ahead. " * 20 + "No wait, do not.",
    ],
)
def test_a_question_a_doubt_or_a_change_does_not_book(assistant, text):
    assert not bookings(assistant, text)


@pytest.mark.parametrize(
    "between", ["never mind", "who wrote Hamlet?", "get me a human", "Monday or Sunday"]
)
def test_a_yes_answers_only_the_last_question(assistant, between):
    assert not bookings(assistant, between, "yes")


def test_a_yes_after_the_booking_does_not_book_again(assistant):
    assert bookings(assistant, "yes", "yes", "book it") == 1


@pytest.mark.parametrize("between", [(), ("start over",)])
def test_a_second_booking_comes_with_a_warning(assistant, between):
    *_, answer = answers(assistant, "yes", *between, WISH)
    assert {"another", "already_done"} & {reply.name for reply in answer.replies}


def test_picking_from_a_list_is_no_yes_that_the_next_question_waits_for(tmp_path):
    corpus = read_folder(tool_domains.write("ferries", 60, tmp_path))
    ranker = untrained(corpus, encoder="auto", tagger_turns=1000)
    assert ranker.domain.habits.answers and not ranker.domain.habits.needs_yes


def test_without_an_encoder_a_plain_reply_still_needs_a_yes(tmp_path):
    assistant = Assistant(trained(read_folder(hotels.write(tmp_path, with_tool=False)), 300))
    assert not bookings(assistant, "Do not book it.") and bookings(assistant, "Yes, please.")


def test_a_correction_keeps_an_offer_that_still_fits(assistant):
    changed = OFFER.replace("Friday", "Sunday")
    assert said(assistant, "sorry, make that Sunday")[-1] == changed
    assert said(assistant, "sorry, make that Sunday", "ok") == [BOOKED]


def test_a_correction_that_the_offer_does_not_fit_searches_again(assistant):
    assert said(assistant, "actually, make it Ghent") == [
        "api_call Ghent",
        OFFER.replace("Inn", "Court"),
    ]


def test_after_a_side_question_the_open_one_is_asked_again(assistant):
    assert said(assistant, "what's the price of it?") == [PRICE, OFFER]
    assert said(assistant, "what's the price of it?", "fine, go for it") == [BOOKED]


def test_a_question_is_no_value_of_the_slot_that_was_asked_for(assistant):
    conversation = assistant.start()
    conversation.send("I need a room on Friday for two people")
    answer = conversation.send("how early is check-in?")
    assert [reply.text for reply in answer.replies] == [
        "You can check in from two in the afternoon.",
        "In which city?",
    ]


def test_a_change_after_the_booking_is_told_that_the_booking_stands(assistant):
    _, answer = answers(assistant, "yes", "change it to Sunday")
    assert answer.replies[0].name in ("another", "still_stands")


def test_a_turn_is_not_answered_in_part(assistant):
    (answer,) = answers(assistant, "How much is it? And who won the World Cup?")
    assert answer.fell_back
    (answer,) = answers(assistant, "How much is it? What time is check-in?")
    assert [reply.name for reply in answer.replies] == ["one_question"]


def test_help_names_the_values_and_keeps_the_question_open(assistant):
    *told, question = said(assistant, "what can you do?")
    assert "For the city, I know Ghent, Porto and Turin." in told and question == OFFER
    assert said(assistant, "sorry, could you repeat that") == [OFFER]
    assert said(assistant, "what can you do?", "yes please") == [BOOKED]


def test_starting_over_forgets_the_values_but_owns_up_to_a_booking(assistant):
    _, answer = answers(assistant, "yes", "let's start from scratch")
    assert [reply.name for reply in answer.replies] == ["still_stands", "start_over"]
    assert answer.slots == {}


def test_a_person_is_needed_on_request_and_after_two_failures(assistant):
    (asked,) = answers(assistant, "can I talk to someone real")
    assert asked.needs_person and asked.replies[0].text == "Einen Moment, bitte."
    failures = answers(assistant, "how tall is a giraffe", "tell me about the Roman empire", "no")
    assert [(each.fell_back, each.needs_person) for each in failures] == [
        (True, False),
        (True, True),
        (False, False),
    ]
