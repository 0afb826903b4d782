"""`pmem simulate --people`, wrong bookings, and the user's answers to the live loop's own words."""

import json
import random
from itertools import count

import pytest
from parlai.core.build_data import mark_done

from parlai_pmem import Assistant, InputError
from parlai_pmem.assistant.conversation import Answer
from parlai_pmem.commands.main import main
from parlai_pmem.demo.dialogs import date_of
from parlai_pmem.dialogs.events import Call, Result
from parlai_pmem.dialogs.readers.sgd import split_of
from parlai_pmem.dialogs.readers.sgd_acts import ActedTurn, read_user_turns
from parlai_pmem.ranking.ranking import Reply
from parlai_pmem.replies.inventory import REPAIRS
from parlai_pmem.simulation import user as user_module
from parlai_pmem.simulation.demo_world import DemoWorld
from parlai_pmem.simulation.people import read_sentences
from parlai_pmem.simulation.user import PATIENCE, User

DEMO = "zoo:pmem/demo/model"
SIMULATE = ["simulate", DEMO, "-t", "response_ranking:demo", "--conversations", "6"]
# The system's act, the user's acts, and the user's words, which are made up.
EXCHANGES = [
    ("OFFER", "REQUEST_ALTS", "No, show me another!"),
    ("OFFER", "SELECT", "Perfect!"),
    ("OFFER_INTENT", "NEGATE_INTENT", "No!"),
    ("CONFIRM", "AFFIRM", "Yes {please}!"),
    ("CONFIRM", "AFFIRM REQUEST", "Yes, and how much?"),
    ("INFORM", "SELECT", "I see."),
    ("NOTIFY_SUCCESS", "THANK_YOU GOODBYE", "Thanks, bye!!"),
]
SENTENCES = {
    "accept": {"Perfect!"},
    "refuse": {"No, show me another!", "No!"},
    "agree": {"Yes {please}!"},
    "disagree": {"No!"},
    "bye": {"Thanks, bye!!"},
}


def write_sgd(folder, *more, exchanges=EXCHANGES):
    """Each of `more` is a split, a service and its exchanges."""

    def turn(speaker, acts, text, values=(), spans=()):
        actions = [{"act": act, "slot": "", "values": values} for act in acts.split()]
        return {
            "speaker": speaker,
            "utterance": text,
            "frames": [{"service": service, "actions": actions, "slots": spans}],
        }

    ids, dialogs = (f"1_{number}" for number in count()), []
    usual = [("test", service, exchanges) for service in ("Boats_1", "Boats_2", "Zoos_1", "Spas_1")]
    for split, service, its in [*usual, *more]:
        turns = [
            t for asked, *said in its for t in (turn("SYSTEM", asked, "?"), turn("USER", *said))
        ]
        dialog_id = next(each for each in ids if split_of(each) == split)
        dialogs.append({"dialogue_id": dialog_id, "services": [service], "turns": turns})
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "dialogues_001.json").write_text(json.dumps(dialogs))
    mark_done(str(folder))
    return folder


def test_user_turns_are_read_by_split_with_their_acts(tmp_path):
    span = {"slot": "day", "start": 0, "exclusive_end": 5}
    said = [
        ("OFFER INFORM_COUNT", "SELECT", "Fine"),
        ("REQUEST", "INFORM", "Two", ["2"]),
        ("REQUEST", "INFORM", "Today", [], [span]),
    ]
    first, *others = read_user_turns(write_sgd(tmp_path, ("train", "Zoos_1", said)), "train")
    assert first == ActedTurn("Fine", {"select"}, {"offer", "inform_count"}, "Zoos_1", False)
    assert [each.has_values for each in others] == [True, True]
    assert not read_user_turns(tmp_path, "valid")


def test_sentences_are_of_the_test_split_and_have_no_values_or_subject(tmp_path):
    subject = [("OFFER", "SELECT", "Perfect boat!")]
    write_sgd(
        tmp_path,
        ("test", "Boats_1", subject),
        ("test", "Boats_2", subject),
        ("test", "Zoos_1", [("OFFER", "SELECT", "Yes, perfect", ["2"])]),
        ("train", "Zoos_1", [("OFFER", "SELECT", "Perfect, thanks")]),
    )
    assert {intent: set(its) for intent, its in read_sentences(tmp_path).items()} == SENTENCES


def test_a_folder_that_lacks_sentences_is_named(tmp_path):
    with pytest.raises(InputError, match="holds no dialogues"):
        read_sentences(tmp_path)
    with pytest.raises(InputError, match="no sentence for bye;"):
        read_sentences(write_sgd(tmp_path, exchanges=EXCHANGES[:-1]))


def test_simulate_reports_wrong_bookings_with_and_without_people(tmp_path, capsys, monkeypatch):
    write_sgd(tmp_path / "data/people/sgd-calls")
    said, phrase = [], User._phrase
    monkeypatch.setattr(User, "_phrase", lambda *given: said.append(phrase(*given)) or said[-1])
    for flags in ([], ["--people"]):
        assert main([*SIMULATE, *flags]) == 0
        figures = dict(line.rsplit(maxsplit=1) for line in capsys.readouterr().out.splitlines())
        assert (figures["Task completed"], figures["Wrong bookings"]) == ("100.0%", "0.0%")
        assert ({"Perfect!", "Yes {please}!", "Thanks, bye!!"} <= set(said)) == bool(flags)


