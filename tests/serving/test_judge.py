"""`pmem judge`: the cases, the blinding, the scores' file, the report and the page."""

import json
import signal

import pytest
from fastapi import HTTPException, Response
from selenium.webdriver import ActionChains, Keys
from servers import STORED, find, pmem, refusal, running, texts, wait_for

from parlai_pmem import Assistant, InputError
from parlai_pmem.commands.main import main
from parlai_pmem.serving.judge_api import create_judge_app
from parlai_pmem.serving.panel import Contender, Panel
from parlai_pmem.serving.scores import Score, read_scores, report
from parlai_pmem.serving.study import Case, goals_from_kb, make_cases

MODELS = {"A": STORED / "ranker", "B": STORED / "ungrounded_ranker"}
CASES = [Case({"tone": "warm", "unknown": "to both"}, f"goal {n}") for n in range(30)]
VERDICT = {"task_completion": 1, "satisfaction": 0.5}


@pytest.fixture(scope="module")
def contenders():
    return {
        side: Contender(path, Assistant.load(path, device="cpu")) for side, path in MODELS.items()
    }


def play(panel, judge):
    round = panel.deal(judge)
    panel.send(round.id, "Hello")
    panel.score(round.id, **VERDICT)
    return round.case, round.side


def test_the_cases_are_seeded_and_spread_over_goals_that_can_be_met(contenders):
    rankers = [each.assistant.ranker for each in contenders.values()]
    goals = goals_from_kb(rankers)
    cases = make_cases(rankers, goals, 18, seed=0)
    assert cases == make_cases(rankers, goals, 18, seed=0) != make_cases(rankers, goals, 18, seed=1)
    lights = ["full sun", "half shade", "shade"]
    assert sorted(case.goal for case in cases) == sorted([f"light: {each}" for each in lights] * 6)
    assert sorted(case.profile["tone"] for case in cases) == ["brief"] * 9 + ["warm"] * 9


def test_a_judge_meets_both_models_on_each_case_even_across_a_restart(contenders, tmp_path):
    scores = tmp_path / "scores.jsonl"
    panel = Panel(contenders, CASES, scores)
    played = [play(panel, "Ada") for _ in range(7)]
    play(panel, "Bo")
    panel = Panel(contenders, CASES, scores)
    played += [play(panel, " ADA") for _ in range(53)]
    assert panel.deal("Ada") is None and panel.count_scored("Bo") == 1
    assert sorted(played) == [(case, side) for case in range(30) for side in "AB"]
    assert {side for _, side in played[::2]} == {"A", "B"}  # either may come first

    swapped = {"A": contenders["B"], "B": contenders["A"]}
    for other_study in (swapped, CASES), (contenders, CASES[1:]):
        with pytest.raises(InputError, match="other models, profiles or goals"):
            Panel(*other_study, scores)


def test_the_calls_hide_the_model_and_take_each_score_once(contenders, tmp_path):
    folder = tmp_path / "study"
    folder.mkdir()
    with running(create_judge_app(Panel(contenders, CASES[:1], folder / "scores"))) as client:
        seen = []
        for _ in "AB":
            round = client.ok("POST", "/rounds", {"judge": "Ada"})["round"]
            path = f"/rounds/{round.pop('id')}"
            blank = client.call("POST", f"{path}/turns", {"text": " "})
            assert refusal(blank) == "422 the message is empty"
            assert "409 talk to" in refusal(client.call("POST", f"{path}/scores", VERDICT))
            answer = client.call("POST", f"{path}/turns", {"text": "zzxq qqq"})
            assert answer.elapsed.total_seconds() >= 0.25
            seen.append((round, answer.json()))

            too_high = VERDICT | {"satisfaction": 2}
            assert client.call("POST", f"{path}/scores", too_high).status_code == 422
            folder.rename(tmp_path / "away")
            assert client.call("POST", f"{path}/scores", VERDICT).status_code == 507
            (tmp_path / "away").rename(folder)
            client.ok("POST", f"{path}/scores", VERDICT)
            assert client.call("POST", f"{path}/scores", VERDICT).status_code == 404
        assert seen[0] == seen[1]
        assert client.call("POST", "/rounds", headers={"Origin": "null"}).status_code == 403
    assert sorted(score.side for score in read_scores(folder / "scores")) == ["A", "B"]


