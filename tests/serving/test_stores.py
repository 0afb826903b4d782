"""No answered turn is lost and no booking is doubled, through retries, kills and other workers."""

import json
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import cabs
import pytest
from servers import STORED, pmem, redis_server, refusal, running, wait_for

from parlai_pmem import Assistant
from parlai_pmem.serving.api import create_app
from parlai_pmem.serving.limits import Limits
from parlai_pmem.serving.stores.opening import open_store
from parlai_pmem.tools import threads
from parlai_pmem.tools.running import load_functions

WISH, BOOKED = "A cab to Rye for 3", "Booked. Your code is K7."


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return cabs.train(tmp_path_factory.mktemp("cabs"))


@pytest.fixture
def tools(tmp_path):
    (tmp_path / "bookings").touch()
    (tmp_path / "tools.py").write_text(cabs.TOOLS)
    return tmp_path / "tools.py"


@pytest.fixture
def assistant(model, tools):
    return Assistant.load(model, tools=load_functions(tools))


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/store"
    else:
        with redis_server(tmp_path) as url:
            yield url


def start(client):
    return "/conversations/" + client.ok("POST", "/conversations")["id"]


def say(client, path, text, key=None):
    return client.call("POST", f"{path}/turns", {"text": text}, {"Idempotency-Key": key})


def last_reply(response):
    assert response.ok, response.text
    return response.json()["replies"][-1]


def bookings(tools):
    return tools.with_name("bookings").read_text().split()


def users_turns(dialog):
    return [turn["text"] for turn in dialog["turns"] if turn["speaker"] == "user"]


def test_a_store_takes_only_the_next_event(store):
    one, other = open_store(store), open_store(store)
    assert one.append("a", 0, "first") and not other.append("a", 0, "late")
    assert other.append("a", 1, "second") and not one.append("a", 1, "late")
    assert not one.append("b", 1, "of none")
    assert [one.read("a", start, 0) for start in (1, 2)] == [["second"], []]
    assert one.read("a", 0, 2e10) is one.read("b", 0, 0) is None
    assert [one.take_idle(0), one.take_idle(2e10), other.take_idle(2e10)] == [[], ["a"], []]
    assert not one.remove("a", 1) and one.count() == 1
    assert one.remove("a", 2) and other.count() == 0 and not other.append("a", 2, "late")


