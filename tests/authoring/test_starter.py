"""A builder's day: `pmem init`, training, `pmem test` and `pmem teach`."""

import shutil

import pytest
from parlai.scripts.train_model import TrainModel
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait
from servers import find, refusal, running, texts, wait_for

from parlai_pmem import Assistant, InputError, Ranker
from parlai_pmem.authoring import editing
from parlai_pmem.authoring.project import read_project
from parlai_pmem.commands.init import training_command
from parlai_pmem.commands.main import main
from parlai_pmem.serving.classroom import Classroom
from parlai_pmem.serving.teach_api import create_teach_app
from parlai_pmem.tools.running import load_functions

PARKING = "There is a car park behind each one."


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("day") / "shop"
    assert main(["init", str(folder)]) == 0
    TrainModel.main(*training_command(folder).split()[2:], "--datapath", str(folder.parent))
    return folder


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "shop", ignore=shutil.ignore_patterns("model*"))


@pytest.fixture
def classroom(trained, folder):
    logs = read_project(folder).dialogs("train")[:3]
    return Classroom(folder, Ranker.load(trained / "model"), logs)


def last_said(classroom, *said):
    return classroom.hold({}, "2027-03-01", said)[-1].replies[-1]


@pytest.mark.parametrize(
    "said",
    [
        ["Somewhere Mexican, please", "Lovely", "Friday", "seven o'clock", "Three of us"],
        ["When do you open?", "Find me Mexican food on Friday at 7 pm", "Book it for 3"],
        ["I want to reserve a table on Friday at 7pm", "Mexican", "Sounds good", "3"],
        ["Any Mexican?", "Book it for 2 people on Friday at 7pm", "No, make it 3 people"],
    ],
)
def test_declared_parameters_are_collected_in_any_order_and_confirmed(trained, said):
    assistant = Assistant.load(trained / "model", tools=load_functions(trained / "tools.py"))
    conversation = assistant.start(now="2027-03-01")
    *_, question = (conversation.send(text).replies[-1] for text in said)
    assert question.name == "confirm_table"
    call, report = conversation.send("Yes, go ahead").replies
    wanted = {"restaurant": "Tres Cactus", "date": "2027-03-05", "time": "19:00", "people": 3}
    assert call.call.arguments == wanted and call.call.result.fields["reference"] in report.text


def test_pmem_test_shows_each_difference_once(trained, folder, capsys):
    assert main(["test", str(trained / "model"), str(folder)]) == 0
    tests = (folder / "test.jsonl").read_text()
    (folder / "test.jsonl").write_text(tests.replace("Dogs are welcome", "No dogs"))
    assert main(["test", str(trained / "model"), str(folder)]) == 1
    report = capsys.readouterr().out
    assert "test.jsonl:2: turn 1" in report and report.count("expected: 'No dogs") == 1
    assert report.endswith("Conversations that pass: 1 of 2\n")


def test_a_greeting_gets_the_builders_own(classroom):
    assert last_said(classroom, "good morning").text.startswith("Hello! I can find you")


def test_init_writes_over_nothing(folder, capsys):
    assert main(["init", str(folder)]) == 1 and "never written over" in capsys.readouterr().err


def test_the_file_alone_trains_an_assistant_that_answers_questions(tmp_path):
    (tmp_path / "assistant.yaml").write_text(
        "replies:\n"
        "  wifi: {say: It is on the bill., asked_as: [Is there wifi?, Can I get online?]}\n"
        "  cards: {say: We take all cards., asked_as: [Can I pay by card?, Do you take Visa?]}\n"
    )
    conversation = Assistant.train(tmp_path).start()
    assert conversation.send("do you have wi-fi here").replies[0].name == "wifi"
    assert conversation.send("is paying by credit card ok").replies[0].name == "cards"
    assert conversation.send("who won the match last night").fell_back


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("type: date,", "", r"yaml:\d+: 'date' is no column .* needs a `type`"),
        ("anything {cuisine}", "anything {food}", r"yaml:\d+: its only placeholders may be"),
        ("from: item.name", "from: book_table.reference", "these tools wait for each other"),
        ("restaurant: {from: item.name}", "area: {type: number}", "'area' has another type"),
        ("from: item.name", "from: item.nmae", r"is no column; did you mean 'item.name'"),
    ],
)
def test_a_faulty_declaration_is_named_with_its_line(folder, old, new, cause):
    path = folder / "assistant.yaml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_project(folder)


