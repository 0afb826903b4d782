"""The page of `pmem serve`, in a real browser."""

import json
import signal
from contextlib import contextmanager

import cabs
import pytest
from fastapi import Response
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from servers import STORED, Client, find, pmem, refusal, running, texts, wait_for

from parlai_pmem import Assistant
from parlai_pmem.commands.main import main
from parlai_pmem.serving.api import create_app
from parlai_pmem.serving.limits import Limits
from parlai_pmem.tools.running import load_functions

RANKER, TAGGER = STORED / "ranker", STORED / "tagger"
ORDER = "A plant for shade, by Sunday"
WISH, BOOKED = "A cab to Rye for 3", "Booked. Your code is K7."
QUESTION = "Do you take <b>dogs</b>?"


class Site:
    """One address, whose server can be replaced, as by a restart, and can lose its answers."""

    def __init__(self, app):
        self.app, self.loses_answers = app, False

    async def __call__(self, scope, receive, send):
        async def lose(message):
            pass

        if self.loses_answers and scope.get("path", "").endswith("/turns"):
            await self.app(scope, receive, lose)
            await Response(status_code=502)(scope, receive, send)
        else:
            await self.app(scope, receive, send)


@pytest.fixture(scope="module")
def plants():
    return Assistant.load(RANKER, TAGGER, fallback="Pardon?", device="cpu")


@pytest.fixture(scope="module")
def cab_model(tmp_path_factory):
    """With a profile to change."""
    plain = cabs.dialog

    def dialog(rng, question):
        return plain(rng, question) | {"profile": {"tone": rng.choice(["brief", "warm"])}}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cabs, "dialog", dialog)
        return cabs.train(tmp_path_factory.mktemp("cabs"))


@pytest.fixture
def cab(cab_model, tmp_path):
    (tmp_path / "bookings").touch()
    (tmp_path / "tools.py").write_text(cabs.TOOLS)
    return Assistant.load(cab_model, tools=load_functions(tmp_path / "tools.py"), timeout=30)


@pytest.fixture
def bookings(tmp_path):
    return lambda: len((tmp_path / "bookings").read_text().splitlines())


@contextmanager
def visiting(browser, app):
    with running(site := Site(app)) as client:
        browser.set_window_size(1200, 800)
        browser.get(client.url)
        find(browser, "#intro .system")
        browser.get_log("browser")  # the earlier pages' messages
        try:
            yield site
        finally:
            browser.execute_script("sessionStorage.clear()")  # a later server may get this port
            browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
            browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})


def reload(browser):
    browser.refresh()
    find(browser, "#intro .system")


def say(browser, *said):
    for text in said:
        turns = len(texts(browser, ".mine .user"))
        find(browser, "#text").send_keys(text, Keys.ENTER)
        find(browser, "#rows > :last-child .mine .reply")
        assert len(texts(browser, ".mine .user")) == turns + 1


def back_tab(browser):
    ActionChains(browser).key_down(Keys.SHIFT).send_keys(Keys.TAB).key_up(Keys.SHIFT).perform()
    return browser.switch_to.active_element


def unsent(browser):
    return find(browser, "#text").get_property("value")


def test_a_server_with_a_token_and_a_log(browser, tmp_path):
    log = tmp_path / "train.jsonl"

    def logged():
        return [json.loads(line) for line in log.read_text().splitlines()]

    with pmem("serve", RANKER, "--log", log, token="sesame") as server:
        for stranger in Client(server.url), Client(server.url, "sésame"):
            assert refusal(stranger.call("POST", "/conversations")).startswith("401 the token")
        assert server.call("GET", "/model", headers={"Host": "shop.example"}).ok
        id = server.ok("POST", "/conversations", {"profile": {"tone": "brief"}})["id"]
        for text in "Hi there", ORDER, "zzxq qqq", "I'll take it", "Who grows it?":
            server.ok("POST", f"/conversations/{id}/turns", {"text": text})
        finished = server.ok("DELETE", f"/conversations/{id}")
        assert logged() == [finished]
        server.ok("POST", "/conversations")  # nothing to learn from

        browser.get(server.url)
        find(browser, "#token").send_keys("barley", Keys.ENTER)
        wait_for(lambda: "wrong" in "".join(texts(browser, "dialog")))
        find(browser, "#token").send_keys("sesame", Keys.ENTER)
        wait_for(find(browser, "#logged").is_displayed)
        find(browser, "#compare").click()
        say(browser, "Hello")
        find(browser, ".other .system")  # whose copy of the words mustn't be logged
        reload(browser)  # nor may this log them again
        assert server.stop(signal.SIGTERM) == (0, "")
    assert [each["turns"][0]["text"] for each in logged()] == ["Hi there", "Hello"]
    assert log.stat().st_mode & 0o777 == 0o600
    assert main(["check", str(tmp_path)]) == 0


