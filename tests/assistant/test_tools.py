"""The live loop with a builder's tools: consent, calling once, and honesty about failures."""

import asyncio
import random
import threading
from decimal import Decimal

import pytest
import servers

from parlai_pmem import Assistant, InputError, Ranker
from parlai_pmem.assistant import responding
from parlai_pmem.commands.main import main
from parlai_pmem.dialogs.readers.jsonl import parse_dialog, to_record
from parlai_pmem.ranking.ranking import Choice
from parlai_pmem.replies.templates import Action, Template

DEMO = "zoo:pmem/demo/model"
YOUNG = {"age": "young", "budget": "tight", "mobility": "walking"}
TODAY = "2027-03-03"  # a Wednesday
REQUEST = "I'd like a tour in Oslo about history on Monday for two."
BOOKING = {"tour": "Lazy Tram Wander", "day": "2027-03-08", "people": 2, "price": 30}
TOOLS_FILE = """
def book(tour, day, people, price):
    return {"reference": "FROM-FILE-7", "total": 1234}
"""


@pytest.fixture(scope="module")
def ranker():
    return Ranker.load(DEMO)


class Desk:
    """Notes each booking, and answers it by `respond`."""

    def __init__(self, ranker, respond=lambda: {"reference": "ZX-81", "total": 61.5}, **options):
        self.bookings, self.respond = [], respond
        assistant = Assistant(ranker, tools={"book": self.book}, **options)
        self.conversation = assistant.start(YOUNG, TODAY)

    def book(self, **arguments):
        self.bookings.append(arguments)
        return self.respond()

    def say(self, *texts):
        return [self.conversation.send(text).replies for text in texts][-1]


def test_a_booking_gets_typed_arguments_and_its_reply_has_the_tools_figures(ranker):
    desk = Desk(ranker)
    (question,) = desk.say(REQUEST, "Sounds good, book it.")
    assert (
        question.text
        == "So that's Lazy Tram Wander on Monday, March 8 for 2, at $30 each. Book it?"
    )
    assert not desk.bookings
    call, told = desk.say("Yes, please.")
    assert (call.text, call.call.name, call.call.arguments) == ("", "book", BOOKING)
    assert desk.bookings == [BOOKING] and type(desk.bookings[0]["people"]) is int
    assert told.text == "Done! Your reference is ZX-81, and it comes to $61.50."
    dialog = desk.conversation.dialog
    assert parse_dialog(to_record(dialog), "").turns == dialog.turns


def test_a_cancellation_takes_the_reference_that_the_booking_returned(ranker):
    desk = Desk(ranker)
    (question,) = desk.say(REQUEST, "Perfect.", "Yes.", "Please cancel it.")
    assert question.text == "Cancel booking ZX-81?"
    call, told = desk.say("Yes.")
    assert (call.label, told.text) == ('cancel(reference="ZX-81")', "It's cancelled.")


@pytest.mark.parametrize(
    "answer",
    [
        "No.",
        "do not book that",
        "should I book it?",
        "Yes, but for three people.",
        "Yes, on Tuesday.",
        "OK, wait",
        "How much is it?",
        "maybe",
        "I'm good, thanks",
        "Right, cancel it",
        "Ok let me ask my wife",
        "Good morning!",
        "right...",
        "ok so",
        "Yes, in Kyoto.",
        "",
    ],
)
def test_anything_less_than_a_yes_to_the_shown_values_books_nothing(ranker, answer):
    desk = Desk(ranker)
    desk.say(REQUEST, "Perfect.", answer)
    assert not desk.bookings


def test_a_changed_value_is_shown_again_before_it_is_booked(ranker):
    desk = Desk(ranker)
    (question,) = desk.say(REQUEST, "Perfect.", "Make it eleven people.")
    assert "for 11," in question.text
    desk.say("Yes.")
    assert desk.bookings == [BOOKING | {"people": 11}]


def test_a_yes_after_a_turn_that_fell_back_is_asked_about_again(ranker):
    desk = Desk(ranker)
    desk.say(REQUEST, "Perfect.")
    assert desk.conversation.send("qwzx vbnm").fell_back
    assert "Lazy Tram Wander" in desk.say("OK.")[-1].text and not desk.bookings
    desk.say("Yes.")
    assert desk.bookings == [BOOKING]


def test_a_count_that_isnt_whole_is_asked_for_again(ranker):
    desk = Desk(ranker)
    desk.say(REQUEST, "Perfect.", "Make it 2.5 people.", "Yes.", "Yes.")
    assert not desk.bookings


def test_a_cancellation_runs_once(ranker):
    cancelled = []
    tools = {"cancel": lambda reference: cancelled.append(reference) or {"status": "cancelled"}}
    conversation = Assistant(ranker, tools=tools).start(YOUNG)
    for text in (REQUEST, "Perfect.", "Yes.", *["Please cancel it.", "Yes."] * 2):
        conversation.send(text)
    assert len(cancelled) == 1


