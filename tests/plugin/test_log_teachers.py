"""`sgd_logs` and `star`, on a few dialogs of our own in each corpus's layout."""

import json

import pytest
from parlai.core.build_data import mark_done
from parlai.core.message import Message
from parlai.core.params import ParlaiParser
from parlai.core.worlds import create_task_agent_from_taskname

from parlai_pmem.dialogs.events import Call, Say, UserTurn
from parlai_pmem.plugin.teachers import sources


def teacher_of(task, datapath):
    flags = ["-t", f"response_ranking:{task}", "-dt", "test", "--datapath", str(datapath)]
    return create_task_agent_from_taskname(ParlaiParser().parse_args(flags))[0]


def scores(teacher, reply_to):
    for _ in range(teacher.num_examples()):
        teacher.observe(Message(text=reply_to(teacher.act()["eval_labels"][0])))
    return {name: metric.value() for name, metric in teacher.report().items()}


def write_sgd(datapath):
    def turn(speaker, text, act="", slot="", value=""):
        actions = [{"act": act, "slot": slot, "values": [value], "canonical_values": [value]}]
        spans = [{"slot": "city", "start": 0, "exclusive_end": 2}]
        return {
            "speaker": speaker,
            "utterance": text,
            "frames": [{"actions": actions, "slots": spans}],
        }

    def turns(number):
        has_pool, phone = number % 2 == 0, f"555-01{number:02}"
        return [
            turn("USER", "Their number?"),
            turn("SYSTEM", f"The number is {phone}.", "INFORM", "phone", phone),
            turn("USER", "A pool?"),
            turn(
                "SYSTEM",
                f"There is {'a' if has_pool else 'no'} pool.",
                "INFORM",
                "pool",
                str(has_pool),
            ),
            turn("USER", "Thanks"),
            turn("SYSTEM", "Anything else?", "REQ_MORE"),
            turn("USER", "No"),
            turn("SYSTEM", "Have a nice day.", "GOODBYE"),
        ]

    (folder := datapath / "people/sgd-calls").mkdir(parents=True)
    dialogs = [
        {"dialogue_id": str(n), "services": ["Inns_1"], "turns": turns(n)} for n in range(60)
    ]
    (folder / "schema.json").write_text(json.dumps([{"service_name": "Inns_1", "intents": []}]))
    (folder / "dialogues_001.json").write_text(json.dumps(dialogs))
    mark_done(str(folder))


def test_sgds_logs_have_no_act_and_no_span(tmp_path):
    write_sgd(tmp_path)
    dialogs = teacher_of("sgd_logs:Inns_1", tmp_path).data.dialogs("train")
    turns = [turn for dialog in dialogs for turn in dialog.turns]
    assert turns and all(turn in (UserTurn(turn.text), Say(turn.text)) for turn in turns)


@pytest.mark.parametrize(
    ("old", "new", "moves", "facts"),
    [
        ("The number is", "Well, the number there is", 1, 1),
        ("555", "556", 1, 0.5),
        ("Anything else?", "Have a nice evening.", 0.75, 1),
    ],
)
def test_a_reply_is_scored_by_what_it_does_and_tells(tmp_path, old, new, moves, facts):
    write_sgd(tmp_path)
    report = scores(teacher_of("sgd_logs:Inns_1", tmp_path), lambda text: text.replace(old, new))
    assert (report["move_accuracy"], report["fact_accuracy"]) == (moves, facts)


def test_a_yes_in_place_of_a_no_tells_no_fact(tmp_path):
    write_sgd(tmp_path)
    opposite = {"There is a pool.": "There is no pool.", "There is no pool.": "There is a pool."}
    report = scores(teacher_of("sgd_logs:Inns_1", tmp_path), lambda text: opposite.get(text, text))
    assert report["fact_accuracy"] == 0.5


def test_stars_queries_are_calls_and_its_workers_are_people(tmp_path):
    def wizard(label, text):
        return {"Agent": "Wizard", "Action": "pick_suggestion", "ActionLabel": label, "Text": text}

    constraints = [{"To": 'api.is_equal_to("Zoo")'}, {"Price": "api.is_at_most(9)"}]
    events = [
        {"Agent": "User", "Action": "utter", "Text": "To the zoo"},
        {
            "Agent": "Wizard",
            "Action": "query",
            "Constraints": [*constraints, {"RequestType": '"Check"'}],
        },
        {"Agent": "KnowledgeBase", "Action": "return_item", "Item": {"Driver": "Uma", "To": "Zoo"}},
        wizard("driver", "Uma will drive you to the zoo."),
        wizard("more", "Anything else?"),
        wizard("bye", "Goodbye."),
    ]
    (folder := tmp_path / "people/star/ride_book").mkdir(parents=True)
    for number in range(30):
        record = {"Events": events, "AnonymizedUserWorkerID": "w1"}
        (folder / f"{number}.json").write_text(json.dumps(record))
    mark_done(str(folder.parent))
    teacher = teacher_of("star:ride_book", tmp_path)
    dialog = teacher.data.dialogs("train")[0]
    assert dialog.user == "w1"
    assert dialog.turns[1].text == Call("check_ride", {"To": "Zoo", "PriceAtMost": 9}).text
    report = scores(teacher, lambda text: text.replace("Uma", "Ned"))
    assert (report["call_accuracy"], report["fact_accuracy"]) == (1, 0)


def test_each_of_stars_files_is_pinned_in_its_tasks_folder():
    assert {each.name.split("/")[0] for each in sources.STAR} == {
        "doctor_schedule",
        "restaurant_book",
        "ride_book",
    }
    assert all(each.url.endswith(f"/dialogues/{each.name.split('/')[1]}") for each in sources.STAR)