def test_the_page_starts_with_one_column_and_compares_two_profiles(plants, browser):
    with visiting(browser, create_app(plants)):
        assert texts(browser, "#intro .system") == [plants.ranker.domain.repairs["hello"]]
        assert texts(browser, "#intro :is(dt, dd)")[:2] == ["light", "full sun, half shade, shade"]
        assert not find(browser, "#other-profile").is_displayed()
        browser.switch_to.active_element.send_keys("Hi there", Keys.ENTER)
        find(browser, ".mine summary").send_keys(Keys.ENTER)
        assert find(browser, ".mine li").text.split() == ["Yes?", "<0.1%"]
        assert texts(browser, "#rows .system") == ["Welcome, friend!"]

        find(browser, "#compare").send_keys(Keys.SPACE)
        wait_for(lambda: texts(browser, "#rows .system") == ["Welcome, friend!", "Yes?"])
        picker = Select(find(browser, "#other-profile select"))
        assert [option.text for option in picker.options] == ["not given", "brief", "warm"]

        browser.execute_script(f"document.getElementById('text').value = '🌿 {ORDER}'")
        say(browser, "", "<img src=x>")
        assert texts(browser, ".mine mark")[:2] == ["shade", "Sunday"]
        assert texts(browser, ".mine .look-up") == ["api_call shade Sunday"]
        assert texts(browser, ".mine .user")[1:] == [f"🌿 {ORDER}", "<img src=x>"]

        picker.select_by_value("warm")
        wait_for(lambda: texts(browser, ".other .system") == texts(browser, ".mine .system"))
        assert browser.get_log("browser") == []  # nothing that the policy had to block

        browser.execute_script("document.getElementById('text').value = 'a'.repeat(1001)")
        find(browser, "#text").send_keys(Keys.ENTER)
        wait_for(lambda: "1,001 characters" in find(browser, "#error").text)
        assert len(unsent(browser)) == 1001 and len(texts(browser, ".mine .user")) == 3

        phone = {"width": 360, "height": 640, "deviceScaleFactor": 1, "mobile": True}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        size = "return [document.body.scrollWidth, document.body.scrollHeight]"
        assert browser.execute_script(size) == [360, 640]
        for scheme, is_dark in ("light", False), ("dark", True):
            features = [{"name": "prefers-color-scheme", "value": scheme}]
            browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
            colour = find(browser, "main").value_of_css_property("background-color")
            assert (int(colour.removeprefix("rgba(").split(",")[0]) < 128) == is_dark


def test_an_example_is_sent_by_keyboard(plants, browser, monkeypatch):
    monkeypatch.setattr("parlai_pmem.serving.api.example_questions", lambda domain: [QUESTION])
    with visiting(browser, create_app(plants)):
        example = back_tab(browser)
        assert example.text == QUESTION
        example.send_keys(Keys.ENTER)
        find(browser, ".mine .reply")
        assert texts(browser, ".mine .user") == [QUESTION]
        assert browser.switch_to.active_element == find(browser, "#text")


def test_a_conversation_outlasts_a_reload_back_and_a_restart(cab, browser, bookings, tmp_path):
    with visiting(browser, create_app(cab, store=tmp_path / "store")) as site:
        Select(find(browser, "#mine-profile select")).select_by_value("brief")
        say(browser, WISH)
        before = texts(browser, "#rows, #slots")
        find(browser, "#text").send_keys("Ye")
        reload(browser)
        browser.get("about:blank")
        site.app = create_app(cab, store=tmp_path / "store")
        browser.back()
        find(browser, "#intro .system")
        assert texts(browser, "#rows, #slots") == before and unsent(browser) == "Ye"
        assert find(browser, "#mine-profile select").get_property("value") == "brief"
        say(browser, "s")
        assert texts(browser, ".mine .system")[-1] == BOOKED and bookings() == 1

        find(browser, "#restart").click()
        reload(browser)
        assert texts(browser, "#rows, #mine-slots") == ["", ""]
        wait_for(lambda: site.app.state.conversations.store.count() == 0)


