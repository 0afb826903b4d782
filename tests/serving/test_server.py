"""`pmem serve`: its calls, guards, limits and log."""

import json
import resource
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from servers import STORED, pmem, refusal, running, wait_for

from parlai_pmem import Assistant
from parlai_pmem.commands.main import main
from parlai_pmem.dialogs.readers.jsonl import to_record
from parlai_pmem.serving.api import create_app
from parlai_pmem.serving.journal import Journal
from parlai_pmem.serving.limits import Limits

RANKER, TAGGER = STORED / "ranker", STORED / "tagger"
ORDER = "A plant for shade, by Sunday"
SCRIPT = ["Hi there", ORDER, "zzxq qqq", "I'll take it", "Who grows it?"]


@pytest.fixture(scope="module")
def assistant():
    return Assistant.load(RANKER, TAGGER, fallback="Pardon?", device="cpu")


@pytest.fixture(scope="module")
def server():
    with pmem("serve", RANKER, "--tagger", TAGGER, "--fallback", "Pardon?") as server:
        yield server
        assert server.stop(signal.SIGINT) == (0, "")  # whatever the tests have sent


def start(client, *said, **profile):
    path = "/conversations/" + client.ok("POST", "/conversations", {"profile": profile})["id"]
    for text in said:
        client.ok("POST", f"{path}/turns", {"text": text})
    return path


def say(client, path, text):
    return client.call("POST", f"{path}/turns", {"text": text})