def test_a_turn_that_is_sent_again_applies_once(assistant, tools, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    with running(create_app(assistant)) as client, ThreadPoolExecutor() as pool:
        for path in (start(client), start(client)):
            offer = say(client, path, WISH, "1").text
            answers = pool.map(say, *zip(*[(client, path, "Yes", "2")] * 4, strict=True))
            assert {last_reply(each)["text"] for each in answers} == {BOOKED}
            assert say(client, path, WISH, "1").text == offer
            assert refusal(say(client, path, "No", "2")).startswith("422 the Idempotency-Key")
            assert users_turns(client.ok("GET", path)) == [WISH, "Yes"]
        assert not list((tmp_path / "empty").iterdir())
    first, second = bookings(tools)
    assert first != second and first[:2] == second[:2] == "2."


def test_two_servers_at_once_make_one_booking(assistant, tools, store):
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        clients = [stack.enter_context(running(create_app(assistant, store=store))) for _ in "ab"]
        for number in range(1, 9):
            say(clients[0], path := start(clients[1]), WISH)
            keys = ["same"] * 2 if number % 2 else ["one", "other"]
            answers = pool.map(say, clients, [path] * 2, ["Yes"] * 2, keys)
            said = [last_reply(each)["text"] for each in answers]
            assert said.count(BOOKED) == 1 + number % 2 and len(bookings(tools)) == number


def test_two_processes_take_turns_while_one_is_killed_in_a_booking(model, tools, tmp_path):
    with redis_server(tmp_path) as url, ExitStack() as stack, ThreadPoolExecutor() as pool:
        flags = ["--tools", tools, "--tool-timeout", 1, "--store", url]
        one, other = pool.map(stack.enter_context, [pmem("serve", model, *flags) for _ in "ab"])
        whole, cut = start(one), start(other)
        for server, text in [(one, "zzxq"), (other, WISH)]:
            assert say(server, whole, text).ok
        assert last_reply(say(one, whole, "Yes", "yes"))["text"] == BOOKED

        say(other, cut, WISH)
        (tmp_path / "hang").touch()
        pool.submit(say, one, cut, "Yes", "yes")
        wait_for(lambda: len(bookings(tools)) == 2)
        one.stop(signal.SIGKILL)
        assert last_reply(say(other, cut, "Yes", "yes"))["name"] == "tool_unsure"
        assert last_reply(say(other, whole, "Yes", "yes"))["text"] == BOOKED
        assert say(other, cut, "Yes").ok and len(bookings(tools)) == 2
        assert users_turns(other.ok("DELETE", whole)) == [WISH, "Yes"]


def test_workers_are_replaced_and_end_with_their_parent(model, tools, tmp_path):
    flags = ["--tools", tools, "--store", tmp_path / "store", "--workers", 2]
    with pmem("serve", model, *flags) as server:
        say(server, path := start(server), WISH)
        subprocess.run(
            ["pkill", "-9", "-P", str(server.process.pid), "-f", "spawn_main"], check=True
        )
        assert last_reply(say(server, path, "Yes"))["text"] == BOOKED
        assert server.stop(signal.SIGKILL)[0] == -signal.SIGKILL  # which reads until all have ended
    assert (tmp_path / "store").stat().st_mode & 0o777 == 0o600


def test_a_yes_to_another_models_question_is_asked_again(assistant, tools, tmp_path):
    other = Assistant.load(cabs.train(tmp_path / "other", "May I book?"), tools=assistant.tools)
    with running(create_app(assistant, store=tmp_path / "store")) as client:
        say(client, path := start(client), WISH)
        before = client.ok("GET", path)
    with running(create_app(other, store=tmp_path / "store")) as client:
        assert client.ok("GET", path) == before
        assert last_reply(say(client, path, "Yes"))["name"] == "confirm" and not bookings(tools)
        assert last_reply(say(client, path, "Yes"))["text"] == BOOKED


def test_a_store_that_fails_is_told_and_books_nothing(assistant, tools, tmp_path):
    with ExitStack() as redis:
        app = create_app(assistant, store=redis.enter_context(redis_server(tmp_path)))
        with running(app) as client:
            say(client, path := start(client), WISH)
            redis.close()
            assert refusal(say(client, path, "Yes")).startswith("503 the store")
            assert client.call("GET", "/health").status_code == 503
    assert not bookings(tools)


def test_an_expired_conversation_is_logged_once_by_two_servers(assistant, store, tmp_path):
    logs, limits = [tmp_path / "a", tmp_path / "b"], Limits(idle_seconds=0.5)
    apps = [create_app(assistant, store=store, log=log, limits=limits) for log in logs]
    with running(apps[0]) as client, running(apps[1]):
        assert say(client, start(client), WISH).ok
        wait_for(lambda: not apps[0].state.conversations.store.count())
    assert users_turns(json.loads("".join(log.read_text() for log in logs))) == [WISH]


def test_a_killed_servers_turns_are_in_the_log_after_a_restart(model, tools, tmp_path):
    log = tmp_path / "logs" / "train.jsonl"
    log.parent.mkdir()
    for number, end in enumerate([signal.SIGKILL, signal.SIGHUP]):
        with pmem("serve", model, "--tools", tools, "--log", log) as server:
            assert len(log.read_text().splitlines()) == 3 * number
            for _ in range(3):
                assert say(server, start(server), WISH).ok
            server.stop(end)
    assert [users_turns(json.loads(line)) for line in log.read_text().splitlines()] == [[WISH]] * 6
    assert list(log.parent.iterdir()) == [log]


def test_hung_look_ups_hold_up_nobody_else_and_then_time_out(monkeypatch):
    monkeypatch.setattr(threads, "MAX_HUNG", 45)
    asked, released = [], threading.Event()

    def look_up(wanted):
        asked.append(wanted)
        return released.wait(60) and []

    app = create_app(Assistant.load(STORED / "ranker", look_up=look_up, timeout=5))
    with running(app) as client, ThreadPoolExecutor(45) as pool:
        order = "A plant for shade, by Sunday"
        paths = [start(client) for _ in range(45)]
        assert all(say(client, path, "Hello").ok for path in paths)
        hung = [pool.submit(say, client, path, order) for path in paths]
        wait_for(lambda: len(asked) == 45)
        assert say(client, start(client), "Hello").ok and not hung[-1].done()
        assert {each.result().status_code for each in hung} == {500}
        assert refusal(client.call("GET", "/health")).startswith("503 too many calls")
        released.set()
        wait_for(lambda: client.call("GET", "/health").ok)


@pytest.mark.parametrize("returns", [True, False])
def test_shutdown_waits_for_a_booking_but_not_for_ever(model, tools, tmp_path, returns):
    (tmp_path / "hang").touch()
    flags = ["--tools", tools, "--tool-timeout", 600, "--log", tmp_path / "log"]
    with pmem("serve", model, *flags) as server, ThreadPoolExecutor() as pool:
        say(server, path := start(server), WISH)
        answer = pool.submit(say, server, path, "Yes")
        wait_for(lambda: bookings(tools))
        stopped = pool.submit(server.stop, signal.SIGTERM)
        assert answer.result().status_code == 503
        if returns:
            (tmp_path / "hang").unlink()
        assert stopped.result()[0] == 0
    *_, call, last = json.loads((tmp_path / "log").read_text())["turns"]
    assert call["call"]["name"] == "book" and (last["text"] == BOOKED) == returns


def test_a_deleted_conversations_words_leave_the_disk(assistant, tmp_path):
    with running(create_app(assistant, store=tmp_path / "store")) as client:
        say(client, path := start(client), WISH)
        client.ok("DELETE", path)
        wait_for(lambda: all(b"Rye" not in f.read_bytes() for f in tmp_path.glob("store*")))
