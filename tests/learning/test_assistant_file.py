"""`pmem draft` writes assistant.yaml, the builder edits it, and the model says nothing else."""

import random
import shutil

import pytest
import yaml
from domains import write_jsonl
from rankers import corpus_of, system, trained, user

from parlai_pmem import Assistant, InputError
from parlai_pmem.commands.main import main
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.learning.domain import learn_domain

BIKES = "name,kind,price\nSwift,road,30\nMule,cargo,45\nGoat,mountain,38\n"
ROWS = [line.split(",") for line in BIKES.splitlines()[1:]]
TOOLS = {"hire": lambda bike: {"code": "H-77"}}


def call(name, results, **arguments):
    return {"speaker": "system", "call": {"name": name, "arguments": arguments}, "results": results}


def dialog(rng):
    name, kind, price = rng.choice(ROWS)
    code = f"H-{rng.randint(100, 999)}"
    turns = [
        user(rng.choice(["I need a {} bike", "Any {} bikes?"]).format(kind)),
        call("find", [name], kind=kind),
        system(f"{name} is {price} a day. Shall I hire it?"),
    ]
    if rng.random() < 0.3:
        turns += [user("No thanks"), system("Fine, nothing is hired.")]
    else:
        turns += [user("Yes"), call("hire", {"code": code}, bike=name)]
        turns += [system(f"Hired, with code {code}.")]
    if rng.random() < 0.5:
        turns += [user("Do you sell helmets?"), system("Helmets are sold at the desk.")]
    turns += rng.choice([[user("Thanks"), system("Any time!")], [user("Bye"), system("See you!")]])
    return {"profile": {"tone": rng.choice(["warm", "brief"])}, "turns": turns}