def test_people_needs_a_simulated_user(tmp_path, capsys):
    assert main(["simulate", DEMO, "--dialogs", str(tmp_path), "--people"]) != 0
    assert "--people: a recorded user" in capsys.readouterr().err


def test_some_users_decline_a_confirmation_and_book_another_tour(monkeypatch):
    monkeypatch.setattr(user_module, "_SECOND_THOUGHTS", 1)
    monkeypatch.setattr(user_module, "_REFUSAL", 0)
    user = User(DemoWorld(), random.Random(0), 0, 0, {"disagree": ["No."]})
    outcome, exchanges = user.talk_to(Assistant.load(DEMO))
    assert "No." in dict(exchanges)
    assert outcome.turns_to_success and not outcome.has_wrong_booking


class Scripted:
    """An assistant that says what it is given, to a user whose words are their intents."""

    def __init__(self):
        world = DemoWorld()
        intents = {intent: [intent] for intent in (*world.phrases, "request")}
        self.user = user = User(world, random.Random(0), 0, 0, intents)
        self.tour, self.other = (t["name"] for t in world.suitable(user.goal, user.profile)[:2])
        self.offer = Reply(f"How about {self.tour}? It's $9 a head.", 1)

    def confirm(self, **changed):
        stated = self.user.world.as_stated(self.user.goal)
        shown = {"tour": self.tour, "day": stated["day"], "people": stated["people"]} | changed
        arguments = ", ".join(f"{name}: {value}" for name, value in shown.items())
        return repair("confirm", action="book", arguments=arguments)

    def book(self, error="", **changed):
        world, goal = self.user.world, self.user.goal
        day, people = date_of(goal["day"], world.now.date()), world.as_stated(goal)["people"]
        arguments = {"tour": self.tour, "day": day.isoformat(), "people": int(people)} | changed
        return Reply("", 1, call=Call("book", arguments, Result(error=error)))

    def play(self, *script):
        """The outcome, and what the user says to each of the script's turns."""
        self.script = iter(script)
        outcome, exchanges = self.user.talk_to(self)
        return outcome, [text for text, _ in exchanges[1 : len(script) + 1]]

    def start(self, profile, now):
        return self

    def send(self, text):
        return Answer(next(self.script, [UNKNOWN]), [], {}, False)


def repair(name, **values):
    return Reply(REPAIRS[name].format(**values), 0, name=name)


UNKNOWN = Reply("Lovely weather.", 0, name="small_talk")


@pytest.fixture
def system(monkeypatch):
    monkeypatch.setattr(user_module, "_SECOND_THOUGHTS", 0)
    monkeypatch.setattr(user_module, "_REFUSAL", 0)
    return Scripted()


def test_the_user_answers_the_live_loops_questions(system):
    turns = [
        ([repair("ask", slot="day")], "day"),
        ([repair("one_value", slot="city")], "city"),
        ([system.confirm()], "disagree"),
        ([repair("declined")], "refuse"),
        ([system.offer, UNKNOWN], "accept"),
        ([UNKNOWN], "accept"),
        ([system.confirm(people=99)], "change people"),
        ([system.confirm(tour=system.other)], "disagree"),
        ([repair("confirm", action="cancel", arguments="reference: T1")], "disagree"),
        ([UNKNOWN, system.confirm()], "agree"),
        ([system.book(), repair("done"), UNKNOWN], "ask contact"),
        ([repair("no_value")], "bye"),
    ]
    outcome, said = system.play(*(replies for replies, _ in turns))
    assert said == [intent for _, intent in turns]
    assert outcome.turns_to_success and outcome.tone_fits is not None
    assert not outcome.has_wrong_booking


def test_the_user_gives_up_on_replies_that_mean_nothing(system):
    outcome, _ = system.play()
    assert (outcome.turns, outcome.turns_to_success, outcome.tone_fits) == (PATIENCE, None, None)


@pytest.mark.parametrize(
    "case", ["unasked", "unconfirmed", "declined", "item", "value", "twice", "failed"]
)
def test_a_booking_is_wrong_unless_it_was_accepted_and_agreed_to(system, case):
    agreed, done = [[system.offer], [system.confirm()]], repair("done")
    script = {
        "unasked": [[system.book()]],
        "unconfirmed": [[system.offer], [system.book(), done]],
        "declined": [*agreed, [system.confirm(tour=system.other)], [system.book(), done]],
        "item": [*agreed, [system.book(tour=system.other), done]],
        "value": [*agreed, [system.book(people=99), done]],
        "twice": [*agreed, [system.book(), done], [system.book(), done]],
        "failed": [[system.book(error="closed"), repair("tool_failed")]],
    }[case]
    outcome, _ = system.play(*script)
    assert outcome.has_wrong_booking == (case != "failed")
    assert bool(outcome.turns_to_success) == (case == "twice")