@pytest.mark.parametrize(
    ("texts", "count"),
    [
        (["Please cancel it.", "cancel it"], 1),
        (["Please cancel it.", "I'll take it"], 0),
        (["don't cancel it", "right"], 0),
        (["change it to Sunday", "no", "yes"], 0),
    ],
)
def test_a_booking_is_cancelled_only_when_the_user_means_that(ranker, texts, count):
    cancelled = []
    tools = {"cancel": lambda reference: cancelled.append(reference) or {"status": "cancelled"}}
    conversation = Assistant(ranker, tools=tools).start(YOUNG, TODAY)
    for text in (REQUEST, "Perfect.", "Yes.", *texts):
        conversation.send(text)
    assert len(cancelled) == count


def test_a_cancelled_booking_can_be_made_again(ranker):
    desk = Desk(ranker)
    desk.say(
        REQUEST, "Perfect.", "Yes.", "Please cancel it.", "Yes.", "Sounds good, book it.", "Yes."
    )
    assert desk.bookings == [BOOKING] * 2


def test_amending_a_finished_booking_is_told_to_make_a_second_one(ranker):
    desk = Desk(ranker)
    warning, question = desk.say(REQUEST, "Perfect.", "Yes.", "Make it 3 people.")
    assert warning.name == "another" and "for 3," in question.text


@pytest.mark.parametrize(("total", "told"), [(0.1 + 0.2, "$0.30."), ("$150", "to $150.")])
def test_an_amount_is_told_as_money(ranker, total, told):
    desk = Desk(ranker, lambda: {"reference": "A1", "total": total})
    assert desk.say(REQUEST, "Perfect.", "Yes.")[-1].text.endswith(told)


def test_an_echo_in_other_words_is_a_success(ranker):
    echo = {"reference": "A1", "total": 60, "day": "Monday 8 March", "people": "2 adults"}
    assert "A1" in Desk(ranker, lambda: echo).say(REQUEST, "Perfect.", "Yes.")[-1].text


def test_more_yeses_book_no_more(ranker):
    desk = Desk(ranker)
    desk.say(REQUEST, "Perfect.", "Yes.", "Yes.", "Sounds good, book it.", "Yes.", "Go ahead.")
    assert desk.bookings == [BOOKING]


def test_consent_holds_for_a_policy_that_would_book_at_every_turn(ranker, monkeypatch):
    step, eager = responding.Responder._step, Choice(Action(Template.of_call("book")), 1.0)

    def eagerly(self, decision, familiarity):
        is_ready = self.state.focus and not self.state.missing(self.domain.tools["book"])
        if is_ready and not self.replies:
            decision = decision._replace(choices=[eager], barred=None, share=1.0)
        return step(self, decision, familiarity)

    monkeypatch.setattr(responding.Responder, "_step", eagerly)
    desk = Desk(ranker)
    (question,) = desk.say(REQUEST, "Perfect.")
    assert question.name == "confirm" and not desk.bookings
    assert all(each in question.text for each in ("Lazy Tram Wander", "March 8", "2", "30"))
    desk.say("No.", "Make it three people.")
    assert not desk.bookings
    desk.say("Yes.", "Yes.", "Yes.")
    assert desk.bookings == [BOOKING | {"people": 3}]


def test_in_any_conversation_a_booking_follows_a_yes_to_its_own_values(ranker):
    yeses = ["Yes.", "Go ahead.", "OK.", "Perfect.", "Sounds good, book it."]
    others = ["No.", "Anything else?", "Make it 5 people.", "Could we do Friday instead?"]
    others += ["Actually, make it Kyoto.", "How long is it?", "Cancel my booking.", "xyzzy"]
    booked = 0
    for seed in range(25):
        rng, desk = random.Random(seed), Desk(ranker)
        question = desk.say(REQUEST)[-1].text
        for text in rng.choices(yeses + others, k=10):
            before, answer = len(desk.bookings), desk.conversation.send(text)
            for booking in desk.bookings[before:]:
                booked += 1
                assert text in yeses and len(desk.bookings) == before + 1
                assert all(str(booking[name]) in question for name in ("tour", "people", "price"))
            question = question if answer.fell_back else answer.replies[-1].text
    assert booked > 10


def raising():
    raise ConnectionError("the card is 4111")


