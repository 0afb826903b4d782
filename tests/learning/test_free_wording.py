"""Logs that people worded freely, with no labels: their draft, and the assistant that they give."""

import json
import random
import re
import shutil
from pathlib import Path

import cafes
import pytest
import yaml
from rankers import trained

from parlai_pmem import Assistant
from parlai_pmem.commands.main import main
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.learning.domain import learn_domain


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = cafes.write(tmp_path_factory.mktemp("cafes"), 150)
    assert main(["draft", str(folder)]) == 0
    return folder


@pytest.fixture
def folder(logs, tmp_path):
    return shutil.copytree(logs, tmp_path / "copy")


@pytest.fixture(scope="module")
def assistant(logs):
    return Assistant(trained(read_folder(logs), updates=200, tagger_turns=6000))


def replies_in(folder):
    return yaml.safe_load((folder / "assistant.yaml").read_text())["replies"]


def answer(assistant, *texts):
    conversation = assistant.start()
    return [" ".join(r.text for r in conversation.send(text).replies) for text in texts][-1]


def add_logs(folder, *exchange, count=12):
    """Each item of the exchange is a choice of wordings."""
    lines = (folder / "train.jsonl").read_text().splitlines()
    for number in range(count):
        rng, dialog = random.Random(number), json.loads(lines[number])
        for role, texts in zip(("user", "assistant"), exchange, strict=True):
            dialog["messages"].insert(-2, {"role": role, "content": rng.choice(texts)})
        lines[number] = json.dumps(dialog)
    (folder / "train.jsonl").write_text("\n".join(lines))


def test_the_draft_is_short_and_has_no_slip_and_no_cell_as_text(logs):
    replies = replies_in(logs)
    assert len(replies) <= 10
    assert replies["no_match"]["when"] == {"count": "none"}
    assert [each["when"] for each in replies["inform_terrace"]["say"]] == [
        {"item.terrace": True},
        {"item.terrace": False},
    ]
    domain = learn_domain(read_folder(logs)).domain
    text = " ".join(part for template in domain.templates for part in template.parts)
    spelt = set(re.findall(r"[a-z]+", Path(cafes.__file__).read_text().lower()))
    assert set(re.findall(r"[a-z]+", text.lower())) <= spelt
    cells = {cell for cafe in cafes.CAFES for cell in cafe.values()} - {"yes", "no"}
    assert not [cell for cell in cells if cell in text] and not re.search(r"\d", text)


def test_the_draft_is_the_same_in_another_process(logs, shell):
    shell.run("pmem", "draft", logs, "--out", "again.yaml")
    assert (shell.folder / "again.yaml").read_text() == (logs / "assistant.yaml").read_text()


def test_drafting_again_keeps_each_edit_and_marks_what_is_new(folder):
    path = folder / "assistant.yaml"
    edited = re.sub(r"  inform_terrace:.*\n(    .*\n)+", "", path.read_text())
    edited = edited.replace("{item.phone}", "{item.phone} (mornings)").replace("  offer:", "  tip:")
    path.write_text(edited)
    add_logs(
        folder,
        ["Can I bring my dog?", "Is it OK to bring a dog?"],
        ["Dogs are welcome in all our cafes.", "Dogs are welcome everywhere."],
    )
    assert main(["draft", str(folder)]) == 0
    new = re.findall(r"  # NEW\n  \w+:.*\n(?:    .*\n)+", text := path.read_text())
    assert len(new) == 1 and "Dogs are welcome" in new[0]
    assert text.replace(new[0], "").split("# Drafted")[0] == edited.split("# Drafted")[0]
    assert main(["draft", str(folder)]) == 0 and path.read_text() == text
    domain = learn_domain(read_folder(folder)).domain
    assert all(reply.uses for reply in domain.replies)
    assert {reply.name for reply in domain.replies} == replies_in(folder).keys()


def test_answers_to_different_questions_stay_apart_and_a_standing_no_is_kept(folder):
    (folder / "assistant.yaml").unlink()
    add_logs(
        folder,
        ["Do you deliver?", "Can you deliver?"],
        ["We don't deliver.", "No, we don't deliver."],
    )
    add_logs(
        folder,
        ["When do you open?", "When are you open?"],
        ["We open at 9 am.", "We are open from 9 am."],
    )
    said = [str(each) for each in learn_domain(read_folder(folder)).domain.templates]
    assert (
        sum("don't deliver" in each for each in said) == sum("9 am" in each for each in said) == 1
    )