@pytest.fixture(scope="module")
def drafted(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("bikes"), random.Random(0)
    (folder / "kb.csv").write_text(BIKES)
    write_jsonl(folder / "train.jsonl", [dialog(rng) for _ in range(150)])
    assert main(["draft", str(folder)]) == 0
    return folder


@pytest.fixture
def folder(drafted, tmp_path):
    return shutil.copytree(drafted, tmp_path / "bikes")


def said(chat, *texts):
    return [reply.label for text in texts for reply in chat.send(text)]


def test_the_draft_has_each_reply_with_its_sources_and_condition(drafted):
    draft = yaml.safe_load((drafted / "assistant.yaml").read_text())
    replies = {reply["say"]: reply for reply in draft["replies"].values()}
    assert replies["{item.name} is {item.price} a day. Shall I hire it?"]["confirms"] == "hire"
    assert replies["Hired, with code {hire.code}."]["when"]["outcome"] == "succeeded"
    assert replies["Fine, nothing is hired."]["when"] == {"declined": "hire"}
    assert draft["tools"]["find"]["confirm"] is False
    assert draft["tools"]["hire"] == {
        "confirm": True,
        "parameters": {"bike": {"from": "item.name"}},
    }


def test_an_unedited_draft_changes_nothing(folder):
    with_file = learn_domain(read_folder(folder)).domain
    (folder / "assistant.yaml").unlink()
    without = learn_domain(read_folder(folder)).domain
    for name in ("templates", "conditions", "tools", "repairs"):
        assert getattr(with_file, name) == getattr(without, name)


def test_a_list_of_questions_needs_no_quotes(folder):
    text = "replies:\n  hours:\n    say: From 9.\n    asked_as: [When do you open?, Open yet?]"
    (folder / "assistant.yaml").write_text(text)
    (reply,) = learn_domain(read_folder(folder)).domain.replies
    assert reply.asked_as == ["When do you open?", "Open yet?"]


def test_a_figure_that_two_tools_gave_alike_is_the_latest_ones():
    def refund(total):
        turns = [user("Pay"), call("pay", {"total": total}), system("Paid."), user("Undo")]
        return {
            "turns": [*turns, call("undo", {"refund": total}), system(f"You get {total} back.")]
        }

    domain = learn_domain(corpus_of(list(map(refund, range(20, 60))))).domain
    assert "You get {undo.refund} back." in map(str, domain.templates)


def test_a_draft_leaves_a_file_alone_that_it_cant_add_to(folder, capsys):
    (folder / "assistant.yaml").write_text("replies: {}")
    assert main(["draft", str(folder)]) != 0 and "assistant.yaml:1" in capsys.readouterr().err
    assert (folder / "assistant.yaml").read_text() == "replies: {}"


def test_a_builder_rewords_merges_deletes_and_adds(folder):
    draft = yaml.safe_load((folder / "assistant.yaml").read_text())
    replies = draft["replies"]
    replies["hired_with_code_code"]["say"] = [
        {"text": "All yours, friend: {hire.code}!", "for": {"tone": "warm"}},
        {"text": "Code {hire.code}.", "for": {"tone": "brief"}},
    ]
    replies["any_time"] = {"say": "Ride safely.", "logged_as": ["Any time!", "See you!"]}
    del replies["see_you"], replies["helmets_are_sold_at"]
    replies["hours"] = {"say": "From 9 to 5.", "asked_as": ["When do you open?", "Opening hours?"]}
    draft["synonyms"] = {"cargo": ["freight"]}
    (folder / "assistant.yaml").write_text(yaml.safe_dump(draft))
    ranker = trained(read_folder(folder), updates=150)
    for tone, hired in (("warm", "All yours, friend: H-77!"), ("brief", "Code H-77.")):
        chat = ranker.start({"tone": tone}, tools=TOOLS)
        assert said(chat, "I need a freight bike", "Yes")[-2:] == ['hire(bike="Mule")', hired]
        assert said(chat, "Do you sell helmets?") == [ranker.domain.repairs["no_value"]]
        assert said(chat, "When do you open?", "Bye") == ["From 9 to 5.", "Ride safely."]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('replies:\n  a:\n    say: "It is {item.prize}"', 3, "did you mean 'item.price'"),
        ("replies:\n  a:\n    says: Hello", 3, "unknown field 'says'"),
        ("replies:\n  a: Hello\n  a: Hi", 3, "'a' is also on line 2"),
        ('replies:\n  a:\n    say: "Hi"\n    when: {hire: done}', 4, "is no value of hire"),
        ("replies:\n  a:\n    say: {item.name} is free\n", 3, "isn't YAML"),
        ('replies:\n  a: "{item2.name}"', 2, "number a list's items"),
        ("tools:\n  hire: {confirm: perhaps}", 2, "expected true or false"),
        ("tools:\n  find: {}\n  rent: {confirm: true}", 3, "'rent' is no tool in the logs"),
        ("\nsynonyms:\n  tandem: [twin]", 3, "no slot has the value 'tandem'"),
        ("repairs:\n  confirm: Sure?", 2, "must show the {arguments}"),
    ],
)
def test_a_mistake_is_named_with_its_line(folder, capsys, text, line, cause):
    (folder / "assistant.yaml").write_text(text)
    assert main(["check", str(folder)]) == 1
    (error,) = (each for each in capsys.readouterr().out.splitlines() if each.startswith("error"))
    assert f"assistant.yaml:{line}: " in error and cause in error
    with pytest.raises(InputError, match=f"assistant.yaml:{line}: "):
        Assistant.train(folder)


def test_python_trains_and_saves_what_the_parlai_command_opens(folder, shell):
    assistant = Assistant.train(folder, tools=TOOLS)
    conversation = assistant.start({"tone": "warm"})
    replies = [conversation.send(text).replies for text in ("Any road bikes?", "Yes")]
    assert replies[-1][-1].text == "Hired, with code H-77."
    assistant.save(model := folder / "models/bikes")
    report = shell.evaluate("-mf", model, "-t", "response_ranking", "--dialogs", folder)
    assert report["accuracy"] == report["call_accuracy"] == 1
    with pytest.raises(InputError, match=r"min_dialog: .* did you mean 'min_dialogs'"):
        Assistant.train(folder, min_dialog=1)
