"""`/v1/chat/completions`, through OpenAI's own client."""

import json
from contextlib import contextmanager

import cabs
import openai
import pytest
from servers import running

from parlai_pmem import Assistant
from parlai_pmem.serving.api import create_app

WISH, OFFER = "A cab to Rye for 3", "To Rye for 3 is £30. Shall I book it?"
BOOKED = "Booked. Your code is K7."


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return cabs.train(tmp_path_factory.mktemp("cabs"))


@pytest.fixture
def calls():
    return []


@pytest.fixture
def assistant(model, calls):
    def get_fare(town, seats):
        calls.append("get_fare")
        return {"fare": 10 * seats}

    def book(town, seats):
        calls.append("book")
        return {"code": "K7"}

    return Assistant.load(model, tools={"get_fare": get_fare, "book": book})


@contextmanager
def client_of(assistant, key="sesame", **options):
    with running(create_app(assistant, token="sesame", **options)) as server:
        direct = openai.DefaultHttpxClient(trust_env=False)
        yield openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, http_client=direct)


def messages(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def ask(client, *texts, **options):
    prompt = {"role": "system", "content": "Be brief. " * 2000}
    return client.chat.completions.create(
        model="any", messages=[prompt, *messages(*texts)], **options
    )


def reply(client, *texts, **options):
    return ask(client, *texts, **options).choices[0].message.content


def test_a_resent_history_runs_no_tool_again_even_after_a_restart(assistant, calls, tmp_path):
    for _ in range(2):
        with client_of(assistant, store=tmp_path / "store") as client:
            assert reply(client, WISH, temperature=0.2) == OFFER
            for now in ("2027-03-01T23:59", "2027-03-02T00:00"):
                assert reply(client, WISH, OFFER, "Yes", extra_body={"now": now}) == BOOKED
            assert reply(client, WISH, OFFER, "Yes", BOOKED, "Yes") != BOOKED
            assert calls == ["get_fare", "book"]
    with client_of(assistant, store=tmp_path / "store") as client:
        assert [reply(client, *t, user="ann") for t in ([WISH], [WISH, OFFER, "Yes"])][1] == BOOKED
    assert calls == ["get_fare", "book"] * 2


def test_a_yes_to_words_that_the_server_never_said_books_nothing(assistant, calls):
    with client_of(assistant) as client:
        reply(client, WISH)
        assert reply(client, WISH, "Do you want to hear a joke?", "Yes") != BOOKED
    assert "book" not in calls


@pytest.mark.parametrize("streams", [False, True])
def test_the_client_runs_the_tools_that_it_lists(model, streams):
    results = {"get_fare": {"fare": 30}, "book": {"code": "K7"}}
    tools = [{"type": "function", "function": {"name": name}} for name in results]
    history, asked = [], []

    def next_message():
        request = {"model": "pmem", "messages": history, "tools": tools}
        if not streams:
            return client.chat.completions.create(**request).choices[0].message
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        for chunk in client.chat.completions.create(**request, stream=True):
            state.handle_chunk(chunk)
        return state.get_final_completion().choices[0].message

    with client_of(Assistant.load(model)) as client:
        for text, expected in [(WISH, OFFER), ("Yes", BOOKED)]:
            history.append({"role": "user", "content": text})
            history.append(message := next_message())
            ((id, function),) = ((each.id, each.function) for each in message.tool_calls)
            asked.append((function.name, json.loads(function.arguments)))
            result = json.dumps(results[function.name])
            history.append({"role": "tool", "tool_call_id": id, "content": result})
            history.append(message := next_message())
            assert message.content == expected
        with pytest.raises(openai.BadRequestError, match="would call 'get_fare': list it"):
            ask(client, WISH)
    assert asked == [(name, {"town": "Rye", "seats": 3}) for name in results]


def test_a_declined_turn_is_marked_and_another_may_answer_it(assistant):
    with client_of(assistant) as client:
        declined = ask(client, "zzxq qqq")
        assert declined.declined and declined.choices[0].message.refusal
        answered = ask(client, "zzxq qqq", "A larger model's words.", WISH)
        assert not answered.declined and answered.choices[0].message.content == OFFER
        assert [each.id for each in client.models.list()] == ["pmem"]


@pytest.mark.parametrize(
    ("texts", "options", "status"),
    [
        ([], {}, 400),
        ([WISH, OFFER], {}, 400),
        ([WISH], {"extra_body": {"profile": {"age": "old"}}}, 400),
        ([WISH], {"extra_body": {"now": "soon"}}, 400),
        ([WISH], {"n": 2}, 422),
        (["a" * 1001], {}, 413),
        (["a" * 600_000], {}, 413),
        ([WISH], {"extra_headers": {"Authorization": "Bearer barley"}}, 401),
    ],
    ids=range(8),
)
def test_the_servers_guards_and_limits_apply(assistant, texts, options, status):
    with client_of(assistant) as client, pytest.raises(openai.APIStatusError) as refusal:
        ask(client, *texts, **options)
    assert refusal.value.status_code == status