@pytest.mark.parametrize(
    "answers",
    [
        ["Yes, they do have wifi."] * 19 + ["No, they have no wifi."],
        ["Closing time is 10 pm."] * 4 + ["Closing time is 8 pm."],
    ],
)
def test_what_is_true_of_most_cafes_is_said_of_none(folder, answers):
    (folder / "assistant.yaml").unlink()
    add_logs(folder, ["What else should I know?", "Anything to know?"], answers, count=40)
    said = " ".join(map(str, learn_domain(read_folder(folder)).domain.templates))
    assert "wifi" not in said and "10 pm" not in said


def test_a_wording_that_goes_with_a_profile_stays_apart(folder):
    (folder / "assistant.yaml").unlink()
    dialogs = list(map(json.loads, (folder / "train.jsonl").read_text().splitlines()))
    for number, dialog in enumerate(dialogs):
        dialog["profile"] = {"age": ("young", "old")[number % 2]}
        farewell = dialog["messages"][-1]
        farewell["content"] = farewell["content"][:-1] + (", mate.", ", madam.")[number % 2]
    (folder / "train.jsonl").write_text("\n".join(map(json.dumps, dialogs)))
    domain = learn_domain(read_folder(folder)).domain
    meant = {
        (str(template).split()[-1], *domain.conditions[domain.number(template)]["profile.age"])
        for template in domain.templates
        if re.search("mate|madam", str(template))
    }
    assert meant == {("mate.", "young"), ("madam.", "old")}


def test_without_a_spreadsheet_nothing_is_claimed_of_any_cafe(tmp_path):
    domain = learn_domain(read_folder(cafes.write(tmp_path, 150, with_kb=False))).domain
    text = " ".join(map(str, domain.templates))
    assert "?" in text and not re.search(r"terrace|\d|\bno\b|find any|Street|Kettle", text)


def test_check_says_what_is_covered_and_which_column_is_missing(folder, capsys):
    (folder / "assistant.yaml").unlink()
    rows = [line.split(",") for line in (folder / "kb.csv").read_text().splitlines()]
    (folder / "kb.csv").write_text("\n".join(",".join(row[:5]) for row in rows))
    assert main(["check", str(folder)]) == 0
    report = capsys.readouterr().out
    assert re.search(r"The replies cover [78]\d\.\d% of the agent's", report)
    assert re.search(r"add a column to kb.csv for '\d+ \w+ Street'", report)
    assert re.search(r"no column or result decides.*\n.*(terrace|they do)", report)


def test_no_search_gets_a_false_statement(assistant):
    said = [(answer(assistant, text), wish) for wish, text in cafes.searches()]
    assert [each for each in said if not cafes.is_true(*each)] == []
    assert sum(text == assistant.ranker.config.fallback for text, _ in said) < 0.1 * len(said)


def test_a_named_cafes_detail_is_its_own(assistant):
    told = [(answer(assistant, text), column, cafe) for text, column, cafe in cafes.details()]
    assert sum(cafe[column] in text for text, column, cafe in told) >= 0.97 * len(told)


def test_two_questions_get_two_answers_and_another_name_gets_the_same_two(assistant):
    one, other = cafes.CAFES[7], cafes.CAFES[41]
    asked = f"What is the address of {one['name']}? And do they have a terrace?"
    for cafe, text in (
        (one, answer(assistant, asked)),
        (other, answer(assistant, asked, f"What about {other['name']}?")),
    ):
        assert cafe["address"] in text and "terrace" in text
        assert bool(re.search(r"n't|\bno\b|\bnot\b", text)) == (cafe["terrace"] == "no")


@pytest.mark.parametrize(
    "text",
    [
        "What is the phone number of Pizza Hut?",
        "phone number for zorbas",
        "I want a Peruvian place, what is the phone number?",
    ],
)
def test_the_cafe_in_focus_lends_its_number_to_no_other(assistant, text):
    assert "01632" not in answer(assistant, "I want a cheap place in the north", text)


def test_an_opening_that_fits_any_reply_is_cut(logs):
    assert not re.search("Sure|Okay|Great!|Of course|Let me see", str(replies_in(logs).values()))


def test_a_user_who_takes_any_area_is_not_asked_again(assistant):
    assert answer(assistant, "I want a cheap place").endswith("?")
    text = answer(assistant, "I want a cheap place", "Any area is fine")
    assert any(cafe["name"] in text for cafe in cafes.matching({"price": "cheap"}))


@pytest.mark.parametrize("question", ["Is it cheap?", "Can you tell me if it's cheap?"])
def test_a_question_about_the_cafe_in_focus_changes_no_wish(assistant, question):
    conversation = assistant.start()
    wishes = conversation.send("I want an expensive place in the north").slots
    assert wishes["price"] == "expensive"
    assert conversation.send(question).slots == wishes