def test_a_turn_that_is_sent_again_applies_once(contenders, tmp_path):
    panel = Panel(contenders, CASES, tmp_path / "scores")
    round = panel.deal("Ada")
    replies = panel.send(round.id, "Hello", "key")
    assert panel.send(round.id, "Hello", "key") == replies
    with pytest.raises(HTTPException, match="another text"):
        panel.send(round.id, "Bye", "key")
    assert [turn["text"] for turn in round.turns] == ["Hello", *replies]


def score(judge, case, side, task_completion):
    given = {"judge": judge, "case": case, "side": side, "task_completion": task_completion}
    return Score(study="", model=side, satisfaction=0.5, goal="", profile={}, turns=[], **given)


def test_the_report_pairs_the_scores_and_counts_a_case_once():
    scores = [score("ada", case, "A", 1) for case in range(5)]
    scores += [score("ada", case, "B", 0.5) for case in range(6)]  # the last has no partner
    scores += [score("bo", 0, "A", 0.5), score("bo", 0, "B", 0)]
    lines = [" ".join(line.split()) for line in report(scores).splitlines()]
    assert "Judges: 2. Cases: 5. Pairs of conversations: 6. Left out, unpaired: 1." in lines
    assert "Task completion 0.950 0.450 +0.500 0.0625" in lines  # 2 of the 32 ways to flip signs
    assert "Satisfaction 0.500 0.500 +0.000 1.0000" in lines
    assert report(scores[:5]).startswith("No judge has scored both")


def test_a_damaged_file_is_refused_with_its_line(tmp_path, capsys):
    path = tmp_path / "scores.jsonl"
    line = score("ada", 0, "A", 1).model_dump()
    path.write_text(f"{json.dumps(line)}\n{json.dumps(line | {'satisfaction': 7})}")
    assert main(["judge", "--report", "--scores", str(path)]) == 1
    assert "scores.jsonl:2: isn't a score: satisfaction" in capsys.readouterr().err


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def test_a_judge_works_through_the_page_by_keyboard(browser, tmp_path, capsys):
    scores, goals = tmp_path / "scores.jsonl", tmp_path / "goals.txt"
    goals.write_text("A <b>fern</b>\n")
    flags = "--scores", scores, "--goals", goals, "--profiles", 1
    with pmem("judge", *MODELS.values(), *flags) as server:
        browser.get(server.url)
        wait_for(find(browser, "#name").is_displayed)
        browser.switch_to.active_element.send_keys("Ada", Keys.ENTER)
        for scored in range(2):
            progress = [f"Ada: {scored} of 2 scored"]
            wait_for(lambda progress=progress: texts(browser, "#progress") == progress)
            assert texts(browser, "#goal, .bubble") == ["A <b>fern</b>"]
            press(browser, Keys.TAB, Keys.TAB, "Hello", Keys.ENTER)
            find(browser, ".system")
            browser.refresh()  # no way to be rid of a bad conversation
            assert find(browser, ".user").text == "Hello"
            press(browser, Keys.TAB * 4, Keys.END, Keys.TAB, Keys.LEFT, Keys.TAB, Keys.ENTER)
        wait_for(find(browser, "#thanks").is_displayed)
        assert [(s.task_completion, s.satisfaction) for s in read_scores(scores)] == [(1, 0.4)] * 2
        status, printed = server.stop(signal.SIGINT)
    assert status == main(["judge", "--report", "--scores", str(scores)]) == 0
    assert printed == capsys.readouterr().out
    assert "Satisfaction 0.400 0.400 +0.000 n/a" in " ".join(printed.split())


class Study:
    """A server that can restart at its address, and can lose its answers."""

    def __init__(self, contenders, scores):
        self.contenders, self.scores, self.loses_answers = contenders, scores, False
        self.restart()

    def restart(self):
        self.app = create_judge_app(Panel(self.contenders, CASES, self.scores))

    async def __call__(self, scope, receive, send):
        async def lose(message):
            pass

        if self.loses_answers:
            self.loses_answers = False
            await self.app(scope, receive, lose)
            await Response(status_code=502)(scope, receive, send)
        else:
            await self.app(scope, receive, send)