def test_a_lost_conversation_stays_on_the_page_with_the_reason(cab, browser, bookings):
    with visiting(browser, create_app(cab)) as site:
        say(browser, WISH)
        site.app = create_app(cab)
        find(browser, "#text").send_keys("Yes", Keys.ENTER)
        assert "idle for 30 minutes, or the server restarted" in find(browser, ".notice").text
        assert texts(browser, ".mine .user") == [WISH] and unsent(browser) == "Yes"

        find(browser, "#text").clear()
        say(browser, WISH)
        site.app.state.conversations.limits = Limits(idle_seconds=0.001)
        reload(browser)  # which tells of the expiry before anything is typed
        wait_for(lambda: len(texts(browser, ".notice")) == 2)
        assert texts(browser, ".mine .user") == [WISH, WISH] and bookings() == 0


def test_a_hung_turn_waits_and_its_retry_books_once(cab, browser, bookings, tmp_path):
    with visiting(browser, create_app(cab)):
        say(browser, WISH)
        (tmp_path / "hang").touch()
        try:
            find(browser, "#text").send_keys("Yes", Keys.ENTER, "Hello?", Keys.ENTER)
            find(browser, ".mine .waiting")
            assert texts(browser, ".mine .user") == [WISH, "Yes"] and unsent(browser) == "Hello?"
            assert "hasn't answered yet" in find(browser, ".stalled").text
            retry = back_tab(browser)
            assert retry.text == "Try again"
            retry.send_keys(Keys.ENTER)
        finally:
            (tmp_path / "hang").unlink()
        wait_for(lambda: texts(browser, ".mine .system")[1:] == [BOOKED])
        assert bookings() == 1 and texts(browser, ".waiting, #error") == [""]
        assert browser.switch_to.active_element == find(browser, "#text")


@pytest.mark.parametrize("restarts", [False, True])
def test_a_lost_answer_is_asked_for_again_after_a_reload(cab, browser, bookings, restarts):
    with visiting(browser, create_app(cab)) as site:
        say(browser, WISH)
        site.loses_answers = True
        find(browser, "#text").send_keys("Yes", Keys.ENTER)
        assert "No answer" in find(browser, ".stalled").text
        site.loses_answers = False
        if restarts:
            site.app = create_app(cab)
        reload(browser)
        find(browser, ".stalled button").click()
        if restarts:
            assert "may have been carried out" in find(browser, ".notice").text
        else:
            wait_for(lambda: texts(browser, ".mine .system")[1:] == [BOOKED])
        assert texts(browser, ".mine .user") == [WISH, "Yes"] and bookings() == 1


def test_neither_a_new_profile_nor_the_preview_books_again(cab, browser, bookings):
    stop = cab.ranker.domain.repairs["dry_run"]
    with visiting(browser, create_app(cab)):
        mine = Select(find(browser, "#mine-profile select"))
        say(browser, WISH)
        mine.select_by_value("brief")
        assert "starts a new conversation" in find(browser, "#changed").text
        mine.select_by_value("warm")  # a slip of the hand costs nothing
        say(browser, "Yes")
        find(browser, "#compare").click()  # a replay
        wait_for(lambda: texts(browser, ".other .system")[1:] == [stop])
        booked = texts(browser, "#rows .mine")

        mine.select_by_value("brief")
        say(browser, "A cab to Ely for 2")
        assert texts(browser, "#rows .mine")[:2] == booked and bookings() == 1
        assert "still stands" in find(browser, ".notice").text
        say(browser, "Yes")  # the new conversation is a real one, and its preview isn't
        wait_for(lambda: texts(browser, ".other .system")[1:] == [stop])
        assert texts(browser, ".mine .system")[1::2] == [BOOKED] * 2 and bookings() == 2