def test_tools_may_share_a_name_and_come_in_any_order(tmp_path):
    (tmp_path / "assistant.yaml").write_text(
        "tools:\n"
        "  cancel: {asked_as: [Cancel it], parameters: {code: {from: book.code}}}\n"
        "  track: {asked_as: ['Where is {code}?'], parameters: {code: {examples: [A1]}}}\n"
        "  book: {asked_as: [Book], parameters: {day: {type: date}}, returns: {code: B22}}\n"
    )
    for dialog in read_project(tmp_path).dialogs("train"):
        codes = [call.result.fields["code"] for call in dialog.calls if call.name == "book"]
        assert all(c.arguments["code"] in codes for c in dialog.calls if c.name == "cancel")


def test_an_edit_changes_its_own_lines_alone_and_never_those_of_an_editor(folder):
    lines = (path := folder / "assistant.yaml").read_text().splitlines()
    (change := editing.with_wording(path, "dogs", 0, "No: none.")).apply()
    assert set(path.read_text().splitlines()) - set(lines) == {'    say: "No: none."'}
    path.write_text(path.read_text() + "# mine\n")
    with pytest.raises(InputError, match="has been edited meanwhile"):
        change.undo()


def test_a_correction_is_learnt_and_what_was_right_stays(classroom, folder):
    said = ["Any Italian places?", "My cousin swears by it"]
    classroom.correct({}, None, said, "ask_date", "")
    assert last_said(classroom, *said).name == "ask_date"
    assert last_said(classroom, said[0], "Something else?").name == "offer"
    assert last_said(classroom, "Can my dog come?").name == "dogs"
    assert last_said(classroom, said[0], "Where is it?", "Great").name == "ask_date"
    assert len(read_project(folder).lessons) == 1
    classroom.reword("ask_date", 0, "For when?")
    assert last_said(classroom, *said).text == "For when?"
    classroom.undo()
    classroom.undo()
    assert not (folder / "taught.jsonl").exists()


def test_a_correction_also_overrules_the_live_loops_own_words(classroom):
    classroom.correct({}, None, ["I'm starving"], "ask_cuisine", "")
    assert last_said(classroom, "I'm starving").name == "ask_cuisine"


def test_the_page_teaches_a_new_reply_and_undoes_it(classroom, folder, browser):
    before = (folder / "assistant.yaml").read_bytes()

    def wait_until_saved(news):
        WebDriverWait(None, 120, 0.1).until(lambda _: texts(browser, "#saved") == [news])

    with running(create_teach_app(classroom)) as client:
        browser.get(client.url)
        find(browser, "#replies textarea")
        find(browser, "#text").send_keys("Do you have <b>parking</b>?", Keys.ENTER)
        find(browser, "#log button").send_keys(Keys.ENTER)
        find(browser, "#new-reply").send_keys(PARKING, Keys.ENTER)
        wait_until_saved("Saved and learnt.")
        assert texts(browser, "#log .bubble") == ["Do you have <b>parking</b>?", PARKING]
        assert PARKING in (folder / "assistant.yaml").read_text()

        find(browser, "#undo").send_keys(Keys.ENTER)
        wait_until_saved("Undone.")
        assert PARKING not in texts(browser, "#log .bubble")

        find(browser, "#logs-part summary").send_keys(Keys.ENTER)
        find(browser, "#logs button").send_keys(Keys.ENTER)
        wait_for(lambda: "parking" not in "".join(texts(browser, "#log .user")))
        shares = [int(each.partition("%")[0]) for each in texts(browser, "#logs button")]
        assert len(shares) == 3 and shares == sorted(shares)

        phone = {"width": 360, "height": 640, "deviceScaleFactor": 1, "mobile": True}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        width = browser.execute_script("return document.body.scrollWidth")
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        assert width == 360

        faulty = client.call("POST", "/wordings", {"name": "dogs", "text": "Ask {manager}."})
        assert "{manager} has no source" in refusal(faulty)
    assert (folder / "assistant.yaml").read_bytes() == before