def logged(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_clients_at_once_each_get_exactly_what_python_gives(server, assistant):
    def over_http(tone):
        path = start(server, tone=tone)
        answers = [say(server, path, text).json() for text in SCRIPT]
        dialog = server.ok("GET", path)
        assert server.ok("DELETE", path) == dialog
        assert refusal(server.call("GET", path)).startswith("404 no such conversation")
        return answers, dialog

    tones = ["warm", "brief", None] * 2
    with ThreadPoolExecutor(len(tones)) as pool:
        results = list(pool.map(over_http, tones))
    for tone, (answers, dialog) in zip(tones, results, strict=True):
        alone = Assistant(assistant.ranker.doubled(), assistant.tagger).start({"tone": tone})
        for got, answer in zip(answers, map(alone.send, SCRIPT), strict=True):
            replies = [(reply["text"], reply["probability"]) for reply in got["replies"]]
            assert replies == [reply[:2] for reply in answer.replies]
            assert got["spans"] == [span._asdict() for span in answer.spans]
            assert (got["slots"], got["fell_back"]) == (answer.slots, answer.fell_back)
        assert dialog == {"id": dialog["id"], **to_record(alone.dialog)}


def test_the_model_and_every_call_are_described(server):
    assert server.ok("GET", "/health") == {"status": "ready"}
    model = server.ok("GET", "/model")
    assert model["attributes"] == {"tone": ["brief", "warm"]}
    assert model["columns"] == ["name", "light", "price", "supplier"]
    assert {"light", "people"} < set(model["slots"])  # the second is the tagger's

    paths = server.ok("GET", "/openapi.json")["paths"]
    calls = [call for methods in paths.values() for call in methods.values()]
    assert len(calls) == 8
    for answer in (answer for call in calls for answer in call["responses"].values()):
        assert "$ref" in answer["content"]["application/json"]["schema"]
    assert server.call("GET", "/docs").status_code == 404
    assert server.call("GET", "/conversations").status_code == 405


@pytest.mark.parametrize("body", [b"", b"{}", b'{"profile": null}'])
def test_a_script_needs_no_profile_and_no_content_type(server, body):
    as_curl_sends = {"Content-Type": "application/x-www-form-urlencoded"}
    id = server.call("POST", "/conversations", data=body, headers=as_curl_sends).json()["id"]
    assert server.ok("GET", f"/conversations/{id}") == {"id": id, "profile": {}, "turns": []}


@pytest.mark.parametrize(
    ("call", "body", "cause"),
    [
        ("start", b'{"profile": {"tonne": "warm"}}', "422 unknown profile attribute 'tonne'"),
        ("start", b'{"profile": {"tone": []}}', "422 the profile's 'tone' must be one value"),
        ("start", b'{"tone": "warm"}', "422 body.tone: Extra inputs"),
        ("start", rb'{"profile": {"tone": "\ud83c"}}', "400 the body has half of a surrogate"),
        ("turn", rb'{"text": "\ud83c"}', "400 the body has half of a surrogate"),
        ("turn", b'{"text": "Hi', "400 the body isn't valid JSON"),
        ("turn", b'{"text": "\xff"}', "400 the body isn't valid JSON"),
        ("turn", b"[" * 16_000, "400 the body isn't valid JSON"),
        ("turn", b"{}", "422 body.text: Field required"),
        ("turn", b'{"text": 2}', "422 body.text: Input should be a valid string"),
        ("turn", b'{"text": "%s"}' % (b"a" * 1001), "413 the text has 1,001 characters"),
        ("turn", b" " * 16_385, "413 the body is over 16,384 bytes"),
        ("turn", iter([b" " * 9000] * 2), "413 the body is over 16,384 bytes"),  # chunked
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_with_its_cause(server, call, body, cause):
    path = "/conversations" if call == "start" else f"{start(server)}/turns"
    assert refusal(server.call("POST", path, data=body)).startswith(cause)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
    ],
)
def test_only_the_servers_own_page_may_call_it(server, headers, status):
    response = server.call("POST", "/conversations", headers=headers)
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers
    assert "frame-ancestors 'none'" in response.headers["content-security-policy"]


def test_each_limit_is_named_and_lifts_when_a_conversation_ends(assistant):
    limits = Limits(max_conversations=2, max_turns=20, max_megabytes=1)
    with running(create_app(assistant, limits=limits)) as client:
        long, large = start(client, *["Hello"] * 20), start(client)
        assert "409 the conversation is at its limit of 20" in refusal(say(client, long, "Hello"))
        assert "429 too many conversations" in refusal(client.call("POST", "/conversations"))
        client.ok("DELETE", long)
        *_, last = (say(client, large, "shade " * 160) for _ in range(15))
        assert "429 the open conversations fill their memory" in refusal(last)
        assert "fill their memory" in refusal(client.call("POST", "/conversations"))
        client.ok("DELETE", large)
        start(client, "Hello")


def test_a_slow_look_up_holds_up_only_the_later_turns_of_its_conversation(assistant):
    asked, released = threading.Event(), threading.Event()

    def look_up(wanted):
        asked.set()
        assert released.wait(10)
        return ["Snake Plant"]

    app = create_app(Assistant(assistant.ranker, look_up=look_up), limits=Limits(idle_seconds=0.5))
    with running(app) as client, ThreadPoolExecutor() as pool:
        path = start(client, "Hello", tone="warm")
        pool.submit(say, client, path, ORDER)
        assert asked.wait(10)
        later = pool.submit(say, client, path, "I'll take it")
        start(client, "Hello")
        wait_for(lambda: app.state.conversations.store.count() == 1)  # a busy one doesn't expire
        assert not later.done()
        released.set()
        assert later.result().json()["replies"][0]["text"] == "Snake Plant comes on Sunday."


def test_a_failing_look_up_changes_nothing_and_quotes_nobody(assistant, caplog):
    def look_up(wanted):
        raise ConnectionError(wanted)

    with running(create_app(Assistant(assistant.ranker, look_up=look_up))) as client:
        path = start(client, "Hello", tone="warm")
        before = client.ok("GET", path)
        assert refusal(say(client, path, ORDER)).startswith("500")
        assert client.ok("GET", path) == before
    assert "ConnectionError" in caplog.text and "in look_up" in caplog.text
    assert "Sunday" not in caplog.text and before["id"] not in caplog.text


def test_an_idle_conversation_is_logged_though_no_request_comes(assistant, tmp_path):
    log = tmp_path / "log.jsonl"
    with running(create_app(assistant, log=log, limits=Limits(idle_seconds=0.5))) as client:
        idle = start(client, "Hello")
        wait_for(log.read_text)
        assert client.call("GET", idle).status_code == 404
        busy = start(client)
        for _ in range(7):
            time.sleep(0.1)
            client.ok("GET", busy)
    assert [f"/conversations/{each['id']}" for each in logged(log)] == [idle]


def test_a_conversation_that_cant_be_logged_is_kept_until_it_can(assistant, tmp_path, caplog):
    folder, away = tmp_path / "logs", tmp_path / "away"
    folder.mkdir()
    with running(create_app(assistant, log=folder / "log.jsonl")) as client:
        saved, _ = start(client, "Hello"), start(client, "Hi there")
        folder.rename(away)
        assert refusal(client.call("DELETE", saved)).startswith("507 the log can't be written")
        away.rename(folder)
        dialog = client.ok("DELETE", saved)
        folder.rename(away)
    assert logged(away / "log.jsonl") == [dialog]
    assert ".open for the next start: 1" in caplog.text
    with running(create_app(assistant, log=away / "log.jsonl")):
        assert logged(away / "log.jsonl")[1]["turns"][0]["text"] == "Hi there"
    assert [each.name for each in away.iterdir()] == ["log.jsonl"]


@contextmanager
def disk_full_at(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_the_journal_has_only_whole_lines(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_text('{"n": 1}')
    journal = Journal(path)
    with pytest.raises(OSError), disk_full_at(12):
        journal.append({"n": 2})
    journal.append({"n": 3})
    assert logged(path) == [{"n": 1}, {"n": 3}]
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_server_that_cant_start_says_why(tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("PMEM_TOKEN", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for flags, cause in [
            ([], "Address already in use"),
            (["--port", "70000"], "can't listen on port 70000"),
            (["--host", "0.0.0.0"], "set PMEM_TOKEN, or give --token"),
            (["--token", ""], "the token must be"),
            (["--log", str(tmp_path / "no" / "log")], "can't be written: No such file"),
            (["--log", str(tmp_path)], "isn't a plain file"),
            (["--workers", "2"], "--workers needs a --store"),
            (["--store", str(RANKER)], "can't be the store: file is not a database"),
            (["--store", "postgres://me:secret@db"], "error: postgres://db: can't be the store"),
            (["--store", f"unix://{tmp_path}/none"], "can't be the store: Error 2"),
        ]:
            assert main(["serve", str(RANKER), "--port", str(taken.getsockname()[1]), *flags]) == 1
            assert cause in capsys.readouterr().err