@pytest.mark.parametrize(
    ("respond", "repair"),
    [
        (raising, "tool_unsure"),
        (lambda: {"reference": "A1", "total": float("nan")}, "tool_unsure"),
        (lambda: {"reference": "A1", "total": "lots"}, "tool_unsure"),
        (lambda: None, "tool_unsure"),
        (lambda: False, "tool_failed"),
        (lambda: {"reference": "A1", "total": 60, "people": 1}, "tool_unsure"),
        (lambda: {"reference": "", "total": 60}, "tool_unsure"),
        (lambda: {"reference": "A1", "total": 60, "success": False}, "tool_failed"),
        (lambda: {"reference": "A1", "total": 60, "status": "payment_failed"}, "tool_failed"),
        (lambda: {"reference": "A1", "total": 60, "booked": "false"}, "tool_failed"),
        (lambda: {"reference": "A1", "total": 60, "errors": ["declined"]}, "tool_failed"),
        (lambda: {"error": "sold out"}, "tool_failed"),
    ],
)
def test_a_failed_booking_is_never_told_as_done_nor_tried_again_unasked(ranker, respond, repair):
    desk = Desk(ranker, respond)
    call, told = desk.say(REQUEST, "Perfect.", "Yes.")
    assert call.call.name == "book" and told.name == repair and "4111" not in told.text
    later = [reply.text for text in ("OK.", "Thanks, bye!") for reply in desk.say(text)]
    assert len(desk.bookings) == 1 and not any("Done!" in text for text in later)


def test_a_tool_that_hangs_is_given_up_on(ranker):
    released = threading.Event()
    desk = Desk(ranker, released.wait, timeout=0.05)
    assert desk.say(REQUEST, "Perfect.", "Yes.")[-1].name == "tool_unsure"
    released.set()


def test_a_tool_may_be_a_coroutine_and_return_decimals(ranker):
    async def respond():
        await asyncio.sleep(0)
        return {"reference": 4410, "total": Decimal("59.90")}

    told = Desk(ranker, respond).say(REQUEST, "Perfect.", "Yes.")[-1]
    assert told.text == "Done! Your reference is 4410, and it comes to $59.90."


def test_without_a_timeout_a_tool_runs_in_the_callers_thread(ranker):
    desk = Desk(ranker, lambda: {"reference": threading.get_ident(), "total": 1}, timeout=None)
    assert str(threading.get_ident()) in desk.say(REQUEST, "Perfect.", "Yes.")[-1].text


def test_a_dry_run_stops_short_of_the_booking(ranker):
    conversation = Assistant(ranker, tools={"book": lambda **_: 1 / 0}).start(YOUNG, dry_run=True)
    replies = [conversation.send(text).replies for text in (REQUEST, "Perfect.", "Yes.")][-1]
    assert [reply.name for reply in replies] == ["dry_run"]


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ({"book": lambda tour: {}}, r"can't be called as book\(tour, day, people, price\)"),
        ({"book": "yes"}, "the tool 'book' needs a function"),
        ([print], "must map each tool's name to its function"),
    ],
)
def test_a_function_that_cant_serve_is_refused_before_the_first_turn(ranker, tools, message):
    with pytest.raises(InputError, match=message):
        Assistant(ranker, tools=tools).start()


def test_interactive_runs_a_file_of_tools(shell):
    (shell.folder / "tools.py").write_text(TOOLS_FILE)
    flags = "--tools", "tools.py", "--user-profile", "age=young,budget=tight,mobility=walking"
    shown = shell.parlai("interactive", "-mf", DEMO, *flags, stdin=f"{REQUEST}\nPerfect.\nYes.\n")
    assert "Your reference is FROM-FILE-7, and it comes to $1234." in shown.stdout


def test_the_server_runs_a_file_of_tools(tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS_FILE)
    with servers.pmem("serve", DEMO, "--tools", tmp_path / "tools.py") as server:
        started = server.ok("POST", "/conversations", {"profile": YOUNG, "now": TODAY})
        path = f"/conversations/{started['id']}"
        for text in (REQUEST, "Perfect.", "Yes."):
            replies = server.ok("POST", f"{path}/turns", {"text": text})["replies"]
        assert replies[0]["call"] == {"name": "book", "arguments": BOOKING}
        assert "FROM-FILE-7" in replies[1]["text"]
        assert server.ok("GET", path)["turns"][-2]["results"]["total"] == 1234


def test_simulate_runs_a_file_of_tools(tmp_path, capsys):
    (tmp_path / "tools.py").write_text("def book(**_):\n    return {'error': 'closed'}")
    flags = ["simulate", DEMO, "-t", "response_ranking:demo", "--conversations", "4"]
    completed = []
    for more in ([], ["--tools", str(tmp_path / "tools.py")]):
        assert main([*flags, *more]) == 0
        completed += (
            line.split()[-1] for line in capsys.readouterr().out.splitlines() if "omplete" in line
        )
    assert completed == ["100.0%", "0.0%"]


def test_a_file_of_tools_that_cant_be_run_is_named(tmp_path, capsys):
    (tmp_path / "tools.py").write_text("import no_such_module")
    assert main(["serve", DEMO, "--tools", str(tmp_path / "tools.py")]) != 0
    assert "tools.py: can't be run: ModuleNotFoundError" in capsys.readouterr().err