@pytest.fixture
def study(contenders, browser, tmp_path):
    """Ada is at her first case, on a phone."""
    (tmp_path / "study").mkdir()
    with running(study := Study(contenders, tmp_path / "study/scores")) as client:
        phone = {"width": 360, "height": 640, "deviceScaleFactor": 1, "mobile": True}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        browser.get(client.url)
        sign_in(browser, "Ada")
        yield study
        browser.execute_script("sessionStorage.clear()")  # a later server may get this port
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def sign_in(browser, name):
    find(browser, "#name").send_keys(name, Keys.ENTER)
    wait_for(lambda: texts(browser, "#progress") == [f"{name}: 0 of 60 scored"])


def talk_and_set_scores(browser):
    find(browser, "#text").send_keys("Hello", Keys.ENTER)
    find(browser, ".system")
    press(browser, Keys.TAB * 2, Keys.END, Keys.TAB, Keys.HOME)


def on_screen(browser, selector):
    """Its text, once it has some, if all of it is in view."""
    text = wait_for(lambda: find(browser, selector).text)
    script = """const {top, bottom, right} = arguments[0].getBoundingClientRect();
        return top >= 0 && bottom <= innerHeight && right <= 360"""
    assert browser.execute_script(script, find(browser, selector))
    return text


def test_a_phone_shows_a_failed_save_and_then_the_next_goal(study, browser, tmp_path):
    talk_and_set_scores(browser)
    study.scores.parent.rename(tmp_path / "away")
    find(browser, "#verdict > button").click()
    assert on_screen(browser, "#unsaved").startswith("Not saved: the scores couldn't be saved")
    (tmp_path / "away").rename(study.scores.parent)
    ActionChains(browser).double_click(find(browser, "#verdict > button")).perform()
    assert on_screen(browser, "#saved").startswith("Saved")
    assert on_screen(browser, "#goal").startswith("goal")
    assert [(s.task_completion, s.satisfaction) for s in read_scores(study.scores)] == [(1, 0)]

    talk_and_set_scores(browser)
    study.restart()
    find(browser, "#verdict > button").click()
    assert "wasn't saved" in on_screen(browser, "#error")
    assert texts(browser, "#saved, #log, #progress") == ["Ada: 1 of 60 scored", "", ""]


def test_only_words_and_chosen_scores_are_saved(study, browser):
    save = find(browser, "#verdict > button")
    find(browser, "#text").send_keys(" ", Keys.ENTER)
    save.click()
    assert "talk to the assistant" in on_screen(browser, "#unsaved")
    find(browser, "#text").send_keys("Hello", Keys.ENTER)
    find(browser, ".system")
    save.click()
    assert "set task completion and satisfaction" in on_screen(browser, "#unsaved")
    press(browser, Keys.SPACE)
    save.click()
    assert "set satisfaction first" in on_screen(browser, "#unsaved")
    find(browser, "#satisfaction").click()  # in its middle
    save.click()
    on_screen(browser, "#saved")
    assert [(s.task_completion, s.satisfaction) for s in read_scores(study.scores)] == [(0.5, 0.5)]
    assert texts(browser, "#verdict h2 span") == ["not set"] * 2


def test_a_lost_answer_doubles_neither_a_turn_nor_a_score(study, browser):
    study.loses_answers = True
    talk = find(browser, "#text")
    talk.send_keys("Hello", Keys.ENTER)
    find(browser, "#log .stalled button").click()
    find(browser, ".system")
    press(browser, Keys.TAB * 2, Keys.END, Keys.TAB, Keys.HOME)
    study.loses_answers = True
    find(browser, "#verdict > button").click()
    assert "No answer" in on_screen(browser, "#verdict .stalled")
    press(browser, Keys.TAB, Keys.ENTER)
    assert on_screen(browser, "#saved").startswith("Saved")
    (saved,) = read_scores(study.scores)
    assert [turn["text"] for turn in saved.turns if turn["speaker"] == "user"] == ["Hello"]


def test_nothing_carries_over_to_the_next_judge(study, browser):
    talk_and_set_scores(browser)
    study.loses_answers = True
    find(browser, "#text").send_keys("Unanswered", Keys.ENTER, "Unsent")
    find(browser, ".stalled")
    find(browser, "#leave").click()
    sign_in(browser, "Bo")
    assert find(browser, "#text").get_property("value") == ""
    assert texts(browser, "#log, #verdict h2 span") == ["", "not set", "not set"]
